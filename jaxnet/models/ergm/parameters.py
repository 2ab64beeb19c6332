"""From the user's coefficients to the natural parameters of the statistics' columns."""

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from jaxnet.inference.priors import Penalty

# Stands in for an infinite coefficient: no chain accepts a move at these log-odds.
FORBIDDING = 60.0


class Decay(NamedTuple):
    """A curved term: its coefficient's position, its decay following, and its columns."""

    coefficient: int
    first: int
    width: int


class Parameters(eqx.Module):
    """eta = base + linear × coef, plus coefficient × (1, r, r², ...) for each curved term."""

    base: Any
    linear: Any
    decays: tuple[Decay, ...] = eqx.field(static=True)

    def natural(self, coef: Any) -> Any:
        """For NumPy or JAX coefficients, along the last axis."""
        xp = coef.__array_namespace__()
        eta = self.base + (self.linear * coef[..., None, :]).sum(axis=-1)
        for k, first, count in self.decays:
            ratios = xp.where(np.arange(count) > 0, -xp.expm1(-coef[..., k + 1, None]), 1)
            ends = [(0, 0)] * (coef.ndim - 1) + [(first, len(self.base) - first - count)]
            eta = eta + xp.pad(coef[..., k, None] * xp.cumprod(ratios, axis=-1), ends)
        return eta

    def jacobian(self, coef: np.ndarray) -> np.ndarray:
        """The (column, coefficient) derivatives. Columns times this are the user's statistics."""
        slopes = np.array(self.linear)
        for k, first, count in self.decays:
            ratio, powers = -np.expm1(-coef[k + 1]), np.arange(count)
            slopes[first : first + count, k] = ratio**powers
            derivative = powers * ratio ** np.maximum(powers - 1, 0) * (1 - ratio)
            slopes[first : first + count, k + 1] = coef[k] * derivative
        return slopes

    def allows(self, coef: np.ndarray) -> Any:
        """Whether every decay gives weights that level off."""
        decays = coef[..., [decay.coefficient + 1 for decay in self.decays]]
        return ((decays > -0.6) & (decays < 20)).all(axis=-1)


class Subspace(NamedTuple):
    """The coefficients that a fit may reach: origin + basis × (standardised free parameters)."""

    origin: np.ndarray
    basis: np.ndarray

    def coef(self, free: np.ndarray) -> np.ndarray:
        return self.origin + free @ self.basis.T

    def free(self, coef: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(self.basis, coef - self.origin)[0]

    def penalty(self, on_coef: Penalty) -> Penalty:
        """A penalty on the coefficients as one on the free parameters."""
        root, target = on_coef.root @ self.basis, on_coef.target - on_coef.root @ self.origin
        return Penalty(root[root.any(axis=1)], target[root.any(axis=1)])

    def moving(self, coefficients: np.ndarray) -> Subspace:
        """The part that moves only the coefficients marked True."""
        return Subspace(self.origin, self.basis[:, ~self.basis[~coefficients].any(axis=0)])
