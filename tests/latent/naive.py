"""Dense float64 latent space models, written apart from the package's."""

from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.special import expit

import jaxnet as jn
from tests.data import real_network


def logits(positions, fixed=0.0, form="distance", sender=0.0, receiver=0.0, sociality=0.0):
    """(..., n, n), for positions of (..., n, dim) and effects of (..., n)."""
    a, b = positions[..., :, None, :], positions[..., None, :, :]
    latent = (a * b).sum(axis=-1) if form == "inner" else -np.linalg.norm(a - b, axis=-1)
    sends, receives = (np.atleast_1d(own + sociality) for own in (sender, receiver))
    return fixed + latent + sends[..., :, None] + receives[..., None, :]


def observed(net):
    """True for each observed dyad, once."""
    seen = (net.egos[:, None] | net.egos) & ~np.eye(net.n_nodes, dtype=bool)
    if net.is_second is not None:
        seen &= net.is_second[:, None] != net.is_second
    seen[tuple(net.missing.T)] = False
    return seen if net.directed else np.triu(seen)


def log_likelihood(net, eta):
    each = net.adjacency().toarray() * eta - np.logaddexp(0, eta)
    return each[..., observed(net)].sum(axis=-1)


def law(family, eta, spread=0.0):
    """SciPy's law of each dyad's value."""
    if family == "normal":
        return stats.norm(eta, np.exp(spread))
    if family == "negative_binomial":
        return stats.nbinom(np.exp(-spread), expit(-eta - spread))
    return stats.poisson(np.exp(eta)) if family == "poisson" else stats.bernoulli(expit(eta))


def valued_log_likelihood(net, laws):
    each = getattr(laws, "logpdf" if hasattr(laws.dist, "pdf") else "logpmf")
    return each(net.adjacency(weighted=True).toarray())[..., observed(net)].sum(axis=-1)


def valued_network(laws, directed, rng, is_second=None):
    values = laws.rvs(random_state=rng).astype(float)
    net = jn.Network.from_edges([], nodes=len(values), directed=directed)
    if is_second is not None:
        net = net.with_attributes(mode=is_second * 1).bipartite("mode")
    tied = observed(net) & (values != 0)
    return replace(net, edge_index=np.argwhere(tied), weights=values[tied])


def network(eta, directed, rng):
    ties = (rng.random(eta.shape) < expit(eta)) & ~np.eye(len(eta), dtype=bool)
    pairs = np.argwhere(ties if directed else np.triu(ties))
    return jn.Network.from_edges(pairs, nodes=len(eta), directed=directed)


def simulated(n, dim=2, clusters=0, seed=0, intercept=1.0, sd=2.0):
    """An undirected network and its positions. Node k is in cluster k % clusters."""
    rng = np.random.default_rng(seed)
    positions = rng.normal(0, 0.7 if clusters else sd, (n, dim))
    if clusters:
        angles = 2 * np.pi * np.arange(n) / clusters
        positions[:, :2] += 2.5 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return network(logits(positions, intercept), False, rng), positions


def gaps_from_reference(case, seed):
    """A fit, and its largest gaps: in a mean and an sd, both over the sd, and in a probability."""
    model = jn.LatentSpace(case["dim"], case["covariates"], case["clusters"], case["effects"])
    fit = jn.fit(model, real_network(case["network"], case["directed"]), seed=seed)
    draws = np.array(
        [fit.draws[name.replace("(Intercept)", "intercept")] for name in case["names"]]
    )
    mean_gaps = (draws.mean(axis=(1, 2)) - case["posterior_mean"]) / case["posterior_sd"]
    sd_gaps = draws.std(axis=(1, 2)) / case["posterior_sd"] - 1
    pairs = np.argwhere(~np.eye(len(case["ids"]), dtype=bool))
    p_gaps = fit.predict(np.array(case["ids"])[pairs]) - np.array(case["tie_probability"])[*pairs.T]
    return fit, np.array([np.abs(gaps).max() for gaps in (mean_gaps, sd_gaps, p_gaps)])
