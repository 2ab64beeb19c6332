"""An order of the nodes that depends on their ties, and not on their rows or ids."""

import numpy as np
from scipy.sparse import coo_array

from jaxnet.models.blocks.observed import end_counts, modes_of
from jaxnet.network.network import Network

_STEPS = 3


def structural_order(net: Network, valued: bool = False) -> np.ndarray:
    """Row positions by a hash of each node's surroundings. Nodes that look alike keep their order.

    A random search that takes nodes in this order gives the same answer for a shuffled file.
    """
    ones = np.ones(net.n_edges, np.uint64)
    if valued:
        ones = _scrambled(np.asarray(net.weights, float).view(np.uint64)) | ones
    ties = coo_array((ones, tuple(net.edge_index.T)), shape=(net.n_nodes,) * 2)
    colours = (net.egos + 2 * sum(end_counts(net, net.missing)) + 2**32 * modes_of(net)).astype(
        np.uint64
    )
    for _ in range(_STEPS + 1):
        colours = _scrambled(colours)
        sent, received = ties @ colours, ties.T @ colours
        colours += (_scrambled(sent) if net.directed else sent) + received + colours
    return np.argsort(colours, kind="stable")


def _scrambled(values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        values ^= values >> np.uint64(31)
    return values
