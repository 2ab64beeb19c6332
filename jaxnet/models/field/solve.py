"""Newton's method on an estimating equation that may be noisy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxnet.inference.priors import Penalty
from jaxnet.models.field.equations import Equation
from jaxnet.progress import report

_LONGEST_STEP = 2.0
_FLAT = 1e-8
_MOST_NOISE, _MOST_BETWEEN = 0.1, 0.5  # In standard errors.


class Root(NamedTuple):
    """`problem` is "", or else "unbounded" or "unsettled". `effort` is the last that was used."""

    theta: np.ndarray
    cov: np.ndarray
    noise: np.ndarray
    problem: str
    effort: int = 1


def _step(found: Equation, theta: np.ndarray, prior: Penalty) -> tuple[np.ndarray, Root, bool]:
    """The step, the estimate after it, and whether it had to be damped."""
    complete, slope = found.complete + prior.precision, found.slope + prior.precision
    if not np.isfinite(complete).all() or np.linalg.eigvalsh(complete)[0] < _FLAT:
        raise np.linalg.LinAlgError
    # The share of the information that is left, in the direction where most is hidden.
    share = np.linalg.eigvals(np.linalg.solve(complete, slope)).real.min()
    damped = bool(share < 1e-3)
    inverse = np.linalg.inv(slope + damped * (0.2 - share) * complete)
    step = inverse @ (found.score - prior.gradient(theta))
    cov = inverse @ (found.spread + prior.precision) @ inverse.T
    # A sandwich of few nodes can come out negative, and there the Hessian stands in.
    root = np.linalg.cholesky(np.linalg.inv(complete))
    values, vectors = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, cov).T))
    axes = root @ vectors
    cov = axes * np.where(values > 0, values, 1) @ axes.T
    longest = max(_LONGEST_STEP, 0.3 * np.abs(theta).max())
    moved = theta + step * longest / max(np.abs(step).max(), longest)
    return step, Root(moved, cov, inverse @ found.noise @ inverse.T, ""), damped


def _failed(theta: np.ndarray, problem: str) -> Root:
    unknown = np.full((len(theta),) * 2, np.nan)
    return Root(theta, unknown, np.zeros_like(unknown), problem)


def solve(equation: Callable[[np.ndarray], Equation], theta: np.ndarray, prior: Penalty) -> Root:
    """For an equation without noise. A step is halved until it does not overshoot."""
    found = equation(theta)
    for _ in range(200):
        try:
            step, root, damped = _step(found, theta, prior)
        except np.linalg.LinAlgError:
            return _failed(theta, "unbounded")
        if np.abs(step).max() < 1e-7:
            return _failed(theta, "unbounded") if damped else root
        step = root.theta - theta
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
    equation: Callable[[np.ndarray, int], Equation], theta: np.ndarray, prior: Penalty
) -> Root:
    """`equation(theta, effort)` runs `effort` times the least chains.

    It ends with a step that is small beside the standard errors, and chains that agree.
    """
    effort, last, rate = 1, np.zeros_like(theta), 1.0
    for round_number in range(1, 31):
        report(f"Sampling the field, round {round_number}")
        found = equation(theta, effort)
        try:
            step, root, damped = _step(found, theta, prior)
        except np.linalg.LinAlgError:
            break
        se, noise = np.sqrt(np.diag(root.cov)), np.sqrt(np.abs(np.diag(root.noise)))
        # On the way to infinity, steps stay long while the errors grow.
        is_near = bool((np.abs(step) < np.minimum(0.2 * se + 2 * noise, 0.3)).all())
        # A few nodes may be stuck, so long as every chain would give much the same estimate.
        inverse = np.linalg.pinv(found.slope + prior.precision)
        between = np.diag(inverse @ found.between @ inverse.T)
        is_precise = not damped and bool((between < (_MOST_BETWEEN * se) ** 2).all())
        is_precise &= bool((noise < np.minimum(_MOST_NOISE * se, 0.2)).all())
        if is_near and is_precise:
            return root._replace(effort=effort)
        if is_near and effort == 16:
            break
        effort *= 1 + is_near
        # Near a phase transition, full steps jump from one side of it to the other.
        rate = rate / 2 if step @ found.complete @ last < 0 else min(1.5 * rate, 1)
        theta, last = theta + rate * (root.theta - theta), step
    return _failed(theta, "unsettled")
