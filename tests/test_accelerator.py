"""What can be checked of the accelerator's path without one."""

from dataclasses import replace

import numpy as np
import pytest

import jaxnet as jn
from jaxnet.dyads import runtime
from tests.naive import town

MODEL = jn.Spatial("power_law", jn.Euclidean("x", "y"), pb="nodefactor('club') + absdiff('age')")


@pytest.mark.parametrize("method", ["exact", "sample"])
def test_an_accelerators_block_sizes_give_the_same_fit(method, monkeypatch):
    net, model = town(2100, coef=(-2, 1, 0.6)), replace(MODEL, pb="absdiff('age')")
    expected = jn.fit(model, net)
    monkeypatch.setattr(runtime, "on_cpu", lambda: False)
    monkeypatch.setattr(
        runtime, "_ACCELERATOR", replace(runtime._ACCELERATOR, tile=2048, derivative_tile=1024)
    )
    fit = jn.fit(model, net, method=method, seed=0)
    np.testing.assert_allclose((fit.coef - expected.coef) / expected.se, 0, atol=0.3)
    assert fit.loglik == pytest.approx(expected.loglik, abs=0.2)
