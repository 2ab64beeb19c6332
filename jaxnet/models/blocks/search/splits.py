"""Two ways to cut every block into parts at once."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from jaxnet.models.blocks.search.graph import Graph


def by_partners(
    graph: Graph, labels: np.ndarray, steps: int, rng: np.random.Generator
) -> np.ndarray:
    """Which half of its block each node is in, by the leading singular vector of the block's rows.

    Nodes with like partners fall together, whether or not they are tied to each other. Giving each
    block its own copy of the columns lets one power iteration serve every block.
    """
    n, count = len(labels), int(labels.max()) + 1
    degrees = np.sum([np.diff(side.ties.indptr) for side in graph.sides], axis=0)
    row_weights = 1 / (degrees + degrees.mean() / 2)
    own = sum(side.own for side in graph.sides)
    matrices = []
    for side in graph.sides:
        ties = side.ties
        columns = np.repeat(labels * np.int32(n), np.diff(ties.indptr)) + ties.indices
        matrix = csr_array((ties.data, columns, ties.indptr), shape=(n, n * count))
        totals = np.bincount(columns, minlength=n * count)[columns]
        matrix.data = np.sqrt(1 / (totals + totals.mean()), dtype=np.float32)
        matrices.append((matrix, matrix.T))

    def centred(vector: np.ndarray) -> np.ndarray:
        shift = np.bincount(labels, own * vector) / (
            np.bincount(labels, own**2 * row_weights) + 1e-30
        )
        vector = vector - shift[labels] * own * row_weights
        return vector / (np.sqrt(np.bincount(labels, vector**2)) + 1e-30)[labels]

    vector = centred(rng.normal(size=n))
    for _ in range(steps):
        single = vector.astype(np.float32)
        vector = centred(row_weights * sum(rows @ (back @ single) for rows, back in matrices))
    # Where all of a block's nodes have the same partners, any halves are as good.
    whole = np.bincount(labels, vector > 0) % np.bincount(labels) == 0
    return np.where(whole[labels], rng.random(n) < 0.5, vector > 0)


def by_distance(
    graph: Graph, labels: np.ndarray, parts: int, rng: np.random.Generator
) -> np.ndarray:
    """Which of `parts` random nodes of its block each node is nearest to, along the block's ties.

    This suits grids and other networks of long paths, where a power iteration spreads too slowly.
    """
    ties, n = graph.sides[0].ties, len(labels)
    inside = np.repeat(labels, np.diff(ties.indptr)) == labels[ties.indices]
    starts = np.cumulative_sum(inside, dtype=np.int32, include_initial=True)[ties.indptr]
    inner = csr_array((np.ones(starts[-1]), ties.indices[inside], starts), shape=(n, n))
    order, sizes = np.argsort(labels + rng.random(n)), np.bincount(labels)
    rank = np.argsort(order) - (np.cumsum(sizes) - sizes)[labels]
    seeds = np.flatnonzero(rank < parts)
    nearest = dijkstra(inner, False, seeds, return_predecessors=True, min_only=True)[2]
    if (stranded := nearest < 0).any():
        count, component = connected_components(inner, directed=False)
        return np.where(stranded, rng.integers(parts, size=count)[component], rank[nearest.clip(0)])
    return rank[nearest]
