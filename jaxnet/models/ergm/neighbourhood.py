"""What a change statistic may read: the network around one dyad, without that dyad's tie.

The primitives are written once. `Looped` walks a row one neighbour at a time, which suits a CPU
core. `Vectorised` treats a whole row at once, and records every node whose row was read.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxnet.models.ergm.store import Layout

Way = Literal["out", "in"]
OfNode = Callable[[Array], Any]


def at(array: Array, *index: Any) -> Array:
    """`array[index]` for scalar indices that are not negative, at no cost for wrapping them."""
    rest = array.shape[len(index) :]
    starts = [lax.convert_element_type(k, jnp.uint32) for k in (*index, *(0,) * len(rest))]
    sizes = (1,) * len(index) + rest
    return lax.reshape(lax.dynamic_slice(array, starts, sizes, allow_negative_indices=False), rest)


class Writes(NamedTuple):
    """Assignments to a table, in any order."""

    rows: Array
    columns: Array
    values: Array


class Neighbourhood(ABC):
    """The network as it would be without a tie from `i` to `j`.

    `way` chooses a node's outgoing or incoming ties; an undirected network ignores it.
    """

    def __init__(self, table: Array, layout: Layout) -> None:
        self.table, self.layout, self.directed = table, layout, layout.directed

    def focus(self, i: Array, j: Array, n_nodes: Array) -> Array:
        """Hide a dyad from the primitives, and say whether it has a tie.

        `n_nodes` is the size of the dyad's own network, for a table can hold several.
        """
        self.n_nodes = n_nodes
        self._i, self._j, self._j_row = i, j, self.layout.in_row(j)
        self._read(i)
        self._read(j)
        self._present = self._holds(i, j)
        return self._present

    def tie(self, a: Array, b: Array) -> Array:
        """Whether a sends a tie to b."""
        self._read(a)
        return self._holds(a, b) & (b != self._hidden(a))

    def degree(self, node: Array, way: Way = "out") -> Array:
        row = self._row(node, way)
        hides = self._present & ((row == self._i) | (row == self._j_row))
        return at(self.table, row, 0) - hides.astype(jnp.int32)

    def shared(self, a: Array, b: Array, ways: tuple[Way, Way] = ("out", "in")) -> Array:
        """The number of partners that a and b share: by default, of k with a -> k -> b."""
        if not self.layout.words:
            return self.sum_over_shared(a, b, lambda _: np.int32(1), ways)
        both = self._bits(self._row(a, ways[0])) & self._bits(self._row(b, ways[1]))
        return jnp.sum(lax.population_count(both), dtype=jnp.int32)

    def sum_over_neighbours(self, node: Array, value: OfNode, way: Way = "out") -> Array:
        """The sum of `value(k)` over the neighbours k of a node."""
        row = self._row(node, way)
        hidden = self._hidden(row)
        return self._sum(row, lambda k: k != hidden, value)

    def sum_over_shared(
        self, a: Array, b: Array, value: OfNode, ways: tuple[Way, Way] = ("out", "in")
    ) -> Array:
        """The sum of `value(k)` over the partners k that `shared` counts."""
        first, second = self._row(a, ways[0]), self._row(b, ways[1])
        swap = at(self.table, second, 0) < at(self.table, first, 0)
        short, long = lax.select(swap, second, first), lax.select(swap, first, second)
        hidden = self._hidden(first), self._hidden(second)
        return self._sum(
            short, lambda k: self._holds(long, k) & (k != hidden[0]) & (k != hidden[1]), value
        )

    def stubs(self, node: Array) -> Array:
        """How many ties touch a node as stored, the hidden one included."""
        self._read(node)
        sent = at(self.table, node, 0)
        return sent + at(self.table, self.layout.in_row(node), 0) if self.directed else sent

    def stub(self, node: Array, slot: Array) -> tuple[Array, Any]:
        """The other end of one of those ties, and whether the tie is outgoing."""
        if not self.directed:
            return at(self.table, node, 1 + slot), np.True_
        sent = at(self.table, node, 0)
        out = slot < sent
        row = lax.select(out, node, self.layout.in_row(node))
        return at(self.table, row, 1 + lax.select(out, slot, slot - sent)), out

    def toggle(self) -> tuple[Writes, Array]:
        """The writes that toggle the dyad, and whether a row has no room for it."""
        width, present = self.layout.width, self._present
        writes, full = [], jnp.bool(False)
        for row, node in ((self._i, self._j), (self._j_row, self._i)):
            degree = at(self.table, row, 0)
            full |= ~present & (degree >= width)
            # A tie is removed by moving the row's last neighbour into its place.
            end = lax.select(present, degree, degree + 1)
            place = lax.select(present, 1 + self._find(row, node), end)
            ending = jnp.where(present, -1, node)
            writes += [
                (row, place, lax.select(place == end, ending, at(self.table, row, degree))),
                (row, end, ending),
                (row, np.int32(0), lax.select(present, degree - 1, end)),
            ]
            if self.layout.words:
                column = 1 + width + (node >> 5)
                writes.append((row, column, at(self.table, row, column) ^ (1 << (node & 31))))
        return Writes(*(jnp.stack(part) for part in zip(*writes, strict=True))), full

    def _row(self, node: Array, way: Way) -> Array:
        self._read(node)
        return node if way == "out" else self.layout.in_row(node)

    def _hidden(self, row: Array) -> Array:
        """The neighbour that a row must not show, or -1."""
        other = lax.select(row == self._j_row, self._i, np.int32(-1))
        return lax.select(row == self._i, self._j, other)

    def _holds(self, row: Array, node: Array) -> Array:
        if self.layout.words:
            word = at(self.table, row, 1 + self.layout.width + (node >> 5))
            return (word >> (node & 31)) & 1 == 1
        return self._find(row, node) < at(self.table, row, 0)

    def _columns(self, row: Array, first: int, count: int) -> Array:
        start = (row, np.int32(first))
        return lax.dynamic_slice(self.table, start, (1, count), allow_negative_indices=False)[0]

    def _bits(self, row: Array) -> Array:
        words, hidden = self.layout.words, self._hidden(row)
        mask = jnp.where(lax.iota(jnp.int32, words) == hidden >> 5, 1 << (hidden & 31), 0)
        return self._columns(row, 1 + self.layout.width, words) & ~mask

    @abstractmethod
    def _read(self, node: Array) -> None:
        """Note that the result depends on a node's rows."""

    @abstractmethod
    def _find(self, row: Array, node: Array) -> Array:
        """A neighbour's slot in a row; at least the row's degree if it is not there."""

    @abstractmethod
    def _sum(self, row: Array, keep: OfNode, value: OfNode) -> Array:
        """The sum of `value(k)` over a row's neighbours k for which `keep(k)` holds."""


class Looped(Neighbourhood):
    """Scalar loops that stop at a row's degree, so that padding costs nothing."""

    def _read(self, node: Array) -> None:
        pass

    def _find(self, row: Array, node: Array) -> Array:
        degree = at(self.table, row, 0)
        return lax.while_loop(
            lambda slot: (slot < degree) & (at(self.table, row, 1 + slot) != node),
            lambda slot: slot + 1,
            jnp.int32(0),
        )

    def _sum(self, row: Array, keep: OfNode, value: OfNode) -> Array:
        term, zero = _traced(value, row)

        def add(slot: Array, total: Array) -> Array:
            k = at(self.table, row, 1 + slot)
            return lax.cond(keep(k), lambda: total + term(k), lambda: total)

        return lax.fori_loop(np.int32(0), at(self.table, row, 0), add, zero)

    def sum_over_shared(
        self, a: Array, b: Array, value: OfNode, ways: tuple[Way, Way] = ("out", "in")
    ) -> Array:
        if not 0 < self.layout.words <= 32:
            return super().sum_over_shared(a, b, value, ways)
        # Go straight from one set bit to the next. `marks` has a bit for each word with any left.
        term, zero = _traced(value, a)
        both = self._bits(self._row(a, ways[0])) & self._bits(self._row(b, ways[1]))
        marks = jnp.where(both != 0, 1 << lax.iota(jnp.int32, len(both)), 0).sum(dtype=jnp.int32)

        def add(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            marks, left, total = carry
            word = _lowest_bit(marks)
            left = lax.select(left == 0, at(both, word), left)
            total += term(32 * word + _lowest_bit(left))
            left &= left - 1
            return lax.select(left == 0, marks & (marks - 1), marks), left, total

        return lax.while_loop(lambda carry: carry[0] != 0, add, (marks, jnp.int32(0), zero))[2]


def _lowest_bit(word: Array) -> Array:
    return lax.population_count(~word & (word - 1))


def _traced(value: OfNode, node: Array) -> tuple[OfNode, Array]:
    """`value`, traced only once, and a zero of its type. Truth values count as integers."""
    term = jax.jit(lambda k: value(k) + 0, inline=True)
    shape = term.eval_shape(node)
    return term, jnp.zeros(shape.shape, shape.dtype)


class Vectorised(Neighbourhood):
    """Whole padded rows at once, with no loop whose length depends on the data."""

    def __init__(self, table: Array, layout: Layout) -> None:
        super().__init__(table, layout)
        self._reads: list[Array] = []

    def claims(self) -> Array:
        """The nodes whose rows have been read so far, padded with -1."""
        return jnp.concatenate([jnp.zeros(0, jnp.int32), *(jnp.ravel(r) for r in self._reads)])

    def _read(self, node: Array) -> None:
        if not any(node is read for read in self._reads):
            self._reads.append(node)

    def _find(self, row: Array, node: Array) -> Array:
        width = self.layout.width
        found = self._columns(row, 1, width) == node
        return jnp.min(jnp.where(found, lax.iota(jnp.int32, width), width))

    def _sum(self, row: Array, keep: OfNode, value: OfNode) -> Array:
        outer = self._reads

        def one(k: Array) -> tuple[Array, Array]:
            kept = (k >= 0) & keep(k)
            self._reads = list(outer)
            term = value(jnp.maximum(k, 0)) + 0
            self._reads = self._reads[len(outer) :]
            return jnp.where(kept, term, jnp.zeros_like(term)), jnp.where(kept, self.claims(), -1)

        terms, reads = jax.vmap(one)(self._columns(row, 1, self.layout.width))
        self._reads = [*outer, reads]
        return jnp.sum(terms, axis=0, dtype=terms.dtype)
