import tracemalloc
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import jaxnet as jn


def degrees(net):
    return np.bincount(net.edge_index.ravel(), minlength=net.n_nodes)


def assert_simple(net):
    assert np.array_equal(net.with_ties(net.edge_index).edge_index, net.edge_index)
    assert (net.edge_index[:, 0] != net.edge_index[:, 1]).all()


def test_a_sparse_million_takes_little_memory():
    """Row 9 of the pitfalls."""
    people = jn.Network.from_edges([], nodes=10**6)
    for draw in (
        lambda: jn.erdos_renyi(10**6, 2e-6, seed=0),
        lambda: jn.simulate(jn.BlockModel(1, False), people, [2e-6], seed=0)[0],
    ):
        tracemalloc.start()
        net = draw()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert net.n_edges == pytest.approx(10**6, abs=4000)
        assert net.edge_index.max() > 999_000
        assert peak < 250e6
    with pytest.raises(jn.InputError, match=r"[\d,.]+ GB"):
        jn.erdos_renyi(10**6, 0.5)


@pytest.mark.parametrize(("n", "m", "directed"), [(4, 2, False), (4, 4, False), (3, 2, True)])
def test_every_graph_of_m_ties_is_as_likely(n, m, directed):
    drawn = (jn.erdos_renyi(n, m=m, seed=seed, directed=directed) for seed in range(600))
    counts = Counter(net.edge_index.tobytes() for net in drawn)
    assert len(counts) == 15
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_erdos_renyi_degrees_are_binomial():
    found = degrees(jn.erdos_renyi(50_000, 1e-4, seed=0))
    expected = stats.binom.pmf(np.arange(12), 49_999, 1e-4)
    np.testing.assert_allclose(np.bincount(found)[:12] / 50_000, expected, atol=0.005)


@pytest.mark.parametrize("k", [4, 10])
def test_the_ring_lattice_and_its_rewiring(k):
    lattice = 3 * (k - 2) / (4 * (k - 1))
    ring = jn.describe(jn.watts_strogatz(201, k, 0))
    assert ring.clustering == pytest.approx(lattice)
    assert ring.path_length == pytest.approx(np.ceil(np.arange(1, 101) / (k / 2)).mean())
    intact = 10_000 * k * (k - 1) / 6 * lattice * 0.8**3
    net = jn.watts_strogatz(10_000, k, 0.2, seed=0)
    assert jn.describe(net, sources=2).triangles == pytest.approx(intact, rel=0.04)
    assert degrees(net).var() == pytest.approx(k / 2 * 0.2 * (2 - 0.2), rel=0.06)


@pytest.mark.parametrize("m", [1, 3])
def test_preferential_attachment_has_its_degree_law(m):
    k = np.arange(m, m + 15)
    shares = np.bincount(degrees(jn.barabasi_albert(200_000, m, seed=0)))[k] / 200_000
    np.testing.assert_allclose(
        shares, 2 * m * (m + 1) / (k * (k + 1) * (k + 2)), rtol=0.15, atol=1e-4
    )
    assert shares[0] == pytest.approx(2 / (m + 2), abs=0.004)


def test_the_first_nodes_gain_as_in_networkx():
    ours = [degrees(jn.barabasi_albert(60, 2, seed)) for seed in range(300)]
    theirs = [[d for _, d in nx.barabasi_albert_graph(60, 2, seed).degree] for seed in range(300)]
    assert stats.ttest_ind(np.array(ours)[:, :20], np.array(theirs)[:, :20]).pvalue.min() > 1e-3


@pytest.mark.parametrize("directed", [False, True])
def test_block_graphs_have_their_densities(directed):
    p = np.array([[0.9, 0.3, 0], [0.3 + 0.4 * directed, 0.01, 1], [0, 1, 0.45]])
    net = jn.block_graph([200, 500, 100], p, 0, directed=directed)
    member, sizes = np.eye(3)[net.nodes.block], np.array([200, 500, 100])
    dyads = np.outer(sizes, sizes) - np.diag(sizes)
    assert (
        abs(member.T @ net.adjacency() @ member / dyads - p) <= 5 * np.sqrt(p * (1 - p) / dyads)
    ).all()
    assert_simple(net)


@settings(max_examples=60)
@given(n=st.integers(2, 25), p=st.floats(0, 1), seed=st.integers(0, 999), directed=st.booleans())
def test_generators_give_simple_graphs_of_the_right_size(n, p, seed, directed):
    net, k, m = jn.erdos_renyi(n, p, seed, directed=directed), seed % n // 2 * 2, seed % (n - 1) + 1
    ring, grown = jn.watts_strogatz(n, k, p, seed), jn.barabasi_albert(n, m, seed)
    assert (ring.n_edges, grown.n_edges) == (n * k // 2, m * (n - m))
    sent, received = (net.adjacency().sum(axis=side) for side in (1, 0))
    matched = jn.configuration_model(sent, seed, in_degrees=received if directed else None)
    assert np.array_equal(matched.adjacency().sum(axis=1), sent)
    assert np.array_equal(matched.adjacency().sum(axis=0), received)
    for each in (net, ring, grown, matched):
        assert_simple(each)
    assert np.array_equal(jn.erdos_renyi(n, p, seed, directed=directed).edge_index, net.edge_index)


def test_the_configuration_model_keeps_hubs_and_refuses_the_impossible():
    wanted = degrees(jn.barabasi_albert(20_000, 2, seed=0))
    assert np.array_equal(degrees(jn.configuration_model(wanted, 0)), wanted)
    erased = degrees(jn.configuration_model(wanted, 0, exact=False))
    assert (erased <= wanted).all()
    assert erased.sum() > 0.99 * wanted.sum()
    for sequence in 2 * np.random.default_rng(0).integers(4, size=(40, 7)):
        if nx.is_graphical(sequence.tolist()):
            assert np.array_equal(degrees(jn.configuration_model(sequence, 0)), sequence)
        else:
            with pytest.raises(jn.InputError, match="No network has these degrees"):
                jn.configuration_model(sequence, 0)


def test_the_bernoulli_estimate_pools_observed_dyads():
    nets = [jn.erdos_renyi(20, 0.2, 0), jn.erdos_renyi(30, 0.2, 1).sampled(range(10))]
    found = jn.tie_probability(nets, level=0.9)
    test = stats.binomtest(sum(net.n_edges for net in nets), 190 + 435 - 190)
    assert found[["p", "low", "high"]].tolist() == pytest.approx(
        [test.statistic, *test.proportion_ci(0.9)]
    )
    assert jn.tie_probability(jn.erdos_renyi(5, 0)).high == pytest.approx(1 - 0.025**0.1)


@pytest.mark.parametrize(
    ("draw", "text"),
    [
        (lambda: jn.erdos_renyi(10), "either p"),
        (lambda: jn.erdos_renyi(10, 1.5), "probability"),
        (lambda: jn.erdos_renyi(10, float("nan")), "probability"),
        (lambda: jn.erdos_renyi(10, m=46), "0 to 45"),
        (lambda: jn.erdos_renyi(-1, 0.5), "number of nodes"),
        (lambda: jn.watts_strogatz(10, 3, 0.1), "even"),
        (lambda: jn.barabasi_albert(5, 5), "1 to 4"),
        (lambda: jn.block_graph([2, 2], [[0, 1], [0, 0]]), "symmetric"),
        (lambda: jn.block_graph([2, 2], [[0.5]]), "2 blocks"),
        (lambda: jn.block_graph([[1], [2, 3]], 0.5), "sizes"),
        (lambda: jn.configuration_model([[1], [1, 2]]), "whole number"),
        (lambda: jn.configuration_model([1, 1, 1]), "odd sum"),
        (lambda: jn.configuration_model([2, 0, 0], in_degrees=[2, 0, 0]), "exact=False"),
    ],
)
def test_refusals_name_the_cause(draw, text):
    with pytest.raises(jn.InputError, match=text):
        draw()
