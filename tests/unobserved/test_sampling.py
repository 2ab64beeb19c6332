"""Sampling designs against networkx, and Volz-Heckathorn against simulated truth."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxnet as jn
from jaxnet.cli import main
from scripts.benchmarks.simulated_surveys import hidden_population

GRAPH = nx.relabel_nodes(nx.gnm_random_graph(200, 400, seed=0), "n{}".format)
NET = jn.Network.from_networkx(GRAPH)


def ties(net):
    return set(map(frozenset, net.edges.to_numpy().tolist()))


def test_egos_show_their_own_ties_only():
    sample = jn.sample_egos(NET, 30, seed=0)
    egos = sample.nodes.index[sample.nodes.ego == 1]
    assert len(egos) == 30
    assert ties(sample) == set(map(frozenset, GRAPH.edges(egos)))
    assert sample.n_unobserved == 170 * 169 // 2
    assert ties(sample) == ties(jn.sample_egos(NET, 30, seed=0)) != ties(jn.sample_egos(NET, 30, 1))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("last", [2, 20])
def test_a_snowball_is_a_breadth_first_search(directed, last):
    sample = jn.sample_snowball(
        jn.Network.from_edges(NET.edges, NET.nodes, directed), ["n1", "n2"], last
    )
    waves = nx.multi_source_dijkstra_path_length(GRAPH, {"n1", "n2"}, cutoff=last)
    assert sample.nodes.wave.dropna().to_dict() == waves
    assert ties(sample) == set(map(frozenset, GRAPH.edges(waves)))


def test_referrals_follow_ties_and_coupons(caplog):
    sample = jn.sample_referrals(NET, 192, seeds=2, coupons=2, seed=0)
    forest = sample.to_networkx()
    assert sample.nodes.index.nunique() == 192
    assert nx.is_branching(forest)
    assert ties(sample) <= ties(NET)
    assert max(dict(forest.out_degree).values()) == 2
    assert sample.nodes.degree.to_dict() == dict(GRAPH.degree(forest))
    assert sample.nodes.wave.to_dict() == {n: len(nx.ancestors(forest, n)) for n in forest}
    assert "died out" in caplog.text


def test_a_long_chain_visits_in_proportion_to_degree():
    net = jn.Network.from_edges([(0, 1), (1, 2), (0, 2), (2, 3)])
    sample = jn.sample_referrals(net, 10_000, 1, 1, replace=True, seed=0)
    np.testing.assert_allclose(np.bincount(sample.nodes.node) / 1250, [2, 2, 3, 1], atol=0.15)
    assert jn.volz_heckathorn(sample, "node").estimate.item() == pytest.approx(1.5, abs=0.05)


def test_volz_heckathorn_by_hand():
    table = pd.DataFrame({"id": range(6), "degree": [1, 2, 2, 1, 1, 2], "y": [1, 4, 2, 8, 5, 7]})
    sample = jn.Network.from_edges([(0, 1), (2, 3), (4, 5)], table, directed=True)
    # Trees of equal weight give the t interval of their own means.
    means = [2, 6, 17 / 3]
    ends = stats.t.interval(0.95, 2, np.mean(means), stats.sem(means))
    found = jn.volz_heckathorn(sample, "y").iloc[0]
    np.testing.assert_allclose(found, [np.mean(means), stats.sem(means), *ends, 2, 4.5])
    found = jn.volz_heckathorn(sample.with_attributes(y=[*"aab", None, *"bb"]), "y")
    assert found.estimate.to_dict() == pytest.approx({"a": 3 / 7, "b": 4 / 7})


def test_volz_heckathorn_undoes_the_bias_and_covers():
    net = hidden_population(5000, seed=0)
    samples = (jn.sample_referrals(net, 200, seed=seed) for seed in range(150))
    found, truth = pd.concat(jn.volz_heckathorn(each, "y") for each in samples), net.nodes.y.mean()
    assert found.sample_mean.mean() > truth + 0.1
    assert abs(found.estimate.mean() - truth) < 0.02
    hits = int(((found.low < truth) & (truth < found.high)).sum())
    assert stats.binomtest(hits, 150, 0.95).pvalue > 0.01


def test_bad_input_is_named():
    sample = jn.sample_referrals(NET, 20, seed=0)
    for call, message in [
        (lambda: jn.sample_egos(NET, 201), "size"),
        (lambda: jn.sample_egos(jn.sample_egos(NET, 9), 3), "unobserved"),
        (lambda: jn.sample_snowball(NET, ["nobody"]), "nobody"),
        (lambda: jn.sample_referrals(NET, 5, seeds=6), "seeds"),
        (lambda: jn.sample_referrals(sample, 5), "mutual"),
        (lambda: jn.volz_heckathorn(sample.with_attributes(degree=0), "wave"), "not positive"),
        (lambda: jn.volz_heckathorn(NET.with_attributes(degree=1), "degree"), "not referrals"),
    ]:
        with pytest.raises(jn.InputError, match=message):
            call()


def test_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    net = hidden_population(500, seed=0)
    jn.write(net, "all.csv")
    assert (
        main(["sample", "snowball", "all.csv", "--seeds", "3", "--seed", "0", "--out", "ball.csv"])
        == 0
    )
    ball, expected = jn.read("ball.csv"), jn.sample_snowball(net, 3, seed=0)
    assert ties(ball) == ties(expected)
    assert (ball.nodes.ego == expected.egos).all()
    assert main(["sample", "egos", "all.csv", "--size", "5", "--out", "all.csv"]) == 2
    assert (
        main(["sample", "referrals", "all.csv", "--size", "80", "--seed", "0", "--out", "rds.csv"])
        == 0
    )
    capsys.readouterr()
    assert main(["rds", "rds.csv", "--attribute", "y", "--json"]) == 0
    expected = jn.volz_heckathorn(jn.sample_referrals(net, 80, seed=0), "y")
    assert json.loads(capsys.readouterr().out)["y"] == pytest.approx(expected.loc["y"].to_dict())
