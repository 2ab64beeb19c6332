"""Draw independent ties between groups of nodes, in time proportional to nodes plus ties.

A tie of probability p is the same as at least one point of a Poisson process of rate −log(1 − p).
So sparse pairs of groups get points, and only dense ones have every dyad tried.
"""

from collections.abc import Callable

import numpy as np

from jaxnet.graphs.arguments import require_few_ties
from jaxnet.network.network import Network

Probability = Callable[[np.ndarray, np.ndarray], np.ndarray]
_TRY_ALL_ABOVE = 0.5
_AT_ONCE = 2**18


def draw_between_groups(
    net: Network,
    senders: np.ndarray,
    receivers: np.ndarray,
    bounds: np.ndarray,
    rng: np.random.Generator,
    probability: Probability | None = None,
) -> Network:
    """New ties on `net`'s nodes, each of which is in one group of `senders` and one of `receivers`.

    A tie's probability is the entry of `bounds` for its groups, or else `probability(i, j)`, which
    is no greater. An undirected network needs the same groups on both sides and symmetric bounds.
    """
    heights, widths = (
        np.bincount(groups, minlength=size)
        for groups, size in zip((senders, receivers), bounds.shape, strict=True)
    )
    areas, bounds = np.outer(heights, widths).ravel(), bounds.ravel()
    orders = 1 if net.directed else 2  # An undirected dyad gets half its points each way round.
    require_few_ties(areas @ bounds / orders / (1 if probability is None else 2))
    dense = bounds > _TRY_ALL_ABOVE
    rates = -np.log1p(-np.where(dense, 0, bounds))
    counts = np.where(dense, areas, rng.poisson(areas * rates / orders))
    ends = np.cumsum(counts)
    rows, columns = np.argsort(senders, kind="stable"), np.argsort(receivers, kind="stable")
    tops, lefts = np.cumsum(heights) - heights, np.cumsum(widths) - widths
    found = [np.zeros((0, 2), int)]
    for start in range(0, ends[-1], _AT_ONCE):
        stop = min(start + _AT_ONCE, ends[-1])
        first, last = np.searchsorted(ends, [start, stop - 1], side="right")
        cells = np.arange(first, last + 1)
        if first < last:  # One cell alone broadcasts, which is much quicker.
            cells = np.repeat(cells, np.diff(np.minimum(ends[cells], stop), prepend=start))
        row, column = np.divmod(cells, len(widths))
        down, across = (
            (rng.random(stop - start) * side).astype(int) for side in (heights[row], widths[column])
        )
        in_turn = dense[cells]
        if in_turn.any():
            place = np.arange(start, stop) - (ends - counts)[cells]
            down, across = np.where(in_turn, np.divmod(place, widths[column]), (down, across))
        i, j = rows[tops[row] + down], columns[lefts[column] + across]
        kept = i != j
        if in_turn.any() or probability is not None:
            chance = rng.random(len(i))
            needed = np.where(in_turn, chance, -np.expm1(-chance * rates[cells]))
            kept &= needed < (bounds[cells] if probability is None else probability(i, j))
            kept &= net.directed | ~in_turn | (i < j)
        found.append(np.stack([i[kept], j[kept]], axis=1))
    return net.with_ties(np.concatenate(found))
