"""Draw a sample from a known network, as a survey would."""

import dataclasses
from collections import deque
from collections.abc import Iterator
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, some
from jaxnet.graphs.arguments import random_numbers, require_network, whole
from jaxnet.network.ids import locate
from jaxnet.network.network import Network
from jaxnet.progress import log

MOST_RESPONDENTS = 1_000_000
_MOST_SCANS = 8


def sample_egos(net: Network, size: int, seed: int | None = None) -> Network:
    """`net` as seen from `size` egos, drawn uniformly. The attribute `ego` is 1 for them."""
    _require_whole(net)
    chosen = random_numbers(seed).choice(net.n_nodes, whole("size", size, 1, net.n_nodes), False)
    return _seen_from(net, np.isin(np.arange(net.n_nodes), chosen))


def sample_snowball(net: Network, seeds: Any, waves: int = 1, seed: int | None = None) -> Network:
    """`net` as seen from `seeds`, a count or a list of ids, and all within `waves` ties of them.

    Ties are followed both ways. The attribute `ego` is 1 for those interviewed, in their `wave`.
    """
    _require_whole(net)
    waves, rng = whole("waves", waves, 0, MOST_RESPONDENTS), random_numbers(seed)
    if isinstance(seeds, Number):
        front = rng.choice(net.n_nodes, whole("seeds", seeds, 1, net.n_nodes), replace=False)
    else:
        front = _located(net, seeds)
    wave = _waves(net, front, waves)
    return _seen_from(_with_columns(net, wave=wave), ~np.isnan(wave))


def _waves(net: Network, front: np.ndarray, last: int) -> np.ndarray:
    """Each node's steps from `front`, or NaN past `last`."""
    wave = np.full(net.n_nodes, np.nan)
    wave[front] = 0
    # A scan of all ties for each wave costs less than an index of neighbours, until there are many.
    ties = dataclasses.replace(net, directed=False).adjacency() if last > _MOST_SCANS else None
    for number in range(1, last + 1):
        if ties is None:
            named = net.edge_index.ravel()[np.flatnonzero((wave == number - 1)[net.edge_index]) ^ 1]
        else:
            named = ties[front].indices
        if not (front := np.unique(named[np.isnan(wave[named])])).size:
            break
        wave[front] = number
    return wave


def sample_referrals(
    net: Network,
    size: int,
    seeds: Any = 10,
    coupons: int = 3,
    *,
    replace: bool = False,
    seed: int | None = None,
) -> Network:
    """A respondent-driven sample: each respondent recruits up to `coupons` random neighbours.

    The result has the respondents, with their `degree` and `wave`, and a tie from each recruiter
    to each recruit. `seeds` lists ids, or counts seeds to draw in proportion to degree. With
    `replace`, a person may be interviewed again: ids then number the interviews of each `node`.
    """
    _require_whole(net)
    if net.directed:
        raise InputError("Referral needs mutual ties. Read the network with directed=False.")
    ties, rng = net.adjacency().tocsr(), random_numbers(seed)
    degree = np.diff(ties.indptr).astype(np.int64)
    if not (reachable := int((degree > 0).sum())):
        raise InputError("The network has no ties to refer along.")
    size = whole("size", size, 1, MOST_RESPONDENTS if replace else min(reachable, MOST_RESPONDENTS))
    coupons, taken = whole("coupons", coupons, 1, 1000), np.zeros(net.n_nodes, bool)
    reserve = _by_degree(degree, taken, replace, rng)
    if isinstance(seeds, Number):
        first = [next(reserve) for _ in range(whole("seeds", seeds, 1, size))]
    else:
        first = _located(net, seeds).tolist()
        if lonely := [node for node in first if not degree[node]]:
            raise InputError(f"The seed {some(net.nodes.index[lonely])} has no ties. Leave it out.")
        whole("size", size, len(first), MOST_RESPONDENTS)
    taken[first] = not replace
    rows = [(node, -1, 0) for node in first]
    waiting = deque(range(len(rows)))
    while len(rows) < size:
        if waiting:
            recruiter = waiting.popleft()
            node, _, wave = rows[recruiter]
            friends = ties.indices[ties.indptr[node] : ties.indptr[node + 1]]
            friends = friends[~taken[friends]]
            count = min(coupons, size - len(rows), coupons if replace else len(friends))
            chosen = rng.choice(friends, count) if replace else rng.permutation(friends)[:count]
            new = [(each, recruiter, wave + 1) for each in chosen.tolist()]
        else:
            new = [(next(reserve), -1, 0)]
        taken[[row[0] for row in new]] = not replace
        waiting.extend(range(len(rows), len(rows) + len(new)))
        rows += new
    nodes, recruiters, waves = np.array(rows, np.int64).T
    if added := int((recruiters < 0).sum()) - len(first):
        log.warning("The referral chains died out, so %d more seed(s) were drawn.", added)
    table, columns = net.nodes.iloc[nodes], {"degree": degree[nodes], "wave": waves}
    if replace:
        columns["node"], table = table.index.array, table.set_axis(pd.RangeIndex(size, name="id"))
    referrals = np.column_stack([recruiters, np.arange(size)])[recruiters >= 0]
    return _with_columns(Network(table, referrals, True).with_ties(referrals), **columns)


def _by_degree(
    degree: np.ndarray, taken: np.ndarray, replace: bool, rng: np.random.Generator
) -> Iterator[int]:
    """Nodes in proportion to degree, which is where a long chain of referrals would be."""
    tied = np.flatnonzero(degree)
    while replace:
        yield from rng.choice(tied, 1024, p=degree[tied] / degree.sum())
    order = np.argsort(rng.exponential(size=len(tied)) / degree[tied])
    yield from (node for node in tied[order] if not taken[node])


def _require_whole(net: Network) -> None:
    require_network(net, 1)
    if net.n_unobserved:
        raise InputError(
            f"{net.n_unobserved:,} dyads of this network are unobserved, so a survey of it cannot "
            "be simulated. Sample the whole network, or a simulation from a fit."
        )


def _located(net: Network, seeds: Any) -> np.ndarray:
    rows = pd.unique(locate(net.nodes.index, seeds, where="the seeds")[:, 0])
    if not rows.size:
        raise InputError("Give at least one seed.")
    return rows


def _with_columns(net: Network, **columns: Any) -> Network:
    if replaced := [name for name in columns if name in net.nodes.columns]:
        log.warning("The sample's own %s replaces the node table's.", some(replaced))
    return net.with_attributes(**columns)


def _seen_from(net: Network, is_ego: np.ndarray) -> Network:
    return _with_columns(net, ego=is_ego.astype(int)).observing(net.missing, is_ego)
