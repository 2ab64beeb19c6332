"""A second network of similar size reuses the first one's compiled code."""

import logging

import jax

import jaxnet as jn
from scripts.benchmarks import simulated


def test_a_second_spatial_fit_compiles_nothing(caplog):
    def compiled_for(net):
        caplog.clear()
        with caplog.at_level(logging.DEBUG, "jax._src.dispatch"):
            jn.fit(simulated.flow_model("poisson"), net, seed=0).predict([(0, 1)])
        return [line for line in caplog.messages if "Finished XLA compilation" in line]

    first, second = simulated.flows(100, 0), simulated.flows(113, 1)
    jax.clear_caches()
    assert compiled_for(first)
    assert compiled_for(second) == []
