"""Fit the degree-corrected rates, so that every degree and every block count is as expected.

The sum over dyads is smooth in the effects. So each block's nodes are replaced by a few weighted
Chebyshev points, and a pair of blocks costs the same however many nodes it has.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.sparse import coo_array, csr_array
from scipy.special import expit
lazy from scipy.optimize import Bounds, minimize

from jaxnet.inference.threads import one_blas_thread
from jaxnet.models.blocks.observed import dyads_of_nodes, end_counts
from jaxnet.models.blocks.rates import CERTAIN, NO_TIES, Counts, Estimate, Rates, as_levels
from jaxnet.network.network import Network

# Holds the effect of a node that is tied to all it could be. It moves a degree by about 0.001.
_PRECISION = 1e-3
_FURTHEST = 15.0
_ACCURACY = 1e-7
_RARE, _TERMS = 0.4, 20  # Odds, and enough terms of a series in them for that accuracy.
_AT_ONCE = 2**15
_MOST_STEPS = 1000
# In standard errors of a degree or a block count.
_AIM, _TOLERANCE = 2e-3, 0.05


class Points(NamedTuple):
    """Stand-ins for the effects of each block's nodes."""

    effects: np.ndarray  # (blocks, points)
    basis: csr_array  # (classes, blocks × points): interpolates from the points to the nodes.

    @classmethod
    def of(cls, effects: np.ndarray, labels: np.ndarray, count: int) -> Points:
        low, high = np.full(count, effects.max()), np.full(count, effects.min())
        np.minimum.at(low, labels, effects)
        np.maximum.at(high, labels, effects)
        middle, radius = (low + high) / 2, np.maximum((high - low) / 2, 0.1)
        # The logistic function's poles, at ±iπ, set how fast interpolation converges.
        size = int(-np.log(_ACCURACY) / np.arcsinh(np.pi / radius.max())) + 2
        points = chebyshev.chebpts1(size)
        values = chebyshev.chebvander((effects - middle[labels]) / radius[labels], size - 1)
        values = values @ np.linalg.inv(chebyshev.chebvander(points, size - 1))
        columns, starts = (
            labels[:, None] * size + np.arange(size),
            np.arange(len(labels) + 1) * size,
        )
        basis = csr_array((values.ravel(), columns.ravel(), starts), (len(labels), count * size))
        return cls(middle[:, None] + radius[:, None] * points, basis)

    def weights(self, sizes: np.ndarray) -> np.ndarray:
        return (sizes @ self.basis).reshape(self.effects.shape)


class Sums(NamedTuple):
    """Over the observed dyads of the open pairs of blocks."""

    normaliser: float  # Σ −log(1 − p)
    ties: np.ndarray  # Σ p, by pair of blocks
    degrees: np.ndarray  # Σ p, by side and class
    information: np.ndarray  # Σ p(1 − p), by pair of blocks


class Problem:
    """Nodes with the same block, degrees and observed dyads have the same effects: one class.

    Nodes that differ in `apart` are kept apart too. Only the pairs of blocks that are open count.
    """

    def __init__(
        self,
        net: Network,
        labels: np.ndarray,
        is_open: np.ndarray,
        degrees: np.ndarray,
        apart: np.ndarray,
    ) -> None:
        self.directed, self.count = net.directed, len(is_open)
        self.cells = np.nonzero(is_open if net.directed else np.triu(is_open))
        # The points visit the dyads within a block both ways round.
        self.shares = np.where(net.directed | (self.cells[0] != self.cells[1]), 1, 0.5)
        self.classes = labels * 2 + net.egos
        for values in (*degrees, apart):
            keys = self.classes * (values.max() + 1) + values
            _, first, self.classes = np.unique(keys, return_index=True, return_inverse=True)
        self.sizes, self.labels = np.bincount(self.classes).astype(float), labels[first]
        self.degrees, self.outside = degrees[:, first], ~net.egos[first]
        # The points also cover each ego's dyad with itself, and the missing dyads.
        egos = np.flatnonzero(~self.outside)
        i, j = np.concatenate([np.stack([egos, egos]), self.classes[net.missing.T]], axis=1)
        weights = np.append(self.sizes[egos] / (2 - net.directed), np.ones(len(net.missing)))
        cell = np.full(is_open.shape, -1)
        cell[self.cells[::-1]] = -1 if net.directed else np.arange(len(self.shares))
        cell[self.cells] = np.arange(len(self.shares))
        cell = cell[self.labels[i], self.labels[j]]
        kept = (cell >= 0) & (self.degrees[0, i] > 0) & (self.degrees[-1, j] > 0)
        self.surplus = i[kept], j[kept], cell[kept], weights[kept]

    def sums(self, logits: np.ndarray, effects: np.ndarray) -> Sums:
        sending = self.degrees > 0
        points = [
            Points.of(side[sends], self.labels[sends], self.count)
            for side, sends in zip(effects, sending, strict=True)
        ]
        totals, degrees = np.zeros((3, len(logits))), np.zeros(effects.shape)
        for sign, included in ((1, np.ones_like(self.outside)), (-1, self.outside)):
            if included.any():
                sizes = self.sizes * included
                weights = [
                    p.weights(sizes[sends]) for p, sends in zip(points, sending, strict=True)
                ]
                by_cell, by_point = self._over_points(logits, points, weights)
                totals += sign * by_cell
                for side, values in zip((0, -1), by_point, strict=True):
                    by_class = points[side].basis @ values.ravel()
                    degrees[side, sending[side]] += sign * sizes[sending[side]] * by_class
        i, j, cell, weight = self.surplus
        x = logits[cell] + effects[0, i] + effects[-1, j]
        p = expit(x)
        for total, values in zip(totals, (np.logaddexp(0, x), p, p * (1 - p)), strict=True):
            total -= np.bincount(cell, weight * values, len(logits))
        for side, ends in ((0, i), (-1, j)):
            degrees[side] -= np.bincount(ends, weight * p, len(self.sizes))
        return Sums(totals[0].sum(), totals[1], degrees, totals[2])

    def _over_points(
        self, logits: np.ndarray, points: list[Points], weights: list[np.ndarray]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        sent, received = np.exp(points[0].effects), np.exp(points[-1].effects)
        by_cell = np.zeros((3, len(logits)))
        step = max(_AT_ONCE // (sent.shape[1] * received.shape[1]), 1)
        tops = sent.max(axis=1), received.max(axis=1)
        highest = np.exp(logits) * tops[0][self.cells[0]] * tops[1][self.cells[1]]
        rare, common = np.flatnonzero(highest < _RARE), np.flatnonzero(highest >= _RARE)
        scaled = sent / tops[0][:, None], received / tops[1][:, None]
        by_cell[:, rare], by_point = self._by_series(rare, highest[rare], scaled, weights)
        for start in range(0, len(common), step):
            part = common[start : start + step]
            r, s, shares = self.cells[0][part], self.cells[1][part], self.shares[part, None]
            odds = (np.exp(logits[part, None]) * sent[r])[:, :, None] * received[s][:, None]
            left, right = weights[0][r] * shares, weights[-1][s][:, :, None]
            against = 1 + odds
            p = np.divide(odds, against, out=odds)
            rows = [(values @ right)[..., 0] for values in (np.log(against), p, p / against)]
            by_cell[:, part] = (left * rows).sum(axis=2)
            np.add.at(by_point[0], r, rows[1] * shares)
            np.add.at(by_point[1], s, (left[:, None] @ p)[:, 0])
        return by_cell, by_point

    def _by_series(
        self, cells: np.ndarray, highest: np.ndarray, scaled: Any, weights: list[np.ndarray]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Where the odds x are low, p = x − x² + x³ − ..., and each power sums side by side."""
        ends, k = [side[cells] for side in self.cells], np.arange(1, _TERMS + 1)
        powers = [side[..., None] ** k for side in scaled]
        sent, received = (
            np.einsum("bp,bpk->bk", weights[side], powers[side])[ends[side]] for side in (0, -1)
        )
        terms = -np.vander(-highest, _TERMS + 1, increasing=True)[:, 1:] * self.shares[cells, None]
        by_point = []
        for own, blocks, other in zip(powers, ends, (received, sent), strict=True):
            places = blocks, np.arange(len(cells))
            totals = coo_array((np.ones(len(cells)), places), (self.count, len(cells)))
            by_point.append(np.einsum("bpk,bk->bp", own, totals @ (terms * other)))
        return np.array([1 / k, k**0, k]) @ (terms * sent * received).T, by_point


def corrected_estimate(net: Network, labels: np.ndarray, counts: Counts) -> Estimate:
    """A pair of blocks that is empty or full needs no fitting."""
    is_open = (counts.ties > 0) & (counts.ties < counts.dyads)
    is_fitted = is_open[tuple(labels[net.edge_index.T])]
    degrees = np.array(end_counts(net, net.edge_index[is_fitted])[: 1 + net.directed])
    apart = np.zeros(net.n_nodes, int)
    apart[net.missing] = net.missing + 1
    problem = Problem(net, labels, is_open, degrees, apart)
    logits, information = as_levels(counts.density), np.zeros(counts.ties.shape)
    effects, loglik, converged = np.zeros(problem.degrees.shape), 0.0, True
    if is_open.any():
        with one_blas_thread():
            fitted, effects, loglik, curvature, converged = _climbed(
                problem, counts.ties[problem.cells], logits[problem.cells]
            )
    effects, centres, free = centred(net, labels, effects[:, problem.classes], degrees > 0)
    if is_open.any():
        r, s = problem.cells
        for cells in [(r, s)] if net.directed else [(r, s), (s, r)]:
            logits[cells] = np.clip(fitted + centres[0, r] + centres[-1, s], -CERTAIN, CERTAIN)
            information[cells] = curvature
    return Estimate(Rates(labels, logits, effects[[0, -1]]), loglik, information, free, converged)


def centred(
    net: Network, labels: np.ndarray, effects: np.ndarray, tied: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Effects whose exponentials have a mean of 1 in each block, the shifts, and how many vary."""
    # Nothing is known of a node with no observed dyad, so it is taken to be typical.
    known = np.array(dyads_of_nodes(net)[: len(effects)]) > 0
    totals = np.array([np.bincount(labels, side) for side in np.exp(effects) * tied])
    members = np.array([np.bincount(labels, side) for side in known])
    centres = np.log(np.where(totals > 0, totals / np.maximum(members, 1), 1))
    untied = np.where(known & (totals > 0)[:, labels], NO_TIES, 0)
    effects = np.where(tied, effects - centres[:, labels], untied)
    return effects, centres, int(np.maximum(members - 1, 0).sum())


def _climbed(
    problem: Problem, ties: np.ndarray, logits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray, bool]:
    """The logits, effects, log-likelihood and information, and whether they are the peak."""
    ends = problem.degrees * problem.sizes
    members = np.bincount(problem.labels, problem.sizes)
    means = np.array([np.bincount(problem.labels, side) / members for side in ends])
    guess = np.log(np.maximum(problem.degrees, 1) / np.maximum(means, 1e-9)[:, problem.labels])
    guess *= ends > 0
    start, seen = np.append(logits, guess), np.append(ties, ends)
    precision = _PRECISION * np.append(0 * logits, np.tile(problem.sizes, len(ends)))
    scale = np.sqrt(np.append(ties * expit(-logits), np.maximum(ends, 1)))

    def unpacked(moved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = start + moved
        return values[: len(logits)], values[len(logits) :].reshape(ends.shape)

    def loss(moved: np.ndarray) -> tuple[float, np.ndarray]:
        sums = problem.sums(*unpacked(moved))
        return sums.normaliser - seen @ moved, np.append(sums.ties, sums.degrees) - seen

    moved, settled = climb(loss, scale, precision, _AIM, _FURTHEST * np.where(precision > 0, 1, 3))
    sums = problem.sums(*unpacked(moved))
    loglik = seen @ (start + moved) - sums.normaliser
    return *unpacked(moved), float(loglik), sums.information, settled


def climb(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    scale: np.ndarray,
    precision: Any,
    aim: float,
    furthest: Any = None,
) -> tuple[np.ndarray, bool]:
    """The move that minimises `loss`, held back by a weak prior, and whether it was found.

    `scale` is about one over each entry's standard error, which is the unit of `aim`.
    """

    def scaled(steps: np.ndarray) -> tuple[float, np.ndarray]:
        moved = steps / scale
        value, slope = loss(moved)
        return value + (precision * moved) @ moved / 2, (slope + precision * moved) / scale

    if not len(scale):
        return scale, True
    options = {"gtol": aim, "ftol": 0, "maxiter": _MOST_STEPS}
    bounds = None if furthest is None else Bounds(-scale * furthest, scale * furthest)
    found = minimize(scaled, 0 * scale, method="L-BFGS-B", jac=True, bounds=bounds, options=options)
    return found.x / scale, bool(np.abs(found.jac).max() < _TOLERANCE)
