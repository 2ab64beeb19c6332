"""Block models beside graph-tool's, a simulated network of a million nodes, and mixed membership.

JAXNET_GRAPH_TOOL names a Python that has graph-tool, which conda-forge builds. Without it, its
columns are left empty. The real networks need JAXNET_REFERENCE_DATA.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

import jaxnet as jn
from scripts.benchmarks import peers
from scripts.benchmarks.harness import data_folder, header, in_new_process, real_network, row, timed
from scripts.benchmarks.simulated import planted
from scripts.benchmarks.table import write_input
from tests.blocks import naive

# As many blocks as each network has known labels.
REAL = {
    "football": 12,
    "polblogs": 2,
    "email_eu_core": 42,
    "fb100_caltech36": 8,
    "fb100_johnshopkins55": 23,
}


def network(name):
    """A real network, or a planted one of that many nodes."""
    if isinstance(name, int):
        return planted(name)
    net = real_network(name)
    if name == "polblogs":
        component = connected_components(net.adjacency())[1]
        return net.subgraph(net.nodes.index[component == np.bincount(component).argmax()])
    return net


def judged(net, labels):
    labels = np.unique(labels, return_inverse=True)[1]
    found = {"count": int(labels.max()) + 1, "profile": naive.profile(net, labels)}
    return found | {
        "nmi": f"{naive.nmi(labels, net.nodes.block):.4f}" if "block" in net.nodes else ""
    }


def by_jaxnet(began, name, blocks, runs):
    net = network(name)
    model, ready = jn.BlockModel(blocks), time.time()
    fits = [timed(lambda: jn.fit(model, net, seed=0)) for _ in range(runs)]
    times = {"first": ready - began + fits[0][0], "fit": fits[-1][0]}
    return judged(net, fits[-1][1].labels) | times | {"edges": net.n_edges}


def by_graph_tool(began, name, blocks):
    net = network(name)
    with tempfile.TemporaryDirectory() as folder:
        numbered = jn.Network.from_edges(net.edge_index, net.n_nodes)
        write_input(numbered, Path(folder))
        found = peers.blocks(folder, blocks or 0)()
    return judged(net, found["result"]) | {"fit": found["warm"]}


def side_by_side(cases):
    columns = "blocks", "graph-tool, s", "first, s", "warm, s", "graph-tool / warm"
    scores = "profile log-likelihood", "NMI", "blocks found"
    header("Block models; in brackets, graph-tool's", "network", *columns, *scores)
    for name, blocks in cases:
        ours = in_new_process(by_jaxnet, name, blocks, 2)
        cells = ["", f"{ours['first']:.1f}", f"{ours['fit']:.2f}", ""]
        marks = [f"{ours['profile']:,.0f}", ours["nmi"], str(ours["count"])]
        if os.environ.get("JAXNET_GRAPH_TOOL"):
            peer = in_new_process(by_graph_tool, name, blocks)
            cells[0], cells[3] = f"{peer['fit']:.2f}", f"{peer['fit'] / ours['fit']:.1f}"
            theirs = f"{peer['profile']:,.0f}", peer["nmi"], peer["count"]
            marks = [a and f"{a} ({b})" for a, b in zip(marks, theirs, strict=True)]
        row(name, blocks or "free", *cells, *marks)


def compare():
    fixed = [*(REAL.items() if data_folder() else ()), (10_000, 10)]
    side_by_side([*fixed, *((name, None) for name, _ in fixed[:1])])


def scale(sizes=(1_000_000,)):
    header("Planted blocks", "nodes", "edges", "fit, s", "blocks found", "NMI", "GB")
    for n in sizes:
        ours = in_new_process(by_jaxnet, n, None, 1)
        cells = f"{ours['fit']:.1f}", ours["count"], ours["nmi"], f"{ours['gb']:.2f}"
        row(f"{n:,}", f"{ours['edges']:,}", *cells)


def by_mixed_membership(began, name, blocks):
    if name == "simulated":
        net, shares = naive.mixed(2000, 0.002 + 0.1 * np.eye(blocks), 0.2, False)
    else:
        net, shares = network(name), None
    fit = jn.fit(jn.MixedMembership(blocks), net, seed=0)
    least = "" if shares is None else f"{naive.matched(fit, shares)[1].min():.3f}"
    return {"first": time.time() - began, "size": [net.n_nodes, net.n_edges], "least": least}


def mixed():
    columns = "nodes", "edges", "blocks", "first, s", "GB", "least correlation with the truth"
    header("Mixed membership", "network", *columns)
    real = [("fb100_cornell5", 5)] if data_folder() else []
    for name, blocks in [("simulated", 4), *real]:
        ours = in_new_process(by_mixed_membership, name, blocks)
        size = (f"{count:,}" for count in ours["size"])
        row(name, *size, blocks, f"{ours['first']:.1f}", f"{ours['gb']:.2f}", ours["least"])


def main():
    for suite in (compare, scale, mixed):
        suite()
