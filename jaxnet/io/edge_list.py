"""Tables with a row for each tie."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxnet.errors import InputError, some
from jaxnet.io.cells import Cells, column_number, is_numbered
from jaxnet.io.contents import Contents, Request
from jaxnet.io.delimited import Start, Text
from jaxnet.io.id_columns import encode_ids, holds_text, require_no_total
from jaxnet.io.separators import headerless_start
from jaxnet.io.values import as_attributes
from jaxnet.limits import require_size
from jaxnet.network.convert import as_weights
from jaxnet.network.ids import endpoint_columns, find_column
from jaxnet.progress import log

_OTHER_LAYOUTS = (
    " If it is not an edge list, pass layout='matrix' or layout='adjacency_list' (--layout)."
)
# What Gephi writes in the column `type`.
_IS_ARC = {"directed": True, "undirected": False, "mutual": False}


def is_edge_header(request: Request, row: list[str], below: list[str]) -> bool:
    if request.header is False:
        return False
    given = [request.source, request.target, request.weight]
    names = [str(name) for name in given if name is not None and not is_numbered(name)]
    is_named = bool(names) and all(find_column(name, row) is not None for name in names)
    return (is_named and request.source is not None) or endpoint_columns(row) is not None


def read_text(text: Text, request: Request, node_ids: pd.Index | None) -> Contents:
    start = text.header(lambda row, below: is_edge_header(request, row, below))
    start = start or headerless_start(text)
    if start.is_header:
        cells = text.cells(start)
        _require_not_a_matrix(cells, request, text.name)
    else:
        cells = text.cells(start, _OTHER_LAYOUTS)
        if not _has_header(cells, request, node_ids, text.name):
            cells = cells.without_header()
        elif request.source is None:
            log.warning("%s: ties run from column %r to %r.", text.name, *cells.first[:2])
        if request.source is None:
            request = replace(request, source=cells.first[0] or 0, target=cells.first[1] or 1)
    cells.by_name(text.name)
    ends, others = used_columns(cells.first, request, text.name)
    columns = {role: cells.columns[k] for role, k in others.items()}
    if "weight" in columns:
        columns |= as_attributes({"weight": columns["weight"]}, cells.separator, text.name)
    require_no_total([cells.columns[k] for k in {0, *ends}], node_ids, text.name)
    ids, index = encode_ids([cells.columns[k] for k in ends], node_ids, text.name)
    if start.is_header and request.header is None:
        _require_not_a_tie(text, start, ends, ids)
    like_pandas = request.header is None and start.cells == ["0", "1"] and start.separator == ","
    if like_pandas and len(index) > 1 and not np.isin(index[1:], index[0]).any():
        log.warning(
            "%s: read the first row, '0,1', as a tie. If it is the header that pandas writes, "
            "pass header=True (--header).",
            text.name,
        )
    return assembled(ids, index, columns, request, text.name)


def _require_not_a_matrix(cells: Cells, request: Request, where: str) -> None:
    """R calls the columns of any matrix V1, V2 and so on."""
    names, rows = list(filter(None, cells.first)), len(cells.columns[0])
    is_square = len(names) == rows > 2 and names == [f"V{k + 1}" for k in range(rows)]
    if is_square and request.source is None and request.layout is None:
        raise InputError(
            f"{where} has {rows:,} rows under the columns V1 to V{rows}, so it may be a matrix. "
            "Say which, with layout='matrix' or layout='edge_list' (--layout)."
        )


def _require_not_a_tie(text: Text, start: Start, ends: list[int], ids: pd.Index) -> None:
    """'v1,v2' may be a tie between two nodes of those names, and so may what looks like a title."""
    above = [text.split(line, start.separator) for line in text.lines[: start.line - 1]]
    rows = [row for row in above if len(row) == len(start.cells) and all(row[k] for k in ends)]
    doubtful = [row for row in rows if all(row[k] in ids.astype(str) for k in ends)]
    numbered = re.fullmatch(r"([a-zA-Z_]+)1", start.cells[ends[0]])
    if numbered and ids[:10_000].astype(str).str.fullmatch(numbered[1] + r"\d+").any():
        doubtful.append(start.cells)
    if doubtful:
        raise InputError(
            f"{text.name}: cannot tell whether {some(start.cells, 12)} is the header, since "
            f"{some(doubtful[0], 12)} looks like a tie. Say so with header=True or header=False "
            "(--header, --no-header)."
        )


def _has_header(cells: Cells, request: Request, node_ids: pd.Index | None, where: str) -> bool:
    """Of a file whose first row is not a header that was expected."""
    filled = max((k for k, cell in enumerate(cells.first, 1) if cell), default=0)
    if request.source is None or request.target is None:
        ends = [0, 1] if filled == 2 else []
    else:
        ends = [column_number(end, cells.first, where) for end in (request.source, request.target)]
    header = request.header
    if header is None and ends:
        known = [cells.columns[k] for k in ends]
        if node_ids is not None and not all(cells.first[k].isdecimal() for k in ends):
            known = [pa.array(node_ids.astype(str))]
        header = cells.seems_to_have_header(ends, known)
    row = some(cells.first, 12)
    # Unless a node table checks them, two columns under other names may be anything.
    is_plain = header is False or request.header or (header and node_ids is not None)
    if request.source is None and not (ends and is_plain):
        raise InputError(
            f"{where}: cannot tell which columns hold the ids; the first row is {row}. Give the "
            "file the header 'source,target', or name or number its columns, as in source=0, "
            f"target=1 (--source 0 --target 1).{_OTHER_LAYOUTS}"
        )
    if header is None:
        raise InputError(
            f"{where}: cannot tell whether the first row, {row}, is a header. Say so with "
            "header=True or header=False (--header, --no-header)."
        )
    return header


def used_columns(
    names: list[str], request: Request, where: str
) -> tuple[list[int], dict[str, int]]:
    """The places of the two columns of ids, and of any for `weight` and `type`."""
    given = None if request.source is None else (request.source, request.target)
    if (found := given or endpoint_columns(names)) is None:
        raise InputError(
            f"{where}: cannot tell which of the columns {some(names, 12)} hold the ids. "
            "Name or number them with source= and target= (--source, --target)."
        )
    ends = [column_number(column, names, where) for column in found]  # type: ignore[arg-type]
    if ends[0] == ends[1]:
        raise InputError(f"{where}: source and target are the same column. Give two.")
    roles = {role: find_column(role, names) for role in ("weight", "type")}
    roles["weight"] = roles["weight"] if request.weight is None else request.weight
    others = {r: column_number(c, names, where) for r, c in roles.items() if c is not None}
    if request.weight is not None and others["weight"] in ends:
        raise InputError(
            f"{where}: the weight {request.weight!r} is a column of ids. Give another."
        )
    others = {role: k for role, k in others.items() if k not in ends}
    if unused := [
        name for k, name in enumerate(names) if name and k not in {*ends, *others.values()}
    ]:
        log.warning(
            "%s: every row is read as a tie, whatever is in column %s.", where, some(unused)
        )
    return ends, others


def assembled(
    ids: pd.Index, index: np.ndarray, columns: dict[str, Any], request: Request, where: str
) -> Contents:
    require_size(where, len(ids), len(index))
    weights = as_weights(columns["weight"], where) if "weight" in columns else None
    nodes, directed = pd.DataFrame(index=ids), request.directed
    if "type" not in columns:
        return Contents(nodes, index, weights, directed)
    types = columns["type"]
    written = pc.unique(types)[:20].to_pylist() if holds_text(types) else ["other"]
    is_arc = {word: _IS_ARC.get(word.lower()) for word in written if word}
    stated = set(is_arc.values())
    if None in stated:
        log.warning("%s: every row is read as a tie, whatever its type.", where)
    elif stated == {True, False} and directed is None:
        raise InputError(mixed_directions(where))
    elif stated == {True, False}:
        both_ways = pc.is_in(types, pa.array([word for word, arc in is_arc.items() if not arc]))
        return Contents.stating(nodes, index, weights, ~both_ways.to_numpy(), bool(directed))
    elif stated and directed is None:
        directed = stated.pop()
    return Contents(nodes, index, weights, directed)


def mixed_directions(where: str) -> str:
    return (
        f"{where} has both directed and undirected ties. Pass directed=True (--directed) to read "
        "each undirected one as two arcs, or directed=False (--undirected) to ignore direction."
    )
