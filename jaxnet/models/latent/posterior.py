"""Draw from the posterior until the chains agree or their budget ends."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxnet.inference.diagnostics import effective_size, r_hat
from jaxnet.models.latent.chains import BLOCK, WARM_UP, Sampler
from jaxnet.models.latent.parameters import Theta, Values
from jaxnet.models.latent.problem import Problem
from jaxnet.progress import report

MOST_R_HAT = 1.05
# For each coefficient and the median pair of nodes; and for the log-likelihood and the variances.
LEAST_SIZE, LEAST_OTHER_SIZE = 400, 100
_PAIRS = 200
# In sweeps of all chains times `Problem.work`: what is spent in any case, and at most.
_CHEAP, _BUDGET = 1.6e8, 6e9
_LEAST_BUDGET, _MOST_BUDGET = 1000, 20_000
_MOST_KEPT_VALUES = 16_000_000


class Posterior(NamedTuple):
    """`draws` are arrays of (chain, draw, ...), with "loglik" among them."""

    draws: Values
    converged: bool
    note: str


class _Health(NamedTuple):
    """Effective sizes and R-hats, each by what it describes."""

    sizes: dict[str, float]
    r_hats: dict[str, float]

    @property
    def share(self) -> float:
        """How much of the needed effective size the chains have."""
        least = {"the log-likelihood and variances": LEAST_OTHER_SIZE}
        return min(size / least.get(name, LEAST_SIZE) for name, size in self.sizes.items())

    @property
    def good(self) -> bool:
        return self.share >= 1 and all(value < MOST_R_HAT for value in self.r_hats.values())


def closeness(positions: np.ndarray, pairs: np.ndarray, inner: bool) -> np.ndarray:
    """The distance or inner product of some pairs, which no rigid motion changes."""
    a, b = (positions[..., end, :] for end in pairs)
    return (a * b).sum(axis=-1) if inner else np.linalg.norm(a - b, axis=-1)


def _health(draws: Values, pairs: np.ndarray, inner: bool) -> _Health:
    shape = *draws["loglik"].shape, -1
    variances = [np.sort(v.reshape(shape)) for name, v in draws.items() if name.endswith(".var")]
    others = np.dstack([draws["loglik"], *map(np.log, variances)])
    gaps = closeness(draws["positions"], pairs, inner).astype(float)
    worst = {"the coefficients": draws["coef"], "the log-likelihood and variances": others}
    sizes = {name: effective_size(values).min() for name, values in worst.items()}
    r_hats = {name: r_hat(values).max() for name, values in worst.items()}
    sizes["the median pair of nodes"] = np.median(effective_size(gaps))
    r_hats["the median pair of nodes"] = np.median(r_hat(gaps))
    return _Health(sizes, r_hats)


def sample(
    problem: Problem, starts: Sequence[Theta], budget: int | None, rng: np.random.Generator
) -> Posterior:
    setup, cost = problem.setup, problem.work * len(starts)
    budget = budget or int(np.clip(_BUDGET // cost, _LEAST_BUDGET, _MOST_BUDGET))
    budget = budget // BLOCK * BLOCK
    pairs = rng.permutation(setup.typical_dyads(), axis=1)[:, :_PAIRS]
    most_kept = max(_MOST_KEPT_VALUES // (len(starts) * problem.n * (setup.dim + 1)), 16 * BLOCK)
    sampler = Sampler(problem, starts, rng)
    sampler.warm_up()
    blocks: list[Values] = []
    sweeps, thinning, share = 0, 1, 0.0
    due = max(int(_CHEAP // cost), 4 * BLOCK)
    while True:
        while sweeps < min(due, budget):
            report("Sampling the posterior", max(share, sweeps / budget))
            trace = sampler.advance()
            block = problem.named(trace.theta) | {"loglik": trace.loglik}
            first = -sweeps % thinning
            blocks.append({name: values[:, first::thinning] for name, values in block.items()})
            sweeps += BLOCK
        draws = {name: np.concatenate([own[name] for own in blocks], axis=1) for name in blocks[0]}
        while draws["loglik"].shape[1] > most_kept:
            draws = {name: values[:, ::2].copy() for name, values in draws.items()}
            thinning *= 2
        blocks, health = [draws], _health(draws, pairs, setup.inner)
        if health.good or sweeps >= budget:
            break
        share, due = min(health.share, 0.95), sweeps + max(2 * BLOCK, sweeps // 5)
    apart = np.mean(r_hat(closeness(draws["positions"], pairs, setup.inner)) > 1.1)
    return Posterior(draws, health.good, _note(health, len(starts), sweeps, budget, float(apart)))


def _note(health: _Health, chains: int, sweeps: int, budget: int, apart: float) -> str:
    figures = "; ".join(
        f"{size:,.0f} and {health.r_hats[name]:.3f} for {name}"
        for name, size in health.sizes.items()
    )
    if health.good:
        note = f"The {chains} chains agreed after {WARM_UP} + {sweeps:,} sweeps each"
        note += f", within a budget of {budget:,}."
    else:
        note = f"The {chains} chains' budget of {budget:,} sweeps each ended before they agreed."
    note += f" Effective size and R-hat are {figures}."
    if not health.good:
        note += (
            f" They need sizes of {LEAST_SIZE} ({LEAST_OTHER_SIZE} for the log-likelihood and "
            f"variances) and R-hat below {MOST_R_HAT}."
        )
    elif apart >= 0.02:
        note += f" For {apart:.0%} of pairs R-hat is above 1.1: some nodes have several places."
    return note
