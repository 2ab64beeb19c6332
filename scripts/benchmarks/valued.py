"""Each model's fit of simulated counts, beside its binary fit of the same ties."""

import time
from dataclasses import replace

import numpy as np

import jaxnet as jn
from scripts.benchmarks import simulated
from scripts.benchmarks.harness import header, in_new_process, row, timed


def _spatial(n, family):
    return simulated.flow_model(family), simulated.flows(n, family="negative_binomial")


def _latent(n, family):
    return jn.LatentSpace(family=family), simulated.plane(n, family="poisson")


def _blocks(n, family):
    net = simulated.planted(n)
    counts = 1.0 + np.random.default_rng(0).poisson(0.3, net.n_edges)
    return jn.BlockModel(10, family=family), replace(net, weights=counts)


def _mixed(n, family):
    return jn.MixedMembership(4, family), simulated.planted_counts(n, within=10, between=2, count=4)


CASES = {
    "Spatial": (_spatial, 1_000, 20_000),
    "Latent space": (_latent, 60, 2_000),
    "Blocks": (_blocks, 1_000, 20_000),
    "Mixed membership": (_mixed, 400, 4_000),
}
FAMILIES = "poisson", "negative_binomial", "normal"


def fit(began, name, n, family):
    imported = time.time() - began
    model, net = CASES[name][0](n, family)
    first, warm = (timed(lambda: jn.fit(model, net, seed=0))[0] for _ in range(2))
    return {"first": imported + first, "warm": warm}


def main():
    title = "First and warm: seconds if binary, and else multiples of those"
    header(title, "model", "nodes", "binary", *FAMILIES)
    for name, (_, *sizes) in CASES.items():
        for n in sizes:
            binary, *valued = (in_new_process(fit, name, n, f) for f in ("bernoulli", *FAMILIES))
            cells = [[own[k] / binary[k] for k in ("first", "warm")] for own in valued]
            pairs = [[binary["first"], binary["warm"]], *cells]
            row(name, f"{n:,}", *(f"{first:.1f}, {warm:.1f}" for first, warm in pairs))
