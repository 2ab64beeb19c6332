"""Networks with two modes, on the Southern Women of Davis, Gardner and Gardner (1941)."""

import json

import jax
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.dyads import exact
from tests.naive import Naive, euclidean, people

XY = jn.Euclidean("x", "y")
SPATIAL, COEF = jn.Spatial("power_law", XY), [-0.3, 0.0, 0.5]


@pytest.fixture(scope="module")
def women():
    net = jn.Network.from_networkx(nx.davis_southern_women_graph()).bipartite("bipartite")
    k = np.arange(32)
    # Simulated attributes, each of one mode only.
    return net.with_attributes(
        x=np.where(k < 18, k * k % 7, np.nan), f=np.where(k < 18, None, np.array([*"abc"])[k % 3])
    )


def attendance(net):
    return net.adjacency().toarray()[~net.is_second][:, net.is_second]


def test_statistics_follow_their_definitions(women):
    y = attendance(women)
    found = jn.statistics(
        "b1star(2) + b2star(3) + b1degree(2) + b2degree(0:3) + b1concurrent + b1cov('x') "
        "+ b2factor('f') + gwb2degree(0.5, fixed=TRUE) + cycle(4) + b2concurrent "
        "+ gwb1degree(0, fixed=TRUE)",
        women,
    )
    own, events, shared = y.sum(1), y.sum(0), np.triu(y @ y.T, 1)
    assert found.to_dict() == pytest.approx(
        {
            "b1star2": special.comb(own, 2).sum(),
            "b2star3": special.comb(events, 3).sum(),
            "b1degree2": (own == 2).sum(),
            **{f"b2degree{k}": (events == k).sum() for k in range(4)},
            "b1concurrent": (own > 1).sum(),
            "b1cov.x": own @ women.nodes.x[:18],
            **{f"b2factor.f.{f}": events @ (women.nodes.f[18:] == f) for f in "bc"},
            "gwb2deg.fixed.0.5": np.exp(0.5) * (1 - (1 - np.exp(-0.5)) ** events).sum(),
            "b2concurrent": (events > 1).sum(),
            "gwb1deg.fixed.0": (own > 0).sum(),
            "cycle4": special.comb(shared, 2).sum(),
        }
    )


def test_an_independent_ergm_is_a_logistic_regression(women):
    fit = jn.fit(jn.ERGM("edges + b1cov('x') + b2factor('f')"), women, seed=0)
    x, f = np.meshgrid(women.nodes.x[:18], women.nodes.f[18:], indexing="ij")
    design = np.stack([np.ones(x.shape), x, f == "b", f == "c"], axis=-1).reshape(-1, 4)
    glm = sm.Logit(attendance(women).ravel(), design).fit(disp=0)
    np.testing.assert_allclose(fit.coef, glm.params, atol=1e-5)
    np.testing.assert_allclose(fit.se, glm.bse, rtol=1e-4)
    assert (fit.n_dyads, fit.loglik) == (18 * 14, pytest.approx(glm.llf))


def test_a_star_model_reaches_the_exact_maximum(women, tmp_path):
    """With terms of one mode's degrees, that mode's nodes are independent."""
    degrees = np.arange(15)
    each = np.column_stack([degrees, special.comb(degrees, 2), degrees == 4])
    seen = each[attendance(women).sum(1).astype(int)].sum(0)

    def loss(coef):
        return 18 * special.logsumexp(each @ coef, b=special.comb(14, degrees)) - seen @ coef

    best = optimize.minimize(loss, np.zeros(3))
    model = jn.ERGM("edges + b1star(2) + b1degree(4)")
    jn.fit(model, women, seed=0).save(tmp_path / "fit.jaxnet")
    fit = jn.load(tmp_path / "fit.jaxnet")
    assert (abs(fit.coef - best.x) < 0.15 * fit.se).all()
    assert fit.loglik == pytest.approx(-best.fun, abs=0.2)
    assert all(women.crosses(net.edge_index).all() for net in fit.simulate(3, seed=0))
    with pytest.raises(jn.InputError, match="within a mode"):
        fit.predict([women.nodes.index[:2]])
    bound = model.bind(women)
    dense = bound.log_likelihood(fit.params, adjacency=women.adjacency().toarray())
    assert dense == pytest.approx(float(bound.log_likelihood(fit.params)), rel=1e-4)


@pytest.mark.parametrize("egos", [None, range(0, 200, 2)])
def test_a_spatial_model_counts_only_dyads_between_the_modes(egos, monkeypatch):
    empty = people(200).with_attributes(mode=np.arange(200) % 3 == 0).bipartite("mode")
    across = empty.is_second[:, None] != empty.is_second
    drawn = jn.simulate(SPATIAL, empty, COEF, nsim=20, seed=0)
    net = drawn[0] if egos is None else drawn[0].sampled(egos)
    naive = Naive(net, "power_law", euclidean(net.nodes))
    expected = naive.p(COEF)[np.triu(across)].sum()
    assert np.mean([each.n_edges for each in drawn]) == pytest.approx(expected, rel=0.03)

    naive.dyads &= across
    bound = SPATIAL.bind(net)
    with jax.enable_x64():
        params = bound.from_coef(COEF)
        assert bound.log_likelihood(params) == pytest.approx(naive.loglik(COEF), rel=1e-12)
    fit = jn.fit(SPATIAL, net, seed=0)
    assert fit.n_dyads == naive.dyads.sum()
    assert fit.loglik == pytest.approx(naive.loglik(fit.coef), abs=1e-6)
    np.testing.assert_allclose(fit.robust_cov, naive.robust_cov(fit.coef), rtol=1e-2)
    monkeypatch.setattr(exact, "MOST_LISTED", 0)
    assert jn.fit(SPATIAL, net, seed=0).loglik == pytest.approx(fit.loglik, abs=1e-2)


def test_a_sampled_fit_of_unequal_modes_recovers_the_truth():
    empty = people(30_000).with_attributes(mode=np.arange(30_000) >= 600).bipartite("mode")
    [net] = jn.simulate(SPATIAL, empty, [-1, 3, 0.9], seed=0)
    fit = jn.fit(SPATIAL, net, seed=0, method="sample")
    assert 0 < (fit.mc_error / fit.se).max() <= 0.1
    assert (abs(fit.coef - [-1, 3, 0.9]) < 4 * fit.se).all()


def test_sources_and_targets_can_be_the_modes(women, tmp_path, capsys):
    path = tmp_path / "attendance.csv"
    women.edges.to_csv(path, index=False)
    assert main(["fit", "ergm", str(path), "--bipartite", "--formula", "edges", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["coef"]["edges"] == pytest.approx(np.log(89 / (252 - 89)))


def test_unclear_modes_are_refused(women):
    chain = pd.DataFrame({"source": [1, 2], "target": [2, 3]})
    with pytest.raises(jn.InputError, match="both a source and a target"):
        jn.Network.from_edges(chain, directed=True).bipartite()
    with pytest.raises(jn.InputError, match="within a mode"):
        jn.Network.from_edges(chain).with_attributes(kind=[0, 0, 1]).bipartite("kind")
    with pytest.raises(jn.InputError, match="one of two values"):
        women.bipartite("f")
    with pytest.raises(jn.ModelError, match=r"net\.bipartite"):
        jn.statistics("b1star(2)", jn.Network.from_edges(chain))


def test_link_prediction_stays_between_the_modes(women):
    model = jn.ERGM("edges + b1cov('x') + b2factor('f')")
    held = jn.cross_validate(model, women, folds=3, seed=0).predictions
    assert (len(held), held.tied.sum()) == (252, 89)
    likely = jn.likely_ties(jn.fit(model, women, seed=0), 30)
    assert len(likely) == 2 * (252 - 89)


def test_a_written_network_keeps_its_modes(tmp_path):
    ties = pd.DataFrame({"source": ["x", "y", "y"], "target": ["a", "a", "b"]})
    net = jn.Network.from_edges(ties, ["a", "b", "x", "y"], directed=True).bipartite()
    jn.write(net, tmp_path / "ties.csv")
    assert set(net.edges.source) == {"x", "y"}
    assert jn.read(tmp_path / "ties.csv").bipartite("mode").is_second.tolist() == [1, 1, 0, 0]


def test_a_gap_in_one_modes_column_does_not_advise_dropping_the_other(women):
    with pytest.raises(jn.InputError, match=r"1 node\(s\) of that mode"):
        jn.statistics("b1cov('x')", women.with_attributes(x=women.nodes.x.shift()))


def test_the_modes_are_in_the_order_of_any_other_levels():
    net = jn.Network.from_edges([(0, 1)]).with_attributes(kind=["Events", "actors"])
    assert net.bipartite("kind").is_second.tolist() == [True, False]


def test_a_description_compares_with_random_bipartite_graphs():
    graph = nx.bipartite.gnmk_random_graph(40, 400, 1600, seed=0)
    found = jn.portrait(jn.Network.from_networkx(graph).bipartite("bipartite"))
    values = found.statistics
    assert values.density == 0.1
    assert values.triangles_random == 0
    for name in ("degree_sd", "path_length", "assortativity"):
        assert values[f"{name}_random"] == pytest.approx(values[name], rel=0.05)
    assert [answer for answer, _ in found.answers.values()] == [True, None, False, False]
