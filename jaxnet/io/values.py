"""Columns of strings as numbers or labels."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxnet.errors import some
from jaxnet.network.ids import composed, has_repeats
from jaxnet.progress import log

MISSING = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", ".", "-"]
SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
CASES = (str, str.lower, str.upper, str.title)
_MOST_LABELS_TO_COMPARE = 100_000
# A whole number with a leading zero, such as a postcode, is a label.
_NUMBER = r"[-+]?((0|[1-9]\d*|\d+{0}\d*|{0}\d+)([eE][-+]?\d+)?)"
_MAYBE_THOUSANDS = r"[-+]?[1-9]\d{{0,2}}({0}\d{{3}})?|0"
# What a spreadsheet would run as a formula, and what would be read back as a comment.
_NEEDS_APOSTROPHE = r"'*(?:[-=+@\t\r]|[#%]+(?: |$))"
# Between thousands, with the decimal marks that go with it.
_GROUPINGS = {",": ".", ".": ",", "\u00a0": ".,", "\u202f": ".,", "\u2019": "."}


def is_number(cell: str | None) -> bool:
    return bool(re.fullmatch(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell or ""))


def text_bytes(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A string array's bytes, and the place at which each cell starts and the last one ends."""
    _, offsets, data = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    return np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0]


def all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    return all(
        pc.all(pc.match_substring_regex(part, f"^({pattern})$"), min_count=0).as_py()
        for part in (values[:100], values[100:])
    )


def are_integers(values: pa.ChunkedArray) -> bool:
    """Whether each is a 64-bit integer that prints back exactly as written."""
    if not all_match(values, r"0|-?[1-9]\d{0,18}"):
        return False
    try:
        values.cast(pa.int64())
    except pa.ArrowInvalid:
        return False
    return True


def _any_contain(values: pa.ChunkedArray, text: str) -> bool:
    return pc.any(pc.match_substring(values, text), min_count=0).as_py()


def without(values: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    is_missing = pc.is_in(values, pa.array(missing))
    return pc.if_else(is_missing, None, values) if pc.any(is_missing).as_py() else values


def escaped(text: pd.Series) -> pd.Series:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that stops it."""
    return text.str.replace(f"^({_NEEDS_APOSTROPHE})", r"'\1", regex=True)


def unescaped(values: pa.ChunkedArray) -> pd.Series:
    if pc.any(pc.starts_with(values, "'")).as_py():
        values = pc.replace_substring_regex(values, f"^'({_NEEDS_APOSTROPHE})", r"\1")
    return values.to_pandas()


def warn_of_lookalikes(labels: pd.Index, where: str) -> None:
    if len(labels) > _MOST_LABELS_TO_COMPARE:
        return
    labels = pd.Index(composed(labels.dropna()).array.unique())
    keys = composed(labels, "NFKC").str.lower().str.rstrip(".")
    if has_repeats(keys):
        alike = some(labels[keys == keys[keys.duplicated()][0]])
        log.warning(
            "%s: %s look alike, but are kept apart. If they are one, edit them.", where, alike
        )


def as_attributes(
    columns: dict[str, pa.ChunkedArray], separator: str, where: str
) -> dict[str, pd.Series]:
    """Numbers where a whole column plainly holds them, and labels otherwise."""
    if len(columns) == 1:  # A column of weights is long, and has few distinct values.
        [(name, column)] = columns.items()
        if len(column) > 2 * len(levels := pc.unique(column)):
            [values] = as_attributes({name: pa.chunked_array([levels])}, separator, where).values()
            return {name: pd.Series(values.array.take(pc.index_in(column, levels).to_numpy()))}
    cells = {
        name: pc.replace_substring(without(column, ["", *MISSING, *SPREADSHEET_ERRORS]), "−", "-")
        for name, column in columns.items()
    }
    cells = {
        name: _ungrouped(values, f"{where}, column {name!r}") for name, values in cells.items()
    }
    marks = {name: _decimal_mark(values) for name, values in cells.items()}
    # 1,234 and 1.234 mean different things by country: let the file's other numbers decide.
    doubtful = {
        name
        for name, mark in marks.items()
        if mark and all_match(cells[name], _MAYBE_THOUSANDS.format(f"[{mark}]"))
    }
    used = {mark for name, mark in marks.items() if mark and name not in doubtful}
    if not used:
        used = {"," if separator == ";" else "."}
        for name in (
            n for n in columns if n in doubtful and separator != "," and {marks[n]} == used
        ):
            log.warning("%s, column %r: read %r as the decimal mark.", where, name, marks[name])
    return {
        name: _as_labels(columns[name], f"{where}, column {name!r}")
        if mark is None or (name in doubtful and used != {mark})
        else _as_numbers(cells[name], whole=not mark)
        for name, mark in marks.items()
    }


def _ungrouped(values: pa.ChunkedArray, where: str) -> pa.ChunkedArray:
    """Without thousands separators, where one number shows that they are no decimal marks."""
    for group, marks in _GROUPINGS.items():
        thousands, fraction = rf"(?:[{group}]\d{{3}})", rf"[{marks}]\d+"
        if not _any_contain(values, group):
            continue
        if not all_match(values, rf"[-+]?(0|[1-9]\d{{0,2}}{thousands}*)({fraction})?"):
            continue
        proof = f"{thousands}({thousands}|{fraction})" if group in ".," else thousands
        if pc.any(pc.match_substring_regex(values, proof)).as_py():
            log.warning("%s: read %r as the thousands separator.", where, group)
            return pc.replace_substring(values, group, "")
    return values


def are_codes(labels: pa.ChunkedArray) -> bool:
    """Among upper-case codes NA is Namibia or North America; elsewhere it is R's missing value."""
    levels = pc.unique(without(labels, MISSING)).drop_null()
    codes = pc.sum(pc.match_substring_regex(levels, "^[A-Z]{2,5}$"), min_count=0).as_py()
    return 2 * codes > len(levels)


def _decimal_mark(values: pa.ChunkedArray) -> str | None:
    """'.' or ',' for a column of numbers, '' if it needs neither, and None for any other."""
    for mark in ".,":
        if all_match(values, _NUMBER.format(f"[{mark}]")):
            return mark if _any_contain(values, mark) else ""
    return None


def _as_numbers(values: pa.ChunkedArray, whole: bool) -> pd.Series:
    if whole and all_match(values, r"-?\d+"):
        if all_match(values, r"-?\d{1,15}") or (not values.null_count and are_integers(values)):
            return pc.cast(values, pa.int64()).to_pandas()
        return values.to_pandas()  # Long codes would lose digits as floats.
    return pc.cast(pc.replace_substring(values, ",", "."), pa.float64()).to_pandas()


def _as_labels(values: pa.ChunkedArray, where: str) -> pd.Series:
    values = without(values, ["", "\\N", *SPREADSHEET_ERRORS])
    labels = without(values, [word for word in MISSING if len(word) > 1])
    is_logical = all_match(labels, "(?i:true|false)")
    if not is_logical and pc.index(values, "NA").as_py() >= 0 and are_codes(labels):
        log.warning("%s: kept 'NA' as a code, like the others there.", where)
        labels = pc.if_else(pc.equal(values, "NA"), values, labels)
    if words := pc.unique(values.filter(labels.is_null())).drop_null().to_pylist():
        log.warning("%s: read %s as missing.", where, some(words))
    if is_logical:
        truth = pc.equal(pc.utf8_lower(labels), "true").to_pandas()
        return truth.astype("boolean") if labels.null_count else truth
    text = composed(pd.Index(unescaped(labels)))
    warn_of_lookalikes(text.unique(), where)
    return pd.Series(text)
