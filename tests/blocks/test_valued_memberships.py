"""Mixed membership with a family of values."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.stats import poisson

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.models.blocks.mixed import mixture
from jaxnet.models.blocks.mixed.mixture import Mixture
from tests.blocks import naive

# A sparse directed network, a bipartite one and a complete one, each with two blocks in a mode.
DESIGNS = {
    "poisson": (300, True, False, [0.8, 0.02, 0.2, 0.6, 0.3, 0.3]),
    "negative_binomial": (240, False, True, [8, 0.5, 0.5, 5, *[0.3] * 4, -0.7]),
    "normal": (100, False, False, [300, -100, 200, 0.3, 0.3, 4]),
}


def simulated(family, seed=0):
    n, directed, two_modes, coef = DESIGNS[family]
    people = jn.Network.from_edges([], nodes=n, directed=directed)
    people = people.with_attributes(mode=np.arange(n) % 2)
    model = jn.MixedMembership(4 if two_modes else 2, family)
    return model, jn.simulate(
        model, people.bipartite("mode") if two_modes else people, coef, seed=seed
    )[0]


@pytest.fixture(scope="module", params=DESIGNS)
def fit(request):
    model, net = simulated(request.param)
    hidden = np.random.default_rng(0).integers(net.n_nodes // 2, size=(200, 2)) * 2 + [0, 1]
    return jn.fit(model, net.with_missing(hidden).sampled(range(10, net.n_nodes)), seed=0)


def test_shares_and_coefficients_are_recovered(fit):
    coef, shares = np.array(DESIGNS[fit.model.family][3]), fit.network.nodes.filter(like="share")
    assert naive.matched(fit, shares.to_numpy())[1].min() > 0.97
    means, alpha = (fit.coef.index.str.startswith(kind) for kind in ("mean", "alpha"))
    np.testing.assert_allclose(sorted(fit.coef[means]), sorted(coef[means]), atol=0.1 * max(coef))
    assert fit.coef[alpha].mean() == pytest.approx(0.3, rel=0.3)
    own = ~means & ~alpha
    assert (abs(fit.coef[own] - coef[own]) < 3 * fit.se[own]).all()


def test_the_likelihood_is_scipys_and_survives_saving(fit, tmp_path):
    assert fit.loglik == pytest.approx(naive.valued_log_likelihood(fit))
    fit.save(tmp_path / "fit")
    loaded = jn.load(tmp_path / "fit")
    assert loaded.summary() == fit.summary()
    bound = loaded.model.bind(loaded.network)
    value, slope = jax.jit(jax.value_and_grad(bound.log_likelihood))(loaded.params)
    assert value == pytest.approx(fit.loglik, rel=1e-4)
    assert all(np.isfinite(own).all() for own in slope.values())
    np.testing.assert_allclose(bound.to_coef(bound.from_coef(fit.coef)), fit.coef, rtol=1e-4)


def test_simulations_have_the_fitted_means_and_chances(fit):
    seen, means = naive.observed(fit.network), naive.probabilities(fit)
    drawn = np.array([net.adjacency(True).toarray()[seen] for net in fit.simulate(40, seed=0)])
    misses = drawn - means[seen]
    for half in (means[seen] < np.median(means[seen]), means[seen] >= np.median(means[seen])):
        totals = misses[:, half].sum(axis=1)
        assert abs(totals.mean()) < 4 * totals.std() / np.sqrt(len(totals))
    if fit.model.family != "normal":
        chances = fit.model.tie_probabilities(fit, np.argwhere(seen))
        assert (drawn > 0).mean() == pytest.approx(chances.mean(), rel=0.01)


def test_it_beats_one_block_for_each_node(fit):
    hard = jn.fit(jn.BlockModel(fit.model.blocks, False, fit.model.family), fit.network, seed=0)
    assert jn.compare([hard, fit]).index[0] == 1
    assert fit.gof(19)["total by block"].p.max() > 0.1


@pytest.mark.parametrize("family", DESIGNS)
def test_a_sample_of_the_zeros_stands_for_them_all(family, monkeypatch):
    rng = np.random.default_rng(0)
    law = Mixture(rng.dirichlet([0.3, 0.3], 300), 0.02 + 0.2 * np.eye(2), "negative_binomial", 1.0)
    net = law.draw(jn.Network.from_edges([], nodes=300), rng)
    law = law._replace(family=family)
    exact = law.log_likelihood(net, rng)
    monkeypatch.setattr(mixture, "_SAMPLED_DYADS", 4096)
    sampled = law.log_likelihood(net, rng)
    assert abs(sampled.value - exact.value) < 4 * sampled.error + 1e-6
    assert sampled.error < 1e-3 * abs(exact.value)


@pytest.mark.parametrize("is_pure", [False, True])
def test_sharp_posteriors_reach_the_likelihood_of_the_truth(is_pure):
    rng, n = np.random.default_rng(0), 120
    shares = np.eye(2)[np.arange(n) % 2] if is_pure else rng.dirichlet([0.3, 0.3], n)
    means = shares @ [[6, 0.3], [0.3, 4]] @ shares.T * (10 if is_pure else 3e4)
    counts = np.triu(rng.poisson(means), 1)
    fit = jn.fit(
        jn.MixedMembership(2, "poisson"), jn.Network.from_adjacency(counts + counts.T), seed=0
    )
    assert fit.loglik > poisson.logpmf(counts, means)[np.triu_indices(n, 1)].sum() - 5


def test_the_command_line_and_refusals(tmp_path, capsys):
    model, net = simulated("normal")
    jn.write(net, tmp_path / "ties.csv")
    options = "--mixed --blocks 2 --family normal --seed 0"
    assert main(["fit", "blocks", str(tmp_path / "ties.csv"), *options.split()]) == 0
    assert "Sigma: 5" in capsys.readouterr().out
    with pytest.raises(jn.ModelError, match="no blocks to find"):
        jn.fit(model, replace(net, weights=np.ones(net.n_edges)))
    with pytest.raises(jn.InputError, match="whole number"):
        jn.fit(jn.MixedMembership(2, "poisson"), net)
