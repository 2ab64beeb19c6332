import jax
import numpy as np
import optax
import pytest
from scipy.stats import multivariate_normal

import jaxnet as jn
from jaxnet.models.blocks.mixed import mixture, variational
from jaxnet.models.blocks.mixed.dyads import in_batches
from jaxnet.models.blocks.mixed.law import Law
from jaxnet.models.blocks.mixed.shares import around, drawn
from jaxnet.models.blocks.untied import Untied
from tests.blocks import naive


@pytest.fixture(scope="module")
def small():
    net = naive.mixed(60, 0.05 + 0.8 * np.eye(3), 0.15, False)[0]
    return jn.fit(jn.MixedMembership(3), net, seed=0)


def test_memberships_of_2000_nodes_are_recovered():
    net, shares = naive.mixed(2000, 0.002 + 0.1 * np.eye(4), 0.2, False)
    fit = jn.fit(jn.MixedMembership(4), net, seed=0)
    assert naive.matched(fit, shares)[1].min() > 0.95
    np.testing.assert_allclose(np.diag(fit.block_matrix), 0.102, rtol=0.1)
    np.testing.assert_allclose(fit.coef.filter(like="alpha"), 0.2, rtol=0.1)
    assert np.median(fit.block_matrix) == pytest.approx(0.002, abs=0.0015)


def test_pure_memberships_converge_to_a_small_alpha():
    net = jn.block_graph([20, 20, 20], 0.05 + 0.8 * np.eye(3), seed=0)
    assert jn.fit(jn.MixedMembership(3), net, seed=0).coef.filter(like="alpha").max() < 0.05


def test_the_entropy_is_that_of_the_drawn_contrasts():
    rng, allowed = np.random.default_rng(0), np.array([[True, False, True, True], [False] * 4])
    law = {name: rng.normal(0, 0.7, (2, 4)) for name in around(1.0 * allowed)}

    def contrasts(noise):
        own = drawn(law, jax.numpy.zeros((2, 4)).at[0, [0, 2, 3]].set(noise), allowed)
        return own[0][0, 2:] - own[0][0, 0], own[1]

    # A smooth map of three normals to two values has the entropy of a normal, at each slope.
    with jax.enable_x64():
        slopes, entropy = jax.jacobian(contrasts, has_aux=True)(rng.normal(size=3))
    assert entropy == pytest.approx(
        multivariate_normal(cov=np.inner(slopes, slopes)).entropy(), 1e-5
    )


def test_a_directed_cycle_is_recovered_from_part_of_its_dyads():
    blocks = 0.02 + 0.5 * np.roll(np.eye(3), 1, axis=0)
    net, shares = naive.mixed(300, blocks, 0.3, True)
    net = naive.partly_observed(net, np.random.default_rng(0))
    fit = jn.fit(jn.MixedMembership(3), net, seed=0)
    order, correlations = naive.matched(fit, shares)
    assert correlations.min() > 0.95
    np.testing.assert_allclose(fit.block_matrix.loc[order, order], blocks, atol=0.06)
    np.testing.assert_allclose(fit.coef.filter(like="alpha"), 0.3, rtol=0.25)
    assert fit.loglik == pytest.approx(naive.log_likelihood(net, naive.probabilities(fit)))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("n", [30, 600])
def test_sampled_dyads_stand_for_all_the_observed_ones(n, directed, monkeypatch):
    rng = np.random.default_rng(0)
    blocks = (0.05 + 0.2 * np.eye(3) + 0.1 * directed * np.tri(3)) * (1 if n == 30 else 0.5)
    net, shares = naive.mixed(n, blocks, 0.3, directed)
    net, p = naive.partly_observed(net, rng), shares @ blocks @ shares.T
    expected, untied = naive.log_likelihood(net, p), Untied(net)
    sample = untied.sample(50_000, rng)
    assert (naive.observed(net) & (net.adjacency().toarray() == 0))[tuple(sample.T)].all()
    lists = (net.edge_index, net.n_edges), (net.missing, len(net.missing)), (sample, untied.total)
    rows = [jax.tree.map(np.ravel, in_batches(pairs, total, 10**6)) for pairs, total in lists]
    data = variational.Data(*rows, Law("bernoulli"), 1.0 * ~net.is_ego)
    found = variational.log_likelihood(shares, blocks, 0, data, directed)
    assert found == pytest.approx(expected, rel=3e-4)
    monkeypatch.setattr(mixture, "_MOST_NODES_SUMMED", 0)
    monkeypatch.setattr(mixture, "_SAMPLED_DYADS", 50_000)
    found, error, _ = mixture.Mixture(shares, blocks).log_likelihood(net, rng)
    assert abs(found - expected) < 4 * error + 1e-6


def test_errors_are_the_curvature_given_the_memberships(small):
    shares, blocks = small.memberships.to_numpy(), small.block_matrix.to_numpy()
    for r, s in (1, 1), (0, 2):
        step = np.zeros((3, 3))
        step[r, s] = step[s, r] = 1e-4
        values = [
            naive.log_likelihood(small.network, shares @ (blocks + k * step) @ shares.T)
            for k in (-1, 0, 1)
        ]
        assert small.se[f"p.{r}.{s}"] == pytest.approx(1e-4 / np.sqrt(-np.diff(values, 2)[0]), 1e-3)


def test_simulations_have_the_fitted_probabilities(small):
    naive.assert_simulations_match(small)


def test_simulating_from_coefficients_draws_memberships():
    people, coef = jn.Network.from_edges([], nodes=500), [0.9, 0.1, 0.3, 3, 1]
    [net] = jn.simulate(jn.MixedMembership(2), people, coef, seed=0)
    shares = net.nodes[["share_0", "share_1"]].to_numpy()
    assert shares[:, 0].mean() == pytest.approx(0.75, abs=0.03)
    expected = np.triu(shares @ [[0.9, 0.1], [0.1, 0.3]] @ shares.T, 1).sum()
    assert net.n_edges == pytest.approx(expected, rel=0.01)


def test_bind_saving_and_new_nodes(small, tmp_path):
    small.save(tmp_path / "fit")
    fit = jn.load(tmp_path / "fit")
    bound = fit.model.bind(fit.network)
    assert bound.log_likelihood(fit.params) == pytest.approx(small.loglik, abs=0.01)
    np.testing.assert_allclose(bound.to_coef(bound.from_coef(fit.coef)), small.coef, rtol=1e-4)
    typical = fit.coef.iloc[-3:].to_numpy() / fit.coef.iloc[-3:].sum()
    expected = typical @ fit.block_matrix @ fit.memberships.loc[0]
    assert fit.predict([("new", 0)], nodes=["new"]) == pytest.approx([expected])
    assert fit.gof(199)["ties by block"].p.min() > 0.05 / 4
    assert fit.plot().axes[0].images[0].get_array().sum() == 2 * fit.network.n_edges


def test_a_fit_that_is_cut_short_says_so(small, monkeypatch):
    monkeypatch.setattr(variational, "_MOST_ROUNDS_A_STAGE", 1)
    with pytest.raises(jn.ConvergenceError, match="level off") as caught:
        jn.fit(small.model, small.network, seed=0)
    assert "NOT CONVERGED" in caught.value.fit.summary()


def test_another_optimizer_and_precision_agree(small):
    fit = jn.fit(small.model, small.network, seed=1, optimizer=optax.adam(0.05), dtype="float64")
    assert naive.matched(fit, small.memberships.to_numpy())[1].min() > 0.99


def test_refusals_name_the_cause():
    with pytest.raises(jn.ModelError, match="from 2 to 100"):
        jn.MixedMembership(1)
    for net, text in [
        (jn.erdos_renyi(10, 0), "no blocks to find"),
        (jn.erdos_renyi(10, 1), "no blocks to find"),
        (jn.erdos_renyi(10, 0.5, 0), "fewer blocks"),
        (jn.erdos_renyi(10**6, m=5, seed=0), "at most 10 blocks"),
    ]:
        with pytest.raises(jn.ModelError, match=text):
            jn.fit(jn.MixedMembership(20), net)
