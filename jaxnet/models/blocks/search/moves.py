"""Moves of all nodes at once, and merges of blocks."""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from jaxnet.models.blocks.search.cells import Normal
from jaxnet.models.blocks.search.partition import Partition
from jaxnet.models.blocks.search.tables import Tables

_CACHED_ENTRIES = 2**16
_SCORED_ENTRIES = 2**20
_MERGE_CANDIDATES = 4
_LEAST_GAIN = 1e-6
_NEGLIGIBLE, _CONTENDERS = 12.0, 6


def pieces(length: int, width: int, entries: int) -> Iterator[slice]:
    step = max(entries // width, 1)
    return (slice(start, start + step) for start in range(0, length, step))


def _scored_together(partition: Partition) -> Iterator[slice]:
    """Runs that stay in the cache, unless the tables that each run computes would cost more."""
    entries = min(max(_CACHED_ENTRIES, 16 * partition.count**2), _SCORED_ENTRIES)
    return pieces(partition.graph.n_nodes, partition.count, entries)


def exact_gains(partition: Partition, nodes: np.ndarray, new: np.ndarray) -> np.ndarray:
    parts = pieces(
        len(nodes), partition.count, _CACHED_ENTRIES * (1 + 3 * partition.tables.by_degrees)
    )
    return np.concatenate([[], *(partition.gains(nodes[part], new[part]) for part in parts)])


def rivals(partition: Partition) -> tuple[np.ndarray, np.ndarray]:
    """Each node's best other block by the quick scores, and how far that is ahead of its own."""
    best, lead = [], []
    for part in _scored_together(partition):
        scores, labels = partition.scores(part), partition.labels[part]
        rows = np.arange(len(labels))
        own = scores[rows, labels]
        scores[rows, labels] = -np.inf
        best.append(scores.argmax(axis=1))
        lead.append(scores[rows, best[-1]] - own)
    return np.concatenate(best), np.concatenate(lead)


def _proposals(partition: Partition) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes that might gain by a move, where to, and by how much."""
    labels, count = partition.labels, partition.count
    new, lead = rivals(partition)
    # The scores flatter a node's own block, whose rates it helped to set: the more so the smaller.
    flattery = count / np.maximum(partition.tables.sizes, 1)
    slack = flattery[labels] + flattery[new]
    nodes = np.flatnonzero(lead > -slack)
    gains, doubtful = lead[nodes], lead[nodes] < slack[nodes]
    gains[doubtful] = exact_gains(partition, nodes[doubtful], new[nodes[doubtful]])
    return nodes, new[nodes], gains


def refine(partition: Partition, sweeps: int, tolerance: float) -> bool:
    """Move nodes until a sweep gains less than `tolerance` an edge. False if `sweeps` run out."""
    if partition.count == 1:
        return True
    for _ in range(sweeps):
        nodes, new, gains = _proposals(partition)
        order = np.flatnonzero(gains > _LEAST_GAIN)
        order = order[np.argsort(-gains[order])]
        order = order[_leaves_one_behind(partition, nodes[order])]
        before = partition.value
        if len(order):
            _make_moves(partition, nodes[order], new[order], gains[order])
        if partition.value <= before or gains[order].sum() < tolerance * partition.graph.size:
            return True
    return False


def _leaves_one_behind(partition: Partition, nodes: np.ndarray) -> np.ndarray:
    old, allowed = partition.labels[nodes], np.ones(len(nodes), bool)
    for block in np.flatnonzero(np.bincount(old, None, partition.count) >= partition.tables.sizes):
        allowed[np.flatnonzero(old == block)[-1:]] = False
    return allowed


def _make_moves(
    partition: Partition, nodes: np.ndarray, new: np.ndarray, gains: np.ndarray
) -> None:
    """Moves can undo each other, so take back the lesser half until the rest keep their promise."""
    before, old, kept = partition.value, partition.labels[nodes], len(nodes)
    partition.move(nodes, new)
    while kept and partition.value - before < 0.2 * gains[:kept].sum() * (kept > 1):
        partition.move(nodes[kept // 2 : kept], old[kept // 2 : kept])
        kept //= 2


def merges(tables: Tables, least: int, sized: bool) -> Iterator[tuple[np.ndarray, Tables]]:
    """Ever coarser blocks, down to `least`: what each block has become, and the new tables."""
    mapping = np.arange(tables.count)
    while tables.count > least:
        old, new = _alike(tables)
        if tables.modes is not None:
            old, new = np.compress(tables.modes[old] == tables.modes[new], [old, new], axis=1)
        gains = tables.merge_gains(old, new)
        if sized:
            a, b = tables.sizes[old], tables.sizes[new]
            gains += xlogy(a + b, a + b) - xlogy(a, a) - xlogy(b, b)
        step, taken = np.arange(tables.count), set[int]()
        wanted = max(1, min((tables.count - least) // 2, tables.count // 12))
        for k in np.argsort(-gains)[: 2 * wanted - 1]:
            if len(taken) < 2 * wanted and not taken & {old[k], new[k]}:
                step[old[k]] = new[k]
                taken |= {old[k], new[k]}
        step = np.unique(step, return_inverse=True)[1]
        mapping, tables = step[mapping], tables.merged(step)
        yield mapping, tables


def _alike(tables: Tables) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of blocks that may merge cheaply: each with its nearest by Hellinger's distance."""
    count = tables.count
    if count <= 24:
        return np.triu_indices(count, 1)  # type: ignore[return-value]
    rates = tables.rates
    sides = zip(tables.by_side(rates), tables.by_side(tables.exposure), strict=True)
    root = (lambda rate: rate) if isinstance(tables.cells, Normal) else np.sqrt
    roots = np.hstack([root(rate) * np.sqrt(np.abs(seen.sum(axis=0))) for rate, seen in sides])
    lengths, mass = (roots**2).sum(axis=1), tables.exposure.sum(0) + tables.exposure.sum(1) + 1e-12
    cost = (lengths[:, None] + lengths - 2 * roots @ roots.T) / (1 / mass[:, None] + 1 / mass)
    np.fill_diagonal(cost, np.inf)
    if tables.modes is not None:
        cost[tables.modes[:, None] != tables.modes] = np.inf
    near = np.argpartition(cost, _MERGE_CANDIDATES, axis=1)[:, :_MERGE_CANDIDATES]
    own = np.arange(count)[:, None]
    return np.divmod(np.unique(np.minimum(own, near) * count + np.maximum(own, near)), count)


def log_odds(partition: Partition) -> Iterator[tuple[slice, np.ndarray]]:
    """For a run of nodes, the log-odds of each block against its own, with the others in place."""
    for part in _scored_together(partition):
        scores, labels = partition.scores(part).astype(float), partition.labels[part]
        rows = np.arange(len(labels))
        scores -= scores[rows, labels, None]
        least = np.sort(scores, axis=1)[:, -min(_CONTENDERS, partition.count), None]
        contends = scores >= np.maximum(least, -_NEGLIGIBLE)
        contends[rows, labels] = False
        nodes, new = np.nonzero(contends)
        scores[nodes, new] = exact_gains(partition, nodes + part.start, new)
        # The search has declined any move that still gains, such as one that empties a block.
        np.minimum(scores, -1e-9, out=scores)
        scores[rows, labels] = 0
        yield part, scores
