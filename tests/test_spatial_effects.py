"""Random effects of nodes, marginal effects of covariates, and the search over models."""

import jax
import numpy as np
import pytest
from scipy.special import expit, logsumexp

import jaxnet as jn
from jaxnet.dyads import effects
from jaxnet.inference import independent
from tests.naive import FUNCTIONS, Naive, euclidean, pairwise, people, town, with_ties

XY = jn.Euclidean("x", "y")


def popular(n, sent, received, directed=False, alpha=0.5):
    net = people(n, directed=directed)
    decay = FUNCTIONS["attenuated_power_law"](euclidean(net.nodes), np.exp(alpha), np.exp(0.7))
    return with_ties(net, expit(-1.5 + sent[:, None] + received) * decay)


def test_sociality_keeps_popular_nodes_from_distorting_the_curve(tmp_path, monkeypatch):
    effect = np.random.default_rng(3).normal(0, 1, 1200)
    net = popular(1200, effect, effect, alpha=1)
    model = jn.Spatial("attenuated_power_law", XY, effects=["sociality"])
    jn.fit(model, net, seed=0).save(tmp_path / "fit")
    fit, plain = jn.load(tmp_path / "fit"), jn.fit(jn.Spatial(model.sif, XY), net)
    assert list(fit.coef.index[:2]) == ["pb.intercept", "pb.sociality.sd"]
    assert (abs(fit.coef - [-1.5, 1, 1, 0.7]) < 3 * fit.se).all()
    assert 0 < (fit.mc_error / fit.se).max() < 0.25
    summed = jn.fit(model, net, seed=0, method="exact")
    assert (abs(fit.coef - summed.coef) < 0.3 * fit.se).all()
    monkeypatch.setattr(effects, "_ANCHOR_SAMPLES", 2)  # Their noise alone would add 1.3 SE.
    noisy = jn.fit(model, net, seed=0)
    assert abs((noisy.coef - summed.coef) / summed.se)["pb.sociality.sd"] < 0.7
    assert np.corrcoef(fit.effects.sociality, effect)[0, 1] > 0.75
    assert jn.compare({"plain": plain, "effects": fit}).index[0] == "effects"
    assert np.isnan(fit.table().z["pb.sociality.sd"])
    drawn = fit.simulate(3, seed=0)
    assert np.mean([each.n_edges for each in drawn]) == pytest.approx(net.n_edges, rel=0.05)
    degrees = [each.adjacency().sum(axis=1) for each in (net, *drawn)]
    assert np.corrcoef(degrees[0], sum(degrees[1:]))[0, 1] > 0.8
    assert fit.plot().axes[0].get_legend() is None
    assert fit.predict(np.transpose(np.triu_indices(1200, 1))).sum() == pytest.approx(
        net.n_edges, rel=0.01
    )
    intercept, _, alpha, gamma = fit.coef
    decay = FUNCTIONS[model.sif](euclidean(net.nodes)[0, 1], np.exp(alpha), np.exp(gamma))
    at_means = expit(intercept + fit.effects.sociality[:2].sum()) * decay
    assert np.exp(model.bind(net).log_prob(fit.params, 0, 1)) == pytest.approx(at_means, rel=1e-4)
    newcomer = net.nodes.iloc[:1].rename(index={0: 5000})
    assert 0 < fit.predict([(5000, 1)], nodes=newcomer) < 1
    [fresh] = jn.simulate(model, net, fit.coef, seed=0)
    assert fresh.adjacency().sum(axis=1).std() == pytest.approx(degrees[0].std(), rel=0.2)


def test_the_bound_is_close_under_the_marginal_likelihood():
    sent, received = np.random.default_rng(0).normal(0, [[1.0], [0.5]], (2, 60))
    net = popular(60, sent, received, directed=True, alpha=-1.5).sampled(range(50))
    model = jn.Spatial("attenuated_power_law", XY, effects=["receiver", "sender"])
    fit, naive = jn.fit(model, net, seed=0), Naive(net, model.sif, euclidean(net.nodes))
    assert fit.method == "exact"
    intercept, *sds, alpha, gamma = fit.coef
    assert sds[0] > sds[1]
    mean, sd = (
        np.array([fit.state[f"{part}.{kind}"] for kind in model.effects]) for part in ("mean", "sd")
    )
    decay, rng, ratios = (
        naive.function(naive.distance, np.exp(alpha), np.exp(gamma)),
        np.random.default_rng(0),
        [],
    )
    for z in rng.normal(size=(3000, 2, 60)):
        effect = mean + z * sd
        p = expit(intercept + effect[0][:, None] + effect[1]) * decay
        prior = -((effect.T / sds) ** 2).sum() / 2 - 60 * np.log(sds).sum()
        proposal = -(z**2 + 2 * np.log(sd)).sum() / 2
        ratios.append(np.log(np.where(naive.ties, p, 1 - p))[naive.dyads].sum() + prior - proposal)
    assert fit.loglik == pytest.approx(np.mean(ratios), abs=0.2)
    assert 0 < logsumexp(ratios) - np.log(3000) - fit.loglik < 3


@pytest.mark.parametrize(
    ("effects", "options", "message"),
    [
        ("popularity", {}, "Unknown effect"),
        (["sender"], {}, "no senders"),
        (["sender", "sociality"], {}, "in one"),
        ("sociality", {"method": "mcmc"}, "variational"),
    ],
)
def test_effects_that_do_not_suit_are_refused(effects, options, message):
    with pytest.raises(jn.ModelError, match=message):
        jn.fit(jn.Spatial(coords=XY, effects=effects), town(30), **options)


def test_marginal_effects_are_differences_of_the_naive_curve():
    net = town(200)
    model = jn.Spatial("power_law", XY, "nodematch('kind') + absdiff('age')", "absdiff('age')")
    fit = jn.fit(model, net)
    found = fit.marginal_effects([0, 2.5])
    same, gap = pairwise(net.nodes, "kind", np.equal), abs(pairwise(net.nodes, "age", np.subtract))

    def effects(coef):
        def p(same, gap):
            naive = Naive(net, "power_law", 2.5, [same, gap], [gap])
            return naive.p(coef)[naive.dyads].mean()

        return np.array([p(1, gap) - p(0, gap), (p(same, gap + 1e-4) - p(same, gap)) / 1e-4])

    coef, own = fit.coef.to_numpy(), found.xs(2.5, level="distance")
    slopes = np.array([effects(coef + s) - effects(coef - s) for s in 1e-5 * np.eye(6)]).T / 2e-5
    assert list(own.index) == ["nodematch.kind", "absdiff.age"]
    np.testing.assert_allclose(own.effect, effects(coef), rtol=0.02)
    np.testing.assert_allclose(own.se**2, np.diag(slopes @ fit.robust_cov @ slopes.T), rtol=0.05)
    with pytest.raises(jn.InputError, match="from 0 up"):
        fit.marginal_effects([-1])


def test_a_search_gives_each_models_own_fit():
    kinds = ["", "nodematch('kind')"]
    truth = jn.Spatial("power_law", XY, alpha=kinds[1])
    [net] = jn.simulate(truth, people(250), [0, 0, -0.7, 0.8], seed=0)
    models = jn.Spatial.grid(
        XY, ["power_law", "exponential"], alpha=kinds, gamma=["", "absdiff('age')"]
    )
    prior = {"pb.intercept": jn.Normal(0, 3)}
    found = jn.search(models, net, prior=prior)
    assert list(found) == [1, 2, 3, 4, 5, 6]
    assert found.best.title == truth.title()
    assert found.table.bic.is_monotonic_increasing
    assert found.table["alpha: nodematch('kind')"].sum() == 3
    assert repr(found).count("✓") == 5
    for number in (2, 5):
        shared, own = found[number], jn.fit(models[number - 1], net, prior=prior)
        assert (abs(shared.coef - own.coef) < 0.001 * own.se).all()
        np.testing.assert_allclose(shared.robust_cov, own.robust_cov, rtol=0.01)
        assert shared.bic == pytest.approx(own.bic, abs=0.001)
    with pytest.raises(jn.ModelError, match="one family"):
        jn.search([truth, jn.ERGM("edges")], net)
    assert jn.search([jn.ERGM("edges"), jn.ERGM("edges + " + kinds[1])], net).table.index[0] == 2


def test_sampled_fits_are_compared_on_the_same_draws(monkeypatch):
    [net] = jn.simulate(jn.Spatial(coords=XY), people(8000), [-1, 2.5, 0.8], seed=0)
    monkeypatch.setattr(independent, "_AFFORDABLE", 0)
    found = jn.search(jn.Spatial.grid(XY, pb=["", "absdiff('age')"]), net, method="sample", seed=0)
    with jax.enable_x64():
        exact = [float(f.model.bind(net).log_likelihood(f.params)) for f in found.values()]
    error = found.table.delta_error.max() / 2
    assert 0 < error < found.best.loglik_error / 3
    assert found[2].loglik - found[1].loglik == pytest.approx(exact[1] - exact[0], abs=4 * error)
