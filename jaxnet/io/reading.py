"""jn.read: choose a reader by the file's ending, and join its ties to the node table."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, alternatives
from jaxnet.io import (
    adjacency_list,
    edge_list,
    graph_formats,
    matrices,
    node_tables,
    pajek,
    parquet,
    sheets,
)
from jaxnet.io.cells import Column
from jaxnet.io.contents import Contents, Request
from jaxnet.io.delimited import Text
from jaxnet.io.files import FilePath, endings, nodes_beside
from jaxnet.network.grouped import GroupedNetwork
from jaxnet.network.ids import node_table
from jaxnet.network.network import Network
from jaxnet.network.ties import simple_ties
from jaxnet.progress import log

_LAYOUTS = ("edge_list", "matrix", "adjacency_list")
# Formats that settle their own layout.
_READERS: dict[str, Callable[[FilePath, Request], Contents]] = {
    **{ending: partial(graph_formats.read, ending) for ending in graph_formats.PARSERS},
    **dict.fromkeys(pajek.ENDINGS, pajek.read),
    ".mtx": matrices.read_matrix_market,
    ".mat": matrices.read_matlab,
}
_FOREIGN = {
    (".xls", ".xlsb", ".ods", ".numbers"): "Save it as .xlsx or as 'CSV UTF-8'.",
    (".rds", ".rda", ".rdata"): "In R, save it with write.csv or igraph's write_graph.",
    (".dl", ".##h", ".##d"): "In UCINET, export it to Excel or Pajek.",
    (".gephi",): "In Gephi, export it as GEXF or GraphML.",
    (".pkl", ".pickle", ".gpickle", ".npy", ".npz", ".json", ".dta", ".sav"): (
        "Load it in Python, and pass it to a from_ method of jn.Network."
    ),
    (".tar", ".tgz", ".7z", ".rar"): "Unpack it, and name one of its files.",
    (".jaxnet",): "It is a saved fit: its network is jn.load(path).network.",
}


def read(
    path: FilePath | None,
    nodes: FilePath | pd.DataFrame | None = None,
    directed: bool | None = None,
    *,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    header: bool | None = None,
    layout: str | None = None,
    sheet: str | None = None,
    node_id: Column | None = None,
    node_header: bool | None = None,
) -> Network:
    """Read a network in the format that its ending names, and join it by id to a node table.

    `source`, `target`, `weight` and the node table's `node_id` are columns, by name or by number
    from 0. `header`, `node_header`, `layout` and `sheet` settle what a file leaves open; an error
    asks for them. With `directed=None` a format that states direction decides. Otherwise a list
    in which no pair or every pair appears both ways is undirected, and any other is an error.
    With `path=None` the network has the table's nodes and no ties.
    """
    request = Request(directed, source, target, weight, header, layout, sheet)
    found = _contents(path, nodes, request, node_id, node_header)
    ties = simple_ties(found.index, found.weights, found.directed, str(path))
    return Network.assemble(found.nodes, ties)


def read_groups(
    path: FilePath,
    groups: FilePath | pd.DataFrame | None = None,
    directed: bool | None = None,
    *,
    weight: Column | None = None,
    node_id: Column | None = None,
    node_header: bool | None = None,
    **options: Any,
) -> GroupedNetwork:
    """Read counts of ties between groups, and the table of groups, as `read` would.

    An edge list has the counts in `ties`, or the column `weight`. They are undirected unless
    `directed` or the file says otherwise.
    """
    names = "source", "target", "header", "layout", "sheet"
    for unknown in options.keys() - names:
        raise InputError(f"read_groups has no option {unknown!r}. {alternatives(unknown, names)}")
    if weight is None and options.get("layout") != "matrix":
        weight = "ties"
    request = Request(directed, weight=weight, **dict.fromkeys(names) | options)
    found = _contents(path, groups, request, node_id, node_header)
    source, target = (found.nodes.index.take(end) for end in found.index.T)
    counts = pd.DataFrame({"source": source, "target": target, "ties": found.weights})
    try:
        return GroupedNetwork(found.nodes, counts, bool(found.directed))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _contents(
    path: Any, nodes: Any, request: Request, node_id: Column | None, node_header: bool | None
) -> Contents:
    _check(path, nodes, request)
    ending = "" if path is None else endings(path)[0]
    is_table = path is not None and ending not in (*_READERS, *parquet.ENDINGS)
    tables = sheets.sheets(path) if path is not None and is_table else {}
    given: Any = nodes
    if given is None and path is not None and ending not in _READERS:
        given = _nodes_with(path, tables)
    table = None if given is None else _node_table(given, node_id, node_header)
    if table is None and node_id is not None:
        raise InputError("node_id= is a column of the node table. Give one with nodes= (--nodes).")
    known = None if table is None else table.index
    if path is None:
        found = Contents(node_table(0), np.zeros((0, 2), np.int64), None, bool(request.directed))
    elif is_table:
        found = _read_table(path, tables, request, known)
    elif ending in parquet.ENDINGS:
        found = parquet.read(path, request, known)
    else:
        found = _READERS[ending](path, request)
    if table is not None:
        found = node_tables.joined(found, table, str(path))
        if isinstance(given, str | os.PathLike | Text):
            node_tables.require_no_notes(found, str(given.name if type(given) is Text else given))
    return found


def _check(path: Any, nodes: Any, request: Request) -> None:
    if not isinstance(path, str | os.PathLike) and (path is not None or nodes is None):
        raise InputError("jn.read takes a path. For data in memory, see jn.Network.from_edges.")
    for name in (path, nodes):
        for foreign, advice in _FOREIGN.items():
            if isinstance(name, str | os.PathLike) and endings(name)[0] in foreign:
                raise InputError(f"Cannot read {name}: its format is not supported. {advice}")
    if (request.source is None) != (request.target is None):
        raise InputError("Name both columns of the edge list, source and target, or neither.")
    if request.layout not in (None, *_LAYOUTS):
        advice = alternatives(request.layout, _LAYOUTS)
        raise InputError(f"Unknown layout {request.layout!r}. {advice}")
    for option in ("directed", "header"):
        if np.ndim(value := getattr(request, option)) or value not in (None, True, False):
            raise InputError(f"{option} is True, False or None, not {value!r}.")
    has_columns = path is not None and endings(path)[0] not in _READERS
    if request.source is not None and not (has_columns and request.layout in (None, "edge_list")):
        raise InputError(f"{path} is not an edge list, so leave out source and target.")


def _nodes_with(path: FilePath, tables: dict[str, Text]) -> Any:
    """The node table that comes with a file: a sheet of its own, or `name.nodes.csv`."""
    if len(tables) > 1 and (sheet := sheets.node_sheet(tables)):
        return sheet
    if (beside := nodes_beside(path)) and beside.exists():
        log.warning("%s: nodes read from %s.", path, beside)
        return beside
    return None


def _node_table(nodes: Any, column: Column | None, header: bool | None) -> pd.DataFrame:
    if isinstance(nodes, Text):
        return node_tables.read_text(nodes, column, header)
    if isinstance(nodes, str | os.PathLike):
        return node_tables.read(nodes, column, header)
    if isinstance(nodes, pd.DataFrame):
        return node_tables.from_frame(nodes, column, "nodes=")
    return node_table(nodes)


def _read_table(
    path: FilePath, tables: dict[str, Text], request: Request, node_ids: pd.Index | None
) -> Contents:
    is_edge_header = partial(edge_list.is_edge_header, request)
    nodes = sheets.node_sheet(tables) if len(tables) > 1 and request.sheet is None else None
    text = sheets.chosen(
        {name: text for name, text in tables.items() if text is not nodes},
        request.sheet,
        lambda row, below: is_edge_header(row, below) or matrices.is_matrix_header(row, below),
        path,
    )
    if request.sheet is None and len(tables) > 1 + (nodes is not None):
        log.warning("%s: the ties are read from here, and other sheets left out.", text.name)
    layout = request.layout
    if layout is None and request.source is None and not text.header(is_edge_header):
        if endings(path)[0] in adjacency_list.ENDINGS:
            layout = "adjacency_list"
        elif request.header is not False and matrices.is_matrix(text):
            layout = "matrix"
    if layout == "matrix":
        return matrices.read_text(text, request)
    if layout == "adjacency_list":
        return adjacency_list.read_text(text, request)
    return edge_list.read_text(text, request, node_ids)
