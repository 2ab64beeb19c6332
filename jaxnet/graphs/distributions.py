"""Counts of a network's degrees, shared partners and path lengths, indexed by value."""

from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.sparse.csgraph import dijkstra

from jaxnet.network.network import Network

_WORK_AT_ONCE = 4_000_000


def _counted(values: np.ndarray) -> pd.Series:
    return pd.Series(np.bincount(values, minlength=1), dtype=float)


def degrees(net: Network, ends: slice = slice(None)) -> pd.Series:
    """How many nodes have each degree, counting the given columns of `edge_index`."""
    return _counted(np.bincount(net.edge_index[:, ends].ravel(), minlength=net.n_nodes))


def shared_partners(net: Network) -> pd.Series:
    """How many ties i → j have each number of nodes k with i → k → j."""
    outgoing = net.adjacency()
    incoming = outgoing.T.tocsr()
    source, target = net.edge_index.T
    out_degree, in_degree = np.diff(outgoing.indptr)[source], np.diff(incoming.indptr)[target]
    counts = np.zeros(net.n_edges, int)
    # Walk the shorter list of each tie, so that a hub costs no more than its leaves.
    for chosen, walked, near, searched, far, lengths in (
        (out_degree <= in_degree, outgoing, source, incoming, target, out_degree),
        (out_degree > in_degree, incoming, target, outgoing, source, in_degree),
    ):
        ties = np.flatnonzero(chosen)
        batch = np.cumsum(lengths[ties]) // _WORK_AT_ONCE
        searched.sort_indices()
        for part in np.split(ties, np.flatnonzero(np.diff(batch)) + 1) if len(ties) else []:
            tie, partner = walked[near[part]].tocoo().coords
            found = _has(searched, far[part][tie], partner)
            counts[part] = np.bincount(tie[found], minlength=len(part))
    return _counted(counts)


def _has(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    n = matrix.shape[0]
    keys = np.repeat(np.arange(n) * n, np.diff(matrix.indptr)) + matrix.indices
    wanted = rows * n + columns
    return keys[np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)] == wanted


def path_lengths(net: Network, sources: np.ndarray) -> pd.Series:
    """How many dyads are each number of steps apart (inf: no path), scaled up from `sources`."""
    steps = dijkstra(net.adjacency(), indices=sources, unweighted=True).ravel()
    reached = np.isfinite(steps)
    counts = _counted(steps[reached].astype(int)).iloc[1:]
    counts = pd.concat([counts, pd.Series({np.inf: float((~reached).sum())})])
    return counts * net.n_dyads / (len(sources) * (net.n_nodes - 1))
