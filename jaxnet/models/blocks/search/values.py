"""Ties with values, in units that make the search's likelihood as sure as their noise allows."""

from typing import NamedTuple

import numpy as np

from jaxnet.models.blocks.observed import degree_rates, end_counts, modes_of
from jaxnet.models.blocks.rates import Rates
from jaxnet.models.blocks.search.cells import Loopless, Normal, Overdispersed, Poisson
from jaxnet.models.blocks.search.graph import Graph
from jaxnet.models.blocks.search.order import structural_order
from jaxnet.models.blocks.search.zeros import (
    for_free_search,
    noise_of_rare_ties,
    noise_of_zeros,
    nonzero,
)
from jaxnet.models.blocks.valued.cells import Table
from jaxnet.models.blocks.valued.counts import Counted, count_estimate
from jaxnet.models.blocks.valued.normal import least_squares
from jaxnet.network.network import Network

_NEARLY_POISSON = 1.05
_SMALL_LOOP = 0.5
_LEAST_PRIOR, _LEAST_NOISE = 4.0, 1e-8
# Small nodes' counts are nearer to Poisson than the rest, so their empty cells prove less.
_LINEAR = 0.3, 0.99
_AIM = 0.05  # In standard errors.
_HIGH = 0.9
_HEAVY = 3.5  # A kurtosis.
_SPARSE, _CAP = 0.05, 0.8
_ROUNDS, _BALANCINGS = 20, 3


class Fitted(NamedTuple):
    table: Table
    rates: Rates
    error: float  # Σ (value − mean)², scaled up for the parameters fitted.


class Values:
    """A search that is `free` to add blocks must not take outliers or overdispersion for them."""

    def __init__(self, net: Network, family: str, corrected: bool, free: bool) -> None:
        if free:
            net, family = for_free_search(net, family)
        else:
            net = nonzero(net, np.asarray(net.weights, float))
        self.net, self.values = net, np.asarray(net.weights)
        self.family, self.corrected, self.free = family, corrected, free
        self.rows = structural_order(self.net, valued=True)
        if corrected and family != "normal":
            self.rows = self.rows[np.add(*end_counts(net, self.net.edge_index))[self.rows] > 0]

    def graph(self, found: np.ndarray | None = None) -> Graph:
        """With the nodes' effects and the noise that go with the labels `found`, if any."""
        labels = modes_of(self.net)
        if found is not None:
            # A node left out has no ties, and joins any block of its mode.
            labels = found[np.unique(labels[self.rows], return_index=True)[1]][labels].astype(int)
            labels[self.rows] = found
        return self._normal(labels) if self.family == "normal" else self._counts(labels)

    def _fitted(self, labels: np.ndarray, values: np.ndarray) -> Fitted:
        table = Table(self.net, labels, values, self.corrected)
        if self.family == "normal":
            rates = least_squares(table)[0]
        else:
            counted = Counted(table)
            rates = counted.rates(counted.poisson(_AIM)[0], "poisson")
        return Fitted(table, rates, table.squared_error(rates) * table.n_dyads / table.freedom)

    def _normal(self, labels: np.ndarray) -> Graph:
        net, values = self.net, self.values
        table, rates, error = self._fitted(labels, values)
        n, mean = table.n_dyads, values.sum() / table.n_dyads
        total = ((values - mean) ** 2).sum() + (n - len(values)) * mean**2
        variance = max(error, _LEAST_NOISE * total, 1e-20 * values @ values) / n
        misses = values - rates.mean(*net.edge_index.T)
        reach = np.sqrt(variance * 2 * np.log(n + 1))  # About the furthest of n normal values.
        if self.free and np.abs(misses).max() > reach:
            means, misses = values - misses, misses.clip(-reach, reach)
            values = means + misses
            table, rates, _ = self._fitted(labels, values)
        # Heavy tails make some cells far noisier than the variance says.
        heavy = (misses**4).sum() / max(misses @ misses, 1e-300)
        if self.free and (values is not self.values or heavy > _HEAVY * variance):
            variance = max(variance, heavy / 2)
        offsets = np.full((2, net.n_nodes), values.sum() / n / 2)
        if self.corrected:
            offsets = rates.effects + _block_effects(rates.logits, table)[:, labels]
        cells, sigma = Normal(max(total / n / variance, _LEAST_PRIOR)), np.sqrt(variance)
        ones = np.ones_like(offsets)
        return Graph.build(net, self.rows, values / sigma, ones, cells, variance, offsets / sigma)

    def _counts(self, labels: np.ndarray) -> Graph:
        net, values = self.net, self.values
        table, rates, error = fitted = self._fitted(labels, values)
        noise = max(error / values.sum(), self.free * noise_of_zeros(table, rates), 1)
        if noise < _NEARLY_POISSON or (self.family == "poisson" and not self.free):
            weights = self._weights(table, rates)
            if self.corrected and (weights[0] @ weights[1] < _SMALL_LOOP * len(self.rows)):
                degrees = degree_rates(net, values)
                return Graph.build(net, self.rows, values, degrees, Poisson(), noise)
            return Graph.build(net, self.rows, values, weights, Loopless(), noise)
        if self.corrected:
            shrink = self._damping((error - values.sum()) / table.squared_means(rates))
            if len(values) < _SPARSE * table.n_dyads:  # A few huge ties would drown out the rest.
                shrink = np.minimum(shrink, np.quantile(values * shrink, _CAP) / values)
            return self._by_moments(self._fitted(labels, values * shrink), shrink, noise)
        if self.free:
            return self._by_moments(fitted, np.ones(len(values)), noise)
        # In this unit, a cell's variance and its exposure are both about its total.
        mean = values.sum() / table.n_dyads
        unit = 1.001 + mean * np.exp(count_estimate(table, "negative_binomial").rates.spread)
        weights = np.full_like(rates.effects, np.sqrt(mean / unit))
        return Graph.build(net, self.rows, values / unit, weights, Overdispersed(1 / unit), noise)

    def _by_moments(self, fitted: Fitted, shrink: np.ndarray, noise: float) -> Graph:
        """Overdispersed counts, times `shrink`, which need follow no negative binomial law."""
        (table, rates, error), values = fitted, fitted.table.values
        total, means = values.sum(), rates.mean(*self.net.edge_index.T)
        # Damping cannot even out variance / mean, so nearly the highest of them stands for all.
        dispersion = max(error - shrink @ values, 0) / table.squared_means(rates)
        high = np.quantile(
            shrink + dispersion * means, _HIGH, weights=values, method="inverted_cdf"
        )
        # Where ties are rare, a low rate may mean fewer of them rather than smaller ones.
        linear = float(np.clip(1 - len(values) / table.n_dyads, *_LINEAR))
        # The cells' third moment is (2 − linear) × their variance, and must cover the values'.
        skew = ((values - means) ** 3).sum() / max(error, 1e-300) / (2 - linear)
        empty = noise_of_zeros(table, rates) * -np.log(linear) / (1 - linear)
        rare = self.free * noise_of_rare_ties(table, means)
        unit = max(error / total, high, self.free * max(skew, empty), rare)
        linear = min(max(linear, shrink @ values / total / unit, rare / unit), _LINEAR[1])
        weights = self._weights(table, rates)
        exposure, ties = table.by_cell(*weights)[table.distinct], table.seen.cells[table.distinct]
        weights *= np.sqrt((ties**2 / np.maximum(exposure, 1e-300)).sum() / total / unit)
        return Graph.build(
            self.net, self.rows, values / unit, weights, Overdispersed(linear), noise
        )

    def _weights(self, table: Table, rates: Rates) -> np.ndarray:
        """The nodes' factors, with as much of their blocks' rates as a product can hold."""
        if not self.corrected:
            return np.ones_like(rates.effects)
        factors = np.exp(rates.effects)
        ties, exposure = table.seen.cells * table.orders, table.by_cell(*factors) * table.orders
        exposure, blocks = np.maximum(exposure, 0), np.ones((2, len(ties)))
        for _ in range(_ROUNDS):
            blocks[0] = ties.sum(axis=1) / np.maximum(exposure @ blocks[1], 1e-300)
            blocks[1] = ties.sum(axis=0) / np.maximum(blocks[0] @ exposure, 1e-300)
        if not self.net.directed:
            blocks[:] = np.sqrt(blocks[0] * blocks[1])
        return factors * blocks[:, table.labels]

    def _damping(self, dispersion: float) -> np.ndarray:
        """A factor for each tie, which damps the large and noisy counts of large nodes.

        It is a sender's factor times a receiver's, so the block model holds for the products too.
        """
        net, (i, j) = self.net, self.net.edge_index.T
        wanted = end_counts(net, net.edge_index, self.values / (1 + dispersion * self.values))
        shrink = np.ones(len(i))
        for _ in range(_BALANCINGS):
            totals = end_counts(net, net.edge_index, shrink * self.values)
            sent, received = np.sqrt(np.divide(wanted, np.maximum(totals, 1e-300)))
            shrink *= sent[i] * received[j]
        return shrink


def _block_effects(means: np.ndarray, table: Table) -> np.ndarray:
    """The senders' and receivers' terms whose sums come nearest to the cells' means."""
    dyads, blocks = table.sizes.cells * table.orders, np.zeros((2, len(means)))
    for _ in range(_ROUNDS):
        blocks[0] = np.vecdot(dyads, means - blocks[1]) / np.maximum(dyads.sum(axis=1), 1)
        blocks[1] = np.vecdot(dyads.T, means.T - blocks[0]) / np.maximum(dyads.sum(axis=0), 1)
    return blocks if table.net.directed else np.tile(blocks.mean(axis=0), (2, 1))
