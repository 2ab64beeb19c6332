"""Node tables and ties from the Python objects that users keep networks in."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import InputError
from jaxnet.network.ids import as_index, find_column, locate, node_table, pair_ends
from jaxnet.network.numbers import ADVICE, as_numbers
from jaxnet.network.ties import Ties, simple_ties


def from_edges(
    pairs: Any, nodes: Any, directed: bool | None, where: str = "the edge list"
) -> tuple[pd.DataFrame, Ties]:
    source, target = pair_ends(pairs)
    if (blank := source.isna() | target.isna()).any():
        row = np.flatnonzero(blank)[0] + 1
        raise InputError(f"Row {row} of {where} lacks an id. Fill it in or remove the row.")
    if nodes is None:
        nodes = source.append(target).unique()
        with suppress(TypeError):  # Ids of mixed types keep their order of appearance.
            nodes = nodes.sort_values()
    table = node_table(nodes)
    index = locate(table.index, source, target, where=where)
    return table, simple_ties(index, _weights(pairs, where), len(table), directed, where)


def _weights(pairs: Any, where: str) -> np.ndarray | None:
    column = find_column("weight", pairs.columns) if isinstance(pairs, pd.DataFrame) else None
    if column is None:
        return None
    weights, bad = as_numbers(pairs[column])
    if bad.size:
        raise InputError(
            f"Row {bad[0] + 1} of {where}: the weight {pairs[column].iloc[bad[0]]!r} is not "
            f"plainly a number. {ADVICE}"
        )
    return weights


def square_matrix(matrix: Any, ids: pd.Index, where: str) -> Any:
    """A NumPy or SciPy CSR array in the order of `ids`. A DataFrame is joined by its labels."""
    if isinstance(matrix, pd.DataFrame):
        rows, columns = (
            locate(node_table(labels).index, ids, where=f"the labels of {where}")[:, 0]
            for labels in matrix.axes
        )
        matrix = matrix.iloc[rows, columns]
    if hasattr(matrix, "tocsr"):
        from scipy.sparse import csr_array

        matrix = csr_array(matrix, dtype=float)
    else:
        try:
            matrix = np.asarray(matrix)
            matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Expected a matrix of numbers as {where}: {error}") from None
    if matrix.shape != (len(ids), len(ids)):
        raise InputError(
            f"Expected {where} to have one row and one column for each of {len(ids):,} nodes, "
            f"but its shape is {matrix.shape}."
        )
    return matrix


def from_adjacency(matrix: Any, nodes: Any, directed: bool | None) -> tuple[pd.DataFrame, Ties]:
    from scipy.sparse import coo_array

    where = "the adjacency matrix"
    labelled = isinstance(matrix, pd.DataFrame)
    if nodes is None:
        shape = matrix.shape if hasattr(matrix, "shape") else np.array(matrix, object).shape
        nodes = matrix.index if labelled else (*shape, 0)[0]
    table = node_table(nodes)
    if labelled:
        locate(table.index, matrix.index.union(matrix.columns, sort=False), where=where)
    entries = coo_array(square_matrix(matrix, table.index, where), dtype=float)
    entries.eliminate_zeros()
    index = np.stack(entries.coords, axis=1).astype(np.int64)
    if (unknown := ~np.isfinite(entries.data) & (index[:, 0] != index[:, 1])).any():
        source, target = table.index[index[unknown][0]].tolist()
        raise InputError(
            f"The adjacency matrix has no finite value for ({source!r}, {target!r}). "
            "Write 0 for no tie."
        )
    is_loop = index[:, 0] == index[:, 1]
    symmetric = not (entries != entries.T).nonzero()[0].size - np.isnan(entries.data).sum()
    directed = not symmetric if directed is None else directed
    # Each undirected tie stands twice in a symmetric matrix, which is no repeat to report.
    kept = index[:, 0] <= index[:, 1] if symmetric and not directed else slice(None)
    weights = None if (entries.data[~is_loop] == 1).all() else entries.data[kept]
    return table, simple_ties(index[kept], weights, len(table), directed, where)


def from_networkx(graph: Any) -> tuple[pd.DataFrame, Ties]:
    if not hasattr(graph, "is_directed") or not hasattr(graph, "adj"):
        raise InputError(f"Expected a networkx graph, not {type(graph).__name__}.")
    attributes = [values for _, values in graph.nodes(data=True)]
    nodes = pd.DataFrame(attributes, index=as_index(graph.nodes))
    rows = list(graph.edges(data="weight"))
    edges = pd.DataFrame(rows, columns=["source", "target", "weight"], dtype=object)
    if edges["weight"].isna().all():
        edges = edges.drop(columns="weight")
    else:
        edges = edges.fillna({"weight": 1})  # What networkx takes an absent weight to be.
    return from_edges(edges, nodes, graph.is_directed(), "the networkx graph")
