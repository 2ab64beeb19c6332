"""Labels with their running totals, which moves update at the cost of the movers' ties."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from jaxnet.models.blocks.search.graph import Graph
from jaxnet.models.blocks.search.tables import Share, Tables


class Tally:
    """A sparse matrix summed by node and block for each side, and by pair of blocks."""

    def __init__(self, matrices: list[Any], labels: np.ndarray, count: int) -> None:
        n, self.matrices = len(labels), matrices
        self.by_node = [
            csr_array((side.data, labels[side.indices], side.indptr), shape=(n, count)).toarray()
            for side in matrices
        ]
        columns = self.by_node[0].T
        self.by_block = np.stack([np.bincount(labels, column, count) for column in columns], axis=1)

    def move(self, nodes: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
        count, places = len(self.by_block), np.arange(0, 2 * len(nodes) + 1, 2)
        signs, blocks = np.tile([-1.0, 1.0], len(nodes)), np.stack([old, new], axis=1).ravel()
        change = csc_array((signs, blocks, places), shape=(count, len(nodes)))
        sent = change @ self.by_node[0][nodes]
        for totals, opposite in zip(self.by_node, self.matrices[::-1], strict=True):
            starts, lengths = opposite.indptr[nodes], opposite.indptr[nodes + 1]
            lengths = lengths - starts
            entries = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
            entries += np.arange(len(entries))
            rows, values = opposite.indices[entries].astype(int) * count, opposite.data[entries]
            np.subtract.at(totals.reshape(-1), rows + np.repeat(old, lengths), values)
            np.add.at(totals.reshape(-1), rows + np.repeat(new, lengths), values)
        self.by_block = self.by_block + sent + (change @ self.by_node[-1][nodes]).T


class Partition:
    """With `sized`, the objective includes the probability of the labels themselves."""

    def __init__(self, graph: Graph, labels: np.ndarray, sized: bool) -> None:
        self.graph, self.sized = graph, sized
        self.labels = (np.cumsum(np.bincount(labels) > 0) - 1).astype(np.int32)[labels]
        self.count = int(self.labels.max()) + 1
        self._ties = Tally([side.ties for side in graph.sides], self.labels, self.count)
        hidden = [side.hidden for side in graph.sides]
        self._hidden = None if hidden[0] is None else Tally(hidden, self.labels, self.count)
        self._total()

    def move(self, nodes: np.ndarray, new: np.ndarray) -> None:
        for tally in filter(None, (self._ties, self._hidden)):
            tally.move(nodes, self.labels[nodes], new)
        self.labels[nodes] = new
        self._total()

    def _total(self) -> None:
        graph = self.graph

        def summed(values: np.ndarray) -> np.ndarray:
            return np.bincount(self.labels, values, self.count)

        self._weights = [summed(side.other) for side in graph.sides]
        exposure = np.outer(self._weights[-1], self._weights[0])
        if graph.outside is not None:
            self._outside = [summed(side.other * graph.outside) for side in graph.sides]
            exposure -= np.outer(self._outside[-1], self._outside[0])
        if not graph.cells.counts_loops:
            exposure -= np.diag(summed(graph.loops(slice(None))))
        if self._hidden:
            exposure -= self._hidden.by_block
        sizes = np.bincount(self.labels, minlength=self.count).astype(float)
        by_degrees = graph.cells.counts_loops and graph.outside is None and not self._hidden
        self.tables = Tables(
            self._ties.by_block, exposure, sizes, graph.cells, graph.directed, by_degrees
        )
        self.value = self.tables.log_likelihood() - (self.tables.label_cost() if self.sized else 0)

    def scores(self, nodes: slice) -> np.ndarray:
        """Nearly each node's log-likelihood in each block, if the blocks' rates stayed put."""
        tables, outside = self.tables, self.graph.outside
        per_tie, per_exposure = map(
            tables.by_side, tables.cells.slopes(tables.ties, tables.exposure)
        )
        products = []
        for k, side in enumerate(self.graph.sides):
            own = side.own[nodes]
            products.append((self._ties.by_node[k][nodes], per_tie[k].T))
            weights, totals = [own, np.ones_like(own)], [per_exposure[k] @ self._weights[k]]
            totals.append(np.log(np.maximum(tables.sizes, 1)) * (self.sized and k == 0))
            if outside is not None:
                weights.append(own * outside[nodes])
                totals.append(-per_exposure[k] @ self._outside[k])
            products.append((np.stack(weights, axis=1), np.stack(totals)))
            if self._hidden:
                products.append((self._hidden.by_node[k][nodes], -per_exposure[k].T))
        # Single precision is enough for a first look, and twice as quick.
        total = np.matmul(*products[0], dtype=np.float32)
        for left, right in products[1:]:
            total += np.matmul(left, right, dtype=np.float32)
        return total

    def gains(self, nodes: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The exact change in `value` if each node alone moved."""
        tables, old = self.tables, self.labels[nodes]
        ties = Share([totals[nodes] for totals in self._ties.by_node], 0)
        if tables.by_degrees:
            gains = tables.gains_by_degrees(old, new, ties)
        else:
            gains = tables.gains(old, new, ties, self._exposure(nodes))
        if self.sized:
            gains += _growth(tables.sizes)[new] - _growth(np.maximum(tables.sizes - 1, 0))[old]
        return gains

    def _exposure(self, nodes: np.ndarray) -> Share:
        graph, loops, exposures = self.graph, self.graph.loops(nodes), []
        for k, side in enumerate(graph.sides):
            exposure = np.outer(side.own[nodes], self._weights[k])
            if graph.outside is not None:
                exposure -= np.outer(side.own[nodes] * graph.outside[nodes], self._outside[k])
            if self._hidden:
                exposure -= self._hidden.by_node[k][nodes]
            exposure[np.arange(len(nodes)), self.labels[nodes]] -= loops
            exposures.append(exposure)
        return Share(exposures, loops * graph.cells.counts_loops)


def _growth(sizes: np.ndarray) -> np.ndarray:
    return (sizes + 1) * np.log(sizes + 1) - sizes * np.log(np.maximum(sizes, 1))
