"""Fits of counts and of bipartite networks, beside the plain fit of the same ties. Simulated."""

import time

import numpy as np

import jaxnet as jn
from scripts.benchmarks.harness import header, in_new_process, row, timed

TERM = "nodematch('group')"


def _network(n, is_bipartite):
    rng = np.random.default_rng(n)
    x, y = rng.uniform(0, n**0.5, (2, n))
    net = jn.Network.from_edges([], n).with_attributes(
        x=x, y=y, group=rng.integers(4, size=n), mode=rng.random(n) < 0.7
    )
    truth = jn.Spatial(
        "attenuated_power_law", jn.Euclidean("x", "y"), TERM, family="negative_binomial"
    )
    net = net.bipartite("mode") if is_bipartite else net
    return jn.simulate(truth, net, [0.5, 0.7, 0, 1.1, -0.5], seed=0)[0]


def fit(began, n, family, is_bipartite):
    imported = time.time() - began
    net = _network(n, is_bipartite)
    model = jn.Spatial("attenuated_power_law", jn.Euclidean("x", "y"), TERM, family=family)
    first, warm = (timed(lambda: jn.fit(model, net, seed=0))[0] for _ in range(2))
    return {"first": imported + first, "warm": warm, "edges": net.n_edges}


def main(device, sizes=(1_000, 20_000)):
    columns = "nodes", "ties", "fit", "first, s", "warm, s", "first / binary", "warm / binary", "GB"
    header("Valued and bipartite spatial fits", *columns)
    for n in sizes:
        binary = None
        for family in ("bernoulli", "poisson", "negative_binomial", "normal", "bipartite"):
            is_bipartite = family == "bipartite"
            r = in_new_process(fit, n, "bernoulli" if is_bipartite else family, is_bipartite)
            binary = binary or r
            ratios = (r[key] / binary[key] for key in ("first", "warm"))
            numbers = (f"{value:.1f}" for value in (r["first"], r["warm"], *ratios, r["gb"]))
            row(f"{n:,}", f"{r['edges']:,}", family, *numbers)
