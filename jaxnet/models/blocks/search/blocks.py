"""The search's answer, on the network's own rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from jaxnet.errors import ModelError
from jaxnet.models.blocks.limits import MOST_BLOCKS, most_blocks
from jaxnet.models.blocks.search.graph import Graph
from jaxnet.models.blocks.search.moves import log_odds
from jaxnet.models.blocks.search.search import Search
from jaxnet.models.blocks.threads import one_blas_thread
from jaxnet.network.network import Network


class Blocks(NamedTuple):
    """Blocks are numbered from the largest down."""

    labels: np.ndarray
    memberships: np.ndarray
    label_cost: float  # Minus the log-probability of the labels, given the blocks' sizes.
    settled: bool


def find_blocks(
    net: Network, count: int | None, degree_corrected: bool, seed: int, most: int = MOST_BLOCKS
) -> Blocks:
    """`count` blocks, or with None up to `most`."""
    graph, n = Graph.of(net, degree_corrected), net.n_nodes
    if count == 1 or (count is None and not net.n_edges):
        return Blocks(np.zeros(n, int), np.ones((n, 1)), 0.0, True)
    if count is not None and (count > graph.n_nodes or not net.n_edges):
        which = " with a tie" if degree_corrected or not net.n_edges else ""
        raise ModelError(
            f"{count} blocks need at least {count} nodes{which}, and the network has "
            f"{graph.n_nodes if net.n_edges else 0}. Ask for fewer blocks."
        )
    with one_blas_thread():
        partition, settled = Search(graph, count, min(most, most_blocks(n)), seed).run()
    sizes, firsts = partition.tables.sizes, np.unique(partition.labels, return_index=True)[1]
    ranked = np.lexsort((firsts, -sizes))
    # Degree correction explains an isolate in any block, so only the blocks' sizes speak of it.
    labels, memberships = np.zeros(n, int), np.tile(sizes[ranked] / sizes.sum(), (n, 1))
    labels[graph.rows] = np.argsort(ranked)[partition.labels]
    for nodes, odds in log_odds(partition):
        memberships[graph.rows[nodes]] = softmax(odds[:, ranked], axis=1)
    return Blocks(labels, memberships, partition.tables.label_cost(), settled)
