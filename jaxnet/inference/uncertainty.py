"""Which coefficients the data determine, and how well."""

from collections.abc import Callable

import numpy as np

from jaxnet.inference.newton import Point

# Standardised coefficients that ran off to infinity have moved further than this.
_FAR = 2.0


def split_axes(point: Point) -> tuple[np.ndarray, np.ndarray]:
    """The inverse information over the directions that have some, and a basis of the others."""
    root = point.penalty.root[point.penalty.root.any(axis=1)]
    held = root / np.linalg.norm(root, axis=1, keepdims=True)  # Any prior settles its direction.
    curvatures, axes = np.linalg.eigh(point.information + held.T @ held)
    curved = axes[:, curvatures > point.flat]
    inverse = curved @ np.linalg.pinv(curved.T @ point.information @ curved, 0, True) @ curved.T
    return inverse, axes[:, curvatures <= point.flat]


def _loadings(flat: np.ndarray, to_coef: np.ndarray) -> np.ndarray:
    return to_coef / np.linalg.norm(to_coef, axis=1, keepdims=True) @ flat


def undetermined(flat: np.ndarray, to_coef: np.ndarray) -> np.ndarray:
    """Which coefficients change along the `flat` directions."""
    return np.linalg.norm(_loadings(flat, to_coef), axis=1) > 1e-3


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
    loadings = _loadings(flat, to_coef)
    # One that grows as the logarithm of another has a tiny loading, but has still been carried far.
    carried = np.abs(loadings @ flat.T @ (point.theta - centre)) > _FAR / 4
    found = np.where(undetermined(flat, to_coef) | carried, np.nan, 0)
    here = value(point.theta) if flat.size else 0
    for k in np.flatnonzero(found):
        # An intercept is tried with the covariates at 0, as it is reported, and at their means.
        for loading in (loadings[k], flat[k]):
            axis = flat @ loading / max(np.linalg.norm(loading), 1e-12)
            moved = axis @ (point.theta - centre)
            if abs(moved) > _FAR and not value(point.theta - moved * axis) > here - 1e-3:
                share = np.linalg.norm(loading)
                if abs(moved) * share > _FAR / 4:
                    found[k] = np.copysign(np.inf, moved)
                elif share < 0.1:  # It only trails another coefficient, towards a finite limit.
                    found[k] = 0
                break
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
