"""Normal random effects of the nodes on a model's first predictor, by Gaussian variational Bayes.

Each effect's posterior is taken as an independent normal. The coefficients and the effects'
standard deviations maximise the resulting lower bound on the likelihood.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
lazy from scipy.linalg import block_diag
lazy from scipy.optimize import minimize
lazy from scipy.sparse.linalg import LinearOperator, cg

from jaxnet.dyads.effects import Effects, EffectSums
from jaxnet.dyads.exact import ExactSum
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.observed import Observed
from jaxnet.errors import ModelError
from jaxnet.inference.independent import Estimate, Regression
from jaxnet.inference.ladder import Ladder
from jaxnet.inference.priors import Penalty
from jaxnet.progress import report
from jaxnet.terms.kernels import Array

MOST_TIES = 2_000_000

_DRAWS_A_TIE = 24
_STEPS_A_ROUND = 20
_MOST_ROUNDS = 25
_TOLERANCE = 0.02  # In standard errors.
_MOST_ANCHORS = 6
_FAR = 0.3  # A move of the predictors beyond which an anchor corrects too little.
# A weak prior on the logarithm of a standard deviation keeps it off 0.
_LOG_SD_MEAN, _LOG_SD_SPREAD = np.log(0.5), 2.0


class _State(NamedTuple):
    theta: Array
    log_sd: Array  # (kinds, 1)
    effects: Effects


class _Chart(NamedTuple):
    """Coordinates around `origin` in which the bound is nearly round.

    They move each effect with its standard deviation, as the `information` in its ties would, and
    the intercept against the mean effect.
    """

    origin: _State
    information: Array
    root: Array
    ends: Array  # How many ends of a dyad each kind of effect counts at.

    def variance(self, log_sd: Array) -> Array:
        return 1 / (jnp.exp(-2 * log_sd) + self.information)

    def state(self, point: Array) -> _State:
        theta, log_sd, (mean, variance) = self.origin
        own, spread, nodes = jnp.split(point, np.cumsum([len(theta), len(log_sd)]))
        shift, stretch = nodes.reshape(2, *mean.shape)
        before = self.variance(log_sd)
        log_sd += spread[:, None] / jnp.sqrt(1 + 2 * _sum((self.information * before) ** 2))
        growth = self.variance(log_sd) / before
        moved = (mean + shift * jnp.sqrt(before)) * growth
        effects = Effects(moved, variance * growth * jnp.exp(2**0.5 * stretch))
        change = moved - mean + (effects.variance - variance) / 2
        drift = self.ends @ (_sum(self.information * change) / (_sum(self.information) + 1))[:, 0]
        return _State((theta + self.root @ own).at[0].add(-drift), log_sd, effects)


def _sum(values: Array) -> Array:
    return values.sum(axis=1, keepdims=True)


def _distance(one: _State, other: _State) -> float:
    """The larger of the typical effect's move and the largest coefficient's."""
    moved = np.sqrt(np.mean((one.effects.mean - other.effects.mean) ** 2))
    return max(moved, np.abs(one.theta - other.theta).max())


def _divergence(state: _State) -> Array:
    """Of the effects' posterior from their prior."""
    mean, variance = state.effects
    relative = (mean**2 + variance) * jnp.exp(-2 * state.log_sd)
    return jnp.sum(relative - jnp.log(variance) + 2 * state.log_sd - 1) / 2


@jax.jit
def _loss(chart: _Chart, prior: Penalty, point: Array, value: Array, slopes: Any) -> Any:
    """Minus the log-posterior, and its gradient, from those of the sum over dyads."""

    def rest(point: Array) -> Any:
        state = chart.state(point)
        spread = jnp.sum(((state.log_sd - _LOG_SD_MEAN) / _LOG_SD_SPREAD) ** 2) / 2
        return _divergence(state) + prior.value(state.theta) + spread, (state.theta, state.effects)

    (own, _), back = jax.vjp(rest, point)
    return own - value, back((1.0, jax.tree.map(jnp.negative, slopes)))[0]


_state = jax.jit(_Chart.state)


@jax.jit
def _reported_slopes(chart: _Chart, point: Array) -> Array:
    def reported(point: Array) -> Array:
        state = chart.state(point)
        return jnp.append(state.theta, jnp.exp(state.log_sd))

    return jax.jacrev(reported)(point)


@dataclass
class _Climb:
    sums: EffectSums
    prior: Penalty
    state: _State

    def chart(self) -> _Chart:
        theta, _, effects = self.state
        information = np.maximum(-2 * self.sums.total(theta, effects)[1][1].variance, 0)
        curvatures, axes = np.linalg.eigh(self.prior.precision - self.sums.hessian(theta, effects))
        root = axes / np.sqrt(np.abs(curvatures) + 1)
        return _Chart(self.state, information, root, self.sums.ends)

    def origin(self) -> np.ndarray:
        return np.zeros(sum(leaf.size for leaf in jax.tree.leaves(self.state)))

    def loss(self, point: np.ndarray, chart: _Chart) -> tuple[float, np.ndarray]:
        theta, _, effects = _state(chart, point)
        value, gradient = _loss(chart, self.prior, point, *self.sums.total(theta, effects))
        is_finite = np.isfinite(value) and np.isfinite(gradient).all()
        return (float(value), np.asarray(gradient)) if is_finite else (1e30, np.zeros_like(point))

    def round(self) -> bool:
        """Some steps on a fresh chart, and whether they reached the top."""
        chart, stops = self.chart(), {"maxiter": _STEPS_A_ROUND, "ftol": 0, "gtol": _TOLERANCE / 10}
        found = minimize(self.loss, self.origin(), (chart,), "L-BFGS-B", jac=True, options=stops)
        self.state = jax.device_get(_state(chart, found.x))
        return bool(np.abs(found.jac).max() < _TOLERANCE)

    def uncertainty(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The reported values' covariance, its Monte Carlo part, and how many standard errors
        they still are from the top."""
        chart, origin = self.chart(), self.origin()
        gradient = self.loss(origin, chart)[1]

        def curvature(direction: np.ndarray) -> np.ndarray:
            step = 1e-4 / max(np.abs(direction).max(), 1e-100)
            return (self.loss(step * direction, chart)[1] - gradient) / step

        slopes = np.asarray(_reported_slopes(chart, origin))
        hessian = LinearOperator((len(origin),) * 2, curvature, dtype=float)
        solutions = [cg(hessian, row, rtol=0.01, maxiter=200) for row in slopes]
        effect = np.array([solution for solution, _ in solutions])
        # In this form the error of the solutions counts only squared.
        cov = effect @ (2 * slopes - np.array([curvature(row) for row in effect])).T
        cov = (cov + cov.T) / 2
        if any(failed for _, failed in solutions) or np.linalg.eigvalsh(cov)[0] <= 0:
            return cov, 0 * cov, np.inf
        moves = [
            effect @ _loss(chart, self.prior, origin, *part)[1]
            for part in self.sums.replicates(self.state.theta, self.state.effects)
        ]
        noise = np.cov(np.transpose(moves)) * len(moves) if len(moves) > 1 else 0 * cov
        return cov, noise, float(np.max(np.abs(effect @ gradient) / np.sqrt(np.diag(cov))))


def estimate_with_effects(
    regression: Regression,
    observed: Observed,
    starts: np.ndarray,
    kinds: Sequence[str],
    prior: Penalty,
    method: str,
    seed: int,
) -> tuple[Estimate, Effects]:
    """The estimate has each kind's standard deviation after the coefficients."""
    ties, model = observed.tied.size, regression.model
    if ties > MOST_TIES:
        raise ModelError(
            f"effects= takes up to {MOST_TIES:,} ties, and the network has {ties:,}. Fit a sample "
            "of egos, with net.sampled, or use a measure of activity as nodecov."
        )
    with jax.enable_x64():
        exact = ExactSum(model, observed, Lists(model, observed.n_pairs))
        theta, blank = _start(exact, starts, prior, seed), np.zeros((len(kinds), observed.n))
        state = _State(theta, blank[:, :1], Effects(blank, blank + 0.1))

        def sums(state: _State, draws: float, stage: int) -> EffectSums:
            at = state.theta, state.effects
            return EffectSums(exact.lists, observed, kinds, at, draws, [seed, stage])

        report("Fitting the nodes' effects")
        state = _by_degree(sums(state, 4 * ties, 0), state)
        climb = _Climb(sums(state, 4 * ties, 1), prior, state)
        climb.round()
        draws = np.inf if method == "exact" else _DRAWS_A_TIE * ties
        for stage in range(2, 2 + _MOST_ANCHORS):
            anchor, climb.sums = climb.state, sums(climb.state, draws, stage)
            if climb.sums.draws:
                climb.sums.anchor(anchor.theta, anchor.effects)
            is_near = any(climb.round() for _ in range(_MOST_ROUNDS))
            if not (is_near and climb.sums.draws and _distance(anchor, climb.state) > _FAR):
                break
        else:
            is_near = False
        miss, (cov, noise) = np.inf, np.zeros((2, *(len(theta) + len(kinds),) * 2))
        for _ in range(_MOST_ROUNDS // 5 * is_near):
            report("Computing standard errors")
            cov, noise, miss = climb.uncertainty()
            if miss < 2 * _TOLERANCE:
                break
            climb.round()
        theta, log_sd, effects = climb.state
        values = [part[0] for part in climb.sums.replicates(theta, effects)]
        bound = climb.sums.total(theta, effects)[0] - _divergence(climb.state)
    to_coef = block_diag(regression.to_coef, np.eye(len(kinds)))
    cov, noise = (to_coef @ matrix @ to_coef.T for matrix in (cov, noise))
    found = Estimate(
        method="sample" if climb.sums.draws else "exact",
        coef=to_coef @ np.append(theta, np.exp(log_sd)),
        limits=np.zeros(len(cov)),
        cov=cov,
        robust_cov=cov,
        mc_error=np.sqrt(np.diag(noise)),
        loglik=float(bound),
        loglik_error=float(np.std(values, ddof=1) * len(values) ** 0.5) if values else 0.0,
        converged=bool(miss < 2 * _TOLERANCE),
        draws=climb.sums.draws,
    )
    return found, effects


def _start(exact: ExactSum, starts: np.ndarray, prior: Penalty, seed: int) -> np.ndarray:
    """A fit without effects. Its intercept is held where effects would have room to act."""
    ladder = Ladder(exact, starts, prior, seed)
    ladder.search(None)
    if ladder.peaks[0].theta[0] > -1:
        held = Penalty(100 * np.eye(1, starts.shape[1]), np.array([-100.0]))
        ladder = Ladder(exact, starts, prior.plus(held), seed)
        ladder.search(None)
    return ladder.peaks[0].theta


def _by_degree(sums: EffectSums, state: _State) -> _State:
    """Effects near the logarithm of each node's ties over those expected."""
    slopes = sums.total(state.theta, state.effects)[1][1]
    expected = np.maximum(-2 * slopes.variance, 0) + 1
    mean = np.log(np.maximum(slopes.mean + expected, 0.5) / expected)
    variance = 1 / (expected * np.exp(mean))
    centre = _sum(mean) / mean.shape[1]
    theta = state.theta + np.eye(len(state.theta))[0] * (sums.ends @ centre[:, 0])
    log_sd = np.log(np.maximum(mean.std(axis=1, keepdims=True), 0.3))
    return _State(theta, log_sd, Effects(mean - centre, np.minimum(variance, np.exp(2 * log_sd))))
