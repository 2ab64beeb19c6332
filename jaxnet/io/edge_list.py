"""Networks as an edge list and a node table, in delimited text."""

import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxnet.errors import InputError, alternatives, some
from jaxnet.io.delimited import Cells, read_cells
from jaxnet.io.files import FilePath, replacing
from jaxnet.io.values import as_attributes, as_ids, escaped
from jaxnet.network import convert
from jaxnet.network.ids import endpoint_columns, find_column, node_table
from jaxnet.network.network import Network
from jaxnet.progress import log

_SEPARATOR_BY_ENDING = {".csv": ",", ".tsv": "\t"}
_COMPRESSED = (".gz", ".bz2")


def read(
    path: FilePath,
    nodes: FilePath | pd.DataFrame | None = None,
    directed: bool | None = None,
    *,
    source: str | None = None,
    target: str | None = None,
) -> Network:
    """Read an edge list, and join it by id to a node table that has a column `id`.

    `source` and `target` name the edge list's columns if its headers are not the usual ones.
    With `directed=None`, a column `type` of "directed" or "undirected" decides. Without one, a list
    in which no pair or every pair appears both ways is undirected, and any other is an error.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError("jn.read takes a path. For data in memory, see jn.Network.from_edges.")
    if nodes is None and (beside := nodes_beside(path)) and beside.exists():
        log.warning("%s: nodes read from %s.", path, beside)
        nodes = beside
    if not isinstance(nodes, str | os.PathLike):
        table = None if nodes is None else node_table(nodes)
        written_ids = None if table is None else pa.chunked_array([_as_text(table.index)])
    else:
        written_ids, table = _read_nodes(nodes)
    ends, others, separator = _read_edges(path, source, target, written_ids)
    if table is None:
        ids = as_ids(ends, str(path))
    else:
        *ids, node_ids = as_ids([*ends, written_ids], f"{path} or its node table")
        if not isinstance(nodes, str | os.PathLike) and not pd.api.types.is_integer_dtype(
            table.index
        ):
            ids = [end.astype(str) for end in ids]
            node_ids = node_ids.astype(str)
        try:
            table = node_table(table.set_axis(pd.Index(node_ids, name="id")))
        except InputError as error:
            raise InputError(f"{nodes}: {error}") from None
    edges = pd.DataFrame({"source": ids[0], "target": ids[1]})
    if weight := find_column("weight", others):
        edges["weight"] = as_attributes({weight: others[weight]}, separator, str(path))[weight]
    if directed is None:
        directed = _stated_direction(others)
    return Network.assemble(*convert.from_edges(edges, table, directed, str(path)))


def _as_text(ids: pd.Index) -> pa.Array:
    return pa.array(ids.astype(str).to_numpy(object), pa.string())


def _named_columns(cells: Cells, path: FilePath) -> dict[str, pa.ChunkedArray]:
    names = pd.Index([name for name in cells.first if name])
    if names.has_duplicates:
        raise InputError(f"{path} has two columns called {some(names[names.duplicated()])}.")
    return {name: column for name, column in zip(cells.first, cells.columns, strict=True) if name}


def _read_nodes(path: FilePath) -> tuple[pa.ChunkedArray, pd.DataFrame]:
    cells = read_cells(path, lambda row: find_column("id", row) is not None)
    columns = _named_columns(cells, path)
    if (id_column := find_column("id", columns)) is None:
        raise InputError(
            f"{path} needs a column called 'id', but its first row is {some(cells.first, 12)}."
        )
    ids = columns.pop(id_column)
    attributes = as_attributes(columns, cells.separator, str(path))
    return ids, pd.DataFrame(attributes, index=range(len(ids)))


def _read_edges(
    path: FilePath, source: str | None, target: str | None, node_ids: pa.ChunkedArray | None
) -> tuple[list[pa.ChunkedArray], dict[str, pa.ChunkedArray], str]:
    """The two columns of ids, all columns by name, and the file's separator."""
    if (source is None) != (target is None):
        raise InputError("Name both columns of the edge list, source and target, or neither.")

    def ends_in(row: list[str]) -> tuple[str, str] | None:
        if source is None or target is None:
            return endpoint_columns(row)
        found = find_column(source, row), find_column(target, row)
        return None if None in found else found

    cells = read_cells(path, lambda row: ends_in(row) is not None)
    if names := ends_in(cells.first):
        columns = _named_columns(cells, path)
        unused = [
            name for name in columns if name not in names and name.lower() not in ("weight", "type")
        ]
        if unused:
            log.warning("%s: every row is read as a tie, whatever is in %s.", path, some(unused))
        return [columns[name] for name in names], columns, cells.separator
    for name in (source, target):
        if name is not None and find_column(name, cells.first) is None:
            raise InputError(f"{path} has no column {name!r}. {alternatives(name, cells.first)}")
    if len(cells.first) != 2 or not _starts_with_ids(cells, node_ids):
        raise InputError(
            f"{path}: cannot tell which columns hold the ids; the first row is "
            f"{some(cells.first, 12)}. Give the file the header 'source,target', or name its "
            "columns with source= and target= (--source, --target)."
        )
    pairs = zip(cells.first, cells.columns, strict=True)
    return [pa.chunked_array([[cell], *rest.chunks]) for cell, rest in pairs], {}, cells.separator


def _starts_with_ids(cells: Cells, node_ids: pa.ChunkedArray | None) -> bool:
    """Whether the first row is plainly a tie, and not a header."""
    known = cells.columns if node_ids is None else [node_ids]
    return all(cell.isdigit() for cell in cells.first) or any(
        pc.index(ids, cell).as_py() >= 0 for ids in known for cell in cells.first
    )


def _stated_direction(columns: dict[str, pa.ChunkedArray]) -> bool | None:
    if name := find_column("type", columns):
        stated = {str(kind).lower() for kind in pc.unique(columns[name]).to_pylist()}
        if stated in ({"directed"}, {"undirected"}):
            return stated == {"directed"}
    return None


def _endings(path: FilePath) -> tuple[str, str]:
    """The ending that names the format, and any that names a compression."""
    name = Path(path)
    if name.suffix.lower() in _COMPRESSED:
        return Path(name.stem).suffix, name.suffix
    return name.suffix, ""


def nodes_beside(path: FilePath) -> Path | None:
    ending = "".join(_endings(path))
    location = Path(path).expanduser()
    if not ending:
        return None
    return location.with_name(f"{location.name.removesuffix(ending)}.nodes{ending}")


def write(net: Network, path: FilePath, nodes: FilePath | None = None) -> None:
    """Write the ties to `path` and the node table to `nodes`, as CSV or TSV by their endings.

    By default the nodes of `name.csv` go to `name.nodes.csv`, where `read` looks for them.
    """
    if not isinstance(net, Network):
        raise InputError("jn.write takes a Network, and then a path.")
    edges = net.edges.assign(type="directed" if net.directed else "undirected")
    table = net.nodes.rename(columns={"id": "id.1"}).reset_index()
    destinations = [path, nodes or nodes_beside(path) or path]
    separators = [_SEPARATOR_BY_ENDING.get(_endings(name)[0].lower()) for name in destinations]
    if None in separators:
        name = destinations[separators.index(None)]
        raise InputError(
            f"Cannot write {name}: end the name in .csv or .tsv, with .gz to compress."
        )
    with replacing(destinations[0]) as edge_file, replacing(destinations[1]) as node_file:
        for frame, file, separator in zip(
            (edges, table), (edge_file, node_file), separators, strict=True
        ):
            _as_plain_text(frame).to_csv(file, sep=separator, index=False)
    if net.dyad_covariates:
        log.warning("%s: an edge list cannot hold %s.", path, some(net.dyad_covariates.keys()))


def _as_plain_text(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name, values in frame.items():
        if not pd.api.types.is_numeric_dtype(values):
            frame[name] = escaped(values.astype(str))
    return frame.set_axis(escaped(frame.columns.to_series().astype(str)), axis=1)
