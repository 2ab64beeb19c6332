"""Node ids: the node table's index, and the join from ids to row positions."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxnet.errors import InputError, some
from jaxnet.limits import require_size
from jaxnet.network import lookup
from jaxnet.progress import log


def find_column(name: str, columns: Any) -> Any:
    """The column called `name`, else the only one that differs from it by case, else None."""
    if name in columns:
        return name
    alike = [column for column in columns if str(column).casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def as_index(ids: Any) -> pd.Index:
    """Ids as a flat index. A tuple, as networkx allows, stays one id."""
    if isinstance(ids, str) or not np.iterable(ids):
        raise InputError(f"Expected a list of ids, not {ids!r}.")
    if hasattr(ids, "__array__") and not isinstance(ids, pd.Series | pd.Index):
        ids = np.asarray(ids)
    elif not isinstance(ids, pd.Series | pd.Index | range):
        ids = list(ids)
    index = pd.Index(ids, name="id", tupleize_cols=False)
    if isinstance(index, pd.CategoricalIndex):
        return pd.Index(np.asarray(index), name="id")
    return pd.Index(index.infer_objects(), name="id", tupleize_cols=False)


def node_table(nodes: Any) -> pd.DataFrame:
    """A count, a list of ids or a table with `id`, as a table indexed by id."""
    if isinstance(nodes, int | np.integer):
        if nodes < 0:
            raise InputError(f"A count of nodes cannot be {nodes:,}.")
        require_size("The network", nodes=int(nodes))
        table = pd.DataFrame(index=pd.RangeIndex(int(nodes), name="id"))
    elif isinstance(nodes, str) or not np.iterable(nodes):
        raise InputError(
            f"nodes= takes a DataFrame, a list of ids or a count, not {nodes!r}. "
            "Read files with jn.read."
        )
    elif not isinstance(nodes, pd.DataFrame | dict):
        table = pd.DataFrame(index=as_index(nodes))
    else:
        table = _indexed_by_id(pd.DataFrame(nodes).rename(columns=str))
    if table.index.hasnans:
        row = np.flatnonzero(table.index.isna())[0] + 1
        raise InputError(f"Row {row} of the node table has no id. Give it one or remove it.")
    require_size("The node table", nodes=len(table))
    ids = composed(table.index)
    if ids.dtype == object and not all(map(pd.api.types.is_hashable, ids)):
        raise InputError("The node table has a list for an id. Convert the ids to text.")
    if has_repeats(ids):
        repeated = ids[ids.duplicated()].unique()
        raise InputError(f"The node table repeats the id {some(repeated)}. Keep one row a node.")
    return table


def _indexed_by_id(table: pd.DataFrame) -> pd.DataFrame:
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()]
        raise InputError(f"The node table has two columns called {some(repeated)}. Rename one.")
    column = find_column("id", table.columns)
    if column is not None and table.index.name != "id":
        return table.drop(columns=column).set_axis(as_index(table[column]))
    if table.index.name is None and pd.api.types.is_integer_dtype(table.index):
        raise InputError(
            f"The node table needs a column called 'id'; it has {some(table.columns, 12)}. "
            "If the row labels are the ids, pass table.rename_axis('id')."
        )
    return table.set_axis(as_index(table.index.to_flat_index()))


def is_text(ids: pd.Index) -> bool:
    return isinstance(ids.dtype, pd.StringDtype)


def composed(text: pd.Index, form: str = "NFC") -> pd.Index:
    """With each accented letter as one character. macOS may store the accent as a second."""
    if not is_text(text) or (is_plain := np.asarray(text.fillna("").str.isascii())).all():
        return text
    values = text.array.copy()
    values[~is_plain] = text[~is_plain].str.normalize(form).array  # This goes one by one.
    return pd.Index(values, name=text.name)


def has_repeats(ids: pd.Index) -> bool:
    """`is_unique` would make a Python object of every string."""
    return len(ids.array.unique()) < len(ids) if is_text(ids) else ids.has_duplicates


def _positions(index: pd.Index, ids: pd.Index) -> np.ndarray:
    if index.dtype == ids.dtype == np.int64 and len(ids) > 8 * len(index):
        return lookup.integer_positions(index.to_numpy(), [pa.chunked_array([ids.to_numpy()])])[
            :, 0
        ]
    if not (is_text(index) and is_text(ids)):
        return index.get_indexer(ids)
    # pandas would make a Python object of every id.
    found = lookup.text_positions(pa.array(index), [pa.array(ids)])
    if found.min(initial=0) < 0:
        found = lookup.text_positions(pa.array(composed(index)), [pa.array(composed(ids))])
    return found[:, 0]


def encode(source: pd.Index, target: pd.Index) -> tuple[pd.Index, np.ndarray]:
    """The distinct ids, and the (m, 2) positions among them. A missing id is -1."""
    if source.dtype == target.dtype == np.int64:
        return encode_integers([pa.chunked_array([end.to_numpy()]) for end in (source, target)])
    for end in (source, target):
        if end.dtype.kind == "f" and (abs(end) >= 2 ** (np.finfo(end.dtype.type).nmant + 1)).any():
            raise InputError(
                f"The id {abs(end).max()} is a float too large to have kept its last digits. Load "
                "the ids as integers or as text."
            )
    if {source.dtype.kind, target.dtype.kind} == {"i", "u"}:  # pandas would make floats of them.
        source, target = source.astype(object), target.astype(object)
    codes, ids = source.append(target).factorize()
    return as_index(ids), codes.reshape(2, -1).T


def encode_integers(ends: list[pa.ChunkedArray]) -> tuple[pd.Index, np.ndarray]:
    numbers = lookup.distinct_integers(ends)
    return as_index(numbers), lookup.integer_positions(numbers, ends)


def distinct(ids: pd.Index, where: str) -> pd.Index:
    """Ids in order, with one spelling of those that differ only in how accents are stored."""
    with suppress(TypeError):  # Ids of mixed types keep their order of appearance.
        ids = ids.sort_values()
    if (plain := composed(ids)) is ids or not has_repeats(plain):
        return ids
    log.warning(
        "%s: joined two Unicode spellings of %s.", where, some(plain[plain.duplicated()].unique())
    )
    merged = ids.where(~plain.duplicated(keep=False), plain)
    return merged.unique().sort_values()


def locate(index: pd.Index, *columns: Any, where: str) -> np.ndarray:
    """The row positions of each column of ids, side by side."""
    wanted = [as_index(column) for column in columns]
    positions = np.stack([_positions(index, ids) for ids in wanted], axis=1).astype(np.int64)
    if (positions >= 0).all():
        return positions
    lost = [ids[found < 0].unique() for ids, found in zip(wanted, positions.T, strict=True)]
    unknown = lost[0].append(lost[1:]).unique()
    advice = "Add them to the node table, or remove the rows that name them."
    if pd.api.types.is_numeric_dtype(index) != pd.api.types.is_numeric_dtype(unknown):
        advice = f"The table's ids look like {some(index[:1])}; numbers never match text."
    elif is_text(index) and is_text(unknown):
        for near in index[_loosely(index) == _loosely(unknown[:1])[0]][:1]:
            advice = f"The nodes have {near!r}. Ids match only as written, so make the two agree."
    raise InputError(
        f"Unknown id in {where}: {some(unknown)} (not among the {len(index):,} nodes). {advice}"
    )


def _loosely(ids: pd.Index) -> pd.Index:
    return composed(ids).str.lower().str.replace(r"^[0\s]+|\.0$|\s", "", regex=True)


ENDPOINT_HEADERS = (
    ("source", "target"),
    ("from", "to"),
    ("sender", "receiver"),
    ("tail", "head"),
    ("ego", "alter"),
    ("src", "dst"),
    ("origin", "destination"),
    ("node1", "node2"),
    ("id1", "id2"),
    ("vertex1", "vertex2"),
    ("v1", "v2"),
    ("fromnode", "tonode"),
)


def endpoint_columns(columns: Any) -> tuple[Any, Any] | None:
    """The two columns that a usual pair of headers names, if there is one."""
    columns = list(columns)
    exact = [str(column).casefold() for column in columns]
    loose = [re.sub(r"[ _.]", "", name).removesuffix("id") for name in exact]  # "Source ID"
    for source, target in ENDPOINT_HEADERS:
        for names in (columns, exact, loose):
            if names.count(source) == names.count(target) == 1:
                return columns[names.index(source)], columns[names.index(target)]
    return None


def pair_ends(pairs: Any) -> tuple[pd.Index, pd.Index]:
    """The two columns of ids in a DataFrame, a (k, 2) array or a list of pairs."""
    if isinstance(pairs, pd.DataFrame):
        columns = endpoint_columns(pairs.columns)
        others = [column for column in pairs.columns if str(column).casefold() != "weight"]
        if columns is None and len(others) != 2:
            raise InputError(
                f"Cannot tell which of the columns {some(pairs.columns, 12)} hold the ids. "
                "Call them 'source' and 'target'."
            )
        source, target = columns or others
        return as_index(pairs[source]), as_index(pairs[target])
    if hasattr(pairs, "__array__"):
        array = np.asarray(pairs)
        if array.size and array.shape[1:] != (2,):
            raise InputError(f"Pairs of ids must have shape (k, 2), not {array.shape}.")
        return as_index(array.reshape(-1, 2)[:, 0]), as_index(array.reshape(-1, 2)[:, 1])
    rows = list(pairs) if np.iterable(pairs) and not isinstance(pairs, str) else [pairs]
    for row in rows:
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != 2:
            raise InputError(f"Expected pairs of ids, such as [('a', 'b')], but found {row!r}.")
    return as_index(row[0] for row in rows), as_index(row[1] for row in rows)
