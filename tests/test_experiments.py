"""The studies of distance, on small simulated inputs."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxnet as jn

EXPERIMENTS = Path(__file__).parents[1] / "experiments"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXPERIMENTS)

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        with pd.option_context("display.width", 80, "display.max_columns", 0):
            return runpy.run_path(str(EXPERIMENTS / script), run_name="__main__")

    return run


def test_the_facebook_study_recovers_the_published_model(run, capsys):
    rng, n = np.random.default_rng(0), 50
    lat, lon = rng.uniform([30, -120], [45, -70], (10, 2))[np.arange(n) % 10].T
    scatter = rng.normal(0, np.geomspace(0.01, 2, n), (2, n))
    columns = {"id": range(n), "lat": lat + scatter[0], "lon": lon + scatter[1]}
    columns |= {"control": rng.choice(["private", "public"], n), "enrollment": 30_000}
    columns |= {"rank": [*range(1, 3 * n - 3, 3), None], "admission_rate": np.sort(rng.random(n))}
    pd.DataFrame(columns).to_csv("universities.csv", index=False)
    study = run("facebook_study.py", "universities.csv", "--out", "out")
    assert capsys.readouterr().out.startswith("SIMULATED friendships")
    assert pd.read_csv("out/models.csv").model[0] == 1
    coefficients = pd.read_csv("out/coefficients.csv")
    assert coefficients.gap_in_sd.abs().max() < 4
    assert len(list(Path("out").glob("*.png"))) == 3

    universities = study["read_universities"]("universities.csv")
    assert universities.prestige.std() == pytest.approx(universities["rank"].std())
    assert universities.prestige.corr(universities["rank"]) < -0.95
    jn.write(study["simulated_survey"](universities, 40_000, 0), "mine.csv")
    run("facebook_study.py", "mine.nodes.csv", "--ties", "mine.csv", "--out", "own")
    assert "SIMULATED" not in capsys.readouterr().out
    np.testing.assert_allclose(pd.read_csv("own/coefficients.csv")["mode"], coefficients["mode"])


def test_the_attenuated_law_gives_the_closer_knit_network(run):
    figure = run("interaction_functions.py", "both.png")["side_by_side"]()
    plain, attenuated = (float(axes.get_title().split()[-1]) for axes in figure.axes)
    assert attenuated > 2 * plain
