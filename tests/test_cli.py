import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxnet as jn
from jaxnet.cli import main
from tests.naive import town

FIT = "fit spatial edges.csv --nodes nodes.csv --euclidean x,y"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    net = town(150)
    jn.write(net.with_attributes(gappy=net.nodes.age.drop([0, 1])), "edges.csv", "nodes.csv")

    def run(command, code=0):
        assert main(command.split()) == code
        return capsys.readouterr()

    return run


def test_from_files_to_a_fit_and_onwards(run):
    shown = run(f"{FIT} --pb nodematch('kind') --out a.jaxnet --plot a.png --seed 3")
    fit = jn.fit(
        jn.Spatial("power_law", jn.Euclidean("x", "y"), "nodematch('kind')"), town(150), seed=3
    )
    assert shown.out.strip() == fit.summary() == run("show a.jaxnet").out.strip()
    assert "Searching" in shown.err
    result = json.loads(run(f"{FIT} --pb nodematch('kind') --json").out)
    assert result["coef"] == pytest.approx(fit.coef.to_dict())
    assert result["se"] == pytest.approx(fit.se.to_dict())
    assert (result["loglik"], result["bic"]) == pytest.approx((fit.loglik, fit.bic))
    assert result["converged"] is True
    assert not run(f"{FIT} --sif exponential --prior-sd 5 --out b.jaxnet --quiet").err
    assert "delta_bic" in run("compare a.jaxnet b.jaxnet").out
    assert "shared partners" in run("gof a.jaxnet --nsim 5 --plot gof.svg").out
    run("simulate a.jaxnet --nsim 2 --seed 1 --out drawn.csv")
    assert jn.read("drawn-2.csv").edges.equals(fit.simulate(2, seed=1)[1].edges)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_json_stays_valid_on_the_boundary(run):
    jn.write(town(coef=(-0.5, 0.5, -3), sif="logistic"), "edges.csv", "nodes.csv")
    result = json.loads(run(f"{FIT} --json").out, parse_constant=pytest.fail)
    assert (result["coef"]["gamma.intercept"], result["status"]["gamma.intercept"]) == (
        None,
        "+inf",
    )


def test_drop_missing(run, caplog):
    assert "'gappy' has no value for 2" in run(f"{FIT} --pb absdiff('gappy')", 2).err
    assert "148 nodes" in run(f"{FIT} --pb absdiff('gappy') --drop-missing").out
    assert "Dropped 2 node(s)" in caplog.text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (FIT.replace("edges.csv", "absent.csv"), "absent.csv"),
        (FIT.replace("x,y", "x,z"), "no column 'z'"),
        (FIT.replace("--euclidean x,y", "--latlon lat,kind"), "'kind' must hold"),
        (f"{FIT} --pb nodematch(", "Cannot read the formula"),
        (f"{FIT} --out nodes.csv", "overwritten"),
        (f"{FIT} --out nowhere/fit.jaxnet", "folder that exists"),
        (f"{FIT} --plot fit.doc", ".png"),
        ("gof edges.csv", "not a saved jaxnet fit"),
    ],
)
def test_errors_are_one_message(run, command, message):
    shown = run(command, 2)
    assert message in shown.err
    assert not shown.out


def test_demo(run):
    assert "simulated" in run("demo --students 20000 --out demo").out
    from jaxnet.api.study import PUBLISHED

    fit = jn.load("demo/fit.jaxnet")
    assert (abs(fit.coef - PUBLISHED) < 4 * fit.se).all()
    assert len(list(Path("demo").glob("*.png"))) == 2


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "jaxnet", "fit", "spatial", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--latlon" in shown.stdout
    assert "numpy" not in shown.stderr


def test_every_public_name_resolves():
    assert all(getattr(jn, name).__name__ == name for name in jn.__all__)


def test_a_column_marks_the_egos(run):
    net = town(150).with_attributes(asked=np.arange(150) % 2)
    jn.write(net, "edges.csv", "nodes.csv")
    expected = jn.fit(jn.Spatial(coords=jn.Euclidean("x", "y")), net.sampled(range(1, 150, 2)))
    result = json.loads(run(f"{FIT} --egos asked --checkpoint steps --json").out)
    assert result["coef"] == pytest.approx(expected.coef.to_dict())
    assert "1 for an ego" in run(f"{FIT} --egos club", 2).err
