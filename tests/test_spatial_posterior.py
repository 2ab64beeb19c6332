"""Importance sampling and NUTS, against a posterior summed on a grid."""

import jax
import numpy as np
import pytest
from scipy.special import digamma, polygamma

import jaxnet as jn
from jaxnet.inference import densities
from tests.naive import Naive, euclidean, town

MODEL = jn.Spatial("exponential", jn.Euclidean("x", "y"))
PRIOR = jn.Normal(0, 2)
NET = town(70, coef=(-0.3, -0.3), sif="exponential")


class Logistic(jn.DyadicModel):
    is_monotone = True

    @staticmethod
    def log_prob(odds):
        return jax.nn.log_sigmoid(odds)


def on_a_grid(net):
    """The posterior's mean and standard deviation."""
    mode, naive = jn.fit(MODEL, net, prior=PRIOR), Naive(net, "exponential", euclidean(net.nodes))
    white = np.stack(np.meshgrid(*[np.linspace(-6, 10, 25)] * 2), axis=-1).reshape(-1, 2)
    points = mode.coef.to_numpy() + (white - [0, 2]) @ np.linalg.cholesky(mode.cov).T
    log = np.array([naive.loglik(point) - point @ point / 8 for point in points])
    weights = np.exp(log - log.max()) / np.exp(log - log.max()).sum()
    mean = weights @ points
    return mean, np.sqrt(weights @ (points - mean) ** 2), mode


@pytest.mark.parametrize("method", ["importance", "mcmc"])
def test_the_posterior_is_the_one_on_a_grid(method, tmp_path):
    mean, sd, mode = on_a_grid(NET)
    jn.fit(MODEL, NET, method=method, prior=PRIOR, seed=0).save(tmp_path / "fit")
    fit = jn.load(tmp_path / "fit")
    assert (abs(fit.coef - mean) < 4 * fit.mc_error).all()
    assert (fit.mc_error < 0.05 * sd).all()
    np.testing.assert_allclose(fit.se, sd, rtol=0.1)
    assert fit.bic == pytest.approx(mode.bic)
    draws = fit.to_arviz().posterior["pb.intercept"]
    assert draws.shape[0] == 4
    assert float(draws.std()) == pytest.approx(sd[0], rel=0.15)
    assert ("Pareto k" if method == "importance" else "R-hat") in " ".join(fit.notes)


def test_chains_on_a_misleading_guide_are_corrected(monkeypatch):
    mean, sd, _ = on_a_grid(NET)
    own = densities.Densities.__getitem__

    def tilted(self, level):
        """The guide's peak is a standard deviation too low."""
        density = own(self, level)
        tilt = (level == 0) * np.linalg.solve(density.root.T, [-1.0, 0.0])
        return density._replace(slope=density.slope + tilt)

    monkeypatch.setattr(densities.Densities, "__getitem__", tilted)
    for name, value in {"_SAMPLE_SIZES": (600, 9999), "_AGREEMENT": 0, "_GUIDANCE": 9}.items():
        monkeypatch.setattr(densities, name, value)
    fit = jn.fit(MODEL, NET, method="mcmc", prior=PRIOR, seed=0)
    assert (abs(fit.coef - mean) < np.minimum(4 * fit.mc_error, 0.2 * sd)).all()
    np.testing.assert_allclose(fit.se, sd, rtol=0.1)


def test_a_sample_of_dyads_keeps_the_skew_of_the_posterior(monkeypatch):
    exact = jn.fit(MODEL, NET, method="importance", prior=PRIOR, seed=0)
    mode = jn.fit(MODEL, NET, prior=PRIOR)
    monkeypatch.setattr(densities, "_SAMPLE_SIZES", (600,))
    fit = jn.fit(MODEL, NET, method="importance", prior=PRIOR, seed=0)
    skew = exact.coef.iloc[0] - mode.coef.iloc[0]
    assert skew > 0.05 * exact.se.iloc[0]
    assert 0 < abs(fit.coef.iloc[0] - exact.coef.iloc[0]) < skew / 3
    monkeypatch.setattr(densities, "_SAMPLE_SIZES", (8,))
    with pytest.raises(jn.ConvergenceError, match="sample of dyads"):
        jn.fit(MODEL, NET, method="importance", prior=PRIOR, seed=0)


def test_a_covariate_of_a_few_dyads_keeps_its_skew(monkeypatch):
    """One of 20 pairs of kin is tied, so their log-odds is that of a Beta(1, 19)."""
    monkeypatch.setattr(densities, "_SAMPLE_SIZES", (1000, 10**5))
    net = jn.erdos_renyi(400, 0.01, seed=0)
    untied = np.argwhere(np.triu(net.adjacency().toarray() == 0, 1))
    kin = np.zeros((400, 400))
    kin[*np.r_[net.edge_index[:1], np.random.default_rng(0).choice(untied, 19, False)].T] = 1
    net = net.with_dyad_covariates(kin=kin + kin.T)
    fit = jn.fit(Logistic(odds="edgecov('kin')"), net, method="importance", seed=0)
    assert fit.coef.sum() == pytest.approx(digamma(1) - digamma(19), abs=0.15)
    assert fit.se.iloc[1] == pytest.approx(np.sqrt(polygamma(1, [1, 19]).sum()), rel=0.12)


def test_the_pareto_diagnostic_stops_a_posterior_far_from_normal():
    plateau = town(70, coef=(3, 0.3), sif="exponential", seed=4)  # pb may well be 1.
    with pytest.raises(jn.ConvergenceError, match=r"Pareto k .* method='mcmc'") as caught:
        jn.fit(MODEL, plateau, method="importance", prior=jn.Normal(0, 30), seed=0)
    assert not caught.value.fit.converged
