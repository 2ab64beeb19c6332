"""A network as the engine sees it: which pairs were observed, and which of them are tied."""

from functools import cached_property

import numpy as np

from jaxnet.dyads.members import Members
from jaxnet.dyads.pairs import BACKWARD, FORWARD, HIDDEN, Pairs, each_way
from jaxnet.network.grouped import Data, GroupedNetwork, nodes_of
from jaxnet.network.network import Network


class Observed:
    """`marked` has, in order and with i < j, the pairs that are not simply untied.

    The weights of a pair's rows add up to the pairs of people that it stands for. Pairs within a
    counted group g are all marked, as (g, g + n).
    """

    def __init__(self, net: Data, valued: bool = False) -> None:
        self.rows = nodes_of(net).n_nodes
        self.is_counted = isinstance(net, GroupedNetwork)
        self.members = Members.of(net)
        if isinstance(net, GroupedNetwork):
            self.marked = _counted_pairs(net)
        else:
            self.marked = _valued_pairs(net) if valued else _single_pairs(net)
        self.n = len(self.members.egos)
        self.has_egos = self.members.egos > 0
        self.n_pairs = self.n * (self.n - 1) // 2
        self.n_dyads = max(net.n_dyads - net.n_unobserved, 1)
        self.density = max(net.n_edges, 1) / self.n_dyads
        self.is_weighted = self.is_counted or bool(self.members.others.any())
        (_, seen), (_, seen_back) = each_way(self.marked.ties)
        unseen = (seen | seen_back & net.directed) == 0
        # The marked rows that add to the likelihood.
        self.tied = self.marked.take(~unseen) if unseen.any() else self.marked

    def is_marked(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        keys = _key(i, j, self.rows)
        # Few pairs are marked, and a table lookup rules out most of the rest without a search.
        found = self._filter[self._hash(keys)]
        maybe = keys[found]
        places = np.minimum(np.searchsorted(self._keys, maybe), len(self._keys) - 1)
        found[found] = self._keys[places] == maybe
        return found

    @property
    def is_dense(self) -> bool:
        """Whether so many pairs are tied that listing all costs less than correcting for those."""
        egos = int(self.has_egos.sum())
        return not self.is_counted and 5 * self.tied.size > egos * (2 * self.n - egos - 1)

    def untied(self) -> Pairs:
        """Every observed pair that is not marked, if the nodes are not counted groups."""
        if self.marked.size == self.n_pairs:
            return self.marked.take(slice(0))
        order = np.argsort(~self.has_egos, kind="stable").astype(np.int32)
        i, j = (order[end] for end in np.triu_indices(int(self.has_egos.sum()), 1, self.n))
        return Pairs.of(i, j, 1).take(~self.is_marked(i, j) & (self.members.pairs(i, j) > 0))

    def some_pairs(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Two rows of nodes, spread about as the observed pairs are."""
        if not self.is_weighted:
            i, j = rng.integers(self.n, size=(2, size))
        else:
            egos, others = (np.asarray(people, float) for people in self.members[:2])
            i, j = (rng.choice(self.n, size, p=p / p.sum()) for p in (egos, egos + others))
        kept = self.members.pairs(i, j) > 0
        j = j + self.rows - self.n
        return np.stack([i, j])[:, kept & (i != j)]

    def some_ties(self, size: int) -> np.ndarray:
        """Two rows of nodes, spread as the ties are."""
        i, j, weight, _ = self.tied
        ends = np.cumsum(weight * self.tied.is_tied)
        total = ends[-1] if len(ends) else 0
        rows = np.searchsorted(ends, np.arange(0.5, total, 1 + total // size))
        return np.stack([i[rows], j[rows]])

    @cached_property
    def mean_and_sd(self) -> tuple[float, float]:
        """Of the values of all observed dyads."""
        values = np.concatenate([value for value, _ in each_way(self.marked.ties)])
        mean, square = values.sum() / self.n_dyads, values @ values / self.n_dyads
        return mean, max(square - mean**2, 0) ** 0.5

    @cached_property
    def _keys(self) -> np.ndarray:
        return _key(self.marked.i, self.marked.j, self.rows)

    @cached_property
    def _bits(self) -> int:
        return (16 * self.marked.size + 16).bit_length()

    def _hash(self, keys: np.ndarray) -> np.ndarray:
        mixed = keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return (mixed >> np.uint64(64 - self._bits)).view(np.int64)

    @cached_property
    def _filter(self) -> np.ndarray:
        table = np.zeros(1 << self._bits, bool)
        table[self._hash(self._keys)] = True
        return table


def _key(i: np.ndarray, j: np.ndarray, n: int) -> np.ndarray:
    return np.minimum(i, j).astype(np.int64) * n + np.maximum(i, j)


def _listed_pairs(net: Network) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs i < j; and for each tie, then each missing dyad, its pair and its way."""
    source, target = np.concatenate([net.edge_index, net.missing]).T
    keys, slot = np.unique(_key(source, target, net.n_nodes), return_inverse=True)
    i, j = np.divmod(keys, net.n_nodes)
    return i, j, slot, source > target


def _single_pairs(net: Network) -> Pairs:
    if not net.directed and not len(net.missing):
        return Pairs.of(net.edge_index[:, 0], net.edge_index[:, 1], 1, FORWARD)
    i, j, slot, is_backward = _listed_pairs(net)
    bits = np.where(is_backward, BACKWARD, FORWARD)
    bits[net.n_edges :] <<= HIDDEN
    return Pairs.of(i, j, 1, np.bincount(slot, bits, len(i)))


def _valued_pairs(net: Network) -> Pairs:
    i, j, slot, is_backward = _listed_pairs(net)
    values = np.zeros((len(i), 2))
    values[slot, is_backward * 1] = np.append(
        [] if net.weights is None else net.weights, np.full(len(net.missing), np.inf)
    )
    return Pairs.of(i, j, 1, values.view(complex).ravel())


def _counted_pairs(net: GroupedNetwork) -> Pairs:
    n, rows = len(net.groups), 2 * len(net.groups)
    source, target = np.concatenate([net.table.edge_index, np.tile(np.arange(n), (2, 1)).T]).T
    counts = np.append(net.counts, np.zeros(n))
    keys, slot = np.unique(_key(source, target + n * (source == target), rows), return_inverse=True)
    i, j = np.divmod(keys, rows)
    pairs = net.dyads_between(i, j % n) / np.where((j >= n) & net.directed, 2, 1)
    forward = np.minimum(np.bincount(slot, counts * (source <= target)), pairs)
    backward = np.bincount(slot, counts) - forward
    # How ties pair up is unknown, and does not change the likelihood of independent dyads.
    mutual = np.maximum(forward + backward - pairs, 0)
    weights = [pairs - forward - backward + mutual, forward - mutual, backward - mutual, mutual]
    found = Pairs.of(i.repeat(4), j.repeat(4), np.ravel(weights, "F"), np.tile(range(4), len(i)))
    return found.take(found.weight > 0)
