"""Which coefficients the data determine, and how well."""

from collections.abc import Callable

import numpy as np

from jaxnet.inference.newton import Point

# Standardised coefficients that ran off to infinity have moved further than this.
_FAR = 2.0


def split_axes(point: Point) -> tuple[np.ndarray, np.ndarray]:
    """The inverse information over the directions that have some, and a basis of the others."""
    root = point.penalty.root
    held = root / np.linalg.norm(root, axis=1, keepdims=True)  # Any prior settles its direction.
    curvatures, axes = np.linalg.eigh(point.information + held.T @ held)
    curved = axes[:, curvatures > point.flat]
    inverse = curved @ np.linalg.pinv(curved.T @ point.information @ curved, 0, True) @ curved.T
    return inverse, axes[:, curvatures <= point.flat]


def limits(
    point: Point,
    flat: np.ndarray,
    centre: np.ndarray,
    to_coef: np.ndarray,
    value: Callable[[np.ndarray], float],
) -> np.ndarray:
    """For each coefficient: 0 if it is estimated, ±inf if it is infinite, NaN if unidentified.

    Both of the last two lie along `flat` directions. Only an infinite one has been carried far from
    `centre` by the likelihood, which then falls if it is taken back.
    """
    loadings = to_coef / np.linalg.norm(to_coef, axis=1, keepdims=True) @ flat
    lengths = np.linalg.norm(loadings, axis=1)
    found = np.where(lengths > 1e-3, np.nan, 0)
    here = None
    for k in np.flatnonzero(lengths > 1e-3):
        axis = flat @ loadings[k] / lengths[k]
        moved = axis @ (point.theta - centre)
        if abs(moved) > _FAR:
            here = value(point.theta) if here is None else here
            if not value(point.theta - moved * axis) > here - 1e-3:
                found[k] = np.copysign(np.inf, moved)
    return found


def robust_covariance(point: Point, inverse: np.ndarray, node_products: np.ndarray) -> np.ndarray:
    """The sandwich in which any two dyads with a node in common may be correlated."""
    # Summing over nodes counts each pair with itself twice.
    meat = node_products - point.moments.squares + point.penalty.precision
    variances, axes = np.linalg.eigh(inverse)
    root = axes * np.sqrt(np.maximum(variances, 0))
    ratios, axes = np.linalg.eigh(root.T @ meat @ root)
    # With few nodes the estimate can be negative; the model's own variance stands in there.
    root = root @ axes * np.sqrt(np.where(ratios > 0, ratios, 1))
    return root @ root.T
