"""The posterior of a model with independent dyads: by importance sampling, or by NUTS."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
lazy import blackjax
lazy from blackjax.diagnostics import psis_weights
lazy from scipy.stats import multivariate_t

from jaxnet.dyads import runtime
from jaxnet.dyads.observed import Observed
from jaxnet.inference import diagnostics
from jaxnet.inference.densities import DRAWS_COMPARED, Densities, Density
from jaxnet.inference.independent import Estimate, Regression
from jaxnet.inference.priors import Penalty
from jaxnet.io.journal import remembered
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
_GUIDED_STEPS = 3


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
    rng = np.random.default_rng(seed)
    with jax.enable_x64():
        densities = Densities(regression, observed, mode, prior, seed)
        if found := _draw_until_checked(densities, len(mode.coef), method == "mcmc", rng):
            return found
    note = (
        "The posterior is too far from normal to be drawn from a sample of dyads. Use the default "
        "method, with fewer terms or a narrower prior."
    )
    return Posterior(mode.coef[None, None], mode.coef, mode.cov, mode.mc_error, False, note)


def _draw_until_checked(
    densities: Densities, width: int, by_nuts: bool, rng: np.random.Generator
) -> Posterior | None:
    """Start again on better densities whenever the draws go where the present ones are poor."""

    def chosen(white: np.ndarray, target: int, guide: int) -> tuple[int, int] | None:
        if (good := densities.first_good(white, target)) is None:
            return None
        return good, densities.first_guide(white, guide, good) if by_nuts else good

    levels = chosen(_proposals(rng, DRAWS_COMPARED, width)[0], 0, 0)
    while levels is not None:
        target, guide = levels
        stages = (
            _nuts(densities, *levels, rng) if by_nuts else [_importance(densities, target, rng)]
        )
        for found in stages:
            coef = found.draws.reshape(-1, width)
            white = densities.as_white(coef[:: len(coef) // DRAWS_COMPARED])
            levels = chosen(white, target, guide)
            # A poor guide only slows the chains.
            if levels is None or levels[0] != target or (levels[1] > guide and not found.converged):
                break
        else:
            return found
    return None


def _proposals(rng: np.random.Generator, size: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Draws of Student's t and their log-density. Its tails keep the weights bounded."""
    law = multivariate_t(np.zeros(width), df=_DEGREES_OF_FREEDOM + width)
    white = law.rvs(size, rng).reshape(size, width)
    return white, law.logpdf(white)


def _importance(densities: Densities, target: int, rng: np.random.Generator) -> Posterior:
    report("Weighting draws from the Laplace approximation")
    white, log_proposal = _proposals(rng, _PROPOSALS, len(densities[target].mode))
    ratios = densities[target].at(white) - log_proposal
    log_weights, k = jax.jit(psis_weights)(np.where(np.isnan(ratios), -np.inf, ratios))
    weights, coef = np.exp(np.asarray(log_weights)), densities.as_coef(white)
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
def _draw(
    guide: Density,
    target: Density | None,
    start: Array,
    step_size: Array,
    masses: Array,
    seed: Array,
) -> Any:
    """Positions, and the share of steps that diverged.

    NUTS is reversible, so its steps on a cheap `guide` are a proposal that Metropolis' rule
    corrects for `target`, at the cost of one value and no gradient.
    """
    nuts = blackjax.nuts(guide.log, step_size, masses)

    def step(state: Any, key: Array) -> Any:
        state, about = nuts.step(key, state)
        return state, (state.position, about.is_divergent)

    keys = jax.random.split(jax.random.key(seed), _DRAWS_A_ROUND)
    if target is None:
        return jax.lax.scan(step, nuts.init(start), keys)[1]

    def with_gap(state: Any) -> Any:
        return state, target.log(state.position) - state.logdensity

    def corrected_step(old: Any, key: Array) -> Any:
        own = jax.random.split(key, _GUIDED_STEPS + 1)
        moved, (_, diverged) = jax.lax.scan(step, old[0], own[1:])
        new = with_gap(moved)
        is_taken = jnp.log(jax.random.uniform(own[0])) < new[1] - old[1]
        new = jax.tree.map(partial(jnp.where, is_taken), new, old)
        return new, (new[0].position, diverged.mean())

    return jax.lax.scan(corrected_step, with_gap(nuts.init(start)), keys)[1]


def _nuts(
    densities: Densities, target: int, guide: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    """After the first round of draws, and after the last."""

    def chains(kernel: Any, fixed: tuple[Any, ...], like: Any, *inputs: np.ndarray) -> Any:
        inputs = (*inputs, rng.integers(2**31, size=_CHAINS))

        def run() -> Any:
            each = runtime.in_parallel(
                lambda own: jax.device_get(kernel(*fixed, *own)), zip(*inputs, strict=True)
            )
            return jax.tree.map(lambda *parts: np.stack(parts), *each)

        return remembered((kernel.__name__, target, cheap[3:], inputs), run, like)

    report("Tuning the sampler")
    cheap, costly = densities[guide], densities[target] if guide < target else None
    starts = rng.normal(size=(_CHAINS, len(cheap.mode)))
    position, *tuned = chains(_warm_up, (cheap,), (0, 0, 0), starts)
    white, divergent = starts[:, None][:, :0], 0.0
    for rounds in range(1, _MOST_ROUNDS + 1):
        more, diverged = chains(_draw, (cheap, costly), (0, 0), position, *tuned)
        white, position = np.concatenate([white, more], axis=1), more[:, -1]
        divergent, draws = divergent + diverged.sum(), densities.as_coef(white)
        effective, r_hat = diagnostics.effective_size(draws).min(), diagnostics.r_hat(draws).max()
        report("Sampling the posterior", min(effective / (2 * LEAST_EFFECTIVE), 1))
        is_enough = effective >= 2 * LEAST_EFFECTIVE and r_hat <= 1.01
        if is_enough or rounds in (1, _MOST_ROUNDS):
            yield _judged(draws, effective, r_hat, divergent / white[..., 0].size)
        if is_enough:
            return


def _judged(draws: np.ndarray, effective: float, r_hat: float, divergent: float) -> Posterior:
    converged = bool(effective >= LEAST_EFFECTIVE and r_hat <= MOST_R_HAT and divergent <= 0.02)
    note = (
        f"Estimates are posterior means, and SEs are posterior standard deviations, from {_CHAINS} "
        f"chains of {draws.shape[1]:,} draws: effective size at least {effective:,.0f}, R-hat at "
        f"most {r_hat:.3f}, {divergent:.2%} divergent."
    )
    if not converged:
        note += " That is too poor. Try fewer terms, a simpler function or a narrower prior."
    cov = np.atleast_2d(np.cov(draws.reshape(-1, draws.shape[2]).T))
    error = diagnostics.error_of_mean(draws)
    return Posterior(draws, draws.mean(axis=(0, 1)), cov, error, converged, note)
