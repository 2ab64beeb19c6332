"""One sweep of the sampler: a Hamiltonian move of everything, and then long jumps of single nodes.

All randomness is drawn beforehand, so these are pure functions of arrays.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.models.latent.parameters import Theta
from jaxnet.models.latent.priors import Prior, position_density
from jaxnet.models.latent.sums import Exact, log_likelihood, node_log_likelihoods
from jaxnet.models.latent.tiles import Logit, product, row_sums
from jaxnet.terms.kernels import Array

# A jump to a neighbour lands about this far from it along each axis.
JUMP_SD = 1.5
_ACCEPTANCE = 0.75
_MOST_STEPS = 128


class Target(NamedTuple):
    logit: Logit
    dyads: Exact
    prior: Prior


class Parts(NamedTuple):
    """A value for each coordinate of the Hamiltonian move, in the blocks of its mass matrix.

    `shared` ends with the log of a stretch of the whole space, which lets the scale move in step
    with the intercept. It is redundant, and drawn afresh from its own prior for each move, which
    leaves the posterior as it is (Liu and Wu 1999). Starting it at 0 every time would not.
    """

    positions: Array
    effects: Array
    shared: Array


class Metric(NamedTuple):
    """A square root of the mass matrix, and its inverse. The effects' block is diagonal."""

    root: Parts
    inverse: Parts


class Luck(NamedTuple):
    """The random numbers of one sweep. `gain` is how much it may change the step size."""

    noise: Parts
    stretch: Array  # Standard normal.
    duration: Array
    threshold: Array  # The log of a uniform number.
    gain: Array
    jumps: Jumps


class Jumps(NamedTuple):
    """Each node is offered a place near its `anchor`, or anywhere if that is itself."""

    node: Array
    anchor: Array
    noise: Array
    threshold: Array


class Chain(NamedTuple):
    theta: Theta
    log_step: Array


class Trace(NamedTuple):
    """What a sweep records. `force` is the gradient, from which the masses are learnt."""

    theta: Theta
    loglik: Array
    force: Parts
    acceptance: Array


def _stretch_sd(prior: Prior) -> Array:
    """More than the posterior's own, and small enough for one step size to suit every move."""
    return jnp.minimum(1.5 / jnp.sqrt(prior.present.sum()), 0.25)


def _as_parts(theta: Theta, log_stretch: Array, logit: Logit) -> Parts:
    theta = logit.sheared(theta.stretched(-log_stretch), -theta.coef)
    shared = [theta.coef, *map(jnp.ravel, theta[3:]), log_stretch[None]]
    return Parts(theta.positions, theta.effects, jnp.concatenate(shared))


def _as_theta(parts: Parts, like: Theta, logit: Logit) -> Theta:
    shapes = [like.coef, *like[3:]]
    pieces = jnp.split(parts.shared, np.cumsum([values.size for values in shapes]))
    coef, *rest = (piece.reshape(v.shape) for piece, v in zip(pieces, shapes, strict=False))
    theta = Theta(coef, parts.positions, parts.effects, *rest)
    return logit.sheared(theta.stretched(parts.shared[-1]), coef)


def _times(matrix: Parts, parts: Parts) -> Parts:
    positions = jnp.stack([row_sums(matrix.positions, axis) for axis in parts.positions.T], axis=1)
    return Parts(positions, matrix.effects * parts.effects, product(matrix.shared, parts.shared))


def _plus(parts: Parts, step: Array, change: Parts) -> Parts:
    return jax.tree.map(lambda values, by: values + step * by, parts, change)


def _total(values: Array) -> Array:
    """In float32, a sum over nodes is too coarse to decide a move by."""
    return values.sum(dtype=np.float64)


def _log_prior(theta: Theta, log_stretch: Array, prior: Prior) -> Array:
    stretched = (prior.present.sum() + len(theta.centres)) * theta.positions.shape[1]
    rest = prior.of_hyperparameters(theta) + stretched * log_stretch
    rest -= (log_stretch / _stretch_sd(prior)) ** 2 / 2
    return _total(prior.of_nodes(theta)) + rest


def _hamiltonian(chain: Chain, luck: Luck, metric: Metric, target: Target) -> Trace:
    like, (logit, dyads, prior) = chain.theta, target

    def log_density(parts: Parts) -> Array:
        theta = _as_theta(parts, like, logit)
        return log_likelihood(theta, logit, dyads) + _log_prior(theta, parts.shared[-1], prior)

    def score(parts: Parts, momentum: Parts) -> tuple[Array, Array]:
        """The log-likelihood, and minus the energy."""
        theta = _as_theta(parts, like, logit)
        loglik = _total(node_log_likelihoods(theta, logit, dyads))
        products = jax.tree.map(jnp.multiply, momentum, _times(metric.inverse, momentum))
        kinetic = sum(map(_total, products)) / 2
        return loglik, loglik + _log_prior(theta, parts.shared[-1], prior) - kinetic

    step = jnp.exp(chain.log_step)
    steps = jnp.minimum(jnp.ceil(luck.duration / step), _MOST_STEPS).astype(np.int32)

    def leap(k: Array, carry: tuple[Parts, Parts, Parts]) -> tuple[Parts, Parts, Parts]:
        parts, momentum, first = carry
        parts = _plus(parts, jnp.where(k > 0, step, 0), _times(metric.inverse, momentum))
        force = jax.grad(log_density)(parts)
        kick = jnp.where((k > 0) & (k < steps), step, step / 2)
        return (
            parts,
            _plus(momentum, kick, force),
            jax.lax.cond(k > 0, lambda: first, lambda: force),
        )

    place = _as_parts(like, luck.stretch * _stretch_sd(prior), logit)
    start = place, _times(metric.root, luck.noise)
    *end, force = jax.lax.fori_loop(0, steps + 1, leap, (*start, start[1]))
    both = jax.tree.map(lambda *values: jnp.stack(values), start, tuple(end))
    logliks, scores = jax.lax.map(lambda own: score(*own), both)
    gain = jnp.nan_to_num(scores[1] - scores[0], nan=-np.inf)
    accepted = luck.threshold < gain
    theta = jax.tree.map(lambda *v: jnp.where(accepted, *v), _as_theta(end[0], like, logit), like)
    acceptance = jnp.exp(jnp.minimum(gain, 0)).astype(step.dtype)
    return Trace(theta, logliks[accepted.astype(int)], force, acceptance)


def _jump(theta: Theta, jumps: Jumps, target: Target) -> Theta:
    """Independence proposals: a node cannot walk through a crowd that it is not tied to."""
    logit, dyads, _ = target
    coef, nodes = logit.unpack(theta)
    dim = theta.positions.shape[1]
    variances = jnp.exp(theta.log_variances).max() + jnp.sum(theta.centres**2) / max(
        theta.centres.size, 1
    )

    def offer(axes: Array, jump: Jumps) -> tuple[Array, None]:
        near = axes[:, jump.anchor] + JUMP_SD * jump.noise
        offered = jnp.where(jump.anchor == jump.node, jnp.sqrt(variances) * jump.noise, near)
        both = jnp.stack([axes[:, jump.node], offered])
        rows = nodes.take(jnp.stack([jump.node] * 2))._replace(axes=tuple(both.T))
        counts = dyads.row(jump.node)
        values = logit.row_totals(coef, rows, nodes._replace(axes=tuple(axes)), counts)
        tied = jnp.asarray(counts.ties).sum(axis=0) != 0
        square = sum((both[:, k, None] - axes[k]) ** 2 for k in range(dim))
        nearby = row_sums(tied * jnp.exp(-square / (2 * JUMP_SD**2))) / JUMP_SD**dim
        anywhere = jnp.exp(-(both**2).sum(axis=1) / (2 * variances)) / variances ** (dim / 2)
        scores = values + position_density(theta, both) - jnp.log(nearby + anywhere)
        place = jnp.where(jump.threshold < scores[1] - scores[0], offered, both[0])
        return jax.lax.dynamic_update_index_in_dim(axes, place, jump.node, 1), None

    return theta._replace(positions=jax.lax.scan(offer, theta.positions.T, jumps)[0].T)


def advance(chain: Chain, lucks: Luck, metric: Metric, target: Target) -> tuple[Chain, Any]:
    """A sweep for each of `lucks`."""

    def sweep(chain: Chain, luck: Luck) -> tuple[Chain, Trace]:
        jumped = chain._replace(theta=_jump(chain.theta, luck.jumps, target))
        trace = _hamiltonian(jumped, luck, metric, target)
        log_step = chain.log_step + luck.gain * (trace.acceptance - _ACCEPTANCE)
        return Chain(trace.theta, log_step), trace

    return jax.lax.scan(sweep, chain, lucks)
