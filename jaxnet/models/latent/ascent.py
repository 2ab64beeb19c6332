"""Climb the evidence lower bound, or a density, with optax.

One compiled loop serves the search, "vi", "map", the point estimate and the criterion: `Aim` says
which. Positions carry `SPARE` extra axes, through which nodes can pass each other. Walls on those
axes close during the search, and stay shut after it.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from jaxnet.dyads import runtime
from jaxnet.io.journal import remembered
from jaxnet.models.latent.parameters import Theta
from jaxnet.models.latent.priors import Prior
from jaxnet.models.latent.problem import Problem
from jaxnet.models.latent.sums import Dyads, log_likelihood
from jaxnet.models.latent.tiles import Logit
from jaxnet.terms.kernels import Array

SPARE = 1
# Steps in one call. A sample of slots lasts this long.
CHUNK = 50
# Draws in one call that measures the objective.
_DRAWS, _EXACT_DRAWS = 6, 12


class Guess(NamedTuple):
    """Independent normal laws for the nodes' values, and points for the rest.

    `theta` holds their means. A node has one standard deviation for all axes.
    """

    theta: Theta
    log_sd: Array  # (nodes, 1 + kinds)
    log_stretch: Array  # Of the whole space, which small steps by each node would never find.

    def unstretched(self, xp: Any = jnp) -> Guess:
        return Guess(self.theta.stretched(self.log_stretch, xp), self.log_sd, 0 * self.log_stretch)

    @property
    def mean(self) -> Theta:
        """Without the spare axes."""
        return self.theta._replace(positions=self.theta.positions[:, :-SPARE])

    def at(self, theta: Theta) -> Guess:
        """With this `mean`."""
        positions = np.pad(theta.positions, ((0, 0), (0, SPARE)))
        return self._replace(theta=theta._replace(positions=positions))


class Aim(NamedTuple):
    """Switches, each 0 or 1, for the parts of the objective."""

    noise: float
    node_prior: float
    hyperprior: float


VARIATIONAL = Aim(1.0, 1.0, 1.0)
MODE = Aim(0.0, 1.0, 1.0)
EVIDENCE = Aim(1.0, 1.0, 0.0)
LIKELIHOOD = Aim(0.0, 0.0, 0.0)


class Step(NamedTuple):
    rate: Array
    wall: Array
    shift: Array
    noise: Array


def objective(
    guess: Guess, step: Step, aim: Aim, logit: Logit, dyads: Dyads, prior: Prior
) -> Array:
    """log p − log q at one draw of the nodes' values, or the parts of it that `aim` keeps.

    `guess` may have its spare axes or not.
    """
    theta, axes = guess.unstretched().theta, guess.theta.positions.shape[1]
    sd, dim = aim.noise * jnp.exp(guess.log_sd), theta.centres.shape[1]
    positions = theta.positions + sd[:, :1] * step.noise[:, :axes]
    kept, spare = positions[:, :dim], jnp.clip(positions[:, dim:], -step.wall, step.wall)
    theta = theta._replace(positions=kept, effects=theta.effects + sd[:, 1:] * step.noise[:, axes:])
    total = log_likelihood(
        theta._replace(positions=jnp.hstack([kept, spare])), logit, dyads, step.shift
    )
    precision = jax.lax.stop_gradient(jnp.exp(-theta.log_variances[0]))
    nodes = prior.of_nodes(theta) - precision * (spare**2).sum(axis=1) / 2
    # The entropy is taken at the same draw, which cancels much of the value's noise.
    squares = jnp.hstack([step.noise[:, :dim], step.noise[:, axes:]]) ** 2
    entropy = (squares.sum(axis=1) + squares.shape[1] * math.log(2 * math.pi)) / 2
    entropy += guess.log_sd.sum(axis=1) + (dim - 1) * guess.log_sd[:, 0]
    total += jnp.sum(prior.present * (aim.node_prior * nodes + aim.noise * entropy))
    return total + aim.hyperprior * prior.of_hyperparameters(theta, aim.noise)


def _paces(guess: Guess, aim: Aim) -> Guess:
    """How far each part moves for a rate of 1. An uncertain node takes longer steps."""
    stride = jnp.maximum(aim.noise * jnp.exp(guess.log_sd[:, :1] / 2), 1)
    paces = Guess(Theta(0.3, stride, 0.3, 0.5, 1.0, 0.3, 0.3), 0.1, 0.05)
    return jax.tree.map(lambda pace, values: pace * jnp.ones_like(values), paces, guess)


def _climb(
    guess: Guess, state: Any, steps: Step, aim: Aim, data: Any, scale: Array, optimizer: Any
) -> tuple[Guess, Any]:
    flat, unravel = ravel_pytree(guess)
    paces = ravel_pytree(_paces(guess, aim))[0]
    spare = jax.tree.map(lambda values: np.zeros(values.shape, bool), guess)
    spare.theta.positions[:, -SPARE:] = True
    walled = np.concatenate([values.ravel() for values in jax.tree.leaves(spare)])
    transform = optax.with_extra_args_support(optimizer or _adam())

    def unpacked(flat: Array) -> Guess:
        moved = unravel(flat)
        return moved._replace(
            theta=data[0].sheared(moved.theta, moved.theta.coef - guess.theta.coef)
        )

    def advance(carry: tuple[Array, Any], step: Step) -> tuple[tuple[Array, Any], None]:
        def loss(flat: Array) -> Array:
            return -scale * objective(unpacked(flat), step, aim, *data)

        flat, state = carry
        value, grad = jax.value_and_grad(loss)(flat)
        updates, state = transform.update(grad, state, flat, value=value, grad=grad, value_fn=loss)
        flat += updates if optimizer else updates * paces * step.rate
        return (jnp.where(walled, jnp.clip(flat, -step.wall, step.wall), flat), state), None

    flat, state = jax.lax.scan(advance, (flat, state), steps)[0]
    return unpacked(flat), state


def values(guess: Guess, steps: Step, aim: Aim, data: Any) -> Array:
    return jax.lax.map(lambda step: objective(guess, step, aim, *data), steps)


_compiled_climb = runtime.compiled(_climb, "optimizer", small_steps=True)
_compiled_values = runtime.compiled(values, small_steps=True)


@cache
def _adam() -> Any:
    return optax.adam(1.0, b2=0.99, eps=1e-12)


def inputs(
    problem: Problem, guess: Guess, aim: Aim, rates: Any, walls: Any, rng: np.random.Generator
) -> tuple[Step, Aim, Any]:
    """Fresh randomness for one call. Noise comes in opposite pairs."""
    theta, count = guess.theta, len(rates)
    shape = problem.size, theta.positions.shape[1] + theta.effects.shape[1]
    noise = np.zeros((count, *shape), problem.dtype)
    if aim.noise:
        noise[::2, : problem.n] = rng.standard_normal((count // 2, problem.n, shape[1]), np.float32)
        noise[1::2] = -noise[::2]
    rates, walls = problem.typed((rates, walls))
    steps = Step(rates, walls, rng.integers(1 << 20, size=count, dtype=np.int32), noise)
    spread = aim.noise * np.exp(np.asarray(guess.log_sd)[:, 0])
    positions = np.asarray(theta.positions) * np.exp(np.asarray(guess.log_stretch))
    dyads = problem.dyads_near(positions, spread, rng)
    prior = problem.prior if len(theta.centres) else problem.plain
    aims = Aim(*map(problem.dtype.type, aim))
    return steps, aims, (problem.logit, dyads, prior)


def climb(
    problem: Problem,
    guess: Guess,
    aim: Aim,
    rates: np.ndarray,
    rng: np.random.Generator,
    *,
    walls: Any = 0.0,
    optimizer: Any = None,
    tell: Callable[[float], None] = lambda share: None,
) -> Guess:
    """A step for each of `rates`, whose number is a multiple of `CHUNK`.

    A user's `optimizer` sets its own rates.
    """
    walls = np.broadcast_to(walls, rates.shape)
    flat = np.concatenate([np.ravel(values) for values in jax.tree.leaves(guess)])
    guess, state = problem.typed((guess, (optimizer or _adam()).init(problem.typed(flat))))
    # Per tie, the loss has a gradient of about 1, which is what learning rates assume.
    scale = problem.dtype.type(1 / problem.setup.net.n_edges)

    def run(*arguments: Any) -> tuple[Guess, Any]:
        return jax.device_get(_compiled_climb(*arguments, scale, optimizer))

    for start in range(0, len(rates), CHUNK):
        tell(start / len(rates))
        own = slice(start, start + CHUNK)
        fresh = inputs(problem, guess, aim, rates[own], walls[own], rng)
        chunk, before = partial(run, guess, state, *fresh), (guess, state)
        # The shifts stand for all the randomness. Nothing can stand for a user's optimizer.
        key = "climb", before, aim, fresh[0]._replace(noise=None)
        guess, state = chunk() if optimizer else remembered(key, chunk, before)
        if not np.isfinite(guess.theta.positions).all():
            break
    with np.errstate(over="ignore", invalid="ignore"):  # Callers check for divergence.
        return guess.unstretched(np)


def measure(
    problem: Problem, guess: Guess, aim: Aim, calls: int, rng: np.random.Generator
) -> np.ndarray:
    """Independent estimates of the objective, from `calls` batches of draws."""
    none, guess = np.zeros(_EXACT_DRAWS if problem.exact else _DRAWS), problem.typed(guess)
    batches = [
        _compiled_values(guess, *inputs(problem, guess, aim, none, none, rng)) for _ in range(calls)
    ]
    values = np.array(batches, float).reshape(calls, -1, 2).mean(axis=2)
    # Draws that share a sample of slots are not independent.
    return values.ravel() if problem.exact else values.mean(axis=1)


def mean_and_error(values: Any) -> tuple[float, float]:
    return float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values)))


def cooling(rate: float, steps: int) -> np.ndarray:
    """Rates that rise briefly to `rate`, and then fall to nothing."""
    time = (np.arange(steps) + 0.5) / steps
    return rate * np.minimum(20 * time, 1) * (1 + np.cos(np.pi * time)) / 2
