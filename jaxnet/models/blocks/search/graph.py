"""A network as the search reads it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from jaxnet.models.blocks.observed import degree_rates, dyad_factors
from jaxnet.models.blocks.search.cells import Bernoulli, Poisson
from jaxnet.models.blocks.search.order import structural_order
from jaxnet.network.network import Network

_MOST_VALUES_A_NODE = 20


class Side(NamedTuple):
    """The dyads as their senders see them, or as their receivers do."""

    ties: Any
    hidden: Any  # The weights of the missing dyads, or None.


class Product(NamedTuple):
    """A matrix whose entry for i → j is factors[0][i] @ factors[1][j]."""

    factors: tuple[np.ndarray, np.ndarray]
    loops: np.ndarray  # Its diagonal.

    @classmethod
    def of(cls, left: np.ndarray, right: np.ndarray) -> Product:
        return cls((np.asfortranarray(left), np.asfortranarray(right)), np.vecdot(left, right))


class Graph(NamedTuple):
    """An undirected network has one side, which is its own opposite."""

    rows: np.ndarray  # The nodes whose block makes any difference, as rows of the network.
    sides: tuple[Side, ...]
    weights: Product  # Of the dyads.
    offsets: Product | None  # What is taken off each dyad's value.
    is_second: np.ndarray | None
    cells: Poisson
    by_degrees: bool  # Whether a dyad's weight is just the product of its nodes' degrees.
    n_edges: int
    noise: float  # How far values lie from their means, or 0 if the ties have no values.

    @classmethod
    def of(cls, net: Network, degree_corrected: bool) -> Graph:
        """Of the ties, without their values."""
        sent, received = degree_rates(net) if degree_corrected else (np.ones(net.n_nodes),) * 2
        rows = structural_order(net)
        rows = rows[(sent + received)[rows] > 0]
        cells = Poisson() if degree_corrected else Bernoulli()
        return cls.build(net, rows, np.ones(net.n_edges, np.float32), (sent, received), cells)

    @classmethod
    def build(
        cls,
        net: Network,
        rows: np.ndarray,
        values: np.ndarray,
        weights: Any,
        cells: Poisson,
        noise: float = 0.0,
        offsets: Any = None,
    ) -> Graph:
        """A dyad weighs the product of its nodes' `weights`, and loses their `offsets`' sum."""
        place = np.full(net.n_nodes, -1, np.int32)
        place[rows] = np.arange(len(rows))

        def matrix(pairs: np.ndarray, values: np.ndarray) -> Any:
            upper = csr_array((values, tuple(place[pairs.T])), shape=(len(rows),) * 2)
            return upper if net.directed else upper + upper.T

        ties, hidden, shift = matrix(net.edge_index, values), None, None
        missing = net.missing[(place[net.missing] >= 0).all(axis=1)]
        (i, j), (left, right) = missing.T, (factor[rows] for factor in dyad_factors(net))
        if len(missing):
            hidden = matrix(missing, weights[0][i] * weights[1][j])
        if offsets is not None:
            a, b = (side[rows, None] for side in offsets)
            shift = Product.of(np.hstack([left * a, left]), np.hstack([right, right * b]))
            if len(missing):  # So that nothing is left of them.
                ties += matrix(missing, offsets[0][i] + offsets[1][j])
        sides = [Side(ties, hidden)]
        if net.directed:
            sides.append(Side(ties.T.tocsr(), None if hidden is None else hidden.T.tocsr()))
        product = Product.of(left * weights[0][rows, None], right * weights[1][rows, None])
        is_second = None if net.is_second is None else net.is_second[rows]
        by_degrees = cells.counts_loops and net.is_ego is None and hidden is None
        return cls(
            rows, tuple(sides), product, shift, is_second, cells, by_degrees, net.n_edges, noise
        )

    @property
    def n_nodes(self) -> int:
        return len(self.rows)

    @property
    def directed(self) -> bool:
        return len(self.sides) == 2

    @property
    def is_valued(self) -> bool:
        return bool(self.noise > 0)

    @property
    def size(self) -> int:
        """What a gain is small beside. A complete network's many values may say little."""
        return min(self.n_edges, _MOST_VALUES_A_NODE * self.n_nodes if self.is_valued else 2**62)

    @property
    def whole(self) -> np.ndarray:
        """The labels of the fewest blocks: one, or one for each mode."""
        return np.zeros(self.n_nodes, int) if self.is_second is None else self.is_second.astype(int)
