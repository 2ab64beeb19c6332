"""Latent space models: chains beside ergmx's, whole fits, and a large simulated network.

The comparison needs `pip install ergmx igraph`. Real networks need JAXNET_REFERENCE_DATA.
"""

import time
from importlib.util import find_spec

import jax
import numpy as np
lazy import arviz
lazy import igraph
lazy from ergmx import _latent

import jaxnet as jn
from jaxnet.models.latent import search
from jaxnet.models.latent.chains import BLOCK, Sampler
from jaxnet.models.latent.problem import Problem
from jaxnet.models.latent.setup import Setup
from scripts.benchmarks.harness import data_folder, header, in_new_process, real_network, row, timed
from scripts.benchmarks.simulated import distances, plane

CHAINS = 4
# For each chain: our sweeps, and ergmx's sweeps of burn-in, kept sweeps and thinning.
RUNS = {
    "faux_mesa_high": (1_000, 1_000, 8_000, 10),
    "fb100_caltech36": (200, 200, 1_200, 5),
}


def median_size(positions):
    """ArviZ's multi-chain effective size, for the median of 200 distances."""
    sizes = arviz.ess(arviz.dict_to_dataset({"d": distances(positions, 200)}), method="mean")
    return float(np.median(sizes["d"]))


def clocked(work):
    """CPU seconds, summed over threads, and the result."""
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def chains(began, name):
    """Both samplers start from one layout, which spares ergmx its search for a mode."""
    net, rng = real_network(name), np.random.default_rng(0)
    sweeps, burn_in, kept, thinning = RUNS[name]
    with jax.enable_x64():
        problem = Problem.of(Setup.of(jn.LatentSpace(), net), None, exact=True)
        sampler = Sampler(problem, [search.search(problem, rng)[0][1].mean] * CHAINS, rng)
        sampler.warm_up()
        start = problem.named(sampler.chains[0].theta)
        seconds, traces = clocked(lambda: [sampler.advance() for _ in range(sweeps // BLOCK)])
    positions = np.concatenate([problem.named(trace.theta)["positions"] for trace in traces], 1)

    model = _latent.bind_latent(igraph.Graph(net.n_nodes, net.edge_index), "euclidean(d=2)")
    start = {"beta": start["coef"], "Z": start["positions"], "Z.var": start["Z.var"]}
    control = _latent.LatentControl(CHAINS * kept // thinning, burn_in, thinning, CHAINS)
    whole, (theirs, _) = clocked(lambda: _latent.run_mcmc(model, start, control, rng))
    theirs = _latent._sample(model, _latent._stack(theirs))["Z"]
    return {
        "ours": (median_size(positions), seconds),
        "ergmx": (
            median_size(theirs.reshape(CHAINS, -1, net.n_nodes, 2)),
            whole * kept / (burn_in + kept),
        ),
    }


def whole_fit(began, name, method, again):
    net = real_network(name)

    def fit(seed):
        return jn.fit(jn.LatentSpace(), net, method=method, seed=seed)

    found = fit(0)
    first = time.time() - began
    warm = f"{timed(lambda: fit(1))[0]:.1f}" if again else ""
    return {"nodes": net.n_nodes, "method": found.method, "first": first, "warm": warm}


def large(began, n):
    model = jn.LatentSpace()
    simulating, net = timed(lambda: plane(n))
    truth = net.nodes[["x", "y"]].to_numpy()
    fitting, fit = timed(lambda: jn.fit(model, net, seed=0))
    both = [distances(positions, 100_000) for positions in (truth, fit.positions.to_numpy())]
    return {
        "edges": net.n_edges,
        "seconds": (simulating, fitting),
        "correlation": np.corrcoef(both)[0, 1],
    }


def compare():
    if not (data_folder() and find_spec("ergmx")):
        print("\nThe comparison needs ergmx, igraph and JAXNET_REFERENCE_DATA.")
        return
    columns = ["size", "CPU s", "size / s"]
    title = "Effective size of the median distance, after the warm-up"
    header(title, "network", *columns, *(f"ergmx {column}" for column in columns), "ratio")
    for name in RUNS:
        found = in_new_process(chains, name)
        both = [(size, s, size / s) for size, s in (found["ours"], found["ergmx"])]
        cells = [f"{value:,.1f}" for own in both for value in own]
        row(name, *cells, f"{both[0][2] / both[1][2]:.1f}")


def fits():
    if not data_folder():
        print("\nThe fits of real networks need JAXNET_REFERENCE_DATA.")
        return
    header("Whole fits", "network", "nodes", "method", "first, s", "warm, s", "GB")
    for case in [
        ("flomarriage", "auto", True),
        ("faux_mesa_high", "auto", False),
        ("fb100_caltech36", "auto", False),
        ("fb100_cornell5", "auto", False),
    ]:
        found = in_new_process(whole_fit, *case)
        times = f"{found['first']:.1f}", found["warm"]
        row(case[0], f"{found['nodes']:,}", found["method"], *times, f"{found['gb']:.2f}")


def scale(n=200_000):
    columns = "nodes", "edges", "simulate, s", "fit, s", "GB", "correlation of distances"
    header("A simulated network", *columns)
    found = in_new_process(large, n)
    figures = (f"{seconds:.1f}" for seconds in found["seconds"])
    gb, correlation = f"{found['gb']:.2f}", f"{found['correlation']:.3f}"
    row(f"{n:,}", f"{found['edges']:,}", *figures, gb, correlation)
