"""Dense float64 versions of what the block models compute."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.special import xlogy

import jaxnet as jn


def observed(net):
    """Which ordered pairs were observed."""
    seen = (net.egos[:, None] | net.egos) & ~np.eye(net.n_nodes, dtype=bool)
    seen[tuple(net.missing.T)] = False
    if net.is_second is not None:
        seen &= net.is_second[:, None] != net.is_second
    return seen if net.directed else seen & seen.T


def probabilities(fit):
    ids, pairs = fit.network.nodes.index, ~np.eye(fit.network.n_nodes, dtype=bool)
    if (is_second := fit.network.is_second) is not None:
        pairs &= is_second[:, None] != is_second
    p = np.zeros(pairs.shape)
    p[pairs] = fit.predict(ids.to_numpy()[np.argwhere(pairs)])
    return p


def log_likelihood(net, p):
    y = net.adjacency().toarray()
    return (xlogy(y, p) + xlogy(1 - y, 1 - p))[observed(net)].sum() / (2 - net.directed)


def profile(net, labels):
    """Karrer and Newman's objective, for an undirected network."""
    ends = np.asarray(labels)[net.edge_index]
    m = np.zeros((ends.max() + 1,) * 2)
    np.add.at(m, tuple(ends.T), 1)
    m += m.T
    return xlogy(m, m).sum() - 2 * xlogy(m.sum(axis=0), m.sum(axis=0)).sum()


def nmi(one, other):
    joint = pd.crosstab(np.asarray(one), np.asarray(other), normalize=True).to_numpy()
    both, left, right = (xlogy(p, p).sum() for p in (joint, joint.sum(axis=0), joint.sum(axis=1)))
    return 2 - 2 * both / (left + right)


def from_probabilities(p, directed, rng):
    tied = (rng.random(p.shape) < p) & ~np.eye(len(p), dtype=bool)
    pairs = np.argwhere(tied if directed else np.triu(tied))
    return jn.Network.from_edges(pairs, nodes=len(p), directed=directed)


def mixed(n, blocks, alpha, directed, seed=0):
    """A mixed membership network, and its shares."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(len(blocks), alpha), n)
    return from_probabilities(shares @ blocks @ shares.T, directed, rng), shares


def matched(fit, shares):
    """The fitted block for each true one, and their correlations."""
    count = shares.shape[1]
    table = np.corrcoef(shares.T, fit.memberships.T)[:count, count:]
    order = linear_sum_assignment(-table)[1]
    return order, np.diag(table[:, order])


def partly_observed(net, rng):
    egos = rng.permutation(net.n_nodes)[: 2 * net.n_nodes // 3]
    return net.sampled(egos).with_missing(rng.integers(net.n_nodes, size=(2 * net.n_nodes, 2)))


def uneven(n, directed, hidden, seed=0):
    """Three blocks in the attribute `group`, with unequal degrees."""
    rng = np.random.default_rng(seed)
    group, (sent, received) = np.arange(n) % 3, rng.normal(0, 0.8, (2, n))
    logits = np.where(group[:, None] == group, 0, -2.5) + sent[:, None]
    net = from_probabilities(
        1 / (1 + np.exp(-logits - (received if directed else sent))), directed, rng
    )
    net = net.with_attributes(group=np.array(["a", "b", "c"])[group])
    return partly_observed(net, rng) if hidden else net


def assert_simulations_match(fit, nsim=400):
    p = probabilities(fit)
    counts = sum(net.adjacency().toarray() for net in fit.simulate(nsim, seed=0))
    varied = (p > 0.02) & (p < 0.98)
    z = (counts - nsim * p)[varied] / np.sqrt(nsim * p * (1 - p))[varied]
    assert abs(z.mean()) < 5 / np.sqrt(len(z))
    assert 0.9 < z.std() < 1.1
    assert abs(counts.sum() - nsim * p.sum()) < 5 * np.sqrt(nsim * p.sum())


def planted(family, shape, n, gap, uneven=0.5, seed=0, level=1.0, spread=0.5, count=3):
    """A network with `count` blocks in each mode, in the attribute `group`, and its dyads' means.

    `shape` is "undirected", "directed" or "bipartite". Like blocks are `gap` higher on the scale of
    the link, and `uneven` is the spread of the nodes' effects.
    """
    rng, nodes = np.random.default_rng(seed), np.arange(n)
    group, mode = nodes % count, (nodes >= 0.6 * n) * (shape == "bipartite")
    sent, received = rng.normal(0, uneven, (2, n))
    mean = level + gap * (group[:, None] == group) + sent[:, None]
    mean = mean + (received if shape == "directed" else sent)
    if family == "bernoulli":
        values = rng.random((n, n)) < (mean := 1 / (1 + np.exp(-mean)))
    elif family == "normal":
        values = rng.normal(mean, spread)
    else:
        mean = np.exp(mean)
        noise = rng.gamma(1 / spread, spread, (n, n)) if family == "negative_binomial" else 1
        values = rng.poisson(mean * noise)
    dyads = nodes[:, None] != nodes if shape == "directed" else nodes[:, None] < nodes
    dyads &= (mode[:, None] != mode) | (shape != "bipartite")
    i, j = np.nonzero(dyads & (values != 0))
    ties = pd.DataFrame({"source": i, "target": j, "weight": values[i, j] * 1.0})
    net = jn.Network.from_edges(ties, nodes=n, directed=shape == "directed")
    net = net.with_attributes(group=group + count * mode, mode=mode)
    return net.bipartite("mode") if shape == "bipartite" else net, mean


def valued_log_likelihood(fit):
    net, family, spread = fit.network, fit.model.family, np.exp(fit.coef.iloc[-1].clip(max=99))
    y, mean = net.adjacency(True).toarray()[observed(net)], probabilities(fit)[observed(net)]
    if family == "normal":
        each = stats.norm.logpdf(y, mean, spread)
    elif family == "poisson" or not spread:
        each = stats.poisson.logpmf(y, mean)
    else:
        each = stats.nbinom.logpmf(y, 1 / spread, 1 / (1 + spread * mean))
    return each.sum() / (2 - net.directed)
