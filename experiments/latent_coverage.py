"""How often the 95% posterior intervals of latent space fits hold the truth, in simulations.

Each replicate has new positions and effects, and is fitted with the default prior.

Run: python experiments/latent_coverage.py [CASE ...] [--replicates N]
"""

import argparse

import numpy as np
from scipy.stats import binomtest

import jaxnet as jn

N = 30
# The model's arguments, whether the network is bipartite, and the true coefficients.
CASES = {
    "poisson": ({"family": "poisson", "effects": ["sociality"], "budget": 3000}, False, [3, -0.5]),
    "negative_binomial": ({"family": "negative_binomial"}, False, [4, -0.5, -1]),
    "normal": ({"family": "normal"}, False, [2, -0.5, -1]),
    "bipartite": ({"budget": 2000}, True, [2.5, -0.5]),
}


def replicate(case, seed):
    """Whether each interval holds the truth, each estimate, and whether the chains agreed."""
    arguments, bipartite, truth = CASES[case]
    x = np.random.default_rng(seed).normal(size=N)
    nodes = jn.Network.from_edges([], nodes=N).with_attributes(x=x, mode=np.arange(N) >= 18)
    model = jn.LatentSpace(2, "absdiff('x')", chains=2, **{"budget": 750} | arguments)
    [net] = jn.simulate(model, nodes.bipartite("mode") if bipartite else nodes, truth, seed=seed)
    try:
        fit = jn.fit(model, net, method="mcmc", seed=seed, progress=False)
    except jn.ConvergenceError as error:
        fit = error.fit
    low, high = np.quantile(list(fit.chains.values()), [0.025, 0.975], axis=(1, 2))
    return (low < truth) & (truth < high), fit.coef, fit.converged


def coverage(case, replicates):
    held, estimates, agreed = zip(*(replicate(case, k) for k in range(replicates)), strict=True)
    yield f"{case}: the chains agreed in {sum(agreed)} of {replicates} fits; all are counted"
    columns = estimates[0].index, CASES[case][2], np.mean(estimates, axis=0), np.sum(held, axis=0)
    for name, truth, mean, count in zip(*columns, strict=True):
        p = binomtest(count, replicates, 0.95).pvalue
        yield f"  {name} = {truth}: mean {mean:.3f}; {count} intervals hold it, p = {p:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("--replicates", type=int, default=60)
    args = parser.parse_args()
    for case in args.cases or CASES:
        print(*coverage(case, args.replicates), sep="\n", flush=True)
