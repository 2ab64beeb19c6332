"""Check latent space fits against latentnet, between seeds, and on held-out dyads.

Run: python experiments/latent_accuracy.py FOLDER [reference] [seeds] [held-out] [flows]
FOLDER holds reference/latent.json and data/NETWORK/{edges,nodes}.csv.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu, spearmanr

import jaxnet as jn


def read(folder, name, directed=False):
    files = [next((folder / "data" / name).glob(f"{t}.csv*")) for t in ("edges", "nodes")]
    return jn.read(*files, directed=directed)


def short_run(net, seed):
    """Two chains, stopped long before their effective sizes would pass."""
    try:
        return jn.fit(jn.LatentSpace(chains=2, budget=150), net, method="mcmc", seed=seed)
    except jn.ConvergenceError as error:
        return error.fit


def reference(folder):
    for case in json.loads((folder / "reference" / "latent.json").read_text()):
        model = jn.LatentSpace(case["dim"], case["covariates"], case["clusters"], case["effects"])
        fit = jn.fit(model, read(folder, case["network"], case["directed"]), seed=0)
        names = [name.replace("(Intercept)", "intercept") for name in case["names"]]
        draws = np.array([fit.draws[name].ravel() for name in names])
        means = (draws.mean(axis=1) - case["posterior_mean"]) / case["posterior_sd"]
        sds = draws.std(axis=1) / case["posterior_sd"] - 1
        pairs = np.argwhere(~np.eye(len(case["ids"]), dtype=bool))
        p = fit.predict(np.array(case["ids"])[pairs]) - np.array(case["tie_probability"])[*pairs.T]
        line = (
            f"{case['network']}, {fit.title}: largest gaps {abs(means).max():.3f} SD in a mean, "
            f"{abs(sds).max():.1%} in an SD, {abs(p).max():.3f} in a tie probability"
        )
        if case["clusters"]:
            same = fit.labels[case["ids"]] + 1 == case["clusters_found"]
            line += f"; {same.sum()} of {len(same)} nodes in the same cluster"
        yield line


def seeds(folder):
    net = read(folder, "fb100_caltech36")
    for seed in range(4):
        fit = short_run(net, seed)
        loglik, intercept = fit.draws["loglik"], fit.draws["intercept"]
        yield (
            f"Caltech, seed {seed}: mean log-likelihood {loglik.mean():,.0f} (by chain "
            f"{loglik.mean(axis=1).round()}, SD {loglik.std():.0f}); intercept "
            f"{intercept.mean():.3f}; {np.mean(np.diff(intercept) != 0):.0%} of sweeps moved"
        )


def held_out(folder, names=("fb100_caltech36", "fb100_reed98")):
    """A tenth of all dyads are hidden from both methods."""
    for name in names:
        net = read(folder, name)
        pairs = np.transpose(np.triu_indices(net.n_nodes, 1))
        pairs = np.random.default_rng(0).permutation(pairs)[: len(pairs) // 10]
        tied, ids = net.adjacency().toarray()[*pairs.T] > 0, net.nodes.index.to_numpy()[pairs]
        seen = net.with_missing(ids)
        for fit in (jn.fit(jn.LatentSpace(), seen, method="vi", seed=0), short_run(seen, 0)):
            p = fit.predict(ids)
            auc = mannwhitneyu(p[tied], p[~tied]).statistic / (tied.sum() * (~tied).sum())
            edges = np.mean([drawn.n_edges for drawn in fit.simulate(10, seed=0)])
            yield f"{name}, {fit.method}: AUC {auc:.4f}; edges {edges / net.n_edges - 1:+.1%}"


def flows(folder, families=("bernoulli", "negative_binomial", "poisson")):
    """Passengers between airports, with a tenth of the dyads hidden."""
    net = read(folder, "usairports", directed=True)
    pairs = np.argwhere(~np.eye(net.n_nodes, dtype=bool))
    pairs = np.random.default_rng(0).permutation(pairs)[: len(pairs) // 10]
    flown, ids = net.adjacency(weighted=True).toarray()[*pairs.T], net.nodes.index.to_numpy()[pairs]
    tied = flown > 0
    for family in families:
        model, began = jn.LatentSpace(effects=["sociality"], family=family), time.process_time()
        fit = jn.fit(model, net.with_missing(ids), seed=0)
        seconds, p, mean = time.process_time() - began, fit.tie_probabilities(ids), fit.predict(ids)
        auc = mannwhitneyu(p[tied], p[~tied]).statistic / (tied.sum() * (~tied).sum())
        yield (
            f"usairports, {family}: AUC {auc:.4f}; rank correlation with the flows above 0 "
            f"{spearmanr(mean[tied], flown[tied]).statistic:.3f}; BIC {fit.bic:,.0f}; "
            f"{fit.coef.round(3).to_dict()}; {seconds:.0f} CPU-seconds"
        )


if __name__ == "__main__":
    checks = {"reference": reference, "seeds": seeds, "held-out": held_out, "flows": flows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checks", nargs="*", choices=checks)
    args = parser.parse_args()
    for check in args.checks or checks:
        for line in checks[check](args.folder):
            print(line, flush=True)
