"""Parquet, whose columns have names and types of their own."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from jaxnet.errors import InputError
from jaxnet.io import edge_list, matrices
from jaxnet.io.contents import Contents, Request
from jaxnet.io.files import FilePath, content, endings, opened, parsing
from jaxnet.io.id_columns import holds_text, in_order, known_positions, require_no_total
from jaxnet.limits import MOST_TABLE_BYTES, require_dense, require_size
from jaxnet.network import lookup
from jaxnet.network.convert import require_ids
from jaxnet.network.ids import as_index, encode, encode_integers, endpoint_columns

ENDINGS = (".parquet", ".pq")


def _file(path: FilePath) -> Any:
    source = content if endings(path)[1] else opened
    return pyarrow.parquet.ParquetFile(source(path, MOST_TABLE_BYTES))


def read_frame(path: FilePath) -> pd.DataFrame:
    with parsing(path, "Parquet"):
        file = _file(path)
        require_size(str(path), nodes=file.metadata.num_rows)
        return file.read().to_pandas()


def read(path: FilePath, request: Request, node_ids: pd.Index | None) -> Contents:
    """An edge list, a matrix, or an adjacency list whose targets are lists."""
    where = str(path)
    with parsing(path, "Parquet"):
        file = _file(path)
        names, rows = file.schema_arrow.names, file.metadata.num_rows
        unnamed = request.source is None and endpoint_columns(names) is None
        if request.layout == "matrix" or (
            not request.layout and unnamed and len(names) == rows + 1 > 3
        ):
            require_dense(where, rows, "save an edge list")
            return matrices.from_frame(file.read().to_pandas(), request.directed, where)
        require_size(where, edges=rows)
        names = [name for name in names if not name.startswith("__index_level_")]
        ends, others = edge_list.used_columns(names, request, where)
        table = file.read([names[k] for k in (*ends, *others.values())])
        source, target = (table[names[k]] for k in ends)
        if pa.types.is_list(target.type) or pa.types.is_large_list(target.type):
            table = table.take(pc.list_parent_indices(target))
            # Each node is first paired with itself, which keeps one that has no neighbours.
            pairs = table[names[ends[0]]], pc.list_flatten(target).cast(source.type)
            paired = [pa.chunked_array([*source.chunks, *end.chunks], source.type) for end in pairs]
            ids, index = _encoded(paired, node_ids, where)
            index = index[len(source) :]
        else:
            ids, index = _encoded([source, target], node_ids, where)
    columns = {role: _plainly_typed(table[names[k]]) for role, k in others.items()}
    if "weight" in columns:
        columns["weight"] = columns["weight"].to_pandas()
    return edge_list.assembled(ids, index, columns, request, where)


def _encoded(
    columns: list[pa.ChunkedArray], known: pd.Index | None, where: str
) -> tuple[pd.Index, np.ndarray]:
    ends = [_plainly_typed(column) for column in columns]
    are_integers = all(end.type == pa.int64() and not end.null_count for end in ends)
    if (index := known_positions(known, ends, np.asarray if are_integers else None)) is not None:
        return known, index
    if are_integers:
        return encode_integers(ends)
    if all(map(holds_text, ends)):
        require_no_total(ends, known, where)
        written, index = lookup.encoded_text(*ends)
        ids = as_index(written.to_pandas())
        if (is_empty := ids == "").any():
            index[is_empty[index]] = -1
    elif any(map(holds_text, ends)):
        raise InputError(f"{where}: one column of ids holds text, and the other not. Convert one.")
    else:
        ids, index = encode(*(as_index(end.to_pandas()) for end in ends))
    require_ids(index, where)
    return in_order(ids, index, where)


def _plainly_typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_integer(column.type) and column.type != pa.uint64():
        return column.cast(pa.int64())
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column
