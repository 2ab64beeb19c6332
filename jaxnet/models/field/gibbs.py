"""Gibbs sampling of a field. Nodes of one colour share no tie, and so are drawn together."""

from collections.abc import Iterator

import numpy as np
import rustworkx
from scipy.sparse import triu

from jaxnet.models.field.field import Field, neighbour_sums

_CELLS_AT_ONCE = 100_000


def conditionals(scores: np.ndarray) -> np.ndarray:
    """The softmax over levels of (node, level, state)."""
    p = np.exp(scores - scores.max(axis=1, keepdims=True))
    return p / p.sum(axis=1, keepdims=True)


class Chains:
    """Chains that move the nodes `free`, from random levels, and hold the rest at their own."""

    def __init__(
        self, field: Field, free: np.ndarray, rng: np.random.Generator, count: int | None = None
    ) -> None:
        n, levels = field.shape
        self.count = count or int(np.clip(_CELLS_AT_ONCE // (n * levels), 4, 256))
        states = np.repeat(field.seen[:, None], self.count, axis=1)
        states[free] = rng.integers(levels, size=(len(free), self.count))
        self.field, self.rng, self.marks = field, rng, field.indicators(states)
        self.colours = [(rows, field.ties[rows]) for rows in _colours(field, free)]

    def run(self, theta: np.ndarray, sweeps: int, burn: int = 0) -> Iterator[np.ndarray]:
        """The indicators after each sweep. The next sweep overwrites them."""
        own = self.field.own_scores(theta)[:, :, None]
        for sweep in range(-burn, sweeps):
            for rows, ties in self.colours:
                p = conditionals(own[rows] + theta[-1] * neighbour_sums(ties, self.marks))
                left, chosen = self.rng.random(p[:, 0].shape), np.zeros(p[:, 0].shape, np.int8)
                for level in range(p.shape[1] - 1):
                    left -= p[:, level]
                    chosen += left >= 0
                self.marks[rows] = self.field.indicators(chosen)
            if sweep >= 0:
                yield self.marks


def _colours(field: Field, free: np.ndarray) -> list[np.ndarray]:
    among = triu(field.ties[free][:, free])
    graph: rustworkx.PyGraph = rustworkx.PyGraph()
    graph.add_nodes_from(range(len(free)))
    graph.add_edges_from_no_data(list(zip(among.row.tolist(), among.col.tolist(), strict=True)))
    found = rustworkx.graph_greedy_color(graph)
    colour = np.array([found[node] for node in range(len(free))], int)
    return [free[colour == each] for each in np.unique(colour)]
