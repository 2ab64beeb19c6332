"""Finish a search's best layout: give it clusters, and climb until it settles."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.cluster.vq import kmeans, vq

from jaxnet.models.latent import ascent
from jaxnet.models.latent.ascent import Aim, Guess
from jaxnet.models.latent.problem import Problem
from jaxnet.progress import report

_STEPS = 200
_RATE = 0.25
_MOST_ROUNDS = 12
# A round that gains less than this share of the objective, beyond its noise, is the last.
_TOLERANCE = 2e-3
_MOST_CLUSTERED = 10_000


class Summit(NamedTuple):
    guess: Guess
    value: float
    converged: bool


def with_clusters(problem: Problem, guess: Guess, rng: np.random.Generator) -> Guess:
    """Start the mixture from the best of many k-means partitions."""
    if not (count := problem.setup.clusters):
        return guess
    points = rng.permutation(guess.mean.positions[: problem.n].astype(float))[:_MOST_CLUSTERED]
    centres = kmeans(points, count, iter=40, rng=rng)[0]
    centres = np.concatenate([centres, points[: count - len(centres)]])
    labels, gaps = vq(points, centres)
    sizes = np.bincount(labels, minlength=count) + 1
    squares = np.bincount(labels, gaps**2, count) + np.mean(gaps**2)
    blur = np.median(np.exp(2 * guess.log_sd[: problem.n, 0]))
    variances = squares / (sizes * problem.setup.dim) + blur
    weights = sizes / sizes.mean() * float(problem.prior.concentration)
    mixture = {"log_variances": np.log(variances), "log_weights": np.log(weights)}
    return guess._replace(theta=guess.theta._replace(centres=centres, **mixture))


def settle(
    problem: Problem,
    guess: Guess,
    aim: Aim,
    rng: np.random.Generator,
    stage: str,
    optimizer: Any = None,
) -> Summit:
    """Climb in rounds until one gains next to nothing."""
    rates, seed = ascent.cooling(_RATE, _STEPS), rng.integers(2**62)

    def measure(guess: Guess) -> np.ndarray:
        """Always at the same draws, so that few of them show a gain."""
        return ascent.measure(problem, guess, aim, 3, np.random.default_rng(seed))

    values = measure(guess)
    for _ in range(_MOST_ROUNDS):
        guess = ascent.climb(
            problem, guess, aim, rates, rng, optimizer=optimizer, tell=lambda s: report(stage, s)
        )
        before, values = values, measure(guess)
        if not np.isfinite(values).all():
            break
        gain, error = ascent.mean_and_error(values - before)
        if abs(gain) < _TOLERANCE * (abs(values.mean()) + 10) + 2 * error:
            return Summit(guess, float(values.mean()), True)
    return Summit(guess, float(values.mean()), False)
