"""How a chain holds its network: one row of integers for each node's neighbours."""

from typing import Any

import equinox as eqx
import numpy as np

from jaxnet.errors import InputError
from jaxnet.network.padding import bucket

# Up to this many nodes a row also holds its neighbours as bits, which makes look-ups O(1).
MOST_NODES_WITH_BITS = 2048
MOST_BYTES = 2**31
# Up to this many nodes a table is small enough to leave much of it empty.
_FEW_NODES = 2**14


class Layout(eqx.Module):
    """The shape of a table whose rows read [degree, `width` neighbours, `words` of bits].

    A directed network has two rows a node: row v lists whom v sends to, row n + v who sends to v.
    Unused places in a list hold -1. `n_nodes` may exceed the network's, whose nodes come first.
    """

    n_nodes: int = eqx.field(static=True)
    directed: bool = eqx.field(static=True)
    width: int = eqx.field(static=True)
    words: int = eqx.field(static=True)

    @property
    def n_rows(self) -> int:
        return self.n_nodes * (1 + self.directed)

    @property
    def n_columns(self) -> int:
        return 1 + self.width + self.words

    def in_row(self, node: Any) -> Any:
        """The row that lists the senders to `node`."""
        return node + self.n_nodes if self.directed else node

    def widened(self) -> Layout:
        return layout_for(self.n_nodes, self.directed, 4 * self.width, bits=self.words > 0)


def capacity(n_nodes: int) -> int:
    """`n_nodes` rounded up, so that networks of similar size share compiled code."""
    if 512 < n_nodes <= MOST_NODES_WITH_BITS:
        return bucket(n_nodes, steps=2, least=0)  # A move reads every bit of a row.
    return bucket(n_nodes, least=32, steps=1 if n_nodes <= _FEW_NODES else 4)


def ample(n_nodes: int, room: int) -> int:
    """`room`, or where memory is no concern as much as most sparse networks need."""
    return max(room, 64) if n_nodes <= _FEW_NODES else room


def most_neighbours(n_nodes: int) -> int:
    """No table of this many nodes has longer lists."""
    return min(capacity(n_nodes), MOST_BYTES // (2 * capacity(n_nodes)))


def layout_for(n_nodes: int, directed: bool, room: int, bits: bool | None = None) -> Layout:
    """A layout with space for `room` neighbours a row, rounded up so that sizes recur."""
    if bits is None:
        bits = n_nodes <= MOST_NODES_WITH_BITS
    width = min(n_nodes, max(16, 1 << int(room - 1).bit_length()))
    layout = Layout(n_nodes, directed, width, -(-n_nodes // 32) if bits else 0)
    needed = 4 * layout.n_rows * layout.n_columns
    if needed > MOST_BYTES:
        raise InputError(
            f"An ERGM keeps room for the largest degree at every node: "
            f"{width:,} places each need {needed / 2**30:.1f} GB, and the limit is "
            f"{MOST_BYTES / 2**30:.0f} GB. Use a subgraph, or one without the largest hubs."
        )
    return layout


def _halves(edges: np.ndarray, n_nodes: int, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each tie twice, as (row, neighbour)."""
    tails, heads = np.asarray(edges, np.int64).reshape(-1, 2).T
    return np.concatenate([tails, heads + n_nodes * directed]), np.concatenate([heads, tails])


def longest_row(edges: np.ndarray, n_nodes: int, directed: bool) -> int:
    return int(np.bincount(_halves(edges, n_nodes, directed)[0], minlength=1).max())


def pack(edges: np.ndarray, layout: Layout) -> np.ndarray:
    """The table of a network given as (m, 2) positions."""
    rows, neighbours = _halves(edges, layout.n_nodes, layout.directed)
    order = np.argsort(rows, kind="stable")
    rows, neighbours = rows[order], neighbours[order]
    degrees = np.bincount(rows, minlength=layout.n_rows)
    slots = np.arange(len(rows)) - (np.cumsum(degrees) - degrees)[rows]
    table = np.zeros((layout.n_rows, layout.n_columns), np.int32)
    table[:, 0] = degrees
    table[:, 1 : 1 + layout.width] = -1
    table[rows, 1 + slots] = neighbours
    if layout.words:
        bits = (1 << (neighbours % 32)).astype(np.uint32).view(np.int32)
        np.bitwise_or.at(table, (rows, 1 + layout.width + neighbours // 32), bits)
    return table


def unpack(table: Any, layout: Layout) -> np.ndarray:
    """The (m, 2) positions of a table's ties."""
    rows = np.asarray(table)[: layout.n_nodes]
    tails = np.repeat(np.arange(len(rows)), degrees := rows[:, 0])
    slots = np.arange(len(tails)) - (np.cumsum(degrees) - degrees)[tails]
    edges = np.column_stack([tails, rows[tails, 1 + slots]])
    return edges if layout.directed else edges[edges[:, 0] < edges[:, 1]]


def widen(tables: np.ndarray, old: Layout, new: Layout) -> np.ndarray:
    """Tables with longer lists, in which every neighbour keeps its slot."""
    room = np.full((*tables.shape[:-1], new.width - old.width), -1, np.int32)
    return np.concatenate([tables[..., : 1 + old.width], room, tables[..., 1 + old.width :]], -1)
