"""Poisson and negative binomial counts, by maximum likelihood."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma, gammaln, polygamma

from jaxnet.models.blocks.effects import Problem, Sums, centred, climb
from jaxnet.models.blocks.rates import CERTAIN, NO_DISPERSION, Estimate, Rates, as_levels
from jaxnet.models.blocks.valued.cells import Packing, Table, Totals

# In standard errors. Each climb but the last is rough, and sets the scale of the next.
_ROUGH, _FINE = 0.5, 2e-4
_PRECISION, _FURTHEST = 1e-5, 25.0
_NOTED_DISPERSION = 1.5
_POISSON = "The counts vary no more than Poisson counts would. Use family='poisson'."


class Point(NamedTuple):
    """The log-likelihood, its slope and its curvature along each of the fitted entries."""

    loglik: float
    slope: np.ndarray
    information: np.ndarray


class Counted:
    """The free entries are the levels of the cells and the effects of the nodes with a count."""

    def __init__(self, table: Table) -> None:
        self.table, self.packing = table, Packing(table, Totals(*(v > 0 for v in table.seen)))
        self.seen = self.packing.flat(table.seen)
        self.fixed = Totals(np.full(table.seen.cells.shape, -np.inf), table.seen.nodes - np.inf)

    def poisson(self, aim: float = _FINE) -> tuple[np.ndarray, Point, bool]:
        table, labels = self.table, self.table.labels
        effects = table.seen.nodes / np.maximum(table.sizes.nodes, 1)
        for side in effects:
            side *= (np.bincount(labels) / np.maximum(np.bincount(labels, side), 1e-300))[labels]
        exposure = table.by_cell(*(effects[[0, -1]] if table.sides else np.ones((2, len(labels)))))
        means = Totals(table.seen.cells / np.maximum(exposure, 1e-300), effects)
        # Rounding limits how closely huge totals can be met.
        scale = self.seen * max(self.seen.sum() / 1e9, 1)
        return _climbed(self._poisson, np.log(self.packing.flat(means)), scale, aim)

    def _poisson(self, vector: np.ndarray) -> Point:
        levels, effects = self.packing.filled(vector, self.fixed)
        expected = self.table.products(np.exp(levels), *np.exp(self.table.both_sides(effects)))
        total, expected = expected.cells[self.packing.cells].sum(), self.packing.flat(expected)
        return Point(self.seen @ vector - total, self.seen - expected, expected)

    def rates(self, vector: np.ndarray, family: str, spread: float = 0.0) -> Rates:
        table, (levels, effects) = self.table, self.packing.filled(vector, self.fixed)
        fitted, others = table.seen.cells > 0, as_levels(table.counts.density, family)
        if table.sides:
            effects, centres, _ = centred(table.net, table.labels, effects, self.packing.nodes)
            levels = np.clip(levels + centres[0][:, None] + centres[-1], -CERTAIN, CERTAIN)
        levels = np.where(fitted, levels, others)
        return Rates(table.labels, levels, table.both_sides(effects), family, spread)

    def estimate(self, rates: Rates, point: Point, converged: bool) -> Estimate:
        table, nothing = self.table, Totals(*(0.0 * part for part in self.table.seen))
        given = self.packing.filled(point.information[: len(self.seen)], nothing)
        information = table.information(given, np.exp(rates.effects))
        return Estimate(rates, point.loglik, information, table.node_parameters, converged)


def count_estimate(table: Table, family: str) -> Estimate:
    counted = Counted(table)
    vector, point, converged = counted.poisson(_FINE if family == "poisson" else _ROUGH)
    rates, total = counted.rates(vector, family, NO_DISPERSION), table.values.sum()
    error = table.squared_error(rates)
    if family != "poisson" and error > total > 0:
        start = np.append(vector, np.log((error - total) / table.squared_means(rates)))
        return Overdispersed(counted).estimate(start)
    notes: tuple[str, ...] = ()
    if family != "poisson":
        vector, point, converged = counted.poisson()
        rates, notes = counted.rates(vector, family, NO_DISPERSION), (_POISSON,)
    elif error > _NOTED_DISPERSION * total > 0:
        notes = (
            f"The counts' variance is {error / total:,.1f} times their mean, so the standard "
            "errors are too small. Try family='negative_binomial'.",
        )
    point = point._replace(loglik=point.loglik - gammaln(table.values + 1).sum())
    return counted.estimate(rates, point, converged)._replace(notes=notes)


class Overdispersed:
    """With dispersion k, a dyad's log-likelihood has the term −log(1 + k × mean) / k.

    That is the normaliser of a tie whose odds are k × mean, so the binary model's sums serve.
    """

    def __init__(self, counted: Counted) -> None:
        self.counted, self.table = counted, (table := counted.table)
        net, labels, tied = table.net, table.labels, table.values > 0
        self.values, ends = table.values[tied], net.edge_index[tied].T
        self.distinct, self.repeats = np.unique(self.values, return_counts=True)
        self.width = len(counted.packing.cells[0])
        if not table.sides:  # A cell's ties all have one mean, so their total stands for them.
            self.values, self.places = counted.seen, [np.arange(self.width)]
            return
        alone = np.arange(net.n_nodes)
        self.problem = Problem(net, labels, table.seen.cells > 0, table.seen.nodes > 0, alone)
        self.order = np.argsort(self.problem.classes)
        # Where each tie's cell, sender and receiver are in the vector.
        cells, nodes = counted.packing.filled(np.arange(len(counted.seen)), table.seen)
        places = cells[tuple(labels[ends])], nodes[0, ends[0]], nodes[-1, ends[1]]
        self.places = [place.astype(int) for place in places]

    def estimate(self, vector: np.ndarray) -> Estimate:
        point, pull = self.at(vector), 0.0
        for aim in (20 * _ROUGH, _ROUGH, _FINE):
            scale = np.maximum(point.information, 0.1)
            scale[-1] = max(scale[-1], 1)
            vector, point, converged = _climbed(partial(self.at, pull=pull), vector, scale, aim)
            point = point._replace(loglik=point.loglik - pull * vector[-1])
            # Cox and Reid's adjustment, without which fitting the effects leaves k too small.
            if self.table.sides:
                pull = self.table.node_parameters * self.saturation / 2
        rates = self.counted.rates(vector[:-1], "negative_binomial", vector[-1])
        found = self.counted.estimate(rates, point, converged)
        curvature = point.information[-1]
        return found._replace(spread_variance=1 / curvature if curvature > 0 else np.inf)

    def at(self, vector: np.ndarray, pull: float = 0.0) -> Point:
        """`pull` × log k is added to the log-likelihood."""
        spread, size = vector[-1], np.exp(-vector[-1])
        shifted = vector[:-1] + spread * (np.arange(len(vector) - 1) < self.width)
        sums = self._sums(shifted)
        against = np.exp(-shifted)
        against = np.prod([against[place] for place in self.places], axis=0)
        p = 1 / (1 + against)
        working = self.values * against * p
        expected = size * np.append(sums.ties, sums.degrees)
        slope = sum(np.bincount(place, working, len(shifted)) for place in self.places) - expected
        y, repeats = self.distinct, self.repeats
        ways = -repeats @ (np.log(y) + betaln(y, size))
        loglik = ways - self.values @ np.log1p(against) - size * sums.normaliser + pull * spread
        chances, spreads = sums.ties.sum(), sums.information.sum()
        rest = size * (sums.normaliser - chances - repeats @ (digamma(y + size) - digamma(size)))
        second = size**2 * repeats @ (polygamma(1, y + size) - polygamma(1, size))
        curvature = rest + size * (spreads - chances) + working @ p - second
        self.saturation = 1 - spreads / chances
        return Point(
            loglik, np.append(slope, rest + working.sum() + pull), np.append(expected, curvature)
        )

    def _sums(self, vector: np.ndarray) -> Sums:
        logits, packing = vector[: self.width], self.counted.packing
        if not self.table.sides:
            dyads, p = self.table.sizes.cells[packing.cells], 1 / (1 + np.exp(-logits))
            return Sums(dyads @ np.logaddexp(0, logits), dyads * p, p[:0], dyads * p * (1 - p))
        effects = np.zeros(packing.nodes.shape)
        effects[packing.nodes] = vector[self.width :]
        sums = self.problem.sums(logits, effects[:, self.order])
        return sums._replace(degrees=sums.degrees[:, self.problem.classes][packing.nodes])


def _climbed(
    at: Callable[[np.ndarray], Point], start: np.ndarray, information: np.ndarray, aim: float
) -> tuple[np.ndarray, Point, bool]:
    """The peak, the `Point` there, and whether it was reached."""
    last: dict[bytes, Point] = {}

    def point(moved: np.ndarray) -> Point:
        if (key := moved.tobytes()) not in last:
            last.clear()
            last[key] = at(start + moved)
        return last[key]

    def loss(moved: np.ndarray) -> tuple[float, np.ndarray]:
        # SciPy's own bounds take longer to set up than the whole climb, so go on in a line instead.
        loglik, slope, _ = point(near := moved.clip(-_FURTHEST, _FURTHEST))
        return -loglik - slope @ (moved - near), -slope

    moved, converged = climb(loss, np.sqrt(information), _PRECISION, aim)
    moved = moved.clip(-_FURTHEST, _FURTHEST)
    return start + moved, point(moved), converged
