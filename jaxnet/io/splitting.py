"""Delimited text, split by pyarrow a block at a time into columns of trimmed strings."""

import re
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from jaxnet.errors import InputError, some
from jaxnet.io.files import parsing
from jaxnet.io.values import CASES, text_bytes
from jaxnet.limits import MOST_TABLE_BYTES, require_bytes, require_size
from jaxnet.network.parallel import in_threads
from jaxnet.progress import log

# Commas come late, since a file with another separator may have them inside its cells.
SEPARATORS = "\t;|, "
_COMMENT = r"[#%]+(\s|$)"  # Without the space it may be an id, such as a hashtag.

Stream = Callable[[], pa.NativeFile]


def holds_cells(line: str) -> bool:
    return bool(line.strip(SEPARATORS + '"')) and not re.match(_COMMENT, line)


def columns_of(
    stream: Stream,
    where: str,
    skip: int,
    delimiter: str,
    width: int,
    bare_na: bool = False,
    quote: Any = '"',
) -> tuple[list[pa.ChunkedArray], str]:
    """The columns, or else a row with too few or too many cells."""
    ragged = []

    def on_ragged(row: Any) -> str:
        if holds_cells(row.text):
            ragged.append(row.text)
            return "error"
        return "skip"

    names = [str(k) for k in range(width)]
    with parsing(where, "a table"):
        try:
            batches = pyarrow.csv.open_csv(
                stream(),
                pyarrow.csv.ReadOptions(
                    skip_rows=skip, column_names=names, block_size=max(2**21, 2**10 * width)
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char=quote,
                    newlines_in_values=True,
                    invalid_row_handler=on_ragged,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=["NA"] if bare_na else [],
                    strings_can_be_null=bare_na,
                    quoted_strings_can_be_null=False,
                ),
            )
            pieces = in_threads(_trimmed_columns, _counted(batches, where))
        except pa.ArrowInvalid:
            if not ragged:
                raise
            return [], ragged[0]
    return [pa.chunked_array([p[k] for p in pieces], pa.string()) for k in range(width)], ""


def aligned_columns_of(
    stream: Stream, where: str, skip: int, width: int
) -> tuple[list[pa.ChunkedArray], str]:
    """pyarrow cannot split at runs of spaces, so it reads such a file a line to a cell."""
    columns, ragged = columns_of(stream, where, skip, "\x1f", 1, quote=False)
    if ragged:
        return [], ragged
    lines = columns[0]
    lines = lines.filter(pc.invert(pc.match_substring_regex(lines, f"^({_COMMENT}|$)")))
    rows = pc.utf8_split_whitespace(lines)
    for line in lines.filter(pc.not_equal(pc.list_value_length(rows), width))[:1]:
        return [], line.as_py()
    return [pc.utf8_trim(pc.list_element(rows, k), '"') for k in range(width)], ""


def _counted(batches: Any, where: str) -> Iterator[pa.RecordBatch]:
    """A compressed file's size does not show how much it holds."""
    rows = size = 0
    for batch in batches:
        rows, size = rows + len(batch), size + batch.nbytes - 3 * len(batch) * batch.num_columns
        require_size(f"The start of {where}", edges=rows)
        require_bytes(where, size, MOST_TABLE_BYTES)
        yield batch


def _bytes_within(cells: pa.Array, least: str, most: str) -> bool:
    characters, _ = text_bytes(cells)
    return not len(characters) or ord(least) <= characters.min() <= characters.max() <= ord(most)


def _trimmed_columns(batch: pa.RecordBatch) -> list[pa.Array]:
    return [_trimmed(cells) for cells in batch.columns]


def _trimmed(cells: pa.Array) -> pa.Array:
    if _bytes_within(cells, "#", "~"):
        return cells
    # Files joined end to end have a byte-order mark inside.
    if not _bytes_within(cells, "\0", "~"):
        cells = pc.utf8_trim(cells, "\ufeff\u200b")
    cells = pc.utf8_trim_whitespace(cells)
    # pyarrow sees no quotation mark in one that follows a space, as in: "a", "b".
    if pc.any(pc.starts_with(cells, '"')).as_py():
        cells = pc.replace_substring_regex(cells, '^"([^"]*)"$', r"\1")
    return cells


def require_sound(columns: list[pa.ChunkedArray], delimiter: str, where: str) -> None:
    """Refuse a NUL, and a stray quotation mark that has made one cell of the rows below it."""
    for column in columns:
        odd = [part for part in column.chunks if text_bytes(part)[0].min(initial=255) <= ord("\n")]
        cells = pa.chunked_array(odd, pa.string())
        for cell in cells.filter(pc.match_substring(cells, "\0"))[:1].to_pylist():
            raise InputError(f"{where}: the cell {cell[:40]!r} has a NUL character. Remove it.")
        cells = cells.filter(pc.match_substring(cells, "\n"))
        swallowed = pc.multiply(pc.count_substring_regex(cells, r"\n\s*"), len(columns) - 1)
        # Where some cells are prose in several lines, one may have that many commas by chance.
        if pc.all(pc.equal(pc.count_substring(cells, delimiter), swallowed)).as_py():
            raise InputError(
                f"{where}: the cell {cells[0].as_py()[:60]!r} seems to hold the rows below it. "
                "Close its quotation mark, or remove its line breaks if it is one value."
            )


def without_rows(
    columns: list[pa.ChunkedArray], rows: list[list[str]], spaced: bool, where: str
) -> list[pa.ChunkedArray]:
    """Without comments, and without any row that equals one of `rows` but for its case."""
    comment = "^[#%]+$" if spaced else "^# "
    leads = pa.array([case(row[0]) for row in rows for case in CASES])

    comments: list[str] = []

    def kept(piece: pa.RecordBatch) -> pa.RecordBatch:
        lead = piece.column(0)
        marks = []
        if pc.any(pc.is_in(lead, leads)).as_py():
            cells = [pc.utf8_lower(column) for column in piece.columns]
            marks = [
                reduce(pc.and_, map(pc.equal, cells, map(str.lower, row), strict=True))
                for row in rows
            ]
        if not _bytes_within(lead, "&", "~"):
            marks.append(pc.match_substring_regex(lead, comment))
            comments.extend(lead.filter(marks[-1]).to_pylist())
        if not marks:
            return piece
        return piece.filter(pc.invert(pc.fill_null(reduce(pc.or_kleene, marks), False)))

    table = pa.table(columns, names=[str(k) for k in range(len(columns))])
    pieces = in_threads(kept, table.to_batches())
    if comments:  # These have as many cells as the other rows, and so could be data.
        log.warning("%s: passed over %s as comments.", where, some(comments, 2))
    return pa.Table.from_batches(pieces, table.schema).columns
