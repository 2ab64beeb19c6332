"""Counts of a network's degrees, shared partners and path lengths, indexed by value."""

import numpy as np
import pandas as pd

from jaxnet.graphs.keys import among
from jaxnet.network.network import Network
lazy from jaxnet.graphs.paths import paths_by_length

_WORK_AT_ONCE = 2**18
# Rows of bits take up to 128 MB, and this many words cost as much as one search for a partner.
_MOST_WORDS, _WORDS_A_SEARCH = 2**24, 10


def _counted(values: np.ndarray) -> pd.Series:
    return pd.Series(np.bincount(values, minlength=1), dtype=float)


def degrees(net: Network, ends: slice = slice(None)) -> pd.Series:
    """How many nodes have each degree, counting the given columns of `edge_index`."""
    return _counted(np.bincount(net.edge_index[:, ends].ravel(), minlength=net.n_nodes))


def shared_partners(net: Network) -> pd.Series:
    """How many ties i → j have each number of nodes k with i → k → j."""
    n, (source, target) = net.n_nodes, net.edge_index.T.astype(int)
    # Row i lists the nodes that i sends to, and if directed, row n + j those that send to j.
    incoming = target + n * net.directed
    keys = np.sort(np.concatenate([source * n + target, incoming * n + source]))
    rows, partners = np.divmod(keys, n)
    sizes, words = np.bincount(rows, minlength=n * (1 + net.directed)), -(-n // 64)
    # The shorter list of each tie is the one to walk, so that a hub costs no more than its leaves.
    is_shorter = sizes[source] <= sizes[incoming]
    near, far = np.where(is_shorter, source, incoming), np.where(is_shorter, incoming, source)
    if len(sizes) * words < _MOST_WORDS and words * len(near) < _WORDS_A_SEARCH * sizes[near].sum():
        bits = np.zeros((len(sizes), words), np.uint64)
        np.add.at(bits, (rows, partners // 64), np.uint64(1) << (partners % 64).astype(np.uint64))
        pieces = np.array_split([near, far], 1 + words * len(near) // 2**16, axis=1)
        common = (np.bitwise_count(bits[i] & bits[j]).sum(axis=1, dtype=int) for i, j in pieces)
        return _counted(np.concatenate(list(common)))
    starts = sizes.cumsum() - sizes
    # In this order, one search ends near where the last one did.
    far, near = np.divmod(np.sort(far * len(sizes) + near), len(sizes))
    counts, batch = np.zeros(net.n_edges, int), np.cumsum(sizes[near]) // _WORK_AT_ONCE
    for part in np.split(np.arange(net.n_edges), np.flatnonzero(np.diff(batch)) + 1):
        lengths = sizes[near[part]]
        tie = np.repeat(np.arange(len(part)), lengths)
        places = np.arange(len(tie)) + (starts[near[part]] - lengths.cumsum() + lengths)[tie]
        found = among(far[part][tie] * n + partners[places], keys)
        counts[part] = np.bincount(tie[found], minlength=len(part))
    return _counted(counts)


def path_lengths(net: Network, sources: np.ndarray) -> pd.Series:
    """How many dyads are each number of steps apart (inf: no path), scaled up from `sources`."""
    counts, pairs = paths_by_length(net, sources), len(sources) * (net.n_nodes - 1)
    steps = np.append(np.arange(1, len(counts) + 1), np.inf)
    return pd.Series(np.append(counts, pairs - counts.sum()) * (net.n_dyads / pairs), steps)
