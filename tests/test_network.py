import jax.numpy as jnp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import jaxnet as jn


def pairs(net):
    return sorted(map(tuple, net.edges[["source", "target"]].to_numpy().tolist()))


def test_nodes_are_joined_by_id_and_keep_their_order():
    table = pd.DataFrame({"id": list("dacb"), "group": list("yxyx")})
    net = jn.Network.from_edges([("a", "b"), ("b", "c"), ("c", "d")], nodes=table)
    assert list(net.nodes.index) == list("dacb")
    assert jn.statistics("nodematch('group')", net).item() == 2


def test_a_count_keeps_isolates_and_dyads_do_not_overflow():
    ring = np.stack([np.arange(70_000), (np.arange(70_000) + 1) % 70_000], axis=1)
    net = jn.Network.from_edges(ring.astype(np.int32), nodes=70_005)
    assert (net.n_nodes, net.n_edges, net.n_dyads) == (70_005, 70_000, 70_005 * 70_004 // 2)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("form", [np.asarray, jnp.asarray, scipy.sparse.csr_array, pd.DataFrame])
def test_matrices_round_trip(form, directed):
    matrix = nx.to_numpy_array(nx.gnp_random_graph(12, 0.3, seed=1, directed=directed))
    net = jn.Network.from_adjacency(form(matrix))
    assert net.directed == directed
    assert net.weights is None
    np.testing.assert_array_equal(net.adjacency().toarray(), matrix)


def test_a_labelled_matrix_is_joined_by_its_labels():
    matrix = pd.DataFrame([[2, 0, 0], [0, 0, 5], [0, 0, 0]], list("abc"), list("bac"))
    net = jn.Network.from_adjacency(matrix)
    assert net.edges.to_numpy().tolist() == [["a", "b", 2], ["b", "c", 5]]


@pytest.mark.parametrize("graph", [nx.karate_club_graph(), nx.grid_2d_graph(3, 4), nx.gn_graph(9)])
def test_networkx_round_trip(graph):
    back = jn.Network.from_networkx(graph).to_networkx()
    assert dict(back.nodes(data=True)) == dict(graph.nodes(data=True))
    assert nx.utils.edges_equal(back.edges(data=True), graph.edges(data=True))
    assert back.is_directed() == graph.is_directed()


def test_weights_stated_both_ways_count_once_and_flows_add():
    def weight(*weights):
        edges = pd.DataFrame({"source": [0, 1], "target": [1, 0], "weight": weights})
        return jn.Network.from_edges(edges).weights.item()

    assert (weight(3, 3), weight(3, 4), weight(0, 4)) == (3, 7, 4)


def test_subgraph_and_dropna_cut_ties_and_covariates():
    table = pd.DataFrame({"id": list("abcd"), "x": [1, None, 3, 4]})
    cost = np.add.outer(np.arange(4), np.arange(4))
    net = jn.Network.from_edges([("a", "b"), ("c", "d")], table).with_dyad_covariates(cost=cost)
    for smaller in (net.dropna("x"), net.subgraph(["d", "a", "c"])):
        assert list(smaller.nodes.index) == list("acd")
        assert pairs(smaller) == [("c", "d")]
        assert jn.statistics("edgecov('cost')", smaller).item() == pytest.approx(5)


def test_with_attributes_joins_by_id_and_leaves_the_original():
    net = jn.Network.from_edges([("a", "b")])
    assert net.with_attributes(x=pd.Series({"b": 2, "a": 1})).nodes.x.tolist() == [1, 2]
    assert net.nodes.columns.empty


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: jn.Network.from_edges([("a", "z")], ["a", "b"]), "Unknown id.*'z'"),
        (lambda: jn.Network.from_edges([(1, 2)], ["1", "2"]), "numbers never match text"),
        (lambda: jn.Network.from_edges([(1, 2)], [1, 2, 1]), "repeats the id 1"),
        (lambda: jn.Network.from_edges([(1, None)]), "lacks an id"),
        (lambda: jn.Network.from_edges(np.zeros((2, 3))), r"shape \(k, 2\)"),
        (lambda: jn.Network.from_edges([(0, 1)], pd.DataFrame({"x": [1, 2]})), "called 'id'"),
        (lambda: jn.Network.from_adjacency(np.zeros((2, 3))), "shape"),
        (lambda: jn.Network.from_adjacency([[0, np.nan], [1, 0]]), r"\(0, 1\)"),
        (lambda: jn.Network.from_edges([(0, 1)]).with_attributes(x=[1]), "one value a node"),
        (lambda: jn.Network.from_edges([(0, 1)]).dropna("x"), "no column 'x'"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(jn.InputError, match=message):
        build()
