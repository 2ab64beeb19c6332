"""Where the table is in delimited text: its separator, its header and any title above."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile

import pyarrow as pa
import pyarrow.csv

from jaxnet.errors import InputError, some
from jaxnet.io.cells import Cells
from jaxnet.io.files import FilePath, opened, parsing, read_at_most
from jaxnet.io.splitting import (
    SEPARATORS,
    Stream,
    aligned_columns_of,
    columns_of,
    holds_cells,
    require_sound,
    without_rows,
)
from jaxnet.limits import MOST_DOCUMENT_BYTES, MOST_TABLE_BYTES
from jaxnet.progress import log

_ROWS_TO_INSPECT = 50
_LINES_TO_INSPECT = 10_000
_LONGEST_LINE = 2**24
_BARE_IN_R = {"NA", "NaN", "Inf", "TRUE", "FALSE"}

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
class Text:
    """Delimited text that can be read more than once. `lines` are its first few."""

    name: str
    stream: Stream
    lines: list[str]
    separators: str

    @classmethod
    def of(cls, name: str, stream: Stream, separators: str = SEPARATORS) -> Text:
        with parsing(name, "a table"), io.TextIOWrapper(stream(), encoding="utf-8-sig") as text:
            lines = _first_lines(text, name)
            is_whole = not text.read(1)
        for number, line in enumerate(lines, 1):
            if "\0" in line:
                raise InputError(
                    f"{name}, line {number}, has a NUL character. Remove it, or save the file as "
                    "'CSV UTF-8'."
                )
        if is_whole:
            # pyarrow wants a line end after a lone header, and an unclosed quote then shows.
            stream = partial(pa.BufferReader, "\n".join([*lines, "\n"]).encode())
        return cls(name, stream, lines, separators)

    @classmethod
    def of_file(cls, path: FilePath) -> Text:
        return cls.of(str(path), partial(opened, path, MOST_TABLE_BYTES))

    def header(self, is_header: HeaderTest) -> Start | None:
        """The first row that `is_header` accepts. Any above it are a title."""
        rows = [(k, line) for k, line in enumerate(self.lines) if holds_cells(line)]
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
            if holds_cells(line):
                separator = next((s for s in self.separators if len(self.split(line, s)) > 1), None)
                if separator is None and len(self.lines) > k + 1:  # An isolate's adjacency list.
                    later = [line for line in self.lines[k:] if holds_cells(line)]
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
        return [self.split(line, start.separator) for line in lines if holds_cells(line.strip())]

    def cells(self, start: Start, advice: str = "") -> Cells:
        """From `start` on, rows of one length. `advice` is for a file whose rows are not."""
        first, top = start.cells, self.lines[start.line - 1]
        # R quotes its header and all text, leaves NA bare, and gives its row names no header.
        is_sheet = len(self.separators) == 1
        from_r = top.startswith('"') and not is_sheet
        below = next(filter(holds_cells, self.lines[start.line :]), "")
        if from_r and start.is_header and len(self.split(below, start.separator)) == len(first) + 1:
            first = ["", *first]
        bare = re.sub('"[^"]*"', "", "\n".join(filter(holds_cells, self.lines[start.line :])))
        bare_na = from_r and set(re.findall(r"\b[^\W\d]+", bare)) <= _BARE_IN_R
        spaced = start.separator == " "
        delimiter = "\t" if spaced and "\t" in top else start.separator
        columns, ragged = columns_of(
            self.stream, self.name, start.line, delimiter, len(first), bare_na
        )
        if ragged and spaced:
            columns, ragged = aligned_columns_of(self.stream, self.name, start.line, len(first))
        if ragged:
            raise InputError(
                f"{self.name}: the row {ragged[:80]!r} does not have {len(first)} cell(s), as the "
                f"first row, {top[:80]!r}, does. Give every row the same cells, quote any that "
                f"contain the separator, and remove notes.{advice}"
            )
        if not is_sheet:
            require_sound(columns, delimiter, self.name)
        if title := [line for line in self.lines[: start.line - 1] if holds_cells(line)]:
            log.warning("%s: passed over %s above the header.", self.name, some(title, 2))
        # Files joined end to end repeat their header.
        skipped = [[""] * len(first), *[first] * start.is_header]
        return Cells(first, without_rows(columns, skipped, spaced, self.name), start.separator)


def _first_lines(text: io.TextIOWrapper, where: str) -> list[str]:
    lines: list[str] = []
    rows = 0
    for line in islice(iter(partial(text.readline, _LONGEST_LINE), ""), _LINES_TO_INSPECT):
        if len(line) == _LONGEST_LINE:
            raise InputError(f"{where} is not a table: line {len(lines) + 1} is over 16 MB long.")
        lines.append(line.rstrip("\n"))
        if (rows := rows + holds_cells(lines[-1])) == _ROWS_TO_INSPECT:
            break
    # A comment that lacks its space is one all the same above another, or above numbers.
    top = list(takewhile(lambda line: line.startswith(("#", "%")), lines))
    last = max((k for k, line in enumerate(top) if not holds_cells(line)), default=0)
    if re.fullmatch(r"[-\d.,;|\s]+", "".join(lines[len(top) :])):
        last = len(top)
    return ["# " + line.lstrip("#% ") for line in lines[:last]] + lines[last:]
