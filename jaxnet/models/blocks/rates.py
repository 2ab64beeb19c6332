"""Tie probabilities, given the labels: logit p_ij = logits[r, s] + sender[i] + receiver[j]."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, xlog1py, xlogy

from jaxnet.graphs.blocks import draw_between_groups
from jaxnet.models.blocks.observed import dyad_counts, pair_counts
from jaxnet.network.network import Network

# Finite stand-ins for infinite log-odds. A full or empty pair of blocks outweighs any effects.
NO_TIES, CERTAIN = -40.0, 120.0
_MOST_GROUPS = 2000


class Rates(NamedTuple):
    labels: np.ndarray
    logits: np.ndarray
    effects: np.ndarray  # (2, nodes): as senders and as receivers.

    def probability(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        between = self.logits[self.labels[i], self.labels[j]]
        return expit(between + self.effects[0, i] + self.effects[1, j])

    def draw(self, net: Network, rngs: Iterator[np.random.Generator]) -> Iterator[Network]:
        (senders, rows, out), (receivers, columns, into) = map(self._grouped, self.effects)
        bounds = expit(self.logits[np.ix_(rows, columns)] + out[:, None] + into)
        thinning = self.probability if self.effects.any() else None
        for rng in rngs:
            yield draw_between_groups(net, senders, receivers, bounds, rng, thinning)

    def _grouped(self, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Nodes of one block and like effects: the groups, and their blocks and top effects."""
        width = 0.35
        while True:
            bins = ((effects - effects.min()) / width).astype(int)
            keys, groups = np.unique(bins * len(self.logits) + self.labels, return_inverse=True)
            if len(keys) <= _MOST_GROUPS:
                tops = np.full(len(keys), -np.inf)
                np.maximum.at(tops, groups, effects)
                return groups, keys % len(self.logits), tops
            width *= 1.5


class Estimate(NamedTuple):
    rates: Rates
    loglik: float
    information: np.ndarray  # Of each of `logits`, given the effects.
    node_parameters: int = 0
    converged: bool = True


class Counts(NamedTuple):
    """Ties and observed dyads between blocks. An undirected dyad is counted once in each cell."""

    ties: np.ndarray
    dyads: np.ndarray

    @classmethod
    def of(cls, net: Network, labels: np.ndarray) -> Counts:
        ties, dyads = (
            pair_counts(net, net.edge_index, labels, labels),
            dyad_counts(net, labels, labels),
        )
        orders = 1 if net.directed else 1 + np.eye(len(ties))
        return cls(ties / orders, dyads / orders)

    @property
    def density(self) -> np.ndarray:
        """A pair of blocks with no observed dyad takes the whole network's."""
        overall = self.ties.sum() / self.dyads.sum()
        return np.where(self.dyads > 0, self.ties / np.maximum(self.dyads, 1), overall)


def as_logits(p: np.ndarray) -> np.ndarray:
    return np.clip(logit(p), -CERTAIN, CERTAIN)


def plain_estimate(net: Network, labels: np.ndarray, counts: Counts) -> Estimate:
    p = counts.density
    cells = xlogy(counts.ties, p) + xlog1py(counts.dyads - counts.ties, -p)
    loglik = float((cells if net.directed else np.triu(cells)).sum())
    rates = Rates(labels, as_logits(p), np.zeros((2, net.n_nodes)))
    return Estimate(rates, loglik, counts.dyads * p * (1 - p))


def robust_variances(net: Network, labels: np.ndarray, counts: Counts) -> np.ndarray:
    """Of the densities, if any two dyads with a node in common may be correlated."""
    p, nodes, count = counts.density, np.arange(net.n_nodes), len(counts.ties)

    def residuals(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        expected = dyad_counts(net, rows, columns)
        expected *= p[labels] if rows is nodes else p[:, labels]
        return pair_counts(net, net.edge_index, rows, columns) - expected

    def by_block(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(labels, column, count) for column in values.T], axis=1)

    sent = residuals(nodes, labels)
    received = residuals(labels, nodes).T if net.directed else sent
    own = counts.dyads * p * (1 - p)
    # Summing over nodes counts each pair with itself twice.
    meat = by_block(sent**2) + by_block(received**2).T - own
    within = np.diag(p)
    if net.directed:
        adjacency = net.adjacency()
        i, j = adjacency.multiply(adjacency.T).tocoo().coords
        mutual = np.bincount(labels[i], labels[i] == labels[j], count)
        crossed = np.bincount(labels, sent[nodes, labels] * received[nodes, labels], count)
        meat += np.diag(2 * crossed - mutual + within**2 * np.diag(counts.dyads))
    else:
        meat -= np.diag(np.bincount(labels, sent[nodes, labels] ** 2, count))
    # With few nodes the estimate can be negative; the model's own variance stands in there.
    return np.where(meat > 0, meat, own) / np.maximum(counts.dyads, 1) ** 2
