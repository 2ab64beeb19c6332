"""The pseudo-likelihood: a logistic regression of each tie on its change statistics."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxnet.dyads.derivatives import Moments
from jaxnet.inference import uncertainty
from jaxnet.inference.newton import Point, climb, evaluate
from jaxnet.inference.priors import Penalty
from jaxnet.models.ergm.parameters import Parameters, Subspace
from jaxnet.models.ergm.rows import Rows, weighted_gram


class Logistic(NamedTuple):
    """Each kind of row's log-probability of what was seen, its residual and its variance."""

    log_prob: np.ndarray
    residual: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, rows: Rows, eta: np.ndarray, bounded: bool = True) -> Logistic:
        """Unless `bounded`, dyads that a bound on degree rules out count like any other."""
        kinds = rows.kinds
        signs = np.where(kinds.tied, 1, -1)
        against = -signs * (kinds.x @ eta)
        small = np.exp(-np.abs(against))
        other = np.where(against > 0, 1, small) / (1 + small)
        parts = -np.maximum(against, 0) - np.log1p(small), signs * other, small / (1 + small) ** 2
        return cls(*(part * kinds.is_open if bounded else part for part in parts))


@dataclass(frozen=True, eq=False)
class Pseudo:
    """The log-pseudo-likelihood over a subspace's free parameters.

    With `independent`, the log-likelihood of the model without its dyad-dependent terms and bounds.
    """

    rows: Rows
    parameters: Parameters
    space: Subspace
    independent: bool = False
    precision = 1e-13

    def natural(self, free: np.ndarray) -> np.ndarray:
        eta = self.parameters.natural(self.space.coef(free))
        if self.independent:
            eta[self.rows.reader.spec.changes.design.width :] = 0
        return eta

    def slopes(self, free: np.ndarray) -> np.ndarray:
        return self.parameters.jacobian(self.space.coef(free)) @ self.space.basis

    def logistic(self, free: np.ndarray) -> Logistic:
        return Logistic.of(self.rows, self.natural(free), not self.independent)

    def moments(self, theta: np.ndarray) -> Moments:
        x, weight, slopes = self.rows.kinds.x, self.rows.kinds.weight, self.slopes(theta)
        each = self.logistic(theta)
        value = weight @ each.log_prob if self.parameters.allows(self.space.coef(theta)) else np.nan
        # For a curved term this is the expected information, which is never indefinite.
        information = slopes.T @ weighted_gram(x, weight * each.variance) @ slopes
        gradient = (weight * each.residual) @ x @ slopes
        return Moments(np.asarray(value), gradient, -information, information)

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """Each kind of row's gradient."""
        return self.rows.kinds.x @ self.slopes(theta) * self.logistic(theta).residual[:, None]

    def node_products(self, theta: np.ndarray) -> np.ndarray:
        """The sum over nodes of the outer product of each node's total gradient."""
        residual = self.logistic(theta).residual
        columns = [
            self.rows.by_node(self.rows.kinds.x @ s * residual) for s in self.slopes(theta).T
        ]
        return np.array(columns) @ np.transpose(columns)


class Peak(NamedTuple):
    """`flat` spans the free directions without information; `limits` marks their coefficients."""

    coef: np.ndarray
    point: Point
    inverse: np.ndarray
    flat: np.ndarray
    limits: np.ndarray
    converged: bool


def maximise(pseudo: Pseudo, prior: Penalty, start: np.ndarray) -> Peak:
    """Climb from the coefficients `start`. `prior` is on the coefficients."""
    space = pseudo.space
    limits, centre = np.zeros(len(start)), space.free(start)
    if not len(centre):
        nothing: Any = np.zeros((0, 0))
        return Peak(space.origin, nothing, nothing, nothing, limits, True)
    point, converged = climb(pseudo, evaluate(pseudo, centre, space.penalty(prior)), 1e-7, 300)
    inverse, flat = uncertainty.split_axes(point)
    if converged and flat.size:
        moved = space.basis.any(axis=1)
        limits[moved] = uncertainty.limits(
            point, flat, centre, space.basis[moved], lambda free: float(pseudo.moments(free).value)
        )
    return Peak(space.coef(point.theta), point, inverse, flat, limits, converged)
