"""Fits, and what a user does with them."""

import json
from collections import Counter
from itertools import combinations

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.special import expit

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.io import journal
from jaxnet.models.latent import ascent, chains, estimate, posterior, search, variational
from jaxnet.models.latent.problem import Problem
from jaxnet.models.latent.setup import Setup
from tests.latent import naive

TRIANGLES = jn.Network.from_edges(
    [tuple(tie) for tie in ("ab", "bc", "ac", "de", "ef", "df")], nodes=list("abcdefg")
)


@pytest.fixture(scope="module")
def fit():
    return jn.fit(jn.LatentSpace(), TRIANGLES, seed=0)


def test_a_disconnected_network_keeps_every_node(fit):
    assert fit.positions.index.tolist() == list("abcdefg")
    assert np.isfinite(fit.positions).all(axis=None)
    assert "3 components" in fit.summary()
    assert any("the prior sets their separation" in note for note in fit.notes)
    assert "'auto' chose 'mcmc'" in fit.summary()
    assert "chains agreed" in fit.summary()


def test_the_point_estimate_has_the_posteriors_probabilities(fit):
    i, j = np.triu_indices(7, 1)
    ids, draws, bound = fit.positions.index, fit.draws, fit.model.bind(TRIANGLES)
    mean = expit(naive.logits(draws["positions"], draws["intercept"][..., None, None]))
    mean = mean.mean(axis=(0, 1), dtype=float)[i, j]
    np.testing.assert_allclose(fit.predict(np.stack([ids[i], ids[j]], axis=1)), mean, atol=1e-5)
    np.testing.assert_allclose(np.exp(bound.log_prob(fit.params, i, j)), mean, atol=0.08)
    np.testing.assert_allclose(fit.params["positions"], fit.positions, atol=1e-5)
    assert bound.log_likelihood(fit.params) == pytest.approx(fit.loglik, abs=1e-3)
    edges = [net.n_edges for net in fit.simulate(100, seed=0)]
    assert np.mean(edges) == pytest.approx(mean.sum(), abs=0.4 * np.std(edges))


def test_a_new_node_could_be_anywhere(fit):
    draws, rng = fit.draws, np.random.default_rng(0)
    new = rng.normal(size=(*draws["Z.var"].shape, 2)) * draws["Z.var"][..., None] ** 0.5
    gaps = np.linalg.norm(new - draws["positions"][:, :, 0], axis=-1)
    found = fit.predict([("a", "new"), ("a", "b")], nodes=pd.DataFrame({"id": ["new", "b"]}))
    assert found[0] == pytest.approx(expit(draws["intercept"] - gaps).mean(), abs=0.01)
    assert found[1] == pytest.approx(fit.predict([("a", "b")])[0])


def test_results_survive_saving_and_reach_arviz(fit, tmp_path):
    fit.save(tmp_path / "fit.jaxnet")
    again = jn.load(tmp_path / "fit.jaxnet")
    assert (again.summary(), again.bic) == (fit.summary(), fit.bic)
    assert again.positions.equals(fit.positions)
    assert again.gof(5)["degree"].equals(fit.gof(5)["degree"])
    drawn = again.to_arviz().posterior["positions"].sel(node="c")
    np.testing.assert_array_equal(drawn, fit.draws["positions"][:, :, 2])
    with pytest.raises(jn.ModelError, match="no labels"):
        _ = fit.labels


def test_plots_draw_nodes_ties_regions_and_plain_labels(fit):
    net = TRIANGLES.with_attributes(kind=["$a^$"] * 3 + ["_b"] * 3 + [None], x=np.arange(7) / 2)
    own = jn.Fit(**vars(fit) | {"networks": (net,)})
    figure = own.plot(color="kind")
    ties, regions, nodes = figure.axes[0].collections
    assert [len(ties.get_segments()), len(regions.get_offsets()), len(nodes.get_offsets())] == [
        6,
        7,
        7,
    ]
    assert len(figure.axes[0].get_legend().get_texts()) == 3
    figure.draw_without_rendering()
    assert len(own.plot(color="x", ties=False).axes) == 2
    with pytest.raises(jn.ModelError, match="axes 0 to 1"):
        own.plot(dims=(0, 2))


def test_a_node_that_could_be_anywhere_is_drawn_hollow(fit):
    positions = np.random.default_rng(0).normal(size=(400, 2))
    sd = np.where(np.arange(400) < 30, 5, 0.05)[:, None]
    state = {"positions": positions, "mean.positions": positions, "sd.positions": sd}
    changes = {"networks": (jn.erdos_renyi(400, 0.01, seed=0),), "method": "vi", "state": state}
    axes = jn.Fit(**vars(fit) | changes).plot().axes[0]
    assert (axes.collections[-1].get_facecolors()[:, 3] == 0).sum() == 30
    assert "Hollow: 30" in axes.get_title()


def test_chains_that_run_out_of_budget_say_so(monkeypatch):
    with pytest.raises(jn.ConvergenceError, match="budget of 50 sweeps") as caught:
        jn.fit(jn.LatentSpace(budget=50), TRIANGLES, method="mcmc", seed=0)
    assert "NOT CONVERGED" in caught.value.fit.summary()
    with pytest.raises(jn.ModelError, match="did not converge"):
        jn.compare([caught.value.fit])
    fallback = jn.fit(jn.LatentSpace(budget=50), TRIANGLES, seed=0)
    assert fallback.method == "vi"
    assert "'auto' tried 'mcmc'" in fallback.summary()
    monkeypatch.setattr(posterior, "_MOST_KEPT_VALUES", 0)
    thinned = jn.fit(jn.LatentSpace(), TRIANGLES, method="mcmc", seed=0)
    assert thinned.draws["positions"].shape[1] <= 400


@pytest.mark.parametrize("method", ["vi", "map"])
def test_point_methods_repeat_and_print_no_errors(method, fit):
    found, again = (jn.fit(jn.LatentSpace(), TRIANGLES, method=method, seed=3) for _ in "ab")
    assert found.positions.equals(again.positions)
    assert found.table()[["se", "z", "p"]].isna().all(axis=None)
    assert "no standard errors" in found.summary()
    assert "nan" not in found.summary()
    assert found.predict(list(combinations("abcdefg", 2))).sum() == pytest.approx(6, abs=0.4)
    assert jn.compare([found, fit]).delta_bic.max() < 2
    with pytest.raises(jn.ModelError, match="method='mcmc'"):
        _ = found.draws


def test_a_users_optimizer_is_used():
    def mode(rate):
        return jn.fit(jn.LatentSpace(), TRIANGLES, method="map", seed=0, optimizer=rate).coef

    assert mode(optax.adam(0.01)).iloc[0] == pytest.approx(mode(None).iloc[0], abs=0.15)


def test_compare_picks_the_dimension_and_the_clusters(monkeypatch):
    monkeypatch.setattr(search, "_MOST", 2)

    def ranked(net, name, values):
        models = {k: jn.LatentSpace(**{name: k}) for k in values}
        fits = {k: jn.fit(model, net, method="vi", seed=0) for k, model in models.items()}
        return jn.compare(fits).index[0], fits

    assert ranked(naive.simulated(90)[0], "dim", (1, 2, 3))[0] == 2
    best, fits = ranked(naive.simulated(90, clusters=3)[0], "clusters", (0, 3, 4))
    assert best == 3
    assert (fits[3].labels == np.arange(90) % 3).mean() > 0.95
    np.testing.assert_allclose(fits[3].memberships.sum(axis=1), 1)


def test_compare_refuses_other_criteria(fit):
    with pytest.raises(jn.ModelError, match="not comparable"):
        jn.compare([fit, jn.fit(jn.ERGM("edges"), TRIANGLES)])
    hidden = jn.fit(jn.LatentSpace(), TRIANGLES.with_missing([("a", "g")]), method="vi", seed=0)
    with pytest.raises(jn.ModelError, match="not comparable"):
        jn.compare([fit, hidden])


def test_a_large_network_is_recovered_from_samples_of_its_dyads(monkeypatch):
    monkeypatch.setattr(search, "_MOST", 1)
    n, rng = 2000, np.random.default_rng(0)
    positions, x = rng.uniform(0, 25, (n, 2)), rng.integers(3, size=n)
    net = naive.network(naive.logits(positions, 1.0 * (x[:, None] == x)), False, rng)
    fit = jn.fit(jn.LatentSpace(covariates="nodematch('x')"), net.with_attributes(x=x), seed=0)
    assert "'auto' chose 'vi'" in fit.summary()
    assert np.corrcoef(pdist(positions), pdist(fit.positions))[0, 1] > 0.98
    assert fit.coef["nodematch.x"] == pytest.approx(1, abs=0.08)
    assert fit.simulate(seed=0)[0].n_edges == pytest.approx(net.n_edges, rel=0.03)
    coef = fit.model.bind(fit.network).to_coef(fit.params).tolist()
    eta = naive.logits(fit.positions.to_numpy(), coef[0] + coef[1] * (x[:, None] == x))
    assert fit.loglik == pytest.approx(naive.log_likelihood(net, eta), abs=0.5)
    assert np.triu(expit(eta), 1).sum() == pytest.approx(net.n_edges, rel=0.02)


@pytest.mark.parametrize(
    ("covariates", "sizes"), [("", (8, 30)), ("nodematch('x')", (2000, 1850))], ids=["few", "many"]
)
def test_a_second_network_of_similar_size_compiles_nothing(covariates, sizes, monkeypatch):
    monkeypatch.setattr(search, "_MOST", 1)
    monkeypatch.setattr(search, "_THOROUGH", search.Schedule(50, 25, 25))
    monkeypatch.setattr(variational, "_STEPS", 50)
    monkeypatch.setattr(variational, "_TOLERANCE", 1)
    lowered = Counter()

    def listen(event, seconds, **_):
        lowered[n] += event.endswith("jaxpr_to_mlir_module_duration")

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        for n in sizes:
            jax.jit(lambda: 0).lower()  # So that a listener that hears nothing fails.
            net = jn.erdos_renyi(n, min(24 / n, 0.3), seed=0).with_attributes(x=np.arange(n) % 3)
            jn.fit(jn.LatentSpace(covariates=covariates), net, method="vi", seed=0)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert lowered[sizes[1]] == 1


def test_exact_sums_of_similar_size_have_one_shape():
    nets = [jn.erdos_renyi(n, 0.02, seed=0) for n in (450, 510)]
    problems = [Problem.of(Setup.of(jn.LatentSpace(), net), None, True) for net in nets]
    one, other = (jax.tree.flatten(jax.tree.map(np.shape, p.dyads)) for p in problems)
    assert one == other


def test_quick_searches_stand_only_if_they_agree():
    def layouts(net):
        with jax.enable_x64():
            problem = Problem.of(Setup.of(jn.LatentSpace(), net), None, True)
            return len(search.search(problem, np.random.default_rng(0), wants_rivals=False))

    assert layouts(naive.simulated(90, intercept=3.0)[0]) == 1
    assert layouts(jn.erdos_renyi(90, 0.2, seed=0)) == search._MOST


def test_the_command_line_fits_and_saves(tmp_path, capsys):
    jn.write(TRIANGLES.with_attributes(kind=list("xxxyyyz")), tmp_path / "ties.csv")
    out = str(tmp_path / "fit.jaxnet")
    command = ["fit", "latent", str(tmp_path / "ties.csv"), "--dim", "2", "--method", "vi"]
    assert main([*command, "--json", "--out", out, "--seed", "0"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["converged"], found["se"]) == (True, {"intercept": None})
    assert jn.load(out).bic == found["bic"]
    assert found["positions"]["d"] == jn.load(out).positions.loc["d"].tolist()
    assert main(["show", out, "--plot", str(tmp_path / "fit.png"), "--color", "kind"]) == 0
    assert (tmp_path / "fit.png").stat().st_size
    assert main(["show", out, "--plot", str(tmp_path / "fit.png"), "--color", "age"]) == 2


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ({"dim": 0}, {}, "dim is a whole number"),
        ({"clusters": 2.5}, {}, "clusters is a whole number"),
        ({"clusters": 8}, {}, "7 nodes cannot fill"),
        ({"form": "iner"}, {}, "Did you mean 'inner'"),
        ({"effects": ["reciever"]}, {}, "Did you mean 'receiver'"),
        ({"effects": "sender"}, {}, "undirected"),
        ({"covariates": "triangle"}, {}, "not a dyad-independent term"),
        ({"covariates": "edges"}, {}, "collinear"),
        ({}, {"prior": {"Z.vr": 1}}, "Did you mean 'Z.var'"),
        ({}, {"prior": {"Z.var": -1}}, "is a number from"),
        ({}, {"method": "mcmc", "optimizer": optax.adam(0.1)}, "uses no optimizer"),
    ],
)
def test_bad_models_are_refused(model, options, message):
    with pytest.raises(jn.ModelError, match=message):
        jn.fit(jn.LatentSpace(**model), TRIANGLES, **options)


def test_networks_that_cannot_be_fitted_are_refused():
    with pytest.raises(jn.InputError, match="no edges"):
        jn.fit(jn.LatentSpace(), jn.Network.from_edges([], nodes=5))
    large = jn.Network.from_edges([(0, 1)], nodes=estimate.MOST_MCMC_NODES + 1)
    with pytest.raises(jn.ModelError, match="Use method='vi'"):
        jn.fit(jn.LatentSpace(), large, method="mcmc")


def test_a_stopped_fit_resumes_to_the_same_answer(fit, tmp_path, monkeypatch):
    calls, most = Counter(), 12

    def counted(name, function):
        def run(*args):
            calls[name] += 1
            if calls["sweeps"] > most:
                raise KeyboardInterrupt
            return function(*args)

        return run

    monkeypatch.setattr(journal, "_SECONDS_A_FILE", -1)
    monkeypatch.setattr(chains.Sampler, "_run", counted("sweeps", chains.Sampler._run))
    monkeypatch.setattr(ascent, "_compiled_climb", counted("climbs", ascent._compiled_climb))
    with pytest.raises(KeyboardInterrupt):
        jn.fit(jn.LatentSpace(), TRIANGLES, seed=0, checkpoint=tmp_path)
    calls.clear()
    most = 0
    with pytest.raises(KeyboardInterrupt):
        jn.fit(jn.LatentSpace(), TRIANGLES, seed=0, checkpoint=tmp_path)
    assert calls == {"sweeps": 1}
    calls.clear()
    most = np.inf
    resumed = jn.fit(jn.LatentSpace(), TRIANGLES, seed=0, checkpoint=tmp_path)
    blocks = (chains.WARM_UP + fit.draws["loglik"].shape[1]) // chains.BLOCK
    assert calls["sweeps"] == blocks - 12
    np.testing.assert_array_equal(resumed.draws["positions"], fit.draws["positions"])
    assert resumed.summary() == fit.summary()
    assert not list(tmp_path.iterdir())


def test_a_binary_models_specification_is_that_of_files_without_families():
    assert "family" not in jn.LatentSpace().to_spec()
    assert jn.LatentSpace.from_spec(jn.LatentSpace(family="normal").to_spec()).family == "normal"
