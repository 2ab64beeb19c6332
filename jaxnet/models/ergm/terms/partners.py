"""Sums over pairs of a function of their shared partners: esp, dsp, nsp and their relatives."""

from typing import Any, Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.models.ergm.neighbourhood import Neighbourhood, Way, at
from jaxnet.models.ergm.store import most_neighbours
from jaxnet.models.ergm.terms.base import Term, product
from jaxnet.models.ergm.terms.weights import Weight

# Which of a's and of b's ties lead to a partner, by R's name for the kind of partner.
PARTNER_WAYS: dict[str, tuple[Way, Way]] = {
    "OTP": ("out", "in"),
    "ITP": ("in", "out"),
    "OSP": ("out", "out"),
    "ISP": ("in", "in"),
}
OPPOSITE: dict[Way, Way] = {"out": "in", "in": "out"}

Pairs = Literal["tied", "all", "untied"]


class Partners(Term):
    """The sum of `weight(shared partners)` over the pairs that are tied, untied, or all of them."""

    weight: Weight
    values: Any
    gains: Any
    pairs: Pairs = eqx.field(static=True)
    ways: tuple[Way, Way] = eqx.field(static=True)

    def __init__(self, weight: Weight, pairs: Pairs, kind: str, n_nodes: int) -> None:
        self.weight, self.pairs, self.ways = weight, pairs, PARTNER_WAYS[kind]
        self.values = weight.table(most_neighbours(n_nodes))
        self.gains = np.diff(self.values, axis=0)

    def statistic(self, adjacency: Array, directed: bool) -> Array:
        first, second = (adjacency if way == "out" else adjacency.T for way in self.ways)
        every = 1 - jnp.eye(len(adjacency), dtype=adjacency.dtype)
        counted = {"tied": adjacency, "all": every, "untied": every - adjacency}[self.pairs]
        total = (counted[..., None] * self.weight(product(first, second.T))).sum((0, 1))
        return total if directed else total / 2

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        if self.pairs == "tied":
            return self._over_tied(graph, i, j)
        if self.pairs == "all":
            return self._over_all(graph, i, j)
        return self._over_all(graph, i, j) - self._over_tied(graph, i, j)

    def _gain(self, graph: Neighbourhood, a: Array, b: Array) -> Array:
        return at(self.gains, graph.shared(a, b, self.ways))

    def _over_tied(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        own = at(self.values, graph.shared(i, j, self.ways))
        if not graph.directed:
            return own + graph.sum_over_shared(
                i, j, lambda k: self._gain(graph, i, k) + self._gain(graph, k, j)
            )
        # The new tie can be the leg from a to the partner, or the leg from b.
        (a, via_a), (b, via_b) = self._legs(i, j)
        to_a, to_b = (OPPOSITE[way] for way in self.ways)
        return (
            own
            + graph.sum_over_shared(a, via_a, lambda k: self._gain(graph, a, k), ("out", to_b))
            + graph.sum_over_shared(b, via_b, lambda k: self._gain(graph, k, b), ("in", to_a))
        )

    def _over_all(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        (a, via_a), (b, via_b) = self._legs(i, j)
        to_a, to_b = (OPPOSITE[way] for way in self.ways)
        return graph.sum_over_neighbours(
            via_a, lambda k: jnp.where(k == a, 0, self._gain(graph, a, k)), to_b
        ) + graph.sum_over_neighbours(
            via_b, lambda k: jnp.where(k == b, 0, self._gain(graph, k, b)), to_a
        )

    def _legs(self, i: Array, j: Array) -> list[tuple[Array, Array]]:
        """For each end of a pair, the node that gains a possible partner, and that partner."""
        return [(i, j) if way == "out" else (j, i) for way in self.ways]

    def when_empty(self, n_nodes: int, directed: bool) -> Any:
        pairs = 0 if self.pairs == "tied" else n_nodes * (n_nodes - 1) // (2 - directed)
        return pairs * self.weight.table(0)[0]

    @property
    def reach(self) -> int:
        return 2 if self.pairs == "tied" else 3
