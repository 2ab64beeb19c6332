"""Ties with values: counts and real numbers."""

from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.dyads import exact
from jaxnet.dyads.numerics import log_rising
from tests.naive import euclidean, pairwise, people

XY, TERM = jn.Euclidean("x", "y"), "nodematch('kind')"
TRUTH = {
    "poisson": [0.5, 0.7, -0.5],
    "negative_binomial": [0.5, 0.7, -0.5, -0.3],
    "normal": [300, -500, -0.5, 4],
}


def model_of(family):
    return jn.Spatial("exponential", XY, pb=TERM, family=family)


def law(family, net, coef):
    """Each dyad's distribution, by SciPy."""
    level = coef[0] + coef[1] * pairwise(net.nodes, "kind", np.equal)
    decay = np.exp(-np.exp(coef[2]) * euclidean(net.nodes))
    if family == "normal":
        return stats.norm(level * decay, np.exp(coef[3]))
    if family == "poisson":
        return stats.poisson(np.exp(level) * decay)
    size = np.exp(-coef[3])
    return stats.nbinom(size, size / (size + np.exp(level) * decay))


def drawn(family, directed, n=150):
    nodes, law_ = people(n).nodes, law(family, people(n), TRUTH[family])
    values = law_.rvs(random_state=0) * (1 - np.eye(n))
    values = values if directed else np.triu(values) + np.triu(values).T
    return jn.Network.from_adjacency(values, nodes.reset_index(), directed), values


def dyads_of(net):
    mask = ~np.eye(net.n_nodes, dtype=bool) & (net.egos[:, None] | net.egos)
    mask[tuple(net.missing.T)] = False
    return mask if net.directed else np.triu(mask)


def naive_loglik(family, net, values, coef):
    own = law(family, net, coef)
    return (own.logpdf if family == "normal" else own.logpmf)(values)[dyads_of(net)].sum()


@pytest.mark.parametrize(("family", "directed"), [("poisson", True), ("negative_binomial", False)])
def test_a_count_model_is_a_glm(family, directed, monkeypatch):
    net, values = drawn(family, directed)
    mask, kind = dyads_of(net), pairwise(net.nodes, "kind", np.equal)
    x = sm.add_constant(np.column_stack([kind[mask], euclidean(net.nodes)[mask]]))
    glm = (sm.Poisson if family == "poisson" else sm.NegativeBinomial)(values[mask], x)
    glm = glm.fit(glm.fit(disp=0).params, method="newton", disp=0)
    # α and the dispersion are reported as logarithms.
    coef = np.append(glm.params[:2], np.log(abs(glm.params[2:])))
    se = np.append(glm.bse[:2], glm.bse[2:] / abs(glm.params[2:]))
    fit = jn.fit(model_of(family), net, seed=0)
    np.testing.assert_allclose(fit.coef, coef, atol=1e-5)
    np.testing.assert_allclose(fit.se, se, rtol=1e-4)
    assert fit.loglik == pytest.approx(glm.llf, abs=1e-5)
    assert fit.predict(np.argwhere(mask)) == pytest.approx(glm.predict(), rel=1e-4)
    untied = law(family, net, coef).pmf(0)[mask]
    assert fit.tie_probabilities(np.argwhere(mask)) == pytest.approx(1 - untied, rel=1e-4)

    monkeypatch.setattr(exact, "MOST_LISTED", 0)
    monkeypatch.setattr(exact.Observed, "is_dense", False)
    tiled = jn.fit(model_of(family), net, seed=0, method="exact")
    np.testing.assert_allclose(tiled.coef, coef, atol=1e-3)
    np.testing.assert_allclose(tiled.robust_se, fit.robust_se, rtol=1e-2)


@pytest.mark.parametrize("family", TRUTH)
def test_the_likelihood_is_scipys_over_observed_dyads(family):
    whole, values = drawn(family, directed=True)
    net = whole.sampled(range(0, 150, 3)).with_missing(whole.edge_index[::7])
    expected = naive_loglik(family, net, values, TRUTH[family])
    bound = model_of(family).bind(net)
    with jax.enable_x64():
        params = bound.from_coef(TRUTH[family])
        assert bound.log_likelihood(params) == pytest.approx(expected, rel=1e-10)
        assert bound.log_likelihood(params, adjacency=values) == pytest.approx(expected, rel=1e-10)


def test_a_normal_fit_is_least_squares_and_survives_saving(tmp_path):
    net, values = drawn("normal", directed=False)
    fit = jn.fit(model_of("normal"), net, seed=0)
    mask, kind = dyads_of(net), pairwise(net.nodes, "kind", np.equal)
    decay = np.exp(-np.exp(fit.coef["alpha.intercept"]) * euclidean(net.nodes))[mask]
    ols = sm.OLS(values[mask], np.column_stack([decay, decay * kind[mask]])).fit()
    np.testing.assert_allclose(fit.coef[:2], ols.params, rtol=1e-6)
    assert fit.loglik == pytest.approx(ols.llf, abs=1e-5)
    assert (abs(fit.coef - TRUTH["normal"]) < 4 * fit.se).all()

    fit.save(tmp_path / "fit.jaxnet")
    again = jn.load(tmp_path / "fit.jaxnet")
    assert again.predict(np.argwhere(mask)) == pytest.approx(ols.predict(), rel=1e-5)
    assert again.plot().axes[0].get_ylabel() == "mean value"
    checks = again.gof(10)
    assert list(checks) == ["tie value", "node's total"]
    assert checks["tie value"]["mean"].sum() == pytest.approx(net.n_dyads)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_simulated_counts_follow_the_law(family):
    empty = people(150)
    nets = jn.simulate(model_of(family), empty, TRUTH[family], nsim=40, seed=0)
    counts, own = np.concatenate([net.weights for net in nets]), law(family, empty, TRUTH[family])
    for k in range(1, 9):
        expected = 40 * own.pmf(k)[dyads_of(empty)].sum()
        assert abs((counts == k).sum() - expected) < 4 * expected**0.5


def test_a_sampled_fit_of_counts_recovers_the_truth():
    truth = [0.5, 0.7, 2.5, -0.3]
    [net] = jn.simulate(model_of("negative_binomial"), people(4000), truth, seed=0)
    fit = jn.fit(model_of("negative_binomial"), net, seed=0, method="sample")
    assert 0 < (fit.mc_error / fit.se).max() <= 0.1
    assert (abs(fit.coef - truth) < 4 * fit.se).all()


def test_log_rising_holds_from_tiny_to_huge_sizes():
    size, count = np.meshgrid([1e-4, 0.3, 1, 7, 300], [0, 1, 2, 9, 1e3, 1e7])
    expected = special.gammaln(size + count) - special.gammaln(size) - count * np.log(size)
    with jax.enable_x64():
        np.testing.assert_allclose(log_rising(size, count), expected, rtol=1e-10, atol=1e-10)
        assert log_rising(np.array(1e12), np.array(5.0)) == pytest.approx(1e-11, abs=1e-14)


def test_values_that_a_family_cannot_have_are_refused():
    net = drawn("poisson", False)[0]
    for weights, message in [
        (None, "has none"),
        (net.weights + 0.5, "whole number"),
        (-net.weights, "whole number"),
        (net.weights * np.nan, "with_missing"),
    ]:
        with pytest.raises(jn.InputError, match=message):
            jn.fit(model_of("poisson"), replace(net, weights=weights))
    with pytest.raises(jn.ModelError, match="poisson"):
        model_of("poison")


def test_the_command_fits_counts_and_only_like_likelihoods_are_compared(tmp_path, capsys):
    net, path = drawn("poisson", True)[0], str(tmp_path / "ties.csv")
    jn.write(net, path)
    flags = "--directed", "--euclidean", "x,y", "--sif", "exponential", "--pb", TERM
    out = str(tmp_path / "fit.jaxnet")
    assert main(["fit", "spatial", path, *flags, "--family", "poisson", "--out", out]) == 0
    assert "poisson values" in capsys.readouterr().out
    fit = jn.fit(model_of("poisson"), net, seed=0)
    pd.testing.assert_series_equal(jn.load(out).coef, fit.coef, atol=1e-5)
    doubled = jn.fit(model_of("poisson"), replace(net, weights=2 * net.weights), seed=0)
    for other in (doubled, replace(fit, likelihood="likelihood")):
        with pytest.raises(jn.ModelError, match="not comparable"):
            jn.compare([fit, other])


def test_curves_follow_the_points_where_near_pairs_differ_from_far_ones():
    rng = np.random.default_rng(0)
    # The small towns lie close together, and the large ones far apart.
    size = rng.uniform(0, 3, 100)
    x, y = np.exp(size) * rng.normal(size=(2, 100))
    towns = jn.Network.from_edges([], 100).with_attributes(x=x, y=y, size=size)
    model = jn.Spatial("exponential", jn.Euclidean("x", "y"), "nodecov('size')", family="poisson")
    [net] = jn.simulate(model, towns, [2, 1, -3], seed=0)
    axes = jn.fit(model, net, seed=0).plot().axes[0]
    assert "observed means" in axes.get_title()
    for line, points in zip(axes.lines[::2], axes.lines[1::2], strict=True):
        (distance, mean), fitted = np.log(points.get_xydata().T), np.log(line.get_xydata().T)
        assert np.median(abs(np.interp(distance, *fitted) - mean)) < 0.1
    axes.figure.draw_without_rendering()
    assert not axes.get_legend().get_window_extent().overlaps(axes.get_window_extent())
