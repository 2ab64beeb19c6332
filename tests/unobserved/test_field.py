"""The autologistic field, against a sum over every state and against logistic regression."""

from itertools import product

import jax
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.models.field import regression
from jaxnet.models.field.equations import Enumeration
from tests.data import needs_data, real_network

MODEL = jn.Autologistic("y", "nodecov('x')")
RING = [(k, (k + 1) % 12) for k in range(12)] + [(0, 2), (3, 5), (1, 7), (8, 10), (4, 11)]
X = np.array([3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8])
Y = np.array([0.0, 0, 0, 1, 1, 1, 0, 0, 1, 1, 1, 0])


class Brute:
    """Every state of a small field, on the user's scale."""

    def __init__(self, pairs, x, y, levels=2):
        self.states = states = np.array(list(product(range(levels), repeat=len(y))))
        own = [(states == k) @ column for k in range(1, levels) for column in (np.ones(len(x)), x)]
        self.statistics = np.column_stack(
            [*own, sum(states[:, i] == states[:, j] for i, j in pairs)]
        )
        self.agrees = ((states == y) | np.isnan(y)).all(axis=1)

    def loglik(self, coef):
        return logsumexp(self.statistics[self.agrees] @ coef) - logsumexp(self.statistics @ coef)

    def probabilities(self, coef, level):
        return softmax(self.statistics[self.agrees] @ coef) @ (self.states[self.agrees] == level)


def peak(function, size):
    """The maximum, and standard errors from second differences."""
    top = minimize(lambda c: -function(c), np.zeros(size), jac="3-point", tol=1e-8).x
    steps = 2e-4 * np.eye(size)

    def second(a, b):
        return sum(s * t * function(top + s * a + t * b) for s in (1, -1) for t in (1, -1)) / 16e-8

    return top, np.sqrt(np.diag(np.linalg.inv([[-second(a, b) for a in steps] for b in steps])))


def small(hidden=()):
    y = np.where(np.isin(range(12), hidden), np.nan, Y)
    return jn.Network.from_edges(RING, 12).with_attributes(x=X, y=y), Brute(RING, X, y)


@pytest.mark.parametrize("hidden", [(), (1, 9)])
def test_twelve_nodes_match_enumeration(hidden):
    net, brute = small(hidden)
    coef, se = peak(brute.loglik, 3)
    exact = jn.fit(MODEL, net)
    assert exact.method == "exact"
    np.testing.assert_allclose([exact.coef, exact.se], [coef, se], atol=1e-5)
    assert exact.loglik == pytest.approx(brute.loglik(coef))
    np.testing.assert_allclose(exact.memberships[1], brute.probabilities(coef, 1), atol=1e-5)

    sampled = jn.fit(MODEL, net, method="mcmle", seed=0)
    assert (abs(sampled.coef - coef) < 4 * sampled.mc_error).all()
    assert (sampled.mc_error < 0.03 * se).all()
    np.testing.assert_allclose(sampled.se, se, rtol=0.05)
    assert abs(sampled.loglik - brute.loglik(sampled.coef)) < 4 * sampled.loglik_error < 0.05
    np.testing.assert_allclose(sampled.memberships[1], brute.probabilities(coef, 1), atol=0.01)


def test_three_levels_match_enumeration_and_hidden_neighbours_are_drawn_together():
    pairs, y = [*RING[:8], (8, 0), (0, 2), (3, 5)], np.array([0, 0, 1, 1, np.nan, np.nan, 2, 2, 0])
    names = pd.Series(y).map({0: "a", 1: "b", 2: "c"})
    net = jn.Network.from_edges(pairs, 9).with_attributes(x=X[:9], y=names)
    brute = Brute(pairs, X[:9], y, 3)
    coef, _ = peak(lambda c: brute.loglik(c) - c @ c / 2, 5)
    fit = jn.fit(MODEL, net, prior=jn.Normal(0, 1))
    assert list(fit.coef.index[[0, 3, 4]]) == ["b.intercept", "c.nodecov.x", "nodematch.y"]
    np.testing.assert_allclose(fit.coef, coef, atol=1e-5)
    fit = jn.fit(MODEL, net, prior=jn.Normal(0, 1), method="mple", seed=0)
    np.testing.assert_allclose(fit.memberships["b"], brute.probabilities(fit.coef, 1), atol=0.01)


def test_simulations_have_the_enumerated_law():
    (net, brute), coef = small(), np.array([-0.8, 0.2, 0.7])
    drawn = [each.nodes.y.to_numpy() for each in jn.simulate(MODEL, net, coef, 1000, seed=0)]
    found = brute.statistics[(np.array(drawn) @ 2 ** np.arange(12)[::-1]).astype(int)]
    gap = found.mean(axis=0) - softmax(brute.statistics @ coef) @ brute.statistics
    assert (abs(gap) < 4 * found.std(axis=0) / 1000**0.5).all()


def test_chains_cross_between_the_modes_of_a_strong_field():
    (net, brute), coef = small(), np.array([0.1, 0, 4])
    drawn = [each.nodes.y.mean() for each in jn.simulate(MODEL, net, coef, 1000, seed=0)]
    assert np.mean(drawn) == pytest.approx(softmax(brute.statistics @ coef)[-1], abs=0.05)


@pytest.fixture(scope="module")
def simulated():
    n = 1000
    net = jn.watts_strogatz(n, 6, 0.2, seed=0)
    net = net.with_attributes(x=np.random.default_rng(0).normal(5, 2, n), y=np.arange(n) % 2)
    return jn.simulate(MODEL, net, [-1.5, 0.3, 0.3], 40, seed=0)


@pytest.mark.parametrize(("directed", "normalised"), [(False, False), (True, True)])
def test_the_pseudo_likelihood_is_a_logistic_regression(simulated, directed, normalised):
    net = jn.Network.from_edges(simulated[0].edges, simulated[0].nodes, directed)
    ties, y = simulated[0].adjacency().toarray(), net.nodes.y.to_numpy()
    ties /= np.sqrt(np.outer(*[ties.sum(axis=0)] * 2)) if normalised else 1
    rows = np.column_stack([np.ones(len(y)), net.nodes.x, ties @ (2 * y - 1)])

    def loglik(coef):
        return y @ rows @ coef - np.logaddexp(0, rows @ coef).sum()

    model = jn.Autologistic("y", "nodecov('x')", normalised)
    fit = jn.fit(model, net)
    np.testing.assert_allclose(fit.coef, peak(loglik, 3)[0], atol=1e-5)
    assert fit.loglik == pytest.approx(loglik(fit.coef))
    value, slope = jax.value_and_grad(model.bind(net).log_pseudolikelihood)(fit.params)
    assert value == pytest.approx(fit.loglik, rel=1e-5)
    assert abs(slope).max() < 1e-2


def test_without_coupling_it_is_statsmodels_regression(simulated):
    net, uncoupled = simulated[0], {"nodematch.y": jn.Normal(0, 1e-7)}
    rows = sm.add_constant(net.nodes.x)
    for y in (net.nodes.y, net.nodes.y + simulated[1].nodes.y):
        theirs = sm.MNLogit(y, rows).fit(disp=0)
        ours = jn.fit(MODEL, net.with_attributes(y=y), prior=uncoupled)
        np.testing.assert_allclose(ours.coef[:-1], theirs.params.T.stack(), atol=1e-6)
        np.testing.assert_allclose(ours.se[:-1], theirs.bse.T.stack(), atol=1e-6)


@pytest.mark.parametrize("sparse_enough", [0, 500])
def test_the_scores_variance_is_right_on_average_over_every_state(monkeypatch, sparse_enough):
    monkeypatch.setattr(regression, "_SPARSE_ENOUGH", sparse_enough)
    arcs = [(0, 1), (1, 0), (1, 2), (2, 0), (3, 2), (3, 4)]
    net = jn.Network.from_edges(arcs, 5, True).with_attributes(x=X[:5], y=[*"abcab"])
    field = jn.Autologistic("y", "nodecov('x')", normalised=True)._on(net)
    theta, every = np.array([0.3, -0.5, -0.2, 0.4, 1.5]), Enumeration(field)
    gap = 0
    for p, marks in zip(softmax(theta @ every.statistics), every.marks.T, strict=True):
        state = regression.Regression.of(field, marks)
        score, hessian = state.derivatives(theta)
        gap += p * (hessian + state.between_neighbours(theta, field.half) - np.outer(score, score))
    np.testing.assert_allclose(gap, 0, atol=1e-12)


def test_intervals_cover_on_a_dense_network():
    net, truth = jn.watts_strogatz(300, 40, 0.2, seed=0), [-0.3, 0.5, 0.02]
    net = net.with_attributes(x=np.random.default_rng(0).normal(size=300), y=np.arange(300) % 2)
    fits = (jn.fit(MODEL, each) for each in jn.simulate(MODEL, net, truth, 150, seed=0))
    assert np.mean([abs(fit.coef - truth) < 1.96 * fit.se for fit in fits]) > 0.91


@pytest.mark.parametrize(("share", "count"), [(0, 40), (0.4, 8)])
def test_errors_are_the_spread_about_the_truth(simulated, share, count):
    z = []
    for seed, net in enumerate(simulated[:count]):
        y = net.nodes.y.mask(np.random.default_rng(seed).random(net.n_nodes) < share)
        fit = jn.fit(MODEL, net.with_attributes(y=y), seed=seed)
        z.append((fit.coef - [-1.5, 0.3, 0.3]) / fit.se)
    assert (abs(np.mean(z, axis=0)) < 3.5 / count**0.5).all()
    assert abs(np.std(z) - 1) < 1.5 / count**0.5


@needs_data
def test_hidden_dorms_are_recovered_as_well_as_by_a_vote():
    net = real_network("fb100_caltech36", False)
    dorm, lead = net.nodes.dorm, 0
    for hidden in np.array_split(np.random.default_rng(0).permutation(dorm.dropna().index), 5):
        seen = dorm.mask(dorm.index.isin(hidden))
        fit = jn.fit(jn.Autologistic("dorm"), net.with_attributes(dorm=seen), seed=0)
        marks = pd.get_dummies(seen, dtype=float)
        vote = marks.columns[(net.adjacency() @ marks.to_numpy()).argmax(axis=1)]
        lead += (fit.labels == dorm)[hidden].sum() - (dorm == vote)[hidden].sum()
    assert lead >= 0


@pytest.mark.parametrize("method", ["exact", "mple", "mcmle"])
def test_perfect_clusters_have_no_estimate_without_a_prior(method):
    triangles = [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5), (5, 6)]
    net = jn.Network.from_edges(triangles).with_attributes(y=[*"aaabbb", None])
    with pytest.raises(jn.ConvergenceError, match=r"for 'nodematch.y'|no finite one") as caught:
        jn.fit(jn.Autologistic("y"), net, method=method, seed=0)
    assert caught.value.fit.summary().startswith("NOT CONVERGED")
    fit = jn.fit(jn.Autologistic("y"), net, method=method, prior=jn.Normal(0, 1), seed=0)
    assert fit.labels[6] == "b"


@pytest.mark.parametrize(
    ("arguments", "columns", "message"),
    [
        (("why",), {}, "no column"),
        (("y", "absdiff('x')"), {}, "single nodes"),
        (("y", "nodecov('y')"), {}, "explain itself"),
        (("y",), {"y": 1}, "1 distinct"),
        (("y", "nodecov('x') + nodecov('z')"), {"z": 2 * X + 1}, "nodecov.z"),
        (("y", "nodecov('x')"), {"x": [None, *X[1:]]}, "no value"),
        (("y",), {"y": [0, *[None] * 5, 1, *[None] * 5]}, "No tie joins"),
    ],
)
def test_bad_input_is_named(arguments, columns, message):
    with pytest.raises(jn.JaxnetError, match=message):
        jn.fit(jn.Autologistic(*arguments), small()[0].with_attributes(**columns))


def test_a_fit_is_saved_checked_and_filled_in(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    net, _ = small((1, 9))
    net = net.with_attributes(y=net.nodes.y.map({0: "=no", 1: "yes"}))
    jn.write(net, "ties.csv")
    flags = ["--attribute", "y", "--covariates", "nodecov('x')", "--out", "fit", "--plot", "a.png"]
    assert main(["fit", "field", "ties.csv", *flags]) == 0
    assert "10 known values" in capsys.readouterr().out
    assert main(["fill", "fit", "--out", "filled.csv"]) == 0
    filled = pd.read_csv("filled.csv", index_col="id")
    np.testing.assert_allclose(filled["p.yes"], jn.fit(MODEL, net).memberships.yes[[1, 9]])
    assert filled.label.tolist() == ["'=no", "yes"]
    counts = jn.load("fit").gof(20, seed=0)["known values"]
    assert counts.observed["nodes yes"] == 5
    assert counts["mean"][:2].sum() == pytest.approx(10)


def test_a_search_gives_a_named_prior_to_the_models_that_have_it():
    net, prior = small()[0], {"nodecov.x": jn.Normal(0, 0.1)}
    models = [jn.Autologistic("y"), MODEL]
    found = jn.search(models, net, prior=prior).fits
    np.testing.assert_allclose(found[1].coef, jn.fit(models[0], net).coef)
    np.testing.assert_allclose(found[2].coef, jn.fit(MODEL, net, prior=prior).coef)
    with pytest.raises(jn.ModelError, match=r"nodecov.z.*nodecov.x"):
        jn.search(models, net, prior={"nodecov.z": jn.Normal(0, 1)})
