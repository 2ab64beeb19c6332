"""Stand-ins for a posterior's density, from the cheapest sample of dyads up to the exact sum.

All take coordinates in which the Laplace approximation is a standard normal.
"""

from functools import cache, cached_property, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.exact import ExactSum
from jaxnet.dyads.listed import ListedSum, Lists
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.pairs import Pairs
from jaxnet.dyads.sample import Sample
from jaxnet.inference.independent import Estimate, Regression
from jaxnet.inference.newton import evaluate
from jaxnet.inference.priors import Penalty
from jaxnet.network.padding import bucket
from jaxnet.terms.kernels import Array

DRAWS_COMPARED = 100

_SAMPLE_SIZES = (2**13, 2**15, 2**17, 2**19)
# Standard deviations of the gap between two log-densities, over the draws. Two samples must agree
# to the first. A guide within the second has most of its proposals accepted.
_AGREEMENT, _GUIDANCE = 0.15, 0.7
_MOST_MISSED = 0.5  # Of the information in any direction.


class Density(NamedTuple):
    """A sum over `pairs`, and a quadratic that makes up what they miss in `reach` of the mode."""

    model: DyadModel
    pairs: Pairs
    penalty: Penalty
    mode: Array
    root: Array
    slope: Array
    bend: Array
    reach: Array

    def log(self, white: Array) -> Array:
        offset = self.root @ white
        i, j, weight, ties = self.pairs
        each = self.model.pair_log_likelihood(self.mode + offset, i, j, ties)
        near = offset * self.reach / jnp.sqrt(jnp.maximum(white @ white, self.reach**2))
        rest = near @ (self.slope + self.bend @ near / 2)
        return jnp.sum(weight * each) + rest - self.penalty.value(self.mode + offset)

    def at(self, white: np.ndarray) -> np.ndarray:
        """`log` of each row."""
        return runtime.map_rows(_logs, (self,), white, DRAWS_COMPARED)


@partial(runtime.compiled, small_steps=True)
def _logs(density: Density, white: Array) -> Array:
    return jax.lax.map(density.log, white)


class Densities:
    """Indexed by level: each has about four times the pairs of the last. Use them in float64."""

    def __init__(
        self, regression: Regression, observed: Observed, mode: Estimate, prior: Penalty, seed: int
    ) -> None:
        lists = Lists(regression.model, observed.n_pairs)
        self._exact = exact = ExactSum(regression.model, observed, lists)
        self._regression, self._prior, self._seed = regression, prior, seed
        self._mode, backward = regression.theta(mode.coef), np.linalg.inv(regression.to_coef)
        self._cov = backward @ mode.cov @ backward.T
        self._root = np.linalg.cholesky(self._cov)
        listed = np.inf if exact.tiled else exact.listed.size
        self._sizes = [size for size in _SAMPLE_SIZES if max(size, 4 * _SAMPLE_SIZES[0]) < listed]
        self._levels = len(self._sizes) + (listed <= 4 * _SAMPLE_SIZES[-1])
        self._level = cache(self._build)

    def __getitem__(self, level: int) -> Density:
        return self._level(level)[0]

    def as_coef(self, white: np.ndarray) -> np.ndarray:
        return (self._mode + white @ self._root.T) @ self._regression.to_coef.T

    def as_white(self, coef: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self._root, (self._regression.theta(coef.T).T - self._mode).T).T

    def first_good(self, white: np.ndarray, least: int) -> int | None:
        """The lowest level that is exact, or that an independent sample agrees with at `white`."""
        for level in range(least, self._levels):
            own, *checks = self._level(level)
            # Two samples that both miss the few dyads behind a coefficient would agree on a normal.
            is_blind = np.linalg.eigvalsh(own.root.T @ own.bend @ own.root)[0] < -_MOST_MISSED
            gaps = (np.std(own.at(white) - check.at(white)) for check in checks)
            if not is_blind and all(gap <= _AGREEMENT for gap in gaps):
                return level
        return None

    def first_guide(self, white: np.ndarray, least: int, target: int) -> int:
        """The lowest level that can propose draws for `target`, which may be that level itself."""
        values = self[target].at(white) if least < target else 0
        levels = range(least, target)
        return next((k for k in levels if np.std(self[k].at(white) - values) <= _GUIDANCE), target)

    @cached_property
    def _envelope(self) -> Envelope:
        exact = self._exact
        return Envelope(exact.model, self._mode, exact.observed.members, certain=False)

    def _build(self, level: int) -> list[Density]:
        """The exact density, or those of two samples."""
        if level == len(self._sizes):
            return [self._density(self._exact.listed, self._exact.listed.size, is_exact=True)]
        size, observed = self._sizes[level], self._exact.observed
        lists = [
            Sample(
                self._envelope, observed, size // 2, 1, [self._seed, size, k], size // 2
            ).listed()
            for k in range(2)
        ]
        return [self._density(pairs, max(each.size for each in lists)) for pairs in lists]

    def _density(self, pairs: Pairs, room: int, is_exact: bool = False) -> Density:
        lists, slope, bend = self._exact.lists, 0 * self._mode, 0 * self._cov
        if not is_exact:
            own = evaluate(ListedSum(lists, pairs), self._mode, self._prior)
            slope, bend = -own.gradient, own.information - np.linalg.inv(self._cov)
        # Far out, a quadratic would outgrow a likelihood that levels off. It must still reach well
        # past the sample's own peak, or the density would rise again beyond it.
        reach = np.sqrt(len(slope)) + 2 + 2 * np.linalg.norm(slope @ self._root)
        rows = pairs.padded(bucket(room, steps=4))
        parts = rows, self._prior, self._mode, self._root, slope, bend, reach
        return Density(lists.model, *runtime.cast(parts, np.float64))
