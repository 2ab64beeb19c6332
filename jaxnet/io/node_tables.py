"""Tables with a row for each node, and their join to the nodes that the ties name."""

import re
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from jaxnet.errors import InputError, some
from jaxnet.io import parquet, sheets
from jaxnet.io.cells import Column, column_number, is_numbered
from jaxnet.io.contents import Contents
from jaxnet.io.delimited import Text
from jaxnet.io.files import FilePath, endings
from jaxnet.io.id_columns import as_ids, is_total, require_no_total
from jaxnet.io.values import as_attributes
from jaxnet.network import lookup
from jaxnet.network.ids import as_index, find_column, is_text, locate, node_table

_NOTE = r"(?i)(notes?|sources?|units?)\s*:|n\s*=\s*\d|\*+\s|```"


def read(path: FilePath, column: Column | None, header: bool | None) -> pd.DataFrame:
    if endings(path)[0] in parquet.ENDINGS:
        return from_frame(parquet.read_frame(path), column, str(path))
    found = sheets.sheets(path)
    text = sheets.node_sheet(found)
    text = text or sheets.chosen(found, None, lambda row, _: _is_header(row, column), path)
    return read_text(text, column, header)


def from_frame(frame: pd.DataFrame, column: Column | None, where: str) -> pd.DataFrame:
    if column is not None and column != frame.index.name:
        frame = frame.set_index(frame.columns[column_number(column, list(frame.columns), where)])
    return _checked(frame if column is None else frame.rename_axis("id"), where)


def _checked(frame: pd.DataFrame, where: str) -> pd.DataFrame:
    try:
        return node_table(frame)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _is_header(row: list[str], column: Column | None) -> bool:
    if column is not None and is_numbered(column):
        return find_column("id", row[int(column) : int(column) + 1]) is not None
    return find_column("id" if column is None else str(column), row) is not None


def read_text(text: Text, column: Column | None, header: bool | None) -> pd.DataFrame:
    where = text.name
    start = None if header is False else text.header(lambda row, _: _is_header(row, column))
    if start is None and column is None:
        raise InputError(
            f"{where} needs a column called 'id', but its first row is "
            f"{some(text.first_row().cells, 12)}. Name the column of ids, or number it from 0, "
            "with node_id= (--node-id)."
        )
    cells = text.cells(start or text.first_row())
    place = column_number("id" if column is None else column, cells.first, where)
    if start is None and header is None:
        header = cells.seems_to_have_header([place], [])
        if header is None and not all(map(str.isdecimal, cells.first[place : place + 1])):
            header = False if any(re.fullmatch(r"-?\d+\.\d+", c) for c in cells.first) else None
        if header is None:
            raise InputError(
                f"{where}: cannot tell whether the first row, {some(cells.first, 12)}, is a "
                "header. Say so with node_header= (--node-header, --no-node-header)."
            )
    if start is None and not header:
        cells = cells.without_header()
    columns = cells.by_name(where)
    columns.pop(cells.first[place], None)
    if place:
        require_no_total(cells.columns[:1], None, where)
    [ids] = as_ids([cells.columns[place]], where)
    attributes = as_attributes(columns, cells.separator, where)
    return _checked(pd.DataFrame(attributes, pd.RangeIndex(len(ids))).set_axis(ids), where)


def require_no_notes(found: Contents, where: str) -> None:
    """A total, a note or a row of units must not become a node that has no ties."""
    ids = found.nodes.index
    if not len(ids) or not is_text(ids):
        return
    numbered = len(ids) > 2 and re.fullmatch(r"-?\d+", ids[1])
    words = ids[~ids.str.fullmatch(r"-?\d+")][:2].tolist() if numbered else []
    for row, place in {"last": len(ids) - 1, "first": 0}.items():
        written = ids[place]
        is_odd = words == [written] or re.match(_NOTE, written) or is_total(written)
        if is_odd and place not in found.index:
            raise InputError(
                f"{where}: the {row} row, {written[:60]!r}, has no ties and looks like a total or "
                "a note. Remove it, or move it among the other rows if it is a node."
            )


def joined(found: Contents, table: pd.DataFrame, where: str) -> Contents:
    """The same ties among the table's nodes. Its columns replace any of the same name."""
    ids, index = found.nodes.index, table.index
    if found.nodes.columns.empty and ids.equals(index):
        return replace(found, nodes=table)
    if pd.api.types.is_numeric_dtype(ids) != pd.api.types.is_numeric_dtype(index):
        # A file's ids are integers only because all of them happened to look so.
        ids, index = (as_index(pa.array(side.astype(str)).to_pandas()) for side in (ids, index))
        if len(ids) and pd.api.types.is_numeric_dtype(found.nodes.index):
            table = table.set_axis(index)
    rows = locate(index, ids, where=where)[:, 0]
    own = found.nodes.drop(columns=table.columns, errors="ignore")
    if len(own.columns):
        table = table.join(own.set_axis(table.index[rows]))
    return replace(found, nodes=table, index=lookup.renumber(found.index, rows))
