"""The one set of values whose tie probabilities are nearest a fit's, and its likelihood."""

from collections.abc import Iterable
from dataclasses import replace

import jax
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.models.latent import ascent, partners, predictive
from jaxnet.models.latent.ascent import LIKELIHOOD, Guess
from jaxnet.models.latent.parameters import Theta, Values
from jaxnet.models.latent.problem import Problem
from jaxnet.models.latent.sums import Dyads, Exact, Sampled, log_likelihood, node_log_likelihoods
from jaxnet.models.latent.tiles import Logit
from jaxnet.terms.kernels import Array

_MOST_VISITS = 3e9


def nearest(
    problem: Problem, guess: Guess, state: predictive.State, rng: np.random.Generator
) -> Theta:
    """Maximum likelihood, with the dyads' means as data (Shortreed et al. 2006).

    A family keeps the spread of `guess`. A large network keeps its mean positions, and only its
    intercept is matched.
    """
    if not problem.exact:
        return _with_matched_intercept(problem, guess.mean, rng)
    means = _means(problem, predictive.batches(state, rng))
    dyads = Exact.expected(problem.setup.net, means, problem.logit.directions)
    smooth = replace(problem, dyads=problem.cast(dyads))
    return ascent.climb(smooth, guess, LIKELIHOOD, ascent.cooling(0.3, 200), rng).mean


def _means(problem: Problem, draws: Iterable[Values]) -> np.ndarray:
    """As a matrix, with padding. If it is symmetric, only its band is computed."""
    assert isinstance(problem.dyads, Exact)
    nodes, after = np.arange(problem.size), np.asarray(problem.dyads.ring.after)
    strips = nodes.reshape(len(after), -1)
    i, j = strips[:, :, None], nodes
    if problem.logit.symmetric:
        j = strips[after].reshape(len(after), 1, -1)
    rows, columns = np.minimum(i, problem.n - 1), np.minimum(j, problem.n - 1)
    found = predictive.means(problem.setup, draws, rows, columns, problem.dtype)
    means = np.zeros((problem.size, problem.size))
    means[j, i] = found
    means[i, j] = found
    return means


@runtime.compiled
def _slope(theta: Theta, logit: Logit, dyads: Dyads) -> Array:
    return jax.grad(log_likelihood)(theta, logit, dyads).coef


def _with_matched_intercept(problem: Problem, theta: Theta, rng: np.random.Generator) -> Theta:
    """The intercept's score is the observed number of ties less the expected.

    With values, each dyad counts by its information.
    """
    along, ties = problem.intercept, problem.setup.total_information(theta.coef)
    dyads = problem.dyads_near(theta.positions, np.zeros(problem.size), rng)
    for _ in range(6):
        expected = ties - np.asarray(_slope(problem.cast(theta), problem.logit, dyads)) @ along
        theta = theta._replace(coef=theta.coef + along * np.log(ties / max(expected, 1e-3 * ties)))
    return theta


_shares = runtime.compiled(node_log_likelihoods, small_steps=True)


def conditional_loglik(
    problem: Problem, guess: Guess, rng: np.random.Generator
) -> tuple[float, float]:
    """At `guess.mean`, with its Monte Carlo error, which is 0 where all dyads can be visited."""
    dyads, height = problem.dyads, 1
    if problem.logit.directions * problem.n**2 > _MOST_VISITS:
        return ascent.mean_and_error(ascent.measure(problem, guess, LIKELIHOOD, 4, rng))
    if isinstance(dyads, Sampled):
        height = partners.cell_size(problem.n)
        dyads = problem.cast(dyads.meeting(partners.everyone(problem.size, height)))
    theta = problem.cast(guess.mean)
    shares = (_shares(theta, problem.logit, dyads, np.int32(shift)) for shift in range(height))
    return float(np.mean([np.asarray(own).sum(dtype=float) for own in shares])), 0.0
