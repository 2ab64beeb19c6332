"""Delimited text as columns of strings, with the header and the separator worked out."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from jaxnet.errors import InputError
from jaxnet.io.files import FilePath, reason

_SEPARATORS = ",;\t| "
_COMMENT = r"[#%]+(\s|$)"  # Without the space it may be an id, such as a hashtag.
_LINES_TO_INSPECT = 50


@dataclass(frozen=True)
class Cells:
    """A file's trimmed cells. `first` is the header, or the first row if there is none."""

    first: list[str]
    columns: list[pa.ChunkedArray]
    separator: str


def read_cells(path: FilePath, is_header: Callable[[list[str]], bool]) -> Cells:
    """Read from the first row that `is_header` accepts, skipping any title above it.

    Without such a row, reading starts at the first line that is neither blank nor a comment.
    """
    location = str(Path(path).expanduser())
    try:
        with io.TextIOWrapper(pa.input_stream(location), encoding="utf-8-sig") as text:
            lines = [line.rstrip("\n") for line in islice(text, _LINES_TO_INSPECT)]
        if "\0" in "".join(lines):
            raise UnicodeError
        start, separator, first = _first_row(lines, is_header, path)
        columns = _read_rows(location, start + 1, separator, lines[start], len(first))
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
        raise InputError(f"Cannot read {path}: {reason(error)}.") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {reason(error)}.") from None
    skipped = pc.or_(
        _rows_equal(columns, [""] * len(first)),
        pc.fill_null(pc.starts_with(columns[0], "# "), False),
    )
    if is_header(first):  # Files joined end to end repeat it.
        skipped = pc.or_(skipped, _rows_equal(columns, first))
    return Cells(first, [column.filter(pc.invert(skipped)) for column in columns], separator)


def _rows_equal(columns: list[pa.ChunkedArray], row: list[str]) -> pa.ChunkedArray:
    return pc.fill_null(reduce(pc.and_, map(pc.equal, columns, row)), False)


def _split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _first_row(
    lines: list[str], is_header: Callable[[list[str]], bool], path: FilePath
) -> tuple[int, str, list[str]]:
    # Spaces come last: a title in words must not pass for a header.
    for separators in (_SEPARATORS[:-1], " "):
        for number, line in enumerate(lines):
            splits = [(_split(line, separator), separator) for separator in separators]
            cells, separator = max(splits, key=lambda split: len(split[0]))
            if not re.match(_COMMENT, line) and is_header(cells):
                return number, separator, cells
    for number, line in enumerate(lines):
        if line.strip(_SEPARATORS) and not re.match(_COMMENT, line):
            separator = next((s for s in _SEPARATORS if len(_split(line, s)) > 1), ",")
            if separator == "\t" and "".join(line.split()).isdigit():
                separator = " "  # Bare lists of numbers mix tabs and spaces.
            return number, separator, _split(line, separator)
    raise InputError(f"{path} is empty: it has no header and no rows.")


def _read_rows(
    path: str, skip: int, separator: str, first_line: str, width: int
) -> list[pa.ChunkedArray]:
    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(_SEPARATORS) and not re.match(_COMMENT, row.text):
            ragged.append(row.text)
            return "error"
        return "skip"

    # pyarrow cannot split at runs of spaces, so it reads those files a line to a cell.
    spaced = separator == " "
    names = [str(k) for k in range(1 if spaced else width)]
    # R quotes its header and all text, and leaves NA bare where a value is missing.
    from_r = first_line.startswith('"') and not spaced
    with pa.input_stream(path) as stream:
        content = pa.py_buffer(stream.read() + b"\n\n")
    try:
        table = pyarrow.csv.read_csv(
            content,
            pyarrow.csv.ReadOptions(skip_rows=skip, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter="\x1f" if spaced else separator,
                quote_char=False if spaced else '"',
                newlines_in_values=True,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["NA"] if from_r else [],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise _ragged_error(path, ragged[0], width) from None
    columns = [pc.utf8_trim_whitespace(column) for column in table.columns]
    return _split_at_spaces(columns[0], path, width) if spaced else columns


def _split_at_spaces(lines: pa.ChunkedArray, path: str, width: int) -> list[pa.ChunkedArray]:
    lines = lines.filter(pc.invert(pc.match_substring_regex(lines, f"^({_COMMENT}|$)")))
    rows = pc.utf8_split_whitespace(lines)
    ragged = lines.filter(pc.not_equal(pc.list_value_length(rows), width))
    if len(ragged):
        raise _ragged_error(path, ragged[0].as_py(), width)
    return [pc.utf8_trim(pc.list_element(rows, k), '"') for k in range(width)]


def _ragged_error(path: str, row: str, width: int) -> InputError:
    return InputError(
        f"{path}: the row {row[:80]!r} does not have {width} cell(s), as the first row does. "
        "Give every row the same cells, quote any that contain the separator, and remove notes."
    )
