"""The log-likelihood on a sample of dyads, with its Monte Carlo error."""

from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.derivatives import Moments, add
from jaxnet.dyads.listed import Lists, credit, zero_moments
from jaxnet.dyads.pairs import Pairs
from jaxnet.dyads.sample import Sample
from jaxnet.dyads.slope import Slope, spread
from jaxnet.dyads.strata import runs
from jaxnet.io.journal import remembered


class _Pass(NamedTuple):
    total: Moments
    replicates: np.ndarray  # (runs of draws, replicates, the value and then the gradient)


def _extended(rows: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Values and gradients, carried in a straight line to `offset`."""
    moved = rows.copy()
    moved[..., 0] += rows[..., 1:] @ offset
    return moved


class SampledSum:
    precision = 1e-13

    def __init__(self, sample: Sample, lists: Lists) -> None:
        self.sample, self.lists = sample, lists
        self._passes: dict[bytes, _Pass] = {}
        self._anchor: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
        self.slope: Slope | None = None

    @property
    def draws(self) -> int:
        return self.sample.size + (self.slope.draws if self.slope else 0)

    def anchor(self, theta: np.ndarray, slope: Slope) -> None:
        """Use the sample only for the change from `theta`, where `slope` is known far better."""
        total, replicates = self._pass(theta)
        missed = slope.total - np.append(total.value, total.gradient)
        self._anchor, self.slope = (theta, missed, replicates), slope

    def moments(self, theta: np.ndarray) -> Moments:
        total = self._pass(theta).total
        if self._anchor is None:
            return total
        value, *gradient = _extended(self._anchor[1], theta - self._anchor[0])
        return total._replace(value=total.value + value, gradient=total.gradient + gradient)

    def value(self, theta: np.ndarray) -> float:
        return float(self.moments(theta).value)

    def errors(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The standard error of the value, and the covariance of the gradient."""
        if self.sample.is_complete:
            return 0.0, np.zeros((len(theta),) * 2)
        replicates = self._pass(theta).replicates
        cov: Any = 0
        if self._anchor is not None and self.slope is not None:
            offset = theta - self._anchor[0]
            replicates = replicates - _extended(self._anchor[2], offset)
            cov = _extended(_extended(self.slope.cov, offset).T, offset)
        cov = cov + spread(replicates)
        return float(np.sqrt(max(cov[0, 0], 0))), cov[1:, 1:]

    def _pass(self, theta: np.ndarray) -> _Pass:
        sample, size = self.sample, self.lists.size

        def summed() -> _Pass:
            total, replicates = self.lists.moments(theta, sample.tied), []
            jobs = runs(sample.ends, size)
            for parts in self.lists.each(theta, lambda start: sample.untied(start, size), jobs):
                total = reduce(add, parts, total)
                replicates.append([np.append(part.value, part.gradient) for part in parts])
            return _Pass(total, np.array(replicates))

        key = theta.tobytes()
        if key not in self._passes:
            self._passes = dict(list(self._passes.items())[-4:])
            like = _Pass(zero_moments(0), theta)
            self._passes[key] = remembered(("sample", sample.identity, theta), summed, like)
        return self._passes[key]

    def node_products(self, theta: np.ndarray) -> np.ndarray:
        """Σ g gᵀ over nodes, where g sums the scores of a node's pairs.

        The two factors come from separate replicates, so that sampling noise adds no bias.
        """

        def job(start: int) -> list[tuple[Pairs, Any]]:
            draws = islice(self.sample.untied(start, self.lists.size), 4)
            return [(pairs, self.lists.scores(theta, pairs)) for pairs in draws]

        n = self.sample.observed.rows
        untied = np.zeros((2, len(theta), n))
        for scored in runtime.in_parallel(job, runs(self.sample.ends, self.lists.size)):
            credit(untied[0], scored[:2])
            credit(untied[1], scored[2:])
        untied *= self.sample.replicates / 2
        untied += self.lists.node_scores(theta, self.sample.tied, n).T
        one, other = untied[..., : self.sample.observed.n]
        products = one @ other.T
        return (products + products.T) / 2
