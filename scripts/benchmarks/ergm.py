"""ERGMs: fits and chains beside ergmx's on statnet's networks, and a large simulated network.

The comparison needs `pip install ergmx`, and JAXNET_REFERENCE_DATA for the real networks.
"""

import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
lazy import ergmx
lazy import igraph

import jaxnet as jn
from scripts.benchmarks.harness import data_folder, header, in_new_process, row, timed
from scripts.benchmarks.simulated import SCHOOL, school, school_coef
lazy from jaxnet.inference.diagnostics import effective_size
lazy from jaxnet.models.ergm.chains.chains import Chains
lazy from jaxnet.models.ergm.specification import Specification

CASES = {
    "mesa": (
        "faux_mesa_high",
        "edges + nodefactor('Sex') + nodematch('Grade') + nodematch('Race') + "
        "gwesp(0.5, fixed=TRUE)",
    ),
    "magnolia": ("faux_magnolia_high", SCHOOL),
    "dixon": (
        "faux_dixon_high",
        "edges + mutual + absdiff('grade') + nodematch('grade') + nodematch('race') + "
        "idegree(0:1) + odegree(0:1) + gwesp(0.1, fixed=TRUE)",
    ),
    "10k": (None, SCHOOL),
}
# Proposals between draws, and draws, when measuring effective samples a second.
SPACING = {
    "mesa": (2_048, 8_000),
    "magnolia": (4_096, 5_000),
    "dixon": (16_384, 2_000),
    "10k": (32_768, 1_200),
}


def ours(folder, case):
    net = jn.read(folder / "edges.csv", nodes=folder / "nodes.csv", directed=case == "dixon")

    def fit(seed):
        found = jn.fit(jn.ERGM(CASES[case][1]), net, seed=seed)
        return found.coef.tolist(), found.loglik, found.loglik_error

    return fit, lambda coef: our_chains(CASES[case][1], net, coef)


def our_chains(formula, net, coef):
    """A function that draws (chain, draw, statistic) from warm chains."""

    spec = Specification.of(formula, [net])
    eta = spec.parameters.natural(np.array(coef))
    chains = Chains(spec.moves(eta), net, np.random.SeedSequence(0))
    chains.draw(eta, 1, 60 * max(net.n_edges, 50))

    def draw(interval, count):
        return (
            chains.draw(eta, max(count // chains.n_chains, 64), interval) @ spec.parameters.linear
        )

    return draw


def theirs(folder, case):

    nodes, edges = (pd.read_csv(folder / f"{name}.csv") for name in ("nodes", "edges"))
    graph = igraph.Graph(n=len(nodes), edges=edges.values.tolist(), directed=case == "dixon")
    for column in nodes.columns[1:]:
        graph.vs[column] = nodes[column].tolist()

    def fit(seed):
        found = ergmx.ergm(graph, CASES[case][1], seed=seed)
        return [float(value) for value in found.params], found.loglik, found.loglik_se

    def chains(coef):
        return lambda interval, count: np.asarray(
            ergmx.simulate(
                graph, CASES[case][1], coef, count, interval=interval, output="stats", seed=0
            )
        )[None]

    return fit, chains


TOOLS = {"jaxnet": ours, "ergmx": theirs}


def whole_fit(began, tool, folder, case):
    """The first fit in a process, then a warm one. ergmx compiles nothing, so its first is warm."""
    fit, _ = TOOLS[tool](Path(folder), case)
    warm, (coef, loglik, error) = timed(lambda: fit(1))
    first = time.time() - began
    if tool == "jaxnet":
        warm = timed(lambda: fit(1))[0]
    return {"first": first, "warm": warm, "loglik": loglik, "error": error, "coef": coef}


def effective_rate(draw, interval, count, clock):

    began = clock()
    draws, seconds = draw(interval, count), clock() - began
    return effective_size(draws).min() / seconds


def _both_tools(folder, case):
    runs = {tool: in_new_process(whole_fit, tool, str(folder), case) for tool in TOOLS}
    for tool, run in runs.items():
        draw = TOOLS[tool](folder, case)[1](runs["jaxnet"]["coef"])
        run["rate"] = effective_rate(draw, *SPACING[case], time.process_time)
        times = (f"{run[key]:.1f}" for key in ("first", "warm", "rate"))
        row(case, tool, *times, f"{run['loglik']:.1f} ± {run['error']:.2f}")
    a, b = runs.values()
    return b["first"] / a["first"], b["warm"] / a["warm"], a["rate"] / b["rate"]


def beside_ergmx(cases):
    columns = "first, s", "warm, s", "effective draws a CPU second"
    header("Default fits with the log-likelihood", "network", "tool", *columns, "log-likelihood")
    ratios = {}
    for case in cases:
        if CASES[case][0]:
            ratios[case] = _both_tools(data_folder() / CASES[case][0], case)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            net, folder = school(10_000), Path(scratch)
            net.edges.to_csv(folder / "edges.csv", index=False)
            net.nodes.to_csv(folder / "nodes.csv")
            ratios[case] = _both_tools(folder, case)
    ratios["geometric mean"] = np.exp(np.log(list(ratios.values())).mean(axis=0))
    header("Times as fast as ergmx", "network", "first", "warm", "effective draws")
    for case, own in ratios.items():
        row(case, *(f"{ratio:.1f}" for ratio in own))


def large_fit(_, n):
    simulating, net = timed(lambda: school(n))
    fitting, fit = timed(lambda: jn.fit(jn.ERGM(SCHOOL), net, seed=0))
    z = ((fit.coef - school_coef(n)) / fit.se).abs().max()
    return {"simulating": simulating, "fitting": fitting, "z": z}


def main():
    if find_spec("ergmx") and find_spec("igraph"):
        beside_ergmx([case for case in CASES if data_folder() or not CASES[case][0]])
    else:
        print("\nFor the comparison with ergmx, which is GPL: .venv/bin/pip install ergmx igraph")
    header("A simulated network", "nodes", "simulating, s", "fitting, s", "GB", "largest z")
    r = in_new_process(large_fit, 100_000)
    row("100,000", *(f"{r[key]:.1f}" for key in ("simulating", "fitting", "gb", "z")))
