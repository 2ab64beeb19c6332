"""What a user does with a fit, the functional core, and the command line."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.special import softmax

import jaxnet as jn
from jaxnet.cli import main
from tests.ergm import oracle

FORMULA = "edges + nodematch('g') + gwesp(0.5, fixed=TRUE)"
NET = oracle.random_network(30, 50, 0)


@pytest.fixture(scope="module")
def fit():
    return jn.fit(jn.ERGM(FORMULA), NET, seed=0)


def test_simulations_from_the_fit_centre_on_the_observed_statistics(fit):
    checked = fit.gof(nsim=300)
    assert list(checked) == ["degree", "shared partners", "path length", "model statistics"]
    table = checked["model statistics"]
    np.testing.assert_allclose(table.observed, jn.statistics(FORMULA, NET))
    np.testing.assert_array_less(abs(table["mean"] - table.observed), (table.high - table.low) / 16)
    assert len(checked.plot().axes) == 4


def test_simulations_repeat_with_their_seed_and_differ_from_each_other(fit):
    first, again = ([net.edge_index.tobytes() for net in fit.simulate(5, seed=1)] for _ in "ab")
    assert first == again
    assert len(set(first)) == 5


def test_diagnostics_and_plots(fit):
    table = fit.diagnostics()
    assert (table.effective_size > 100).all()
    assert (table.r_hat < 1.05).all()
    assert len(fit.plot().axes) == 6
    assert len(fit.plot(kind="coefficients").axes) == 1
    with pytest.raises(jn.ModelError, match="method='mcmc'"):
        _ = fit.draws


def test_compare_takes_exact_and_simulated_likelihoods_but_no_others(fit):
    independent = jn.fit(jn.ERGM("edges"), NET)
    assert len(jn.compare([fit, independent])) == 2
    with pytest.raises(jn.ModelError, match="pseudo-likelihood"):
        jn.compare([fit, jn.fit(jn.ERGM(FORMULA), NET, method="mple", seed=0)])


def test_a_saved_fit_keeps_its_model_and_its_unobserved_dyads(tmp_path):
    model = jn.ERGM("edges + offset(triangle)", -np.inf, "bd(maxout=20)")
    net = (
        NET.with_ties([(k, k + 1) for k in range(2, 20)]).with_missing([(0, 1)]).sampled(range(25))
    )
    fit = jn.fit(model, net, seed=0)
    fit.save(tmp_path / "fit")
    loaded = jn.load(tmp_path / "fit")
    assert loaded.summary() == fit.summary()
    assert loaded.network.n_unobserved == 11
    for ours, theirs in zip(fit.simulate(5, seed=0), loaded.simulate(5, seed=0), strict=True):
        np.testing.assert_array_equal(ours.edge_index, theirs.edge_index)
        assert jn.statistics("triangle", theirs).iloc[0] == 0


def test_the_command_line_fits_and_reports_degeneracy(tmp_path, capsys, fit):
    NET.edges.to_csv(tmp_path / "edges.csv", index=False)
    NET.nodes.to_csv(tmp_path / "nodes.csv")
    command = ["fit", "ergm", str(tmp_path / "edges.csv"), "--nodes", str(tmp_path / "nodes.csv")]
    assert main([*command, "--formula", FORMULA, "--seed", "0", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["coef"] == fit.coef.to_dict()
    assert main([*command, "--formula", "edges + offset(kstar(2))", "--offset-coef=9"]) == 1
    assert "kstar(2) runs away" in capsys.readouterr().err


def test_optax_on_the_pseudo_likelihood_reaches_the_mple():
    model = jn.ERGM("edges + absdiff('x') + gwesp(0.5, fixed=TRUE)")
    bound, optimizer = model.bind(NET), optax.adam(0.05)

    @jax.jit
    def train(bound, params):
        def step(_, carry):
            params, state = carry
            updates, state = optimizer.update(
                jax.grad(lambda p: -bound.log_likelihood(p))(params), state
            )
            return optax.apply_updates(params, updates), state

        return jax.lax.fori_loop(0, 600, step, (params, optimizer.init(params)))[0]

    params = train(bound, bound.init(jax.random.key(0)))
    mple = jn.fit(model, NET, method="mple", seed=0)
    np.testing.assert_allclose(bound.to_coef(params), mple.coef, atol=2e-3)
    exact = float(bound.log_likelihood(mple.params))
    assert exact == pytest.approx(mple.loglik, rel=1e-5)
    assert bound.log_likelihood(params, adjacency=oracle.matrix(NET)) == pytest.approx(
        exact, rel=1e-4
    )
    assert bound.log_likelihood(params, jax.random.key(1)) == pytest.approx(exact, rel=0.03)
    i, j = np.triu_indices(30, 1)
    expected = mple.predict(np.column_stack([i, j]))
    np.testing.assert_allclose(np.exp(bound.log_prob(mple.params, i, j)), expected, rtol=1e-4)


def test_the_statistics_of_a_soft_matrix_have_gradients():
    bound = jn.ERGM("edges + triangle + gwesp(0, fixed=TRUE) + degree(3)").bind(
        oracle.network(6, [(0, 1)])
    )
    soft = jnp.full((6, 6), 0.3)
    np.testing.assert_allclose(bound.statistics(soft)[:2], [15 * 0.3, 20 * 0.3**3], rtol=1e-5)
    slopes = jax.jit(jax.jacobian(lambda p: bound.statistics(jnp.full((6, 6), p))))(0.45)
    steps = bound.statistics(jnp.stack([soft + 0.151, soft + 0.149]))
    np.testing.assert_allclose(slopes, (steps[0] - steps[1]) / 0.002, rtol=0.01)
    params = bound.init(jax.random.key(0))
    gradient = jax.jit(jax.grad(lambda a: bound.log_likelihood(params, adjacency=a)))(soft)
    assert np.isfinite(gradient).all()
    assert gradient[0, 1] != 0


def test_a_curved_pseudo_likelihood_is_the_fixed_one_at_its_decay():
    curved, fixed = (jn.ERGM(f"edges + gwesp(0.8, fixed={f})").bind(NET) for f in "FT")
    params = curved.from_coef([-2.0, 0.4, 0.8])
    expected = float(fixed.log_likelihood(fixed.from_coef([-2.0, 0.4])))
    assert curved.log_likelihood(params) == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(curved.statistics(params=params)[:2], fixed.statistics(), rtol=1e-5)


@pytest.mark.parametrize("driver", ["serial", "many"])
@pytest.mark.parametrize("x64", [False, True])
def test_the_sampler_works_under_jit_and_vmap(driver, x64):
    coefs = np.array([[-1.0, 0.5, 0.3], [0.5, -1.0, -0.2]])
    with jax.enable_x64(x64):
        bound = jn.ERGM(FORMULA, driver=driver).bind(oracle.network(6, [(0, 1)]))

        def draws(coef):
            keys = jax.random.split(jax.random.key(0), 500)
            return jax.vmap(lambda key: bound.sample(key, bound.from_coef(coef), 1_000))(keys)

        drawn = jax.jit(jax.vmap(draws))(coefs)
        matrices = np.asarray(drawn.adjacency(), np.int8)
    assert not drawn.overflowed.any()
    exact = oracle.statistics(FORMULA, oracle.all_graphs(6, False), False)
    for coef, statistics, own in zip(coefs, np.asarray(drawn.statistics), matrices, strict=True):
        np.testing.assert_allclose(statistics, oracle.statistics(FORMULA, own, False), atol=1e-3)
        error = statistics.mean(axis=0) - softmax(exact @ coef) @ exact
        np.testing.assert_array_less(np.abs(error), 4 * statistics.std(axis=0) / 500**0.5)


def test_the_pure_sampler_reports_a_row_that_overflows():
    bound = jn.ERGM("edges + triangle").bind(oracle.network(600, [(0, 1)]))
    drawn = bound.sample(jax.random.key(0), bound.from_coef([0.0, 0.0]), 200_000)
    assert drawn.overflowed
    assert np.isnan(drawn.statistics).all()
