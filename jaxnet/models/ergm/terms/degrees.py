"""Sums over nodes of a function of degree: stars, degree counts, geometrically weighted degree."""

from typing import Any, Literal

import equinox as eqx
import numpy as np
from jax import Array, lax

from jaxnet.models.ergm.neighbourhood import Neighbourhood, at
from jaxnet.models.ergm.store import most_neighbours
from jaxnet.models.ergm.terms.base import Term
from jaxnet.models.ergm.terms.weights import Weight
from jaxnet.network.padding import padded


class Degrees(Term):
    """The sum of `weight(degree)`, for out-degree, in-degree or the number of all ties."""

    weight: Weight
    gains: Any
    way: Literal["out", "in", "all"] = eqx.field(static=True)

    def __init__(self, weight: Weight, way: Literal["out", "in", "all"], n_nodes: int) -> None:
        self.weight, self.way = weight, way
        self.gains = np.diff(weight.table(2 * most_neighbours(n_nodes)), axis=0)

    def statistic(self, adjacency: Array, directed: bool) -> Array:
        sent, received = adjacency.sum(1), adjacency.sum(0)
        degree = {"out": sent, "in": received, "all": sent + received if directed else sent}
        return self.weight(degree[self.way]).sum(0)

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        if self.way != "all":
            return at(self.gains, graph.degree(i if self.way == "out" else j, self.way))

        def gain(node: Array) -> Array:
            received = graph.degree(node, "in") if graph.directed else 0
            return at(self.gains, graph.degree(node) + received)

        return gain(i) + gain(j)

    def when_empty(self, n_nodes: int, directed: bool) -> Any:
        return n_nodes * self.weight.table(0)[0]


class ModeDegrees(Degrees):
    """The same sum over the nodes that are `inside` one mode of a bipartite network."""

    inside: Any
    share: Any

    def __init__(self, weight: Weight, inside: np.ndarray) -> None:
        super().__init__(weight, "all", len(inside))
        self.inside, self.share = padded(inside), inside.mean()

    def statistic(self, adjacency: Array, directed: bool) -> Array:
        return (self.weight(adjacency.sum(1)) * self.inside[: len(adjacency), None]).sum(0)

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        return at(self.gains, lax.select(at(self.inside, i), graph.degree(i), graph.degree(j)))

    def when_empty(self, n_nodes: int, directed: bool) -> Any:
        # The shares of several networks add up to the whole mode.
        return super().when_empty(n_nodes, directed) * self.share
