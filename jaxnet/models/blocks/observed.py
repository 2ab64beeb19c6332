"""Counts of the dyads that were observed, by node and by pair of groups."""

import numpy as np

from jaxnet.network.network import Network


def end_counts(net: Network, pairs: np.ndarray) -> list[np.ndarray]:
    """How many of `pairs` each node sends, and how many it receives."""
    sent, received = (np.bincount(end, minlength=net.n_nodes) for end in pairs.T)
    return [sent, received] if net.directed else [sent + received] * 2


def degree_rates(net: Network) -> list[np.ndarray]:
    """Out-degrees and in-degrees, scaled up for the dyads that were not observed."""
    possible = np.where(net.egos, net.n_nodes - 1, net.egos.sum())
    counts = zip(end_counts(net, net.edge_index), end_counts(net, net.missing), strict=True)
    return [ties * ((net.n_nodes - 1) / np.maximum(possible - lost, 1)) for ties, lost in counts]


def pair_counts(
    net: Network, pairs: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """How many of `pairs` run from each group of senders to each group of receivers."""
    shape = rows.max() + 1, columns.max() + 1
    ends = [pairs.T] if net.directed else [pairs.T, pairs.T[::-1]]
    keys = (rows[i] * shape[1] + columns[j] for i, j in ends)
    return np.reshape(sum(np.bincount(key, minlength=shape[0] * shape[1]) for key in keys), shape)


def dyad_counts(net: Network, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """How many ordered, observed dyads run from each group of senders to each of receivers."""
    counts = np.outer(np.bincount(rows), np.bincount(columns)).astype(float)
    if net.is_ego is not None:
        counts -= np.outer(np.bincount(rows, ~net.is_ego), np.bincount(columns, ~net.is_ego))
    np.subtract.at(counts, (rows[net.egos], columns[net.egos]), 1)
    return counts - pair_counts(net, net.missing, rows, columns) if len(net.missing) else counts
