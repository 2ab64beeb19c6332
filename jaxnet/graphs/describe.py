"""A network's statistics, beside those of a random graph with as many nodes and ties."""

import math

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from jaxnet.graphs.arguments import random_numbers, require_network, warn_of_unobserved
from jaxnet.graphs.generators import erdos_renyi
from jaxnet.graphs.paths import Distances
from jaxnet.graphs.tails import degree_tail
from jaxnet.graphs.triangles import triangle_statistics
from jaxnet.network.network import Network
from jaxnet.progress import report

_MOST_RANDOM_GRAPHS, _RANDOM_TIES = 20, 200_000
_RANDOM_SOURCES = 128


def describe(net: Network, *, sources: int | None = None, seed: int | None = 0) -> pd.Series:
    """Statistics by name. NAME_random is a random graph's, and NAME_error a standard error.

    Paths are followed from every node if that is quick, and else from a sample of `sources`. A
    statistic that the network does not define, such as a ring's assortativity, is left out.
    """
    require_network(net, 2)
    warn_of_unobserved(net)
    rng, n, m = random_numbers(seed), net.n_nodes, net.n_edges
    report("Following shortest paths")
    seen = _measured(net, sources, rng)
    report("Counting triangles")
    seen |= triangle_statistics(net)
    if net.directed:
        adjacency = net.adjacency()
        seen["reciprocity"] = adjacency.multiply(adjacency.T).sum() / max(m, 1)
    else:
        seen["reciprocity"] = 1.0
    report("Describing random graphs")
    count = np.clip(_RANDOM_TIES // (n + m), 1, _MOST_RANDOM_GRAPHS)
    graphs = (_random_graph(net, rng) for _ in range(count))
    chance = pd.DataFrame([_measured(graph, _RANDOM_SOURCES, rng) for graph in graphs])
    expected = chance.mean().drop(["path_length_error", "diameter"], errors="ignore").to_dict()
    expected |= _expected_triangles(net, expected.pop("with_two_partners"))
    del seen["with_two_partners"]

    values = {"nodes": n, "edges": m, "density": m / max(net.n_dyads - net.n_unobserved, 1)}
    values["mean_degree"] = m * (2 - net.directed) / n
    for name, value in seen.items():
        values[name] = value
        if name in expected:
            values[f"{name}_random"] = expected[name]
    if expected["transitivity"] and seen["path_length"] and expected["path_length"]:
        clustered = seen["transitivity"] / expected["transitivity"]
        values["small_world"] = clustered / (seen["path_length"] / expected["path_length"])
    ends = net.edge_index[:, 1] if net.directed else net.edge_index.ravel()
    return pd.Series(values | degree_tail(np.bincount(ends)), dtype=float)


def _random_graph(net: Network, rng: np.random.Generator) -> Network:
    """As many ties, among the same dyads."""
    if net.is_second is None:
        seed = int(rng.integers(2**63))
        return erdos_renyi(net.n_nodes, m=net.n_edges, seed=seed, directed=net.directed)
    first, second = np.flatnonzero(~net.is_second), np.flatnonzero(net.is_second)
    row, column = np.divmod(rng.choice(net.n_dyads, net.n_edges, replace=False), len(second))
    ties = np.column_stack([first[row], second[column]])
    return Network.from_edges(ties, net.n_nodes)


def _measured(net: Network, sources: int | None, rng: np.random.Generator) -> dict[str, float]:
    """The statistics whose random values come from simulation."""
    n, adjacency = net.n_nodes, net.adjacency()
    sent, received = adjacency.sum(axis=1), adjacency.sum(axis=0)
    sides = {"in_degree": received, "out_degree": sent} if net.directed else {"degree": sent}
    values: dict[str, float] = {}
    for name, degrees in sides.items():
        values |= {f"{name}_sd": degrees.std(), f"max_{name}": degrees.max()}
    partners = np.diff((adjacency + adjacency.T).indptr if net.directed else adjacency.indptr)
    count, component = connected_components(adjacency, directed=False)
    values |= {"isolates": (partners == 0).sum(), "with_two_partners": (partners > 1).mean()}
    values |= {"components": count, "largest_component": np.bincount(component).max()}
    if net.directed:
        values["strong_components"] = connected_components(adjacency, connection="strong")[0]
    distances = Distances.of(net, sources, rng)
    values["path_length"], values["path_length_error"] = distances.mean()
    if len(distances.sources) == n:
        values["diameter"] = distances.longest
    if net.n_edges:
        x, y = (d - d @ d / d.sum() for d in (sent, received))
        if (spread := np.sqrt((sent @ x**2) * (received @ y**2))) > 1e-9:
            values["assortativity"] = x @ (adjacency @ y) / spread
    return values


def _expected_triangles(net: Network, with_two_partners: float) -> dict[str, float]:
    """Closed forms, since a sparse random graph has too few triangles to count on."""
    p = net.n_edges / net.n_dyads * (net.is_second is None)
    either_way = p * (2 - p) if net.directed else p
    return {
        "triangles": math.comb(net.n_nodes, 3) * either_way**3,
        "transitivity": p * (net.n_nodes > 2),
        "clustering": p * with_two_partners,
        "reciprocity": p if net.directed else 1.0,
    }
