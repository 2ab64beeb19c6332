"""Two ways to cut every block into parts at once."""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components, dijkstra

from jaxnet.models.blocks.search.graph import Graph, Side
from jaxnet.models.blocks.search.partition import Partition


def by_partners(
    graph: Graph, labels: np.ndarray, steps: int, rng: np.random.Generator
) -> np.ndarray:
    """Which half of its block each node is in, by the leading singular vector of the block's rows.

    Nodes with like partners fall together, whether or not they are tied to each other. Giving each
    block its own copy of the columns lets one power iteration serve every block.
    """
    n, count = len(labels), int(labels.max()) + 1
    sides = _completed(Partition(graph, labels, False)) if graph.is_valued else graph.sides
    is_count = graph.is_valued and graph.offsets is None
    by_side = [ties.sum(axis=1) if is_count else np.diff(ties.indptr) for ties, _ in sides]
    degrees = np.sum(by_side, axis=0)
    row_weights = 1 / (degrees + degrees.mean() / 2)
    matrices = []
    for ties, _ in sides:
        columns = np.repeat(labels * np.int32(n), np.diff(ties.indptr)) + ties.indices
        matrix = csr_array((ties.data, columns, ties.indptr), shape=(n, n * count))
        totals = np.bincount(columns, ties.data if is_count else None, n * count)[columns]
        matrix.data = np.sqrt(1 / (totals + totals.mean() + 1e-30), dtype=ties.dtype)
        if graph.is_valued:
            matrix.data *= ties.data
        matrices.append((matrix, matrix.T))

    # What the model explains without more blocks is projected out.
    basis: list[np.ndarray] = []
    for own in _explained(graph):
        whole = np.bincount(labels, own**2 * row_weights)
        for unit in basis:
            own = own - np.bincount(labels, own * unit * row_weights)[labels] * unit
        left = np.bincount(labels, own**2 * row_weights)
        if (is_new := left > 1e-18 * whole).any():
            basis.append(own * (is_new / np.sqrt(left + 1e-300))[labels])

    def centred(vector: np.ndarray) -> np.ndarray:
        for unit in basis:
            vector = vector - np.bincount(labels, unit * vector)[labels] * unit * row_weights
        return vector / (np.sqrt(np.bincount(labels, vector**2)) + 1e-30)[labels]

    vector = centred(rng.normal(size=n))
    for _ in range(steps):
        single = vector.astype(ties.dtype)
        vector = centred(row_weights * sum(rows @ (back @ single) for rows, back in matrices))
    # Where all of a block's nodes have the same partners, any halves are as good.
    whole = np.bincount(labels, vector > 0) % np.bincount(labels) == 0
    return np.where(whole[labels], rng.random(n) < 0.5, vector > 0)


def _explained(graph: Graph) -> list[np.ndarray]:
    factors = (graph.offsets or graph.weights).factors[: len(graph.sides)]
    if graph.is_valued:
        return list(np.hstack(factors).T)
    return [np.maximum(np.hstack(factors), 0).sum(axis=1)]


def _completed(partition: Partition) -> tuple[Side, ...]:
    """With the fitted values for missing dyads and loops, where a 0 would look like a pattern."""
    graph, labels, sides = partition.graph, partition.labels, []
    rates = partition.tables.by_side(partition.tables.rates)
    for (ties, hidden), rate in zip(graph.sides, rates, strict=True):
        loops = graph.weights.loops * np.diag(rate)[labels]
        gaps = diags_array(loops + (graph.offsets.loops if graph.offsets else 0), format="csr")
        if hidden is not None:
            (i, j), weights = (listed := hidden.tocoo()).coords, listed.data
            gaps += csr_array((weights * rate[labels[i], labels[j]], (i, j)), shape=ties.shape)
        sides.append(Side(ties + gaps, None))
    return tuple(sides)


def by_distance(
    graph: Graph, labels: np.ndarray, parts: int, rng: np.random.Generator
) -> np.ndarray:
    """Which of `parts` random nodes of its block each node is nearest to, along the block's ties.

    This suits grids and other networks of long paths, where a power iteration spreads too slowly.
    """
    ties, n = graph.sides[0].ties, len(labels)
    inside = np.repeat(labels, np.diff(ties.indptr)) == labels[ties.indices]
    starts = np.cumulative_sum(inside, dtype=np.int32, include_initial=True)[ties.indptr]
    lengths = np.ones(starts[-1])
    if graph.is_valued:
        lengths /= 1 + np.maximum(ties.data[inside], 0)
    inner = csr_array((lengths, ties.indices[inside], starts), shape=(n, n))
    order, sizes = np.argsort(labels + rng.random(n)), np.bincount(labels)
    rank = np.argsort(order) - (np.cumsum(sizes) - sizes)[labels]
    seeds = np.flatnonzero(rank < parts)
    nearest = dijkstra(inner, False, seeds, return_predecessors=True, min_only=True)[2]
    if (stranded := nearest < 0).any():
        count, component = connected_components(inner, directed=False)
        return np.where(stranded, rng.integers(parts, size=count)[component], rank[nearest.clip(0)])
    return rank[nearest]
