"""The sampler, against calibration, importance sampling and latentnet."""

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import jaxnet as jn
from jaxnet.dyads import runtime
from jaxnet.models.latent import alignment, chains, evidence, search, variational
from jaxnet.models.latent.problem import Problem
from jaxnet.models.latent.setup import Setup
from tests.data import needs_data, reference
from tests.latent import naive

PRIOR = {"intercept": jn.Normal(1, 1), "Z.var": 1.0, "Z.var.df": 6.0}


def variances(rng, size, scale=1.0, freedom=6.0):
    return scale * freedom / rng.chisquare(freedom, size)


def started(model, net, prior, count, rng):
    problem = Problem.of(Setup.of(model, net), prior, exact=True)
    guess = variational.with_clusters(problem, search.first_guess(problem, 0, rng), rng)
    sampler = chains.Sampler(problem, [guess.mean] * count, rng)
    sampler.warm_up()
    return problem, sampler


def test_simulation_based_calibration():
    """Where the truth is drawn from the prior, its rank among posterior draws is uniform."""
    model, n = jn.LatentSpace(2, clusters=2, effects=["receiver"]), 8
    prior = PRIOR | {"Z.mean.var": 1.5, "Z.pK": 3.0}
    rng, ranks = np.random.default_rng(0), []

    def statistics(net, coef, positions, receiver, spread, effect_spread):
        eta = naive.logits(positions, coef[..., None], receiver=receiver)
        gap = np.linalg.norm(positions[..., 0, :] - positions[..., 1, :], axis=-1)
        values = [coef[..., 0], gap, receiver[..., 0], spread.sum(axis=-1), effect_spread]
        return np.stack([*values, naive.log_likelihood(net, eta)], axis=-1)

    while len(ranks) < 100:
        spread, effect_spread = variances(rng, 2), variances(rng, None, freedom=3)
        own = rng.choice(2, n, p=rng.dirichlet([3, 3]))
        positions = rng.normal(rng.normal(0, 1.5**0.5, (2, 2))[own], spread[own, None] ** 0.5)
        coef, receiver = rng.normal(1, 1, 1), rng.normal(0, effect_spread**0.5, n)
        net = naive.network(naive.logits(positions, coef, receiver=receiver), True, rng)
        if not net.n_edges:
            continue
        with jax.enable_x64():
            problem, sampler = started(model, net, prior, 1, rng)
            blocks = [problem.named(sampler.advance().theta) for _ in range(4)]
        names = "coef", "positions", "receiver", "Z.var", "receiver.var"
        draws = [np.concatenate([block[name][0, ::5] for block in blocks])[1:] for name in names]
        truth = statistics(net, coef, positions, receiver, spread, effect_spread)
        ranks.append((statistics(net, *draws) < truth).sum(axis=0))
    counts = [np.bincount(own // 4, minlength=5) for own in np.transpose(ranks)]
    assert stats.chisquare(counts, axis=1).pvalue.min() > 0.002


def test_a_tiny_posterior_equals_importance_sampling_from_the_prior():
    net = jn.Network.from_edges([(0, 1), (1, 2), (0, 2), (2, 3)], nodes=5)
    rng, count = np.random.default_rng(0), 300_000
    spread, intercept = variances(rng, count), rng.normal(1, 1, count)
    noise = rng.normal(size=(count, 5, 2))
    eta = naive.logits(noise * spread[:, None, None] ** 0.5, intercept[:, None, None])
    weights = softmax(naive.log_likelihood(net, eta))
    fit = jn.fit(jn.LatentSpace(), net, prior=PRIOR, seed=0)
    for draws, values in [
        (fit.draws["intercept"], intercept),
        (np.log(fit.draws["Z.var"]), np.log(spread)),
    ]:
        sd = np.sqrt(np.cov(values, aweights=weights))
        assert draws.mean() == pytest.approx(weights @ values, abs=0.05 * sd)
        assert draws.std() == pytest.approx(sd, rel=0.04)
    pairs = np.argwhere(~np.eye(5, dtype=bool))
    np.testing.assert_allclose(fit.predict(pairs), weights @ expit(eta[:, *pairs.T]), atol=0.01)

    # The same draws integrate the positions out, at any one intercept and variance.
    with jax.enable_x64():
        problem = Problem.of(Setup.of(jn.LatentSpace(), net), PRIOR, exact=True)
        guess = search.search(problem, rng)[0][1]
        found = np.mean([evidence.annealed(problem, guess, rng) for _ in range(16)])
    at = problem.named(guess.mean)
    logliks = naive.log_likelihood(net, naive.logits(noise * at["Z.var"] ** 0.5, at["coef"]))
    assert found == pytest.approx(logsumexp(logliks) - np.log(count), abs=0.1)


def test_vmapped_chains_move_as_threaded_ones_do(monkeypatch):
    net, found = naive.simulated(12)[0], []
    monkeypatch.setattr(chains.Sampler, "warm_up", lambda self: None)
    for on_cpu in (True, False):
        monkeypatch.setattr(runtime, "on_cpu", lambda on_cpu=on_cpu: on_cpu)
        with jax.enable_x64():
            sampler = started(jn.LatentSpace(), net, None, 2, np.random.default_rng(0))[1]
            found.append(sampler.advance().loglik[:, :3])
    np.testing.assert_allclose(*found, rtol=1e-2)
    assert len(np.unique(found[0])) > 3


@pytest.mark.parametrize("seed", range(3))
def test_alignment_undoes_rigid_motions_and_switched_labels(seed):
    rng, dim = np.random.default_rng(seed), seed + 1
    centres = 10 * np.arange(-1, 2)[:, None] * np.ones(dim)
    positions = centres[np.arange(12) % 3] + rng.normal(size=(12, dim))
    positions -= positions.mean(axis=0)
    turns, shifts = np.linalg.qr(rng.normal(size=(20, dim, dim)))[0], rng.normal(size=(20, 1, dim))
    orders = np.array([rng.permutation(3) for _ in turns])
    draws = {"positions": positions @ turns + shifts, "Z.mean": centres[orders] @ turns + shifts}
    draws |= {"Z.var": 1.0 + orders, "Z.pK": np.full((20, 3), 1 / 3)}
    draws, shares = alignment.by_first_member(
        *alignment.relabelled(alignment.procrustes(draws, positions, inner=False))
    )
    np.testing.assert_allclose(draws["positions"] - positions, 0, atol=1e-9)
    np.testing.assert_allclose(draws["Z.mean"] - centres, 0, atol=1e-9)
    np.testing.assert_allclose(shares, np.eye(3)[np.arange(12) % 3], atol=0.01)


@needs_data
@pytest.mark.parametrize("case", reference("latent.json", []), ids=lambda case: case["network"])
def test_posteriors_are_latentnets(case):
    fit, gaps = naive.gaps_from_reference(case, seed=1)
    assert (gaps < [0.2, 0.15, 0.03]).all()
    if case["clusters"]:
        assert (fit.labels[case["ids"]] + 1).tolist() == case["clusters_found"]
        assert fit.memberships.max(axis=1).median() > 0.9
