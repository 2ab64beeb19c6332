"""The Network: a node table and a sorted list of ties."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
lazy import networkx as nx
lazy from scipy.sparse import csr_array

from jaxnet.errors import InputError, alternatives, some
from jaxnet.network import convert, modes
from jaxnet.network.egos import require_population
from jaxnet.network.ids import find_column, locate, pair_ends
from jaxnet.network.ties import Ties


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A graph without loops or repeated ties, in memory proportional to nodes plus ties.

    Build one with `jn.read` or a `from_` method. Methods return new networks.

    `edge_index` holds row positions in `nodes`, sorted, with the smaller one first if the network
    is undirected. So does `missing`, the listed dyads that were not observed. Where `is_ego` is
    given, dyads with no ego at either end were not observed either. In a bipartite network,
    `is_second` marks the second mode, and two nodes of one mode make no dyad.
    """

    nodes: pd.DataFrame
    edge_index: np.ndarray
    directed: bool
    weights: np.ndarray | None = None
    dyad_covariates: Mapping[str, Any] = field(default_factory=dict)
    missing: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    is_ego: np.ndarray | None = None
    is_second: np.ndarray | None = None

    @classmethod
    def from_edges(cls, pairs: Any, nodes: Any = None, directed: bool | None = False) -> Network:
        """From (m, 2) ids or a DataFrame. `nodes` is a table with `id`, a list of ids or a count.

        Without `nodes` the network has only the nodes that `pairs` names, and so no isolates.
        """
        return cls.assemble(*convert.from_edges(pairs, nodes, directed))

    @classmethod
    def from_adjacency(
        cls, matrix: Any, nodes: Any = None, directed: bool | None = None
    ) -> Network:
        """From a dense, sparse or labelled square matrix; undirected by default if symmetric."""
        return cls.assemble(*convert.from_adjacency(matrix, nodes, directed))

    @classmethod
    def from_networkx(cls, graph: Any) -> Network:
        """From a networkx graph, with its node attributes and the edges' `weight`."""
        return cls.assemble(*convert.from_networkx(graph))

    @classmethod
    def from_igraph(cls, graph: Any) -> Network:
        """From an igraph graph. The ids are the vertices' `name`, if each has its own."""
        return cls.assemble(*convert.from_igraph(graph))

    @classmethod
    def assemble(cls, nodes: pd.DataFrame, ties: Ties) -> Network:
        """From a checked node table and its simple ties."""
        return cls(nodes, ties.edge_index, ties.directed, ties.weights)

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_edges(self) -> int:
        return len(self.edge_index)

    @property
    def n_dyads(self) -> int:
        """The number of possible ties."""
        return self._dyads_among(self.n_nodes, self.is_second)

    @property
    def egos(self) -> np.ndarray:
        """Whether each node is an ego. They all are, unless the network was `sampled`."""
        return np.ones(self.n_nodes, bool) if self.is_ego is None else self.is_ego

    @property
    def n_unobserved(self) -> int:
        """The number of dyads that are not known to be tied or untied."""
        if self.is_ego is None:
            return len(self.missing)
        others = ~self.is_ego
        is_second = None if self.is_second is None else self.is_second & others
        return len(self.missing) + self._dyads_among(int(others.sum()), is_second)

    @property
    def edges(self) -> pd.DataFrame:
        """The ties by id: `source`, `target`, and `weight` if they have values."""
        ends = self.edge_index
        if self.is_second is not None:  # Sources are the first mode.
            ends = np.where(self.is_second[ends[:, :1]], ends[:, ::-1], ends)
        source, target = (self.nodes.index.take(end) for end in ends.T)
        table = pd.DataFrame({"source": source, "target": target})
        return table if self.weights is None else table.assign(weight=self.weights)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        kind = kind if self.is_second is None else "bipartite"
        columns = f"; attributes {some(self.nodes.columns, 12)}" if self.nodes.columns.size else ""
        return f"<Network: {self.n_nodes:,} nodes, {self.n_edges:,} {kind} edges{columns}>"

    def attribute(self, name: str, user: str) -> pd.Series:
        """A column of the node table. `user` is who asks, for the error."""
        column = find_column(name, self.nodes.columns)
        if column is not None:
            values = self.nodes[column]
            # Two blanks must never count as a match.
            return (
                values if pd.api.types.is_numeric_dtype(values) else values.mask(values.isin([""]))
            )
        if name == "id":
            return self.nodes.index.to_series()
        advice = alternatives(name, self.nodes.columns)
        if self.nodes.columns.empty:
            advice = "The nodes have no attributes: give a node table with nodes= (--nodes)."
        raise InputError(f"{user}: the node table has no column {name!r}. {advice}")

    def with_attributes(self, **columns: Any) -> Network:
        """Add or replace attributes. A Series or dict is joined by id, anything else by row."""
        nodes = self.nodes.copy(deep=False)
        for name, values in columns.items():
            if isinstance(values, Mapping | pd.Series):
                values = pd.Series(values)
                locate(self.nodes.index, values.index, where=f"attribute {name!r}")
            elif hasattr(values, "__array__") and not hasattr(values, "isna"):
                values = np.asarray(values)
            try:
                nodes[name] = values
            except ValueError as error:
                raise InputError(f"Attribute {name!r} needs one value a node: {error}") from None
        return replace(self, nodes=nodes)

    def with_dyad_covariates(self, **matrices: Any) -> Network:
        """Attach n × n matrices for `edgecov`. A DataFrame or Network is joined by id."""
        aligned = {}
        for name, matrix in matrices.items():
            where = f"dyad covariate {name!r}"
            if isinstance(matrix, Network):
                rows = locate(matrix.nodes.index, self.nodes.index, where=where)[:, 0]
                matrix = matrix.adjacency(weighted=True)[rows][:, rows]
            aligned[name] = convert.square_matrix(matrix, self.nodes.index, where)
        return replace(self, dyad_covariates={**self.dyad_covariates, **aligned})

    def with_ties(self, edge_index: np.ndarray) -> Network:
        """The same nodes with other ties, given as pairs of row positions that may repeat."""
        source, target = np.asarray(edge_index, dtype=np.int64).reshape(-1, 2).T
        if not self.directed:
            source, target = np.minimum(source, target), np.maximum(source, target)
        keys = np.sort(source * self.n_nodes + target)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        index = np.stack(np.divmod(keys, max(self.n_nodes, 1)), axis=1)
        return replace(self, edge_index=index, weights=None, missing=index[:0], is_ego=None)

    def bipartite(self, by: str | None = None) -> Network:
        """The same network, undirected, with dyads only between two modes of nodes.

        The column `by` has two values, of which the earlier marks the first mode. Without it, the
        sources of a directed network are the first mode and its targets the second.
        """
        ids = self.nodes.index
        if by is None:
            is_second = modes.by_direction(ids, self.edge_index, self.directed)
        else:
            is_second = modes.by_column(self.attribute(by, "bipartite"))
        modes.require_across(ids, is_second, self.edge_index)
        if self.directed and len(np.unique(is_second[self.edge_index[:, 0]])) > 1:
            raise InputError(
                "A bipartite network is undirected, but these ties run both ways between the "
                "modes. Read it with directed=False (--undirected)."
            )
        ties = np.sort(self.edge_index, axis=1)
        order = np.lexsort(ties.T[::-1])
        weights = None if self.weights is None else self.weights[order]
        net = replace(
            self, edge_index=ties[order], weights=weights, directed=False, is_second=is_second
        )
        if by is None and "mode" not in self.nodes:  # So that a file keeps them.
            net = net.with_attributes(mode=is_second + 1)
        return net.observing(np.sort(self.missing, axis=1), self.is_ego)

    def crosses(self, pairs: np.ndarray) -> np.ndarray:
        """Whether each of (k, 2) row positions has a node of each mode, if there are modes."""
        if self.is_second is None:
            return np.ones(len(pairs), bool)
        return np.not_equal(*self.is_second[pairs].T)

    def with_missing(self, pairs: Any) -> Network:
        """The same network, except that these (k, 2) ids are not known to be tied or untied."""
        index = locate(self.nodes.index, *pair_ends(pairs), where="the missing dyads")
        listed = np.concatenate([self.missing, index[index[:, 0] != index[:, 1]]])
        return self.observing(self.with_ties(listed).edge_index, self.is_ego)

    def sampled(self, egos: Any, whole_population: bool = False) -> Network:
        """The same network, except that only dyads with one of the ids `egos` are observed.

        The nodes must be the whole population. Unless `whole_population` vouches for that, a
        network that looks like the egos and their alters alone is refused.
        """
        if np.shape(egos) == (self.n_nodes,) and self.n_nodes > 2 and {*egos} <= {0, 1}:
            raise InputError(
                "sampled takes the egos' ids, not a flag for each node. From a column of 0 and 1, "
                "take net.nodes.index[flags == 1]."
            )
        is_ego = np.zeros(self.n_nodes, bool)
        is_ego[locate(self.nodes.index, egos, where="the egos")] = True
        if not whole_population:
            require_population(self.edge_index, is_ego)
        return self.observing(self.missing, is_ego & self.egos)

    def subgraph(self, ids: Any) -> Network:
        """The nodes `ids`, in the node table's order, and the ties among them."""
        kept = np.zeros(self.n_nodes, bool)
        kept[locate(self.nodes.index, ids, where="subgraph")] = True
        return self._keeping(kept)

    def dropna(self, *columns: str) -> Network:
        """Without the nodes that lack one of `columns` (by default any), and their ties."""
        kept = np.ones(self.n_nodes, bool)
        for name in np.ravel(columns).tolist() or self.nodes.columns:
            kept &= self.attribute(name, "dropna").notna().to_numpy()
        return self._keeping(kept)

    def adjacency(self, weighted: bool = False) -> Any:
        """The adjacency matrix as a SciPy sparse array, in the node table's order."""
        values = self.weights if weighted and self.weights is not None else np.ones(self.n_edges)
        matrix = csr_array((values, tuple(self.edge_index.T)), shape=(self.n_nodes,) * 2)
        return matrix if self.directed else matrix + matrix.T

    def to_networkx(self) -> Any:
        """A networkx graph with the node attributes and the edges' `weight`."""
        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from(self.nodes.index.tolist())
        for name, values in self.nodes.items():
            nx.set_node_attributes(graph, values.dropna().to_dict(), name)
        add = graph.add_edges_from if self.weights is None else graph.add_weighted_edges_from
        add(self.edges.itertuples(index=False, name=None))
        return graph

    def to_igraph(self) -> Any:
        """An igraph graph with the ids as `name`, the node attributes and the edges' `weight`."""
        return convert.to_igraph(self.nodes, Ties(self.edge_index, self.weights, self.directed))

    def observing(self, missing: np.ndarray, is_ego: np.ndarray | None) -> Network:
        """With these fields, and without the ties that they leave unobserved."""
        key = np.array([self.n_nodes, 1])
        missing = np.unique(missing[self.crosses(missing)], axis=0)
        seen = np.ones(self.n_edges, bool)
        if len(missing):
            seen = ~np.isin(self.edge_index @ key, missing @ key)
        if is_ego is not None:
            seen &= np.logical_or(*is_ego[self.edge_index].T)
            missing = missing[is_ego[missing].any(axis=1)]
        weights = None if self.weights is None else self.weights[seen]
        ties = self.edge_index.compress(seen, axis=0)
        return replace(self, edge_index=ties, weights=weights, missing=missing, is_ego=is_ego)

    def _dyads_among(self, n: int, is_second: np.ndarray | None) -> int:
        if is_second is None:
            return n * (n - 1) // (1 if self.directed else 2)
        second = int(np.count_nonzero(is_second))
        return (n - second) * second

    def _keeping(self, kept: np.ndarray) -> Network:
        survives = kept[self.edge_index].all(axis=1)
        rows = np.flatnonzero(kept)
        return replace(
            self,
            nodes=self.nodes.iloc[rows],
            edge_index=(np.cumsum(kept) - 1)[self.edge_index[survives]],
            weights=None if self.weights is None else self.weights[survives],
            missing=(np.cumsum(kept) - 1)[self.missing[kept[self.missing].all(axis=1)]],
            is_ego=None if self.is_ego is None else self.is_ego[rows],
            is_second=None if self.is_second is None else self.is_second[rows],
            dyad_covariates={k: m[np.ix_(rows, rows)] for k, m in self.dyad_covariates.items()},
        )
