"""The dyads' laws, given the labels. A dyad's level is logits[r, s] + sender[i] + receiver[j].

The level is the log-odds of a tie, the logarithm of a mean count, or the mean of a normal value.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, xlog1py, xlogy

from jaxnet.dyads.families import BINARY, FAMILIES
from jaxnet.errors import ModelError
from jaxnet.graphs.blocks import Probability, draw_between_groups
from jaxnet.models.blocks.observed import (
    block_modes,
    by_group,
    dyad_counts,
    modes_of,
    pair_counts,
)
from jaxnet.network.network import Network

# Finite stand-ins for infinite log-odds. A full or empty pair of blocks outweighs any effects.
NO_TIES, CERTAIN = -40.0, 120.0
NO_DISPERSION = -30.0
_MOST_GROUPS = 2000


def as_levels(means: Any, family: str = BINARY, xp: Any = np) -> Any:
    if family == "normal":
        return means
    with np.errstate(divide="ignore"):
        odds = xp.log(means) - (xp.log1p(-means) if family == BINARY else 0)
    return xp.clip(odds, -CERTAIN, CERTAIN)


def finite_spread(spread: Any, xp: Any = np) -> Any:
    return xp.where(spread == -np.inf, NO_DISPERSION, spread)


def as_means(levels: np.ndarray, family: str) -> np.ndarray:
    return levels if family == "normal" else expit(levels) if family == BINARY else np.exp(levels)


def chance_of_tie(level: np.ndarray, family: str, spread: float) -> np.ndarray:
    if family == BINARY:
        return expit(level)
    if family == "poisson":
        return -np.expm1(-np.exp(np.minimum(level, 10)))
    return -np.expm1(-np.logaddexp(0, level + spread) * np.exp(-spread))


def every_dyad(net: Network) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups and bounds with which `draw_between_groups` tries them all."""
    return modes_of(net), modes_of(net), np.ones((1, 1)) if net.is_second is None else 1 - np.eye(2)


def with_values(
    net: Network, mean: Probability, family: str, spread: float, rng: np.random.Generator
) -> Network:
    """With a value drawn for each tie, given that it is one, if the family has values."""
    if family == BINARY:
        return net
    try:
        values = FAMILIES[family].on(net).draw_tied(rng, mean(*net.edge_index.T), np.array(spread))
    except ValueError as error:
        raise ModelError(f"These parameters give values too large to draw ({error}).") from None
    return replace(net, weights=values.astype(float))


class Rates(NamedTuple):
    labels: np.ndarray
    logits: np.ndarray
    effects: np.ndarray  # (2, nodes): as senders and as receivers.
    family: str = BINARY
    spread: float = 0.0  # The logarithm of the family's own parameter.

    def mean(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return as_means(self._level(i, j), self.family)

    def probability(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Of a value other than 0."""
        return chance_of_tie(self._level(i, j), self.family, self.spread)

    def draw(self, net: Network, rngs: Iterator[np.random.Generator]) -> Iterator[Network]:
        if self.family == "normal":
            (senders, receivers, bounds), thinning = every_dyad(net), None
        else:
            (senders, rows, out), (receivers, columns, into) = map(self._grouped, self.effects)
            tops = self.logits[np.ix_(rows, columns)] + out[:, None] + into
            bounds = chance_of_tie(tops, self.family, self.spread)
            thinning = self.probability if self.effects.any() else None
        for rng in rngs:
            drawn = across(draw_between_groups(net, senders, receivers, bounds, rng, thinning))
            yield with_values(drawn, self.mean, self.family, self.spread, rng)

    def _level(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        between = self.logits[self.labels[i], self.labels[j]]
        return between + self.effects[0, i] + self.effects[1, j]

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


def across(net: Network) -> Network:
    """Without any ties within a mode, which a user's own params may allow."""
    if net.is_second is None:
        return net
    return replace(net, edge_index=net.edge_index[net.crosses(net.edge_index)])


class Estimate(NamedTuple):
    rates: Rates
    loglik: float
    information: np.ndarray  # Of each of `logits`.
    node_parameters: int = 0
    converged: bool = True
    spread_variance: float = np.inf
    notes: tuple[str, ...] = ()


class Counts(NamedTuple):
    """Ties, or their values, and observed dyads between blocks.

    An undirected dyad is counted once in each cell.
    """

    ties: np.ndarray
    dyads: np.ndarray
    modes: np.ndarray | None

    @classmethod
    def of(cls, net: Network, labels: np.ndarray, values: Any = None) -> Counts:
        ties = pair_counts(net, net.edge_index, labels, labels, values)
        orders = 1 if net.directed else 1 + np.eye(len(ties))
        dyads = dyad_counts(net, labels, labels)
        return cls(ties / orders, dyads / orders, block_modes(net.is_second, labels))

    @property
    def density(self) -> np.ndarray:
        """A pair of blocks with no observed dyad takes the whole network's, or 0 within a mode."""
        overall = self.ties.sum() / self.dyads.sum()
        if self.modes is not None:
            overall = overall * (self.modes[:, None] != self.modes)
        return np.where(self.dyads > 0, self.ties / np.maximum(self.dyads, 1), overall)


def plain_estimate(net: Network, labels: np.ndarray, counts: Counts) -> Estimate:
    p = counts.density
    cells = xlogy(counts.ties, p) + xlog1py(counts.dyads - counts.ties, -p)
    loglik = float((cells if net.directed else np.triu(cells)).sum())
    rates = Rates(labels, as_levels(p), np.zeros((2, net.n_nodes)))
    return Estimate(rates, loglik, counts.dyads * p * (1 - p))


def robust_variances(
    net: Network, labels: np.ndarray, counts: Counts, values: Any = None
) -> np.ndarray:
    """Of the densities, if any two dyads with a node in common may be correlated."""
    p, nodes, count = counts.density, np.arange(net.n_nodes), len(counts.ties)

    def residuals(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        expected = dyad_counts(net, rows, columns)
        expected *= p[labels] if rows is nodes else p[:, labels]
        return pair_counts(net, net.edge_index, rows, columns, values) - expected

    sent = residuals(nodes, labels)
    received = residuals(labels, nodes).T if net.directed else sent
    squares = counts.ties if values is None else Counts.of(net, labels, values**2).ties
    own = np.maximum(squares - counts.ties * p, 0)
    # Summing over nodes counts each pair with itself twice.
    meat = by_group(labels, sent**2) + by_group(labels, received**2).T - own
    within = np.diag(p)
    if net.directed:
        adjacency = net.adjacency(values is not None)
        both = adjacency.multiply(adjacency.T).tocoo()
        r, s = (labels[end] for end in both.coords)
        mutual = np.bincount(r, both.data * (r == s), count)
        crossed = np.bincount(labels, sent[nodes, labels] * received[nodes, labels], count)
        meat += np.diag(2 * crossed - mutual + within**2 * np.diag(counts.dyads))
    else:
        meat -= np.diag(np.bincount(labels, sent[nodes, labels] ** 2, count))
    # With few nodes the estimate can be negative; the dyads' own variance stands in there.
    return np.where(meat > 0, meat, own) / np.maximum(counts.dyads, 1) ** 2
