"""The sampler's mass matrix, from the sizes of the gradients that it has met.

The variance of the gradient is the mean curvature. Between nodes, curvature is taken to lie along
the ties, so that a closely knit group, or a small component, moves as freely as one node does.
"""

import numpy as np
from scipy import linalg

from jaxnet.models.latent.moves import Metric, Parts
from jaxnet.models.latent.parameters import Theta
from jaxnet.models.latent.problem import Problem

# The share of a node's curvature that is taken to hold it in place, whatever its neighbours do.
_SLACK = 0.05


def first_curvatures(problem: Problem, theta: Theta) -> Parts:
    """Rough values, for the first few sweeps."""
    setup, net = problem.setup, problem.setup.net
    each, total = setup.information(theta.coef), setup.total_information(theta.coef)
    degrees = np.bincount(net.edge_index.ravel(), each.repeat(2), problem.size)
    degrees += 2 * (total - each.sum()) / net.n_nodes
    coef = np.full(len(theta.coef), total + 1)
    if setup.spread_names:
        coef[-1] = 2 * setup.n_observed if setup.is_normal else net.n_edges
    hyperparameters = np.full(sum(values.size for values in theta[3:]), float(net.n_nodes))
    return Parts(
        degrees / 2 + np.exp(-theta.log_variances).max(),
        degrees[:, None] + np.exp(-theta.log_effect_variances),
        np.diag(np.hstack([coef, hyperparameters, 10 * total])),
    )


def curvatures(forces: Parts, theta: Theta) -> Parts:
    """From gradients at many draws. Clusters are treated alike, since they may trade places."""
    shared = forces.shared.astype(float)
    products = shared.T @ shared / len(shared)
    squares = np.diag(products).copy()
    ends = np.cumsum([len(theta.coef), *(values.size for values in theta[3:6])])
    for own in np.split(squares, ends)[1:4]:
        own[:] = own.sum() / max(own.size, 1)
    coupled = np.arange(len(squares)) < ends[0]
    coupled[-1] = True
    kept = np.outer(coupled, coupled) * len(shared) / (len(shared) + coupled.sum())
    products *= kept
    np.fill_diagonal(products, squares + 1e-6)
    positions, effects = (np.square(values, dtype=float).mean(axis=0) for values in forces[:2])
    return Parts(positions.mean(axis=1), effects, products)


def metric(problem: Problem, curvature: Parts, theta: Theta) -> Metric:
    """Padding gets no momentum, and so stays where it is."""
    n, net = problem.n, problem.setup.net
    own = curvature.positions[:n] + 1e-9
    mass = np.diag(own)
    if not problem.setup.inner:
        ties = np.zeros((n, n))
        ties[*net.edge_index.T] = problem.setup.information(theta.coef)
        ties = np.maximum(ties, ties.T)
        loose = np.minimum(np.exp(-theta.log_variances).mean() + _SLACK * own, own)
        degrees = ties.sum(axis=1)
        share = np.sqrt((own - loose) / np.where(degrees > 0, degrees, 1))
        ties *= np.outer(share, share)
        mass = np.diag(np.where(degrees > 0, loose + ties.sum(axis=1), own)) - ties
    extra = (0, problem.size - n)
    roots = [linalg.cholesky(matrix, lower=True) for matrix in (mass, curvature.shared)]
    inverses = [linalg.cho_solve((root, True), np.eye(len(root))) for root in roots]
    effects, present = curvature.effects + 1e-6, np.asarray(problem.prior.present)[:, None]
    root = Parts(np.pad(roots[0], extra), present * np.sqrt(effects), roots[1])
    return problem.cast(
        Metric(root, Parts(np.pad(inverses[0], extra), present / effects, inverses[1]))
    )
