"""The posterior of a model with independent dyads: by importance sampling, or by NUTS.

Both work in coordinates in which the Laplace approximation is a standard normal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
lazy import blackjax
lazy from blackjax.diagnostics import psis_weights
lazy from scipy.stats import multivariate_t

from jaxnet.dyads import runtime
from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.exact import ExactSum
from jaxnet.dyads.listed import ListedSum, Lists
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.pairs import Pairs
from jaxnet.dyads.sample import Sample
from jaxnet.inference import diagnostics
from jaxnet.inference.independent import Estimate, Regression
from jaxnet.inference.newton import evaluate
from jaxnet.inference.priors import Penalty
from jaxnet.io.journal import remembered
from jaxnet.network.padding import bucket
from jaxnet.progress import report
from jaxnet.terms.kernels import Array

METHODS = ("importance", "mcmc")
MOST_PARETO_K = 0.7
MOST_R_HAT = 1.02
LEAST_EFFECTIVE = 400

_CHAINS = 4
_WARM_UP = 200
_DRAWS_A_ROUND = 250
_MOST_ROUNDS = 16
_PROPOSALS = 4000
_DEGREES_OF_FREEDOM = 10
_SAMPLE_SIZES = (2**13, 2**15, 2**17, 2**19)
# Two samples of dyads must agree on the log-density of the draws to this standard deviation.
_AGREEMENT = 0.15
# In standard deviations beyond a typical draw. Left to grow, the quadratic could outweigh the sum.
_REACH = 6


class Density(NamedTuple):
    """A sum over `pairs`, with a quadratic that makes up what they miss near the mode."""

    model: DyadModel
    pairs: Pairs
    penalty: Penalty
    mode: Array
    root: Array
    slope: Array
    bend: Array

    def log(self, white: Array) -> Array:
        offset = self.root @ white
        i, j, weight, ties = self.pairs
        each = self.model.pair_log_likelihood(self.mode + offset, i, j, ties)
        reach = np.sqrt(len(white)) + _REACH
        near = offset * reach / jnp.sqrt(jnp.maximum(white @ white, reach**2))
        rest = near @ (self.slope + self.bend @ near / 2)
        return jnp.sum(weight * each) + rest - self.penalty.value(self.mode + offset)


@dataclass(frozen=True)
class Posterior:
    """`draws` are (chain, draw, coefficient), on the user's scale."""

    draws: np.ndarray
    mean: np.ndarray
    cov: np.ndarray
    mc_error: np.ndarray
    converged: bool
    note: str
    pareto_k: float = np.nan


def posterior(
    regression: Regression,
    observed: Observed,
    mode: Estimate,
    prior: Penalty,
    method: str,
    seed: int,
) -> Posterior:
    sample = _importance if method == "importance" else _nuts
    rng = np.random.default_rng(seed)
    with jax.enable_x64():
        white = _proposals(rng, 100, len(mode.coef))[0]
        for density, check in _densities(regression, observed, mode, prior, seed):
            if check is None or _agree(density, check, white):
                found = sample(density, regression.to_coef, rng)
                thetas = regression.theta(found.draws.reshape(-1, len(mode.coef))[::10].T).T
                white = np.linalg.solve(density.root, (thetas - density.mode).T).T[:100]
                if check is None or not found.converged or _agree(density, check, white):
                    return found
    note = (
        "The posterior is too far from normal to be drawn from a sample of dyads. Use the default "
        "method, with fewer terms or a narrower prior."
    )
    return Posterior(mode.coef[None, None], mode.coef, mode.cov, mode.mc_error, False, note)


def _densities(
    regression: Regression, observed: Observed, mode: Estimate, prior: Penalty, seed: int
) -> Iterator[tuple[Density, Density | None]]:
    """Ever better densities, each with an independent one to check it, until one is exact."""
    exact = ExactSum(regression.model, observed, Lists(regression.model, observed.n_pairs))
    theta, backward = regression.theta(mode.coef), np.linalg.inv(regression.to_coef)
    cov = backward @ mode.cov @ backward.T

    def density(pairs: Pairs, size: int, is_exact: bool) -> Density:
        slope, bend = np.zeros_like(theta), np.zeros_like(cov)
        if not is_exact:
            own = evaluate(ListedSum(exact.lists, pairs), theta, prior)
            slope, bend = -own.gradient, own.information - np.linalg.inv(cov)
        parts = pairs.padded(size), prior, theta, np.linalg.cholesky(cov), slope, bend
        return Density(exact.lists.model, *runtime.cast(parts, np.float64))

    envelope = None
    for size in _SAMPLE_SIZES:
        if not exact.tiled and exact.listed.size <= 4 * size:
            yield density(exact.listed, bucket(exact.listed.size, steps=4), True), None
            return
        envelope = envelope or Envelope(regression.model, theta, observed.members, certain=False)
        samples = (
            Sample(envelope, observed, size // 2, 1, [seed, size, k], size // 2) for k in range(2)
        )
        lists = [sample.listed() for sample in samples]
        room = bucket(max(pairs.size for pairs in lists), steps=4)
        yield density(lists[0], room, False), density(lists[1], room, False)


@partial(runtime.compiled, small_steps=True)
def _log_densities(density: Density, white: Array) -> Array:
    return jax.lax.map(density.log, white)


def _agree(one: Density, other: Density, white: np.ndarray) -> bool:
    values = [runtime.map_rows(_log_densities, (each,), white, 100) for each in (one, other)]
    return bool(np.std(values[0] - values[1]) <= _AGREEMENT)


def _proposals(rng: np.random.Generator, size: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Draws of Student's t and their log-density. Its tails keep the weights bounded."""
    law = multivariate_t(np.zeros(width), df=_DEGREES_OF_FREEDOM + width)
    white = law.rvs(size, rng).reshape(size, width)
    return white, law.logpdf(white)


def _as_coef(density: Density, to_coef: np.ndarray, white: np.ndarray) -> np.ndarray:
    return (np.asarray(density.mode) + white @ np.asarray(density.root).T) @ to_coef.T


def _importance(density: Density, to_coef: np.ndarray, rng: np.random.Generator) -> Posterior:
    report("Weighting draws from the Laplace approximation")
    white, log_proposal = _proposals(rng, _PROPOSALS, len(to_coef))
    ratios = runtime.map_rows(_log_densities, (density,), white, 100) - log_proposal
    log_weights, k = jax.jit(psis_weights)(np.where(np.isnan(ratios), -np.inf, ratios))
    weights, coef = np.exp(np.asarray(log_weights)), _as_coef(density, to_coef, white)
    mean, effective = weights @ coef, 1 / np.sum(weights**2)
    converged = bool(k <= MOST_PARETO_K and effective >= LEAST_EFFECTIVE)
    note = (
        f"Estimates are posterior means, and SEs are posterior standard deviations, from "
        f"{_PROPOSALS:,} weighted draws around the mode: Pareto k {k:.2f}, effective size "
        f"{effective:,.0f}."
    )
    if not converged:
        note += (
            f" That needs k up to {MOST_PARETO_K} and a size from {LEAST_EFFECTIVE}: the posterior "
            "is far from normal. Use method='mcmc'."
        )
    draws = coef[rng.choice(_PROPOSALS, (_CHAINS, _DRAWS_A_ROUND), p=weights / weights.sum())]
    cov = (coef - mean).T * weights @ (coef - mean)
    error = np.sqrt(weights**2 @ (coef - mean) ** 2)
    return Posterior(draws, mean, cov, error, converged, note, float(k))


@partial(runtime.compiled, small_steps=True, long_loops=True)
def _warm_up(density: Density, start: Array, seed: Array) -> Any:
    adaptation = blackjax.window_adaptation(
        blackjax.nuts, density.log, is_mass_matrix_diagonal=False, target_acceptance_rate=0.9
    )
    (state, tuned), _ = adaptation.run(jax.random.key(seed), start, _WARM_UP)
    return state.position, tuned["step_size"], tuned["inverse_mass_matrix"]


@partial(runtime.compiled, small_steps=True, long_loops=True)
def _draw(density: Density, start: Array, step_size: Array, masses: Array, seed: Array) -> Any:
    nuts = blackjax.nuts(density.log, step_size, masses)

    def step(state: Any, key: Array) -> Any:
        state, about = nuts.step(key, state)
        return state, (state.position, about.is_divergent)

    keys = jax.random.split(jax.random.key(seed), _DRAWS_A_ROUND)
    return jax.lax.scan(step, nuts.init(start), keys)[1]


def _nuts(density: Density, to_coef: np.ndarray, rng: np.random.Generator) -> Posterior:
    def chains(kernel: Any, like: Any, *inputs: np.ndarray) -> Any:
        inputs = (*inputs, rng.integers(2**31, size=_CHAINS))

        def run() -> Any:
            each = runtime.in_parallel(
                lambda own: jax.device_get(kernel(density, *own)), zip(*inputs, strict=True)
            )
            return jax.tree.map(lambda *parts: np.stack(parts), *each)

        return remembered((kernel.__name__, density[3:], inputs), run, like)

    report("Tuning the sampler")
    position, *tuned = chains(_warm_up, (0, 0, 0), rng.normal(size=(_CHAINS, len(to_coef))))
    white, divergent = np.zeros((_CHAINS, 0, len(to_coef))), 0
    for rounds in count(1):
        more, diverged = chains(_draw, (0, 0), position, *tuned)
        white, position = np.concatenate([white, more], axis=1), more[:, -1]
        divergent, draws = divergent + int(diverged.sum()), _as_coef(density, to_coef, white)
        effective, r_hat = diagnostics.effective_size(draws).min(), diagnostics.r_hat(draws).max()
        report("Sampling the posterior", min(effective / (2 * LEAST_EFFECTIVE), 1))
        if (effective >= 2 * LEAST_EFFECTIVE and r_hat <= 1.01) or rounds == _MOST_ROUNDS:
            break
    is_smooth = divergent <= 0.02 * white[..., 0].size
    converged = bool(effective >= LEAST_EFFECTIVE and r_hat <= MOST_R_HAT and is_smooth)
    note = (
        f"Estimates are posterior means, and SEs are posterior standard deviations, from {_CHAINS} "
        f"chains of {white.shape[1]:,} draws: effective size at least {effective:,.0f}, R-hat at "
        f"most {r_hat:.3f}, {divergent:,} divergent."
    )
    if not converged:
        note += " That is too poor. Try fewer terms, a simpler function or a narrower prior."
    cov = np.atleast_2d(np.cov(draws.reshape(-1, len(to_coef)).T))
    error = diagnostics.error_of_mean(draws)
    return Posterior(draws, draws.mean(axis=(0, 1)), cov, error, converged, note)
