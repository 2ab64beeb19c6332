"""Scale-up, against sums by hand, SciPy's negative binomial and simulated truth."""

import json

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import gammaln

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.models.surveys import overdispersed
from scripts.benchmarks.simulated_surveys import POPULATION, how_many

FEW = pd.DataFrame({"a": [1, 3, 0], "b": [3, 5, None], "hidden": [1, 0, 2]}, index=[*"pqr"])


@pytest.fixture(scope="module")
def survey():
    truth = how_many(300, 12, seed=0)
    answers = truth.answers.mask(np.random.default_rng(0).random(truth.answers.shape) < 0.1)
    return truth, answers, jn.scale_up(answers, truth.known, POPULATION, seed=0)


def test_the_ratio_estimator_by_hand():
    result = jn.scale_up(FEW, {"a": 100, "b": 300}, 10_000, method="ratio")
    assert result.degrees.estimate.to_dict() == pytest.approx({"p": 100, "q": 200, "r": 0})
    assert result.sizes.estimate["hidden"] == pytest.approx(10_000 * 3 / 300)
    assert result.sizes.estimate["a"] == pytest.approx(300 * 4 / 8)
    alone = jn.scale_up(FEW[["a"]], {"a": 100}, 10_000, method="ratio")
    ends = stats.gamma.interval(0.95, 3.5, scale=100)
    np.testing.assert_allclose(alone.degrees.loc["q", ["low", "high"]], ends)
    assert "too narrow" in alone.note


@pytest.mark.parametrize("is_overdispersed", [False, True])
def test_the_ratio_intervals_of_degrees_cover(is_overdispersed):
    for seed in range(5):
        truth = how_many(4000, 10, seed, is_overdispersed)
        answers = truth.answers.mask(np.random.default_rng(0).random(truth.answers.shape) < 0.1)
        found = jn.scale_up(answers, truth.known, POPULATION, method="ratio").degrees
        assert truth.degrees.between(found.low, found.high).mean() == pytest.approx(0.95, abs=0.02)


def test_the_ratio_interval_covers():
    hits = 0
    for seed in range(100):
        truth = how_many(300, 6, seed)
        sizes = jn.scale_up(truth.answers, truth.known, POPULATION, method="ratio").sizes
        hits += sizes.low.iloc[-1] < truth.sizes.iloc[-1] < sizes.high.iloc[-1]
    assert stats.binomtest(int(hits), 100, 0.95).pvalue > 0.01


def test_the_likelihood_is_scipys_in_float32():
    alpha, beta, excess = np.linspace(2, 9, 8), np.linspace(-12, -3, 6), np.linspace(4, -9, 6)
    counts = np.tile([0, 1, 2, 0, 7, 30, 3, 400], (6, 1))
    omega = 1 + np.exp(excess[:, None])
    expected = stats.nbinom.logpmf(counts, np.exp(alpha + beta[:, None]) / (omega - 1), 1 / omega)
    values = overdispersed.Values(*map(jnp.float32, (alpha, beta, excess)))
    found = overdispersed.log_cells(values, jnp.float32(counts)) - gammaln(counts + 1)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-3)


def test_the_model_recovers_simulated_truth(survey):
    truth, answers, result = survey
    for name in ("sizes", "overdispersion"):
        draws = np.log(result.draws[name])
        z = (draws.mean(axis=(0, 1)) - np.log(getattr(truth, name))) / draws.std(axis=(0, 1))
        assert abs(z).max() < 3.5
        assert 0.4 < z.std() < 1.6
    covered = truth.degrees.between(result.degrees.low, result.degrees.high)
    assert stats.binomtest(int(covered.sum()), 300, 0.95).pvalue > 0.01
    np.testing.assert_allclose(result.draws["sizes"][..., :-2].sum(axis=2), truth.known.sum(), 1e-4)
    ratio = jn.scale_up(answers, truth.known, POPULATION, method="ratio")
    errors = [(each.degrees.estimate - truth.degrees).std() for each in (result, ratio)]
    assert errors[0] < errors[1]


def test_chains_that_are_too_short_are_an_error(survey, monkeypatch):
    monkeypatch.setattr(overdispersed, "THINNINGS", (1,))
    monkeypatch.setattr(overdispersed, "DRAWS", 100)
    with pytest.raises(jn.ConvergenceError, match="did not agree") as caught:
        jn.scale_up(survey[1], survey[0].known, POPULATION, seed=0)
    assert repr(caught.value.fit).startswith("NOT CONVERGED")


@pytest.mark.parametrize(
    ("answers", "known", "message"),
    [
        (FEW.assign(a=[1, -9, 0]), {"a": 100}, "respondent 'q' has -9"),
        (FEW.assign(a=[1, 0.5, 0]), {"a": 100}, "whole numbers"),
        (FEW.assign(a=["1", "many", "0"]), {"a": 100}, "'many'"),
        (FEW.assign(a=0), {"a": 100}, "no scale"),
        (FEW, {"c": 100}, "no group 'c'"),
        (FEW, {"a": 0.01}, "number of people"),
        (FEW, {}, "known="),
        (FEW[["a"]], {"a": 100}, "One group"),
        (pd.DataFrame({"a": np.ones(50_001)}), {"a": 100}, "50,000 respondents"),
    ],
)
def test_bad_answers_are_named(answers, known, message):
    with pytest.raises(jn.InputError, match=message):
        jn.scale_up(answers, known, 10_000)


def test_the_command_gives_the_same(survey, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    truth, answers, result = survey
    answers.to_csv("answers.csv", index_label="id")
    truth.known.rename("size").to_csv("known.csv", index_label="id")
    flags = f"--known known.csv --population {POPULATION} --seed 0 --json --out degrees.csv"
    assert main(["scale-up", "answers.csv", *flags.split()]) == 0
    sizes = pd.DataFrame(json.loads(capsys.readouterr().out)["sizes"]).T
    np.testing.assert_allclose(sizes.high, result.sizes.high, rtol=1e-6)
    np.testing.assert_allclose(pd.read_csv("degrees.csv").low, result.degrees.low, rtol=1e-6)
