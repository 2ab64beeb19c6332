import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxnet as jn
from tests.naive import FUNCTIONS, Naive, euclidean, haversine, pairwise, people, town

XY = jn.Euclidean("x", "y")
COEF = np.array([-1.5, 0.01, 0.2, 0.5])


@pytest.fixture(scope="module", params=[False, True], ids=["undirected", "directed"])
def case(request):
    net = town(700, places=400, directed=request.param)
    model = jn.Spatial("attenuated_power_law", XY, f"node{'i' * net.directed}cov('age')")
    ages = pairwise(net.nodes, "age", lambda a, b: b + a * (not net.directed))
    return net, model.bind(net), Naive(net, model.sif, euclidean(net.nodes), [ages])


def test_value_gradient_and_hessian(case):
    _, bound, naive = case

    def loglik(coef):
        return bound.log_likelihood(bound.from_coef(coef))

    value, gradient = jax.jit(jax.value_and_grad(loglik))(jnp.asarray(COEF))
    assert value.dtype == np.float32
    assert value == pytest.approx(naive.loglik(COEF), rel=2e-6)
    np.testing.assert_allclose(gradient, naive.gradient(COEF), rtol=2e-3)
    with jax.enable_x64():
        assert float(loglik(COEF)) == pytest.approx(naive.loglik(COEF), rel=1e-12)
        hessian = jax.hessian(loglik)(jnp.asarray(COEF))
    np.testing.assert_allclose(-hessian, np.linalg.inv(naive.cov(COEF, 1e-4)), rtol=2e-3)


def test_it_is_a_pytree_under_jit_and_vmap(case):
    _, bound, naive = case
    many = jax.vmap(bound.init)(jax.random.split(jax.random.key(0), 3))
    values = jax.jit(jax.vmap(lambda b, p: b.log_likelihood(p), (None, 0)))(bound, many)
    expected = [naive.loglik(np.asarray(c, float)) for c in jax.vmap(bound.to_coef)(many)]
    np.testing.assert_allclose(values, expected, rtol=1e-5)
    assert len(set(values.tolist())) == 3
    params = bound.from_coef(dict(zip(bound.names, COEF, strict=True)))
    np.testing.assert_allclose(bound.to_coef(params), COEF, rtol=1e-5)
    log_p = jax.jit(bound.log_prob)(params, jnp.arange(5)[:, None], jnp.arange(5, 9))
    np.testing.assert_allclose(log_p, np.log(naive.p(COEF)[:5, 5:9]), rtol=1e-5)


@pytest.mark.parametrize("batch_size", [256, 2**15])
def test_minibatches_are_unbiased(case, batch_size):
    _, bound, _ = case
    params = bound.from_coef(COEF)
    estimate = jax.value_and_grad(
        lambda p, k: bound.log_likelihood(p, key=k, batch_size=batch_size)
    )
    keys = jax.random.split(jax.random.key(0), 2**22 // batch_size)
    drawn = jax.lax.map(lambda key: estimate(params, key), keys)
    exact = jax.value_and_grad(bound.log_likelihood)(params)
    for draws, expected in zip(jax.tree.leaves(drawn), jax.tree.leaves(exact), strict=True):
        draws = np.asarray(draws, float)
        assert (abs(draws.mean(0) - expected) < 4 * draws.std(0) / np.sqrt(len(keys))).all()


def test_dense_soft_and_stacked_adjacency(case):
    net, bound, naive = case
    params, p = bound.from_coef(COEF), naive.p(COEF)
    stack = jnp.stack([naive.ties, p])
    values = jax.vmap(lambda a: bound.log_likelihood(params, adjacency=a))(stack)
    entropy = (p * np.log(p) + (1 - p) * np.log1p(-p))[naive.dyads].sum()
    np.testing.assert_allclose(values, [naive.loglik(COEF), entropy], rtol=1e-5)
    slope = jax.grad(lambda a: bound.log_likelihood(params, adjacency=a))(stack[1])
    logits = np.log(p / (1 - p)) * (1 - np.eye(700)) / (1 if net.directed else 2)
    np.testing.assert_allclose(slope, logits, atol=1e-4)


@pytest.mark.parametrize("sif", FUNCTIONS)
def test_gradient_by_the_coordinates(sif):
    net = town(60, places=45)
    coef = [-1, -5, 0.3][: 2 if sif in ("arctangent", "exponential") else 3]
    bound = jn.Spatial(sif, jn.LatLon()).bind(net)
    with jax.enable_x64():
        slope = jax.grad(lambda c: bound.log_likelihood(bound.from_coef(coef), coords=c))(
            bound.coords
        )

    def naive(shift):
        lat, lon = (bound.coords + shift).T
        return Naive(net, sif, haversine(net.nodes.assign(lat=lat, lon=lon))).loglik(coef)

    # Nodes at one address move together, since distance has no derivative at 0.
    shift = 1e-6 * np.sin(7 * bound.coords)
    assert np.sum(np.asarray(slope) * shift) == pytest.approx(
        (naive(shift) - naive(-shift)) / 2, rel=1e-5
    )


def test_the_gradient_needs_no_dense_memory():
    bound = jn.Spatial(coords=XY).bind(people(50_000))
    slope = jax.grad(lambda p, c: bound.log_likelihood(p, coords=c), argnums=(0, 1))
    program = jax.jit(slope).lower(bound.init(jax.random.key(0)), bound.coords).compile()
    side = bound.graph.tiling.nodes.shape[1]
    assert program.memory_analysis().temp_size_in_bytes < 100 * side**2 + 200 * 50_000


class Neural(eqx.Module):
    network: eqx.nn.MLP

    def log_prob(self, distance):
        return jax.nn.log_sigmoid(self.network(jnp.log1p(distance)))


def test_a_neural_function_learns_the_curve():
    net = town(300)
    mlp = eqx.nn.MLP("scalar", "scalar", 8, 1, jax.nn.tanh, key=jax.random.key(0))
    model = jn.Spatial(Neural(mlp), XY)
    bound, optimizer = model.bind(net), optax.adam(optax.cosine_decay_schedule(0.05, 400))

    def step(carry, key):
        params, state = carry
        slope = jax.grad(lambda p: -bound.log_likelihood(p, key=key, batch_size=2048))(params)
        updates, state = optimizer.update(slope, state)
        return (optax.apply_updates(params, updates), state), None

    params = bound.init(jax.random.key(1))
    keys = jax.random.split(jax.random.key(2), 400)
    (params, _), _ = jax.lax.scan(step, (params, optimizer.init(params)), keys)
    truth = Naive(net, "power_law", euclidean(net.nodes)).loglik([-0.5, 0, 0.6])
    assert bound.log_likelihood(params) == pytest.approx(truth, abs=8)
    assert jn.simulate(model, net, params, seed=0)[0].n_edges == pytest.approx(net.n_edges, rel=0.1)


def test_importing_and_fitting_leave_jax_as_it_was():
    jn.fit(jn.Spatial("exponential", XY), town(40))
    assert jnp.zeros(1).dtype == np.float32
