"""The pseudo-likelihood's design: each observed dyad's tie and change statistics.

A small network lists every dyad. A large one lists its ties and the dyads near enough for a term to
notice a path between them. All other dyads collapse exactly into pairs of groups of nodes that are
alike in covariates and degrees, or, where there would be too many groups, are sampled.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
lazy from scipy.sparse import csr_array, hstack

from jaxnet.models.ergm.chains.births import Births
from jaxnet.models.ergm.changes import on_device
from jaxnet.models.ergm.reader import Reader
from jaxnet.models.ergm.specification import Specification
from jaxnet.network.distinct import numbered
from jaxnet.network.network import Network
from jaxnet.network.padding import padded

FEW_DYADS = 100_000
MOST_ROWS = 4_000_000
_MOST_DENSE_COLUMNS = 48
_MOST_COLUMNS_TO_MERGE = 12


class Kinds(NamedTuple):
    """Rows that are alike, merged. Row r stands for `weight[r]` dyads."""

    x: Any
    tied: np.ndarray
    weight: np.ndarray
    is_open: np.ndarray  # False where a bound on degree rules the tie out.


@dataclass(frozen=True, eq=False)
class Rows:
    """Row r is of `kind[r]` and stands for `weight[r]` dyads. The first `n_listed` are single
    dyads; the others are sampled, or stand for pairs of the groups in `group`."""

    kinds: Kinds
    kind: np.ndarray
    weight: np.ndarray
    ends: np.ndarray
    n_listed: int
    group: np.ndarray | None
    reader: Reader

    @property
    def is_exact(self) -> bool:
        return self.group is not None or self.n_listed == len(self.kind)

    def by_node(self, values: np.ndarray) -> np.ndarray:
        """Each node's sum over its dyads of a value for each kind.

        A group's sum is shared equally among its nodes.
        """
        n, values = self.reader.net.n_nodes, values.take(self.kind) * self.weight

        def sums(rows: slice) -> np.ndarray:
            tails, heads = (np.bincount(end[rows], values[rows], n) for end in self.ends.T)
            return tails + heads

        if self.group is None:
            return sums(slice(None))
        shared = np.bincount(self.group, sums(slice(self.n_listed, None))) / np.bincount(self.group)
        return sums(slice(self.n_listed)) + shared[self.group]

    def sampling_variance(self, values: Any) -> np.ndarray:
        """The Monte Carlo covariance of the weighted sums of (kinds, k) values."""
        drawn = slice(len(self.kind) if self.is_exact else self.n_listed, None)
        squares = np.bincount(self.kind[drawn], self.weight[drawn] ** 2, len(self.kinds.tied))
        return weighted_gram(values, squares)


def weighted_gram(x: Any, weights: np.ndarray) -> np.ndarray:
    gram = x.T @ (x * weights[:, None])
    return gram if isinstance(gram, np.ndarray) else gram.toarray()


def rows_of(
    spec: Specification, net: Network, eta: np.ndarray, seed: Any, most: int = MOST_ROWS
) -> Rows:
    """The design of `net`, in up to about `most` rows. A sample favours ties likely under `eta`."""
    most = most * 8 // max(8, min(spec.changes.width, 8 + sum(spec.changes.widths)))
    reaches = [term.reach for term in spec.changes.terms]
    near = group = None
    if spec.pool.n_dyads > FEW_DYADS:
        near = _near(net, max((reach or 2 for reach in reaches), default=0), most)
        if near is not None and None not in reaches:
            group = _groups(spec, net, most)
    if group is None and spec.pool.n_dyads <= max(most, FEW_DYADS):
        listed = _every_dyad(spec)
        others, weight = listed[:0], np.zeros(0)
    else:
        known = _keys(net, net.edge_index) if near is None else near
        known = np.union1d(known, _keys(net, net.missing))
        listed = np.column_stack(np.divmod(known, net.n_nodes))
        if group is None:
            others, weight = _sampled(
                net, spec, spec.births(eta), known, max(most, 4 * net.n_edges), seed
            )
        else:
            others, weight = _grouped(spec, group, listed)
    if len(net.missing):
        listed = listed[~np.isin(_keys(net, listed), _keys(net, net.missing))]
    # Each end is contiguous, which is how they are read.
    ends = np.concatenate(
        [listed.T, others.T], axis=1, out=np.empty((2, len(listed) + len(others)), int)
    ).T
    n_listed, weight = len(listed), np.append(np.ones(len(listed)), weight)
    if not spec.net.egos.all() or net.is_second is not None:
        observed = spec.net.egos[ends].any(axis=1) & net.crosses(ends)
        n_listed, ends, weight = int(observed[:n_listed].sum()), ends[observed], weight[observed]

    tied = np.isin(_keys(net, ends), _keys(net, net.edge_index))
    tied[n_listed:] = False
    reader, apart = Reader(spec, net, twin=group is not None), ends.copy("K")
    apart[n_listed:, 1] += net.n_nodes * (group is not None)
    dependent, is_open = reader.dependent(apart), has_room(spec, net, ends, tied)
    kind, some = _kinds(spec, ends, dependent, 2 * tied + is_open)
    x = _side_by_side(spec.covariates.rows(*ends[some].T), dependent[some])
    kinds = Kinds(x, tied[some], np.bincount(kind, weight), is_open[some])
    return Rows(kinds, kind, weight, ends, n_listed, group, reader)


def _kinds(
    spec: Specification, ends: np.ndarray, dependent: np.ndarray, flags: np.ndarray
) -> tuple[np.ndarray, Any]:
    """Each row's kind, and a row of each kind. Rows stay apart where few would be alike."""
    rows, classes = np.arange(len(ends)), spec.classes
    count = len(ends) if classes is None else int(classes.max()) + 1
    if classes is None or count**2 > 2 * len(ends) or dependent.shape[1] > _MOST_COLUMNS_TO_MERGE:
        return rows, slice(None)
    pairs = classes.take(ends[:, 0]) * count + classes.take(ends[:, 1])
    kind = numbered([4 * pairs + flags, *dependent.T])
    some = np.empty(kind.max() + 1, int)
    some[kind] = rows
    return kind, some


def _keys(net: Network, dyads: np.ndarray) -> np.ndarray:
    return dyads[:, 0].astype(np.int64) * net.n_nodes + dyads[:, 1]


def _side_by_side(covariates: Any, dependent: np.ndarray) -> Any:
    if covariates.shape[1] <= _MOST_DENSE_COLUMNS:
        return np.hstack([covariates.toarray(), dependent])
    return hstack([covariates, csr_array(dependent)], format="csr")


def _degrees(net: Network) -> tuple[np.ndarray, np.ndarray]:
    sent, received = (np.bincount(end, minlength=net.n_nodes) for end in net.edge_index.T)
    return (sent, received) if net.directed else (sent + received, sent + received)


def has_room(spec: Specification, net: Network, dyads: np.ndarray, tied: Any = None) -> np.ndarray:
    """Whether each dyad is `tied`, or could be within the bounds on degree."""
    if spec.most_degrees is None:
        return np.ones(len(dyads), bool)
    sends, receives = (d < most for d, most in zip(_degrees(net), spec.most_degrees, strict=True))
    if tied is None:
        tied = np.isin(
            _keys(net, dyads if net.directed else np.sort(dyads)), _keys(net, net.edge_index)
        )
    return tied | (sends[dyads[:, 0]] & receives[dyads[:, 1]])


def _pairs_within(sizes: np.ndarray, ordered: bool, with_self: bool) -> np.ndarray:
    """The pairs of positions within each of several consecutive runs."""
    pairs = []
    for first, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        wanted = ~np.tri(size, k=-1, dtype=bool) | ordered
        np.fill_diagonal(wanted, with_self)
        pairs.append(first + np.array(np.nonzero(wanted)))
    return np.concatenate(pairs, axis=1).T


def _every_dyad(spec: Specification) -> np.ndarray:
    if spec.net.is_second is None:
        return _pairs_within(spec.pool.sizes, spec.net.directed, with_self=False)
    dyads = []
    for nodes in np.split(np.arange(spec.net.n_nodes), np.cumsum(spec.pool.sizes)[:-1]):
        is_second = spec.net.is_second[nodes]
        dyads.append(np.reshape(np.meshgrid(nodes[~is_second], nodes[is_second]), (2, -1)).T)
    return np.sort(np.concatenate(dyads), axis=1)


def _near(net: Network, reach: int, most: int) -> np.ndarray | None:
    """The keys of the dyads joined by a path of up to `reach` steps, if there are few enough."""
    step = net.adjacency()
    step = within = (step + step.T).astype(bool)
    for _ in range(reach - 1):
        if (within @ np.diff(step.indptr).astype(float)).sum() > 8 * most:
            return None
        within = within + within @ step
    dyads = np.column_stack(within.nonzero())
    dyads = dyads[dyads[:, 0] != dyads[:, 1] if net.directed else dyads[:, 0] < dyads[:, 1]]
    return _keys(net, dyads) if len(dyads) <= max(most, 2 * net.n_edges) else None


def _groups(spec: Specification, net: Network, most: int) -> np.ndarray | None:
    """Each node's group, numbered network by network, if they make few enough pairs."""
    if spec.classes is None:
        return None
    columns = [spec.pool.member, spec.net.egos, spec.classes]
    if spec.changes.terms or spec.most_degrees is not None:
        matrix = net.adjacency()
        columns += [*_degrees(net), matrix.multiply(matrix.T).sum(axis=1)]
    group = numbered(columns)  # Nodes come network by network, and so then do groups.
    counts = _groups_in_each(spec, group)
    return group if counts @ counts / (2 - net.directed) <= most else None


def _groups_in_each(spec: Specification, group: np.ndarray) -> np.ndarray:
    return np.bincount(spec.pool.member[np.unique(group, return_index=True)[1]])


def _grouped(
    spec: Specification, group: np.ndarray, listed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A node of each group for each pair of groups, and how many unlisted dyads they make."""
    directed, sizes = spec.net.directed, np.bincount(group)
    a, b = _pairs_within(_groups_in_each(spec, group), directed, with_self=True).T
    dyads = np.where(a == b, sizes[a] * (sizes[a] - 1) // (2 - directed), sizes[a] * sizes[b])
    taken = group[listed] if directed else np.sort(group[listed], axis=1)
    places = np.searchsorted(a * len(sizes) + b, taken @ [len(sizes), 1])
    dyads -= np.bincount(places, minlength=len(dyads))
    node = np.unique(group, return_index=True)[1]
    return np.column_stack([node[a], node[b]])[dyads > 0], dyads[dyads > 0]


@jax.jit
def _births_from(births: Births, i: Any, network: Any, words: Any) -> Any:
    def one(i: Any, network: Any, words: Any) -> Any:
        j = births.draw(i, network, words[0], words[1])
        return j, births.expected_tickets(i, j, network), births.expected_tickets(j, i, network)

    return jax.vmap(one)(i, network, words)


def _sampled(
    net: Network, spec: Specification, births: Births, known: np.ndarray, size: int, seed: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Dyads that are not among the keys `known`, with weights that make their sums unbiased."""
    each = -(-size // net.n_nodes)
    i = np.repeat(np.arange(net.n_nodes, dtype=np.int32), each)
    words = np.random.default_rng(seed).integers(2**32, size=(len(i), 2), dtype=np.uint32)
    drawn = _births_from(on_device(births), *map(padded, (i, spec.pool.member[i], words)))
    j, forth, back = (part[: len(i)] for part in jax.device_get(drawn))
    dyads = np.column_stack([i, j] if net.directed else [np.minimum(i, j), np.maximum(i, j)])
    kept = (i != j) & ~np.isin(_keys(net, dyads), known)
    tickets = (forth if net.directed else forth + back)[kept].astype(float)
    return dyads[kept], births.tickets / (each * tickets)
