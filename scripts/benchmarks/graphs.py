"""Random graphs and descriptive statistics, beside igraph's. This needs `pip install igraph`."""

import igraph
import numpy as np

import jaxnet as jn
from scripts.benchmarks.blocks import network
from scripts.benchmarks.harness import data_folder, header, in_new_process, row, timed

N, RUNS = 1_000_000, 2
SIZES, RATES = [N // 10] * 10, np.where(np.eye(10), 7e-5, 3.3e-6)
DEGREES = np.tile([3, 5, 8, 24], N // 4)
GENERATORS = {
    "Erdős-Rényi, by p": (
        lambda: jn.erdos_renyi(N, 10 / N),
        lambda: igraph.Graph.Erdos_Renyi(N, 10 / N),
    ),
    "Erdős-Rényi, by m": (
        lambda: jn.erdos_renyi(N, m=5 * N),
        lambda: igraph.Graph.Erdos_Renyi(N, m=5 * N),
    ),
    "Watts-Strogatz, p = 0.1": (
        lambda: jn.watts_strogatz(N, 10, 0.1),
        lambda: igraph.Graph.Watts_Strogatz(1, N, 5, 0.1),
    ),
    "Barabási-Albert": (lambda: jn.barabasi_albert(N, 5), lambda: igraph.Graph.Barabasi(N, 5)),
    # igraph's quickest method, which leaves in the loops and repeated ties that ours swaps away.
    "Configuration": (
        lambda: jn.configuration_model(DEGREES),
        lambda: igraph.Graph.Degree_Sequence(DEGREES.tolist(), method="configuration"),
    ),
    "10 blocks": (
        lambda: jn.block_graph(SIZES, RATES),
        lambda: igraph.Graph.SBM(RATES.tolist(), SIZES),
    ),
}


def generated(began, name):
    ours, theirs = GENERATORS[name]
    jn.erdos_renyi(1, 0)
    times = [timed(ours)[0] for _ in range(RUNS)]
    return {"first": times[0], "best": min(times), "igraph": min(timed(theirs)[0] for _ in times)}


def igraph_statistics(graph):
    return {
        "components": len(graph.connected_components()),
        "transitivity": graph.transitivity_undirected(),
        "clustering": graph.transitivity_avglocal_undirected(mode="zero"),
        "assortativity": graph.assortativity_degree(),
        "path_length": graph.average_path_length(),
    }


def described(began, name):
    net = network(name)
    graph = igraph.Graph(net.n_nodes, net.edge_index.tolist())
    runs = [timed(lambda: jn.describe(net)) for _ in range(RUNS)]
    seconds, theirs = timed(lambda: igraph_statistics(graph))
    np.testing.assert_allclose(runs[0][1][list(theirs)], list(theirs.values()), rtol=1e-6)
    return {"first": runs[0][0], "best": min(s for s, _ in runs), "igraph": seconds}


def described_alone(began):
    net = network(N)
    seconds, found = timed(lambda: jn.describe(net))
    return {"seconds": seconds, "path": [found.path_length, found.path_length_error]}


def compared(function, name):
    found = in_new_process(function, name)
    figures = found["igraph"], found["first"], found["best"], found["igraph"] / found["best"]
    row(name, *(f"{figure:.2f}" for figure in figures))


def main(device):
    columns = "igraph, s", "first, s", "best, s", "igraph / best"
    header(f"Random graphs of {N:,} nodes and mean degree 10", "generator", *columns)
    for name in GENERATORS:
        compared(generated, name)
    header("jn.describe, beside five of its statistics in igraph", "network", *columns)
    for name in [*(["fb100_johnshopkins55", "power_grid_de"] if data_folder() else []), 10_000]:
        compared(described, name)
    found = in_new_process(described_alone)
    print(
        f"\nA planted network of {N:,} nodes: {found['seconds']:.1f} s, {found['gb']:.2f} GB, "
        "path length {:.4f} ± {:.4f}".format(*found["path"])
    )
