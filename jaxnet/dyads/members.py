"""Which pairs of nodes are observed dyads, and how many each stands for."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from jaxnet.network.grouped import Data, GroupedNetwork
from jaxnet.terms.kernels import Array


class Members(NamedTuple):
    """The people that each node stands for: 1, unless the data are counts between groups.

    In a bipartite network, `side` is −1 for the first mode and 1 for the second.
    """

    egos: Array
    others: Array
    side: Array | None = None

    @classmethod
    def of(cls, net: Data) -> Members:
        if isinstance(net, GroupedNetwork):
            return cls(net.n_egos, net.sizes - net.n_egos)
        egos, side = net.egos, None
        if net.is_second is not None:
            side = np.where(net.is_second, np.float32(1), np.float32(-1))
            if egos.all():  # Every dyad has a node of the smaller mode, so sums start from those.
                egos = net.is_second == (side.sum() < 0)
        return cls(egos * np.float32(1), ~egos * np.float32(1), side)

    def take(self, rows: Array) -> Members:
        return jax.tree.map(lambda values: values[rows], self)

    def pooled(self, total: Callable[[Array], Array]) -> Members:
        """For sets of nodes, over which `total` sums."""
        egos, others = total(self.egos), total(self.others)
        side = None if self.side is None else total(self.side) / (egos + others)
        return Members(egos, others, side)

    def pairs_with(self, other: Members) -> Array:
        """The number of pairs that have an ego, and a node of each mode."""
        pairs = self.egos * (other.egos + other.others) + self.others * other.egos
        return pairs if self.side is None else pairs * (1 - self.side * other.side) / 2

    def pairs_within(self) -> Array:
        return (self.pairs_with(self) - self.egos * (self.side is None)) / 2

    def pairs(self, i: Array, j: Array) -> Array:
        return self.take(i).pairs_with(self.take(j))

    def unseen(self) -> list[np.ndarray]:
        """Codes for the nodes. Two nodes with the same code, from 0 up, make no observed dyad."""
        codes = [] if self.egos.all() else [-(self.egos > 0).astype(np.int8)]
        return codes if self.side is None else [*codes, (self.side > 0).astype(np.int8)]
