"""Counts of small subgraphs: mutual pairs, two-paths, triangles, cycles and the triad census."""

from functools import cache
from itertools import permutations
from math import comb
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.models.ergm.neighbourhood import Neighbourhood, at
from jaxnet.models.ergm.terms.base import Term, product


class Mutual(Term):
    def statistic(self, adjacency: Array, directed: bool) -> Array:
        return (adjacency * adjacency.T).sum() / 2

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        return graph.tie(j, i)


class Asymmetric(Term):
    def statistic(self, adjacency: Array, directed: bool) -> Array:
        return (adjacency * (1 - adjacency.T)).sum()

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        return jnp.where(graph.tie(j, i), -1, 1)


class TwoPaths(Term):
    """Paths a -> b -> c with a != c."""

    def statistic(self, adjacency: Array, directed: bool) -> Array:
        paths = (adjacency.sum(0) * adjacency.sum(1)).sum() - (adjacency * adjacency.T).sum()
        return paths if directed else paths / 2

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        return graph.degree(i, "in") + graph.degree(j, "out") - jnp.where(graph.tie(j, i), 2, 0)


class Triangles(Term):
    """Triangles; in a directed network, transitive triples, cyclic triples or their sum."""

    transitive: bool = eqx.field(static=True, default=True)
    cyclic: bool = eqx.field(static=True, default=True)

    def statistic(self, adjacency: Array, directed: bool) -> Array:
        paths = product(adjacency, adjacency)
        transitive, cyclic = (paths * adjacency).sum(), (paths * adjacency.T).sum() / 3
        return self.transitive * transitive + self.cyclic * cyclic if directed else cyclic / 2

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        if not graph.directed:
            return graph.shared(i, j)
        roles = [("out", "in"), ("out", "out"), ("in", "in")] * self.transitive
        roles += [("in", "out")] * self.cyclic
        return sum(graph.shared(i, j, ways) for ways in roles)  # type: ignore


class FourCycles(Term):
    def statistic(self, adjacency: Array, directed: bool) -> Array:
        paths, returned = product(adjacency, adjacency), adjacency * adjacency.T
        # Closed walks of four steps, less those that meet a node twice.
        walks = (paths * paths.T).sum() - 2 * (returned.sum(1) ** 2).sum() + (returned**2).sum()
        return walks / (4 if directed else 8)

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        def paths_back(k: Array) -> Array:
            through_j = (graph.tie(k, j) & graph.tie(j, i)).astype(jnp.int32)
            return jnp.where(k == i, 0, graph.shared(k, i) - through_j)

        return graph.sum_over_neighbours(j, paths_back)

    @property
    def reach(self) -> int:
        return 3


class Stacked(Term):
    """Terms of one statistic each, as one term."""

    parts: tuple[Term, ...]

    def statistic(self, adjacency: Array, directed: bool) -> Array:
        return jnp.stack([part.statistic(adjacency, directed) for part in self.parts])

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        return jnp.stack([jnp.int32(part.change(graph, i, j)) for part in self.parts])

    @property
    def reach(self) -> int:
        return max(part.reach or 0 for part in self.parts)


# One member of each class of triads, as ties among the nodes a, b and c.
DIRECTED_TRIADS = {
    "003": "",
    "012": "ab",
    "102": "ab ba",
    "021D": "ba bc",
    "021U": "ab cb",
    "021C": "ab bc",
    "111D": "ab ba cb",
    "111U": "ab ba bc",
    "030T": "ab bc ac",
    "030C": "ab bc ca",
    "201": "ab ba bc cb",
    "120D": "ba bc ac ca",
    "120U": "ab cb ac ca",
    "120C": "ab bc ac ca",
    "210": "ab bc cb ac ca",
    "300": "ab ba bc cb ac ca",
}
UNDIRECTED_TRIADS = {"0": "003", "1": "102", "2": "201", "3": "300"}
_BITS = ("ab", "ba", "ac", "ca", "bc", "cb")


@cache
def _members(label: str) -> np.ndarray:
    """Which of the 64 labelled triads, numbered by the ties in `_BITS`, belong to a class."""
    belongs = np.zeros(64, np.int32)
    for order in permutations("abc"):
        ties = DIRECTED_TRIADS[label].translate(str.maketrans("abc", "".join(order)))
        belongs[sum(1 << _BITS.index(tie) for tie in ties.split())] = 1
    return belongs


class TriadCensus(Term):
    """The number of triads in each of the given classes of `DIRECTED_TRIADS`."""

    labels: tuple[str, ...] = eqx.field(static=True)

    def _classes(self) -> np.ndarray:
        return np.stack([_members(label) for label in self.labels], axis=-1)

    def statistic(self, adjacency: Array, directed: bool) -> Array:
        every = 1 - jnp.eye(len(adjacency), dtype=adjacency.dtype)
        if directed:
            sent = (every - adjacency, adjacency)
            states = {s + 2 * r: sent[s] * sent[r].T for s in (0, 1) for r in (0, 1)}
        else:
            states = {0: every - adjacency, 3: adjacency}
        classes = self._classes().astype(adjacency.dtype)
        total = 0
        for ab in states:
            for ac in states:
                for bc in states:
                    triples = (states[ab] * product(states[ac], states[bc].T)).sum()
                    total = total + triples * classes[ab + 4 * ac + 16 * bc]
        return jnp.asarray(total) / 6

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        classes = self._classes()
        gains = jnp.asarray(classes[np.arange(64) | (1 if graph.directed else 3)] - classes)
        pair = 2 * graph.tie(j, i).astype(jnp.int32)
        alone = at(gains, pair)

        def beyond_alone(k: Array) -> Array:
            ties = [graph.tie(*ends).astype(jnp.int32) for ends in ((i, k), (k, i), (j, k), (k, j))]
            triad = pair + sum(tie << (2 + bit) for bit, tie in enumerate(ties))
            # k is met once for each of these ties; twelfths keep its shares whole.
            share = jnp.where((k == i) | (k == j), 0, 12 // jnp.maximum(sum(ties), 1))
            return share * (at(gains, triad) - alone)

        ways = ("out", "in") if graph.directed else ("out",)
        met = sum(graph.sum_over_neighbours(v, beyond_alone, way) for v in (i, j) for way in ways)  # type: ignore
        return (graph.n_nodes - 2) * alone + met // (12 if graph.directed else 6)

    def when_empty(self, n_nodes: int, directed: bool) -> Any:
        return float(comb(n_nodes, 3)) * self._classes()[0]
