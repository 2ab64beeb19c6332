"""Find the best of the posterior's many modes."""

from collections.abc import Callable
from itertools import batched
from typing import NamedTuple

import numpy as np

from jaxnet.dyads import runtime
from jaxnet.io.journal import remembered
from jaxnet.models.latent import alignment, ascent
from jaxnet.models.latent.ascent import SPARE, VARIATIONAL, Guess
from jaxnet.models.latent.parameters import Theta
from jaxnet.models.latent.problem import Problem
from jaxnet.models.latent.starts import first_values, mean_path
from jaxnet.network.padding import padded
from jaxnet.progress import report

# Rounds of smoothing for each start. Short paths say little of distance, and need the most. On long
# ones, much smoothing would fold the sparse edges of the space into its middle.
_SMOOTHINGS = {"short": (100, 30, 100, 10), "long": (0, 3, 1, 10)}
_LONG_PATH = 4.0
_RATE = 0.8
# As many searches as this many dyads' worth of arithmetic allows, up to `_MOST`.
_BUDGET = 1.2e10
_MOST = 8
# Layouts are one if their nodes' laws differ by less than this mean KL divergence.
_SAME = 0.25
_PROBES = 4


class Schedule(NamedTuple):
    """Steps with the spare axes open, while they close, and while the rate falls."""

    free: int
    closing: int
    cooling: int


_THOROUGH, _QUICK = Schedule(100, 300, 200), Schedule(50, 50, 50)


def first_guess(problem: Problem, smoothing: int, rng: np.random.Generator) -> Guess:
    setup, size, kinds = problem.setup, problem.size, len(problem.setup.effects)
    coef, positions = first_values(setup, setup.dim + SPARE, smoothing, rng)
    positions /= setup.length
    theta = Theta(
        np.linalg.solve(problem.to_coef, setup.to_coef @ coef),
        padded(positions, size),
        np.zeros((size, kinds)),
        np.log([np.mean(positions[:, : setup.dim] ** 2)]),
        np.zeros((0, setup.dim)),
        np.zeros(0),
        np.zeros(kinds),
    )
    return Guess(theta, np.full((size, 1 + kinds), np.log(0.3)), np.zeros(()))


def flatten(
    problem: Problem,
    guess: Guess,
    steps: Schedule,
    rng: np.random.Generator,
    share: tuple[int, int],
) -> Guess:
    """Settle with the spare axes open, turn the narrowest directions to them, and close them.

    `share` is which search this is, of how many.
    """

    def tell(begun: float, length: float) -> Callable[[float], None]:
        stage = "Searching for the best layout"
        return lambda done: report(stage, (share[0] + begun + length * done) / share[1])

    rates = _RATE * np.minimum(np.arange(1, steps.free + 1) / 10, 1)
    guess = ascent.climb(problem, guess, VARIATIONAL, rates, rng, walls=1e9, tell=tell(0, 0.2))
    positions = guess.theta.positions[: problem.n]
    positions = positions if problem.setup.inner else positions - positions.mean(axis=0)
    positions = positions @ np.linalg.eigh(positions.T @ positions)[1][:, ::-1]
    guess = guess._replace(theta=guess.theta._replace(positions=padded(positions, problem.size)))
    walls = np.linspace(2 * positions[:, -SPARE].std(), 0, steps.closing)
    walls = np.append(walls, np.zeros(steps.cooling))
    rates = np.append(np.full(steps.closing, _RATE), np.linspace(_RATE, 0, steps.cooling))
    return ascent.climb(problem, guess, VARIATIONAL, rates, rng, walls=walls, tell=tell(0.2, 0.8))


def _are_alike(problem: Problem, one: Guess, other: Guess) -> bool:
    inner, (a, b) = problem.setup.inner, (g.mean.positions[: problem.n] for g in (one, other))
    if not np.isfinite([a, b]).all():
        return False
    a = a if inner else a - a.mean(axis=0)
    gaps = alignment.procrustes({"positions": b}, a, inner)["positions"] - a
    squares = (gaps**2).sum(axis=1) * np.exp(-2 * one.log_sd[: problem.n, 0])
    return bool(squares.mean() / 2 < _SAME)


def _scored(
    problem: Problem, guess: Guess, calls: int, rng: np.random.Generator
) -> tuple[float, Guess]:
    bound = ascent.measure(problem, guess, VARIATIONAL, calls, rng).mean()
    return np.nan_to_num(bound, nan=-np.inf), guess


def search(
    problem: Problem, rng: np.random.Generator, wants_rivals: bool = True
) -> list[tuple[float, Guess]]:
    """Variational fits without clusters, with their evidence lower bounds, best first.

    Unless it `wants_rivals`, a few quick searches are enough if they all end in one layout.
    """
    count = int(np.clip(_BUDGET // (problem.work * sum(_THOROUGH)), 1, _MOST))
    rngs = rng.spawn(count + _PROBES)
    path = mean_path(problem.setup.backbone, rng)
    smoothings = _SMOOTHINGS["long" if path > _LONG_PATH else "short"]

    def run(k: int, steps: Schedule, own: np.random.Generator) -> Guess:
        guess = first_guess(problem, smoothings[k % len(smoothings)], own)
        return flatten(problem, guess, steps, own, (k * (steps == _THOROUGH), count))

    def probe() -> tuple[bool, Guess]:
        found: list[Guess] = []
        for pair in batched(range(_PROBES), 2, strict=True):
            found += runtime.in_parallel(lambda k: run(k, _QUICK, rngs[count + k]), pair)
            if not all(_are_alike(problem, found[0], other) for other in found[1:]):
                return False, found[0]
        return True, found[0]

    def thorough(k: int) -> tuple[float, Guess]:
        return _scored(problem, run(k, _THOROUGH, rngs[k]), 8 if problem.exact else 2, rngs[k])

    def run_all() -> list[tuple[float, Guess]]:
        found = []
        for result in runtime.in_parallel(thorough, range(count)):
            found.append(result)
            report("Searching for the best layout", len(found) / count)
        return sorted(found, key=lambda result: -result[0])

    # Searches in other threads save no steps of their own, but `_BUDGET` keeps them short.
    state, like = rng.bit_generator.state, (0, Guess(Theta(*Theta._fields), 0, 0))
    report("Searching for the best layout", 0)
    if count >= _PROBES and not wants_rivals:
        agreed, guess = remembered(("probe", state), probe, like)
        if agreed:
            return [_scored(problem, guess, 1, rngs[0])]
    return remembered(("search", state), run_all, [like] * count)
