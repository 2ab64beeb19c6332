"""Node ids: the node table's index, and the join from ids to row positions."""

from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, some

MOST_NODES = 2**30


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
        if not 0 <= nodes <= MOST_NODES:
            raise InputError(f"A network has 0 to {MOST_NODES:,} nodes, not {nodes:,}.")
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
    if not table.index.is_unique:
        repeated = table.index[table.index.duplicated()].unique()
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


def locate(index: pd.Index, *columns: Any, where: str) -> np.ndarray:
    """The row positions of each column of ids, side by side."""
    wanted = [as_index(column) for column in columns]
    positions = np.stack([index.get_indexer(ids) for ids in wanted], axis=1).astype(np.int64)
    if (positions >= 0).all():
        return positions
    lost = [ids[found < 0].unique() for ids, found in zip(wanted, positions.T, strict=True)]
    unknown = lost[0].append(lost[1:]).unique()
    advice = "Add them to the node table, or remove the rows that name them."
    if pd.api.types.is_numeric_dtype(index) != pd.api.types.is_numeric_dtype(unknown):
        advice = f"The table's ids look like {some(index[:1])}; numbers never match text."
    raise InputError(
        f"Unknown id in {where}: {some(unknown)} (not among the {len(index):,} nodes). {advice}"
    )


ENDPOINT_HEADERS = (
    ("source", "target"),
    ("from", "to"),
    ("sender", "receiver"),
    ("tail", "head"),
    ("ego", "alter"),
    ("src", "dst"),
    ("origin", "destination"),
    ("node1", "node2"),
    ("fromnodeid", "tonodeid"),
)


def endpoint_columns(columns: Any) -> tuple[Any, Any] | None:
    """The two columns that a usual pair of headers names, if there is one."""
    for headers in ENDPOINT_HEADERS:
        source, target = (find_column(header, columns) for header in headers)
        if source is not None and target is not None:
            return source, target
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
