"""Lists of unordered pairs of nodes: the unit that every sum visits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxnet.network.padding import padded
from jaxnet.terms.kernels import Array

# The bits of `Pairs.ties` for i → j and j → i. Shifted by HIDDEN, they mark an unobserved dyad.
FORWARD, BACKWARD, HIDDEN = 1, 2, 2


class Pairs(NamedTuple):
    """Each row stands for `weight` pairs."""

    i: Array
    j: Array
    weight: Array
    ties: Array

    @classmethod
    def of(cls, i: Array, j: Array, weight: Array, ties: Array = 0) -> Pairs:
        fields = zip((i, j, weight, ties), (np.int32, np.int32, float, np.int8), strict=True)
        return cls(*(np.broadcast_to(np.asarray(v, dtype), len(i)) for v, dtype in fields))

    @classmethod
    def joined(cls, parts: Sequence[Pairs]) -> Pairs:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.i)

    def take(self, rows: Array) -> Pairs:
        return Pairs(*(values[rows] for values in self))

    def corrections(self) -> Pairs:
        """What these rows add to a sum that took them as untied."""
        return Pairs.joined([self, Pairs.of(self.i, self.j, -self.weight)])

    def padded(self, size: int) -> Pairs:
        return Pairs(*(padded(values, size) for values in self))

    def chunks(self, size: int) -> Iterator[Pairs]:
        for start in range(0, self.size, size):
            yield self.take(slice(start, start + size))
