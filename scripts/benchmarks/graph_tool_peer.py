"""Run by graph-tool's own Python: graph_tool_peer.py FOLDER BLOCKS, where 0 leaves them free.

Prints the seconds and labels of a flat, degree-corrected fit with default settings, as JSON.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from graph_tool.all import Graph, minimize_blockmodel_dl, seed_rng


def labels_of(edges, n, blocks):
    """A third column of `edges` counts each tie."""
    graph = Graph(directed=False)
    graph.add_vertex(n)
    counts = graph.new_edge_property("int")
    graph.add_edge_list(edges, eprops=[counts])
    state = minimize_blockmodel_dl(
        graph,
        state_args={"eweight": counts} if edges.shape[1] > 2 else {},
        multilevel_mcmc_args={"B_min": blocks, "B_max": blocks} if blocks else {},
    )
    return state.get_blocks().a.tolist()


if __name__ == "__main__":
    folder, blocks = Path(sys.argv[1]), int(sys.argv[2])
    edges = np.loadtxt(folder / "edges.csv", delimiter=",", skiprows=1).astype(int)
    n = len((folder / "nodes.csv").read_bytes().splitlines()) - 1
    seed_rng(1)
    np.random.seed(1)
    labels_of(np.array([(0, 1), (1, 2), (2, 3)]), 4, 2)  # The first fit costs a second more.
    began = time.perf_counter()
    labels = labels_of(edges, n, blocks)
    print(json.dumps({"warm": time.perf_counter() - began, "result": labels}))
