from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxnet as jn
from jaxnet.dyads import exact, runtime
from jaxnet.inference import independent
from tests.data import SLOW, needs_data, real_network, reference, slow
from tests.naive import FUNCTIONS, Naive, euclidean, haversine, pairwise, people, town, with_ties

XY = jn.Euclidean("x", "y")
PLAIN = jn.Spatial("power_law", XY)


def assert_is_maximum(fit, naive):
    coef = fit.coef.to_numpy()
    assert fit.loglik == pytest.approx(naive.loglik(coef), abs=1e-5)
    cov = naive.cov(coef)
    np.testing.assert_allclose(cov @ naive.gradient(coef) / fit.se, 0, atol=1e-3)
    np.testing.assert_allclose(fit.se, np.sqrt(np.diag(cov)), rtol=5e-3)


@pytest.mark.parametrize("sif", FUNCTIONS)
def test_each_function_with_nodemix_and_absdiff(sif):
    net = people(300, places=150)
    mix = [
        pairwise(net.nodes, "kind", f) for f in (np.not_equal, lambda a, b: (a == b) & (a == "b"))
    ]
    gap = pairwise(net.nodes, "age", lambda a, b: abs(a - b))
    parts = {"pb": [*mix, gap], "alpha": mix}
    truth = [0.5, -0.6, 0.3, -0.03, -5, 0.3, -0.3, -1.5 if sif == "logistic" else 0.7]
    net = with_ties(net, Naive(net, sif, haversine(net.nodes), **parts).p(truth))
    model = jn.Spatial(sif, jn.LatLon(), "nodemix('kind') + absdiff('age')", "nodemix('kind')")
    fit = jn.fit(model, net)
    assert list(fit.coef.index[:4]) == [
        "pb.intercept",
        "pb.mix.kind.a.b",
        "pb.mix.kind.b.b",
        "pb.absdiff.age",
    ]
    assert_is_maximum(fit, Naive(net, sif, haversine(net.nodes), **parts))
    assert (np.abs(fit.coef - truth[: len(fit.coef)]) < 4 * fit.se).all()
    assert fit.bic == pytest.approx(len(fit.coef) * np.log(300 * 299 / 2) - 2 * fit.loglik)
    assert not fit.mc_error.any()


@pytest.mark.parametrize(
    ("directed", "term"), [(False, "nodecov"), (True, "nodecov"), (True, "nodeocov")]
)
def test_robust_errors_equal_the_naive_sandwich(directed, term):
    net = people(150, places=60, directed=directed)
    popular = np.random.default_rng(3).normal(0, 0.7, 150)
    p = Naive(net, "power_law", euclidean(net.nodes), [np.add.outer(popular, popular)]).p(
        [-1, 1, -0.5, 0.5]
    )
    net = with_ties(net, p).with_attributes(year=2000 + net.nodes.club % 2)
    fit = jn.fit(jn.Spatial("power_law", XY, pb=f"{term}('year')"), net)
    years = pairwise(net.nodes, "year", lambda a, b: a - 2000 + (b - 2000) * (term == "nodecov"))
    naive = Naive(net, "power_law", euclidean(net.nodes), [years])
    coef = fit.coef.to_numpy() + np.eye(4)[0] * fit.coef.iloc[1] * (
        4000 if term == "nodecov" else 2000
    )
    assert fit.loglik == pytest.approx(naive.loglik(coef))
    np.testing.assert_allclose(
        fit.robust_se[1:], np.sqrt(np.diag(naive.robust_cov(coef)))[1:], rtol=0.01
    )
    assert fit.robust_se.iloc[1] > 1.3 * fit.se.iloc[1]


def test_other_distances_and_edgecov():
    net = people(150, directed=True)
    blau = sum(pairwise(net.nodes, column, lambda a, b: abs(a - b)) for column in ("x", "y", "age"))
    uphill = blau * np.random.default_rng(0).uniform(0.9, 1.1, blau.shape)
    cost = np.random.default_rng(1).normal(5, 1, blau.shape)
    net = with_ties(net, 0.5 * np.exp(-blau / 8)).with_dyad_covariates(cost=cost)
    for coords, distance in [(jn.Manhattan("x", "y", "age"), blau), (uphill, uphill)]:
        fit = jn.fit(jn.Spatial("exponential", coords, pb="edgecov('cost')"), net)
        assert_is_maximum(fit, Naive(net, "exponential", distance, [cost]))


def test_order_ids_and_units_change_nothing():
    net, model = town(), jn.Spatial("power_law", XY, pb="absdiff('age')")
    table = net.nodes.sample(frac=1, random_state=0).rename(index="n{}".format)
    table[["x", "y", "age"]] = table[["x", "y", "age"]] * 1e6 + 1e9
    other = jn.Network.from_edges(net.edges.map("n{}".format)[::-1], table)
    first, second = jn.fit(model, net), jn.fit(model, other)
    assert second.loglik == pytest.approx(first.loglik, abs=1e-6)
    expected = first.coef * [1, 1e-6, 1, 1] - [0, 0, np.log(1e6), 0]
    np.testing.assert_allclose((second.coef - expected) / second.se, 0, atol=1e-3)


@pytest.mark.parametrize(
    "optimizer", [optax.adam(0.1), pytest.param(optax.lbfgs(), marks=slow), optax.sgd(1e4)]
)
def test_any_optimizer_reaches_the_same_fit(optimizer):
    net = town()
    assert_is_maximum(
        jn.fit(PLAIN, net, optimizer=optimizer), Naive(net, "power_law", euclidean(net.nodes))
    )


def test_the_optimizer_is_what_runs():
    def refuse(*args, **kwargs):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        jn.fit(PLAIN, town(), optimizer=optax.stateless(refuse))


def test_a_prior_gives_the_posterior_mode():
    net, model = town(), jn.Spatial("power_law", XY, pb="nodecov('age')")
    prior = {"pb.intercept": jn.Normal(-2, 0.2), "pb.nodecov.age": jn.Normal(0, 0.01)}
    fit = jn.fit(model, net, prior=prior)
    ages = pairwise(net.nodes, "age", np.add) / 100
    naive, units = Naive(net, "power_law", euclidean(net.nodes), [ages]), np.array([1, 100, 1, 1])
    coef, precision = fit.coef.to_numpy() * units, np.array([25, 1, 0, 0])
    np.testing.assert_allclose(naive.gradient(coef), precision * (coef - [-2, 0, 0, 0]), atol=1e-3)
    cov = np.linalg.inv(np.linalg.inv(naive.cov(coef)) + np.diag(precision))
    np.testing.assert_allclose(fit.se * units, np.sqrt(np.diag(cov)), rtol=1e-3)
    assert fit.loglik == pytest.approx(naive.loglik(coef))


class Rational(eqx.Module):
    """The power law again, with its own parameters for α and γ."""

    scale: jax.Array
    log_decay: jax.Array

    def log_prob(self, distance, logit_pb):
        falloff = jnp.exp(self.log_decay) * jnp.log1p(distance / self.scale)
        return jax.nn.log_sigmoid(logit_pb) - falloff


def test_a_users_module_and_term_equal_the_built_in_ones(tmp_path):
    net = town()
    built_in = jn.fit(jn.Spatial("power_law", XY, pb="absdiff('age')"), net)
    gap = jn.PairTerm("gap", lambda a, b: abs(a["age"] - b["age"]))
    model = jn.Spatial(Rational(jnp.array(3.0), jnp.array(0.0)), XY, pb=gap)
    own = jn.fit(model, net)
    assert list(own.coef.index) == ["pb.intercept", "pb.gap", "sif.scale", "sif.log_decay"]
    assert own.loglik == pytest.approx(built_in.loglik, abs=1e-6)
    for errors in ("se", "robust_se"):
        found, expected = (getattr(fit, errors).to_numpy() for fit in (own, built_in))
        np.testing.assert_allclose(found, expected * [1, 1, own.coef["sif.scale"], 1], rtol=5e-3)
    assert own.params["sif"].scale == pytest.approx(own.coef["sif.scale"])
    own.save(tmp_path / "own.jaxnet")
    assert jn.load(tmp_path / "own.jaxnet").summary() == own.summary()
    with pytest.raises(jn.ModelError, match="model=model"):
        jn.load(tmp_path / "own.jaxnet").predict([(0, 1)])
    again = jn.load(tmp_path / "own.jaxnet", model)
    assert again.predict([(0, 1)]) == pytest.approx(built_in.predict([(0, 1)]), rel=1e-4)
    assert np.mean([n.n_edges for n in again.simulate(50, 0)]) == pytest.approx(
        net.n_edges, rel=0.03
    )


def test_a_power_law_that_wants_to_be_exponential():
    net = town(coef=(-0.5, 0.5, -3), sif="logistic")
    fit, limit = jn.fit(PLAIN, net), jn.fit(jn.Spatial("exponential", XY), net)
    assert fit.coef.tolist() == pytest.approx([limit.coef.iloc[0], -np.inf, np.inf], abs=1e-4)
    assert fit.se.tolist() == pytest.approx([limit.se.iloc[0], np.inf, np.inf], rel=1e-3)
    assert fit.loglik == pytest.approx(limit.loglik, abs=1e-4)
    assert "sif='exponential'" in fit.summary()
    assert fit.predict([(0, 1)]) == pytest.approx(limit.predict([(0, 1)]), rel=1e-4)


def test_pb_at_one():
    net = people(200, places=50)
    net = with_ties(net, (1 + 3 * euclidean(net.nodes)) ** -1.5)
    fit = jn.fit(PLAIN, net)
    assert fit.status.tolist() == ["infinite", "estimated", "estimated"]
    assert fit.coef["pb.intercept"] == np.inf
    assert "boundary of 1" in fit.summary()
    aged = jn.fit(jn.Spatial("power_law", XY, pb="nodecov('age')"), net)
    assert aged.status.iloc[0] == "infinite"
    assert np.isfinite(jn.fit(PLAIN, net, prior=jn.Normal(0, 5)).coef).all()


@pytest.mark.parametrize("method", ["exact", "sample"])
def test_a_level_without_ties_leaves_the_others_fitted(method):
    net = town(400)
    others = net.subgraph(net.nodes.index[net.nodes.club > 0])
    net = jn.Network.from_edges(others.edges, net.nodes.assign(hermit=net.nodes.club == 0))
    term = "nodefactor('hermit')"
    fit, expected = (
        jn.fit(jn.Spatial("power_law", XY, term, term), net, method=method, seed=0),
        jn.fit(PLAIN, others),
    )
    doubtful = fit.status[fit.status != "estimated"]
    assert list(doubtful.index) == ["pb.nodefactor.hermit.TRUE", "alpha.nodefactor.hermit.TRUE"]
    np.testing.assert_allclose((fit.coef - expected.coef).dropna() / expected.se, 0, atol=0.2)
    alone = jn.fit(jn.Spatial("power_law", XY, term), net, method=method, seed=0)
    assert alone.coef["pb.nodefactor.hermit.TRUE"] == -np.inf


def test_two_distances_cannot_identify_three_parameters():
    net = people(100, places=2)
    fit = jn.fit(PLAIN, with_ties(net, np.where(euclidean(net.nodes) > 0, 0.1, 0.3)))
    assert fit.status.tolist() == ["estimated", "not identified", "not identified"]
    assert np.isinf(fit.se[1:]).all()
    assert "not identified" in fit.summary()


def test_a_fit_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(independent, "_MOST_PASSES", 0)
    with pytest.raises(jn.ConvergenceError) as caught:
        jn.fit(PLAIN, town(coef=(-0.5, 0.5, -3), sif="logistic"))
    partial = caught.value.fit
    assert not partial.converged
    assert partial.summary().startswith("NOT CONVERGED")
    assert "*" not in partial.summary()
    with pytest.raises(jn.ModelError, match="did not converge"):
        jn.compare([partial])


@pytest.fixture(scope="module")
def city():
    model = jn.Spatial("attenuated_power_law", XY, pb="nodematch('club') + absdiff('age')")
    net = jn.simulate(model, people(6000), [-2, 1.5, -0.05, 1.5, 0.8], seed=0)[0]
    return model, net, jn.fit(model, net, method="exact", dtype="float64")


def test_a_users_term_keeps_long_codes_apart_in_float32(monkeypatch):
    monkeypatch.setattr(exact, "MOST_LISTED", 0)
    net = town().with_attributes(home=10**9 + np.arange(200) // 8)
    own, built_in = (
        jn.Spatial("power_law", XY, pb)
        for pb in (lambda a, b: a.home == b.home, "nodematch('home')")
    )
    found, expected = jn.fit(own, net, dtype="float32"), jn.fit(built_in, net)
    np.testing.assert_allclose(found.coef, expected.coef, atol=1e-3)
    with pytest.raises(jn.ModelError, match="enable_x64"):
        own.bind(net).log_likelihood(found.params)


def test_a_coefficient_that_trails_an_infinite_one_stays_finite():
    rng = np.random.default_rng(0)
    x, y = rng.random((30, 2)).T
    rng.choice(3, 30), rng.normal(size=30), rng.random(30)
    net = people(30).with_attributes(x=x, y=y)
    tied = rng.random((30, 30)) < 0.7 / (1 + 8 * euclidean(net.nodes)) ** 2
    fit = jn.fit(PLAIN, net.with_ties(np.argwhere(np.triu(tied, 1))))
    assert fit.status.tolist() == ["infinite", "estimated", "estimated"]


class NotALogarithm(eqx.Module):
    slope: jax.Array

    def log_prob(self, distance):
        return jax.nn.sigmoid(-self.slope * distance)


def test_float32_tiles_agree_with_float64(city):
    model, net, expected = city
    fit = jn.fit(model, net, method="exact")
    np.testing.assert_allclose((fit.coef - expected.coef) / expected.se, 0, atol=0.005)
    np.testing.assert_allclose(fit.robust_se, expected.robust_se, rtol=0.005)
    assert fit.loglik == pytest.approx(expected.loglik, abs=0.05)


@pytest.mark.parametrize("method", [pytest.param("sample", marks=slow), "auto"])
def test_mc_error_matches_the_spread_over_seeds(city, method, monkeypatch):
    model, net, expected = city
    small = replace(runtime.sizes(), quick_pairs=1e6)
    monkeypatch.setattr(runtime, "sizes", lambda: small)
    fits = [jn.fit(model, net, method=method, seed=seed, dtype="float64") for seed in range(8)]
    errors = np.array([fit.coef for fit in fits]) - np.mean([fit.coef for fit in fits], axis=0)
    claimed = np.sqrt(np.mean([fit.mc_error**2 for fit in fits], axis=0))
    assert 0.6 < np.sqrt(np.mean((errors / claimed) ** 2) * 8 / 7) < 1.5
    for fit in fits:
        assert fit.method == "sample"
        assert (fit.mc_error <= 0.1 * fit.se).all()
        np.testing.assert_allclose((fit.coef - expected.coef) / expected.se, 0, atol=0.3)
        np.testing.assert_allclose(fit.se, expected.se, rtol=0.03)
        np.testing.assert_allclose(fit.robust_se, expected.robust_se, rtol=0.1)
        assert fit.loglik == pytest.approx(expected.loglik, abs=0.2)
    assert jn.fit(model, net, method=method, seed=0, dtype="float64").coef.equals(fits[0].coef)


def test_beyond_an_exact_pass_the_loglik_has_an_error(city, monkeypatch):
    model, net, expected = city
    monkeypatch.setattr(independent, "_AFFORDABLE", 0)
    monkeypatch.setattr(exact.ExactSum, "_over_tiles", None)
    fit = jn.fit(model, net, method="sample", seed=0)
    assert 0 < abs(fit.loglik - expected.loglik) < 5 * fit.loglik_error
    assert "Monte Carlo error" in fit.summary()


@slow
def test_intervals_cover_the_truth():
    model, truth = jn.Spatial("attenuated_power_law", XY, pb="nodematch('kind')"), [-1, 0.7, 0, 0.8]
    fits = [jn.fit(model, net) for net in jn.simulate(model, people(250), truth, 60, seed=0)]
    z = np.array([(fit.coef - truth) / fit.se for fit in fits])
    assert 0.9 <= np.mean(np.abs(z) < 1.96) < 1
    assert np.abs(z.mean(axis=0)).max() < 0.5


CASES = reference("spatial.json", [])


@needs_data
@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c['network']}-{c['sif']}-{len(c['coef'])}")
def test_reference_fits(case, method):
    if (
        case["network"] == "brightkite"
        and not SLOW
        and (method == "exact" or len(case["coef"]) != 3)
    ):
        pytest.skip("JAXNET_SLOW_TESTS is not set")
    formulas = {part: case.get(part, "") for part in ("pb", "alpha", "gamma")}
    net = real_network(case["network"], case["directed"])
    fit = jn.fit(jn.Spatial(case["sif"], jn.LatLon(), **formulas), net, method=method, seed=0)
    coef_tolerance, se_tolerance = (0.02, 0.03) if method == "exact" else (0.3, 0.2)
    assert (list(fit.coef.index), fit.n_dyads) == (case["names"], case["n_dyads"])
    np.testing.assert_allclose((fit.coef - case["coef"]) / case["se"], 0, atol=coef_tolerance)
    np.testing.assert_allclose(fit.se, case["se"], rtol=se_tolerance)
    assert fit.loglik == pytest.approx(case["loglik"], abs=0.5)
    assert (fit.mc_error <= 0.1 * fit.se).all()


NET = town(30)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: jn.Spatial("powerlaw", XY), "Did you mean 'power_law'"),
        (lambda: jn.Spatial("exponential", XY, gamma="nodecov('age')"), "has no gamma"),
        (lambda: jn.Spatial(coords=XY, pb="triangle"), "not a dyad-independent term"),
        (lambda: jn.Spatial(), "needs coords="),
        (lambda: jn.Spatial(lambda d: d, XY), "Equinox module"),
        (lambda: jn.fit(jn.Spatial(NotALogarithm(jnp.ones(())), XY), NET), "logarithm"),
        (lambda: jn.fit(jn.Spatial(coords=XY, pb=[lambda a, b: 1] * 2), NET), "stands twice"),
        (lambda: jn.fit(PLAIN, NET.with_attributes(x=[""] + [1] * 29)), "no value for 1"),
        (lambda: jn.fit(PLAIN, people(9)), "no edges"),
        (lambda: jn.fit(PLAIN, with_ties(people(9), np.ones((9, 9)))), "Every observed dyad"),
        (lambda: jn.fit(PLAIN, NET.with_attributes(x=1, y=1)), "same distance apart"),
        (lambda: jn.fit(PLAIN, NET.with_attributes(x={0: 1})), "'x' has no value for 29"),
        (lambda: jn.fit(PLAIN, NET.with_attributes(x=np.inf)), "'x' must hold finite"),
        (lambda: jn.fit(jn.Spatial(coords=jn.Euclidean("z")), NET), "no column 'z'"),
        (lambda: jn.fit(jn.Spatial(coords=-np.ones((30, 30))), NET), "negative"),
        (lambda: jn.fit(jn.Spatial(coords=np.triu(np.ones((30, 30)))), NET), "not symmetric"),
        (lambda: jn.fit(jn.Spatial(coords=XY, pb="edges"), NET), "pb.edges = pb.intercept"),
        (lambda: jn.fit(PLAIN, NET, method="fast"), "Unknown method"),
        (lambda: jn.fit(PLAIN, NET, prior={"pb": jn.Normal()}), "no coefficient"),
        (lambda: jn.fit(PLAIN, NET, optimizer="adam"), "optax"),
        (lambda: jn.fit(PLAIN, NET, device="tpu"), "no 'tpu' device"),
        (lambda: jn.fit(PLAIN, NET, seed=-1), "seed"),
        (lambda: jn.fit(PLAIN, NET.to_networkx()), "Expected a jn.Network"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(jn.JaxnetError, match=message):
        attempt()
