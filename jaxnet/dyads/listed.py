"""Sum a model over explicit lists of pairs, in float64."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxnet.dyads import devices, runtime
from jaxnet.dyads.derivatives import Moments, Rows, add, derivatives
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.pairs import Pairs

_kernel = runtime.compiled(derivatives, small_steps=True)


def _moments_only(result: tuple[Moments, Rows]) -> Moments:
    return result[0]


def zero_moments(width: int) -> Moments:
    return Moments(0.0, np.zeros(width), np.zeros((width, width)), np.zeros((width, width)))


class Lists:
    """A model on the device, ready for lists of up to `size` pairs at a time."""

    def __init__(self, model: DyadModel, n_pairs: int) -> None:
        self.size = 2048 if n_pairs <= 8192 else runtime.sizes().rows
        with jax.enable_x64():
            self.model = runtime.cast(model, np.float64)

    def scores(self, theta: np.ndarray, pairs: Pairs) -> Rows:
        """One list's weighted scores. Call it with float64 enabled."""
        return devices.fetch(_kernel(self.model, theta, self._block(pairs))[1])

    def moments(self, theta: np.ndarray, pairs: Pairs) -> Moments:
        total = zero_moments(len(theta))
        for (part,) in self.each(theta, lambda chunk: [chunk], list(pairs.chunks(self.size))):
            total = add(total, part)
        return total

    def each(
        self, theta: np.ndarray, lists_of: Callable[[Any], Iterable[Pairs]], jobs: Sequence[Any]
    ) -> Iterator[list[Moments]]:
        """For each job, the moments of each of its lists, from all devices."""

        def blocks(job: Any) -> Iterator[Pairs]:
            return map(self._block, lists_of(job))

        return devices.mapped(_kernel, (self.model, theta), blocks, jobs, _moments_only)

    def node_scores(self, theta: np.ndarray, pairs: Pairs, n: int) -> np.ndarray:
        """For each node, the sum of the scores of its pairs."""
        totals = np.zeros((len(theta), n))
        chunks = pairs.chunks(self.size)
        credit(totals, runtime.in_parallel(lambda c: (c, self.scores(theta, c)), chunks))
        return totals.T

    def _block(self, pairs: Pairs) -> Pairs:
        """In one shape and type, and so on one compiled program."""
        return pairs._replace(ties=pairs.ties.astype(self.model.tie_type)).padded(self.size)


@dataclass(frozen=True)
class ListedSum:
    lists: Lists
    pairs: Pairs
    precision = 1e-13

    def moments(self, theta: np.ndarray) -> Moments:
        return self.lists.moments(theta, self.pairs)


def credit(totals: np.ndarray, scored: Iterable[tuple[Pairs, Any]]) -> None:
    """Add each pair's score to both its nodes' columns of `totals`."""
    for pairs, scores in scored:
        columns, values, scattered = scores
        for end in (pairs.i, pairs.j):
            for column, value in zip(columns, values, strict=True):
                np.add.at(totals[column], end, value[: len(end)])
            for column, value in scattered:
                np.add.at(totals, (column[: len(end)], end), value[: len(end)])
