"""Fits against exact enumeration, naive regressions and known coefficients."""

import jax
import numpy as np
import pytest
from scipy.special import expit, softmax

import jaxnet as jn
from jaxnet.models.ergm import rows
from jaxnet.models.ergm.fitting import estimate, exchange, pooled
from tests.data import slow
from tests.ergm import oracle
from tests.ergm.oracle import GWESP

TRIANGLES = "edges + triangle"
SIX = oracle.network(6, [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4), (4, 5)])
FOUR = oracle.network(4, [(0, 1), (1, 0), (0, 2), (1, 2), (2, 3)], directed=True)


@pytest.mark.parametrize(
    ("net", "formula", "driver"),
    [
        (SIX, f"edges + nodematch('g') + {GWESP}", "serial"),
        (FOUR, "edges + mutual + nodematch('g')", "serial"),
        (SIX, TRIANGLES, "many"),
    ],
)
def test_the_mle_matches_enumeration(net, formula, driver):
    fit = jn.fit(jn.ERGM(formula, driver=driver), net, seed=0)
    oracle.assert_matches(fit, *oracle.maximum([oracle.Likelihood(formula, net)], len(fit.coef)))


@pytest.mark.parametrize(
    ("net", "missing"),
    [
        (SIX.with_missing([(1, 0), (0, 5), (2, 4)]), [(0, 1), (0, 5), (2, 4)]),
        (SIX.sampled(egos=[1, 2, 4]), [(0, 3), (0, 5), (3, 5)]),
    ],
)
def test_missing_dyads_match_enumeration(net, missing):
    fit = jn.fit(jn.ERGM(TRIANGLES), net, seed=0)
    oracle.assert_matches(fit, *oracle.maximum([oracle.Likelihood(TRIANGLES, SIX, missing)], 2))
    assert fit.n_dyads == 12


@pytest.mark.parametrize("missing", [[], [(0, 5), (1, 3)]])
def test_a_bound_on_degree_matches_enumeration(missing):
    model = jn.ERGM(TRIANGLES, constraints="~bd(maxout=3)")
    fit = jn.fit(model, SIX.with_missing(missing), seed=0)
    exact = oracle.Likelihood(TRIANGLES, SIX, missing, most_degree=3)
    oracle.assert_matches(fit, *oracle.maximum([exact], 2))
    assert max(oracle.matrix(net).sum(1).max() for net in fit.simulate(50, seed=0)) == 3


@pytest.mark.parametrize("sizes_differ", [False, True])
def test_several_networks_match_enumeration(sizes_differ):
    other = oracle.network(6 - sizes_differ, [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)])
    networks = [SIX, other, other]
    fit = jn.fit(jn.ERGM(TRIANGLES), networks, seed=0)
    exact = [
        oracle.Likelihood(TRIANGLES, net, tie_offset=-np.log(net.n_nodes) * sizes_differ)
        for net in networks
    ]
    oracle.assert_matches(fit, *oracle.maximum(exact, 2))
    # Simulations are of the first network, with its offset.
    statistics, base = exact[0].sides[1]
    expected = softmax(statistics @ fit.coef + base) @ statistics
    simulated = fit.gof(400)["model statistics"]
    assert simulated.observed.tolist() == [7, 2]
    np.testing.assert_allclose(simulated["mean"], expected, atol=0.5)


def test_an_offset_is_held_while_the_rest_are_fitted():
    fit = jn.fit(jn.ERGM("offset(edges) + triangle", offset_coef=[-0.7]), SIX, seed=0)
    exact = oracle.Likelihood("triangle", SIX, tie_offset=-0.7)
    grid = np.linspace(-2, 2, 4001)[:, None]
    assert fit.coef["offset(edges)"] == -0.7
    assert fit.status.tolist() == ["fixed", "estimated"]
    assert fit.coef["triangle"] == pytest.approx(grid[exact(grid).argmax(), 0], abs=0.03)
    assert fit.aic == pytest.approx(2 - 2 * exact(grid).max(), abs=0.2)


def test_a_count_of_zero_is_minus_infinity_and_the_rest_are_fitted():
    path = oracle.network(6, [(0, 1), (1, 2), (2, 3), (3, 4)])
    fit = jn.fit(jn.ERGM(TRIANGLES), path, seed=0)
    grid = np.column_stack([np.linspace(-2, 2, 4001), np.full(4001, -100)])
    exact = oracle.Likelihood(TRIANGLES, path)(grid)
    assert fit.coef["triangle"] == -np.inf
    assert fit.coef["edges"] == pytest.approx(grid[exact.argmax(), 0], abs=0.05)
    assert fit.loglik == pytest.approx(exact.max(), abs=0.1)


@pytest.mark.parametrize("missing", [[], pytest.param([(0, 1), (0, 5), (2, 4)], marks=slow)])
@pytest.mark.parametrize("way", ["pooled runs", "by exchange"])
def test_the_posterior_matches_enumeration(monkeypatch, way, missing):
    if way == "by exchange":
        monkeypatch.setattr(pooled, "MOST_COEFFICIENTS", 0)
    net = SIX.with_missing(missing)
    fit = jn.fit(jn.ERGM(TRIANGLES), net, seed=0, method="mcmc", prior=jn.Normal(0.5, 2))
    grid = np.mgrid[-8:10:0.05, -9:5:0.05].reshape(2, -1).T
    prior = -((grid - 0.5) ** 2).sum(axis=1) / 8
    weights = softmax(oracle.Likelihood(TRIANGLES, SIX, missing)(grid) + prior)
    mean, sd = weights @ grid, np.sqrt(np.diag(np.cov(grid.T, aweights=weights)))
    np.testing.assert_array_less(np.abs(fit.coef - mean), 3.5 * fit.mc_error)
    np.testing.assert_array_less(fit.mc_error, 0.06 * sd)
    np.testing.assert_allclose(fit.se, sd, rtol=0.12)
    assert way in fit.notes[0]
    assert fit.draws["triangle"].ndim == 2
    assert (fit.diagnostics().r_hat < 1.05).all()


def test_runs_that_do_not_overlap_give_way_to_exchange(monkeypatch):
    def no_overlap(*_):
        raise FloatingPointError

    def reached(_):
        yield 1 / 0

    monkeypatch.setattr(pooled, "_balanced", no_overlap)
    monkeypatch.setattr(exchange, "samples", reached)
    with pytest.raises(ZeroDivisionError):
        jn.fit(jn.ERGM(TRIANGLES), SIX, seed=0, method="mcmc")


def test_merging_like_rows_does_not_change_the_mple(monkeypatch):
    net = oracle.random_network(300, 500, 0).with_missing([(0, 1), (5, 9)])
    model = jn.ERGM(f"edges + nodematch('g') + {GWESP}")
    merged = jn.fit(model, net, seed=0, method="mple")
    monkeypatch.setattr(rows, "_MOST_COLUMNS_TO_MERGE", 0)
    apart = jn.fit(model, net, seed=0, method="mple")
    np.testing.assert_allclose([merged.coef, merged.se], [apart.coef, apart.se], rtol=1e-6)
    assert merged.loglik == pytest.approx(apart.loglik, abs=1e-6)


@slow
def test_the_monte_carlo_errors_match_the_spread_over_seeds():
    net = oracle.random_network(150, 250, 0)
    fits = [jn.fit(jn.ERGM(f"edges + {GWESP}"), net, seed=seed) for seed in range(12)]
    spread = np.std([[*fit.coef, fit.loglik] for fit in fits], axis=0, ddof=1)
    claimed = np.mean([[*fit.mc_error, fit.loglik_error] for fit in fits], axis=0)
    np.testing.assert_array_less(np.abs(np.log(spread / claimed)), np.log(2))


def test_space_and_closure_are_recovered_together():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 100, (2, 1_000))
    empty = oracle.network(1_000, []).with_attributes(x=x, y=y)
    model = jn.ERGM(f"edges + distance(c('x', 'y')) + {GWESP}")
    truth = [1.0, -2.4, 0.4]
    fit = jn.fit(model, jn.simulate(model, empty, truth, seed=0)[0], seed=0)
    np.testing.assert_array_less(np.abs(fit.coef - truth), 3.5 * fit.se)
    assert fit.loglik_error < 0.5


def test_a_decay_is_recovered():
    model, truth = jn.ERGM("edges + gwdegree(0.3)"), [-6.0, 1.5, 1.0]
    net = jn.simulate(model, oracle.network(800, []), truth, seed=0)[0]
    fit = jn.fit(model, net, seed=0)
    assert list(fit.coef.index) == ["edges", "gwdegree", "gwdegree.decay"]
    np.testing.assert_array_less(np.abs(fit.coef - truth), 3.5 * fit.se)


def test_the_mple_is_the_logistic_regression_on_naive_change_statistics():
    formula, net = f"edges + nodematch('g') + {GWESP} + kstar(2)", oracle.random_network(15, 30, 0)
    matrix, design, tied = oracle.matrix(net), [], []
    for i, j in oracle.dyads(15, False):
        both = np.stack([matrix, matrix])
        both[:, i, j] = both[:, j, i] = [0, 1]
        design.append(np.diff(oracle.statistics(formula, both, False), axis=0)[0])
        tied.append(matrix[i, j])
    fit = jn.fit(jn.ERGM(formula), net, seed=0, method="mple")
    chances = expit(np.array(design) @ fit.coef)
    np.testing.assert_allclose((tied - chances) @ design, 0, atol=1e-6)
    np.testing.assert_allclose(fit.predict(oracle.dyads(15, False)), chances, atol=1e-9)
    assert fit.likelihood == "pseudo-likelihood"


@pytest.mark.parametrize(
    ("directed", "terms", "constraints"),
    [
        (False, f"{GWESP} + gwdsp(0.5, fixed=TRUE) + degree(1)", ""),
        (True, f"mutual + {GWESP} + istar(2) + triadcensus(c('111D', '111U'))", ""),
        (False, GWESP, "bd(maxout=13)"),
    ],
)
def test_groups_give_the_mple_of_listing_every_dyad(monkeypatch, directed, terms, constraints):
    net = oracle.random_network(500, 800, 0, directed)
    net = net.sampled(egos=range(450)).with_missing([(0, k) for k in range(1, 200)])
    networks = [net, oracle.random_network(60, 90, 1, directed)]
    model = jn.ERGM(f"edges + nodematch('g') + {terms}", constraints=constraints)
    monkeypatch.setattr("jaxnet.models.ergm.fitting.mple._MOST_TIES_TO_SIMULATE", 0)
    grouped = jn.fit(model, networks, seed=0, method="mple")
    monkeypatch.setattr(rows, "FEW_DYADS", 10**7)
    listed = jn.fit(model, networks, seed=0, method="mple")
    np.testing.assert_allclose(grouped.coef, listed.coef, atol=1e-7)
    np.testing.assert_allclose(grouped.se, listed.se, rtol=0.1)
    assert grouped.loglik == pytest.approx(listed.loglik, abs=1e-6)


@pytest.mark.parametrize("directed", [False, True])
def test_a_sampled_mple_is_within_its_monte_carlo_error(monkeypatch, directed):
    net, model = (
        oracle.random_network(900, 2_500, 0, directed),
        jn.ERGM(f"edges + absdiff('x') + {GWESP}"),
    )
    listed = jn.fit(model, net, seed=0, method="mple")
    monkeypatch.setattr(estimate, "MOST_ROWS", 150_000)
    sampled = jn.fit(model, net, seed=0, method="mple")
    assert not listed.mc_error.any()
    np.testing.assert_array_less(np.abs(sampled.coef - listed.coef), 4 * sampled.mc_error)
    np.testing.assert_array_less(sampled.mc_error, 0.3 * listed.se)


@pytest.mark.parametrize(("n", "coef"), [(80, [-3.7, 0.6]), (1_500, [-7.0, 1.2])])
def test_the_mples_errors_match_its_spread_where_the_naive_ones_do_not(monkeypatch, n, coef):
    """The small network's sandwich comes from simulation, and the large one's from its nodes."""
    model = jn.ERGM(f"edges + {GWESP}")
    networks = jn.simulate(model, oracle.network(n, []), coef, nsim=80, seed=0)
    limit = "jaxnet.models.ergm.fitting.mple._MOST_TIES_TO_SIMULATE"
    monkeypatch.setattr(limit, 0)
    fits = [jn.fit(model, net, seed=0, method="mple") for net in networks]
    spread = np.std([fit.coef.iloc[1] for fit in fits])
    if n == 80:
        monkeypatch.undo()
        fits = [jn.fit(model, net, seed=0, method="mple") for net in networks[:5]]
    assert np.mean([fit.se.iloc[1] for fit in fits]) == pytest.approx(spread, rel=0.25)
    assert np.mean([fit.state["naive_cov"][1, 1] ** 0.5 for fit in fits]) < 0.75 * spread


def test_independent_dyads_with_a_continuous_covariate_are_fitted_exactly():
    net, model = oracle.random_network(1_000, 2_000, 0), jn.ERGM("edges + absdiff('x')")
    fit = jn.fit(model, net, seed=0)
    i, j = np.triu_indices(1_000, 1)
    design = np.column_stack(
        [np.ones(len(i)), np.abs(net.nodes.x.values[i] - net.nodes.x.values[j])]
    )
    score = (oracle.matrix(net)[i, j] - expit(design @ fit.coef)) @ design
    assert fit.method == "exact"
    np.testing.assert_array_less(np.abs(fit.cov @ score), 0.01 * fit.se)


def test_a_seed_repeats_a_fit_with_or_without_64_bits():
    first = jn.fit(jn.ERGM(TRIANGLES), SIX, seed=3)
    with jax.enable_x64():
        again = jn.fit(jn.ERGM(TRIANGLES), SIX, seed=3)
    assert (first.coef == again.coef).all()
    assert first.loglik == again.loglik
    assert (jn.fit(jn.ERGM(TRIANGLES), SIX, seed=4).coef != first.coef).all()
