"""Markov chains on a field. Nodes of one colour share no tie, and so are drawn together."""

from collections.abc import Iterator

import numpy as np
import rustworkx
from scipy.sparse import coo_array, triu
from scipy.sparse.csgraph import connected_components

from jaxnet.models.field.field import Field, neighbour_sums

_CELLS_AT_ONCE, _FREE_CELLS = 100_000, 8192


def conditionals(scores: np.ndarray) -> np.ndarray:
    """The softmax over levels of (node, level, state)."""
    # NumPy is slow to reduce over a short axis in the middle.
    p = scores.swapaxes(0, 1).copy()
    p -= p.max(axis=0)
    np.exp(p, out=p)
    p /= p.sum(axis=0)
    return p.swapaxes(0, 1)


class Chains:
    """Chains that move the nodes `free`, from random levels, and hold the rest at their own."""

    def __init__(
        self, field: Field, free: np.ndarray, rng: np.random.Generator, count: int | None = None
    ) -> None:
        n, levels = field.shape
        # A few dozen chains give all the precision needed. More run where they cost nearly nothing.
        most = np.clip(_FREE_CELLS // (n * levels), 32, 256)
        self.count = count or int(np.clip(_CELLS_AT_ONCE // (n * levels), 4, most))
        states = np.repeat(field.seen[:, None], self.count, axis=1)
        states[free] = rng.integers(levels, size=(len(free), self.count))
        self.field, self.rng, self.marks = field, rng, field.indicators(states)
        self.free, self.among = free, triu(field.ties[free][:, free], format="coo")
        self.colours = [(free[own], field.ties[free[own]]) for own in _colours(self.among)]
        states[free] = -1
        self.pull = neighbour_sums(field.ties[free], field.indicators(states[:, :1]))[:, :, 0]

    def run(self, theta: np.ndarray, sweeps: int, burn: int = 0) -> Iterator[np.ndarray]:
        """The indicators after each sweep. The next sweep overwrites them."""
        own = self.field.own_scores(theta)
        for sweep in range(-burn, sweeps):
            if sweep % 2 and theta[-1] > 0 and self.among.nnz:
                self._move_clusters(own[self.free] + theta[-1] * self.pull, theta[-1])
            for rows, ties in self.colours:
                scores = own[rows, :, None] + theta[-1] * neighbour_sums(ties, self.marks)
                self.marks[rows] = self.field.indicators(self._choose(scores))
            if sweep >= 0:
                yield self.marks

    def anneal(self, theta: np.ndarray, sweeps: int) -> None:
        """Raise the coupling slowly, so that no chain is left in a mode of little weight."""
        for share in np.linspace(0, 1, sweeps // 2):
            for _ in self.run(np.append(theta[:-1], share * theta[-1]), 2):
                pass

    def _choose(self, scores: np.ndarray) -> np.ndarray:
        p = conditionals(scores)
        left, chosen = self.rng.random(p[:, 0].shape), np.zeros(p[:, 0].shape, np.int8)
        for level in range(p.shape[1] - 1):
            left -= p[:, level]
            chosen += left >= 0
        return chosen

    def _move_clusters(self, scores: np.ndarray, coupling: float) -> None:
        """Swendsen and Wang's move. Friends who hold each other at one level change together."""
        states, among = self.marks[self.free].argmax(axis=1).astype(np.int8), self.among
        chance = -np.expm1(-coupling * among.data)[:, None]
        bonded = self.rng.random((among.nnz, self.count), np.float32) < chance
        tie, chain = np.nonzero(bonded & (states[among.row] == states[among.col]))
        ends = among.row[tie] * self.count + chain, among.col[tie] * self.count + chain
        bonds = coo_array((np.ones(len(tie)), ends), shape=(states.size,) * 2)
        cluster = connected_components(bonds, directed=False)[1]
        sums = np.array([np.bincount(cluster, each.repeat(self.count)) for each in scores.T])
        chosen = self._choose(sums[None])[0]
        self.marks[self.free] = self.field.indicators(chosen[cluster].reshape(states.shape))


def _colours(among: coo_array) -> list[np.ndarray]:
    graph: rustworkx.PyGraph = rustworkx.PyGraph()
    graph.add_nodes_from(range(among.shape[0]))
    graph.add_edges_from_no_data(list(zip(among.row.tolist(), among.col.tolist(), strict=True)))
    found = rustworkx.graph_greedy_color(graph)
    colour = np.array([found[node] for node in range(among.shape[0])], int)
    return [np.flatnonzero(colour == each) for each in np.unique(colour)]
