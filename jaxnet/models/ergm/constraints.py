"""What limits a chain: bounds on degree, and the dyads that were observed."""

from typing import Any

import equinox as eqx
import numpy as np
from jax import Array, lax

from jaxnet.errors import ModelError
from jaxnet.models.ergm.neighbourhood import at
from jaxnet.network.padding import bucket, padded
from jaxnet.terms.parser import parse

_UNBOUNDED = 2**30


def degree_bounds(constraints: str) -> tuple[int | None, int | None]:
    """The `maxout` and `maxin` of R's `~bd(...)`."""
    calls = [call for call in parse(constraints) if call.name != "."]
    if not calls:
        return None, None
    if len(calls) > 1 or calls[0].name != "bd":
        raise ModelError(
            f"constraints={constraints!r}: the one constraint is a bound on degree, such as "
            "'bd(maxout=5)', with maxin= for a directed network's in-degree."
        )
    bounds = calls[0].apply(lambda maxout=None, maxin=None: (maxout, maxin))
    if not all(most is None or (type(most) is int and 0 < most < _UNBOUNDED) for most in bounds):
        raise ModelError(f"{calls[0].text}: a bound is one whole number from 1 up.")
    return bounds


def most_degrees(constraints: str, directed: bool) -> np.ndarray | None:
    """The bounds on out-degree and in-degree, which are one in an undirected network."""
    bounds = degree_bounds(constraints)
    if bounds == (None, None):
        return None
    most = np.array([bound or _UNBOUNDED for bound in bounds], np.int32)
    return most if directed else np.full(2, most.min())


class Unobserved(eqx.Module):
    """The dyads with no ego at either end, and those in a sorted list for each sender."""

    is_ego: Any
    starts: Any
    heads: Any
    halvings: int = eqx.field(static=True)

    @classmethod
    def of(cls, is_ego: np.ndarray, pairs: np.ndarray, directed: bool) -> Unobserved:
        pairs = pairs if directed else np.concatenate([pairs, pairs[:, ::-1]])
        tails, heads = pairs[np.lexsort(pairs.T[::-1])].T
        starts = np.searchsorted(tails, np.arange(len(is_ego) + 1)).astype(np.int32)
        halvings = int(np.diff(starts).max()).bit_length()
        heads = np.append(heads, -1).astype(np.int32)
        starts = padded(starts, bucket(len(is_ego)) + 1)
        return cls(
            padded(is_ego), starts, padded(heads), bucket(halvings, least=4) * (halvings > 0)
        )

    def holds(self, i: Array, j: Array) -> Array:
        low, end = at(self.starts, i), at(self.starts, i + 1)
        high = end
        for _ in range(self.halvings):
            middle = (low + high) >> 1
            before = (middle < high) & (at(self.heads, middle) < j)
            low, high = lax.select(before, middle + 1, low), lax.select(before, high, middle)
        listed = (low < end) & (at(self.heads, low) == j)
        return listed | ~(at(self.is_ego, i) | at(self.is_ego, j))
