"""The simulated network on which block models are timed."""

import numpy as np

import jaxnet as jn


def planted(n: int, within: float = 7, between: float = 3, count: int = 10, seed: int = 0):
    """Equal blocks, in shuffled order, with about `within` × n ties inside them."""
    size = n // count
    inside, outside = 2 * within / (size - 1), 2 * between / (n - size)
    net = jn.block_graph([size] * count, np.where(np.eye(count), inside, outside), seed)
    place = np.random.default_rng(seed).permutation(net.n_nodes)
    return net.with_ties(place[net.edge_index]).with_attributes(block=np.argsort(place) // size)
