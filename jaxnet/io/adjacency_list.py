"""Tables with a row for each node: its id, and then those of its neighbours."""

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxnet.errors import InputError, some
from jaxnet.io.contents import Contents, Request
from jaxnet.io.delimited import Text
from jaxnet.io.id_columns import encode_ids, require_no_total
from jaxnet.io.values import MISSING, are_codes, is_number
from jaxnet.progress import log

ENDINGS = (".adjlist", ".adj")
_HEADERS = ("id", "node", "ego", "source", "from", "name", "sender")


def read_text(text: Text, request: Request) -> Contents:
    def is_header(row: list[str], below: list[str]) -> bool:
        return request.header is not False and len(row) > 1 and row[0].lower() in _HEADERS

    start = text.header(is_header) or text.first_row()
    rows = text.rows(start)
    header = start.is_header or request.header
    if header is None and len(first := list(filter(None, rows[0]))) > 1:
        others = {cell for row in rows[1:] for cell in row}
        if others.isdisjoint(first) and not all(map(is_number, first)):
            raise InputError(
                f"{text.name}: cannot tell whether the first row, {some(first, 12)}, is a header. "
                "Say so with header=True or header=False (--header, --no-header)."
            )
    rows = rows[1:] if header else rows
    for number, row in enumerate(rows, 1):
        if not row[0]:
            raise InputError(f"Row {number:,} of {text.name} starts with no id. Fill it in.")
    rows = _without_padding(rows, text.name)
    # Each node is first paired with itself, which keeps one that has no neighbours.
    pairs = [(row[0].removesuffix(":"), cell) for row in rows for cell in row[1:] if cell]
    pairs = [(row[0].removesuffix(":"),) * 2 for row in rows] + pairs  # type: ignore[assignment]
    ends = [pa.chunked_array([[pair[k] for pair in pairs]], pa.string()) for k in (0, 1)]
    require_no_total([ends[1][len(rows) :], ends[0][: len(rows)]], None, text.name)
    ids, index = encode_ids(ends, None, text.name)
    return Contents(pd.DataFrame(index=ids), np.asarray(index[len(rows) :]), None, request.directed)


def _without_padding(rows: list[list[str]], where: str) -> list[list[str]]:
    """R fills short rows with NA, which is a node only if it has a row or stands among codes."""
    heads = [row[0] for row in rows]
    words = set(MISSING).difference(heads).intersection(cell for row in rows for cell in row)
    if are_codes(pa.chunked_array([heads], pa.string())):
        words.discard("NA")
    if words:
        log.warning("%s: read %s as empty cells.", where, some(sorted(words)))
    return [[cell for cell in row if cell not in words] for row in rows]
