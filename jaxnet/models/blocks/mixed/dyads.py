"""The dyads that stand for a network's log-likelihood.

Where ties are rare log(1 − p) is nearly −p − p²/2, whose sum over all dyads comes from sums over
nodes. That leaves the ties, the missing dyads, and a small remainder from the untied to be sampled.
Each family of values has a series of that kind.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxnet.network.padding import bucket, padded


class Rows(NamedTuple):
    """Each row stands for `weight` dyads."""

    i: Any
    j: Any
    weight: Any
    value: Any


class Series(NamedTuple):
    """first × mean + second × mean² / 2, for a dyad's mean."""

    first: Any
    second: Any

    def at(self, mean: Any) -> Any:
        return mean * (self.first + self.second * mean / 2)

    def over_pairs(self, senders: Any, shares: Any, outside: Any, directed: bool) -> Any:
        """Its sum over the pairs of nodes, but for those with both `outside` the egos."""

        def over_all(left: Any, right: Any) -> Any:
            total = self.first * (left.sum(axis=0) @ right.sum(axis=0))
            total += self.second * ((left.T @ left) * (right.T @ right)).sum() / 2
            return (total - self.at((left * right).sum(axis=1)).sum()) / (2 - directed)

        if outside is None:
            return over_all(senders, shares)
        unseen = over_all(senders * outside[:, None], shares * outside[:, None])
        return over_all(senders, shares) - unseen


def in_batches(pairs: np.ndarray, total: int, most: int, values: Any = None) -> Rows:
    """(batches, size) rows, whose batches on average stand for `total` dyads. Padding weighs 0."""
    batches = max(-(-len(pairs) // most), 1)
    size = bucket(-(-len(pairs) // batches), 64, 2)
    ends, weight = np.zeros((2, batches * size), np.int32), np.zeros(batches * size, np.float32)
    ends[:, : len(pairs)], weight[: len(pairs)] = pairs.T, total * batches / max(len(pairs), 1)
    value = np.zeros_like(weight) if values is None else padded(values, len(weight))
    columns = *ends, weight, value
    return Rows(*(np.ascontiguousarray(v.reshape(size, batches).T) for v in columns))
