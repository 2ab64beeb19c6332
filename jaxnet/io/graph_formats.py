"""GraphML, GML and GEXF, through networkx."""

import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import networkx as nx

from jaxnet.errors import InputError, alternatives
from jaxnet.io.contents import Contents, Request
from jaxnet.io.files import FilePath, content, parsing
from jaxnet.io.id_columns import as_written_ids
from jaxnet.io.values import as_attributes, escaped
from jaxnet.limits import MOST_DOCUMENT_BYTES
from jaxnet.network.convert import networkx_rows
from jaxnet.network.ids import composed, find_column, node_table


def _graphml(file: io.BytesIO) -> Any:
    if len(re.findall(rb"<graph[\s>]", file.getvalue())) > 1:
        raise InputError("it has several graphs, or nested ones. Export one flat graph.")
    graph = nx.read_graphml(file, force_multigraph=True)
    for name, default in graph.graph.get("node_default", {}).items():
        for _, values in graph.nodes(data=True):
            values.setdefault(name, default)
    for name, default in graph.graph.get("edge_default", {}).items():
        for *_, values in graph.edges(data=True):
            values.setdefault(name, default)
    return graph


def _gml(file: io.BytesIO) -> Any:
    # networkx refuses a repeated edge unless it is told to expect them.
    text = re.sub(
        r"(?m)^(\s*graph\s*\[)", r"\1 multigraph 1 ", file.read().decode("utf-8-sig"), count=1
    )
    graph = nx.parse_gml(text, label="id")
    labels = dict(graph.nodes(data="label"))
    # networkx and igraph number the nodes from 0, and keep their names beside the numbers.
    if all(label is None for label in labels.values()):
        key, labels = "name", dict(graph.nodes(data="name"))
    else:
        key = "label"
    names = {str(label) for label in labels.values() if label is not None}
    if list(labels) != list(range(len(names))):
        return graph
    for _, values in graph.nodes(data=True):
        del values[key]
    return nx.relabel_nodes(graph, {node: str(label) for node, label in labels.items()})


def _gexf(file: io.BytesIO) -> Any:
    return nx.read_gexf(file)


PARSERS: dict[str, tuple[str, Callable[[io.BytesIO], Any]]] = {
    ".graphml": ("GraphML", _graphml),
    ".gml": ("GML", _gml),
    ".gexf": ("GEXF", _gexf),
}


def read(ending: str, path: FilePath, request: Request) -> Contents:
    where, (kind, parse) = str(path), PARSERS[ending]
    with parsing(path, kind):
        file = content(path, MOST_DOCUMENT_BYTES)
        try:
            graph = parse(file)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except nx.NetworkXError as error:
            if "edge found in" not in str(error):
                raise
            raise InputError(
                f"{path}: some edges state another direction than the graph does. Make them "
                "agree, or export an edge table, whose column 'type' may mix the two."
            ) from None
    known = list({name: None for *_, values in graph.edges(data=True) for name in values})
    weight = find_column(str(request.weight or "weight"), known)
    if weight is None and request.weight is not None:
        advice = alternatives(request.weight, known)
        raise InputError(f"{path}: its edges have no attribute {request.weight!r}. {advice}")
    nodes, index, weights = networkx_rows(graph, weight or "weight", where)
    directed = graph.is_directed() if request.directed is None else request.directed
    is_arc = np.full(len(index), graph.is_directed())
    return Contents.stating(_tidied(nodes, where), index, weights, is_arc, directed)


def _tidied(nodes: pd.DataFrame, where: str) -> pd.DataFrame:
    """Without the settings for drawing, and with ids and text read as they are in a table."""
    written = nodes.index.astype(str)
    columns = {}
    for name, values in nodes.items():
        if values.dtype == object and values.map(lambda v: isinstance(v, dict | list)).any():
            continue
        if name == "label" and composed(pd.Index(values.astype(str))).equals(composed(written)):
            continue
        if isinstance(values.dtype, pd.StringDtype):
            cells = values.str.strip()
            cells = cells.mask(cells.str.startswith("'"), escaped(cells))  # Keeps an apostrophe.
            text = pa.chunked_array([pa.array(cells, pa.string())])
            values = as_attributes({name: text}, ",", where)[name]
        columns[name] = values.array
    return node_table(pd.DataFrame(columns, as_written_ids(written)))
