"""Fits of ties with values, and of networks with two modes."""

import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.models.latent import search
from tests.data import slow
from tests.latent import naive

N = 45
IS_SECOND = np.arange(N) >= 25
COUNTS = jn.LatentSpace(2, "b1cov('x')", effects=["sociality"], family="poisson")


def simulated(family, intercept, spread=0.0, n=N, is_second=None, width=1.0):
    """A network whose covariate x has the coefficient 0.5, with its positions and laws."""
    rng = np.random.default_rng(0)
    positions, x = rng.normal(0, width, (n, 2)), rng.normal(size=n)
    x = x if is_second is None else x * ~is_second
    laws = naive.law(family, naive.logits(positions, intercept, sociality=0.5 * x), spread)
    return naive.valued_network(laws, False, rng, is_second).with_attributes(x=x), positions, laws


@pytest.fixture(scope="module")
def visits():
    return simulated("poisson", 3, is_second=IS_SECOND)


@pytest.fixture(scope="module")
def fit(visits):
    return jn.fit(COUNTS, visits[0], method="vi", seed=0)


def test_counts_between_two_modes_are_recovered(fit, visits):
    net, positions, laws = visits
    pairs = np.argwhere(naive.observed(net))
    assert fit.n_dyads == len(pairs) == 25 * 20
    # Beside node effects, the posterior sds are about 0.2 and 0.1.
    assert (abs(fit.coef - [3, 0.5]) < [0.4, 0.2]).all()
    assert np.corrcoef(pdist(positions), pdist(fit.positions))[0, 1] > 0.9
    # Each of the nodes' three values lets in one dyad's worth of noise.
    means = laws.mean()[*pairs.T]
    assert np.sum((fit.predict(pairs) - means) ** 2 / means) < 3 * N
    assert fit.predict(pairs).sum() == pytest.approx(net.weights.sum(), rel=0.02)
    assert fit.tie_probabilities(pairs).sum() == pytest.approx(net.n_edges, rel=0.03)
    assert COUNTS.bind(net).log_likelihood(fit.params) == pytest.approx(fit.loglik, abs=0.05)
    with pytest.raises(jn.InputError, match="within a mode"):
        fit.predict([(0, 1)])


def test_results_keep_the_values_and_the_modes(fit, tmp_path):
    fit.save(tmp_path / "fit.jaxnet")
    again = jn.load(tmp_path / "fit.jaxnet")
    assert again.summary() == fit.summary()
    assert "poisson values" in again.summary()
    [drawn] = again.simulate(seed=0)
    assert drawn.crosses(drawn.edge_index).all()
    assert drawn.weights.sum() == pytest.approx(fit.network.weights.sum(), rel=0.1)
    assert again.gof(3)["tie value"].observed.sum() == fit.network.n_edges
    likely = jn.likely_ties(again, N)
    assert len(likely) == 2 * (fit.n_dyads - fit.network.n_edges)
    axes = again.plot().axes[0]
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["first", "second"]
    assert "wider for greater values" in axes.get_title()
    doubled = replace(fit.network, weights=2 * fit.network.weights)
    with pytest.raises(jn.ModelError, match="different weights"):
        jn.compare([fit, replace(fit, networks=(doubled,))])


def test_the_command_line_takes_a_family_and_modes(fit, tmp_path, capsys):
    jn.write(fit.network, tmp_path / "ties.csv")
    command = ["fit", "latent", str(tmp_path / "ties.csv"), "--bipartite", "mode", "--seed", "0"]
    command += ["--covariates", "b1cov('x')", "--effects", "sociality", "--method", "vi", "--json"]
    assert main([*command, "--family", "poisson"]) == 0
    assert json.loads(capsys.readouterr().out)["coef"] == pytest.approx(dict(fit.coef), abs=0.05)


@pytest.mark.parametrize(
    ("family", "weights", "message"),
    [
        ("poison", [1, 2, 3], "Did you mean 'poisson'"),
        ("poisson", None, "has none"),
        ("negative_binomial", [1, 2.5, 3], "whole number"),
        ("normal", [1, np.inf, 3], "finite number"),
        ("poisson", [0, 0, 0], "same value"),
        ("normal", [0.1, 0.1, 0.1], "same value"),
        ("bernoulli", [1, 2, 3], "give family="),
    ],
)
def test_values_that_cannot_be_fitted_are_refused(family, weights, message):
    net = jn.Network.from_edges([(0, 1), (0, 2), (1, 2)])
    net = replace(net, weights=weights and np.array(weights, float))
    with pytest.raises(jn.JaxnetError, match=message):
        jn.fit(jn.LatentSpace(family=family), net)


@slow
@pytest.mark.parametrize("method", ["mcmc", "vi", "map"])
@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "normal"])
def test_every_method_recovers_every_family(family, method):
    net, positions, laws = simulated(family, 4, spread=-1.5)
    hidden = np.random.default_rng(0).permutation(np.argwhere(naive.observed(net)))[:100]
    model = jn.LatentSpace(2, "nodecov('x')", budget=500, family=family)
    fit = jn.fit(model, net.with_missing(hidden), method=method, seed=0)
    assert fit.coef.tolist() == pytest.approx([4, 0.5, -1.5][: len(fit.coef)], abs=0.2)
    assert np.corrcoef(pdist(positions), pdist(fit.positions))[0, 1] > 0.95
    assert np.corrcoef(fit.predict(hidden), laws.mean()[*hidden.T])[0, 1] > 0.95
    bound = model.bind(fit.network)
    assert bound.log_likelihood(fit.params) == pytest.approx(fit.loglik, abs=0.1)


@slow
@pytest.mark.parametrize("form", ["distance", "inner"])
def test_real_values_give_the_same_fit_in_any_unit(form):
    net, _, _ = simulated("normal", 2, spread=-1)
    model = jn.LatentSpace(2, "nodecov('x')", 2, ["sociality"], form, family="normal")
    scaled = replace(net, weights=1e4 * net.weights)
    fit, other = (jn.fit(model, own, method="vi", seed=0) for own in (net, scaled))
    expected = fit.coef * [1e4, 1e4, 1] + [0, 0, np.log(1e4)]
    np.testing.assert_allclose(other.coef, expected, rtol=0.05)
    pairs = [(0, k) for k in range(1, N)]
    np.testing.assert_allclose(other.predict(pairs) / 1e4, fit.predict(pairs), atol=0.05)
    stranger = [own.predict([(0, N)], pd.DataFrame({"id": [N], "x": [0]})) for own in (fit, other)]
    assert stranger[1] / 1e4 == pytest.approx(stranger[0], abs=0.1)
    assert other.loglik + net.n_dyads * np.log(1e4) == pytest.approx(fit.loglik, abs=3)
    with pytest.raises(jn.ModelError, match="every dyad has a value"):
        fit.tie_probabilities(pairs)


@slow
@pytest.mark.parametrize(
    ("family", "second"), [("poisson", 0), ("negative_binomial", 0), ("bernoulli", 300)]
)
def test_large_networks_are_recovered_from_samples_of_their_dyads(family, second, monkeypatch):
    monkeypatch.setattr(search, "_MOST", 1)
    is_second = np.arange(1600) < second if second else None
    net, positions, _ = simulated(family, 3, -1, 1600, is_second, width=8)
    fit = jn.fit(jn.LatentSpace(2, "nodecov('x')", family=family), net, seed=0)
    assert fit.coef.tolist() == pytest.approx([3, 0.5, -1][: len(fit.coef)], abs=0.2)
    tied = np.bincount(net.edge_index.ravel(), minlength=1600) >= 10
    assert np.corrcoef(pdist(positions[tied]), pdist(fit.positions[tied]))[0, 1] > 0.98


@slow
def test_the_southern_women_fall_in_two_groups():
    net = jn.Network.from_networkx(nx.davis_southern_women_graph()).bipartite("bipartite")
    fit = jn.fit(jn.LatentSpace(), net, method="mcmc", seed=0)
    side = np.sign(fit.positions.iloc[:18, 0].to_numpy())
    assert {*side[:7]} == {*-side[9:15]} != {*side[9:15]}
    assert jn.cross_validate(jn.LatentSpace(), net, 5, method="vi", seed=0).scores.auc > 0.7
