"""Peers and baselines for fields, link prediction and surveys. See `peers` for their form."""

from collections import deque

import numpy as np
lazy import blackjax
lazy import jax
lazy import jax.numpy as jnp
lazy import networkx as nx
lazy import pandas as pd
lazy from scipy.special import expit, gammaincinv
lazy from statsmodels import api as sm

from scripts.benchmarks.peers import read_graph, read_sparse, read_tables
from scripts.benchmarks.simulated import some_pairs
lazy from scripts.benchmarks.simulated_surveys import POPULATION


def field(folder):
    ties, nodes = read_sparse(folder)
    y = nodes.y.to_numpy()
    return lambda: (
        sm.Logit(y, np.c_[np.ones(len(y)), ties @ (2 * y - 1)]).fit(disp=0).params.tolist()
    )


def adamic_adar(folder):
    """A tenth of the ties held out, beside as many other pairs as jaxnet scores."""
    edges, nodes = read_tables(folder)

    def work():
        is_held = np.random.default_rng(0).random(len(edges)) < 0.1
        graph = nx.from_pandas_edgelist(edges[~is_held])
        graph.add_nodes_from(nodes.id)
        others = min(len(nodes) ** 2 // 20, max(len(edges), 250_000))
        pairs = np.r_[edges[is_held], some_pairs(len(nodes), others)].tolist()
        ranks = pd.Series([score for *_, score in nx.adamic_adar_index(graph, pairs)]).rank()
        count = is_held.sum()
        return (ranks[:count].mean() - (count + 1) / 2) / (len(ranks) - count)

    return work


def snowball(folder):
    graph = read_graph(folder)

    def work():
        egos = sorted({node for near in graph.neighborhood(range(10), 2) for node in near})
        graph.subgraph_edges(graph.es.select(_incident=egos), delete_vertices=False)
        return len(egos)

    return work


def hidden_field(folder):
    """Stochastic EM: fill the blanks by Gibbs sweeps, and regress known values on neighbours."""
    ties, nodes = read_sparse(folder)
    blank, rng = nodes.y.isna().to_numpy(), np.random.default_rng(0)
    groups = [(rows, ties[rows]) for rows in np.array_split(np.flatnonzero(blank), 4)]

    def work():
        spins, found = np.nan_to_num(2 * nodes.y.to_numpy() - 1), []
        for _ in range(200):
            design = np.c_[np.ones(len(spins)), ties @ spins][~blank]
            found.append(coef := sm.Logit(spins[~blank] > 0, design).fit(disp=0).params)
            for rows, own in groups * 5:
                odds = coef[0] + coef[1] * (own @ spins)
                spins[rows] = np.where(rng.random(len(rows)) < expit(odds), 1, -1)
        return np.mean(found[20:], axis=0).tolist()

    return work


def _survey(folder):
    answers, known = (
        pd.read_csv(folder / f"{k}.csv", index_col="id") for k in ("answers", "known")
    )
    return answers, known["size"] / POPULATION


def ratio_degrees(folder):
    """With the intervals of Poisson counts."""
    answers, shares = _survey(folder)

    def work():
        named = answers[shares.index].to_numpy().sum(axis=1, keepdims=True)
        return (gammaincinv(named + 0.5, [0.025, 0.975]) / shares.sum()).tolist()

    return work


def overdispersed_degrees(folder):
    """NUTS: 1,000 draws after 300, with the known groups' shares given."""
    answers, shares = _survey(folder)
    counts, known = answers.to_numpy(float), np.log(shares.to_numpy())
    first = np.log((counts[:, : len(known)].sum(axis=1) + 0.5) / shares.sum())
    hidden, lgamma = np.log(counts.sum(axis=0) / np.exp(first).sum())[len(known) :], jax.lax.lgamma
    start = first, hidden, np.zeros(counts.shape[1]), first.mean(), np.log(first.std())

    def density(theta):
        degrees, hidden, logit, mean, log_sd = theta
        size = jnp.exp(degrees[:, None] + jnp.append(known, hidden) + logit)
        each = lgamma(counts + size) - lgamma(size) + size * jax.nn.log_sigmoid(logit)
        each += counts * jax.nn.log_sigmoid(-logit)
        prior = jax.scipy.stats.norm.logpdf(degrees, mean, jnp.exp(log_sd)).sum()
        return each.sum() + prior + jax.scipy.stats.logistic.logpdf(logit).sum()

    def work():
        keys = jax.random.split(jax.random.key(0), 1001)
        tuning = blackjax.window_adaptation(blackjax.nuts, density)
        (state, tuned), _ = tuning.run(keys[0], jax.tree.map(jnp.asarray, start), 300)
        step = blackjax.nuts(density, **tuned).step
        draws = jax.lax.scan(lambda s, k: (s := step(k, s)[0], s.position[0]), state, keys[1:])[1]
        return np.exp(np.quantile(draws, [0.025, 0.975], axis=0).T).tolist()

    return work


def referrals(folder):
    """Ten seeds with three coupons each, and the mean weighted by 1 / degree."""
    graph, rng = read_graph(folder), np.random.default_rng(0)

    def work():
        degrees, wanted = np.array(graph.degree()), graph.vcount() // 10
        waiting = deque(rng.choice(len(degrees), 10, False, degrees / degrees.sum()).tolist())
        taken = dict.fromkeys(waiting)
        while waiting and len(taken) < wanted:
            fresh = [node for node in graph.neighbors(waiting.popleft()) if node not in taken]
            waiting += (recruits := rng.permutation(fresh)[:3].tolist())
            taken |= dict.fromkeys(recruits)
        return np.average(graph.vs[list(taken)]["y"], weights=1 / degrees[list(taken)])

    return work
