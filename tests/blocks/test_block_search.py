import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.special import xlogy

import jaxnet as jn
from jaxnet.models.blocks.search.graph import Graph
from jaxnet.models.blocks.search.partition import Partition
from scripts.benchmarks.simulated import planted
from tests.blocks import naive
from tests.data import needs_data, real_network, reference
from tests.models import two_towns

REAL = [
    r for r in reference("blocks.json", []) if r["fixed_blocks"] and "planted" not in r["network"]
]


def labels_of(net, blocks=None, corrected=True, seed=0):
    return jn.fit(jn.BlockModel(blocks, corrected), net, seed=seed).labels


def dense_objective(net, graph, labels, corrected):
    rows = np.ix_(graph.rows, graph.rows)
    y, seen, member = net.adjacency().toarray()[rows], naive.observed(net), np.eye(3)[labels]
    weights = seen[rows]
    if corrected:
        weights = (seen | np.diag(net.egos))[rows] * np.outer(
            *(own[:, 0] for own in graph.weights.factors)
        )
    ties, exposure = member.T @ y @ member, member.T @ weights @ member
    untied = 0 if corrected else xlogy(exposure - ties, 1 - ties / exposure)
    return (xlogy(ties, ties / exposure) + untied).sum() / (2 - net.directed)


@pytest.mark.parametrize(
    ("directed", "hidden", "corrected"), [*itertools.product([False, True], repeat=3)]
)
def test_moves_and_merges_gain_what_they_promise(directed, hidden, corrected):
    net, rng = naive.uneven(30, directed, hidden), np.random.default_rng(0)
    graph = Graph.of(net, corrected)
    partition = Partition(graph, rng.integers(3, size=graph.n_nodes), False)
    for node in rng.permutation(graph.n_nodes)[:8, None]:
        before, new = partition.value, (partition.labels[node] + 1) % 3
        [gain] = partition.gains(node, new)
        partition.move(node, new)
        assert partition.value == pytest.approx(before + gain)
        assert partition.value == pytest.approx(
            dense_objective(net, graph, partition.labels, corrected)
        )
    merged = Partition(graph, partition.labels % 2, False)
    [gain] = partition.tables.merge_gains(np.array([2]), np.array([0]))
    assert merged.value == pytest.approx(partition.value + gain)


@pytest.mark.parametrize("seed", range(5))
def test_the_best_of_all_partitions_is_found(seed):
    net = jn.erdos_renyi(11, m=22, seed=seed)
    best = max(naive.profile(net, (0, *rest)) for rest in itertools.product([0, 1], repeat=10))
    assert naive.profile(net, labels_of(net, 2)) == pytest.approx(best)


@pytest.mark.parametrize("blocks", [10, None])
def test_planted_blocks_are_found(blocks):
    net = planted(10_000)
    labels = labels_of(net, blocks)
    assert labels.nunique() == 10
    assert naive.nmi(labels, net.nodes.block) > 0.99
    assert naive.profile(net, labels) >= naive.profile(net, net.nodes.block)


def test_faint_blocks_are_counted():
    net = planted(4000, within=2.6, between=2)
    labels = labels_of(net)
    assert labels.nunique() == 10
    assert naive.nmi(labels, net.nodes.block) > 0.75


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "directed"), [(30, 0.3, False), (1000, 0.01, False), (500, 0.004, True)]
)
def test_a_random_graph_has_one_block(n, p, directed, corrected):
    assert labels_of(jn.erdos_renyi(n, p, 0, directed=directed), None, corrected).nunique() == 1


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize(
    ("p", "directed"),
    [(0.2 - 0.195 * np.eye(3), False), (0.01 + 0.15 * np.roll(np.eye(3), 1, axis=0), True)],
    ids=["disassortative", "cycle"],
)
def test_blocks_need_not_be_communities(p, directed, hidden, corrected):
    net = jn.block_graph([150, 100, 120], p, 0, directed=directed)
    net = naive.partly_observed(net, np.random.default_rng(0)) if hidden else net
    assert naive.nmi(labels_of(net, None, corrected), net.nodes.block) > 0.95


def test_degree_correction_tells_communities_from_hubs():
    net = jn.block_graph([30, 270], [[0.6, 0.12], [0.12, 0.024]], 0)
    assert naive.nmi(labels_of(net, None, corrected=False), net.nodes.block) > 0.95
    assert labels_of(net).nunique() == 1


@pytest.mark.parametrize(
    "model", [jn.BlockModel(2), jn.BlockModel(2, False), jn.MixedMembership(2)]
)
def test_labels_do_not_switch_between_seeds(model):
    """Row 13 of the pitfalls."""
    cliques = [pair for nodes in ("abcde", "vwxyz") for pair in itertools.combinations(nodes, 2)]
    net = jn.Network.from_edges([*cliques, ("e", "v")])
    for seed in range(4):
        fit = jn.fit(model, net, seed=seed)
        groups = fit.labels.groupby(fit.labels).groups.values()
        assert sorted("".join(sorted(ids)) for ids in groups) == ["abcde", "vwxyz"]
        assert fit.memberships.max(axis=1).min() > (0.7 if model.kind != "blocks" else 0.99)


def test_the_order_of_the_rows_makes_no_difference():
    net = jn.erdos_renyi(80, 0.1, 0)  # With no real blocks, every start ends somewhere else.
    shuffled = jn.Network.from_edges(net.edges, np.random.default_rng(0).permutation(80))
    assert labels_of(shuffled, 4).sort_index().tolist() == labels_of(net, 4).tolist()


def test_memberships_are_the_odds_of_moving_one_node():
    net = jn.block_graph([20, 20], [[0.3, 0.1], [0.1, 0.3]], 0)
    fit = jn.fit(jn.BlockModel(2, False), net, seed=0)
    for node in range(0, 40, 5):
        moved = fit.labels.mask(fit.labels.index == node, 1 - fit.labels)
        other = jn.fit(jn.BlockModel("moved", False), net.with_attributes(moved=moved))
        share = 1 / (1 + np.exp(other.loglik - fit.loglik))
        assert fit.memberships.loc[node, fit.labels[node]] == pytest.approx(share, abs=1e-4)


@needs_data
@pytest.mark.parametrize("record", REAL, ids=lambda record: record["network"])
def test_real_networks_fit_as_well_as_by_graph_tool(record):
    net = real_network(record["network"], directed=False)
    if "largest connected" in record["preparation"]:
        component = connected_components(net.adjacency())[1]
        net = net.subgraph(net.nodes.index[component == np.bincount(component).argmax()])
    labels = labels_of(net, record["fixed_blocks"])
    assert (net.n_edges, labels.nunique()) == (record["edges"], record["fixed_blocks"])
    assert naive.profile(net, labels) >= max(run["profile_loglik"] for run in record["runs"])


@needs_data
def test_football_has_about_as_many_blocks_as_conferences():
    assert 10 <= labels_of(real_network("football", directed=False)).nunique() <= 12


def test_a_small_network_is_not_left_in_blocks_of_one_node():
    for seed in range(6):
        labels = jn.fit(jn.BlockModel(), two_towns(), seed=seed).labels
        assert labels.nunique() == 2
        assert labels[:16].nunique() == labels[16:].nunique() == 1
