"""Lists of unordered pairs of nodes: the unit that every sum visits."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxnet.network.network import Network
from jaxnet.network.padding import padded
from jaxnet.terms.kernels import Array


class Pairs(NamedTuple):
    """Each row stands for `weight` pairs. Bit 0 of `ties` is i → j, and bit 1 is j → i."""

    i: Array
    j: Array
    weight: Array
    ties: Array

    @classmethod
    def of(cls, i: Array, j: Array, weight: Array, ties: Array = 0) -> "Pairs":
        fields = zip((i, j, weight, ties), (np.int32, np.int32, float, np.int8), strict=True)
        return cls(*(np.broadcast_to(np.asarray(v, dtype), len(i)) for v, dtype in fields))

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.i)

    def take(self, rows: Array) -> "Pairs":
        return Pairs(*(values[rows] for values in self))

    def padded(self, size: int) -> "Pairs":
        return Pairs(*(padded(values, size) for values in self))

    def chunks(self, size: int) -> Iterator["Pairs"]:
        for start in range(0, self.size, size):
            yield self.take(slice(start, start + size))


class Observed:
    """A network as the engine sees it: its size, and its tied pairs in order, with i < j."""

    def __init__(self, net: Network) -> None:
        self.n, self.n_pairs = net.n_nodes, net.n_nodes * (net.n_nodes - 1) // 2
        source, target = net.edge_index.T
        self._keys = self._key(source, target)
        ties: Array = 1
        if net.directed:
            self._keys, slot = np.unique(self._keys, return_inverse=True)
            ties = np.bincount(slot, np.where(source < target, 1, 2))
        self.tied = Pairs.of(*np.divmod(self._keys, self.n), 1, ties)

    def is_tied(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        keys = self._key(i, j)
        # Few pairs are tied, and a table lookup rules out most of the rest without a search.
        found = self._filter[self._hash(keys)]
        maybe = keys[found]
        places = np.minimum(np.searchsorted(self._keys, maybe), len(self._keys) - 1)
        found[found] = self._keys[places] == maybe
        return found

    def _key(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return np.minimum(i, j).astype(np.int64) * self.n + np.maximum(i, j)

    @cached_property
    def _bits(self) -> int:
        return (16 * len(self._keys) + 16).bit_length()

    def _hash(self, keys: np.ndarray) -> np.ndarray:
        mixed = keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return (mixed >> np.uint64(64 - self._bits)).view(np.int64)

    @cached_property
    def _filter(self) -> np.ndarray:
        table = np.zeros(1 << self._bits, bool)
        table[self._hash(self._keys)] = True
        return table
