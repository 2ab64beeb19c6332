"""Sum a model over explicit lists of pairs, in float64."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.derivatives import Moments, Rows, add, derivatives
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.pairs import Pairs

_kernel = runtime.compiled(derivatives)


def zero_moments(width: int) -> Moments:
    return Moments(0.0, np.zeros(width), np.zeros((width, width)), np.zeros((width, width)))


class Lists:
    """A model on the device, ready for lists of up to `size` pairs at a time."""

    def __init__(self, model: DyadModel, n_pairs: int) -> None:
        self.size = 2048 if n_pairs <= 8192 else runtime.sizes().rows
        with jax.enable_x64():
            self.model = runtime.cast(model, np.float64)

    def block(self, theta: np.ndarray, pairs: Pairs) -> tuple[Moments, Rows]:
        """One list's moments and scores. Call it with float64 enabled."""
        moments, scores = _kernel(self.model, theta, pairs.padded(self.size))
        return Moments(*map(np.asarray, moments)), scores

    def moments(self, theta: np.ndarray, pairs: Pairs) -> Moments:
        total = zero_moments(len(theta))
        for part in runtime.in_parallel(lambda c: self.block(theta, c)[0], pairs.chunks(self.size)):
            total = add(total, part)
        return total

    def node_scores(self, theta: np.ndarray, pairs: Pairs, n: int) -> np.ndarray:
        """For each node, the sum of the scores of its pairs."""
        totals = np.zeros((len(theta), n))
        chunks = pairs.chunks(self.size)
        credit(totals, runtime.in_parallel(lambda c: (c, self.block(theta, c)[1]), chunks))
        return totals.T


def credit(totals: np.ndarray, scored: Iterable[tuple[Pairs, Any]]) -> None:
    """Add each pair's score to both its nodes' columns of `totals`."""
    for pairs, scores in scored:
        columns, values, scattered = jax.tree.map(np.asarray, scores)
        for end in (pairs.i, pairs.j):
            for column, value in zip(columns, values, strict=True):
                np.add.at(totals[column], end, value[: len(end)])
            for column, value in scattered:
                np.add.at(totals, (column[: len(end)], end), value[: len(end)])
