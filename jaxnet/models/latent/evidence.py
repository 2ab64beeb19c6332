"""The likelihood with positions, effects and cluster labels integrated out, which ranks models.

The variational bound alone gives up a little for every node and axis, and so prefers too few
dimensions. Thermodynamic integration from the variational law to the posterior recovers that.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.models.latent import ascent, variational
from jaxnet.models.latent.ascent import CHUNK, EVIDENCE, Aim, Guess, Step
from jaxnet.models.latent.problem import EXACT_NODES, Problem
from jaxnet.terms.kernels import Array

_RUNS = 4
# Steps in a run: this many over the nodes squared, within the limits.
_BUDGET, _STEPS = 2e8, (300, 2000)
# In variational standard deviations; and the share of the velocity that a step keeps.
_STRIDE, _INERTIA = 0.3, 0.85
# A large count is a wall, off which a step of this stride would fling a node out of the space.
_MOST_FORCE = 10.0
# A value costs as much as a step, and those of neighbouring steps are nearly the same.
_THINNING = 5


class Evidence(NamedTuple):
    value: float
    error: float
    note: str


def _anneal(
    state: tuple[Array, Array], heats: Array, guess: Guess, steps: Step, aim: Aim, data: Any
) -> tuple[tuple[Array, Array], Array]:
    """Langevin dynamics (BAOAB) on q × (p / q)^heat, in the units of q.

    Records log(p / q) in the middle of each `_THINNING` steps.
    """

    def advance(state: tuple[Array, Array], inputs: tuple[Array, Step]) -> tuple[Any, Array]:
        (place, velocity), (heat, step) = state, inputs
        slope = jax.grad(lambda at: ascent.objective(guess, step._replace(noise=at), aim, *data))(
            place
        )
        velocity += _STRIDE * (heat * slope - place).clip(-_MOST_FORCE, _MOST_FORCE)
        stirred = _INERTIA * velocity + (1 - _INERTIA**2) ** 0.5 * step.noise
        return (place + _STRIDE * (velocity + stirred) / 2, stirred), place

    state, places = jax.lax.scan(advance, state, (heats, steps))
    middles = jax.tree.map(lambda v: v[_THINNING // 2 :: _THINNING], steps._replace(noise=places))
    return state, ascent.values(guess, middles, aim, data)


_compiled_anneal = runtime.compiled(_anneal, small_steps=True)


def annealed(problem: Problem, guess: Guess, rng: np.random.Generator) -> float:
    """One estimate, at the coefficients and the nodes' law in `guess`."""
    count = int(np.clip(_BUDGET / problem.n**2, *_STEPS)) // CHUNK * CHUNK
    # The law widens fastest near the posterior, so most steps are taken there.
    edges = 1 - np.linspace(1, 0, count + 1) ** 2
    guess, none = guess._replace(theta=guess.mean), np.zeros(CHUNK)
    steps, *fixed = ascent.inputs(problem, guess, EVIDENCE, none, none, rng)
    state = problem.typed(tuple(rng.standard_normal((2, *steps.noise.shape[1:]))))
    guess, values = problem.typed(guess), []
    for heats in ((edges[1:] + edges[:-1]) / 2).reshape(-1, CHUNK):
        heats, noise = problem.typed((heats, rng.standard_normal(steps.noise.shape, np.float32)))
        state, own = _compiled_anneal(state, heats, guess, steps._replace(noise=noise), *fixed)
        values.append(own)
    return float(np.diff(edges[::_THINNING]) @ np.concatenate(values))


def integrated(problem: Problem, guess: Guess, rng: np.random.Generator) -> Evidence:
    """At the coefficients and the nodes' law that maximise the bound, with no prior on either.

    How it is found depends on the number of nodes alone, so all fits of a network are comparable.
    """
    summit = variational.settle(problem, guess, EVIDENCE, rng, "Scoring the model")
    if problem.n <= EXACT_NODES:
        runs = runtime.in_parallel(lambda r: annealed(problem, summit.guess, r), rng.spawn(_RUNS))
        values, method = np.array(list(runs)), "by annealing"
    else:
        values = ascent.measure(problem, summit.guess, EVIDENCE, 12 if problem.exact else 3, rng)
        method = "a variational lower bound"
    value, error = ascent.mean_and_error(values)
    note = (
        f"AIC and BIC use the log-likelihood with positions integrated out: {value:,.1f} "
        f"({method}, Monte Carlo error {error:,.1f})."
    )
    return Evidence(value, error, note + " It was still rising." * (not summit.converged))


def n_hyperparameters(problem: Problem) -> int:
    """Those of the nodes' law, less the rigid motions that leave it as likely."""
    setup = problem.setup
    clusters, dim = max(setup.clusters, 1), setup.dim
    free = setup.clusters if setup.inner else clusters - 1
    spanned = min(free, dim)
    centres = free * spanned - spanned * (spanned - 1) // 2
    return centres + 2 * clusters - 1 + len(setup.effects)
