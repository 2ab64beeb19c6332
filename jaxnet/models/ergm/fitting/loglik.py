"""The log-likelihood, by path sampling from a model whose dyads are independent.

Along a path eta(t), its derivative is eta'(t) × (observed − expected statistics). That is smooth, so
a few Gauss-Legendre points integrate it. A short run at each point measures the noise there, and
the rest of the effort goes where it reduces the error most.
"""

import math
from collections.abc import Sequence

import jax
import numpy as np

from jaxnet.dyads.exact import ExactSum
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.pairs import Observed
from jaxnet.inference.diagnostics import error_of_mean
from jaxnet.models.ergm.chains.chains import Chains
from jaxnet.models.ergm.chains.sampling import CHEAP, Run, sweep
from jaxnet.models.ergm.fitting.problem import Problem
from jaxnet.models.ergm.fitting.pseudo import Logistic
from jaxnet.models.ergm.independent import Logit
from jaxnet.models.ergm.parameters import FORBIDDING
from jaxnet.progress import report

TARGET_ERROR = 0.3
LEAST_ERROR = 0.01
# The work for a given error grows with the square of the network's size, so it has this cap.
_MOST_SWEEPS = 6_000
_MOST_PAIRS_TO_SUM = 1e10
# The chance that a bound on degree matters at the start of the path.
_NEGLIGIBLE = 0.003


def log_likelihood(
    problem: Problem, coef: np.ndarray, chains: Sequence[Chains], times: Sequence[float]
) -> tuple[float, float]:
    """The value and its Monte Carlo error. `chains` are warm at `coef`, with autocorrelation
    `times`: the free ones, then any that impute unobserved dyads."""
    report("Estimating the log-likelihood", 0)
    end = problem.spec.parameters.natural(coef)
    start = _start(problem)
    # A count that is forbidden at the end vanishes at once, so its column sets out slowly.
    powers = np.where(np.abs(end - start) > FORBIDDING / 2, 4, 1)
    is_hard = problem.spec.most_degrees is not None or powers.max() > 1
    places, weights = _rule(16 if is_hard else 6 if problem.spec.net.n_edges < 3_000 else 8)
    base, base_error = _independent(problem, start)

    runs: list[Run] = []
    for sign, own, time in zip((-1, 1), chains, times, strict=False):
        own.most_ties = np.inf
        for place, weight in zip(places, weights, strict=True):
            velocity = sign * weight * (end - start) * powers * place ** (powers - 1)
            eta = start + (end - start) * place**powers
            runs.append(Run(own, eta, time, velocity[:, None], burn_in=3).extend(12))
            time = max(min(runs[-1].time, time), time / 3)

    for share in (0.1, 0.4, 1):
        report("Estimating the log-likelihood", share)
        # Neyman's allocation, in proposals.
        noises = np.array([_terms(run).std() * run.time**0.5 for run in runs])
        effort = np.clip((noises.sum() / TARGET_ERROR) ** 2, 2 * CHEAP, _most_effort(problem))
        effort = min(effort, (noises.sum() / LEAST_ERROR) ** 2)
        for run, noise in zip(runs, noises, strict=True):
            wanted = share * effort * noise / max(noises.sum(), 1e-300) / run.time
            if wanted > 1.1 * run.effective:
                run.extend(wanted)
    value = base + sum(_terms(run).mean() for run in runs)
    return float(value), math.hypot(base_error, *(error_of_mean(_terms(run)) for run in runs))


def _most_effort(problem: Problem) -> float:
    one_sweep = sweep(problem.spec.net)
    return max(2 * CHEAP, min(_MOST_SWEEPS * one_sweep, max(1e8, 500 * one_sweep)))


def _terms(run: Run) -> np.ndarray:
    return run.draws @ run.watched[:, 0]


def _rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points from 1 down to 0, closer together near 1 where dependence sets in, and weights."""
    roots, weights = np.polynomial.legendre.leggauss(count)
    gaps = (roots + 1) / 2
    return 1 - gaps**2, weights * gaps


def _start(problem: Problem) -> np.ndarray:
    """Natural parameters without dependence, at which no bound on degree is felt."""
    spec, rows = problem.spec, problem.rows
    start = spec.parameters.natural(problem.independent.coef)
    start[spec.changes.design.width :] = 0
    if spec.most_degrees is not None:
        odds = np.exp(np.minimum(rows.x @ start, 30))
        if spec.pool.n_unobserved:  # A single imputed tie might break the bound.
            log_chance, ties = np.log(odds.max() * spec.pool.n_dyads), 1
        else:
            ties = int(spec.most_degrees.min()) + 1
            log_degrees = np.log(rows.by_node(odds) + 1e-300)
            log_chance = np.logaddexp.reduce(ties * log_degrees) - math.lgamma(ties + 1)
        start[0] -= max(log_chance - np.log(_NEGLIGIBLE), 0) / ties
    return start


def _independent(problem: Problem, eta: np.ndarray) -> tuple[float, float]:
    spec, rows = problem.spec, problem.rows
    if not rows.is_exact and spec.pool.is_whole and spec.pool.n_dyads <= _MOST_PAIRS_TO_SUM:
        model, observed = Logit.of(spec), Observed(spec.net)
        with jax.enable_x64():
            exact = ExactSum(model, observed, Lists(model, observed.n_pairs))
            return exact.value(eta[: spec.changes.design.width]), 0.0
    each = Logistic.of(rows, eta, bounded=False).log_prob
    return float(rows.weight @ each), float(rows.sampling_variance(each[:, None])[0, 0] ** 0.5)
