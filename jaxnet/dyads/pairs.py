"""Lists of unordered pairs of nodes: the unit that every sum visits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxnet.network.padding import padded
from jaxnet.terms.kernels import Array

# The bits of `Pairs.ties` for i → j and j → i. Shifted by HIDDEN, they mark an unobserved dyad.
FORWARD, BACKWARD, HIDDEN = 1, 2, 2


def each_way(ties: Array) -> list[tuple[Array, Array]]:
    """`Pairs.ties` as the value of i → j and whether it was observed, then the same for j → i."""
    if ties.dtype.kind != "c":
        return [((ties >> way) & 1, 1 - ((ties >> (HIDDEN + way)) & 1)) for way in (0, 1)]
    where = ties.__array_namespace__().where
    return [(where(part < np.inf, part, 0), part < np.inf) for part in (ties.real, ties.imag)]


class Pairs(NamedTuple):
    """Each row stands for `weight` pairs.

    For a model of values, `ties` is complex: the real part is the value of i → j and the imaginary
    part that of j → i, or infinity if it is unobserved. Either way, 0 is an untied pair.
    """

    i: Array
    j: Array
    weight: Array
    ties: Array

    @classmethod
    def of(cls, i: Array, j: Array, weight: Array, ties: Array = 0) -> Pairs:
        types = np.int32, np.int32, float, complex if np.iscomplexobj(ties) else np.int8
        fields = zip((i, j, weight, ties), types, strict=True)
        return cls(*(np.broadcast_to(np.asarray(v, dtype), len(i)) for v, dtype in fields))

    @classmethod
    def joined(cls, parts: Sequence[Pairs]) -> Pairs:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.i)

    @property
    def is_tied(self) -> np.ndarray:
        (there, _), (back, _) = each_way(self.ties)
        return (there != 0) | (back != 0)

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
