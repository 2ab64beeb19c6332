"""The values of a network's ties, totalled by pair of blocks and by node."""

from typing import NamedTuple

import numpy as np

from jaxnet.models.blocks.observed import Dyads, dyads_of_nodes, end_counts
from jaxnet.models.blocks.rates import Counts, Rates
from jaxnet.network.network import Network


class Totals(NamedTuple):
    """Something for each pair of blocks, and for each node as a sender and, if directed, receiver.

    A model without degree correction has no rows in `nodes`.
    """

    cells: np.ndarray
    nodes: np.ndarray


class Table:
    def __init__(
        self, net: Network, labels: np.ndarray, values: np.ndarray, corrected: bool
    ) -> None:
        self.net, self.labels, self.values = net, labels, values
        self.counts, self.dyads = Counts.of(net, labels, values), Dyads(net)
        self.sides = range((1 + net.directed) * corrected)
        count, n = len(self.counts.ties), net.n_nodes
        self.orders = 1 if net.directed else 1 + np.eye(count)
        self.distinct = np.ones((count, count), bool)
        self.distinct = self.distinct if net.directed else np.triu(self.distinct)
        by_node = [end_counts(net, net.edge_index, values), dyads_of_nodes(net)]
        strengths, sizes = np.reshape([own[: len(self.sides)] for own in by_node], (2, -1, n))
        self.seen, self.sizes = (
            Totals(self.counts.ties, strengths),
            Totals(self.counts.dyads, sizes),
        )
        self.n_dyads = net.n_dyads - net.n_unobserved

    @property
    def node_parameters(self) -> int:
        members = (np.bincount(self.labels, side > 0) for side in self.sizes.nodes)
        return int(sum(np.maximum(own - 1, 0).sum() for own in members))

    @property
    def freedom(self) -> int:
        """The dyads, less the parameters of their means."""
        cells = np.count_nonzero(self.counts.dyads[self.distinct])
        return max(self.n_dyads - cells - self.node_parameters, 1)

    def by_cell(self, sent: np.ndarray, received: np.ndarray) -> np.ndarray:
        return self.dyads.by_pair(self.labels, self.labels, sent, received) / self.orders

    def products(self, matrix: np.ndarray, sent: np.ndarray, received: np.ndarray) -> Totals:
        """Σ matrix[r, s] × sent[i] × received[j] over the observed dyads."""
        ends = sent, received
        nodes = [
            ends[k] * self.dyads.by_node(self.labels, matrix, ends[1 - k], k) for k in self.sides
        ]
        return Totals(matrix * self.by_cell(sent, received), np.reshape(nodes, (-1, len(sent))))

    def both_sides(self, effects: np.ndarray) -> np.ndarray:
        return effects[[0, -1]] if len(effects) else np.zeros((2, self.net.n_nodes))

    def squared_error(self, rates: Rates) -> float:
        """Σ (value − mean)² over the observed dyads."""
        at_ties = rates.mean(*self.net.edge_index.T)
        misses = self.values - at_ties
        # Large values would lose the answer to rounding, and a complete network needs no more.
        if len(misses) == self.n_dyads:
            return float(misses @ misses)
        return float(misses @ misses + max(self.squared_means(rates) - at_ties @ at_ties, 0))

    def squared_means(self, rates: Rates) -> float:
        levels, (a, b) = rates.logits, rates.effects
        if rates.family != "normal":
            cells = np.exp(2 * levels) * self.by_cell(np.exp(2 * a), np.exp(2 * b))
            return float(cells[self.distinct].sum())
        one = np.ones_like(a)
        cells = levels**2 * self.counts.dyads + 2 * self.by_cell(a, b)
        cells += 2 * levels * (self.by_cell(a, one) + self.by_cell(one, b))
        cells += self.by_cell(a**2, one) + self.by_cell(one, b**2)
        return float(cells[self.distinct].sum())

    def information(self, given: Totals, shares: np.ndarray) -> np.ndarray:
        """Of the cells' levels, allowing to first order for the error in the nodes' effects.

        A block's effects are centred by `shares`. Were they centred by their information instead,
        their errors would not move the levels.
        """
        shifts = np.zeros((2, len(given.cells)))
        for side, (own, share) in enumerate(zip(given.nodes, shares, strict=False)):
            gap = self._within(share * (own > 0)) - self._within(own)
            shifts[side:] = np.bincount(self.labels, gap**2 / np.maximum(own, 1e-300))
        extra = (shifts[0][:, None] + shifts[1]) * self.orders
        return given.cells / (1 + given.cells * extra)

    def _within(self, values: np.ndarray) -> np.ndarray:
        return values / np.maximum(np.bincount(self.labels, values), 1e-300)[self.labels]


class Packing:
    """The entries of `Totals` that are fitted, as one vector."""

    def __init__(self, table: Table, free: Totals) -> None:
        self.cells, self.nodes = np.nonzero(free.cells & table.distinct), free.nodes
        self.directed = table.net.directed

    def flat(self, totals: Totals) -> np.ndarray:
        return np.append(totals.cells[self.cells], totals.nodes[self.nodes])

    def filled(self, vector: np.ndarray, others: Totals) -> Totals:
        cells, nodes = (np.array(part, float) for part in others)
        cells[self.cells], nodes[self.nodes] = np.split(vector, [len(self.cells[0])])
        return Totals(cells if self.directed else np.triu(cells) + np.triu(cells, 1).T, nodes)
