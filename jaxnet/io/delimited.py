"""Delimited text as columns of strings, with the header and the separator worked out."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice, takewhile
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from jaxnet.errors import InputError, alternatives, some
from jaxnet.io.files import FilePath, opened, parsing, read_at_most
from jaxnet.io.values import is_number, text_bytes
from jaxnet.limits import MOST_DOCUMENT_BYTES, MOST_TABLE_BYTES, require_bytes, require_size
from jaxnet.network.ids import find_column
from jaxnet.network.parallel import in_threads
from jaxnet.progress import log

# Commas come late, since a file with another separator may have them inside its cells.
_SEPARATORS = "\t;|, "
_COMMENT = r"[#%]+(\s|$)"  # Without the space it may be an id, such as a hashtag.
_ROWS_TO_INSPECT = 50
_LINES_TO_INSPECT = 10_000
_LONGEST_LINE = 2**24

Column = str | int
# Of a row, and the row below it.
HeaderTest = Callable[[list[str], list[str]], bool]


@dataclass(frozen=True)
class Start:
    """A table's first row. `line` is the number of lines above the second."""

    cells: list[str]
    separator: str
    line: int
    is_header: bool


@dataclass(frozen=True)
class Cells:
    """A file's trimmed cells. `first` is the header, or the first row if there is none."""

    first: list[str]
    columns: list[pa.ChunkedArray]
    separator: str

    def without_header(self) -> Cells:
        """With the first row among the others, and columns named by their numbers."""
        pairs = zip(self.first, self.columns, strict=True)
        columns = [pa.chunked_array([[cell], *rest.chunks]) for cell, rest in pairs]
        return replace(self, first=[str(k) for k in range(len(columns))], columns=columns)

    def by_name(self, where: str) -> dict[str, pa.ChunkedArray]:
        names = pd.Index([name for name in self.first if name])
        if names.has_duplicates:
            raise InputError(
                f"{where} has two columns called {some(names[names.duplicated()])}. Rename one."
            )
        return {name: values for name, values in zip(self.first, self.columns, strict=True) if name}

    def seems_to_have_header(self, ids: list[int], known: list[Any]) -> bool | None:
        """Judged by the columns `ids`, whose values recur in `known`. None if it is not plain."""
        tops = [self.first[k] for k in ids]
        words_on_numbers = any(
            top and not is_number(top) and len(rest) and all(map(is_number, rest[:99].to_pylist()))
            for top, rest in zip(self.first, self.columns, strict=True)
            if top not in ("NA", "\\N")
        )
        if all(map(is_number, tops)) or any(
            pc.index(values, top).as_py() >= 0 for values in known for top in tops
        ):
            return None if words_on_numbers and len(self.first) > len(ids) else False
        return words_on_numbers or None


def column_number(column: Column, names: list[Any], where: str) -> int:
    """The place of a column that is named, or numbered from 0."""
    if isinstance(column, str) and (found := find_column(column, names)) is not None:
        return names.index(found)
    if not is_numbered(column):
        raise InputError(f"{where} has no column {column!r}. {alternatives(column, names)}")
    if int(column) >= len(names):
        raise InputError(f"{where} has no column {column}: its {len(names)} are numbered from 0.")
    return int(column)


def is_numbered(column: Column) -> bool:
    return str(column).isdecimal()


@dataclass(frozen=True)
class Text:
    """Delimited text that can be read more than once. `lines` are its first few."""

    name: str
    stream: Callable[[], pa.NativeFile]
    lines: list[str]
    separators: str

    @classmethod
    def of(
        cls, name: str, stream: Callable[[], pa.NativeFile], separators: str = _SEPARATORS
    ) -> Text:
        with parsing(name, "a table"), io.TextIOWrapper(stream(), encoding="utf-8-sig") as text:
            lines = _first_lines(text, name)
            is_whole = not text.read(1)
            if "\0" in "".join(lines[:1]):
                raise UnicodeError
        for number, line in enumerate(lines, 1):
            if "\0" in line:
                raise InputError(f"{name}, line {number}, has a NUL character. Remove it.")
        if is_whole:
            # pyarrow wants a line end after a lone header, and an unclosed quote then shows.
            stream = partial(pa.BufferReader, "\n".join([*lines, "\n"]).encode())
        return cls(name, stream, lines, separators)

    @classmethod
    def of_file(cls, path: FilePath) -> Text:
        return cls.of(str(path), partial(opened, path, MOST_TABLE_BYTES))

    def header(self, is_header: HeaderTest) -> Start | None:
        """The first row that `is_header` accepts. Any above it are a title."""
        rows = [(k, line) for k, line in enumerate(self.lines) if _holds_cells(line)]
        above = {k + 1: line for k, line in rows}
        # Spaces come last: a title in words must not pass for a header.
        for separators in filter(
            None, (self.separators.strip(" "), " " * (" " in self.separators))
        ):
            for (k, line), (_, below) in zip(rows, [*rows[1:], (0, "")], strict=False):
                separator = max(separators, key=lambda s, line=line: len(self.split(line, s)))  # type: ignore[misc]
                cells = self.split(line, separator)
                upper = self.split(above.get(k, ""), separator)
                # Under a full row of the same table, 'ID' is Idaho or Indonesia.
                is_inside = len(upper) == len(cells) > 2 and all(upper)
                if not is_inside and is_header(cells, self.split(below, separator)):
                    return Start(cells, separator, k + 1, True)
        if rows and rows[0][0]:  # SNAP and NumPy put the header in a comment.
            first = self.first_row()
            cells = self.split(self.lines[first.line - 2].lstrip("#% "), first.separator)
            if len(cells) == len(first.cells) and is_header(cells, first.cells):
                return Start(cells, first.separator, first.line - 1, True)
        return None

    def first_row(self) -> Start:
        for k, line in enumerate(self.lines):
            if _holds_cells(line):
                separator = next((s for s in self.separators if len(self.split(line, s)) > 1), None)
                if separator is None and len(self.lines) > k + 1:  # An isolate's adjacency list.
                    later = [line for line in self.lines[k:] if _holds_cells(line)]
                    separator = next((s for s in self.separators if s in "".join(later)), None)
                if separator == "\t" and "".join(line.split()).isdigit():
                    separator = " "  # Bare lists of numbers mix tabs and spaces.
                return Start(self.split(line, separator or ","), separator or ",", k + 1, False)
        raise InputError(f"{self.name} is empty: it has no header and no rows.")

    def split(self, line: str, separator: str) -> list[str]:
        line = line.replace("\t", " ").strip() if separator == " " else line
        with parsing(self.name, "a table"):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]

    def rows(self, start: Start) -> list[list[str]]:
        """From `start` on, rows of any length."""
        with parsing(self.name, "a table"), self.stream() as stream:
            whole = io.BytesIO(read_at_most(stream, self.name, MOST_DOCUMENT_BYTES))
            lines = list(islice(io.TextIOWrapper(whole, "utf-8-sig"), start.line - 1, None))
        return [self.split(line, start.separator) for line in lines if _holds_cells(line.strip())]

    def cells(self, start: Start, advice: str = "") -> Cells:
        """From `start` on, rows of one length. `advice` is for a file whose rows are not."""
        first, top = start.cells, self.lines[start.line - 1]
        # R quotes its header and all text, leaves NA bare, and gives its row names no header.
        from_r = top.startswith('"') and len(self.separators) > 1
        below = next(filter(_holds_cells, self.lines[start.line :]), "")
        if from_r and start.is_header and len(self.split(below, start.separator)) == len(first) + 1:
            first = ["", *first]
        spaced = start.separator == " "
        delimiter = "\t" if spaced and "\t" in top else start.separator
        columns, ragged = self._parse(start.line, delimiter, len(first), from_r)
        if ragged and spaced:
            columns, ragged = self._parse_aligned(start.line, len(first))
        if ragged:
            raise InputError(
                f"{self.name}: the row {ragged[:80]!r} does not have {len(first)} cell(s), as the "
                f"first row, {top[:80]!r}, does. Give every row the same cells, quote any that "
                f"contain the separator, and remove notes.{advice}"
            )
        if title := [line for line in self.lines[: start.line - 1] if _holds_cells(line)]:
            log.warning("%s: passed over %s above the header.", self.name, some(title, 2))
        # Files joined end to end repeat their header.
        skipped = [[""] * len(first), *[first] * start.is_header]
        return Cells(first, _without_rows(columns, skipped, spaced), start.separator)

    def _parse(
        self, skip: int, delimiter: str, width: int, from_r: bool = False, quote: Any = '"'
    ) -> tuple[list[pa.ChunkedArray], str]:
        """The columns, or else a row with too few or too many cells."""
        ragged = []

        def on_ragged(row: Any) -> str:
            if _holds_cells(row.text):
                ragged.append(row.text)
                return "error"
            return "skip"

        names = [str(k) for k in range(width)]
        with parsing(self.name, "a table"):
            try:
                batches = pyarrow.csv.open_csv(
                    self.stream(),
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
                        null_values=["NA"] if from_r else [],
                        strings_can_be_null=from_r,
                        quoted_strings_can_be_null=False,
                    ),
                )
                pieces = in_threads(_trimmed_columns, _counted(batches, self.name))
            except pa.ArrowInvalid:
                if not ragged:
                    raise
                return [], ragged[0]
        return [pa.chunked_array([p[k] for p in pieces], pa.string()) for k in range(width)], ""

    def _parse_aligned(self, skip: int, width: int) -> tuple[list[pa.ChunkedArray], str]:
        """pyarrow cannot split at runs of spaces, so it reads such a file a line to a cell."""
        columns, ragged = self._parse(skip, "\x1f", 1, quote=False)
        if ragged:
            return [], ragged
        lines = columns[0]
        lines = lines.filter(pc.invert(pc.match_substring_regex(lines, f"^({_COMMENT}|$)")))
        rows = pc.utf8_split_whitespace(lines)
        for line in lines.filter(pc.not_equal(pc.list_value_length(rows), width))[:1]:
            return [], line.as_py()
        return [pc.utf8_trim(pc.list_element(rows, k), '"') for k in range(width)], ""


def _first_lines(text: io.TextIOWrapper, where: str) -> list[str]:
    lines: list[str] = []
    rows = 0
    for line in islice(iter(partial(text.readline, _LONGEST_LINE), ""), _LINES_TO_INSPECT):
        if len(line) == _LONGEST_LINE:
            raise InputError(f"{where} is not a table: line {len(lines) + 1} is over 16 MB long.")
        lines.append(line.rstrip("\n"))
        if (rows := rows + _holds_cells(lines[-1])) == _ROWS_TO_INSPECT:
            break
    # A comment that lacks its space is one all the same above another, or above numbers.
    top = list(takewhile(lambda line: line.startswith(("#", "%")), lines))
    last = max((k for k, line in enumerate(top) if not _holds_cells(line)), default=0)
    if re.fullmatch(r"[-\d.,;|\s]+", "".join(lines[len(top) :])):
        last = len(top)
    return ["# " + line.lstrip("#% ") for line in lines[:last]] + lines[last:]


def _holds_cells(line: str) -> bool:
    return bool(line.strip(_SEPARATORS + '"')) and not re.match(_COMMENT, line)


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
    if not _bytes_within(
        cells, "\0", "~"
    ):  # Files joined end to end have a byte-order mark inside.
        cells = pc.utf8_trim(cells, "\ufeff\u200b")
    cells = pc.utf8_trim_whitespace(cells)
    # pyarrow sees no quotation mark in one that follows a space, as in: "a", "b".
    if pc.any(pc.starts_with(cells, '"')).as_py():
        cells = pc.replace_substring_regex(cells, '^"([^"]*)"$', r"\1")
    return cells


def _without_rows(
    columns: list[pa.ChunkedArray], rows: list[list[str]], spaced: bool
) -> list[pa.ChunkedArray]:
    """Without comments, and without any row that equals one of `rows` but for its case."""
    comment = "^[#%]+$" if spaced else "^# "
    leads = pa.array(
        [case(row[0]) for row in rows for case in (str, str.lower, str.upper, str.title)]
    )

    def kept(piece: pa.RecordBatch) -> pa.RecordBatch:
        lead = piece.column(0)
        marks = []
        if pc.any(pc.is_in(lead, leads)).as_py():
            cells = [pc.utf8_lower(column) for column in piece.columns]
            marks = [
                reduce(pc.and_, map(pc.equal, cells, map(str.lower, row), strict=False))
                for row in rows
            ]
        if not _bytes_within(lead, "&", "~"):
            marks.append(pc.match_substring_regex(lead, comment))
        if not marks:
            return piece
        return piece.filter(pc.invert(pc.fill_null(reduce(pc.or_kleene, marks), False)))

    table = pa.table(columns, names=[str(k) for k in range(len(columns))])
    return pa.Table.from_batches(in_threads(kept, table.to_batches()), table.schema).columns
