"""Fit any model whose dyads are independent: on the exact sum, or on a sample that is as good."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.counted import group_pair_squares
from jaxnet.dyads.exact import ExactSum
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.sampled_sum import SampledSum
from jaxnet.dyads.slope import Slope
from jaxnet.errors import InputError, ModelError
from jaxnet.inference import uncertainty
from jaxnet.inference.ladder import Ladder, require_finite
from jaxnet.inference.newton import Point, climb, evaluate
from jaxnet.inference.priors import Penalty, penalty_of
from jaxnet.network.grouped import Data
from jaxnet.progress import report
from jaxnet.terms.design import Covariates, require_distinct

MOST_COEFFICIENTS = 1_000
TARGET_ERROR = 0.1  # Monte Carlo error, in standard errors.

_START_ERROR = 0.35  # Enough where an exact pass comes next.
_MOST_DRAWS_A_TIE = 2_000
_PILOT_DRAWS = 100_000_000
_MOST_PASSES = 300
# With fewer, a large sample on the device does not repay its compilation.
_MANY_TIES = 50_000
# In multiples of the device's quick number of pairs: the most that one exact pass is worth, and
# the most that method="exact" takes on.
_AFFORDABLE = 80
_FEASIBLE = 5_000


@dataclass(frozen=True)
class Regression:
    """A model on one network. The user's coefficients are `to_coef` × theta."""

    model: DyadModel
    names: list[str]
    to_coef: np.ndarray

    @staticmethod
    def layout(
        parts: Mapping[str, Covariates], own_names: Sequence[str] = (), own_scale: Any = ()
    ) -> tuple[list[str], np.ndarray]:
        """`names` and `to_coef`, for parts that start with an intercept, and a link's own."""
        names = [*(f"{k}.{name}" for k, own in parts.items() for name in own.names), *own_names]
        require_distinct(names)
        to_coef = np.diag(np.concatenate([*(1 / own.scale for own in parts.values()), own_scale]))
        start = 0
        for own in parts.values():  # Each part's intercept takes up its shifts.
            to_coef[start, start : start + own.design.width] -= own.shift / own.scale
            start += own.design.width
        return names, to_coef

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
    observed: Observed,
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
        exact = ExactSum(regression.model, observed, Lists(regression.model, observed.n_pairs))
        method = _choose(method, exact, starts[0])
        # An exact fit samples only to find a start, and must not depend on the seed.
        ladder = Ladder(exact, starts, prior, 0 if method == "exact" else seed)
        ladder.search(optimizer)
        top = _by_sample(ladder, method, regression.to_coef, dtype) or _exactly(ladder, dtype)
        result = _estimate_at(top, exact, starts[0], regression.to_coef)
        if result.converged and result.loglik_error and _cost(exact) <= _AFFORDABLE:
            theta = regression.theta(result.coef)
            exact.dtype = dtype or (np.float32 if np.abs(theta).max() < 30 else np.float64)
            result = replace(result, loglik=exact.value(theta), loglik_error=0.0)
        return result


def require_variation(net: Data, valued: bool = False) -> None:
    if net.n_edges == 0:
        raise InputError("The network has no edges, so there is nothing to fit.")
    if not valued and net.n_edges == net.n_dyads - net.n_unobserved:
        raise InputError("Every observed dyad is tied, so there is nothing to fit.")


@dataclass(frozen=True)
class _Top:
    total: ExactSum | SampledSum
    point: Point
    converged: bool


def _cost(exact: ExactSum) -> float:
    return exact.groups.n_pairs / runtime.sizes().quick_pairs


def _choose(method: str, exact: ExactSum, theta: np.ndarray) -> str:
    if method == "exact" and _cost(exact) > _FEASIBLE:
        raise ModelError(
            f"An exact fit would visit {exact.groups.n_pairs:.1e} pairs several times; the limit "
            f"on this device is {_FEASIBLE * runtime.sizes().quick_pairs:.1e}. Use method='sample'."
        )
    effort = 1 + len(theta) / 10 + len(exact.model.split(theta)[1])
    is_quick = not exact.tiled or _cost(exact) * effort <= 1
    return "exact" if method == "auto" and is_quick else method


def _by_sample(ladder: Ladder, method: str, to_coef: np.ndarray, dtype: Any) -> _Top | None:
    """The top of a sample that is good enough, or None once the exact sum is the next step."""
    exact, ties = ladder.exact, ladder.exact.observed.tied.size
    if method == "exact" and not exact.tiled:
        return None
    # The size at which a sample costs as much as it could save.
    worthwhile = exact.groups.n_pairs * {"exact": 0.04, "auto": 0.25, "sample": np.inf}[method]
    most = max(_MOST_DRAWS_A_TIE * ties, 2**25)
    size = 2.0**19 if ties < 2**15 else 2.0**20
    enough = min(4 * ties, max(ties, 2**23))  # To go with all the ties.
    while True:
        total = ladder.rung(size, ties if size >= enough else size / 4)
        error, is_sharp = _relative_error(total, ladder.peaks[0], to_coef), _is_sharp(ladder)
        anchor = method == "auto" and is_sharp and _cost(exact) <= _AFFORDABLE
        aim = _START_ERROR if anchor or method == "exact" else 0.9 * TARGET_ERROR
        if by_slope := is_sharp and not anchor and method != "exact" and ties >= _MANY_TIES:
            aim = 2.0
        # A weak direction rests on a few dyads, which a small sample can miss without a sign.
        least = enough if is_sharp else max(min(32 * ties, 2**23), enough)
        if ladder.thinning == 1 and size >= least and (error <= aim or size >= most):
            if method == "exact":
                return None
            peaks, theta = ladder.peaks, ladder.peaks[0].theta
            if anchor:
                exact.dtype = dtype or np.float32
                peaks = _anchored(total, ladder, Slope.exact(*exact.value_and_gradient(theta)))
            elif by_slope and error > TARGET_ERROR:
                peaks = _anchored(total, ladder, _slope(total, ladder, error, to_coef, dtype))
            top = _highest(total, peaks, ladder.prior, 1e-2, _MOST_PASSES)
            error = _relative_error(total, top.point, to_coef)
            if error <= TARGET_ERROR or total.draws >= most or size >= most or not top.converged:
                return top
        # Strata get finer as the sample grows, so its error falls faster than a random sample's.
        needed = 1.2 * (error / aim) ** 1.8 * total.sample.size
        leap = 64 if ladder.thinning == 1 and is_sharp and not anchor else 16
        leap *= 2 if least <= 32 * size < 2 * least else 1
        if by_slope and ladder.thinning > 1:  # Thinned ties overstate the error.
            needed = 0
        size = min(max(needed, 1.5 * size, least), leap * size, most)
        if size > worthwhile:
            return None


def _is_sharp(ladder: Ladder) -> bool:
    """Whether there is one clear peak. Along a ridge, float32 would hide the curvature."""
    curvatures = np.linalg.eigvalsh(ladder.prior.precision - ladder.peaks[0].moments.hessian)
    return len(ladder.peaks) == 1 and curvatures[0] > max(2e-5 * curvatures[-1], 2)


def _slope(
    total: SampledSum, ladder: Ladder, error: float, to_coef: np.ndarray, dtype: Any
) -> Slope:
    """At the peak, from enough draws to reach the target. `total` has the relative `error`."""
    point, most = ladder.peaks[0], _MOST_DRAWS_A_TIE * total.sample.tied.size
    draws, slope = total.sample.size, None
    while error > 0.97 * TARGET_ERROR and draws < most:
        wanted = min(draws * (error / (0.9 * TARGET_ERROR)) ** 1.85, 1.1 * most)
        if slope is None:  # The strata are still getting finer, so this far it would overshoot.
            wanted = min(wanted, max(_PILOT_DRAWS, 2 * draws))
        more = ladder.slope(
            total.sample, point.theta, wanted - draws * bool(slope), dtype or np.float32
        )
        slope = slope.pooled(more) if slope else more
        draws, error = slope.draws, _in_standard_errors(slope.cov[1:, 1:], point, to_coef)
    return slope or ladder.slope(total.sample, point.theta, draws, dtype or np.float32)


def _anchored(total: SampledSum, ladder: Ladder, slope: Slope) -> list[Point]:
    """One good gradient leaves the sample only the small way from there to the peak."""
    theta = ladder.peaks[0].theta
    total.anchor(theta, slope)
    start = evaluate(total, theta, ladder.prior)
    return [evaluate(total, theta + start.step(1), ladder.prior)]


def _relative_error(total: SampledSum, point: Point, to_coef: np.ndarray) -> float:
    return _in_standard_errors(total.errors(point.theta)[1], point, to_coef)


def _in_standard_errors(gradient_cov: np.ndarray, point: Point, to_coef: np.ndarray) -> float:
    """The largest Monte Carlo error of a coefficient."""
    inverse, flat = uncertainty.split_axes(point)
    effect = to_coef[~uncertainty.undetermined(flat, to_coef)]
    noise = np.sum(effect @ inverse @ gradient_cov @ inverse * effect, axis=1)
    return float(np.sqrt(np.max(noise / np.sum(effect @ inverse * effect, axis=1), initial=0)))


def _exactly(ladder: Ladder, dtype: Any) -> _Top:
    exact, prior = ladder.exact, ladder.prior
    quick_first = [np.float32] if exact.tiled and _is_sharp(ladder) else []
    for exact.dtype in [dtype] if dtype else [*quick_first, np.float64]:
        starts = [evaluate(exact, theta, prior) for theta in ladder.next_starts()]
        passes = 8 if exact.precision > 1e-9 and not dtype else _MOST_PASSES
        top = _highest(exact, starts, prior, 1e-2 if exact.tiled else 1e-4, passes)
        if top.converged:
            break
    return top


def _highest(
    total: ExactSum | SampledSum, starts: list[Point], prior: Penalty, tolerance: float, passes: int
) -> _Top:
    report("Taking the last Newton steps")
    tops = [
        _Top(total, *climb(total, replace(s, penalty=prior), tolerance, passes)) for s in starts
    ]
    top = max(tops, key=lambda top: top.point.value + 1e-3 * top.converged)
    require_finite(top.point)
    return top


def _estimate_at(top: _Top, exact: ExactSum, centre: np.ndarray, to_coef: np.ndarray) -> Estimate:
    total, point = top.total, top.point
    inverse, flat = uncertainty.split_axes(point)
    # Near a regular peak the last step is too small to need another pass.
    step = inverse @ point.gradient * (top.converged and not flat.size)
    gain = step @ (point.moments.gradient + point.moments.hessian @ step / 2)
    limits = np.zeros(len(step))
    if top.converged:
        limits = uncertainty.limits(point, flat, centre, to_coef, total.value)
    report("Computing robust standard errors")
    if exact.observed.is_counted:
        squares = group_pair_squares(exact.model, exact.observed, exact.lists, point.theta)
        point = replace(point, moments=point.moments._replace(squares=squares))
    robust = uncertainty.robust_covariance(point, inverse, total.node_products(point.theta))
    loglik_error, noise, draws = 0.0, np.zeros_like(inverse), 0
    if isinstance(total, SampledSum):
        (loglik_error, noise), draws = total.errors(point.theta), total.draws
        loglik_error *= not (
            total.slope is not None and loglik_error < 0.05
        )  # As small as rounding.
    cov, robust, noise = (
        to_coef @ m @ to_coef.T for m in (inverse, robust, inverse @ noise @ inverse)
    )
    return Estimate(
        method="sample" if draws else "exact",
        coef=to_coef @ (point.theta + step),
        limits=limits,
        cov=cov,
        robust_cov=robust,
        mc_error=np.sqrt(np.maximum(np.diag(noise), 0)),
        loglik=float(point.moments.value + gain),
        loglik_error=loglik_error,
        converged=bool(top.converged),
        draws=draws,
    )
