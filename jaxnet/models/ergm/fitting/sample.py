"""What draws at one value of the coefficients say about the likelihood near it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxnet.inference.diagnostics import error_of_mean
from jaxnet.inference.priors import Penalty
from jaxnet.models.ergm.parameters import Parameters, Subspace


class Weighted(NamedTuple):
    """Draws of (chain, draw, k), with importance weights that average 1."""

    draws: np.ndarray
    weights: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return np.tensordot(self.weights, self.draws, 2) / self.weights.size

    @property
    def deviations(self) -> np.ndarray:
        return (self.draws - self.mean) * self.weights[..., None]

    @property
    def cov(self) -> np.ndarray:
        return (
            np.tensordot(self.deviations, self.draws - self.mean, ((0, 1), (0, 1)))
            / self.weights.size
        )


@dataclass(frozen=True, eq=False)
class Sample:
    """`simulated` has the columns' gains over the observed network, drawn at `drawn_at`.

    `imputed` has the same for networks that agree with every observed dyad, if some are not. The
    properties describe the log-posterior at the free parameters `at`, by importance sampling.
    """

    parameters: Parameters
    space: Subspace
    prior: Penalty
    simulated: np.ndarray
    imputed: np.ndarray | None
    drawn_at: np.ndarray
    at: np.ndarray

    @property
    def coef(self) -> np.ndarray:
        return self.space.coef(self.at)

    @cached_property
    def slopes(self) -> np.ndarray:
        return self.parameters.jacobian(self.coef) @ self.space.basis

    @cached_property
    def _sides(self) -> list[tuple[int, Weighted]]:
        """Each set of draws, with its sign in the log-likelihood's derivatives."""
        shift = self.parameters.natural(self.coef)
        shift -= self.parameters.natural(self.space.coef(self.drawn_at))
        sides = []
        for sign, draws in ((-1, self.simulated), (1, self.imputed)):
            if draws is not None:
                logs = draws @ shift
                weights = np.exp(logs - logs.max())
                sides.append((sign, Weighted(draws @ self.slopes, weights / weights.mean())))
        return sides

    @cached_property
    def gradient(self) -> np.ndarray:
        return sum(sign * side.mean for sign, side in self._sides) - self.prior.gradient(self.at)

    @property
    def simulated_mean(self) -> np.ndarray:
        return self._sides[0][1].mean

    @cached_property
    def spread(self) -> np.ndarray:
        """The information that there would be if every dyad were observed."""
        return self._sides[0][1].cov + self.prior.precision

    @cached_property
    def information(self) -> np.ndarray:
        return self.spread - sum(side.cov for _, side in self._sides[1:])

    @property
    def efficiency(self) -> float:
        """The share of the draws that the importance weights leave."""
        return min(1 / np.mean(side.weights**2) for _, side in self._sides)

    def errors(self, effects: np.ndarray) -> np.ndarray:
        """The Monte Carlo error of each entry of `effects` × gradient."""
        return np.sqrt(
            sum(error_of_mean(side.deviations @ effects.T) ** 2 for _, side in self._sides)
        )
