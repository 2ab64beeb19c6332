"""Newton's method on an estimating equation that may be noisy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxnet.inference.priors import Penalty
from jaxnet.models.field.equations import Equation
from jaxnet.progress import report

_LONGEST_STEP = 2.0
_FLAT = 1e-8
_SETTLED = 1e-6  # The estimate is taken after this step, and is then off by about its square.
_MOST_NOISE, _MOST_BETWEEN = 0.1, 0.5  # In standard errors.
_ROUGH, _ROUGH_ROUNDS = 0.25, 5


class Root(NamedTuple):
    """`problem` is "", or else "unbounded" or "unsettled". `effort` is the last that was used."""

    theta: np.ndarray
    cov: np.ndarray
    noise: np.ndarray
    problem: str
    effort: int = 1


class _Step(NamedTuple):
    """Newton's `full` step, the estimate after as much of it as is safe, and the inverse slope."""

    full: np.ndarray
    theta: np.ndarray
    inverse: np.ndarray
    damped: bool


def _step(found: Equation, theta: np.ndarray, prior: Penalty) -> _Step:
    complete, slope = found.complete + prior.precision, found.slope + prior.precision
    if not np.isfinite(complete).all() or np.linalg.eigvalsh(complete)[0] < _FLAT:
        raise np.linalg.LinAlgError
    # The share of the information that is left, in the direction where most is hidden.
    is_whole = found.slope is found.complete
    share = 1 if is_whole else np.linalg.eigvals(np.linalg.solve(complete, slope)).real.min()
    damped = bool(share < 1e-3)
    inverse = np.linalg.inv(slope + damped * (0.2 - share) * complete)
    step = inverse @ (found.score - prior.gradient(theta))
    longest = max(_LONGEST_STEP, 0.3 * np.abs(theta).max())
    return _Step(step, theta + step * longest / max(np.abs(step).max(), longest), inverse, damped)


def _root(found: Equation, step: _Step, prior: Penalty) -> Root:
    cov = step.inverse @ (found.spread + prior.precision) @ step.inverse.T
    # A sandwich of few nodes can come out negative, and there the Hessian stands in.
    root = np.linalg.cholesky(np.linalg.inv(found.complete + prior.precision))
    values, vectors = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, cov).T))
    axes = root @ vectors
    cov = axes * np.where(values > 0, values, 1) @ axes.T
    return Root(step.theta, cov, step.inverse @ found.noise @ step.inverse.T, "")


def _failed(theta: np.ndarray, problem: str) -> Root:
    unknown = np.full((len(theta),) * 2, np.nan)
    return Root(theta, unknown, np.zeros_like(unknown), problem)


def solve(
    equation: Callable[[np.ndarray], Equation],
    theta: np.ndarray,
    prior: Penalty,
    more_spread: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Root:
    """For an equation without noise. A step is halved until it does not overshoot.

    `more_spread` is a part of the score's variance that is worth computing only at the end.
    """
    found = equation(theta)
    for _ in range(200):
        try:
            newton = _step(found, theta, prior)
            if np.abs(newton.full).max() < _SETTLED:
                if newton.damped:
                    break
                more = more_spread(newton.theta) if more_spread else 0
                return _root(found._replace(spread=found.spread + more), newton, prior)
        except np.linalg.LinAlgError:
            break
        step = newton.theta - theta
        rise = step @ (found.score - prior.gradient(theta))
        for _ in range(30):
            found = equation(theta + step)
            if step @ (found.score - prior.gradient(theta + step)) > -0.5 * rise:
                break
            step, rise = step / 2, rise / 2
        else:
            return _failed(theta, "unsettled")
        theta = theta + step
    return _failed(theta, "unbounded")


def solve_noisy(
    equation: Callable[[np.ndarray, float], Equation], theta: np.ndarray, prior: Penalty
) -> Root:
    """`equation(theta, effort)` runs `effort` times the least chains.

    Short chains will do until the steps are no longer than their noise and the standard errors.
    It ends with a step that is small beside the standard errors, and chains that agree.
    """
    effort, last, rate = _ROUGH, np.zeros_like(theta), 1.0
    for round_number in range(1, 31 + _ROUGH_ROUNDS):
        report(f"Sampling the field, round {round_number}")
        found = equation(theta, effort)
        try:
            newton = _step(found, theta, prior)
            root, step, damped = _root(found, newton, prior), newton.full, newton.damped
        except np.linalg.LinAlgError:
            break
        se, noise = np.sqrt(np.diag(root.cov)), np.sqrt(np.abs(np.diag(root.noise)))
        is_rough = effort < 1
        if is_rough and (round_number == _ROUGH_ROUNDS or (np.abs(step) < se + 2 * noise).all()):
            effort = 1
        # On the way to infinity, steps stay long while the errors grow.
        is_near = bool((np.abs(step) < np.minimum(0.2 * se + 2 * noise, 0.3)).all())
        is_near &= not is_rough
        # A few nodes may be stuck, so long as every chain would give much the same estimate.
        inverse = np.linalg.pinv(found.slope + prior.precision)
        between = np.diag(inverse @ found.between @ inverse.T)
        is_precise = not damped and bool((between < (_MOST_BETWEEN * se) ** 2).all())
        is_precise &= bool((noise < np.minimum(_MOST_NOISE * se, 0.2)).all())
        if is_near and is_precise:
            return root._replace(effort=int(effort))
        if is_near and effort == 16:
            break
        effort *= 1 + is_near
        # Near a phase transition, full steps jump from one side of it to the other.
        rate = rate / 2 if step @ found.complete @ last < 0 else min(1.5 * rate, 1)
        theta, last = theta + rate * (root.theta - theta), step
    return _failed(theta, "unsettled")
