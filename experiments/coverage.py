"""How often 95% intervals cover the truth, over many simulated networks.

Run: python experiments/coverage.py [networks] [share of nodes that are egos]
"""

import sys

import numpy as np
import pandas as pd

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


def coverage(networks, share=1.0):
    n = round(300 / share**0.5)
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 10, (2, n))
    attributes = {"x": x, "y": y, "kind": rng.integers(2, size=n), "age": rng.normal(40, 10, n)}
    people = jn.Network.from_edges([], n).with_attributes(**attributes)
    covered = {"model SE": [], "robust SE": [], "larger of the two": []}
    for net in jn.simulate(MODEL, people, TRUTH, networks, seed=0):
        egos = rng.choice(n, round(share * n), replace=False)
        fit = jn.fit(MODEL, net.sampled(egos), progress=False)
        errors = fit.se, fit.robust_se, np.maximum(fit.se, fit.robust_se)
        for hits, se in zip(covered.values(), errors, strict=True):
            hits.append(np.isfinite(se) & (abs(fit.coef - TRUTH) < 1.96 * se))
    return pd.DataFrame({name: pd.DataFrame(hits).mean() for name, hits in covered.items()})


if __name__ == "__main__":
    networks = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    share = float(sys.argv[2]) if len(sys.argv) > 2 else 1.0
    print(f"Coverage of 95% intervals, over {networks:,} simulated networks with {share:.0%} egos")
    print(coverage(networks, share))
