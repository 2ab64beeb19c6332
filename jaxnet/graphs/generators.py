"""The classic random graphs. Each takes time and memory proportional to nodes plus ties."""

from typing import Any

import numpy as np

from jaxnet.errors import InputError
from jaxnet.graphs.arguments import (
    MOST_NODES,
    numbers,
    probabilities,
    random_numbers,
    require_few_ties,
    whole,
)
from jaxnet.graphs.blocks import draw_between_groups
from jaxnet.graphs.keys import among, as_keys, as_network, fresh, repeats
from jaxnet.network.network import Network

_MOST_BLOCKS = 4_000
_LEAST_TIES_AT_ONCE = 2_000
_REWIRING_TRIES = 200


def _empty(n: int, directed: bool) -> Network:
    if directed not in (True, False):
        raise InputError(f"directed is True or False, not {directed!r}.")
    return as_network(np.zeros(0, int), whole("The number of nodes", n, 0, MOST_NODES), directed)


def erdos_renyi(
    n: int,
    p: float | None = None,
    seed: int | None = None,
    *,
    m: int | None = None,
    directed: bool = False,
) -> Network:
    """Each tie independently with probability `p`, or else exactly `m` ties chosen uniformly."""
    empty, rng = _empty(n, directed), random_numbers(seed)
    if (p is None) == (m is None):
        raise InputError("Give either p, the probability of a tie, or m=, the number of ties.")
    n, dyads = empty.n_nodes, empty.n_dyads
    if m is None:
        p = float(probabilities("p", p))
        require_few_ties(p * dyads)
        m = int(rng.binomial(dyads, p))
    m = whole("m", m, 0, dyads)
    require_few_ties(m)
    if m <= dyads // 2:
        return as_network(_distinct_dyads(n, m, directed, rng), n, directed)
    allowed = ~np.eye(n, dtype=bool) if directed else ~np.tri(n, dtype=bool)
    allowed.ravel()[_distinct_dyads(n, dyads - m, directed, rng)] = False
    return as_network(np.flatnonzero(allowed), n, directed)


def _distinct_dyads(n: int, m: int, directed: bool, rng: np.random.Generator) -> np.ndarray:
    keys = np.zeros(0, int)
    while len(keys) < m:
        source, target = rng.integers(n, size=(2, m - len(keys)))
        drawn = np.sort(as_keys(source, target, n, directed)[source != target])
        drawn = drawn[~repeats(drawn) & ~among(drawn, keys)]
        keys = np.insert(keys, np.searchsorted(keys, drawn), drawn) if len(keys) else drawn
    return keys


def block_graph(sizes: Any, p: Any, seed: int | None = None, *, directed: bool = False) -> Network:
    """Blocks of the given `sizes`, with a tie from block r to block s with probability p[r][s].

    Each node's block is its attribute `block`.
    """
    if numbers(sizes).ndim != 1 or not 1 <= len(sizes) <= _MOST_BLOCKS:
        raise InputError(f"sizes lists the sizes of 1 to {_MOST_BLOCKS:,} blocks.")
    sizes = [whole("A block's size", size, 0, MOST_NODES) for size in np.asarray(sizes).tolist()]
    empty, p = _empty(sum(sizes), directed), probabilities("p", p, ndim=2)
    if p.shape != (len(sizes),) * 2:
        raise InputError(f"p needs a row and a column for each of the {len(sizes)} blocks.")
    if not directed and not np.allclose(p, p.T, rtol=1e-9, atol=0):
        raise InputError("p is not symmetric. Make it so, or pass directed=True.")
    labels = np.repeat(np.arange(len(sizes)), sizes)
    drawn = draw_between_groups(empty, labels, labels, p, random_numbers(seed))
    return drawn.with_attributes(block=labels)


def watts_strogatz(n: int, k: int, p: float, seed: int | None = None) -> Network:
    """A ring of nodes each tied to its `k` nearest, whose ties are rewired with probability `p`.

    A rewired tie keeps one end, and moves the other to a node that is not yet a partner.
    """
    n, rng = _empty(n, False).n_nodes, random_numbers(seed)
    k, p = whole("k", k, 0, max(n - 1, 0)), float(probabilities("p", p))
    if k % 2:
        raise InputError(f"k is even, with half of the partners on each side, not {k}.")
    require_few_ties(n * k / 2)
    source = np.repeat(np.arange(n), k // 2)
    target = (np.arange(n)[:, None] + np.arange(1, k // 2 + 1)).ravel()
    target[target >= n] -= n
    keys = as_keys(source, target, n)
    waiting, taken = np.flatnonzero(rng.random(len(keys)) < p), np.sort(keys)
    # In a nearly complete graph a tie may find nowhere to go, and then it stays.
    for _ in range(_REWIRING_TRIES if k < n - 1 else 0):
        if not len(waiting):
            break
        target = rng.integers(n, size=len(waiting))
        wanted = as_keys(source[waiting], target, n)
        free = fresh(wanted, taken) & (target != source[waiting])
        keys[waiting[free]] = wanted[free]
        waiting, taken = waiting[~free], np.sort(keys)
    return as_network(taken, n)


def barabasi_albert(n: int, m: int, seed: int | None = None) -> Network:
    """From a star of `m` + 1 nodes, each new node ties to `m` others, chosen by their degrees."""
    n, rng = _empty(n, False).n_nodes, random_numbers(seed)
    m = whole("m", m, 1, max(n - 1, 1))
    if n < 2:
        raise InputError(f"Preferential attachment needs at least 2 nodes, not {n}.")
    require_few_ties(m * (n - m))
    # A uniform entry of `ends` is a node drawn in proportion to its degree.
    ends = np.empty((n - m, 2, m), np.int32)
    ends[:, 0] = np.arange(m, n)[:, None]
    ends[0, 0], ends[0, 1] = np.arange(1, m + 1), 0
    done = 1
    while done < n - m:
        stop = min(n - m, done + max(1 + done // (4 * m), _LEAST_TIES_AT_ONCE // m))
        _attach(ends, done, stop, rng)
        done = stop
    keys = ends[:, 1].astype(int) * n + ends[:, 0]
    return as_network(np.sort(keys, axis=None), n)


def _attach(ends: np.ndarray, start: int, stop: int, rng: np.random.Generator) -> None:
    """Fill in rows of partners together. A row that copies from an unfinished one waits for it."""
    m = ends.shape[2]
    rows, unfinished = np.arange(start, stop), np.ones(stop - start + 1, bool)
    unfinished[0] = False
    places = (rng.random((len(rows), m)) * (2 * m * rows[:, None])).astype(int)
    while len(rows):
        ready = ~unfinished[np.maximum(places // (2 * m) - start + 1, 0)].any(axis=1)
        partners = ends.reshape(-1)[places]
        ranked = np.sort(partners, axis=1)
        clash = (ranked[:, 1:] == ranked[:, :-1]).any(axis=1)
        finished, again = ready & ~clash, np.flatnonzero(ready & clash)
        ends[rows[finished], 1] = partners[finished]
        unfinished[rows[finished] - start + 1] = False
        row, rank = np.nonzero(ranked[again, 1:] == ranked[again, :-1])
        column = np.argsort(partners[again], axis=1)[row, rank]
        places[again[row], column] = rng.integers(2 * m * rows[again[row]])
        rows, places = rows[~finished], places[~finished]
