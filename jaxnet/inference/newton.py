"""Trust-region Newton steps on the observed Hessian."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from jaxnet.dyads.derivatives import Moments
from jaxnet.inference.priors import Penalty


class Surface(Protocol):
    @property
    def precision(self) -> float: ...

    def moments(self, theta: np.ndarray) -> Moments: ...


@dataclass(frozen=True, eq=False)
class Point:
    """The penalised log-likelihood at `theta`, which is standardised: 1 is a large change."""

    theta: np.ndarray
    moments: Moments
    penalty: Penalty

    @cached_property
    def value(self) -> float:
        if not all(np.isfinite(part).all() for part in self.moments):
            return -np.inf
        return float(self.moments.value - self.penalty.value(self.theta))

    @cached_property
    def gradient(self) -> np.ndarray:
        return self.moments.gradient - self.penalty.gradient(self.theta)

    @cached_property
    def information(self) -> np.ndarray:
        return self.penalty.precision - (self.moments.hessian + self.moments.hessian.T) / 2

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = np.linalg.eigh(self.information)
        return values, vectors

    @cached_property
    def tolerance(self) -> float:
        """A gradient this small is as good as zero."""
        return 1e-6 + 1e-13 * np.abs(self.moments.hessian).max()

    @property
    def flat(self) -> float:
        """So is a curvature this small."""
        return 100 * self.tolerance

    def step(self, radius: float = np.inf, stride: float = 1) -> np.ndarray:
        """Newton's step, turned uphill where the surface is convex and damped to fit `radius`."""
        curvatures, axes = self.spectrum
        slopes, curvatures = self.gradient @ axes, np.abs(curvatures)
        # Towards a supremum at infinity, plain steps would gain only a factor of e each.
        slopes = slopes * np.where(
            (curvatures < 0.1) & (np.abs(slopes) > curvatures / 3), stride, 1
        )
        damping = self.tolerance / 10
        while np.abs(step := axes @ (slopes / (curvatures + damping))).max() > radius:
            damping = 1.5 * damping + curvatures[0] / 8
        return step

    def back_to_ridge(self) -> np.ndarray | None:
        """A step in the stiff directions alone, if their gradient hides a weak one's curvature."""
        curvatures, axes = np.abs(self.spectrum[0]), self.spectrum[1]
        slopes, steepest = self.gradient @ axes, np.abs(self.gradient).max()
        step = slopes / (curvatures + steepest + self.tolerance)
        hidden = steepest > max(50 * curvatures.min(), self.tolerance)
        return axes @ step if hidden and np.abs(step).max() < 0.1 else None

    def gain(self, step: np.ndarray) -> float:
        return float(self.gradient @ step - step @ self.information @ step / 2)

    def is_near_peak(self, tolerance: float) -> bool:
        """Whether one more step would end within `tolerance` standard errors of the peak, and
        leave the Hessian as it is."""
        step = self.step()
        # The Hessian along a curved ridge is off by up to the gradient across it.
        if self.spectrum[0][0] < max(5 * np.abs(self.gradient).max(), self.flat):
            return False
        # A Newton step misses by about its length times its length in standard errors.
        length = np.abs(step).max()
        return length < tolerance and length * np.sqrt(2 * abs(self.gain(step))) < tolerance

    @property
    def is_level(self) -> bool:
        """Whether no direction leads up, although some may be flat."""
        return np.abs(self.gradient).max() < self.tolerance and self.spectrum[0][0] > -self.flat


def evaluate(total: Surface, theta: np.ndarray, penalty: Penalty) -> Point:
    return Point(theta, total.moments(theta), penalty)


def climb(
    total: Surface, point: Point, tolerance: float, passes: int, spare: float = 0
) -> tuple[Point, bool]:
    """The last point reached in up to `passes` steps, and whether it is at the top.

    A climb that is only a start for another may also stop with `spare` still to gain.
    """

    def is_done(point: Point) -> bool:
        near = point.spectrum[0][0] > 0 and 0 < point.gain(point.step()) < spare
        return near or point.is_level or point.is_near_peak(tolerance)

    def corrected(point: Point, to_beat: float) -> Point:
        """A straight step leaves a curved ridge. Judge it only once it is back on top."""
        for _ in range(3):
            if point.value == -np.inf or is_done(point) or (step := point.back_to_ridge()) is None:
                break
            if point.value + 2 * point.gain(step) < to_beat:
                break
            trial = evaluate(total, point.theta + step, point.penalty)
            if trial.value < point.value - noise:
                break
            point = trial
        return point

    if point.value == -np.inf:
        return point, False
    radius, stride, noise = 2.0, 1.0, total.precision * (abs(point.value) + 1)
    for _ in range(passes):
        if is_done(point) or radius < 1e-9:
            break
        noise = total.precision * (abs(point.value) + 1)
        step, expected = point.step(radius, stride), point.gain(point.step(radius))
        trial = corrected(evaluate(total, point.theta + step, point.penalty), point.value - noise)
        gained = trial.value - point.value
        if gained < -noise:
            radius, stride = np.abs(step).max() / 3, 1.0
            continue
        point, ratio = trial, gained / expected if expected > noise else 1.0
        stride = 3.0 if ratio > 1.15 else 1.0
        if ratio > 0.7:
            radius = min(max(radius, 2 * np.abs(step).max()), max(8, np.abs(point.theta).max()))
        elif ratio < 0.25:
            radius = np.abs(step).max() / 2
    return point, is_done(point)
