"""Adjacency matrices: labelled tables, Matrix Market and MATLAB."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import scipy.io
lazy import scipy.sparse

from jaxnet.errors import InputError, alternatives, some
from jaxnet.io.cells import Cells
from jaxnet.io.contents import Contents, Request
from jaxnet.io.delimited import Text
from jaxnet.io.files import FilePath, content, parsing
from jaxnet.io.id_columns import as_ids, is_total
from jaxnet.io.values import MISSING, as_attributes, is_number
from jaxnet.limits import MOST_TABLE_BYTES, require_dense, require_size
from jaxnet.network.convert import matrix_rows
from jaxnet.network.ids import as_index, composed, locate, node_table
from jaxnet.network.numbers import ADVICE, as_numbers
from jaxnet.progress import log

# Matrix Market has no word for a directed network whose ties all happen to be returned.
DIRECTED_COMMENT = "directed network"
# Fewer ties than this may all lie on one side of the diagonal by chance.
_LEAST_TIES_IN_A_HALF = 10
_FACEBOOK100 = ["status", "gender", "major", "second_major", "dorm", "year", "high_school"]


def is_matrix_header(row: list[str], below: list[str]) -> bool:
    """Whether `below` is one of the labels in `row`, and then numbers."""
    if len(below) == len(row) + 1 > 3:  # R writes no corner cell.
        row = ["", *row]
    labels = composed(pd.Index([*below[:1], *row[1:]], dtype=str)).tolist()
    return (
        len(row) == len(below) > 2
        and not is_number(row[0])
        and bool(below[0])
        and labels[0] in labels[1:]
        and all(is_number(cell) or cell in ("", *MISSING) for cell in below[1:])
    )


def is_matrix(text: Text) -> bool:
    """Also of one with a mistake in its first rows, so that the error can name that."""
    if text.header(is_matrix_header):
        return True
    start = text.first_row()
    labels = {label.casefold() for label in start.cells[1:]}
    rows = [text.split(line, start.separator) for line in text.lines[start.line :]]
    heads = {row[0].casefold() for row in rows if row}
    return not start.cells[0] and len(labels) > 2 and 2 * len(heads & labels) > len(heads)


def read_text(text: Text, request: Request) -> Contents:
    start = text.header(is_matrix_header) if request.header is not False else None
    start = start or text.first_row()
    require_dense(text.name, len(start.cells) - 1, "save an edge list")
    below = text.lines[start.line :]
    if start.is_header and any(
        len(text.split(line, start.separator)) == len(start.cells) + 1 for line in below
    ):
        start = replace(start, cells=["", *start.cells])
    cells = text.cells(start)
    is_square = len(cells.first) == len(cells.columns[0]) + 1
    if is_square and not (start.is_header or request.header) and all(map(is_number, cells.first)):
        values = _numbers(cells.without_header(), text.name)
        return _contents(values, _numbered(len(values)), request.directed, text.name)
    filled = [k for k, label in enumerate(cells.first) if label or not k]
    labels, columns = [cells.first[k] for k in filled], [cells.columns[k] for k in filled]
    if not start.is_header and len(labels) == len(columns[0]):  # Only the columns have labels.
        labels, columns = ["", *labels], [pa.chunked_array([labels]), *columns]
    if len(labels) == len(columns[0]) + 1:  # R puts a letter before a number that names a column.
        heads = columns[0].to_pylist()
        if any(labels[1:] == [f"{letter}{head}" for head in heads] for letter in "VX"):
            labels = ["", *heads]
    rows, tops = as_ids([columns[0], pa.chunked_array([labels[1:]], pa.string())], text.name)
    values = _numbers(Cells(labels[1:], columns[1:], cells.separator), text.name)
    return _labelled(values, rows, tops, request.directed, text.name)


def from_frame(frame: pd.DataFrame, directed: bool | None, where: str) -> Contents:
    if frame.shape[1] == len(frame) + 1:
        frame = frame.set_index(frame.columns[0])
    labels = (pa.chunked_array([pa.array(axis.astype(str))]) for axis in frame.axes)
    rows, tops = as_ids([column.cast(pa.string()) for column in labels], where)
    _require_same(rows, tops, where)
    return _labelled(frame.to_numpy(float, na_value=np.nan), rows, tops, directed, where)


def _numbers(cells: Cells, where: str) -> np.ndarray:
    """An empty cell is 0, unless other cells say 0 and it may so mean unknown."""
    chunks = [chunk for column in cells.columns for chunk in column.chunks]
    coded = pc.dictionary_encode(pa.chunked_array(chunks, pa.string()).fill_null("NA"))
    written = coded.chunk(0).dictionary if coded.num_chunks else pa.array([], pa.string())
    column = as_attributes({"values": pa.chunked_array([written])}, cells.separator, where)
    numbers, bad = as_numbers(column["values"])
    codes = pa.chunked_array([chunk.indices for chunk in coded.chunks], pa.int32()).to_numpy()
    codes = codes.reshape(len(cells.columns), len(codes) // max(len(cells.columns), 1)).T
    for row, place in np.argwhere(np.isin(codes, bad[:1]))[:1]:
        raise InputError(
            f"Row {row + 1:,} of {where}, column {cells.first[place]!r}: "
            f"{written[bad[0]].as_py()!r} is not plainly a number. {ADVICE}"
        )
    values, empty = numbers[codes], codes == pc.index(written, "").as_py()
    zeros = values == 0
    np.fill_diagonal(zeros, False)
    if not zeros.any() or any(empty[half].all() for half in _halves(empty.shape)):
        values[empty] = 0
    return values


def _halves(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return rows < columns, rows > columns


def _require_same(rows: pd.Index, columns: pd.Index, where: str) -> None:
    for axis, labels in (("row", rows), ("column", columns)):
        if labels.hasnans:
            raise InputError(f"{where}: a {axis} of the matrix has no label. Give it one.")
        if len(labels) and is_total(str(labels[-1])):
            raise InputError(f"{where}: the last {axis}, {labels[-1]!r}, is a total. Remove it.")
        if labels.has_duplicates:
            repeated = some(labels[labels.duplicated()])
            raise InputError(f"{where}: two {axis}s have the label {repeated}. Rename one.")
    if len(odd := composed(rows).symmetric_difference(composed(columns))):
        raise InputError(
            f"{where}: a matrix needs the same labels on its rows and columns, but only one side "
            f"has {some(odd)}. Correct them, and remove any notes."
        )


def _labelled(
    values: np.ndarray, rows: pd.Index, columns: pd.Index, directed: bool | None, where: str
) -> Contents:
    _require_same(rows, columns, where)
    return _contents(values[:, locate(columns, rows, where=where)[:, 0]], rows, directed, where)


def _numbered(n: int) -> pd.Index:
    return as_index(range(1, n + 1))


def _contents(matrix: Any, ids: pd.Index, directed: bool | None, where: str) -> Contents:
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{where} does not hold real numbers, as an adjacency matrix must.")
    index, weights, found = matrix_rows(matrix, ids, directed, where)
    if directed is None and found:
        above, below = ((index[:, k] < index[:, 1 - k]).sum() for k in (0, 1))
        if min(above, below) == 0 and above + below >= _LEAST_TIES_IN_A_HALF:
            raise InputError(
                f"{where}: every tie is on one side of the diagonal, so the matrix may be directed "
                "or half of a symmetric one. Say which, with directed=True or directed=False "
                "(--directed or --undirected)."
            )
        log.warning(
            "%s: read as directed, row to column, since the matrix is not symmetric.", where
        )
    return Contents(node_table(ids), index, weights, found)


def _require_square(shape: tuple[int, ...], where: str) -> None:
    if shape[0] != shape[1]:
        raise InputError(
            f"{where} has {shape[0]:,} rows and {shape[1]:,} columns. An adjacency matrix has one "
            "of each for every node."
        )


def read_matrix_market(path: FilePath, request: Request) -> Contents:
    where, directed = str(path), request.directed
    with parsing(path, "Matrix Market"):
        file = content(path, MOST_TABLE_BYTES)
        *shape, entries, storage, _, _ = scipy.io.mminfo(file)
        _require_square(tuple(shape), where)
        if storage == "array":
            require_dense(where, shape[0], "save it in the coordinate format")
        require_size(where, shape[0], entries)
        file.seek(0)
        if directed is None and re.search(f"\n% ?{DIRECTED_COMMENT}".encode(), file.read(200)):
            directed = True
        file.seek(0)
        matrix = scipy.io.mmread(file, spmatrix=False)
    return _contents(matrix, _numbered(shape[0]), directed, where)


def read_matlab(path: FilePath, request: Request) -> Contents:
    """The square matrix, with any variable that has a row for each node as attributes."""
    where = str(path)
    with parsing(path, "a MATLAB file"):
        file = content(path, MOST_TABLE_BYTES)
        if scipy.io.matlab.matfile_version(file)[0] == 2:
            raise InputError(f"{path} is in MATLAB's v7.3 format. Save it with the option -v7.")
        for name, shape, kind in scipy.io.whosmat(file):
            if kind != "sparse" and len(shape) == 2:
                require_dense(f"{where}: {name}", min(shape), "save it as a sparse matrix")
        saved = scipy.io.loadmat(file, spmatrix=False)
        variables = {k: v for k, v in saved.items() if not k.startswith("__")}
        for name, value in list(variables.items()):  # SuiteSparse keeps its matrix in a struct.
            if value.dtype.names and value.shape == (1, 1):
                variables |= {f"{name}.{field}": value[field].item() for field in value.dtype.names}
        for value in filter(scipy.sparse.issparse, variables.values()):
            if value.format == "csc":
                value.check_format(full_check=True)
    square = [
        name
        for name, value in variables.items()
        if value.ndim == 2 and value.shape[0] == value.shape[1] > 1 and value.dtype.kind in "biuf"
    ]
    if request.sheet is not None and request.sheet not in square:
        advice = alternatives(request.sheet, square)
        raise InputError(f"{path} has no square matrix {request.sheet!r}. {advice}")
    if request.sheet is None and len(square) != 1:
        raise InputError(
            f"{path} has the square matrices {some(square)}. Name one with sheet= (--sheet)."
            if square
            else f"{path} has no square matrix of numbers among {some(variables)}. Save one."
        )
    matrix = variables.pop(request.sheet or square[0])
    require_size(where, matrix.shape[0], getattr(matrix, "nnz", 0))
    found = _contents(matrix, _numbered(matrix.shape[0]), request.directed, where)
    others = {name: value for name, value in variables.items() if name not in square}
    return replace(found, nodes=found.nodes.assign(**_attributes(others, matrix.shape[0])))


def _attributes(variables: dict[str, Any], n: int) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, value in variables.items():
        if not isinstance(value, np.ndarray) or value.ndim != 2 or value.dtype.kind not in "biuf":
            continue
        value = value.T if len(value) == 1 else value
        if name == "local_info" and value.shape == (n, len(_FACEBOOK100)):
            for key, codes in zip(_FACEBOOK100, value.T.astype(np.int64), strict=True):
                columns[key] = codes if codes.all() else np.where(codes == 0, np.nan, codes)
        elif len(value) == n:
            names = [name] if value.size == n else [f"{name}{k + 1}" for k in range(value.shape[1])]
            columns |= zip(names, value.T.astype(float), strict=True)
    return columns
