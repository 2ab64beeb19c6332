"""Fit any model whose dyads are independent.

An optax optimiser explores a small sample from several starts. Newton steps then climb a ladder of
larger samples, each drawn where the last fit expects ties, until the sampling error is small or
the exact sum is within reach.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.exact import ExactSum
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.pairs import Observed, Pairs
from jaxnet.dyads.sample import Sample, SampledSum
from jaxnet.errors import InputError, ModelError
from jaxnet.inference import uncertainty
from jaxnet.inference.newton import Point, Sum, climb, evaluate
from jaxnet.inference.priors import Penalty, penalty_of
from jaxnet.inference.search import descend
from jaxnet.network.network import Network
from jaxnet.progress import report

MOST_COEFFICIENTS = 1_000
TARGET_ERROR = 0.1  # Monte Carlo error, in standard errors.

_SEARCH_ROWS = 2**15
_REPLICATES = 16
_MOST_DRAWS_A_TIE = 2_000
# Until the last climb, this prior keeps what a small sample cannot determine from running away.
_LEASH_SD = 10.0
# In multiples of the device's quick number of pairs: the most that one exact value is worth, and
# the most that method="exact" takes on.
_AFFORDABLE = 400
_FEASIBLE = 5_000


@dataclass(frozen=True)
class Regression:
    """A model on one network. The user's coefficients are `to_coef` × theta."""

    model: DyadModel
    names: list[str]
    to_coef: np.ndarray

    def theta(self, coef: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.to_coef, coef)


@dataclass(frozen=True)
class Estimate:
    """On the user's scale. `coef` is finite, and `limits` is as `uncertainty.limits` gives it."""

    method: str
    coef: np.ndarray
    limits: np.ndarray
    cov: np.ndarray
    robust_cov: np.ndarray
    mc_error: np.ndarray
    loglik: float
    loglik_error: float
    converged: bool
    draws: int


def estimate(
    regression: Regression,
    net: Network,
    starts: np.ndarray,
    *,
    method: str,
    seed: int,
    prior: Any = None,
    optimizer: Any = None,
    dtype: Any = None,
) -> Estimate:
    """`method` is "auto", "exact" or "sample". The first of `starts` is the most plausible."""
    if len(regression.names) > MOST_COEFFICIENTS:
        raise ModelError(
            f"The model has {len(regression.names):,} coefficients, and jn.fit takes up to "
            f"{MOST_COEFFICIENTS:,}. Merge levels, or train it with model.bind(net) and optax."
        )
    prior = penalty_of(prior, regression.names, regression.to_coef)
    with jax.enable_x64():
        return _Fitter(regression, net, starts, method, seed, prior, dtype).run(optimizer)


def require_variation(net: Network) -> None:
    if net.n_edges == 0:
        raise InputError("The network has no edges, so there is nothing to fit.")
    if net.n_edges == net.n_dyads:
        raise InputError("Every dyad of the network is tied, so there is nothing to fit.")


class _Fitter:
    def __init__(
        self,
        regression: Regression,
        net: Network,
        starts: np.ndarray,
        method: str,
        seed: int,
        prior: Penalty,
        dtype: Any,
    ) -> None:
        self.model, self.to_coef = regression.model, regression.to_coef
        self.starts, self.prior, self.dtype = starts, prior, dtype
        self.observed = Observed(net)
        self.lists = Lists(self.model, self.observed.n_pairs)
        self.exact = ExactSum(self.model, self.observed, self.lists)
        self.cost = self.exact.groups.n_pairs / runtime.sizes().quick_pairs
        if method == "exact" and self.cost > _FEASIBLE:
            raise ModelError(
                f"An exact fit would visit {self.exact.groups.n_pairs:.1e} pairs several times; "
                f"the limit on this device is {_FEASIBLE * runtime.sizes().quick_pairs:.0e}. "
                "Use method='sample'."
            )
        own = len(self.model.split(starts[0])[1])
        effort = 1 + len(regression.names) / 10 + own
        self.method = "exact" if method == "auto" and self.cost * effort <= 1 else method
        # An exact fit samples only to find a start, and must not depend on the seed.
        self.seed = 0 if self.method == "exact" else seed
        self.samples = 0

    def run(self, optimizer: Any) -> Estimate:
        report("Searching for a start")
        points, thinning = self.search(optimizer)
        if self.method == "exact":
            if self.exact.tiled:
                points = self.ladder(points, thinning, until=self.exact.groups.n_pairs / 25)[1]
            return self.finish_exact(points)
        until = self.exact.groups.n_pairs / 4 if self.method == "auto" else np.inf
        total, points = self.ladder(points, thinning, until)
        return self.finish_exact(points) if total is None else self.finish(total, points)

    def leashed(self, thinning: float) -> Penalty:
        return self.prior.plus(Penalty.around(self.starts[0], _LEASH_SD / thinning**0.5))

    def sample(self, theta: np.ndarray, size: int, replicates: int, most_tied: int) -> Sample:
        self.samples += 1
        envelope = Envelope(self.model, theta, self.observed.n, certain=False)
        seed = self.seed, self.samples
        return Sample(envelope, self.observed, size, replicates, seed, most_tied)

    def search(self, optimizer: Any) -> tuple[list[Point], float]:
        pairs, thinning = None if self.exact.tiled else self.exact.listed, 1.0
        if pairs is None or pairs.size > 2 * _SEARCH_ROWS:
            tied = min(self.observed.tied.size, _SEARCH_ROWS // 3)
            sample = self.sample(self.starts[0], _SEARCH_ROWS - tied, 1, tied)
            pairs, thinning = sample.listed(), sample.thinning
        penalty = self.leashed(thinning)
        jobs = [
            partial(descend, self.lists, pairs, penalty, self.starts, optimizer),
            # Meanwhile, another core compiles what the Newton steps need.
            partial(self.lists.moments, self.starts[0], pairs.take(slice(1))),
        ]
        ends, _ = runtime.in_parallel(lambda job: job(), jobs)
        return self.contenders(_Listed(self.lists, pairs), ends, thinning), thinning

    def contenders(self, total: Any, starts: list[np.ndarray], thinning: float) -> list[Point]:
        """The distinct peaks above `starts` that more data could prove highest, best first."""
        points: list[Point] = []
        for start in starts:
            if not any(_same_peak(point, start, thinning) for point in points):
                point = evaluate(total, start, self.leashed(thinning))
                points.append(climb(total, point, 0.5 * thinning, 60, rough=True)[0])
        points.sort(key=lambda point: -point.value)
        if points[0].value == -np.inf:
            raise ModelError(
                "The log-likelihood or its derivatives are not finite at the starting values. Check "
                "that your own functions are finite for every pair of nodes, and at distance 0."
            )
        kept: list[Point] = []
        for point in points:
            close = point.value >= points[0].value - 10 * thinning
            if close and not any(_same_peak(peak, point.theta, thinning) for peak in kept):
                kept.append(point)
        return kept

    def ladder(
        self, points: list[Point], thinning: float, until: float
    ) -> tuple[SampledSum | None, list[Point]]:
        """Fit ever larger samples. The last is returned if it is good enough, and None if the
        next would have more than `until` draws."""
        ties, chunk = self.observed.tied.size, self.lists.size
        most = max(_MOST_DRAWS_A_TIE * ties, 2**25)
        size = float(_REPLICATES * 2**15 * (1 + (ties > 2**15)))
        while size <= max(until, 2**20 if self.samples < 2 else 0):
            report(f"Fitting a sample of {size:,.0f} dyads")
            each = int(size / _REPLICATES)
            each = -(-each // chunk) * chunk if runtime.on_cpu() else each
            sample = self.sample(points[0].theta, each, _REPLICATES, int(size / 4))
            total, thinning = SampledSum(sample, self.lists), sample.thinning
            points = self.contenders(total, [_stepped(point) for point in points], thinning)
            # The error is itself measured with an error of 18%, so stay below the target.
            excess = self.relative_error(total, points[0]) / (0.75 * TARGET_ERROR)
            if self.method != "exact" and thinning == 1 and (excess <= 1 or size >= most):
                return total, points
            if self.method == "exact" and thinning == 1 and excess <= 2:
                break
            needed = max(1.3 * excess**2 * sample.size, 1.5 * size, 4 * ties)
            size = min(needed, 16 * size, most)
        return None, points

    def relative_error(self, total: SampledSum, point: Point) -> float:
        """The largest Monte Carlo error of a coefficient, in standard errors."""
        inverse = uncertainty.split_axes(point)[0]
        effect = self.to_coef @ inverse
        noise = np.diag(effect @ total.errors(point.theta)[1] @ effect.T)
        return float(np.sqrt(np.max(noise / (np.diag(effect @ self.to_coef.T) + 1e-300))))

    def finish_exact(self, points: list[Point]) -> Estimate:
        report("Fitting every dyad")
        for dtype in self.tile_types(points[0]):
            self.exact.dtype = dtype
            starts = [evaluate(self.exact, _stepped(point), self.prior) for point in points]
            result = self.finish(self.exact, starts, passes=8 if dtype == np.float32 else 300)
            if result.converged:
                break
        return result

    def tile_types(self, point: Point) -> list[Any]:
        """The precisions to try. Rounding in float32 would hide the curvature along a ridge."""
        if self.dtype is not None and self.exact.tiled:
            return [self.dtype]
        curvatures = np.linalg.eigvalsh(-point.moments.hessian + self.prior.precision)
        quick = self.exact.tiled and curvatures[0] > max(2e-5 * curvatures[-1], 1)
        return [np.float32, np.float64] if quick else [np.float64]

    def finish(self, total: Sum, starts: list[Point], passes: int = 300) -> Estimate:
        report("Taking the last Newton steps")
        cheap = total is self.exact and not self.exact.tiled
        climbs = [
            climb(total, replace(start, penalty=self.prior), 1e-6 if cheap else 1e-2, passes)
            for start in starts
        ]
        point, converged = max(climbs, key=lambda result: result[0].value + 1e-3 * result[1])
        if point.value == -np.inf:
            raise ModelError(
                "The log-likelihood is not finite for some pair of nodes. Check your own functions."
            )
        inverse, flat = uncertainty.split_axes(point)
        step = inverse @ point.gradient if converged and not flat.size else 0 * point.theta
        theta = point.theta + step
        loglik = point.moments.value + step @ (
            point.moments.gradient + point.moments.hessian @ step / 2
        )
        limits = np.zeros(len(theta))
        if converged and flat.size:
            value = lambda theta: float(total.moments(theta).value)  # noqa: E731
            limits = uncertainty.limits(point, flat, self.starts[0], self.to_coef, value)
        report("Computing robust standard errors")
        robust = uncertainty.robust_covariance(point, inverse, total.node_products(point.theta))
        loglik_error, noise, draws = 0.0, np.zeros_like(inverse), 0
        if isinstance(total, SampledSum):
            loglik_error, noise = total.errors(point.theta)
            draws = total.sample.size
            if converged and loglik_error and self.cost <= _AFFORDABLE:
                self.exact.dtype = self.dtype or (
                    np.float64 if np.abs(theta).max() > 30 else np.float32
                )
                loglik, loglik_error = self.exact.value(theta), 0.0
        cov, robust, noise = (
            self.to_coef @ matrix @ self.to_coef.T
            for matrix in (inverse, robust, inverse @ noise @ inverse)
        )
        return Estimate(
            method="sample" if draws else "exact",
            coef=self.to_coef @ theta,
            limits=limits,
            cov=cov,
            robust_cov=robust,
            mc_error=np.sqrt(np.maximum(np.diag(noise), 0)),
            loglik=float(loglik),
            loglik_error=loglik_error,
            converged=bool(converged),
            draws=draws,
        )


@dataclass(frozen=True)
class _Listed:
    lists: Lists
    pairs: Pairs
    precision = 1e-13

    def moments(self, theta: np.ndarray) -> Any:
        return self.lists.moments(theta, self.pairs)


def _same_peak(peak: Point, theta: np.ndarray, thinning: float) -> bool:
    offset = theta - peak.theta
    return peak.value > -np.inf and abs(offset @ peak.information @ offset) < 4 * thinning


def _stepped(point: Point) -> np.ndarray:
    return point.theta + point.step(0.1)
