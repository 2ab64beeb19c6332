"""jn.write: a network in the format that the file's ending names."""

import io
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
lazy import networkx as nx
lazy import openpyxl
lazy import scipy.io
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from jaxnet.errors import InputError, some
from jaxnet.io import pajek
from jaxnet.io.files import CODECS, FilePath, endings, located, nodes_beside, reason, replacing
from jaxnet.io.matrices import DIRECTED_COMMENT
from jaxnet.io.values import escaped
from jaxnet.limits import MOST_SHEET_ROWS
from jaxnet.network.grouped import Data, GroupedNetwork, table_of
from jaxnet.network.network import Network
from jaxnet.progress import log

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_TABLES = (*_SEPARATORS, ".parquet", ".xlsx")
_GRAPHS = (".graphml", ".gexf", ".gml")
_BARE = (".net", ".mtx")

Writer = Callable[[Any], Any]


def write(net: Data, path: FilePath, nodes: FilePath | None = None) -> None:
    """Write the network to `path`, and its node table to `nodes`, in the formats that they name.

    By default the nodes of `name.csv` or `name.parquet` go to `name.nodes.csv` or
    `name.nodes.parquet`, where `read` looks for them. A workbook gives them a sheet.
    """
    names = (path,) if nodes is None else (path, nodes)
    if not isinstance(net, Data) or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError("jn.write takes a Network, and then a path.")
    counts = net.ties if isinstance(net, GroupedNetwork) else None
    ending = _ending(path, (*_TABLES, *_GRAPHS, *_BARE) if counts is None else _TABLES)
    net = table_of(net)
    if nodes is None and ending in _TABLES and ending != ".xlsx":
        nodes = nodes_beside(path)
    table = net.nodes.rename(columns={"id": "id.1"}).reset_index()
    lost = list(net.dyad_covariates) + ["unobserved dyads"] * bool(net.n_unobserved)
    lost += ["that the network is bipartite"] * (net.is_second is not None)
    if ending in _BARE and nodes is None:
        lost += list(net.nodes.columns)
    if ending == ".mtx" and not np.array_equal(net.nodes.index, np.arange(1, net.n_nodes + 1)):
        log.warning("%s: the nodes are numbered from 1, in the node table's order.", path)
        table = table.rename(columns={"id": "original_id"})
        table.insert(0, "id", np.arange(1, net.n_nodes + 1))
    if ending in _TABLES:
        edges = net.edges if counts is None else counts
        lost += ["the direction of no ties"] * (net.directed and edges.empty)
        kind = "directed" if net.directed else "undirected"
        edges = edges.assign(type=pd.Categorical.from_codes(np.zeros(len(edges), np.int8), [kind]))
        sheets = {"edges": edges} | ({"nodes": table} if nodes is None else {})
        files = [(path, _table_writer(sheets, path))]
    else:
        files = [(path, _graph_writer(net, path))]
    if nodes is not None:
        if located(nodes).resolve() == located(path).resolve():
            raise InputError(f"Cannot write both the ties and the nodes to {path}. Name two files.")
        files.append((nodes, _table_writer({"nodes": table}, nodes)))
    with ExitStack() as drafts:  # Neither file takes its place until both are whole.
        for name, writer in files:
            _fill(drafts.enter_context(replacing(name)), name, writer)
    if lost:
        log.warning("%s: this format cannot hold %s.", path, some(lost))


def _ending(path: FilePath, known: tuple[str, ...]) -> str:
    ending, compression = endings(path)
    if ending not in known or compression not in ("", *CODECS):
        raise InputError(
            f"Cannot write {path}: end the name in {', '.join(known)}, with .gz to compress."
        )
    return ending


def _fill(draft: Path, name: FilePath, writer: Writer) -> None:
    file = io.BytesIO()
    try:
        writer(file)
    except (nx.NetworkXError, pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot write {name}: {reason(error)[:200]}. Convert that column, or write a .csv."
        ) from None
    with pa.output_stream(str(draft), CODECS.get(endings(name)[1])) as stream:
        stream.write(file.getbuffer())


def _table_writer(sheets: dict[str, pd.DataFrame], path: FilePath) -> Writer:
    ending, frame = _ending(path, _TABLES), next(iter(sheets.values()))
    if ending == ".parquet":
        return lambda file: frame.to_parquet(file, index=False)
    if ending in _SEPARATORS:
        options = csv.WriteOptions(delimiter=_SEPARATORS[ending])
        return lambda file: csv.write_csv(_as_plain_text(frame), file, options)
    if (rows := max(map(len, sheets.values()))) > MOST_SHEET_ROWS:
        raise InputError(
            f"Cannot write {path}: a sheet holds {MOST_SHEET_ROWS:,} rows, not {rows:,}. "
            "Write .csv or .parquet."
        )
    return lambda file: _workbook(sheets).save(file)


def _as_plain_text(frame: pd.DataFrame) -> pa.Table:
    def column(values: pd.Series) -> pa.Array:
        if isinstance(values.dtype, pd.CategoricalDtype):
            codes = values.cat.codes.to_numpy()
            return column(values.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
        kind = values.dtype.kind
        if kind in "iu":
            return pa.array(values)
        if kind == "f" and values.name not in ("id", "source", "target"):
            numbers = values.to_numpy(float, na_value=np.nan)
            # pyarrow would write 1.0 as 1, and a column of those would come back as integers.
            if (np.trunc(numbers) != numbers)[~np.isnan(numbers)].any():
                return pa.array(values)
        return pa.array(values.astype(str) if kind in "fb" else escaped(values.astype(str)))

    names = escaped(frame.columns.to_series().astype(str))
    return pa.table([column(values) for _, values in frame.items()], names=names.tolist())


def _workbook(sheets: dict[str, pd.DataFrame]) -> Any:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, frame in sheets.items():
        sheet = book.create_sheet(name)
        for row, values in enumerate([frame.columns, *frame.itertuples(index=False)], 1):
            for column, value in enumerate(values, 1):
                if pd.isna(value) is True:
                    continue
                # Excel keeps 15 digits of a number, too few for a long id.
                if isinstance(value, int | float) and abs(value) < 1e15:
                    sheet.cell(row, column, value)
                    continue
                text = str(value)
                if ILLEGAL_CHARACTERS_RE.search(text):
                    raise ValueError(f"a workbook cannot hold the control character in {text!r}")
                # jn.read takes one apostrophe off a formula, as it must for a text file.
                text = (
                    escaped(pd.Series([text])).item() if text.startswith(("'", "#", "%")) else text
                )
                sheet.cell(row, column, text).data_type = "s"  # Never a formula.
    return book


def _graph_writer(net: Network, path: FilePath) -> Writer:
    ending = endings(path)[0]
    if ending == ".net":
        return lambda file: file.write(pajek.as_text(net, path).encode())
    if ending == ".mtx":
        return lambda file: scipy.io.mmwrite(
            file,
            net.adjacency(weighted=True),
            comment=DIRECTED_COMMENT * net.directed,
            field="pattern" if net.weights is None else "real",
            symmetry="general" if net.directed else "symmetric",
        )
    # GML and GEXF keep the id under these names, and would drop such a column.
    reserved = {".gml": ("id", "label"), ".gexf": ("id",)}.get(ending, ())
    table = net.nodes.rename(columns={name: f"{name}_1" for name in reserved})
    others = table.select_dtypes(exclude=["number", "bool"]).columns
    table = table.astype(dict.fromkeys(others, str)).set_axis(table.index.map(str))
    graph = Network(table, net.edge_index, net.directed, net.weights).to_networkx()
    return lambda file: getattr(nx, f"write_{ending[1:]}")(graph, file)
