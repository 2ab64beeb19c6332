"""Labels with their running totals, which moves update at the cost of the movers' ties."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from jaxnet.models.blocks.observed import block_modes, by_group
from jaxnet.models.blocks.search.graph import Graph, Product
from jaxnet.models.blocks.search.tables import Share, Tables


class Tally:
    """A sparse matrix summed by node and block for each side, and by pair of blocks."""

    def __init__(self, matrices: list[Any], labels: np.ndarray, count: int) -> None:
        n, self.matrices = len(labels), matrices
        self.by_node = [
            csr_array((side.data, labels[side.indices], side.indptr), shape=(n, count)).toarray()
            for side in matrices
        ]
        self.by_block = by_group(labels, self.by_node[0], count)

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


class Pooled:
    """A `Product` summed by block."""

    def __init__(self, product: Product, labels: np.ndarray, count: int) -> None:
        self.product, self.labels = product, labels
        self.totals = [by_group(labels, factor, count) for factor in product.factors]
        self.by_block = self.totals[0] @ self.totals[1].T
        self.loops = np.diag(np.bincount(labels, product.loops, count))

    def by_node(self, nodes: Any, side: int) -> np.ndarray:
        """Without each node's pair with itself."""
        table = self.product.factors[side][nodes] @ self.totals[1 - side].T
        table[np.arange(len(table)), self.labels[nodes]] -= self.product.loops[nodes]
        return table


class Partition:
    """With `sized`, the objective includes the probability of the labels themselves."""

    def __init__(self, graph: Graph, labels: np.ndarray, sized: bool) -> None:
        self.graph, self.sized = graph, sized
        self.labels = (np.cumsum(np.bincount(labels) > 0) - 1).astype(np.int32)[labels]
        self.count = int(self.labels.max()) + 1
        self._ties = Tally([side.ties for side in graph.sides], self.labels, self.count)
        hidden = [side.hidden for side in graph.sides]
        self._hidden = None if hidden[0] is None else Tally(hidden, self.labels, self.count)
        self.modes = block_modes(graph.is_second, self.labels)
        self._total()

    def move(self, nodes: np.ndarray, new: np.ndarray) -> None:
        for tally in filter(None, (self._ties, self._hidden)):
            tally.move(nodes, self.labels[nodes], new)
        self.labels[nodes] = new
        self._total()

    def _total(self) -> None:
        graph, ties = self.graph, self._ties.by_block
        self._weights = Pooled(graph.weights, self.labels, self.count)
        exposure = self._weights.by_block - (0 if graph.cells.counts_loops else self._weights.loops)
        if self._hidden:
            exposure -= self._hidden.by_block
        if graph.offsets is not None:
            self._offsets = Pooled(graph.offsets, self.labels, self.count)
            ties = ties - self._offsets.by_block + self._offsets.loops
        sizes = np.bincount(self.labels, minlength=self.count).astype(float)
        self.tables = Tables(
            ties, exposure, sizes, graph.cells, graph.directed, graph.by_degrees, self.modes
        )
        self.value = self.tables.log_likelihood() - (self.tables.label_cost() if self.sized else 0)

    def scores(self, nodes: slice) -> np.ndarray:
        """Nearly each node's log-likelihood in each block, if the blocks' rates stayed put."""
        graph, tables, labels = self.graph, self.tables, self.labels[nodes]
        per_tie, per_exposure = map(
            tables.by_side, tables.cells.slopes(tables.ties, tables.exposure)
        )
        products = []
        for k in range(len(graph.sides)):
            products.append((self._sent(nodes, k), per_tie[k].T))
            exposed = per_exposure[k] @ self._weights.totals[1 - k]
            products.append((graph.weights.factors[k][nodes], exposed.T))
            if self._hidden:
                products.append((self._hidden.by_node[k][nodes], -per_exposure[k].T))
        if self.sized:
            products.append((np.ones((len(labels), 1)), np.log(np.maximum(tables.sizes, 1))[None]))
        # For ties, single precision is enough for a first look, and twice as quick.
        dtype, (lefts, rights) = graph.sides[0].ties.dtype, zip(*products, strict=True)
        total = np.hstack(lefts, dtype=dtype) @ np.vstack(rights, dtype=dtype)
        if graph.is_valued and not graph.cells.counts_loops:
            loops = np.sum(per_exposure, axis=0).T.take(labels, axis=0)
            loops *= graph.weights.loops[nodes, None]
            total -= loops
        if self.modes is not None:
            total[self.modes[labels, None] != self.modes] = -np.inf
        return total

    def gains(self, nodes: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The exact change in `value` if each node alone moved."""
        tables, old = self.tables, self.labels[nodes]
        ties = Share([self._sent(nodes, k) for k in range(len(self.graph.sides))], 0)
        if tables.by_degrees:
            gains = tables.gains_by_degrees(old, new, ties)
        else:
            gains = tables.gains(old, new, ties, self._exposure(nodes))
        if self.sized:
            gains += _growth(tables.sizes)[new] - _growth(np.maximum(tables.sizes - 1, 0))[old]
        return gains

    def _sent(self, nodes: Any, side: int) -> np.ndarray:
        ties = self._ties.by_node[side][nodes]
        return ties if self.graph.offsets is None else ties - self._offsets.by_node(nodes, side)

    def _exposure(self, nodes: np.ndarray) -> Share:
        graph = self.graph
        exposures = [self._weights.by_node(nodes, k) for k in range(len(graph.sides))]
        if self._hidden:
            for exposure, hidden in zip(exposures, self._hidden.by_node, strict=True):
                exposure -= hidden[nodes]
        return Share(exposures, graph.weights.loops[nodes] * graph.cells.counts_loops)


def _growth(sizes: np.ndarray) -> np.ndarray:
    return (sizes + 1) * np.log(sizes + 1) - sizes * np.log(np.maximum(sizes, 1))
