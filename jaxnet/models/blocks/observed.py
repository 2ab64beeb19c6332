"""Sums over the dyads that were observed, by node and by pair of groups.

A sum by pair of groups is over ordered pairs, so it has each undirected dyad both ways round.
"""

from typing import Any

import numpy as np

from jaxnet.network.network import Network


def modes_of(net: Network) -> np.ndarray:
    """1 for each node of the second mode, and 0 for the rest."""
    return np.zeros(net.n_nodes, int) if net.is_second is None else net.is_second.astype(int)


def block_modes(is_second: np.ndarray | None, labels: np.ndarray) -> np.ndarray | None:
    """Whether each block is of the second mode, if there are modes."""
    return None if is_second is None else np.bincount(labels, is_second) > 0


def dyad_factors(net: Network) -> tuple[np.ndarray, np.ndarray]:
    """left[i] @ right[j] is 1 for a pair with an ego, and a node of each mode, and else 0.

    That leaves the missing dyads, and each node's pair with itself, to be taken off.
    """
    left = right = np.ones((net.n_nodes, 1))
    if net.is_second is not None:
        left = np.eye(2)[modes_of(net)]
        right = 1 - left
    if net.is_ego is None:
        return left, right
    outside = ~net.is_ego[:, None]
    return np.hstack([left, -left * outside]), np.hstack([right, right * outside])


def by_group(groups: np.ndarray, table: np.ndarray, count: int = 0) -> np.ndarray:
    """The sum of the rows of `table` in each group."""
    return np.stack([np.bincount(groups, column, count) for column in table.T], axis=1)


def end_counts(net: Network, pairs: np.ndarray, values: Any = None) -> list[np.ndarray]:
    """How many of `pairs`, or how much of their `values`, each node sends and receives."""
    sent, received = (np.bincount(end, values, net.n_nodes) for end in pairs.T)
    return [sent, received] if net.directed else [sent + received] * 2


def dyads_of_nodes(net: Network) -> list[np.ndarray]:
    """How many observed dyads each node sends, and how many it receives."""
    left, right = dyad_factors(net)
    possible = (left * (right.sum(axis=0) - right)).sum(axis=1)
    return [possible - lost for lost in end_counts(net, net.missing)]


def degree_rates(net: Network, values: Any = None) -> list[np.ndarray]:
    """Out-degrees and in-degrees, scaled up for the dyads that were not observed."""
    modes = modes_of(net)
    whole = net.n_nodes - (1 if net.is_second is None else np.bincount(modes)[modes])
    counts = zip(end_counts(net, net.edge_index, values), dyads_of_nodes(net), strict=True)
    return [ties * (whole / np.maximum(seen, 1)) for ties, seen in counts]


def pair_counts(
    net: Network, pairs: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: Any = None
) -> np.ndarray:
    """How many of `pairs`, or how much of `values`, runs from each of `rows` to each column."""
    ends = [pairs.T] if net.directed else [pairs.T, pairs.T[::-1]]
    return sum(_crossed(rows, columns, i, j, values) for i, j in ends)


def dyad_counts(net: Network, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """How many observed dyads run from each group of senders to each of receivers."""
    return Dyads(net).by_pair(rows, columns, *np.ones((2, net.n_nodes)))


class Dyads:
    """Sums of products over the observed dyads, at the cost of the nodes and the missing dyads."""

    def __init__(self, net: Network) -> None:
        self.factors = dyad_factors(net)
        own = np.flatnonzero(np.vecdot(*self.factors))
        missing = [net.missing.T] if net.directed else [net.missing.T, net.missing.T[::-1]]
        self.surplus = np.hstack([np.stack([own, own]), *missing])

    def by_pair(
        self, rows: np.ndarray, columns: np.ndarray, sent: np.ndarray, received: np.ndarray
    ) -> np.ndarray:
        """Σ sent[i] × received[j], from each group of senders to each of receivers."""
        (left, right), (i, j) = self.factors, self.surplus
        every = (
            by_group(rows, left * sent[:, None]) @ by_group(columns, right * received[:, None]).T
        )
        return every - _crossed(rows, columns, i, j, sent[i] * received[j])

    def by_node(
        self, labels: np.ndarray, matrix: np.ndarray, partners: np.ndarray, side: int
    ) -> np.ndarray:
        """Σ matrix[the two blocks] × partners[j], for each sender, or on `side` 1 each receiver."""
        way = np.s_[:: 1 - 2 * side]
        (own, other), (i, j) = self.factors[way], self.surplus[way]
        matrix = matrix.T if side else matrix
        every = np.vecdot(own, (matrix @ by_group(labels, other * partners[:, None]))[labels])
        return every - np.bincount(i, matrix[labels[i], labels[j]] * partners[j], len(labels))


def _crossed(
    rows: np.ndarray, columns: np.ndarray, i: np.ndarray, j: np.ndarray, values: Any
) -> np.ndarray:
    height, width = rows.max() + 1, columns.max() + 1
    keys = rows[i].astype(int, copy=False) * width + columns[j]
    return np.bincount(keys, values, height * width).reshape(height, width)
