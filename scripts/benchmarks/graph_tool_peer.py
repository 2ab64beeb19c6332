"""Run by graph-tool's own Python: graph_tool_peer.py FILE, an .npz of edges, n and blocks.

Prints the seconds and labels of a flat, degree-corrected fit with default settings, as JSON.
"""

import json
import sys
import time

import graph_tool.all as graph_tool
import numpy as np


def labels_of(edges, n, blocks):
    graph = graph_tool.Graph(directed=False)
    graph.add_vertex(n)
    graph.add_edge_list(edges)
    bounds = {"B_min": blocks, "B_max": blocks} if blocks else {}
    state = graph_tool.minimize_blockmodel_dl(graph, multilevel_mcmc_args=bounds)
    return state.get_blocks().a.tolist()


if __name__ == "__main__":
    job = np.load(sys.argv[1])
    graph_tool.openmp_set_num_threads(1)
    graph_tool.seed_rng(1)
    np.random.seed(1)
    labels_of([(0, 1), (1, 2), (2, 3)], 4, 2)  # The first fit of a process costs a second more.
    began = time.perf_counter()
    labels = labels_of(job["edges"], int(job["n"]), int(job["blocks"]))
    print(json.dumps({"seconds": time.perf_counter() - began, "labels": labels}))
