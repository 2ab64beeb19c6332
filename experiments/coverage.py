"""How often 95% intervals cover the truth, over many simulated networks.

Run: python experiments/coverage.py [networks] [share of nodes that are egos] [kind]

The kind is a family, such as poisson, or bipartite.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import jaxnet as jn

TRUTH = pd.Series(
    {
        "pb.intercept": -0.8,
        "pb.nodematch.kind": 0.6,
        "pb.absdiff.age": -0.03,
        "alpha.intercept": 0.0,
        "gamma.intercept": 0.8,
    }
)
MODEL = jn.Spatial(
    "attenuated_power_law", jn.Euclidean("x", "y"), pb="nodematch('kind') + absdiff('age')"
)


def case(kind):
    """The model, its truth and the number of nodes."""
    if kind in ("bernoulli", "bipartite"):
        return MODEL, TRUTH, 300
    own = {"negative_binomial": {"dispersion.intercept": 0.0}, "normal": {"sigma.intercept": -1.0}}
    truth = {**TRUTH, "pb.intercept": 1.5, **own.get(kind, {})}
    return replace(MODEL, family=kind), pd.Series(truth), 100


def coverage(networks, share=1.0, kind="bernoulli"):
    model, truth, n = case(kind)
    n = round(n / share**0.5)
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 10, (2, n))
    attributes = {"x": x, "y": y, "kind": rng.integers(2, size=n), "age": rng.normal(40, 10, n)}
    people = jn.Network.from_edges([], n).with_attributes(**attributes)
    if kind == "bipartite":
        people = people.with_attributes(mode=np.arange(n) % 3 == 0).bipartite("mode")
    covered = {"model SE": [], "robust SE": [], "larger of the two": []}
    for net in jn.simulate(model, people, truth, networks, seed=0):
        egos = rng.choice(n, round(share * n), replace=False)
        fit = jn.fit(model, net.sampled(egos), progress=False)
        errors = fit.se, fit.robust_se, np.maximum(fit.se, fit.robust_se)
        for hits, se in zip(covered.values(), errors, strict=True):
            hits.append(np.isfinite(se) & (abs(fit.coef - truth) < 1.96 * se))
    counts = pd.DataFrame({name: pd.DataFrame(hits).sum() for name, hits in covered.items()})
    p = counts["model SE"].map(lambda count: binomtest(count, networks, 0.95).pvalue)
    return (counts / networks).assign(**{"p, model SE": p})


if __name__ == "__main__":
    networks = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    share = float(sys.argv[2]) if len(sys.argv) > 2 else 1.0
    print(f"Coverage of 95% intervals, over {networks:,} simulated networks with {share:.0%} egos")
    print(coverage(networks, share, *sys.argv[3:4]))
