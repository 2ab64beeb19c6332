"""A network as the search reads it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from jaxnet.models.blocks.observed import degree_rates
from jaxnet.models.blocks.search.cells import Bernoulli, Poisson
from jaxnet.models.blocks.search.order import structural_order
from jaxnet.network.network import Network


class Side(NamedTuple):
    """The dyads as their senders see them, or as their receivers do."""

    ties: Any
    hidden: Any  # The weights of the missing dyads, or None.
    own: np.ndarray  # A dyad weighs own[i] * other[j].
    other: np.ndarray


class Graph(NamedTuple):
    """An undirected network has one side, which is its own opposite."""

    rows: np.ndarray  # The nodes whose block makes any difference, as rows of the network.
    sides: tuple[Side, ...]
    outside: np.ndarray | None  # Whether each node is no ego.
    cells: Poisson
    n_edges: int

    @classmethod
    def of(cls, net: Network, degree_corrected: bool) -> Graph:
        sent, received = degree_rates(net) if degree_corrected else (np.ones(net.n_nodes),) * 2
        rows = structural_order(net)
        rows = rows[(sent + received)[rows] > 0]
        place = np.full(net.n_nodes, -1, np.int32)
        place[rows] = np.arange(len(rows))

        def matrix(pairs: np.ndarray, values: np.ndarray) -> Any:
            upper = csr_array((values, tuple(place[pairs.T])), shape=(len(rows),) * 2)
            return upper if net.directed else upper + upper.T

        ties, hidden = matrix(net.edge_index, np.ones(net.n_edges, np.float32)), None
        if len(missing := net.missing[(place[net.missing] >= 0).all(axis=1)]):
            hidden = matrix(missing, sent[missing[:, 0]] * received[missing[:, 1]])
        sides = [Side(ties, hidden, sent[rows], received[rows])]
        if net.directed:
            flipped = None if hidden is None else hidden.T.tocsr()
            sides.append(Side(ties.T.tocsr(), flipped, received[rows], sent[rows]))
        outside = None if net.is_ego is None else ~net.is_ego[rows]
        cells = Poisson() if degree_corrected else Bernoulli()
        return cls(rows, tuple(sides), outside, cells, net.n_edges)

    @property
    def n_nodes(self) -> int:
        return len(self.rows)

    @property
    def directed(self) -> bool:
        return len(self.sides) == 2

    def loops(self, nodes: Any) -> np.ndarray:
        """The weight of each node's dyad with itself, where the egos' dyads would include it."""
        weights = self.sides[0].own[nodes] * self.sides[0].other[nodes]
        return weights if self.outside is None else weights * ~self.outside[nodes]
