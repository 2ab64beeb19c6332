"""ERGM fits and chains beside ergmx's, a large simulated network, and the accelerator's driver.

    python -m benchmarks.ergm peers [mesa magnolia dixon 10k] [--seeds 3]
    python -m benchmarks.ergm large
    python -m benchmarks.ergm accelerator

`peers` needs ergmx and igraph, and JAXNET_REFERENCE_DATA for all but the simulated network.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SCHOOL = (
    "edges + nodematch('Grade') + nodematch('Race') + nodematch('Sex') + gwesp(0.25, fixed=TRUE)"
)
CASES = {
    "mesa": (
        "faux_mesa_high",
        "edges + nodefactor('Sex') + nodematch('Grade') + nodematch('Race') + gwesp(0.5, fixed=TRUE)",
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
    import jaxnet as jn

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


def timed(work, clock=time.perf_counter):
    began = clock()
    return work(), clock() - began


def ours(folder, case):
    import jaxnet as jn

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


def child(tool, folder, case, seed, started):
    """One tool's first fit in a new process, then a warm one if that is any different."""
    fit, _ = {"jaxnet": ours, "ergmx": theirs}[tool](Path(folder), case)
    (coef, loglik, error), warm = timed(lambda: fit(int(seed)))
    cold = time.time() - float(started)
    if tool == "jaxnet":
        warm = timed(lambda: fit(int(seed)))[1]
    print(json.dumps({"cold": cold, "warm": warm, "loglik": loglik, "error": error, "coef": coef}))


def effective_rate(draw, interval, count, clock):
    from jaxnet.inference.diagnostics import effective_size

    draws, seconds = timed(lambda: draw(interval, count), clock)
    return effective_size(draws).min() / seconds


def peers(cases, seeds):
    rows = []
    for case in cases or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if CASES[case][0]:
                folder = Path(os.environ["JAXNET_REFERENCE_DATA"], "data", CASES[case][0])
            else:
                net = simulated_school(10_000)
                net.edges.to_csv(folder / "edges.csv", index=False)
                net.nodes.to_csv(folder / "nodes.csv")
            for tool, load in (("jaxnet", ours), ("ergmx", theirs)):
                runs = []
                for seed in range(1, seeds + 1):
                    arguments = ["child", tool, folder, case, seed, time.time()]
                    command = [sys.executable, "-m", "benchmarks.ergm", *map(str, arguments)]
                    runs.append(json.loads(subprocess.check_output(command).splitlines()[-1]))
                if tool == "jaxnet":
                    coef = runs[0]["coef"]
                rate = effective_rate(
                    load(folder, case)[1](coef), *SPACING[case], time.process_time
                )
                means = pd.DataFrame(runs).drop(columns="coef").mean()
                rows.append({"case": case, "tool": tool, **means, "effective": rate})
                print(rows[-1], file=sys.stderr)
    table = pd.DataFrame(rows).set_index(["tool", "case"])
    ratios = (table.loc["ergmx"] / table.loc["jaxnet"])[["cold", "warm", "effective"]]
    ratios["effective"] **= -1
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    print("Wall seconds for a default fit, its log-likelihood, and effective draws a CPU second")
    print(table.round(2), "\nTimes as fast as ergmx", ratios.round(1), sep="\n")


def large():
    import jaxnet as jn

    net, simulating = timed(lambda: simulated_school(100_000))
    fit, fitting = timed(lambda: jn.fit(jn.ERGM(SCHOOL), net, seed=0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        fit, f"Simulated in {simulating:.0f} s, fitted in {fitting:.0f} s, {peak:.2f} GB", sep="\n"
    )
    print(
        "Errors in standard errors:", ((fit.coef - school_coef(100_000)) / fit.se).round(2).tolist()
    )


def accelerator(sizes):
    """Check the many-moves driver on JAX's default device, and time it beside the CPU's."""
    import jax
    from scipy.special import softmax

    import jaxnet as jn
    from jaxnet.inference.diagnostics import error_of_mean
    from tests.ergm import oracle

    print("Device:", jax.devices()[0].device_kind, flush=True)
    scores = []
    for directed, (n, formula, coef) in oracle.CHAIN_CASES.items():
        exact = oracle.statistics(formula, oracle.all_graphs(n, directed), directed)
        draws = our_chains(formula, oracle.network(n, [], directed), coef, "many")(32, 64_000)
        errors = draws.mean(axis=(0, 1)) - softmax(exact @ coef) @ exact
        scores.append(np.abs(errors / error_of_mean(draws)).max())
        print(f"{n} nodes against enumeration: largest |z| {scores[-1]:.1f}", flush=True)
    for n in sizes:
        net, fits = simulated_school(n), []
        for driver in ("serial", "many"):
            model = jn.ERGM(SCHOOL, driver=driver)
            (fit, first), (_, warm) = (
                timed(lambda m=model, g=net: jn.fit(m, g, seed=0)) for _ in "12"
            )
            draw = our_chains(SCHOOL, net, fit.coef, driver)
            rate = effective_rate(draw, 4 * n, 2_000, time.perf_counter)
            fits.append(fit)
            print(
                f"{n:,} nodes, {driver}: first fit {first:.1f} s, warm {warm:.1f} s, "
                f"{rate:,.0f} effective draws a second, log-likelihood {fit.loglik:.2f} "
                f"({fit.loglik_error:.2f})",
                flush=True,
            )
        a, b = fits
        scores.append((abs(a.coef - b.coef) / np.hypot(a.mc_error, b.mc_error)).max())
        scores.append(abs(a.loglik - b.loglik) / np.hypot(a.loglik_error, b.loglik_error))
        print(f"  the drivers differ by |z| {scores[-2]:.1f} and {scores[-1]:.1f}", flush=True)
    if max(scores) > 4:
        sys.exit("FAILED: the many-moves driver is off by more than 4 Monte Carlo errors.")


def main(argv):
    if argv[:1] == ["child"]:
        return child(*argv[1:])
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["peers", "large", "accelerator"])
    parser.add_argument("cases", nargs="*", help="for peers, names; for accelerator, sizes")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args(argv)
    if args.part == "peers":
        return peers(args.cases, args.seeds)
    return large() if args.part == "large" else accelerator(map(int, args.cases or [1_500, 10_000]))


if __name__ == "__main__":
    main(sys.argv[1:])
