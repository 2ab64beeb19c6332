"""Columns of strings as ids, numbers or labels."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxnet.errors import InputError, some
from jaxnet.progress import log

_MISSING = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", ".", "-"]
_PLAIN_INTEGER = r"0|-?[1-9]\d{0,17}"
# A whole number with a leading zero, such as a postcode, is a label.
_NUMBER = r"[-+]?((0|[1-9]\d*|\d+{0}\d*|{0}\d+)([eE][-+]?\d+)?)"
_MAYBE_THOUSANDS = r"[-+]?[1-9]\d{{0,2}}({0}\d{{3}})?|0"
_FORMULA_START = r"'*[-=+@\t\r]"


def _all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(values, f"^({pattern})$"), min_count=0).as_py()


def _any_contain(values: pa.ChunkedArray, text: str) -> bool:
    return pc.any(pc.match_substring(values, text), min_count=0).as_py()


def _without(values: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(values, pa.array(missing)), None, values)


def escaped(text: pd.Series) -> pd.Series:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that stops it."""
    return text.str.replace(f"^({_FORMULA_START})", r"'\1", regex=True)


def _unescaped(values: pa.ChunkedArray) -> pd.Series:
    return pc.replace_substring_regex(values, f"^'({_FORMULA_START})", r"\1").to_pandas()


def as_ids(columns: list[pa.ChunkedArray], where: str) -> list[pd.Series]:
    """Integers if every id prints back exactly as written, and text otherwise."""
    columns = [_without(column, [""]) for column in columns]
    chunks = [chunk for column in columns for chunk in column.chunks]
    distinct = pc.unique(pa.chunked_array(chunks, pa.string())).drop_null()
    if _all_match(distinct, _PLAIN_INTEGER):
        return [pc.cast(column, pa.int64()).to_pandas() for column in columns]
    decimals = distinct.filter(pc.match_substring_regex(distinct, r"^-?\d+\.0$"))
    doubts = {
        "runs over several lines. Close its quotation mark": pc.match_substring(distinct, "\n"),
        "also appears with '.0' after it. Write it one way": pc.is_in(
            distinct, pc.utf8_slice_codeunits(decimals, 0, -2)
        ),
    }
    numbers = _without(distinct, _MISSING)
    if numbers.null_count < len(numbers) and _all_match(numbers, _PLAIN_INTEGER):
        doubts["stands for a missing value. Remove its rows"] = numbers.is_null()
    for problem, found in doubts.items():
        for written in distinct.filter(found)[:1].to_pylist():
            raise InputError(f"{where}: the id {written[:40]!r} {problem}.")
    return [_unescaped(column) for column in columns]


def as_attributes(
    columns: dict[str, pa.ChunkedArray], separator: str, where: str
) -> dict[str, pd.Series]:
    """Numbers where a whole column plainly holds them, and labels otherwise."""
    cells = {
        name: pc.replace_substring(_without(column, ["", *_MISSING]), "−", "-")
        for name, column in columns.items()
    }
    marks = {name: _decimal_mark(values) for name, values in cells.items()}
    # 1,234 and 1.234 mean different things by country: let the file's other numbers decide.
    doubtful = {
        name
        for name, mark in marks.items()
        if mark and _all_match(cells[name], _MAYBE_THOUSANDS.format(f"[{mark}]"))
    }
    used = {mark for name, mark in marks.items() if mark and name not in doubtful}
    used = used or {",": {"."}, ";": {","}}.get(separator, {"."})
    return {
        name: _as_labels(columns[name], f"{where}, column {name!r}")
        if mark is None or (name in doubtful and used != {mark})
        else _as_numbers(cells[name], whole=not mark)
        for name, mark in marks.items()
    }


def _decimal_mark(values: pa.ChunkedArray) -> str | None:
    """'.' or ',' for a column of numbers, '' if it needs neither, and None for any other."""
    for mark in ".,":
        if _all_match(values, _NUMBER.format(f"[{mark}]")):
            return mark if _any_contain(values, mark) else ""
    return None


def _as_numbers(values: pa.ChunkedArray, whole: bool) -> pd.Series:
    if whole and _all_match(values, r"-?\d+"):
        if _all_match(values, r"-?\d{1,15}") or (
            not values.null_count and _all_match(values, _PLAIN_INTEGER)
        ):
            return pc.cast(values, pa.int64()).to_pandas()
        return values.to_pandas()  # Long codes would lose digits as floats.
    return pc.cast(pc.replace_substring(values, ",", "."), pa.float64()).to_pandas()


def _as_labels(values: pa.ChunkedArray, where: str) -> pd.Series:
    values = _without(values, ["", "\\N", "#N/A"])
    labels = _without(values, [word for word in _MISSING if len(word) > 1])
    # Among upper-case codes NA is Namibia or North America; elsewhere it is R's missing value.
    if pc.index(values, "NA").as_py() >= 0 and _all_match(labels, "[A-Z]{2,5}"):
        log.warning("%s: kept 'NA' as a code, like the others there.", where)
        labels = pc.if_else(pc.equal(values, "NA"), values, labels)
    if words := pc.unique(values.filter(labels.is_null())).drop_null().to_pylist():
        log.warning("%s: read %s as missing.", where, some(words))
    return _unescaped(labels)
