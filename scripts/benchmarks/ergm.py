"""ERGMs: fits and chains beside ergmx's, a large simulated network, and the many-moves driver.

The comparison needs `pip install ergmx igraph`, and JAXNET_REFERENCE_DATA for all but its simulated
network. On a GPU, only the driver is checked and timed, which needs neither.
"""

import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import jaxnet as jn
from scripts.benchmarks.harness import data_folder, header, in_new_process, row, timed

SCHOOL = (
    "edges + nodematch('Grade') + nodematch('Race') + nodematch('Sex') + gwesp(0.25, fixed=TRUE)"
)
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


def school_coef(n):
    """The mean degree is about 1.3 at any size."""
    return [-11.371 - np.log(n / 10_000), 2.746, 0.908, 0.764, 1.8]


def simulated_school(n, driver="serial"):
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame(
        {
            "id": range(n),
            "Grade": rng.integers(7, 13, n),
            "Race": rng.choice(list("ABCDE"), n, p=[0.72, 0.18, 0.05, 0.03, 0.02]),
            "Sex": rng.choice(["F", "M"], n),
        }
    )
    empty = jn.Network.from_edges([], nodes)
    return jn.simulate(jn.ERGM(SCHOOL, driver=driver), empty, school_coef(n), seed=0)[0]


def ours(folder, case):
    net = jn.read(folder / "edges.csv", nodes=folder / "nodes.csv", directed=case == "dixon")

    def fit(seed):
        found = jn.fit(jn.ERGM(CASES[case][1]), net, seed=seed)
        return found.coef.tolist(), found.loglik, found.loglik_error

    return fit, lambda coef: our_chains(CASES[case][1], net, coef, "serial")


def our_chains(formula, net, coef, driver):
    """A function that draws (chain, draw, statistic) from warm chains."""
    from jaxnet.models.ergm.chains.chains import Chains
    from jaxnet.models.ergm.specification import Specification

    spec = Specification.of(formula, [net])
    eta = spec.parameters.natural(np.array(coef))
    chains = Chains(spec.moves(eta), net, np.random.SeedSequence(0), driver)
    chains.draw(eta, 1, 60 * max(net.n_edges, 50))

    def draw(interval, count):
        return (
            chains.draw(eta, max(count // chains.n_chains, 64), interval) @ spec.parameters.linear
        )

    return draw


def theirs(folder, case):
    import ergmx
    import igraph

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
    from jaxnet.inference.diagnostics import effective_size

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
            net, folder = simulated_school(10_000), Path(scratch)
            net.edges.to_csv(folder / "edges.csv", index=False)
            net.nodes.to_csv(folder / "nodes.csv")
            ratios[case] = _both_tools(folder, case)
    ratios["geometric mean"] = np.exp(np.log(list(ratios.values())).mean(axis=0))
    header("Times as fast as ergmx", "network", "first", "warm", "effective draws")
    for case, own in ratios.items():
        row(case, *(f"{ratio:.1f}" for ratio in own))


def large_fit(_, n):
    simulating, net = timed(lambda: simulated_school(n))
    fitting, fit = timed(lambda: jn.fit(jn.ERGM(SCHOOL), net, seed=0))
    z = ((fit.coef - school_coef(n)) / fit.se).abs().max()
    return {"simulating": simulating, "fitting": fitting, "z": z}


def many_moves(sizes):
    """Check the many-moves driver on JAX's default device, and time it beside the serial one."""
    import jax
    from scipy.special import softmax

    from jaxnet.inference.diagnostics import error_of_mean
    from tests.ergm import oracle

    title = f"Many moves a round on {jax.devices()[0].device_kind}"
    header(f"{title}, against enumeration", "nodes", "directed", "largest z")
    scores = []
    for directed, (n, formula, coef) in oracle.CHAIN_CASES.items():
        exact = oracle.statistics(formula, oracle.all_graphs(n, directed), directed)
        draws = our_chains(formula, oracle.network(n, [], directed), coef, "many")(32, 64_000)
        errors = draws.mean(axis=(0, 1)) - softmax(exact @ coef) @ exact
        scores.append(np.abs(errors / error_of_mean(draws)).max())
        row(n, directed, f"{scores[-1]:.1f}")
    columns = "first fit, s", "warm, s", "effective draws a second", "largest z against serial"
    header(f"{title}, beside serial chains on the CPU", "simulated nodes", "driver", *columns)
    for n in sizes:
        net, found = simulated_school(n), []
        for driver in ("serial", "many"):
            fit_once = partial(jn.fit, jn.ERGM(SCHOOL, driver=driver), net, seed=0)
            (first, fit), (warm, _) = timed(fit_once), timed(fit_once)
            draw = our_chains(SCHOOL, net, fit.coef, driver)
            rate = effective_rate(draw, 4 * n, 2_000, time.perf_counter)
            found.append(np.array([[*fit.coef, fit.loglik], [*fit.mc_error, fit.loglik_error]]))
            (a, error_a), (b, error_b) = found[0], found[-1]
            scores.append(np.max(np.abs(a - b) / np.hypot(error_a, error_b)))
            row(n, driver, f"{first:.1f}", f"{warm:.1f}", f"{rate:,.0f}", f"{scores[-1]:.1f}")
    if max(scores) > 4:
        raise SystemExit("The many-moves driver is off by more than 4 Monte Carlo errors.")


def main(device):
    if device == "gpu":
        import jax

        with jax.default_device(jax.devices("gpu")[0]):
            return many_moves([1_500, 10_000])
    if find_spec("ergmx") and find_spec("igraph"):
        beside_ergmx([case for case in CASES if data_folder() or not CASES[case][0]])
    else:
        print("\nFor the comparison with ergmx, which is GPL: .venv/bin/pip install ergmx igraph")
    header("A simulated network", "nodes", "simulating, s", "fitting, s", "GB", "largest z")
    r = in_new_process(large_fit, 100_000)
    row("100,000", *(f"{r[key]:.1f}" for key in ("simulating", "fitting", "gb", "z")))
