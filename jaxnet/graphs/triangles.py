"""Triangles and clustering, as networkx defines them."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from jaxnet.graphs.distributions import shared_partners
from jaxnet.network.network import Network

_WORK_AT_ONCE = 8_000_000


def _share(part: Any, whole: Any) -> Any:
    return part / np.maximum(whole, 1)


def triangle_statistics(net: Network) -> dict[str, float]:
    """`triangles` ignores direction. The other two are 0 where no node has two partners."""
    adjacency = net.adjacency()
    weights = adjacency + adjacency.T if net.directed else adjacency
    upward = _towards_hubs(weights)
    through = _triangles_by_node(upward)
    degrees = weights.sum(axis=1)
    if not net.directed:
        pairs = degrees * (degrees - 1) / 2
        return {
            "triangles": through.sum() / 3,
            "transitivity": _share(through.sum(), pairs.sum()),
            "clustering": _share(through, pairs).mean(),
        }
    mutual, sent = adjacency.multiply(adjacency.T).sum(axis=1), adjacency.sum(axis=1)
    partners = shared_partners(net)
    return {
        "triangles": _triangles_by_node(upward.sign()).sum() / 3,
        "transitivity": _share(partners @ partners.index, sent @ (sent - 1)),
        "clustering": _share(through, degrees * (degrees - 1) - 2 * mutual).mean(),
    }


def _towards_hubs(weights: Any) -> Any:
    """Each tie once, pointing to its end of higher degree, so that no node sends many."""
    rank = np.argsort(np.argsort(np.diff(weights.indptr), kind="stable"))
    entries = weights.tocoo()
    kept = rank[entries.row] < rank[entries.col]
    return csr_array((entries.data[kept], (entries.row[kept], entries.col[kept])), weights.shape)


def _triangles_by_node(upward: Any) -> np.ndarray:
    """The sum, over each node's triangles, of the product of their three weights."""
    totals, lengths = np.zeros(upward.shape[0]), np.diff(upward.indptr)
    # Paths low → middle → high credit the two ends, and forks middle ← low → high the middle.
    for first, credits_far_end in ((upward, True), (upward.T.tocsr(), False)):
        batch = np.cumsum(first @ lengths) // _WORK_AT_ONCE
        starts = np.flatnonzero(np.diff(batch, prepend=-1))
        for rows in map(slice, starts, [*starts[1:], len(totals)], strict=False):
            closed = (first[rows] @ upward).multiply(upward[rows])
            totals[rows] += closed.sum(axis=1)
            if credits_far_end:
                totals += closed.sum(axis=0)
    return totals
