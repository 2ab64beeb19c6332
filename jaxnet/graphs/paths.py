"""Shortest paths from every node, or from a sample of them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from jaxnet.graphs.arguments import whole
from jaxnet.network.network import Network

# Searches share the bits of a word, which pays while they end within this many steps.
_MOST_SHARED_STEPS = 150
_SHARED_VISITS, _SINGLE_VISITS = 2e10, 5e8
_LEAST_SOURCES = 64


def chosen_sources(
    net: Network, wanted: int | None, visits: float, rng: np.random.Generator
) -> np.ndarray:
    """`wanted` nodes at random, or by default as many as can be searched from in `visits`."""
    if wanted is None:
        wanted = max(_LEAST_SOURCES, int(visits / (net.n_nodes + net.n_edges + 1)))
    return rng.permutation(net.n_nodes)[: min(whole("sources", wanted, 2, np.inf), net.n_nodes)]


class Distances(NamedTuple):
    """Sums over the paths from `sources`, leaving out the pairs that have none."""

    sources: np.ndarray
    by_target: np.ndarray  # (3, nodes): paths, their lengths, and their squared lengths.
    by_source: np.ndarray  # (2, sources): paths and their lengths.
    longest: int

    @classmethod
    def of(cls, net: Network, wanted: int | None, rng: np.random.Generator) -> Distances:
        outgoing = net.adjacency()
        incoming = outgoing.T.tocsr() if net.directed else outgoing
        hub = np.diff(outgoing.indptr).argmax()
        steps = dijkstra(outgoing, indices=hub, unweighted=True)
        shallow = 2 * steps[np.isfinite(steps)].max() < _MOST_SHARED_STEPS
        sources = chosen_sources(net, wanted, _SHARED_VISITS if shallow else _SINGLE_VISITS, rng)
        by_target, by_source, longest = np.zeros((3, net.n_nodes)), [], 0
        for start in range(0, len(sources), 64):
            batch = sources[start : start + 64]
            found = _together(incoming, batch) if shallow else None
            found = found or _in_turn(outgoing, batch)
            by_target += found.by_target
            by_source.append(found.by_source)
            longest = max(longest, found.longest)
        return cls(sources, by_target, np.hstack(by_source), longest)

    def mean(self) -> tuple[float, float]:
        """The mean length of a path, or 0 if there is none, and its standard error."""
        paths, lengths = self.by_source
        count, total = len(paths), max(paths.sum(), 1)
        mean = lengths.sum() / total
        unseen = 1 - count / self.by_target.shape[1]
        spread = ((lengths - mean * paths) ** 2).sum() * count / max(count - 1, 1)
        return mean, np.sqrt(unseen * spread) / total


_BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1


def _waves(incoming: Any, sources: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Breadth-first searches, one in each bit of a row of words.

    For each step, some nodes and the (word, node) bits of the searches that first reach them.
    """
    word, bit = np.divmod(np.arange(len(sources)), 64)
    frontier = np.zeros((word[-1] + 1, incoming.shape[0]), "<u8")
    frontier[word, sources] = np.uint64(1) << bit.astype(np.uint64)
    heard = np.flatnonzero(np.diff(incoming.indptr))
    starts, senders = incoming.indptr[heard], incoming.indices.astype(np.intp, copy=False)
    unseen = ~frontier.take(heard, axis=1)
    while True:
        arrived = np.bitwise_or.reduceat(frontier.take(senders, axis=1), starts, axis=1) & unseen
        if not arrived.any():
            return
        yield heard, arrived
        unseen ^= arrived
        frontier[:] = 0
        frontier[:, heard] = arrived


def paths_by_length(net: Network, sources: np.ndarray) -> np.ndarray:
    """How many shortest paths from `sources` have 1, 2, ... steps."""
    outgoing = net.adjacency()
    waves = _waves(outgoing.T.tocsr() if net.directed else outgoing, sources)
    most = min(_MOST_SHARED_STEPS, 2 * len(sources))
    counts = [np.bitwise_count(bits).sum(dtype=int) for _, bits in islice(waves, most)]
    if next(waves, None) is None:
        return np.array(counts, int)
    steps = dijkstra(outgoing, indices=sources, unweighted=True)
    return np.bincount(steps[np.isfinite(steps)].astype(int))[1:]


def _together(incoming: Any, sources: np.ndarray) -> Distances | None:
    """From up to 64 sources. None if the searches run too deep."""
    by_target, by_source, step = np.zeros((3, incoming.shape[0])), np.zeros((2, 64)), 0
    for step, (nodes, (bits,)) in enumerate(_waves(incoming, sources), 1):
        if step == _MOST_SHARED_STEPS:
            return None
        moving = np.flatnonzero(bits)
        arrived, reached = bits[moving].astype("<u8", copy=False), np.zeros(len(by_target.T))
        reached[nodes[moving]] = np.bitwise_count(arrived)
        by_target += np.outer([1.0, step, step**2], reached)
        octets = arrived.view(np.uint8).reshape(-1, 8).T
        counts = np.stack([np.bincount(octet, minlength=256) for octet in octets]) @ _BITS
        by_source += np.outer([1, step], counts)
    return Distances(sources, by_target, by_source[:, : len(sources)], step)


def _in_turn(outgoing: Any, sources: np.ndarray) -> Distances:
    by_target, by_source, longest = np.zeros((3, outgoing.shape[0])), [], 0
    for part in np.array_split(sources, -(-len(sources) * outgoing.shape[0] // 2**22)):
        steps = np.nan_to_num(dijkstra(outgoing, indices=part, unweighted=True), posinf=0)
        by_target += [(steps > 0).sum(axis=0), steps.sum(axis=0), (steps**2).sum(axis=0)]
        by_source.append([(steps > 0).sum(axis=1), steps.sum(axis=1)])
        longest = max(longest, int(steps.max(initial=0)))
    return Distances(sources, by_target, np.hstack(by_source), longest)
