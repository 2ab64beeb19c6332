"""Columns of ids: their type, their positions, and the signs that a cell is not an id."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxnet.errors import InputError, some
from jaxnet.io.values import (
    CASES,
    MISSING,
    SPREADSHEET_ERRORS,
    are_codes,
    are_integers,
    text_bytes,
    unescaped,
    warn_of_lookalikes,
    without,
)
from jaxnet.network import lookup
from jaxnet.network.convert import require_ids
from jaxnet.network.ids import (
    ENDPOINT_HEADERS,
    as_index,
    composed,
    distinct,
    encode_integers,
    endpoint_columns,
    has_repeats,
    is_text,
    locate,
)
from jaxnet.network.parallel import in_threads
from jaxnet.progress import log

_TOTAL = (
    r"(?i)(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*|mean|average"
    r"|итого|合计|总计|合計|総計)( (count|ties|edges|nodes|général|general|geral))?\s*(\(.*\))?:?"
)
# A total may have a note or a mean under it.
_LAST_ROWS = 3
_FEW_WORDS = 5


def is_total(cell: object) -> bool:
    return bool(re.fullmatch(_TOTAL, str(cell)))


def require_no_total(columns: list[pa.ChunkedArray], known: pd.Index | None, where: str) -> None:
    """Refuse a word such as 'Total' that stands once, at the foot, and is not a known node."""
    foot = [cell for column in columns for cell in column[-_LAST_ROWS:].to_pylist()]
    for cell in filter(is_total, foot):
        uses = sum(pc.sum(pc.equal(column, cell), min_count=0).as_py() for column in columns)
        if uses == 1 and (known is None or cell not in known):
            raise InputError(
                f"{where}: the row {cell!r} at its end looks like a total. Remove it, or move "
                "it among the other rows if it is data."
            )


def encode_ids(
    ends: list[pa.ChunkedArray], known: pd.Index | None, where: str
) -> tuple[pd.Index, np.ndarray]:
    """The ids in two columns of cells, and the (m, 2) positions among them.

    They are the node table's, `known`, if it has them all as written, and are otherwise in order.
    """
    with suppress(pa.ArrowInvalid):
        if (index := known_positions(known, ends, _plain_integers)) is not None:
            return known, index
        return encode_integers(
            [pa.chunked_array(in_threads(_plain_integers, end.chunks), pa.int64()) for end in ends]
        )
    written, index = lookup.encoded_text(*ends)
    [ids] = as_ids([written], where)
    if ids.hasnans:
        require_ids(np.where(ids.isna()[index], -1, index), where)
    if is_text(ids):
        _require_single(ids, where)
        _require_no_stray_row(ids, index, where)
        _require_no_second_header(ids, index, where)
        _warn_of_odd_ids(ids, where)
        warn_of_lookalikes(ids, where)
    return in_order(ids, index, where)


def known_positions(
    known: pd.Index | None, ends: list[pa.ChunkedArray], as_integers: lookup.Integers | None
) -> np.ndarray | None:
    """The short way, for a node table that has every id in just the same form."""
    if known is not None and known.dtype == np.int64 and as_integers is not None:
        index = lookup.integer_positions(known.to_numpy(), ends, as_integers)
    elif known is not None and is_text(known) and all(map(holds_text, ends)):
        index = lookup.text_positions(pa.array(known), ends)
    else:
        return None
    return index if index.min(initial=0) >= 0 else None


def holds_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _plain_integers(cells: pa.Array) -> np.ndarray:
    characters, starts = text_bytes(cells)
    sizes = np.diff(starts)
    if len(cells) and (
        not sizes.all()
        or not ord("0") <= characters.min() <= characters.max() <= ord("9")
        or (sizes[characters.take(starts[:-1]) == ord("0")] > 1).any()
        or cells.null_count
    ):
        raise pa.ArrowInvalid
    return cells.cast(pa.int64()).to_numpy()


def _require_single(ids: pd.Index, where: str) -> None:
    cells = pa.array(ids)
    for cell in cells.filter(pc.match_substring_regex(cells, "[;|,]"))[:100].to_pylist():
        if all(part.strip() in ids for part in re.split("[;|,]", cell)):
            raise InputError(
                f"{where}: the id {cell[:40]!r} is a list of other ids. Give each tie its own row, "
                "or each neighbour its own cell with layout='adjacency_list' (--layout)."
            )


def _require_no_stray_row(ids: pd.Index, index: np.ndarray, where: str) -> None:
    """Words in only the first or the last row of a table of numbers are units or a note."""
    if len(index) < 4 or ids[:9].str.contains(r"[^-\d.]").sum() > 2:
        return
    is_word = np.asarray(ids.str.contains(r"[^-\d.]"))
    rows = np.flatnonzero(is_word[index].any(axis=1))
    if len(rows) == 1 and rows[0] in (0, len(index) - 1):
        raise InputError(
            f"{where}: the {'last' if rows[0] else 'first'} row has {ids[is_word][0][:60]!r} "
            "where the others have numbers, and looks like a total or a note. Remove it, or move "
            "it among the other rows if it is a tie."
        )


def _require_no_second_header(ids: pd.Index, index: np.ndarray, where: str) -> None:
    """Files joined end to end may each have had other names for their columns."""
    names = [name for pair in ENDPOINT_HEADERS for name in pair if name.isalpha()]
    found = np.flatnonzero(ids.isin([case(name) for name in names for case in CASES]))
    if len(found) < 2:
        return
    rows = index[np.isin(index, found).any(axis=1)]
    if len(rows) < len(index) and np.isin(rows, found).all() and endpoint_columns(ids[rows[0]]):
        raise InputError(
            f"{where}: the row {some(ids[rows[0]])} looks like a second header. Remove it, and "
            "check that the rows below it have their columns in the same order."
        )


def _warn_of_odd_ids(ids: pd.Index, where: str) -> None:
    """A word for 'no answer' would become a hub."""
    is_odd = ids.isin([*MISSING, "None", "none", "?", "id"])
    if ids[:100].str.isdecimal().sum() > 0.9 * min(len(ids), 100):
        is_word = ~np.asarray(ids.str.isdecimal())
        is_odd = is_word if is_word.sum() <= _FEW_WORDS else is_odd
    odd = ids[is_odd]
    if len(odd) and not (odd.tolist() == ["NA"] and are_codes(pa.array(ids))):
        log.warning(
            "%s: read %s as nodes. Remove the rows of any that stand for a missing value.",
            where,
            some(odd),
        )


def in_order(ids: pd.Index, index: np.ndarray, where: str) -> tuple[pd.Index, np.ndarray]:
    """With the ids sorted, so that the order of a file's rows changes nothing."""
    is_sorted = is_text(ids) and (ids[1:] > ids[:-1]).all()
    if is_sorted and ((plain := composed(ids)) is ids or not has_repeats(plain)):
        return ids, index
    ordered = distinct(ids.unique(), where)
    return ordered, lookup.renumber(index, locate(ordered, ids, where=where)[:, 0])


def as_written_ids(written: pd.Index) -> pd.Index:
    """Integers if every id prints back exactly as written, and text otherwise."""
    is_plain = are_integers(pa.array(written, pa.string()))
    return as_index(written.astype(np.int64) if is_plain else written)


def as_ids(columns: list[pa.ChunkedArray], where: str) -> list[pd.Index]:
    """Like `as_written_ids`, for a table's cells, in which some ids are signs of a mistake."""
    columns = [without(column.cast(pa.large_string()), [""]) for column in columns]
    chunks = [chunk for column in columns for chunk in column.chunks]
    written = pa.chunked_array(chunks, pa.large_string()).drop_null()
    if are_integers(written):
        return [as_index(pc.cast(column, pa.int64()).to_pandas()) for column in columns]
    pointed = written.filter(pc.match_substring_regex(written, r"^-?\d+[.,]\d"))
    decimals = pointed.filter(pc.match_substring_regex(pointed, r"^-?\d+\.0$"))
    whole = pc.utf8_slice_codeunits(decimals, 0, -2)
    doubts = {
        "runs over several lines. Close its quotation mark": (
            written.filter(pc.match_substring(written, "\n"))
        ),
        "also appears with '.0' after it. Write it one way": (
            whole.filter(pc.is_in(whole, written)) if len(whole) else whole
        ),
        "is a long number that a spreadsheet has rounded. Export the column as text": (
            pointed.filter(pc.match_substring_regex(pointed, r"^\d[.,]\d+E\+\d\d$"))
        ),
        "is a spreadsheet's error or stands for a missing value. Remove its rows": (
            written.filter(pc.is_in(written, pa.array(["\\N", *SPREADSHEET_ERRORS])))
        ),
    }
    numbers = without(written, MISSING)
    if 0 < numbers.null_count < len(numbers) and are_integers(numbers):
        doubts["stands for a missing value. Remove its rows"] = written.filter(numbers.is_null())
    for problem, found in doubts.items():
        for text in found[:1].to_pylist():
            raise InputError(f"{where}: the id {text[:40]!r} {problem}.")
    return [as_index(unescaped(column)) for column in columns]
