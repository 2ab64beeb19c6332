"""Functions of a count, such as a degree, that are summed to make statistics.

Each takes NumPy or JAX counts, adds a last axis with one entry a statistic, and is defined between
the integers too, so that a soft adjacency matrix has a gradient.
"""

from abc import abstractmethod
from math import factorial
from typing import Any

import equinox as eqx
import numpy as np


class Weight(eqx.Module):
    @abstractmethod
    def __call__(self, count: Any) -> Any: ...

    def table(self, largest: int) -> np.ndarray:
        """The weights of the counts from 0 to `largest`."""
        return self(np.arange(largest + 1.0))


class Exactly(Weight):
    """1 where the count is k."""

    ks: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, count: Any) -> Any:
        return (1 - abs(count[..., None] - np.array(self.ks, np.float32))).clip(min=0)


class AtLeast(Weight):
    """1 where the count is k or more."""

    ks: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, count: Any) -> Any:
        return (count[..., None] - np.array(self.ks, np.float32) + 1).clip(0, 1)


class Subsets(Weight):
    """The number of ways to choose k."""

    ks: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, count: Any) -> Any:
        ways = []
        for k in self.ks:
            product = count
            for taken in range(1, k):
                product = product * (count - taken)
            ways.append(product / float(factorial(k)))
        return count.__array_namespace__().stack(ways, axis=-1)


class Geometric(Weight):
    """1 + r + ... + r^(count - 1), which is e^decay (1 - r^count) for r = 1 - e^-decay."""

    ratio: Any

    def __call__(self, count: Any) -> Any:
        xp = count.__array_namespace__()
        count = count[..., None]
        whole = xp.floor(count)
        # Linear between the integers: r^count has no derivative at r = 0, which is decay = 0.
        power = self.ratio**whole
        return (1 - power) / (1 - self.ratio) + (count - whole) * power


class Alternating(Weight):
    """C(count, 2) - C(count, 3) / lambda + C(count, 4) / lambda^2 - ..., for r = 1 - 1 / lambda."""

    ratio: Any

    def __call__(self, count: Any) -> Any:
        return (count[..., None] - Geometric(self.ratio)(count)) / (1 - self.ratio)


class Steps(Weight):
    """The indicators of count >= 1, ..., count >= cutoff, then the count's excess over that.

    A geometric weight is their sum with coefficients 1, r, r^2, ..., whatever its decay.
    """

    cutoff: int = eqx.field(static=True)

    def __call__(self, count: Any) -> Any:
        most = np.array([1] * self.cutoff + [np.inf], np.float32)
        return (count[..., None] - np.arange(self.cutoff + 1, dtype=np.float32)).clip(0, most)
