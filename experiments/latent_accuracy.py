"""How right latent space fits are: `python -m experiments.latent_accuracy STUDY ...`.

All but `selection` need JAXNET_REFERENCE_DATA.
"""

import sys

import numpy as np
from scipy.stats import mannwhitneyu

import jaxnet as jn
from tests.data import real_network, reference
from tests.latent.naive import gaps_from_reference, simulated


def latentnet(seeds=range(5)):
    """The largest gaps from latentnet's posteriors, over seeds."""
    for case in reference("latent.json", []):
        gaps = np.max([gaps_from_reference(case, seed)[1] for seed in seeds], axis=0)
        print(case["network"], case["clusters"], case["effects"], "mean, sd, p:", gaps.round(3))


def modes(seeds=range(4)):
    """Whether seeds agree on Caltech, whose posterior has many modes."""
    net = real_network("fb100_caltech36", False)
    for seed in seeds:
        fit = jn.fit(jn.LatentSpace(), net, method="mcmc", seed=seed)
        loglik = fit.draws["loglik"]
        print(f"seed {seed}: log-likelihood {loglik.mean():,.0f}, sd {loglik.std():.0f}.")
        print(fit.notes[0], flush=True)


def held_out(names=("fb100_caltech36", "fb100_reed98")):
    """Predict a tenth of the dyads from the rest, and simulate the whole network."""
    for name in names:
        net = real_network(name, False)
        i, j = np.triu_indices(net.n_nodes, 1)
        hidden = np.random.default_rng(0).random(len(i)) < 0.1
        i, j, ids = i[hidden], j[hidden], net.nodes.index.to_numpy()
        pairs, tied = np.stack([ids[i], ids[j]], axis=1), net.adjacency()[i, j] > 0
        for method in ("vi", "mcmc"):
            fit = jn.fit(jn.LatentSpace(), net.with_missing(pairs), method=method, seed=0)
            p = fit.predict(pairs)
            auc = mannwhitneyu(p[tied], p[~tied]).statistic / (tied.sum() * (~tied).sum())
            print(f"{name}, {method}: AUC {auc:.4f}", flush=True)
        draws = jn.fit(jn.LatentSpace(), net, method="vi", seed=0).simulate(20, seed=0)
        ratio = np.mean([draw.n_edges for draw in draws]) / net.n_edges
        print(f"{name}, vi: simulated / observed edges {ratio:.4f}", flush=True)


def selection(seeds=range(5), n=120):
    """What `jn.compare` picks on simulated networks."""
    for name, truths, candidates in [
        ("dim", (1, 2, 3), range(1, 5)),
        ("clusters", (0, 2, 3, 4), (0, 2, 3, 4, 5)),
    ]:
        models = {k: jn.LatentSpace(**{name: k}) for k in candidates}
        for truth in truths:
            picks = []
            for seed in seeds:
                net = simulated(n, seed=seed, **{name: truth})[0]
                fits = {k: jn.fit(model, net, method="vi", seed=0) for k, model in models.items()}
                picks.append(int(jn.compare(fits).index[0]))
            print(f"{name} {truth}: picked {picks}", flush=True)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (latentnet, modes, held_out, selection)}
    for study in sys.argv[1:] or studies:
        studies[study]()
