"""Posterior draws for the model of Zheng, Salganik and Gelman (2006).

Respondent i knows a negative binomial number of people in group k, with mean exp(α_i + β_k) and
ω_k times that variance. Given the rest, the α are independent, and so are the β and the ω, so each
set takes its Metropolis steps at once. `excess` is log(ω − 1).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.numerics import log_rising
from jaxnet.inference.diagnostics import effective_size, r_hat
from jaxnet.models.surveys.answers import Answers
from jaxnet.progress import report

CHAINS, DRAWS = 4, 500
THINNINGS = 2, 8, 32
MOST_R_HAT, LEAST_EFFECTIVE = 1.05, 200
_PIECE, _WARM_PIECES = 100, 2
_ALPHA_SCALE, _BETA_SCALE = 0.5, 1.0


class Values(NamedTuple):
    alpha: jax.Array
    beta: jax.Array
    excess: jax.Array


class _Data(NamedTuple):
    counts: jax.Array
    given: jax.Array
    known: jax.Array
    log_share: jax.Array


def log_cells(values: Values, counts: jax.Array) -> jax.Array:
    """The log-probability of each of (group, respondent), but for log(count!)."""
    log_omega, excess = jax.nn.softplus(values.excess)[:, None], values.excess[:, None]
    log_mean = values.alpha + values.beta[:, None]
    r = jnp.exp(values.alpha) * jnp.exp(values.beta[:, None] - excess)
    return log_rising(r, counts) - r * log_omega + counts * (log_mean - log_omega)


def _normal_law(x: jax.Array, scale: float, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A mean and variance given `x`. The prior is flat, and scaled inverse χ² with 1 degree."""
    variance = (scale**2 + ((x - x.mean()) ** 2).sum()) / (noise[1:] ** 2).sum()
    return x.mean() + noise[0] * jnp.sqrt(variance / len(x)), variance


def _sweep(data: _Data, values: Values, cells: jax.Array, steps: Values, key: jax.Array) -> tuple:
    k, n = data.counts.shape
    normal_key, uniform_key = jax.random.split(key)
    ends = np.cumsum([n, k, k, n + 1])
    *jumps, alpha_noise, beta_noise = jnp.split(
        jax.random.normal(normal_key, (2 * n + 3 * k + 2,), jnp.float32), ends
    )
    bars = jnp.split(jnp.log(jax.random.uniform(uniform_key, (n + 2 * k,), jnp.float32)), ends[:2])
    laws = (
        _normal_law(values.alpha, _ALPHA_SCALE, alpha_noise),
        _normal_law(values.beta, _BETA_SCALE, beta_noise),
    )

    def log_prior(part: int, x: jax.Array) -> jax.Array:
        if part == 2:  # 1 / ω is uniform.
            return x - 2 * jax.nn.softplus(x)
        return -((x - laws[part][0]) ** 2) / (2 * laws[part][1])

    accepted = []
    for part, name in enumerate(Values._fields):
        old, axis = values[part], min(part, 1)
        new = old + steps[part] * jumps[part]
        proposed = data.given * log_cells(values._replace(**{name: new}), data.counts)
        gain = (proposed - cells).sum(axis=axis) + log_prior(part, new) - log_prior(part, old)
        accepted.append(jnp.isfinite(gain) & (bars[part] < gain))
        cells = jnp.where(jnp.expand_dims(accepted[-1], axis), proposed, cells)
        values = values._replace(**{name: jnp.where(accepted[-1], new, old)})
    # Only α + β is identified. The known groups' total share of the population sets the scale.
    shift = jnp.log(data.known @ jnp.exp(values.beta)) - data.log_share
    return Values(values.alpha + shift, values.beta - shift, values.excess), cells, accepted


def _piece(
    data: _Data, values: Values, steps: Values, key: jax.Array, thinning: int, rate: float
) -> tuple:
    """Some draws of one chain. Steps are tuned at `rate`, which is 0 after the warm-up."""

    def sweep(_: int, state: tuple) -> tuple:
        values, cells, steps, key = state
        key, own = jax.random.split(key)
        values, cells, accepted = _sweep(data, values, cells, steps, own)
        tuned = (s * jnp.exp(rate * (a - 0.44)) for s, a in zip(steps, accepted, strict=True))
        return values, cells, Values(*(s.astype(jnp.float32) for s in tuned)), key

    def draw(state: tuple, _: None) -> tuple:
        state = jax.lax.fori_loop(0, thinning, sweep, state)
        return state, state[0]

    start = values, data.given * log_cells(values, data.counts), steps, key
    draws: Values
    (values, _, steps, key), draws = jax.lax.scan(draw, start, length=_PIECE)
    return values, steps, key, draws


_compiled_piece = runtime.compiled(_piece, small_steps=True)


class Posterior(NamedTuple):
    """Draws are (chain, draw, ...). The diagnostics are the worst of any quantity reported."""

    draws: Values
    r_hat: float
    effective_size: float

    @property
    def converged(self) -> bool:
        return self.r_hat < MOST_R_HAT and self.effective_size > LEAST_EFFECTIVE


def sample(answers: Answers, seed: int) -> Posterior:
    """The chains run again, for longer, while they disagree."""
    share = np.nansum(answers.sizes) / answers.population
    arrays = answers.counts.T, 1.0 * answers.given.T, 1.0 * answers.known, np.log(share)
    data, rng = _Data(*runtime.cast(arrays, np.float32)), np.random.default_rng(seed)
    states = [_start(answers, share, rng) for _ in range(CHAINS)]

    def advance(thinning: int, rate: float) -> list[Values]:
        def run(state: tuple) -> tuple:
            return jax.block_until_ready(_compiled_piece(data, *state, thinning, rate))

        # Threads that met the function uncompiled would each compile it.
        found = [run(states[0])] if rate else []
        found += runtime.in_parallel(run, states[len(found) :])
        states[:] = [each[:3] for each in found]
        return [each[3] for each in found]

    with jax.enable_x64():
        for thinning in THINNINGS:
            report("Warming up")
            for piece in range(_WARM_PIECES):
                advance(thinning, 0.3 / 5**piece)
            pieces = []
            for done in range(0, DRAWS, _PIECE):
                report("Drawing from the posterior", done / DRAWS)
                pieces.append(jax.tree.map(lambda *x: np.stack(x), *advance(thinning, 0.0)))
            found = _diagnosed(jax.tree.map(lambda *x: np.concatenate(x, axis=1), *pieces))
            if found.converged:
                break
    return found


def _start(answers: Answers, share: float, rng: np.random.Generator) -> tuple:
    """Scattered about moment estimates, with steps of about the posterior's width."""
    totals, each = answers.counts.sum(axis=0) + 0.5, answers.counts.sum(axis=1) + 1
    rates = totals / answers.given.sum(axis=0)
    beta = np.log(rates * share / rates[answers.known].sum())
    alpha = np.log(each / (answers.given @ rates + 1) * rates[answers.known].sum() / share)
    steps = 3 / np.sqrt(each + 2), 3 / np.sqrt(totals), 8 / np.sqrt(totals + 10)
    centres = alpha, beta, 0 * beta
    values = [x + s * rng.normal(size=len(x)) for x, s in zip(centres, steps, strict=True)]
    floats = runtime.cast((Values(*values), Values(*steps)), np.float32)
    return *floats, jax.random.key(int(rng.integers(2**31)))


def _diagnosed(draws: Values) -> Posterior:
    alpha = np.asarray(draws.alpha)
    some_degrees = alpha[:, :, :: 1 + alpha.shape[2] // 50]
    spread = alpha.std(axis=2, keepdims=True)
    watched = np.concatenate([draws.beta, draws.excess, spread, some_degrees], axis=2, dtype=float)
    return Posterior(draws, float(r_hat(watched).max()), float(effective_size(watched).min()))
