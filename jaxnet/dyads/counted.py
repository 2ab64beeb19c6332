"""The part of the robust covariance that differs when nodes are counted groups."""

import numpy as np

from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.sample import Sample

_DRAWS = 2**20


def group_pair_squares(
    model: DyadModel, observed: Observed, lists: Lists, theta: np.ndarray
) -> np.ndarray:
    """Σ s sᵀ over pairs of different groups, where s is the total score of a pair's dyads."""
    total = np.zeros((len(theta),) * 2)
    marked = observed.marked.take(observed.marked.j < observed.n)
    is_first = (np.diff(marked.i, prepend=-1) != 0) | (np.diff(marked.j, prepend=-1) != 0)
    limits = np.append(np.flatnonzero(is_first), marked.size)
    # A pair has at most four rows, so this many pairs fit in one block.
    for start in range(0, len(limits) - 1, lists.size // 4):
        own = limits[start : start + lists.size // 4 + 1]
        scores = lists.scores(theta, marked.take(slice(own[0], own[-1]))).dense(len(theta))
        by_pair = np.add.reduceat(scores[: own[-1] - own[0]], own[:-1] - own[0])
        total += by_pair.T @ by_pair
    envelope = Envelope(model, theta, observed.members, certain=False)
    untied = Sample(envelope, observed, _DRAWS, 1, [0], 1).every_untied()
    weight = untied.weight * observed.members.pairs(untied.i, untied.j)
    return total + lists.moments(theta, untied._replace(weight=weight)).squares
