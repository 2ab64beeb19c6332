"""The dyads that stand for a network's log-likelihood.

Where ties are rare log(1 − p) is nearly −p − p²/2, whose sum over all dyads comes from sums over
nodes. That leaves the ties, the missing dyads, and a small remainder from the untied to be sampled.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxnet.network.padding import bucket


class Rows(NamedTuple):
    """Each row stands for `weight` dyads."""

    i: Any
    j: Any
    weight: Any


def in_batches(pairs: np.ndarray, total: int, most: int) -> Rows:
    """(batches, size) rows, whose batches on average stand for `total` dyads. Padding weighs 0."""
    batches = max(-(-len(pairs) // most), 1)
    size = bucket(-(-len(pairs) // batches), 64, 2)
    ends, weight = np.zeros((2, batches * size), np.int32), np.zeros(batches * size, np.float32)
    ends[:, : len(pairs)], weight[: len(pairs)] = pairs.T, total * batches / max(len(pairs), 1)
    return Rows(*(np.ascontiguousarray(v.reshape(size, batches).T) for v in (*ends, weight)))
