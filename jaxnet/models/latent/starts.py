"""First guesses at the positions, in memory proportional to nodes plus ties."""

from typing import Any

import numpy as np
from scipy.sparse import csgraph
from scipy.special import logsumexp

from jaxnet.models.latent.setup import Setup
from jaxnet.network.network import Network

_PIVOTS = 32
_ROUNDS_A_QR = 5
# How many dyads set the first intercept.
_DYADS_A_NODE, _MOST_DYADS = 32, 250_000
# A smaller component starts as a clump.
_LEAST_LAID_OUT = 8
_MOST_LAID_OUT = 50


def components(net: Network) -> np.ndarray:
    """Each node's weakly connected component."""
    return csgraph.connected_components(net.adjacency(), directed=False)[1]


def mean_path(net: Network, rng: np.random.Generator) -> float:
    """The mean length of the paths from the ends of a few ties."""
    sources = rng.choice(net.edge_index[:, 0], 4)
    lengths = csgraph.dijkstra(net.adjacency(), directed=False, indices=sources, unweighted=True)
    return float(lengths[np.isfinite(lengths)].mean())


def first_values(
    setup: Setup, dim: int, smoothing: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Standardised coefficients and positions that give about the observed ties or values."""
    positions = 2 * layout(setup.backbone, dim, smoothing, rng)
    if setup.inner or setup.is_normal:
        positions *= setup.length / (2 * np.sqrt(np.mean(positions**2)))
    a, b = positions[setup.typical_dyads(min(_DYADS_A_NODE * len(positions), _MOST_DYADS))]
    closeness = (a * b).sum(axis=1) if setup.inner else -np.linalg.norm(a - b, axis=1)
    coef, mean = np.zeros(len(setup.names)), setup.mean_and_sd[0]
    if setup.is_normal:
        coef[0], coef[-1] = mean - closeness.mean(), np.log(setup.unit)
    else:
        decay = max(logsumexp(closeness) - np.log(len(closeness)), -np.log(setup.net.n_nodes))
        coef[0] = np.log(max(mean, 1 / max(setup.n_observed, 1))) - decay
    return coef, positions


def layout(net: Network, dim: int, smoothing: int, rng: np.random.Generator) -> np.ndarray:
    """Positions at which the typical tie is about 1 long, widest axis first.

    Each large component is scaled from its path lengths to a few pivots (Brandes and Pich 2007).
    `smoothing` rounds of averaging over neighbours then bring it nearer a spectral embedding.
    """
    ties = net.adjacency()
    ties = (ties + ties.T).tocsr() if net.directed else ties
    component = components(net)
    sizes = np.bincount(component)
    positions = 0.3 * rng.normal(size=(net.n_nodes, dim))
    by_size = np.argsort(-sizes, kind="stable")
    for label in by_size[:_MOST_LAID_OUT]:
        if sizes[label] >= max(_LEAST_LAID_OUT, dim + 2):
            nodes = np.flatnonzero(component == label)
            own = ties[nodes][:, nodes]
            places = _smoothed(own, _pivot_scaling(own, dim, rng), smoothing)
            positions[nodes] = 0.2 * positions[nodes] + _unit_ties(own, places)
    width = np.sqrt(np.mean(positions[component == by_size[0]] ** 2))
    # Paths say nothing of where the other components lie. They go round the largest.
    centres = rng.normal(size=(len(sizes), dim))
    centres *= 1 + 2 / np.linalg.norm(centres, axis=1, keepdims=True)
    centres[by_size[0]] = 0
    return positions + max(width, 0.5) * centres[component]


def _pivot_scaling(ties: Any, dim: int, rng: np.random.Generator) -> np.ndarray:
    n = ties.shape[0]
    pivots = rng.permutation(n)[: max(_PIVOTS, 2 * dim)]
    square = csgraph.dijkstra(ties, indices=pivots, unweighted=True).T ** 2
    square -= square.mean(axis=0)
    square -= square.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(square.T @ square)
    values, vectors = np.maximum(values[: -dim - 1 : -1], 1e-9), vectors[:, : -dim - 1 : -1]
    return square @ vectors / values**0.25 + 1e-6 * rng.normal(size=(n, dim))


def _smoothed(ties: Any, positions: np.ndarray, rounds: int) -> np.ndarray:
    """Each axis keeps its width. The added degree stops an axis from settling on a few nodes."""
    widths, degrees = positions.std(axis=0), ties.sum(axis=1)[:, None]
    root = np.sqrt(degrees + degrees.mean() / 4)
    for done in range(0, rounds, _ROUNDS_A_QR):
        for _ in range(min(_ROUNDS_A_QR, rounds - done)):
            positions = ties @ positions / root**2 + positions / 3
        positions = np.linalg.qr(root * np.column_stack([np.ones(len(root)), positions]))[0]
        positions = positions[:, 1:] / root
    return (positions - positions.mean(axis=0)) * widths / (positions.std(axis=0) + 1e-30)


def _unit_ties(ties: Any, positions: np.ndarray) -> np.ndarray:
    i, j = (end[:: 1 + ties.nnz // 100_000] for end in ties.nonzero())
    return positions / (np.linalg.norm(positions[i] - positions[j], axis=1).mean() + 1e-30)
