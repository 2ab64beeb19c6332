import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.graphs.tails import degree_tail

GRAPHS = {
    "karate": nx.relabel_nodes(nx.Graph(nx.karate_club_graph().edges), "n{}".format),
    "disconnected": nx.gnm_random_graph(150, 170, seed=0),
    "directed": nx.gnm_random_graph(70, 600, seed=0, directed=True),
    "directed and disconnected": nx.gnm_random_graph(90, 150, seed=0, directed=True),
    "long": nx.lollipop_graph(5, 180),
    "star": nx.star_graph(9),
}
every_graph = pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)


@every_graph
def test_statistics_equal_networkx(graph):
    found, plain = jn.describe(jn.Network.from_networkx(graph)), graph.to_undirected()
    steps = [d for _, row in nx.shortest_path_length(graph) for d in row.values() if d]
    expected = {
        "density": nx.density(graph),
        "components": nx.number_connected_components(plain),
        "largest_component": max(map(len, nx.connected_components(plain))),
        "isolates": nx.number_of_isolates(graph),
        "triangles": sum(nx.triangles(plain).values()) / 3,
        "transitivity": nx.transitivity(graph),
        "clustering": nx.average_clustering(graph),
        "assortativity": nx.degree_assortativity_coefficient(graph),
        "reciprocity": nx.reciprocity(graph.to_directed()),
        "path_length": np.mean(steps),
        "path_length_error": 0,
        "diameter": max(steps),
    }
    if graph.is_directed():
        expected["strong_components"] = nx.number_strongly_connected_components(graph)
        expected["max_in_degree"] = max(dict(graph.in_degree).values())
    assert found[list(expected)].to_dict() == pytest.approx(expected)


@every_graph
def test_centralities_equal_networkx(graph):
    net = jn.Network.from_networkx(graph)
    for found, expected in [
        (jn.betweenness(net), nx.betweenness_centrality(graph, normalized=False)),
        (jn.closeness(net), nx.closeness_centrality(graph)),
        (jn.pagerank(net), nx.pagerank(graph, tol=1e-13, max_iter=1000)),
        (jn.eigenvector_centrality(net), nx.eigenvector_centrality(graph, 10_000, 1e-13)),
    ]:
        assert found.to_dict() == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("directed", [False, True])
def test_sampled_paths_have_honest_errors(directed):
    net = jn.erdos_renyi(400, m=1600, seed=0, directed=directed)
    for measure in (jn.betweenness, jn.closeness):
        sampled = measure(net, sources=200, error=True).nlargest(100, measure.__name__)
        z = (sampled.iloc[:, 0] - measure(net)).dropna() / sampled.error
        assert 0.6 < np.sqrt((z**2).mean()) < 1.4
    exact = jn.describe(net).path_length
    runs = pd.DataFrame(jn.describe(net, sources=30, seed=seed) for seed in range(12))
    assert 0.5 < np.sqrt((((runs.path_length - exact) / runs.path_length_error) ** 2).mean()) < 1.7


@pytest.mark.parametrize("directed", [False, True])
def test_a_random_graph_is_like_its_random_column(directed):
    found = jn.describe(jn.erdos_renyi(600, 0.03, 5, directed=directed))
    for name in ("triangles", "transitivity", "clustering", "path_length", "reciprocity"):
        assert found[name] == pytest.approx(found[f"{name}_random"], rel=0.12)
    assert found.small_world == pytest.approx(1, abs=0.1)


def test_the_tail_fit_tells_a_power_law_from_a_lognormal():
    rng = np.random.default_rng(0)
    degrees = rng.zipf(2.5, 50_000)
    found = degree_tail(degrees)
    least = found["power_law_min_degree"]
    tail = degrees[degrees >= least]
    best = optimize.minimize_scalar(
        lambda a: len(tail) * stats.zipf.logsf(least - 1, a) - stats.zipf.logpmf(tail, a).sum(),
        bounds=(2, 3),
    )
    assert found["power_law_exponent"] == pytest.approx(best.x, abs=1e-4)
    assert abs(best.x - 2.5) < 3 * found["power_law_exponent_error"] < 0.1
    assert found["power_law_vs_lognormal"] > -2
    found = degree_tail(rng.lognormal(2, 0.7, 200_000).round().astype(int))
    assert found["power_law_vs_lognormal"] < 0


@pytest.mark.parametrize(
    ("net", "expected"),
    [
        (
            jn.erdos_renyi(1000, 0.01, 0),
            {"random": True, "small_world": False, "scale_free": False},
        ),
        (jn.erdos_renyi(300, 0.01, 0, directed=True), {"random": True, "communities": False}),
        (jn.watts_strogatz(300, 10, 0.1, 0), {"random": False, "small_world": True}),
        (jn.watts_strogatz(300, 10, 0), {"small_world": False, "scale_free": False}),
        (jn.barabasi_albert(5000, 2, 0), {"scale_free": True, "communities": False}),
        (jn.block_graph([99] * 3, 0.01 + 0.1 * np.eye(3), 0), {"communities": True}),
        (
            jn.block_graph([99] * 2, 0.1 - 0.1 * np.eye(2), 0),
            {"communities": False, "random": False},
        ),
    ],
)
def test_each_kind_of_graph_is_recognised(net, expected):
    answers = jn.portrait(net).answers
    assert {name: answers[name][0] for name in expected} == expected


def test_a_large_network_is_searched_for_a_few_blocks():
    net = jn.block_graph([50] * 24, 0.005 + 0.7 * np.eye(24), 0)
    answer, reason = jn.portrait(net).answers["communities"]
    assert answer
    assert "16 blocks (the most tried)" in reason


def test_an_ego_sample_is_not_taken_to_have_hubs():
    answers = jn.portrait(jn.erdos_renyi(200, 0.1, 0).sampled(range(40))).answers
    assert [answer for answer, _ in answers.values()] == [None, None, None, False]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("n", "p"), [(2, 0), (2, 1), (6, 0), (6, 1)])
def test_trivial_networks_have_no_nan(n, p, directed):
    net = jn.erdos_renyi(n, p, directed=directed)
    found = jn.portrait(net)
    assert np.isfinite(found.statistics).all()
    assert (found.statistics.density, "nan" in repr(found)) == (p, False)
    for measure in (jn.betweenness, jn.closeness, jn.pagerank, jn.eigenvector_centrality):
        assert np.ptp(measure(net).to_numpy()) == pytest.approx(0)


def test_the_command(tmp_path, capsys):
    net = jn.Network.from_networkx(GRAPHS["karate"])
    jn.write(net, tmp_path / "ties.csv")
    assert main(["describe", str(tmp_path / "ties.csv"), "--top", "2", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["triangles"], list(printed["top"]["betweenness"])) == (45, ["n0", "n33"])
    assert main(["describe", str(tmp_path / "ties.csv"), "--top", "2"]) == 0
    assert "Random? No" in capsys.readouterr().out
