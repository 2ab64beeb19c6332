"""Nodes that a model cannot tell apart, collapsed into groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxnet.dyads.members import Members
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.pairs import Pairs
from jaxnet.network.distinct import numbered


@dataclass(frozen=True)
class Groups:
    """`member` gives each node's group; `first` and `last` are two of each group's `sizes` nodes.

    Groups that have egos come first.
    """

    member: np.ndarray
    sizes: np.ndarray
    first: np.ndarray
    last: np.ndarray
    people: Members

    @classmethod
    def of(cls, model: DyadModel, observed: Observed) -> Groups:
        n, lacks_egos = observed.n, ~observed.has_egos
        columns = None if observed.is_counted else model.node_values()
        if columns is None:
            member = np.arange(n)
        else:
            sides = [] if observed.members.side is None else [observed.members.side]
            member = numbered([values[:n] for values in (lacks_egos, *columns, *sides)])
        member = np.unique(member + n * lacks_egos, return_inverse=True)[1]
        order, sizes = np.argsort(member, kind="stable"), np.bincount(member)
        ends = np.cumsum(sizes)
        first = order[ends - sizes]
        last = first + n if observed.is_counted else order[ends - 1]
        people = observed.members.pooled(lambda own: np.bincount(member, own))
        return cls(member, sizes, first, last, people)

    @property
    def n_with_egos(self) -> int:
        return int(np.count_nonzero(self.people.egos))

    @property
    def n_pairs(self) -> int:
        """The number of pairs of groups that have observed dyads."""
        return self.n_with_egos * (2 * len(self.sizes) - self.n_with_egos - 1) // 2

    def within(self) -> Pairs:
        pairs = Pairs.of(self.first, self.last, self.people.pairs_within())
        return pairs.take(pairs.weight > 0)

    def between(self) -> Pairs:
        a, b = np.triu_indices(self.n_with_egos, 1, len(self.sizes))
        pairs = Pairs.of(self.first[a], self.first[b], self.people.pairs(a, b))
        return pairs if self.people.side is None else pairs.take(pairs.weight > 0)

    def collapsed(self, pairs: Pairs) -> Pairs:
        """The same sum in fewer rows. The key keeps each pair's direction and its ties."""
        size = len(self.sizes)
        if size == len(self.member):
            return pairs
        ends, ends_of = pd.factorize(self.member[pairs.i] * size + self.member[pairs.j], sort=True)
        ties, ties_of = pd.factorize(pairs.ties, sort=True)
        keys, counts = np.unique(ends * len(ties_of) + ties, return_counts=True)
        ends, ties = np.divmod(keys, len(ties_of) or 1)
        a, b = np.divmod(ends_of[ends], size)
        return Pairs.of(self.first[a], self.last[b], counts, ties_of[ties])

    def spread(self, totals: np.ndarray) -> np.ndarray:
        """Share out among each group's nodes the rows that sums credited to `first` and `last`."""
        by_group = totals[self.first] + (self.sizes > 1)[:, None] * totals[self.last]
        return (by_group / self.sizes[:, None])[self.member]
