"""Approach the peak of a likelihood on ever larger samples of dyads.

A small sample is explored from several starts, by an optax optimiser unless Newton steps all lead
to one peak. Newton steps then climb each larger sample, drawn where the last fit expects ties.
"""

from functools import partial
from typing import Any

import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.exact import ExactSum
from jaxnet.dyads.listed import ListedSum
from jaxnet.dyads.sample import Sample
from jaxnet.dyads.sampled_sum import SampledSum
from jaxnet.dyads.slope import Slope, sampled_slope
from jaxnet.errors import ModelError
from jaxnet.inference.newton import Point, Surface, climb, evaluate
from jaxnet.inference.priors import Penalty
from jaxnet.inference.search import descend
from jaxnet.progress import report

_SEARCH_ROWS = 2**15
_REPLICATES = 16
_FEW_COEFFICIENTS, _NEWTON_TRIES = 40, 20
# This prior keeps what a small sample cannot determine from running away. The last climb drops it.
_LEASH_SD = 10.0


class Ladder:
    """`peaks` are the distinct peaks so far that more data could prove highest, best first.

    Each tie behind them stood for `thinning` ties.
    """

    def __init__(self, exact: ExactSum, starts: np.ndarray, prior: Penalty, seed: int) -> None:
        self.exact, self.starts, self.prior, self.seed = exact, starts, prior, seed
        self.peaks: list[Point] = []
        self.thinning = 1.0
        self._samples = 0

    def search(self, optimizer: Any) -> None:
        report("Searching for a start")
        exact, lists = self.exact, self.exact.lists
        if exact.tiled or exact.listed.size > 2 * _SEARCH_ROWS:
            tied = min(exact.observed.tied.size, _SEARCH_ROWS // 3)
            pairs = self._sample(self.starts[0], _SEARCH_ROWS - tied, 1, tied).listed()
        else:
            pairs = exact.listed
        total = ListedSum(lists, pairs)
        if optimizer is None and self._newton_settles(total):
            return
        jobs: list[Any] = [
            partial(descend, lists, pairs, self._leash(), self.starts, optimizer),
            # Meanwhile, another core compiles what the Newton steps need.
            partial(lists.moments, self.starts[0], pairs.take(slice(1))),
        ]
        ends, _ = runtime.in_parallel(lambda job: job(), jobs)
        self._climb(total, ends)

    def rung(self, size: float, most_tied: float) -> SampledSum:
        """Move the peaks to those of a new sample of about `size` untied pairs."""
        chunk = self.exact.lists.size if runtime.on_cpu() else 1
        each = -(-int(size / _REPLICATES) // chunk) * chunk
        report(f"Fitting a sample of {each * _REPLICATES / 1e6:.1f} million dyads")
        sample = self._sample(self.peaks[0].theta, each, _REPLICATES, int(most_tied))
        total = SampledSum(sample, self.exact.lists)
        self._climb(total, self.next_starts())
        return total

    def slope(self, like: Sample, theta: np.ndarray, size: float, dtype: Any) -> Slope:
        """From a new sample of about `size` pairs, on the trees of `like`."""
        self._samples += 1
        seed, observed = (self.seed, self._samples), like.observed
        each = int(size / _REPLICATES)
        sample = Sample(like.envelope, observed, each, _REPLICATES, seed, observed.tied.size)
        return sampled_slope(sample, self.exact.lists, theta, dtype)

    def next_starts(self) -> list[np.ndarray]:
        return [peak.theta + peak.step(0.1) for peak in self.peaks]

    def _newton_settles(self, total: Surface) -> bool:
        """Whether Newton steps alone take every start to one peak, which spares a compilation."""
        if self.starts.shape[1] > _FEW_COEFFICIENTS:
            return False
        ends: list[Point] = []
        for start in self.starts:
            end, is_top = self._top(total, start, _NEWTON_TRIES)
            if not is_top or (ends and not self._among(ends[:1], end.theta)):
                return False
            ends.append(end)
        self.peaks = [max(ends, key=lambda point: point.value)]
        return True

    def _top(self, total: Surface, start: np.ndarray, passes: int) -> tuple[Point, bool]:
        point = evaluate(total, start, self._leash())
        return climb(total, point, 0.01, passes, spare=0.5 * self.thinning)

    def _leash(self) -> Penalty:
        return self.prior.plus(Penalty.around(self.starts[0], _LEASH_SD / self.thinning**0.5))

    def _sample(self, theta: np.ndarray, size: int, replicates: int, most_tied: int) -> Sample:
        self._samples += 1
        observed, seed = self.exact.observed, (self.seed, self._samples)
        envelope = Envelope(self.exact.model, theta, observed.members, certain=False)
        sample = Sample(envelope, observed, size, replicates, seed, most_tied)
        self.thinning = sample.thinning
        return sample

    def _climb(self, total: Surface, starts: list[np.ndarray]) -> None:
        ends: list[Point] = []
        for start in starts:
            if not self._among(ends, start):
                ends.append(self._top(total, start, 60)[0])
        ends.sort(key=lambda point: -point.value)
        require_finite(ends[0])
        self.peaks = []
        for point in ends:
            close = point.value >= ends[0].value - 10 * self.thinning
            if close and not self._among(self.peaks, point.theta):
                self.peaks.append(point)

    def _among(self, peaks: list[Point], theta: np.ndarray) -> bool:
        offsets = [(peak, theta - peak.theta) for peak in peaks if peak.value > -np.inf]
        return any(abs(x @ peak.information @ x) < 4 * self.thinning for peak, x in offsets)


def require_finite(point: Point) -> None:
    if point.value == -np.inf:
        raise ModelError(
            "The log-likelihood or its derivatives are not finite. Check that your own functions "
            "are finite for every pair of nodes, and at distance 0."
        )
