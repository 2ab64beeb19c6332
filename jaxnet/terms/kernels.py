"""The dyad-independent statistics as functions of row positions.

`i` and `j` are integer arrays that broadcast together. The code uses operators only, so it runs on
NumPy arrays for checks and on JAX arrays in compiled sums.
"""

from abc import abstractmethod
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

Array = Any
Interval = tuple[Array, Array]


class Entry(NamedTuple):
    """`value` is added to statistic `column`, which is fixed or differs from dyad to dyad."""

    column: Array
    value: Array


class Kernel(eqx.Module):
    """One term's statistics. Labels stay out, so that equal formulas share compiled code."""

    @abstractmethod
    def entries(self, i: Array, j: Array) -> list[Entry]:
        """The non-zero statistics of the dyads from `i` to `j`."""

    def node_values(self) -> list[np.ndarray] | None:
        """Nodes that agree in all of these are interchangeable. None: no two nodes are."""
        return None

    def trait(self, coef: np.ndarray) -> np.ndarray | None:
        """The number for each node whose range over a cell of nodes `span` needs."""
        return None

    def trait_step(self, coef: np.ndarray) -> float:
        """A change in `trait` that moves the linear predictor by about 1."""
        return np.inf

    def span(self, coef: np.ndarray, sender: Interval, receiver: Interval) -> Interval | None:
        """Bounds on coef · statistics, given each end's range of `trait`. None: unknown."""
        return None


def _times(coef: float, low: Array, high: Array) -> Interval:
    return (coef * low, coef * high) if coef >= 0 else (coef * high, coef * low)


class Constant(Kernel):
    def entries(self, i: Array, j: Array) -> list[Entry]:
        return [Entry(0, 1.0)]

    def node_values(self) -> list[np.ndarray]:
        return []

    def span(self, coef: np.ndarray, sender: Interval, receiver: Interval) -> Interval:
        return coef[0], coef[0]


class NodeKernel(Kernel):
    """A kernel that reads one value at each end."""

    values: Array

    def node_values(self) -> list[np.ndarray]:
        return [self.values]

    def trait(self, coef: np.ndarray) -> np.ndarray:
        return self.values


class Match(NodeKernel):
    """Both ends have the same code, where -1 matches nothing."""

    by_level: bool = eqx.field(static=True)

    def entries(self, i: Array, j: Array) -> list[Entry]:
        code = self.values[i]
        counted = code >= 0
        return [Entry(code * counted if self.by_level else 0, (code == self.values[j]) & counted)]

    def span(self, coef: np.ndarray, sender: Interval, receiver: Interval) -> Interval:
        first, last = np.maximum(sender[0], receiver[0]), np.minimum(sender[1], receiver[1])
        may = (first <= last) & (last >= 0)
        must = may & (sender[0] == sender[1]) & (receiver[0] == receiver[1])
        own = coef[np.clip(first, 0, len(coef) - 1).astype(int)]
        low = np.where(must, own, may * min(coef.min(), 0))
        return low, np.where(must, own, may * max(coef.max(), 0))


class Mix(NodeKernel):
    """The pair of codes picks a column from `table`, where -1 is none."""

    table: Array

    def entries(self, i: Array, j: Array) -> list[Entry]:
        column = self.table.ravel()[self.values[i] * len(self.table) + self.values[j]]
        return [Entry(column * (column >= 0), column >= 0)]

    def trait_step(self, coef: np.ndarray) -> float:
        return 1.0

    def span(self, coef: np.ndarray, sender: Interval, receiver: Interval) -> Interval:
        effects = np.append(coef, 0)[self.table]
        own = effects[sender[0].astype(int), receiver[0].astype(int)]
        pure = (sender[0] == sender[1]) & (receiver[0] == receiver[1])
        return np.where(pure, own, effects.min()), np.where(pure, own, effects.max())


class Additive(NodeKernel):
    """A kernel to which the sender, the receiver or both contribute on their own."""

    sends: bool = eqx.field(static=True)
    receives: bool = eqx.field(static=True)

    def ends(self, sender: Any, receiver: Any) -> list[Any]:
        return [sender] * self.sends + [receiver] * self.receives

    def trait_step(self, coef: np.ndarray) -> float:
        return 1 / (self.sends + self.receives)

    def span(self, coef: np.ndarray, sender: Interval, receiver: Interval) -> Interval:
        low, high = zip(*self.ends(sender, receiver), strict=True)
        return sum(low), sum(high)


class Factor(Additive):
    """Each end counts in the column that is its code, where -1 is none."""

    def entries(self, i: Array, j: Array) -> list[Entry]:
        codes = [self.values[end] for end in self.ends(i, j)]
        return [Entry(code * (code >= 0), code >= 0) for code in codes]

    def trait(self, coef: np.ndarray) -> np.ndarray:
        return np.append(coef, 0)[self.values]


class Covariate(Additive):
    def entries(self, i: Array, j: Array) -> list[Entry]:
        return [Entry(0, sum(self.values[end] for end in self.ends(i, j)))]

    def trait(self, coef: np.ndarray) -> np.ndarray:
        return coef[0] * self.values


class Difference(NodeKernel):
    """(sender − receiver) ** power, after `action` on the difference's sign."""

    power: float = eqx.field(static=True)
    action: str = eqx.field(static=True)

    def entries(self, i: Array, j: Array) -> list[Entry]:
        return [Entry(0, self.of(self.values[i] - self.values[j]))]

    def of(self, gap: Array) -> Array:
        if self.action == "abs":
            gap = abs(gap)
        elif self.action != "identity":
            gap = gap * (gap > 0 if self.action == "posonly" else gap < 0)
        if self.power == 0:
            return (gap > 0) * 1 - (gap < 0) * 1
        return gap if self.power == 1 else gap**self.power

    def trait_step(self, coef: np.ndarray) -> float:
        return 1 / (abs(coef[0]) * max(self.power, 1) + 1e-9)

    def span(self, coef: np.ndarray, sender: Interval, receiver: Interval) -> Interval:
        low, high = sender[0] - receiver[1], sender[1] - receiver[0]
        # The statistic is monotone on each side of zero.
        extremes = np.stack([self.of(low), self.of(high), self.of(np.clip(0, low, high))])
        return _times(coef[0], extremes.min(axis=0), extremes.max(axis=0))


class Matrix(Kernel):
    matrix: Array
    limits: Array

    def entries(self, i: Array, j: Array) -> list[Entry]:
        return [Entry(0, self.matrix[i, j])]

    def span(self, coef: np.ndarray, sender: Interval, receiver: Interval) -> Interval:
        return _times(coef[0], *self.limits)
