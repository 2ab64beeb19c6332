"""Pajek's networks.

networkx's reader is not used: it merges vertices that share a label, and takes the sections after
the first for more of its rows.
"""

import csv
import io
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxnet.errors import InputError
from jaxnet.io.contents import Contents, Request
from jaxnet.io.edge_list import mixed_directions
from jaxnet.io.files import FilePath, content, parsing
from jaxnet.io.id_columns import as_written_ids
from jaxnet.io.values import is_number
from jaxnet.limits import MOST_DOCUMENT_BYTES, require_size
from jaxnet.network.ids import as_index, composed, node_table
from jaxnet.network.network import Network

ENDINGS = (".net", ".paj", ".pajek")
_TIES = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")


def read(path: FilePath, request: Request) -> Contents:
    with parsing(path, "a Pajek network"):
        text = io.TextIOWrapper(content(path, MOST_DOCUMENT_BYTES), "utf-8-sig").read()
    n, vertices, rows, sections = None, {}, [], []
    matrix_row = 0
    for number, line in enumerate(text.replace("\t", " ").split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("%"):
            continue
        try:
            cells = next(csv.reader([line.strip()], delimiter=" ", skipinitialspace=True))
            word = cells[0].lower()
            if word in ("*partition", "*vector") and n is not None:
                break
            if word == "*vertices" and n is None:
                if len(cells) > 2:
                    raise ValueError("it has two modes, and only one-mode networks can be read")
                if (n := int(cells[1])) < 0:
                    raise ValueError("the number of vertices is negative")
                require_size(str(path), nodes=n)
            elif word == "*network" and n is None:
                continue
            elif n is None:
                raise ValueError("a Pajek network starts with *Vertices")
            elif word.startswith("*"):
                if word not in _TIES or word in sections:
                    raise ValueError("expected one network with one kind of tie. Export just that")
                sections.append(word)
            elif not sections:
                vertices[_position(cells[0], n)] = cells[1:]
            elif sections[-1] == "*matrix":
                if len(cells) != n or matrix_row == n:
                    raise ValueError(f"the matrix must have {n:,} rows and columns")
                rows += [(matrix_row, j, float(v), True) for j, v in enumerate(cells) if float(v)]
                matrix_row += 1
            else:
                rows += _ties(cells, sections[-1], n)
        except (ValueError, IndexError, csv.Error) as error:
            cause = "a number is missing" if isinstance(error, IndexError) else error
            raise InputError(f"{path}, line {number:,} ({line[:60]!r}): {cause}.") from None
    if n is None or not sections or ("*matrix" in sections and matrix_row < n):
        raise InputError(f"{path} ends before its ties do, so it may be cut off. Export it again.")
    table = np.array(rows, float).reshape(-1, 4)
    index, is_arc = table[:, :2].astype(np.int64), table[:, 3] > 0
    weights = None if (table[:, 2] == 1).all() else table[:, 2]
    directed = request.directed
    if directed is None:
        if is_arc.any() and not is_arc.all():
            raise InputError(mixed_directions(str(path)))
        directed = bool(is_arc.any()) if rows else not sections[-1].startswith("*edges")
    return Contents.stating(_nodes(vertices, n), index, weights, is_arc, directed)


def _position(cell: str, n: int) -> int:
    if not cell.isdecimal() or not 1 <= int(cell) <= n:
        raise ValueError(f"vertices are numbered from 1 to {n:,}, so correct {cell[:20]!r}")
    return int(cell) - 1


def _ties(cells: list[str], section: str, n: int) -> Iterator[tuple[int, int, float, bool]]:
    listed, is_arc = section.endswith("list"), section.startswith("*arcs")
    valued = not listed and len(cells) > 2 and is_number(cells[2])
    for target in cells[1:] if listed else [cells[1]]:
        yield _position(cells[0], n), _position(target, n), float(cells[2] if valued else 1), is_arc


def _nodes(vertices: dict[int, list[str]], n: int) -> pd.DataFrame:
    """The labels are the ids if every vertex has its own, and otherwise the numbers are."""
    labels = pd.Series({k: cells[0] for k, cells in vertices.items() if cells}, dtype=str)
    places = {k: cells[1:3] for k, cells in vertices.items() if len(cells) > 2}
    table = pd.DataFrame.from_dict(places, "index", columns=["x", "y"]).apply(
        pd.to_numeric, errors="coerce"
    )
    table = table.loc[:, table.fillna(0).any()].reindex(pd.RangeIndex(n))
    if len(labels) == n and composed(pd.Index(labels)).is_unique:
        return node_table(table.set_axis(as_written_ids(pd.Index(labels.sort_index()))))
    table = table.assign(label=labels) if len(labels) else table
    return table.set_axis(as_index(range(1, n + 1)))


def as_text(net: Network, path: FilePath) -> str:
    labels = net.nodes.index.astype(str)
    if len(bad := labels[labels.str.contains('["\r\n\t]')]):
        raise InputError(f"Cannot write {path}: Pajek cannot hold the id {bad[0]!r}. Use GraphML.")
    ties = pd.DataFrame(net.edge_index + 1)
    ties = ties if net.weights is None else ties.assign(weight=net.weights)
    return "".join(
        [
            f"*Vertices {net.n_nodes}\n",
            *(f'{k} "{label}"\n' for k, label in enumerate(labels, 1)),
            "*Arcs\n" if net.directed else "*Edges\n",
            ties.to_csv(sep=" ", header=False, index=False, lineterminator="\n"),
        ]
    )
