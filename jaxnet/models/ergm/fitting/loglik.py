"""The log-likelihood, by path sampling from a model whose dyads are independent.

Along a path eta(t), its derivative is eta'(t) × (observed − expected statistics). That is smooth,
so a few Gauss-Legendre points integrate it. A short run at each point measures the noise there, and
the rest of the effort goes where it reduces the error most.
"""

import math
from collections.abc import Sequence

import jax
import numpy as np

from jaxnet.dyads.exact import ExactSum
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.observed import Observed
from jaxnet.inference.diagnostics import error_of_mean
from jaxnet.models.ergm.chains.sampling import CHEAP, Run, sweep
from jaxnet.models.ergm.fitting.problem import Problem
from jaxnet.models.ergm.fitting.pseudo import Logistic
from jaxnet.models.ergm.independent import Logit
from jaxnet.models.ergm.parameters import FORBIDDING
from jaxnet.progress import report

TARGET_ERROR = 0.25
LEAST_ERROR = 0.01
# The work for a given error grows with the square of the network's size, so it stops at the
# larger of these.
_MOST_PROPOSALS = 1e8
_MOST_SWEEPS = 1_000
_MOST_PAIRS_TO_SUM = 1e10
# The chance that a bound on degree matters at the start of the path.
_NEGLIGIBLE = 0.003


def log_likelihood(problem: Problem, coef: np.ndarray, near: Sequence[Run]) -> tuple[float, float]:
    """The value and its Monte Carlo error. `near` has runs at about `coef`: of the free chains,
    then of any that impute unobserved dyads."""
    report("Estimating the log-likelihood", 0)
    end = problem.spec.parameters.natural(coef)
    start = _start(problem)
    is_covariate = np.arange(len(end)) < problem.spec.changes.design.width
    # A count that is forbidden at the end vanishes at once, so its column sets out slowly.
    is_forbidden = ~is_covariate & (np.abs(end) > FORBIDDING / 2)
    powers = np.select(
        [is_forbidden, is_covariate], [4, _bend(near[0], end - start, is_covariate)], 1
    )
    is_hard = problem.spec.most_degrees is not None or is_forbidden.any()
    places, weights = _rule(16 if is_hard else 6 if problem.spec.net.n_edges < 3_000 else 8)
    base, base_error = _independent(problem, start)

    runs: list[Run] = []
    for sign, warm in zip((-1, 1), near, strict=False):
        own, time = warm.chains, warm.time
        own.position, own.most_ties = warm.position, np.inf
        for place, weight in zip(places, weights, strict=True):
            velocity = sign * weight * (end - start) * powers * place ** (powers - 1)
            eta = start + (end - start) * place**powers
            runs.append(Run(own, eta, time, velocity[:, None], burn_in=3).extend(12))
            time = max(min(runs[-1].time, time), time / 3)

    for share in (0.1, 0.4, 1):
        report("Estimating the log-likelihood", share)
        # Neyman's allocation, in proposals.
        noises = np.array([_terms(run).std() * run.time**0.5 for run in runs])
        most = max(_MOST_PROPOSALS, _MOST_SWEEPS * sweep(problem.spec.net))
        effort = np.clip((noises.sum() / TARGET_ERROR) ** 2, 2 * CHEAP, most)
        effort = min(effort, (noises.sum() / LEAST_ERROR) ** 2)
        for run, noise in zip(runs, noises, strict=True):
            wanted = share * effort * noise / max(noises.sum(), 1e-300) / run.time
            if wanted > 1.1 * run.effective:
                run.extend(wanted)
    value = base + sum(_terms(run).mean() for run in runs)
    return float(value), math.hypot(base_error, *(error_of_mean(_terms(run)) for run in runs))


def _bend(run: Run, gap: np.ndarray, is_covariate: np.ndarray) -> float:
    """The power of t by which the covariates' parameters move.

    On a straight path the network thins and then fills again, and density mixes slowly. This power
    keeps it about level at the end of the path; it is shrunk, since a denser path is far worse.
    """
    draws = run.draws.reshape(-1, len(gap))
    cov = np.cov(draws @ (gap * is_covariate), draws @ (gap * ~is_covariate))
    return float(np.clip(0.25 - 0.75 * cov[0, 1] / (cov[0, 0] + 1e-12), 1, 2))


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
        odds = np.exp(np.minimum(rows.kinds.x @ start, 30))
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
    if not rows.is_exact and len(spec.pool.sizes) == 1 and spec.pool.n_dyads <= _MOST_PAIRS_TO_SUM:
        model, observed = Logit.of(spec), Observed(spec.net)
        with jax.enable_x64():
            exact = ExactSum(model, observed, Lists(model, observed.n_pairs))
            return exact.value(eta[: spec.changes.design.width]), 0.0
    each = Logistic.of(rows, eta, bounded=False).log_prob
    return float(rows.kinds.weight @ each), float(
        rows.sampling_variance(each[:, None])[0, 0] ** 0.5
    )
