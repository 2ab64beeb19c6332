"""The likelihood, its gradient and simulation, against dense float64 models."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import expit

import jaxnet as jn
from jaxnet.models.latent import partners, search, sums
from jaxnet.models.latent.problem import Problem
from jaxnet.models.latent.setup import Setup
from tests.latent import naive

N = 70
CASES = {
    "plain": (jn.LatentSpace(2, "absdiff('x')", effects=["sociality"]), False),
    "inner": (jn.LatentSpace(3, "nodeocov('x')", 0, ["sender", "receiver"], "inner"), True),
    "pooled": (jn.LatentSpace(1, "absdiff('x')"), True),
}


def example(case):
    """A model, a network, values of the nodes, and the logits that any values give."""
    (model, directed), rng = CASES[case], np.random.default_rng(0)
    x = rng.uniform(0, 50, N)
    nodes = {"positions": rng.normal(size=(N, model.dim))}
    nodes |= {kind: rng.normal(0, 0.5, N) for kind in model.effects}
    covariate = x[:, None] if case == "inner" else abs(x[:, None] - x)

    def eta(coef, **nodes):
        return naive.logits(fixed=coef[0] + coef[1] * covariate, form=model.form, **nodes)

    net = naive.network(eta([0.5, -0.04], **nodes), directed, rng).with_attributes(x=x)
    return model, net, nodes, eta


@pytest.mark.parametrize("case", CASES)
def test_sums_and_gradients_leave_out_unobserved_dyads(case):
    model, net, _, eta = example(case)
    rng = np.random.default_rng(1)
    net = net.with_missing(rng.integers(N, size=(200, 2))).sampled(range(50))
    with jax.enable_x64():
        for exact in (True, False):
            problem = Problem.of(Setup.of(model, net), None, exact, np.float64)
            like = search.first_guess(problem, 0, rng).mean
            theta, change = (jax.tree.map(lambda v: rng.normal(size=v.shape), like) for _ in "ab")

            def expected(step, problem=problem, theta=theta, change=change):
                values = problem.named(jax.tree.map(lambda a, b: a + step * b, theta, change))
                return naive.log_likelihood(
                    net, eta(**{k: values[k] for k in problem.setup.shapes})
                )

            function = jax.jit(jax.value_and_grad(sums.log_likelihood))
            dyads, shifts = problem.dyads, [0]
            if not exact:
                everyone = partners.everyone(problem.size, 64)
                dyads, shifts = replace(dyads, partners=problem.cast(everyone)), range(64)
            results = [function(theta, problem.logit, dyads, shift) for shift in shifts]
            value, gradient = jax.tree.map(lambda *v: np.mean(v, axis=0), *results)
            assert value == pytest.approx(expected(0), rel=1e-7)
            slope = sum(map(np.vdot, gradient, change, strict=True))
            assert slope == pytest.approx((expected(1e-6) - expected(-1e-6)) / 2e-6, rel=1e-4)


@pytest.mark.parametrize("inner", [False, True])
def test_sampled_partners_give_every_pair_a_mean_weight_of_one(inner):
    rng, n, size, rounds = np.random.default_rng(0), 600, 640, 300
    positions, total = rng.normal(0, 20, (n, 2)), 0
    for _ in range(rounds):
        chosen = partners.choose_partners(
            positions / (1 + 19 * inner), np.ones(n), size, inner, rng
        )
        total += np.array(
            [np.bincount(*row, 10) for row in zip(chosen.cell, chosen.weight, strict=True)]
        )
    assert sorted(chosen.cells.ravel()) == list(range(size))
    np.testing.assert_allclose(total / (rounds * 64), 1, atol=0.08)


@pytest.mark.parametrize("case", ["plain", "inner"])
def test_bind_and_simulate_follow_the_formula(case):
    model, net, nodes, eta = example(case)
    bound, coef = model.bind(net), [0.5, -0.04]
    params, logits = bound.from_coef(coef, **nodes), eta(coef, **nodes)
    np.testing.assert_allclose(bound.to_coef(params), coef, rtol=1e-4)
    value, gradient = jax.jit(jax.value_and_grad(lambda p, b: b.log_likelihood(p)))(params, bound)
    assert value == pytest.approx(naive.log_likelihood(net, logits), rel=1e-5)
    assert bound.log_likelihood(params, adjacency=net.adjacency().toarray()) == pytest.approx(
        float(value), rel=1e-5
    )
    assert np.exp(bound.log_prob(params, 3, 5)) == pytest.approx(expit(logits[3, 5]), rel=1e-4)
    moved = nodes["positions"] + 1e-6 * np.asarray(gradient["positions"], float)
    gain = naive.log_likelihood(net, eta(coef, **nodes | {"positions": moved}))
    gain -= naive.log_likelihood(net, logits)
    assert gain / 1e-6 == pytest.approx(float((gradient["positions"] ** 2).sum()), rel=1e-3)
    assert jax.tree.structure(bound.init(jax.random.key(0))) == jax.tree.structure(params)

    draws = jn.simulate(model, net, params, nsim=60, seed=0)
    counts = sum(draw.adjacency() for draw in draws).toarray()
    p = expit(logits) * (1 - np.eye(N))
    z = (counts - 60 * p).sum(axis=1) / np.sqrt(60 * (p * (1 - p)).sum(axis=1))
    assert abs(z).max() < 4
    assert 0.7 < z.std() < 1.3
