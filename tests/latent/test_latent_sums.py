"""The likelihood, its gradient and simulation, against dense float64 models."""

import jax
import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import root
from scipy.special import expit

import jaxnet as jn
from jaxnet.models.latent import partners, search, sums
from jaxnet.models.latent.problem import Problem
from jaxnet.models.latent.setup import Setup
from jaxnet.network.padding import padded
from tests.data import slow
from tests.latent import naive

N = 70
X, BOTH = "absdiff('x')", ["sender", "receiver"]
CASES = {
    "plain": (jn.LatentSpace(2, X, effects=["sociality"]), "undirected"),
    "inner": (jn.LatentSpace(3, "nodeocov('x')", 0, BOTH, "inner"), "directed"),
    "pooled": (jn.LatentSpace(1, X), "directed"),
    "two modes": (jn.LatentSpace(1, X), "bipartite"),
    "poisson": (jn.LatentSpace(2, X, effects=["sociality"], family="poisson"), "bipartite"),
    "dispersed": (jn.LatentSpace(2, X, 0, BOTH, family="negative_binomial"), "directed"),
    "normal": (jn.LatentSpace(2, X, 0, ["sociality"], "inner", family="normal"), "directed"),
}


def example(case):
    """A model, a network, true coefficients and nodes' values, and the laws that any give."""
    (model, kind), rng = CASES[case], np.random.default_rng(0)
    x = rng.uniform(0, 50, N)
    coef = [0.5, -0.04] + [0.3] * (case in ("dispersed", "normal"))
    nodes = {"positions": rng.normal(size=(N, model.dim))}
    nodes |= {kind: rng.normal(0, 0.5, N) for kind in model.effects}
    covariate = x[:, None] if case == "inner" else abs(x[:, None] - x)

    def laws(coef, **nodes):
        eta = naive.logits(fixed=coef[0] + coef[1] * covariate, form=model.form, **nodes)
        return naive.law(model.family, eta, coef[-1])

    is_second = np.arange(N) % 3 == 0 if kind == "bipartite" else None
    net = naive.valued_network(laws(coef, **nodes), kind == "directed", rng, is_second)
    return model, net.with_attributes(x=x), coef, nodes, laws


def cases(quick, others):
    marked = [pytest.param(case, marks=slow) for case in others]
    return pytest.mark.parametrize("case", [*quick, *marked])


value_and_gradient = jax.jit(jax.value_and_grad(sums.log_likelihood))


@cases(["plain", "inner", "pooled", "poisson", "dispersed", "normal"], ["two modes"])
def test_sums_and_gradients_leave_out_unobserved_dyads(case):
    model, net, _, _, laws = example(case)
    rng = np.random.default_rng(1)
    net = net.with_missing(rng.integers(N, size=(200, 2))).sampled(range(50))
    with jax.enable_x64():
        for exact in (True, False):
            problem = Problem.of(Setup.of(model, net), None, exact, np.float64)
            like = search.first_guess(problem, 0, rng).mean
            theta, change = (jax.tree.map(lambda v: rng.normal(size=v.shape), like) for _ in "ab")

            def expected(step, problem=problem, theta=theta, change=change):
                values = problem.named(jax.tree.map(lambda a, b: a + step * b, theta, change))
                own = {name: values[name] for name in problem.setup.shapes}
                return naive.valued_log_likelihood(net, laws(**own))

            dyads, shifts = problem.dyads, [0]
            if not exact:
                dyads = problem.cast(dyads.meeting(partners.everyone(problem.size, 64)))
                shifts = range(64)
            results = [value_and_gradient(theta, problem.logit, dyads, shift) for shift in shifts]
            value, gradient = jax.tree.map(lambda *v: np.mean(v, axis=0), *results)
            assert value == pytest.approx(expected(0), rel=1e-7)
            slope = sum(map(np.vdot, gradient, change, strict=True))
            assert slope == pytest.approx((expected(1e-6) - expected(-1e-6)) / 2e-6, rel=1e-4)


@pytest.mark.parametrize(("n", "exact"), [(560, True), (520, False)])
def test_strips_of_padding_count_for_nothing(n, exact):
    (net, positions), rng = naive.simulated(n), np.random.default_rng(0)
    with jax.enable_x64():
        problem = Problem.of(Setup.of(jn.LatentSpace(), net), None, exact, np.float64)
        assert problem.size >= n + (32 if exact else 64)
        theta = search.first_guess(problem, 0, rng).mean
        theta = theta._replace(positions=padded(positions, problem.size))
        dyads = problem.dyads_near(theta.positions, np.ones(problem.size), rng)
        results = [value_and_gradient(theta, problem.logit, dyads, k) for k in range(64)]
    value, gradient = jax.tree.map(lambda *v: np.mean(v, axis=0), *results)
    eta, gaps = (
        naive.logits(positions, problem.named(theta)["coef"]),
        positions[:, None] - positions,
    )
    pulls = (net.adjacency().toarray() - expit(eta)) / (np.linalg.norm(gaps, axis=2) + np.eye(n))
    expected = padded(-(pulls[..., None] * gaps).sum(axis=1), problem.size)
    assert value == pytest.approx(naive.log_likelihood(net, eta), rel=1e-7 if exact else 0.02)
    assert np.std(gradient.positions - expected) < (1e-6 if exact else 0.1) * expected.std()


@pytest.mark.parametrize("case", ["poisson", "dispersed", "normal"])
def test_with_the_nodes_held_fixed_the_model_is_statsmodels_glm(case):
    model, net, _, nodes, _ = example(case)
    net, x = net.sampled(range(50)), net.nodes.x.to_numpy()
    seen = naive.observed(net)
    y, offset = net.adjacency(True).toarray()[seen], naive.logits(form=model.form, **nodes)[seen]
    design = sm.add_constant(abs(x[:, None] - x)[seen])
    if case == "normal":
        glm = sm.OLS(y - offset, design).fit()
        coef = [*glm.params, np.log(glm.ssr / len(y)) / 2]
        errors = [*glm.bse * np.sqrt(1 - 2 / len(y)), (2 * len(y)) ** -0.5]
    else:
        kind = sm.Poisson if case == "poisson" else sm.NegativeBinomial
        glm = kind(y, design, offset=offset).fit(method="newton", disp=False)
        coef = [*glm.params[:2], *np.log(glm.params[2:])]
        errors = [*glm.bse[:2], *glm.bse[2:] / glm.params[2:]]

    with jax.enable_x64():
        problem = Problem.of(Setup.of(model, net), None, True, np.float64)
        effects = np.transpose([nodes[kind] for kind in model.effects]) / problem.setup.unit
        theta = search.first_guess(problem, 0, np.random.default_rng(0)).mean._replace(
            positions=padded(nodes["positions"] / problem.setup.length, problem.size),
            effects=padded(effects, problem.size),
        )

        def score(coef):
            found = value_and_gradient(theta._replace(coef=coef), problem.logit, problem.dyads, 0)
            return np.asarray(found[1].coef)

        peak = root(score, theta.coef, method="lm").x
        hessian = [(score(peak + h) - score(peak - h)) / 2e-5 for h in 1e-5 * np.eye(len(peak))]
    cov = problem.to_coef @ np.linalg.inv(-np.array(hessian)) @ problem.to_coef.T
    np.testing.assert_allclose(problem.to_coef @ peak, coef, rtol=1e-6)
    np.testing.assert_allclose(np.sqrt(np.diag(cov)), errors, rtol=1e-6)


def test_lists_know_the_weight_that_the_sample_gave_their_dyads():
    rng, n = np.random.default_rng(0), 640
    chosen = partners.choose_partners(rng.normal(0, 9, (n, 2)), np.ones(n), n, False, rng)
    lists = sums.Lists.of(rng.integers(n, size=(3000, 2)), 1)
    for shift in (0, 37, 1001):
        weights = np.zeros((n, n))
        drawn = chosen.cells[chosen.cell, (chosen.offset + shift) % 64]
        np.add.at(weights, (chosen.cells[:, :, None], drawn[:, None]), chosen.weight[:, None])
        expected = weights[lists.rows[:, None], lists.columns]
        np.testing.assert_allclose(chosen.overlap(lists).at(shift, 64), expected, rtol=1e-6)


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


@cases(["plain", "inner"], ["poisson", "dispersed", "normal"])
def test_bind_and_simulate_follow_the_formula(case):
    model, net, coef, nodes, laws = example(case)
    bound, truth = model.bind(net), laws(coef, **nodes)
    params, loglik = bound.from_coef(coef, **nodes), naive.valued_log_likelihood(net, truth)
    np.testing.assert_allclose(bound.to_coef(params), coef, rtol=1e-4)
    value, gradient = jax.jit(jax.value_and_grad(lambda p, b: b.log_likelihood(p)))(params, bound)
    assert value == pytest.approx(loglik, rel=1e-5)
    dense = bound.log_likelihood(params, adjacency=net.adjacency(weighted=True).toarray())
    assert dense == pytest.approx(loglik, rel=1e-5)
    if case != "normal":
        assert np.exp(bound.log_prob(params, 3, 5)) == pytest.approx(truth.sf(0)[3, 5], rel=1e-4)
    moved = nodes["positions"] + 1e-6 * np.asarray(gradient["positions"], float)
    gain = naive.valued_log_likelihood(net, laws(coef, **nodes | {"positions": moved})) - loglik
    assert gain / 1e-6 == pytest.approx(float((gradient["positions"] ** 2).sum()), rel=1e-3)
    assert jax.tree.structure(bound.init(jax.random.key(0))) == jax.tree.structure(params)

    draws = jn.simulate(model, net, params, nsim=60, seed=0)
    totals = sum(draw.adjacency(weighted=True) for draw in draws).toarray()
    seen = naive.observed(net) | naive.observed(net).T
    assert not totals[~seen].any()
    gaps = (totals - 60 * truth.mean()).sum(axis=1, where=seen)
    z = gaps / np.sqrt(60 * truth.var().sum(axis=1, where=seen))
    assert abs(z).max() < 4
    assert 0.7 < z.std() < 1.3
