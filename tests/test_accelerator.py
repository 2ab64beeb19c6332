"""What can be checked of the accelerator's path without one."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxnet as jn
from jaxnet.dyads import runtime
from jaxnet.dyads.derivatives import derivatives
from jaxnet.dyads.observed import Observed
from tests.naive import town

MODEL = jn.Spatial("power_law", jn.Euclidean("x", "y"), pb="nodefactor('club') + absdiff('age')")


def test_sums_lower_for_cuda_without_a_host_call():
    net = town(100)
    bound = MODEL.bind(net)
    with jax.enable_x64():
        for function, args in [
            (lambda *a: derivatives(*a)[0][:3], (bound.model, bound.start, Observed(net).tied)),
            (jax.grad(lambda p, b: b.log_likelihood(p)), (bound.init(jax.random.key(0)), bound)),
        ]:
            text = jax.jit(function).trace(*args).lower(lowering_platforms=("cuda",)).as_text()
            assert "custom_call" not in text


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
