"""Without a header, a table's separator is a guess. These refuse the guesses that may be wrong."""

import re
from dataclasses import replace

from jaxnet.errors import InputError
from jaxnet.io.delimited import Start, Text
from jaxnet.io.splitting import holds_cells

_NO_BREAK = "[\u00a0\u2007\u202f]"
_NUMBER = r"\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*"
_OTHERS = {",": "commas", " ": "spaces"}


def headerless_start(text: Text) -> Start:
    """The first row of a table whose rows all have the same number of cells."""
    start = text.first_row()
    if len(text.separators) == 1:
        return start
    # A quoted cell says nothing about the separator.
    rows = {
        number: re.sub('"[^"]*"', "_", line)
        for number, line in enumerate(text.lines, 1)
        if holds_cells(line)
    }
    if start.separator == "|":
        start = _with_bars_or_not(text, start, rows)
    if start.separator == " " or len(start.cells) == 1:
        _require_plain_spaces(text, start, rows)
    return start


def _with_bars_or_not(text: Text, start: Start, rows: dict[int, str]) -> Start:
    """A bar may be part of an id, as in 'sp|P69905'."""
    tight = [re.sub(r"\s*\|\s*", "|", row) for row in rows.values()]

    def divides(separator: str) -> bool:
        widths = {len(text.split(row, separator)) for row in tight}
        return len(widths) == 1 and widths != {1}

    top = text.lines[start.line - 1]
    for other, name in _OTHERS.items():
        if not divides(other):
            continue
        if not divides("|"):
            return replace(start, cells=text.split(top, other), separator=other)
        # 'Doe, Jane|Roe, Mary' is two names, but 'b a|x 3' may be two ids and a weight.
        ids = [cell for row in tight for cell in text.split(row, "|")[:2]]
        has_weights = all(re.fullmatch(_NUMBER, text.split(row, other)[-1]) for row in tight)
        if has_weights or not all(" " in cell for cell in ids):
            raise InputError(
                f"{text.name}, line {start.line}: {top[:80]!r} may be separated by bars or by "
                f"{name}, and so may the rows below. Give the file a header with the right "
                f"separator, 'source{other}target' or 'source|target', or quote the ids."
            )
    return start


def _require_plain_spaces(text: Text, start: Start, rows: dict[int, str]) -> None:
    for number, row in rows.items():
        cells = text.split(row, " ")
        if len(cells) == len(start.cells) and any(re.search(_NO_BREAK, cell) for cell in cells):
            raise InputError(
                f"{text.name}, line {number}: {text.lines[number - 1][:80]!r} has a no-break "
                "space, which may separate two cells or be part of an id. Replace it with a plain "
                "space, or quote the id."
            )
