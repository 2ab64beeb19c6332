"""At one state, the pseudo-likelihood is a multinomial regression on covariates and neighbours.

Nodes lie along the last axis, so that every pass is over contiguous memory. The first level is the
reference and has no row: `leads` is how far each other level's neighbour sum exceeds its own.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from jaxnet.models.field.field import Field

_CELLS_AT_ONCE = 200_000
# Above this many dyads a tie, noise moves a standard error by about 3% at most.
_SPARSE_ENOUGH = 500


class Regression(NamedTuple):
    x: np.ndarray
    chosen: np.ndarray
    leads: np.ndarray

    @classmethod
    def of(cls, field: Field, marks: np.ndarray) -> Regression:
        """For the known nodes. `marks` are the indicators of all, as (level, node)."""
        rows = field.known if field.hidden.size else slice(None)
        half = field.half
        leads = np.array([(half @ each + each @ half)[rows] for each in marks[1:] - marks[0]])
        return cls(*map(np.ascontiguousarray, (field.covariates[rows].T, marks[1:, rows], leads)))

    def _log_odds(self, theta: np.ndarray) -> np.ndarray:
        odds = theta[-1] * self.leads
        odds += np.dot(theta[:-1].reshape(len(odds), -1), self.x)
        return odds

    def _probabilities(self, theta: np.ndarray) -> np.ndarray:
        odds = self._log_odds(theta)
        odds /= _exponentiate(odds)[1]
        return odds

    def _rows(self, values: np.ndarray) -> np.ndarray:
        """Each node's statistics, summed over levels with the weights `values`."""
        rows = np.empty((len(values) * len(self.x) + 1, values.shape[1]))
        np.multiply(values[:, None], self.x, out=rows[:-1].reshape(len(values), *self.x.shape))
        np.einsum("kn,kn->n", values, self.leads, out=rows[-1])
        return rows

    def _total(self, values: np.ndarray) -> np.ndarray:
        return np.append(values @ self.x.T, np.vdot(values, self.leads))

    def log_likelihood(self, theta: np.ndarray) -> float:
        odds = self._log_odds(theta)
        own = np.vdot(self.chosen, odds)
        top, totals = _exponentiate(odds)
        return float(own - np.sum(top) - np.log(totals).sum())

    def derivatives(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The score, and minus the Hessian."""
        p, width = self._probabilities(theta), len(self.x)
        mean = self._rows(p)
        hessian = -np.inner(mean, mean)
        for k in range(len(p)):
            own = slice(k * width, (k + 1) * width)
            hessian[own, own] += np.inner(self.x, mean[own])
        last = self._total(p * self.leads)
        hessian[-1] += last
        hessian[:-1, -1] += last[:-1]
        return self._total(np.subtract(self.chosen, p, out=p)), hessian

    def between_neighbours(self, theta: np.ndarray, half: csr_array) -> np.ndarray:
        """What dependence adds to the score's variance. `half` has each tie of these nodes once.

        A node's score has mean 0 given all other nodes, so only neighbours' scores are correlated.
        Their products are mostly noise, which makes intervals cover too seldom unless the network
        is large and sparse. A neighbour's score without the node's own vote is uncorrelated with
        the node's score, so taking it off keeps the mean and removes that noise.
        """
        scores = self._rows(self.chosen - self._probabilities(theta))
        if half.shape[0] ** 2 > 2 * _SPARSE_ENOUGH * half.nnz:
            tied = csr_array((np.ones(half.nnz), half.indices, half.indptr), half.shape)
            total = np.inner(scores, [tied @ each for each in scores])
            return total + total.T
        ties, total = half.tocoo(), np.zeros((len(theta),) * 2)
        vote, size = self.chosen - (1 - self.chosen.sum(axis=0)), _CELLS_AT_ONCE // len(theta)
        for start in range(0, ties.nnz, size):
            *ends, weight = (each[start : start + size] for each in (*ties.coords, ties.data))
            for i, j in (ends, ends[::-1]):
                x, chosen, leads = (each.take(j, axis=1) for each in self)
                alone = Regression(x, chosen, leads - weight * vote.take(i, axis=1))
                change = scores.take(j, axis=1) - alone._rows(chosen - alone._probabilities(theta))
                total += np.inner(scores.take(i, axis=1), change)
        return (total + total.T) / 2


def _exponentiate(odds: np.ndarray) -> tuple[np.ndarray | float, np.ndarray]:
    """In place, less a shift that prevents overflow. Gives the shift, and sums over all levels."""
    top = 0.0
    if odds.max() > 500:
        odds -= (top := odds.max(axis=0, initial=0))
    return top, sum(np.exp(odds, out=odds), np.exp(-top))
