"""Networks that are known only as counts of ties between groups."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, ModelError, some
from jaxnet.network.attributes import complete, numeric
from jaxnet.network.ids import endpoint_columns, find_column, locate, node_table, pair_ends
from jaxnet.network.network import Network
from jaxnet.network.numbers import as_numbers
from jaxnet.progress import log

# The dyads of this many people can be counted in 64 bits.
MOST_PEOPLE = 2_000_000_000


class GroupedNetwork:
    """People in groups, of whom only the number of ties within and between groups is known.

    `groups` has `id`, `size`, the attributes that a group's members share, and for an ego sample
    `egos`, the number of members whose ties were all seen. `ties` has `source`, `target` and
    `ties`. A pair of groups that it leaves out has none, and a tie between two egos counts once.
    """

    # A node for each group. Its weights are the counts, and it has loops.
    table: Network

    def __init__(self, groups: Any, ties: Any, directed: bool = False) -> None:
        if directed not in (True, False):
            raise InputError(f"directed is True or False, not {directed!r}.")
        self.table = Network(node_table(groups), np.zeros((0, 2), np.int64), directed, np.zeros(0))
        self._require_sizes()
        self.table = self.with_counts(*self._rows(ties)).table
        a, b = self.table.edge_index.T
        if (over := self.counts > (room := self.dyads_between(a, b))).any():
            k = np.argmax(over)
            raise InputError(
                f"The groups {some(self.groups.index[[a[k], b[k]]])} have {self.counts[k]:,.0f} "
                f"ties but only {room[k]:,.0f} observed dyads. Check `size` and `egos`."
            )

    @classmethod
    def of(cls, table: Network) -> GroupedNetwork:
        """From another one's `table`, unchecked."""
        made = cls.__new__(cls)
        made.table = table
        return made

    @classmethod
    def from_network(cls, net: Network, by: str, groups: Any, egos: Any = None) -> GroupedNetwork:
        """Count `net`'s ties by its column `by`, which holds ids of `groups`.

        With the ids of `egos`, only their ties count, and `net` need not have the other members.
        """
        table = node_table(groups)
        if len(net.missing):
            raise InputError("Counts between groups cannot leave out single missing dyads.")
        if net.is_second is not None:
            raise ModelError(
                "A GroupedNetwork cannot be bipartite: it would count pairs within a mode as "
                "untied dyads. Fit the network itself."
            )
        member = locate(table.index, complete(net, by, "by="), where=f"the column {by!r}")[:, 0]
        if egos is not None:
            net = net.sampled(egos, whole_population=True)
        present = np.bincount(member, minlength=len(table))
        sizes = numeric(Network(table, net.edge_index[:0], False), "size", "GroupedNetwork")
        if (over := present > sizes).any():
            raise InputError(
                f"The group {some(table.index[over])} has more nodes in the network than its "
                "`size`. Give the size of its whole population."
            )
        if net.is_ego is None and (present < sizes).any():
            raise InputError(
                "The network has fewer nodes than the groups have members. Say whose ties were "
                "all seen, with egos=."
            )
        table = table.assign(egos=np.bincount(member[net.egos], minlength=len(table)))
        nothing = pd.DataFrame({"source": [], "target": [], "ties": []})
        return cls(table, nothing, net.directed).with_counts(member[net.edge_index])

    @property
    def groups(self) -> pd.DataFrame:
        return self.table.nodes

    @property
    def ties(self) -> pd.DataFrame:
        """The counts by id: `source`, `target` and `ties`."""
        return self.table.edges.drop(columns="weight").assign(ties=self.counts.astype(np.int64))

    @property
    def counts(self) -> np.ndarray:
        assert self.table.weights is not None
        return self.table.weights

    @property
    def directed(self) -> bool:
        return self.table.directed

    @cached_property
    def sizes(self) -> np.ndarray:
        return numeric(self.table, "size", "GroupedNetwork")

    @cached_property
    def n_egos(self) -> np.ndarray:
        """The number of egos in each group."""
        if find_column("egos", self.groups.columns) is None:
            return self.sizes
        return numeric(self.table, "egos", "GroupedNetwork")

    @property
    def n_nodes(self) -> int:
        """The number of people."""
        return int(self.sizes.sum())

    @property
    def n_edges(self) -> int:
        return int(self.counts.sum())

    @property
    def n_dyads(self) -> int:
        return self.n_nodes * (self.n_nodes - 1) // (1 if self.directed else 2)

    @property
    def n_unobserved(self) -> int:
        others = self.n_nodes - int(self.n_egos.sum())
        return others * (others - 1) // (1 if self.directed else 2)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        people = f"{self.n_nodes:,} nodes in {len(self.groups):,} groups"
        return f"<GroupedNetwork: {people}, {self.n_edges:,} {kind} edges>"

    @cached_property
    def stand_ins(self) -> Network:
        """Two members of each group, with no ties: row g and row g + the number of groups."""
        rows = np.tile(np.arange(len(self.groups)), 2)
        matrices = {k: m[np.ix_(rows, rows)] for k, m in self.table.dyad_covariates.items()}
        return Network(
            self.groups.iloc[rows], self.table.edge_index[:0], self.directed, None, matrices
        )

    def dyads_between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The number of observed dyads from the groups in rows `a` to those in rows `b`."""
        sizes, egos = self.sizes, self.n_egos
        ordered = egos[a] * sizes[b] + (sizes - egos)[a] * egos[b]
        return np.where(a == b, (ordered - egos[a]) / (1 if self.directed else 2), ordered)

    def with_counts(self, index: np.ndarray, counts: Any = None) -> GroupedNetwork:
        """The same groups with other ties, given as pairs of rows that may repeat."""
        index = index if self.directed else np.sort(index, axis=1)
        keys, slot = np.unique(index @ np.array([len(self.groups), 1]), return_inverse=True)
        totals = np.bincount(slot, counts, len(keys)).astype(float)
        index = np.stack(np.divmod(keys[totals > 0], len(self.groups)), axis=1)
        return self.of(replace(self.table, edge_index=index, weights=totals[totals > 0]))

    def with_attributes(self, **columns: Any) -> GroupedNetwork:
        """Add or replace attributes of the groups, as for a `Network`."""
        groups = self.table.with_attributes(**columns).nodes
        checked = GroupedNetwork(groups, self.ties, self.directed)
        return self.of(replace(self.table, nodes=checked.groups))

    def with_dyad_covariates(self, **matrices: Any) -> GroupedNetwork:
        """Attach matrices with a row for each group. The diagonal holds within a group."""
        return self.of(self.table.with_dyad_covariates(**matrices))

    def dropna(self, *columns: str) -> GroupedNetwork:
        """Without the groups that lack one of `columns` (by default any), and their ties."""
        return self.of(self.table.dropna(*columns))

    def _require_sizes(self) -> None:
        for name, values in (("size", self.sizes), ("egos", self.n_egos)):
            if (bad := (values % 1 != 0) | (values < 0) | (values > self.sizes)).any():
                raise InputError(
                    f"The group {some(self.groups.index[bad])} has {name} {values[bad][0]:g}. "
                    "Give whole numbers, with 0 ≤ egos ≤ size."
                )
        if not 0 < self.n_nodes <= MOST_PEOPLE:
            raise InputError(
                f"The groups have {self.n_nodes:,} members; the limits are 1 and {MOST_PEOPLE:,}."
            )

    def _rows(self, ties: Any) -> tuple[np.ndarray, np.ndarray]:
        ties = pd.DataFrame(ties) if isinstance(ties, dict) else ties
        columns = getattr(ties, "columns", ())
        column, ends = find_column("ties", columns), endpoint_columns(columns)
        if column is None or ends is None:
            raise InputError(
                "The counts are a table with the columns 'source', 'target' and 'ties', "
                f"but got {some(columns, 12) or type(ties).__name__}."
            )
        index = locate(self.groups.index, *pair_ends(ties[list(ends)]), where="the counts")
        counts = as_numbers(ties[column])[0]
        if (bad := ~((counts >= 0) & (counts == np.round(counts)) & np.isfinite(counts))).any():
            raise InputError(
                f"Row {np.argmax(bad) + 1:,} of the counts has {some(ties[column][bad][:1])} ties. "
                "Give a whole number from 0 up."
            )
        return (index, counts) if self.directed else self._one_way(index, counts)

    def _one_way(self, index: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A symmetric table states each count twice. Any other has separate ties on each side."""
        halves = index[:, 0] < index[:, 1], index[:, 0] > index[:, 1]
        upper, lower = (self.with_counts(index[half], counts[half]) for half in halves)
        if upper.n_edges and upper.ties.equals(lower.ties):
            log.warning("The counts are symmetric, so each pair of groups was counted once.")
            return index[~halves[1]], counts[~halves[1]]
        if both := len(upper.ties.merge(lower.ties, on=["source", "target"])):
            log.warning("Added the counts of %s pair(s) of groups listed both ways.", f"{both:,}")
        return index, counts


Data = Network | GroupedNetwork


def nodes_of(net: Data) -> Network:
    """The network on which a model's terms and distances are built."""
    return net.stand_ins if isinstance(net, GroupedNetwork) else net


def table_of(net: Data) -> Network:
    """The network whose nodes have the ids that the user knows."""
    return net.table if isinstance(net, GroupedNetwork) else net
