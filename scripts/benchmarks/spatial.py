"""Spatial models on Brightkite, which needs JAXNET_REFERENCE_DATA, and where no peer finishes."""

import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import jaxnet as jn
from jaxnet.dyads.exact import ExactSum
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.observed import Observed
from scripts.benchmarks import peers, simulated
from scripts.benchmarks.harness import header, in_new_process, real_network, row, timed
from scripts.benchmarks.table import write_input

COEF = [-4.7, 0.45, -0.05, -1.4, -0.27]
MATCH = "nodematch('country')"


def _brightkite():
    """With the columns of `simulated.cities`: `group` is the country, and `x` is simulated."""
    net = real_network("brightkite")
    x = np.random.default_rng(0).normal(size=net.n_nodes)
    return net.with_attributes(x=x, group=net.nodes.country.factorize()[0])


def _numba_pass(net):
    with tempfile.TemporaryDirectory() as folder:
        nodes = net.nodes[["lat", "lon", "group", "x"]].reset_index(drop=True).rename_axis("id")
        write_input(jn.Network.from_edges(net.edge_index, nodes), Path(folder))
        return peers.spatial(folder, *map(str, COEF))()


def bound_pass(began):
    bound = simulated.city_model().bind(_brightkite())
    both = jax.jit(jax.value_and_grad(lambda coef: bound.log_likelihood(bound.from_coef(coef))))
    return _twice(began, lambda: jax.device_get(both(np.array(COEF, np.float32))))


def engine_pass(began):
    """The pass that `jn.fit` makes."""
    net = _brightkite()
    setup, observed = simulated.city_model().setup(net), Observed(net)
    total = ExactSum(setup.model, observed, Lists(setup.model, observed.n_pairs))
    total.dtype = np.float32

    def both():
        value, gradient = total.value_and_gradient(setup.theta(np.array(COEF)))
        return value, np.linalg.solve(setup.to_coef.T, gradient)

    return _twice(began, both)


def _twice(began, work):
    work()
    first = time.time() - began
    warm, (value, gradient) = timed(work)
    return {"first": first, "warm": warm, "result": [value, *gradient]}


def whole_fit(began, parts):
    net = real_network("brightkite")
    model = jn.Spatial(coords=jn.LatLon(), **dict.fromkeys(parts, MATCH))

    def work():
        fit = jn.fit(model, net, seed=0)
        return (fit.mc_error / fit.se).max(), []

    return _twice(began, work)


def passes():
    theirs = _numba_pass(_brightkite())
    columns = "first, s", "warm, s", "Numba's pass / warm", "GB", "error"
    header(f"Brightkite. One pass of Numba takes {theirs['warm']:.1f} s", "work", *columns)
    for label, job, *arguments in (
        ("One pass of the engine of `jn.fit`", engine_pass),
        ("One pass of `bind` and `jax.grad`", bound_pass),
        ("A fit, no covariates", whole_fit, []),
        ("A fit, country in pb", whole_fit, ["pb"]),
        ("A fit, country in pb, α and γ", whole_fit, ["pb", "alpha", "gamma"]),
    ):
        r = in_new_process(job, *arguments)
        error = f"{r['result'][0]:.2g} SE"
        if not arguments:
            tolerance = 1e-5 * abs(theirs["result"][0])
            np.testing.assert_allclose(r["result"], theirs["result"], atol=tolerance)
            error = f"{abs(r['result'][0] - theirs['result'][0]):.2f}"
        figures = r["first"], r["warm"], theirs["warm"] / r["warm"], r["gb"]
        row(label, *(f"{figure:.1f}" for figure in figures), error)


def at_scale(began, n):
    simulating, net = timed(lambda: simulated.cities(n))
    fitting, fit = timed(lambda: jn.fit(simulated.city_model(), net, seed=0))
    error, miss = fit.mc_error / fit.se, abs(fit.coef - simulated.city_coef(n)) / fit.se
    return {"edges": net.n_edges, "figures": [simulating, fitting, error.max(), miss.max()]}


def scale(sizes=(100_000, 300_000, 1_000_000)):
    columns = "nodes", "edges", "simulate, s", "fit, s", "MC error / SE", "largest miss / SE", "GB"
    header("Simulated networks, first calls", *columns)
    for n in sizes:
        r = in_new_process(at_scale, n)
        row(f"{n:,}", f"{r['edges']:,}", *(f"{figure:.3g}" for figure in [*r["figures"], r["gb"]]))
