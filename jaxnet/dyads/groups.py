"""Nodes that a model cannot tell apart, collapsed into groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.pairs import Pairs


@dataclass(frozen=True)
class Groups:
    """`member` gives each node's group; `first` and `last` are two nodes of each group."""

    member: np.ndarray
    sizes: np.ndarray
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, model: DyadModel, n: int) -> "Groups":
        columns = model.node_values()
        member = np.arange(n) if columns is None else np.zeros(n, int)
        for values in columns or []:
            codes, levels = pd.factorize(values[:n])
            member = pd.factorize(member * len(levels) + codes)[0]
        order, sizes = np.argsort(member, kind="stable"), np.bincount(member)
        ends = np.cumsum(sizes)
        return cls(member, sizes, order[ends - sizes], order[ends - 1])

    @property
    def n_pairs(self) -> int:
        return len(self.sizes) * (len(self.sizes) - 1) // 2

    def within(self) -> Pairs:
        pairs = Pairs.of(self.first, self.last, self.sizes * (self.sizes - 1) // 2)
        return pairs.take(self.sizes > 1)

    def between(self) -> Pairs:
        a, b = np.triu_indices(len(self.sizes), 1)
        return Pairs.of(self.first[a], self.first[b], self.sizes[a] * self.sizes[b])

    def spread(self, totals: np.ndarray) -> np.ndarray:
        """Share out among each group's nodes the rows that sums credited to `first` and `last`."""
        by_group = totals[self.first] + (self.sizes > 1)[:, None] * totals[self.last]
        return (by_group / self.sizes[:, None])[self.member]
