"""Spatial models written straight from their formulas, in dense float64 NumPy."""

import numpy as np
import pandas as pd
from scipy.special import expit

import jaxnet as jn

FUNCTIONS = {
    "power_law": lambda d, a, g: (1 + a * d) ** -g,
    "attenuated_power_law": lambda d, a, g: 1 / (1 + (a * d) ** g),
    "arctangent": lambda d, a, g: 1 - 2 / np.pi * np.arctan(a * d),
    "exponential": lambda d, a, g: np.exp(-a * d),
    "logistic": lambda d, a, g: (1 + g) / (1 + g * np.exp(a * d)),
}


def haversine(nodes):
    lat, lon = np.radians(nodes[["lat", "lon"]].to_numpy().T)
    across = np.cos(lat)[:, None] * np.cos(lat) * np.sin((lon[:, None] - lon) / 2) ** 2
    half = np.sin((lat[:, None] - lat) / 2) ** 2 + across
    return 2 * 6371.0088 * np.arcsin(np.sqrt(np.minimum(half, 1)))


def euclidean(nodes):
    return np.hypot(*(np.subtract.outer(*[nodes[axis].to_numpy()] * 2) for axis in "xy"))


def pairwise(nodes, column, function):
    values = nodes[column].to_numpy()
    return function(values[:, None], values[None, :]) * np.ones((len(values),) * 2)


class Naive:
    """`pb`, `alpha` and `gamma` are lists of n × n covariates, without the intercept."""

    def __init__(self, net, sif, distance, pb=(), alpha=(), gamma=()):
        self.function, self.distance = FUNCTIONS[sif], distance
        self.parts = [pb, alpha, gamma][: 2 if sif in ("arctangent", "exponential") else 3]
        self.ties = net.adjacency().toarray()
        everyone = np.ones_like(self.ties, bool)
        self.dyads = ~np.eye(net.n_nodes, dtype=bool) if net.directed else np.triu(everyone, 1)
        self.dyads &= net.egos[:, None] | net.egos
        self.dyads[tuple(net.missing.T)] = False

    def p(self, coef):
        values = iter(coef)
        pb, alpha, gamma, *_ = [
            next(values) + sum(next(values) * x for x in part) for part in self.parts
        ] + [0]
        return expit(pb) * self.function(self.distance, np.exp(alpha), np.exp(gamma))

    def each(self, coef):
        p = self.p(coef)
        return np.where(self.dyads, np.log(np.where(self.ties > 0, p, 1 - p)), 0)

    def loglik(self, coef):
        return self.each(coef).sum()

    def scores(self, coef, step=1e-5):
        steps = step * np.eye(len(coef))
        return np.stack([self.each(coef + s) - self.each(coef - s) for s in steps], -1) / (2 * step)

    def gradient(self, coef):
        return self.scores(np.asarray(coef)).sum(axis=(0, 1))

    def cov(self, coef, step=1e-3):
        steps = step * np.eye(len(coef))
        rows = [self.gradient(coef - s) - self.gradient(coef + s) for s in steps]
        return np.linalg.inv(np.array(rows) / (2 * step))

    def robust_cov(self, coef):
        """Each dyad's score, times the total score of the dyads that share a node with it."""
        scores = self.scores(np.asarray(coef))
        by_pair = scores + scores.transpose(1, 0, 2)
        by_node = by_pair.sum(axis=1)
        neighbours = by_node[:, None] + by_node[None, :] - by_pair
        bread = self.cov(coef)
        return bread @ np.einsum("ijp,ijq->pq", scores, neighbours) @ bread


def people(n, seed=0, places=None, directed=False):
    """A simulated network with no ties. With `places`, nodes share that many addresses."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 10, (2, places or n))[:, rng.integers(places, size=n) if places else ...]
    nodes = pd.DataFrame({"id": np.arange(n), "x": x, "y": y, "lat": 40 + x, "lon": y - 5})
    nodes["kind"] = rng.choice(["a", "b"], n)
    nodes["club"] = rng.integers(12, size=n)
    nodes["age"] = rng.normal(40, 10, n)
    return jn.Network.from_edges([], nodes, directed)


def with_ties(net, p, seed=0):
    """`net` with ties drawn from a dense matrix of probabilities."""
    drawn = np.random.default_rng(seed).random(p.shape) < p
    np.fill_diagonal(drawn, False)
    return net.with_ties(np.argwhere(drawn if net.directed else np.triu(drawn)))


def town(n=200, seed=0, coef=(-0.5, 0.0, 0.6), sif="power_law", **options):
    """A simulated network whose ties depend on Euclidean distance alone."""
    net = people(n, seed, **options)
    return with_ties(net, Naive(net, sif, euclidean(net.nodes)).p(coef), seed + 1)
