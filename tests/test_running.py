"""Several devices, several processes, and fits that are stopped and resumed."""

import json
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import jaxnet as jn
from jaxnet.api.running import _job
from jaxnet.dyads import devices
from jaxnet.dyads.exact import ExactSum
from jaxnet.models.ergm.chains import drivers
from jaxnet.results.model import Options
from tests.naive import town
from tests.worker import ERGM, SPATIAL, large_town

ROOT = Path(__file__).parent.parent


def start(**job):
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    command = [sys.executable, "-m", "tests.worker", json.dumps(job)]
    return subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)


def results(*processes):
    try:
        return [json.loads(p.communicate(timeout=500)[0].splitlines()[-1]) for p in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.fixture(scope="module")
def alone():
    return jn.fit(SPATIAL, large_town(), method="exact")


@pytest.fixture(scope="module")
def ergm_alone():
    return jn.fit(jn.ERGM(ERGM), town(60), seed=0)


def assert_same(found, fit, tolerance=0.001):
    assert np.abs((found["coef"] - fit.coef) / fit.se).max() < tolerance
    np.testing.assert_allclose(found["robust_se"], fit.robust_se, rtol=tolerance)
    assert found["loglik"] == pytest.approx(fit.loglik, abs=max(0.02, 2 * tolerance))


def test_four_devices_give_the_fit_of_one(alone, ergm_alone):
    [found] = results(start(devices=4, fits=["exact", "many"]))
    assert found["exact"]["shared"] == ["_tile_moments", "derivatives"]
    assert_same(found["exact"], alone)
    assert_same(found["many"], ergm_alone, 0.3)


def test_two_processes_give_the_fit_of_one(alone, ergm_alone):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    fits = ["exact", "serial", "different"]
    first, second = results(*(start(port=port, process=k, fits=fits) for k in range(2)))
    assert first == second
    assert first["exact"]["shared"] == ["_tile_moments", "derivatives"]
    assert_same(first["exact"], alone)
    assert_same(first["serial"], ergm_alone, 0.3)
    assert "different models, networks or options" in first["different"]


def test_a_killed_fit_resumes_to_the_same_answer(alone, tmp_path, monkeypatch):
    process = start(fits=["exact"], checkpoint=str(tmp_path), hang_at="_tile_moments")
    try:
        assert process.stdout.readline() == "midway\n"
    finally:
        process.kill()
        process.wait()
    (tmp_path / "notes.txt").write_text("mine")
    seed = int(next(tmp_path.glob("*/seed")).read_text())

    def passes(stop=False, **options):
        """The fit, and how many times it ran each kernel."""
        kernels, mapped = [], devices.mapped
        with monkeypatch.context() as patch, pytest.raises(TypeError) if stop else nullcontext():
            patch.setattr(devices, "mapped", lambda k, *a: kernels.append(k) or mapped(k, *a))
            if stop:
                patch.setattr(ExactSum, "node_products", None)
            fits.append(jn.fit(SPATIAL, large_town(), method="exact", **options))
        return Counter(kernel.__name__ for kernel in kernels)

    fits = []
    whole, second = passes(), passes(stop=True, checkpoint=tmp_path)
    assert second["derivatives"] < whole["derivatives"]
    assert second["_tile_moments"] > 0 == passes(checkpoint=tmp_path)["_tile_moments"]
    resumed = fits[-1]
    assert resumed.seed == seed
    assert_same(resumed.table().to_dict("series") | {"loglik": resumed.loglik}, alone)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_an_interrupted_ergm_resumes_to_the_same_answer(ergm_alone, tmp_path, monkeypatch):
    run, calls, most = drivers.Serial.run, [], np.inf

    def slow_run(*args):
        calls.append(time.sleep(0.03))
        if len(calls) > most:
            raise KeyboardInterrupt
        return run(*args)

    def fit(net, **options):
        calls.clear()
        return jn.fit(jn.ERGM(ERGM), net, seed=0, **options), len(calls)

    monkeypatch.setattr(drivers.Serial, "run", slow_run)
    total, most = fit(town(60))[1], 3
    with pytest.raises(KeyboardInterrupt):
        fit(town(60), checkpoint=tmp_path)
    most = np.inf
    other = town(60, seed=5)  # Another job in the same folder neither uses nor loses those steps.
    assert fit(other, checkpoint=tmp_path)[0].coef.equals(fit(other)[0].coef)
    resumed, left = fit(town(60), checkpoint=tmp_path)
    assert left == total - 3
    assert resumed.coef.equals(ergm_alone.coef)
    assert resumed.loglik == ergm_alone.loglik


def test_a_job_is_named_after_its_distances_whatever_the_nodes_hold():
    net = jn.Network.from_edges([(0, 1)], 3).with_attributes(tags=[["a"], [], ["b"]])
    models = [jn.Spatial(coords=jn.DistanceMatrix(k * (1 - np.eye(3)))) for k in (1, 1, 2)]
    one, same, other = (_job([model], [net], Options("auto", 0), True) for model in models)
    assert one == same != other
