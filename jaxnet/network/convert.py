"""Node tables and ties from the Python objects that users keep networks in."""

from typing import Any

import numpy as np
import pandas as pd
lazy import igraph
lazy from scipy.sparse import coo_array, csr_array

from jaxnet.errors import InputError
from jaxnet.limits import require_size
from jaxnet.network.ids import (
    as_index,
    distinct,
    encode,
    find_column,
    locate,
    node_table,
    pair_ends,
)
from jaxnet.network.numbers import ADVICE, as_numbers
from jaxnet.network.ties import Ties, simple_ties


def from_edges(
    pairs: Any, nodes: Any, directed: bool | None, where: str = "the edge list"
) -> tuple[pd.DataFrame, Ties]:
    source, target = pair_ends(pairs)
    require_size(where, edges=len(source))
    ids, codes = encode(source, target)
    require_ids(codes, where)
    table = node_table(distinct(ids, where) if nodes is None else nodes)
    index = locate(table.index, ids, where=where)[:, 0][codes]
    column = find_column("weight", pairs.columns) if isinstance(pairs, pd.DataFrame) else None
    weights = None if column is None else as_weights(pairs[column], where)
    return table, simple_ties(index, weights, directed, where)


def require_ids(codes: np.ndarray, where: str) -> None:
    if codes.min(initial=0) < 0:
        row = np.flatnonzero((codes < 0).any(axis=1))[0] + 1
        raise InputError(
            f"Row {row:,} of {where} lacks an id. Fill it in, or remove the row: a total or a "
            "note is not a tie, and a node without ties belongs in the node table."
        )


def as_weights(values: pd.Series, where: str) -> np.ndarray:
    weights, bad = as_numbers(values)
    if bad.size:
        raise InputError(
            f"Row {bad[0] + 1:,} of {where}: the weight {values.iloc[bad[0]]!r} is not "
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
    where = "the adjacency matrix"
    labelled = isinstance(matrix, pd.DataFrame)
    if nodes is None:
        shape = matrix.shape if hasattr(matrix, "shape") else np.array(matrix, object).shape
        nodes = matrix.index if labelled else (*shape, 0)[0]
    table = node_table(nodes)
    if labelled:
        locate(table.index, matrix.index.union(matrix.columns, sort=False), where=where)
    matrix = square_matrix(matrix, table.index, where)
    index, weights, directed = matrix_rows(matrix, table.index, directed, where)
    return table, simple_ties(index, weights, directed, where)


def matrix_rows(
    matrix: Any, ids: pd.Index, directed: bool | None, where: str
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """A square matrix's pairs and weights, and whether they are directed."""
    if isinstance(matrix, np.ndarray):
        require_size(where, edges=int(np.count_nonzero(matrix)))
    entries = coo_array(matrix, dtype=float)
    entries.eliminate_zeros()
    index = np.stack(entries.coords, axis=1).astype(np.int64)
    is_loop = index[:, 0] == index[:, 1]
    if (unknown := ~np.isfinite(entries.data) & ~is_loop).any():
        source, target = ids[index[unknown][0]].tolist()
        raise InputError(
            f"No finite value for ({source!r}, {target!r}) in {where}. Write 0 for no tie, and "
            "give any unobserved pairs to net.with_missing."
        )
    symmetric = not (entries != entries.T).nonzero()[0].size - np.isnan(entries.data).sum()
    directed = not symmetric if directed is None else directed
    kept = ~np.isnan(entries.data)
    if symmetric and not directed:  # Each tie stands twice, which is no repeat to report.
        kept &= index[:, 0] <= index[:, 1]
    weights = None if (entries.data[~is_loop] == 1).all() else entries.data[kept]
    return index[kept], weights, directed


def from_networkx(graph: Any) -> tuple[pd.DataFrame, Ties]:
    if not hasattr(graph, "is_directed") or not hasattr(graph, "adj"):
        raise InputError(f"Expected a networkx graph, not {type(graph).__name__}.")
    where = "the networkx graph"
    nodes, index, weights = networkx_rows(graph, "weight", where)
    return nodes, simple_ties(index, weights, graph.is_directed(), where)


def networkx_rows(
    graph: Any, weight: str, where: str
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | None]:
    """A graph's node table, its edges as positions there, and their weights."""
    attributes = [values for _, values in graph.nodes(data=True)]
    nodes = node_table(pd.DataFrame(attributes, index=as_index(graph.nodes)))
    position = {node: k for k, node in enumerate(graph)}
    rows = list(graph.edges(data=weight))
    index = np.array([(position[i], position[j]) for i, j, _ in rows], np.int64).reshape(-1, 2)
    return nodes, index, _stated_weights([row[2] for row in rows], where)


def _stated_weights(values: list[Any], where: str) -> np.ndarray | None:
    weights = pd.Series(values, dtype=object)
    # 1 is what networkx takes an absent weight to be.
    return None if weights.isna().all() else as_weights(weights.fillna(1), where)


def from_igraph(graph: Any) -> tuple[pd.DataFrame, Ties]:
    if not hasattr(graph, "get_edgelist"):
        raise InputError(f"Expected an igraph graph, not {type(graph).__name__}.")
    where = "the igraph graph"
    columns = {name: graph.vs[name] for name in graph.vs.attributes()}
    names = as_index(columns.get("name", [None]))
    named = names.is_unique and not names.hasnans
    ids = as_index(columns.pop("name") if named else range(graph.vcount()))
    nodes = node_table(pd.DataFrame(columns, index=ids))
    weights = _stated_weights(graph.es["weight"] if graph.is_weighted() else [], where)
    index = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2)
    return nodes, simple_ties(index, weights, graph.is_directed(), where)


def to_igraph(nodes: pd.DataFrame, ties: Ties) -> Any:
    try:
        build = igraph.Graph
    except ImportError:
        raise InputError("to_igraph needs igraph. Install it with: pip install igraph") from None
    table = nodes.rename(columns={"name": "name.1"}).astype(object)
    attributes = table.where(table.notna(), None).to_dict("list")
    return build(
        len(nodes),
        ties.edge_index.tolist(),
        ties.directed,
        vertex_attrs={"name": nodes.index.tolist(), **attributes},
        edge_attrs={} if ties.weights is None else {"weight": ties.weights.tolist()},
    )
