"""Every compiled kernel is exported for CUDA, on the accelerator's branches, as fits call it."""

import pkgutil
import re
from dataclasses import replace
from importlib import import_module

import jax
import numpy as np
import optax
import pytest

import jaxnet as jn
from jaxnet.dyads import runtime
from jaxnet.inference import independent
from jaxnet.models.ergm.chains import many, serial
from jaxnet.models.ergm.chains.chains import Chains
from jaxnet.models.ergm.fitting.problem import Problem
from jaxnet.models.ergm.specification import Specification
from jaxnet.models.latent import chains
from scripts.benchmarks import simulated, simulated_surveys
from tests.data import slow
from tests.models import two_towns

N = 3000
JITTED = type(jax.jit(abs))
MODULES = [
    import_module(found.name)
    for found in pkgutil.walk_packages(jn.__path__, "jaxnet.")
    if not found.name.endswith("__main__")
]
KERNELS = {
    value: f"{value.__module__}.{value.__name__}"
    for module in MODULES
    for value in vars(module).values()
    if isinstance(value, JITTED) and value.__module__.startswith("jaxnet")
}
# Scalar loops, which stay on a CPU. Chains have vectorised twins.
ON_CPU_ALONE = {serial.run_in_place, serial.visit, chains._advance_one}
EXPORTED = set()
# A round holds the neighbours of the neighbours of its proposals, within this budget at any size.
LARGEST = {many.run_chains: 2**28}


class Exporting:
    def __init__(self, kernel):
        self.kernel = kernel

    def __getattr__(self, name):
        return getattr(self.kernel, name)

    def __call__(self, *args, **options):
        is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(args))
        if not (is_traced or self.kernel in EXPORTED):
            EXPORTED.add(self.kernel)
            text = jax.export.export(self.kernel, platforms=["cuda"])(
                *args, **options
            ).mlir_module()
            assert not re.search(r"callback|stablehlo\.(infeed|outfeed|send|recv)", text)
            found = set(re.findall(r"tensor<((?:\d+x)+)", text))
            for shape in (np.array(each.split("x")[:-1], int) for each in found):
                assert shape.prod() <= LARGEST.get(self.kernel, N * N / 2), KERNELS[self.kernel]
                assert np.sum(shape >= N) < 2, KERNELS[self.kernel]
        return self.kernel(*args, **options)


@pytest.fixture(autouse=True)
def _as_on_an_accelerator(monkeypatch):
    monkeypatch.setattr(runtime, "on_cpu", lambda: False)
    monkeypatch.setattr(runtime, "_ACCELERATOR", runtime._CPU)  # Its own tiles exceed N.
    for module in MODULES:
        for name, value in list(vars(module).items()):
            if isinstance(value, JITTED) and value not in ON_CPU_ALONE:
                monkeypatch.setattr(module, name, Exporting(value))


def spatial(monkeypatch):
    net, model = simulated.cities(N), simulated.city_model()
    fit = jn.fit(model, net, method="exact")
    bound = model.bind(net)
    bound.log_likelihood(fit.params)
    bound.log_likelihood(fit.params, jax.random.key(0))


def spatial_extras(monkeypatch):
    net, model = simulated.cities(N), simulated.city_model()
    monkeypatch.setattr(runtime, "_ACCELERATOR", replace(runtime._CPU, quick_pairs=1e6))
    jn.fit(model, net, seed=0)
    monkeypatch.setattr(independent, "_MANY_TIES", 0)
    monkeypatch.setattr(independent, "TARGET_ERROR", 0.03)
    fit = jn.fit(model, net, method="sample", seed=0)
    fit.marginal_effects([10]), fit.plot(), jn.likely_ties(fit)
    jn.fit(replace(model, effects=["sociality"]), net, seed=0).predict([(0, 1)])
    small, model = two_towns(), jn.Spatial("exponential", jn.Euclidean("x", "y"))
    fit = jn.fit(model, small, method="mcmc", seed=0)
    jn.fit(model, small, method="importance", seed=0, optimizer=optax.adam(0.1))
    model.bind(small).log_likelihood(fit.params, adjacency=small.adjacency().toarray())
    simulated.flows(50)


def latent(monkeypatch):
    jn.fit(jn.LatentSpace(), simulated.plane(N), seed=0).predict([(0, 1)])
    jn.fit(jn.LatentSpace(), two_towns(), seed=0)


def ergm(monkeypatch):
    net = simulated.school(N)
    spec = Specification.of(simulated.SCHOOL, [net])
    eta = spec.parameters.natural(np.array(simulated.school_coef(N)))
    Chains(spec.moves(eta), net, np.random.SeedSequence(0), "many").draw(eta, 1, 1)
    assert not Problem.of(spec, (), None, 0, "many", 1000).rows.is_exact


def others(monkeypatch):
    jn.fit(jn.MixedMembership(2), simulated.planted(N, count=2), seed=0)
    survey = simulated_surveys.how_many(30, 6, 0)
    jn.scale_up(survey.answers, survey.known, simulated_surveys.POPULATION, seed=0)


HEAVY = spatial_extras, latent, ergm, others


@pytest.mark.parametrize("work", [spatial, *(pytest.param(each, marks=slow) for each in HEAVY)])
def test_no_kernel_calls_the_host_or_holds_every_dyad(work, monkeypatch):
    before = len(EXPORTED)
    work(monkeypatch)
    assert len(EXPORTED) > before


@slow
def test_that_was_every_kernel():
    assert [KERNELS[kernel] for kernel in KERNELS.keys() - EXPORTED - ON_CPU_ALONE] == []
