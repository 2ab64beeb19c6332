"""Part a network's observed dyads into folds, in memory proportional to its ties."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jaxnet.errors import InputError
from jaxnet.graphs.keys import among, as_keys
from jaxnet.network.network import Network

# The dyads that the folds share: ten for each tie, within these bounds.
LISTED = 2_500_000, 20_000_000


class Fold(NamedTuple):
    """Held-out pairs of row positions. Each untied one stands for `weight` untied dyads."""

    pairs: np.ndarray
    tied: np.ndarray
    weight: float

    def hidden_from(self, net: Network) -> Network:
        listed = net.with_ties(np.concatenate([net.missing, self.pairs])).edge_index
        return net.observing(listed, net.is_ego)


def split(net: Network, count: int, seed: int) -> Iterator[Fold]:
    """Ties and untied dyads are dealt separately, so that every fold has its share of both."""
    n_untied = net.n_dyads - net.n_unobserved - net.n_edges
    _require_enough(count, net.n_edges, n_untied)
    rng = np.random.default_rng([seed, 8])
    ties, untied = rng.permutation(net.edge_index), _untied(net, rng)
    _require_enough(count, net.n_edges, len(untied))
    for k in range(count):
        pairs = np.concatenate([ties[k::count], untied[k::count]])
        yield Fold(pairs, np.arange(len(pairs)) < len(ties[k::count]), n_untied / len(untied))


def _require_enough(count: int, ties: int, untied: int) -> None:
    if min(ties, untied) < count:
        raise InputError(
            f"Each of {count} folds needs a tie and an untied dyad, but the network has {ties:,} "
            f"and {untied:,}. Use fewer folds, or a larger network."
        )


def _untied(net: Network, rng: np.random.Generator) -> np.ndarray:
    """The observed dyads with no tie, or a uniform sample of them, in random order."""
    most = int(np.clip(10 * net.n_edges, *LISTED))

    def numbers(total: int) -> np.ndarray:
        drawn = np.arange(total) if total <= most else np.sort(rng.integers(total, size=most))
        return drawn[np.diff(drawn, prepend=-1) > 0]

    n, (i, j) = net.n_nodes, (_with_an_ego if net.is_second is None else _across)(net, numbers)
    keys = as_keys(i, j, n, net.directed)
    for known in (net.edge_index, net.missing):
        keys = keys[~among(keys, known @ np.array([n, 1]))]
    return np.column_stack(np.divmod(rng.permutation(keys), n))


def _across(net: Network, numbers: Callable[[int], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    first, second = (np.flatnonzero(net.is_second == mode) for mode in (False, True))
    row, column = np.divmod(numbers(len(first) * len(second)), len(second))
    seen = net.egos[first[row]] | net.egos[second[column]]
    return first[row[seen]], second[column[seen]]


def _with_an_ego(
    net: Network, numbers: Callable[[int], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    n, ways = net.n_nodes, 1 + net.directed
    # With the egos first, the pairs that have one are the first rows of a triangle.
    order = np.argsort(~net.egos, kind="stable")
    starts = np.append(0, np.cumsum(n - 1 - np.arange(net.egos.sum())))
    place, is_reversed = np.divmod(numbers(int(starts[-1]) * ways), ways)
    row = np.searchsorted(starts, place, side="right") - 1
    i, j = order[row], order[place - starts[row] + row + 1]
    return np.where(is_reversed, j, i), np.where(is_reversed, i, j)
