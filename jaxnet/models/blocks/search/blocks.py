"""The search's answer, on the network's own rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from jaxnet.dyads.families import BINARY
from jaxnet.errors import ModelError
from jaxnet.inference.threads import one_blas_thread
from jaxnet.models.blocks.limits import MOST_BLOCKS, most_blocks
from jaxnet.models.blocks.observed import modes_of
from jaxnet.models.blocks.search.graph import Graph
from jaxnet.models.blocks.search.moves import log_odds
from jaxnet.models.blocks.search.search import Search
from jaxnet.models.blocks.search.values import Values
from jaxnet.network.network import Network


class Blocks(NamedTuple):
    """Blocks are numbered from the largest down, those of the first mode first."""

    labels: np.ndarray
    memberships: np.ndarray
    label_cost: float  # Minus the log-probability of the labels, given the blocks' sizes.
    settled: bool


def find_blocks(
    net: Network,
    count: int | None,
    degree_corrected: bool,
    seed: int,
    most: int = MOST_BLOCKS,
    family: str = BINARY,
    rough: bool = False,
) -> Blocks:
    """`count` blocks, or with None up to `most`. See `Search.run` for `rough`."""
    n, modes = net.n_nodes, modes_of(net)
    least = 1 if net.is_second is None else 2
    if count is not None and count < least:
        raise ModelError("A block holds nodes of one mode, so ask for at least 2 blocks.")
    is_empty = not net.n_edges or (family != BINARY and not np.any(net.weights))
    if count == least or (count is None and is_empty):
        return Blocks(modes, np.eye(least)[modes], 0.0, True)
    with one_blas_thread():
        if family == BINARY or is_empty:
            graph, measured = Graph.of(net, degree_corrected), None
        else:
            values = Values(net, family, degree_corrected, count is None)
            graph, measured = values.graph(), values.graph
        if count is not None and (count > graph.n_nodes or is_empty):
            which = " with a tie" if graph.n_nodes < n or is_empty else ""
            raise ModelError(
                f"{count} blocks need at least {count} nodes{which}, and the network has "
                f"{0 if is_empty else graph.n_nodes}. Ask for fewer blocks."
            )
        search = Search(graph, count, min(most, most_blocks(n)), seed, measured)
        partition, settled = search.run(rough)
    sizes, firsts = partition.tables.sizes, np.unique(partition.labels, return_index=True)[1]
    sides = modes[graph.rows[firsts]]
    ranked = np.lexsort((firsts, -sizes, sides))
    # Degree correction explains an isolate in any block, so only the blocks' sizes speak of it.
    shares = sizes[ranked] * (sides[ranked] == np.arange(least)[:, None])
    labels = shares.argmax(axis=1)[modes]
    memberships = (shares / shares.sum(axis=1, keepdims=True))[modes]
    labels[graph.rows] = np.argsort(ranked)[partition.labels]
    for nodes, odds in log_odds(partition):
        memberships[graph.rows[nodes]] = softmax(odds[:, ranked], axis=1)
    return Blocks(labels, memberships, partition.tables.label_cost(), settled)
