"""Answers worked out apart from jaxnet, by listing every graph on a few nodes."""

from functools import cache
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import jaxnet as jn

GWESP = "gwesp(0.5, fixed=TRUE)"
# By whether they are directed: the nodes, formula and coefficients on which drivers are checked.
CHAIN_CASES = {
    False: (6, f"edges + nodematch('g') + {GWESP} + cycle(4)", [0.3, 0.8, 1.0, -1.2]),
    True: (4, f"edges + nodematch('g') + mutual + {GWESP}", [-1.0, 0.8, 0.9, 0.5]),
}


def dyads(n, directed):
    return list((permutations if directed else combinations)(range(n), 2))


@cache
def all_graphs(n, directed):
    tails, heads = np.transpose(dyads(n, directed))
    graphs = np.zeros((2 ** len(tails), n, n), np.int8)
    graphs[:, tails, heads] = np.arange(len(graphs))[:, None] >> np.arange(len(tails)) & 1
    return graphs if directed else graphs + graphs.transpose(0, 2, 1)


def group(n):
    return np.arange(n) % 2


def network(n, ties, directed=False):
    return jn.Network.from_edges(ties, pd.DataFrame({"id": range(n), "g": group(n)}), directed)


def matrix(net):
    return net.adjacency().toarray().astype(np.int8)


def statistics(formula, graphs, directed):
    """For (k, n, n) matrices, and the few terms that the tests use."""
    n, per = graphs.shape[-1], 2 - directed
    paths, degrees = (graphs @ graphs).astype(float), graphs.sum(2).astype(float)

    def over_ties(values):
        return (graphs * values).sum((1, 2)) / per

    def weighted(counts):
        return np.exp(0.5) * (1 - (1 - np.exp(-0.5)) ** counts)

    def four_cycles():
        return (paths * (paths - 1) * (1 - np.eye(n))).sum((1, 2)) / 8

    known = {
        "edges": lambda: over_ties(1),
        "nodematch('g')": lambda: over_ties(group(n)[:, None] == group(n)),
        "mutual": lambda: over_ties(graphs.transpose(0, 2, 1)) / 2,
        "triangle": lambda: over_ties(paths) / 3,
        "kstar(2)": lambda: (degrees * (degrees - 1)).sum(1) / 2,
        "cycle(4)": four_cycles,
        "gwesp(0.5, fixed=TRUE)": lambda: over_ties(weighted(paths)),
        "gwdegree(0.5, fixed=TRUE)": lambda: weighted(degrees).sum(1),
    }
    return np.column_stack([known[term]() for term in formula.split(" + ")])


class Likelihood:
    """The exact log-likelihood of one network, with `missing` dyads and a bound on degree."""

    def __init__(self, formula, net, missing=(), most_degree=np.inf, tie_offset=0.0):
        graphs = all_graphs(net.n_nodes, net.directed)
        graphs = graphs[graphs.sum(2).max(1) <= most_degree]
        seen = np.ones(graphs.shape[1:], bool)
        for i, j in missing:
            seen[i, j] = False
            seen[j, i] &= net.directed
        table = statistics(f"{formula} + edges", graphs, net.directed)
        agrees = (graphs == matrix(net))[:, seen].all(axis=1)
        self.sides = []
        for rows in (table[agrees], table):
            distinct, counts = np.unique(rows.round(10), axis=0, return_counts=True)
            self.sides.append((distinct[:, :-1], np.log(counts) + tie_offset * distinct[:, -1]))

    def __call__(self, coef):
        fitting, every = (logsumexp(coef @ s.T + base, axis=-1) for s, base in self.sides)
        return fitting - every

    def information(self, coef):
        fitting, every = (
            np.cov(s.T, aweights=softmax(s @ coef + base), ddof=0) if len(s) > 1 else 0
            for s, base in self.sides
        )
        return every - fitting


def maximum(likelihoods, size):
    """The coefficients, standard errors and log-likelihood for independent networks."""
    found = minimize(lambda coef: -sum(own(coef) for own in likelihoods), np.zeros(size), tol=1e-9)
    information = sum(own.information(found.x) for own in likelihoods)
    return found.x, np.sqrt(np.diag(np.linalg.inv(information))), -found.fun


def assert_matches(fit, coef, se, loglik, within=0.1):
    assert fit.converged
    np.testing.assert_array_less(np.abs(fit.coef - coef), 0.2 * np.asarray(se))
    np.testing.assert_allclose(fit.se, se, rtol=0.15)
    assert abs(fit.loglik - loglik) < within


def random_network(n, ties, seed, directed=False):
    """Simulated: random ties, and some that close two-paths."""
    rng = np.random.default_rng(seed)
    pairs = rng.integers(n, size=(ties, 2))
    pairs = np.vstack([pairs, pairs[: ties // 8, ::-1]]) if directed else pairs
    onward = dict(pairs)
    closing = [(i, onward[j]) for i, j in pairs[: ties // 4] if j in onward]
    pairs = np.unique(np.vstack([pairs, closing]), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    pairs = pairs if directed else np.unique(np.sort(pairs), axis=0)
    return network(n, pairs, directed).with_attributes(x=rng.normal(size=n), y=rng.normal(size=n))
