"""Who is influential. Each measure has networkx's definition, with every tie of weight 1."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, linalg
from scipy.sparse.csgraph import connected_components, dijkstra
lazy import rustworkx

from jaxnet.errors import ConvergenceError, InputError
from jaxnet.graphs.arguments import (
    probabilities,
    random_numbers,
    require_network,
    warn_of_unobserved,
)
from jaxnet.graphs.paths import Distances, chosen_sources
from jaxnet.network.network import Network
from jaxnet.network.parallel import in_threads
from jaxnet.progress import log, report

_EXACT_VISITS, _SAMPLED_VISITS = 2e9, 4e8
_MOST_SHARED_STEPS = 12
_POWER_STEPS = 300
_RANK_ERROR = 1e-12


def _prepare(net: Any) -> None:
    require_network(net, 1)
    warn_of_unobserved(net)


def _reported(
    net: Network, name: str, values: np.ndarray, variances: Any, sources: int, error: bool
) -> Any:
    """`variances` are those of one source's contribution to an estimate from `sources` of them."""
    table = pd.DataFrame({name: values}, net.nodes.index)
    if error:
        unseen = 1 - sources / net.n_nodes
        return table.assign(error=np.sqrt(np.maximum(variances, 0) * unseen / max(sources - 1, 1)))
    if sources < net.n_nodes:
        log.warning(
            "%s is estimated from paths that start at %s of the nodes. error=True gives its "
            "standard error, and sources=%d is exact.",
            *(name.capitalize(), f"{sources:,}", net.n_nodes),
        )
    return table[name]


def betweenness(
    net: Network, *, sources: int | None = None, seed: int | None = 0, error: bool = False
) -> Any:
    """How many pairs of other nodes have their shortest path through each node; not normalised.

    Exact if that is quick, and else from a sample of `sources`. With `error`, the result is a table
    that also has the standard error.
    """
    _prepare(net)
    n = net.n_nodes
    if sources is None and n * (n + net.n_edges) <= _EXACT_VISITS:
        sources = max(n, 2)
    chosen = chosen_sources(net, sources, _SAMPLED_VISITS, random_numbers(seed))
    outgoing = net.adjacency()
    incoming = outgoing.T.tocsr() if net.directed else outgoing
    is_shallow = _dependencies_together(outgoing, incoming, chosen[:4]) is not None
    if len(chosen) == n and not is_shallow:
        values, variances = _exact_betweenness(net), 0.0
    else:
        ties, sums = outgoing.tocoo().coords, np.zeros((2, n))

        def summed(batch: np.ndarray) -> np.ndarray:
            shares = _dependencies_together(outgoing, incoming, batch) if is_shallow else None
            if shares is None:
                shares = np.column_stack([_dependencies(outgoing, ties, one) for one in batch])
            shares *= (n - 1) / (2 - net.directed)
            return np.array([shares.sum(axis=1), np.vecdot(shares, shares)])

        width = int(np.clip(2**17 // n, 4, 32))
        for start in range(0, len(chosen), 8 * width):
            report("Following shortest paths", start / len(chosen))
            own = chosen[start : start + 8 * width]
            sums += sum(in_threads(summed, np.split(own, range(width, len(own), width))))
        values, squares = sums / np.maximum(len(chosen) - np.bincount(chosen, minlength=n), 1)
        variances = squares - values**2
    if not np.isfinite(values).all():
        raise InputError(
            "Some nodes are joined by over 1e308 shortest paths, which are too many to count. "
            "Use closeness, or a subgraph."
        )
    return _reported(net, "betweenness", values, variances, len(chosen), error)


def _exact_betweenness(net: Network) -> np.ndarray:
    graph: Any = rustworkx.PyDiGraph() if net.directed else rustworkx.PyGraph()
    graph.add_nodes_from(range(net.n_nodes))
    graph.add_edges_from_no_data(list(zip(*net.edge_index.T.tolist(), strict=True)))
    found = rustworkx.betweenness_centrality(graph, normalized=False)
    return np.array([found[node] for node in range(net.n_nodes)])


def _dependencies_together(outgoing: Any, incoming: Any, sources: np.ndarray) -> np.ndarray | None:
    """Brandes's recursions a step at a time, with a column for each source. None if too deep."""
    paths = np.zeros((outgoing.shape[0], len(sources)))
    paths[sources, np.arange(len(sources))] = 1
    levels: list[np.ndarray] = []
    front = outgoing[sources].T.toarray(order="C")
    while (level := front > 0).any():
        if len(levels) == _MOST_SHARED_STEPS:
            return None
        levels.append(level)
        paths += front
        front = (incoming @ front) * (paths == 0)
    shares, inverse = np.zeros_like(paths), 1 / np.maximum(paths, 1)
    for far, near in pairwise(levels[::-1]):
        shares += (outgoing @ ((1 + shares) * inverse * far)) * paths * near
    return shares


def _dependencies(adjacency: Any, ties: tuple[np.ndarray, ...], source: int) -> np.ndarray:
    """Brandes's two recursions, as triangular systems over the nodes in order of distance."""
    steps = dijkstra(adjacency, indices=source, unweighted=True)
    reached = np.isfinite(steps)
    order, place = np.argsort(steps)[: reached.sum()], np.zeros(len(steps), np.int32)
    place[order] = diagonal = np.arange(len(order), dtype=np.int32)
    steps = np.where(reached, steps, -2).astype(np.int32)
    onward = np.flatnonzero(steps[ties[1]] - steps[ties[0]] == 1)
    near, far = (np.append(place[end[onward]], diagonal) for end in ties)
    system = csc_array((np.where(near == far, 1.0, -1.0), (far, near)), shape=(len(order),) * 2)
    solve, shares = linalg.spsolve_triangular, np.zeros(len(steps))
    paths = solve(system, (diagonal == 0) * 1.0, unit_diagonal=True)
    with np.errstate(invalid="ignore"):
        through = paths * solve(system.T, 1 / paths, lower=False, unit_diagonal=True) - 1
    shares[order[1:]] = np.where(through < 1e-12, 0, through)[1:]
    return shares


def closeness(
    net: Network, *, sources: int | None = None, seed: int | None = 0, error: bool = False
) -> Any:
    """The share of other nodes that can reach each node, over their mean distance to it.

    `sources` and `error` are as in `betweenness`.
    """
    _prepare(net)
    found = Distances.of(net, sources, random_numbers(seed))
    others = np.maximum(len(found.sources) - np.bincount(found.sources, minlength=net.n_nodes), 1)
    reach, length, square = found.by_target / others
    inverse = reach / np.where(length > 0, length, 1)
    values = reach * inverse
    # The delta method, for reach² / length.
    variances = inverse**2 * (inverse**2 * square - reach**2)
    return _reported(net, "closeness", values, variances, len(found.sources), error)


def eigenvector_centrality(net: Network) -> pd.Series:
    """Each node's entry in the leading eigenvector, of length 1, of the ties that it receives."""
    _prepare(net)
    incoming, n = net.adjacency().T.tocsr(), net.n_nodes
    if net.directed and net.n_edges and connected_components(incoming, connection="strong")[0] == n:
        raise InputError(
            "A directed network with no cycle has no eigenvector centrality. Use jn.pagerank."
        )
    vector = np.full(n, n**-0.5)
    for _ in range(_POWER_STEPS):
        last, vector = vector, vector + incoming @ vector
        vector /= np.linalg.norm(vector)
        if np.abs(vector - last).max() < 1e-13:
            break
    else:
        solve, which = (linalg.eigs, "LR") if net.directed else (linalg.eigsh, "LA")
        restarts = int(np.clip(2e8 / (10 * n + net.n_edges), 20, 5000))
        try:
            found = solve(incoming, 1, which=which, v0=vector, maxiter=restarts, tol=1e-12)[1]
        except linalg.ArpackError:
            raise ConvergenceError(
                "The leading eigenvector did not settle: as in a long chain, several eigenvalues "
                "are nearly equal. Use jn.pagerank."
            ) from None
        vector = np.abs(found[:, 0])
    return pd.Series(vector, net.nodes.index, name="eigenvector")


def pagerank(net: Network, damping: float = 0.85) -> pd.Series:
    """Where a walker is, who follows a tie with probability `damping` and else jumps at random."""
    _prepare(net)
    if (damping := float(probabilities("damping", damping))) > 0.999:
        raise InputError(f"damping is at most 0.999, so that the walk settles, not {damping}.")
    incoming, n = net.adjacency().T.tocsr(), net.n_nodes
    per_tie = damping / np.maximum(incoming.sum(axis=0), 1)
    ranks = np.full(n, 1 / n)
    # Each step shrinks the error by the factor `damping` at least.
    for _ in range(int(np.log(_RANK_ERROR) / np.log(max(damping, 0.1))) + 1):
        last, ranks = ranks, incoming @ (ranks * per_tie)
        ranks += (1 - ranks.sum()) / n
        if np.abs(ranks - last).sum() < _RANK_ERROR:
            break
    return pd.Series(ranks, net.nodes.index, name="pagerank")
