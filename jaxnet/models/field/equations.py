"""Each method's estimating equation, given the values that were seen."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from jaxnet.inference.diagnostics import autocorrelation_time, r_hat
from jaxnet.models.field.field import Field, neighbour_sums
from jaxnet.models.field.gibbs import Chains, conditionals
from jaxnet.models.field.regression import Regression

_STATES_FOR_CURVATURE = 32
_STATES_A_DEPENDENCE = 3
_QUADRATURE = 10
_MOST_R_HAT = 1.1


class Equation(NamedTuple):
    """The estimate has `score` 0. `slope` is minus its derivative, and `spread` its variance.

    `complete` is the slope if no value were hidden, and `noise` the score's Monte Carlo variance.
    `between` is the score's variance from chain to chain, if they have not mixed.
    """

    score: np.ndarray
    slope: np.ndarray
    spread: np.ndarray
    complete: np.ndarray
    noise: np.ndarray
    between: np.ndarray


class _Moments(NamedTuple):
    mean: np.ndarray
    cov: np.ndarray
    noise: np.ndarray
    between: np.ndarray


def _moments(series: Iterable[np.ndarray]) -> _Moments:
    """Of (statistic, chain) at each sweep."""
    draws = np.array(list(series)).transpose(2, 0, 1)
    flat = draws.reshape(-1, draws.shape[2])
    cov, root = np.atleast_2d(np.cov(flat.T)), np.sqrt(autocorrelation_time(draws) / len(flat))
    if r_hat(draws).max() < _MOST_R_HAT:
        return _Moments(flat.mean(axis=0), cov, cov * np.outer(root, root), 0 * cov)
    between = np.cov(draws.mean(axis=1).T)
    return _Moments(flat.mean(axis=0), cov, between / len(draws), between)


def _statistics(field: Field, marks: np.ndarray) -> np.ndarray:
    return field.statistics(marks, neighbour_sums(field.ties, marks))


class Enumeration:
    """The likelihood, from every state."""

    def __init__(self, field: Field) -> None:
        n, levels = field.shape
        states = np.indices((levels,) * n).reshape(n, -1)
        self.agrees = (states[field.known] == field.seen[field.known, None]).all(axis=0)
        self.marks = field.indicators(states)
        self.statistics = _statistics(field, self.marks)

    def equation(self, theta: np.ndarray) -> Equation:
        def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            p = softmax(theta @ values)
            centred = values - (values @ p)[:, None]
            return values @ p, centred * p @ centred.T

        mean, cov = moments(self.statistics)
        given, lost = moments(self.statistics[:, self.agrees])
        return Equation(given - mean, cov - lost, cov - lost, cov, 0 * cov, 0 * cov)

    def log_likelihood(self, theta: np.ndarray) -> float:
        values = theta @ self.statistics
        return float(logsumexp(values[self.agrees]) - logsumexp(values))

    def probabilities(self, theta: np.ndarray) -> np.ndarray:
        return self.marks[:, :, self.agrees] @ softmax(theta @ self.statistics[:, self.agrees])


def likelihood_equation(
    held: Chains, free: Chains, theta: np.ndarray, sweeps: int, burn: int
) -> Equation:
    """From chains that hold the known values, and chains that hold nothing."""
    given, whole = (_simulated(chains, theta, sweeps, burn) for chains in (held, free))
    slope, between = whole.cov - given.cov, given.between + whole.between
    noise = given.noise + whole.noise
    return Equation(given.mean - whole.mean, slope, slope, whole.cov, noise, between)


def _simulated(chains: Chains, theta: np.ndarray, sweeps: int, burn: int) -> _Moments:
    return _moments(_statistics(chains.field, marks) for marks in chains.run(theta, sweeps, burn))


def path_log_likelihood(
    held: Chains, free: Chains, theta: np.ndarray, sweeps: int, burn: int
) -> tuple[float, float]:
    """With its error. Nodes are independent at coupling 0, and the slope from there is a mean."""
    field = held.field
    own = log_softmax(field.own_scores(theta), axis=1)
    total, variance = own[field.known, field.seen[field.known]].sum(), 0.0
    for point, weight in zip(*np.polynomial.legendre.leggauss(_QUADRATURE), strict=True):
        on_path = np.append(theta[:-1], theta[-1] * (1 - point) / 2)
        found = likelihood_equation(held, free, on_path, sweeps, burn)
        total += weight * theta[-1] / 2 * found.score[-1]
        variance += (weight * theta[-1] / 2) ** 2 * found.noise[-1, -1]
    return float(total), float(np.sqrt(variance))


class Pseudo:
    """The pseudo-likelihood of the known nodes: each one's probability given its neighbours."""

    def __init__(self, field: Field) -> None:
        self.field = field
        # As if the nodes without a value were not there.
        self.seen = Regression.of(field, field.seen_marks)

    def without_hidden(self, theta: np.ndarray) -> Equation:
        """The spread is that of independent nodes; `dependence` has the rest, and costs more."""
        score, hessian = self.seen.derivatives(theta)
        return Equation(score, hessian, hessian, hessian, 0 * hessian, 0 * hessian)

    def dependence(self, theta: np.ndarray) -> np.ndarray:
        return self.seen.between_neighbours(theta, self.field.among_known)

    def _at(self, votes: np.ndarray) -> Regression:
        """From all nodes' neighbour sums at one state."""
        own = votes.take(self.field.known, axis=0).T
        return self.seen._replace(leads=np.subtract(own[1:], own[0], order="C"))

    def log_likelihood(self, theta: np.ndarray, marks: np.ndarray) -> np.ndarray:
        """For each state."""
        p = self._probabilities(theta, neighbour_sums(self.field.ties, marks)[self.field.known])
        return np.log(p[np.arange(len(p)), self.field.seen[self.field.known]]).sum(axis=0)

    def _probabilities(self, theta: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """The known nodes', from their own neighbour sums."""
        own = self.field.own_scores(theta)[self.field.known, :, None]
        return conditionals(own + theta[-1] * votes)

    def _scores(self, theta: np.ndarray, votes: np.ndarray) -> np.ndarray:
        field = self.field
        residuals = field.seen_marks.T[field.known, :, None] - self._probabilities(theta, votes)
        last = np.einsum("nks,nks->s", residuals, votes)
        return np.vstack([field.by_covariate(residuals, field.known), last])

    def equation(self, held: Chains, theta: np.ndarray, sweeps: int, burn: int) -> Equation:
        """The score's mean over the hidden values, which also has mean 0 at the truth.

        Their law depends on theta too, which takes a covariance with the statistics off the slope.
        """
        field, series = self.field, []
        hessians: list[np.ndarray] = []
        dependence = []
        every = max(sweeps // _STATES_FOR_CURVATURE, 1)
        for sweep, marks in enumerate(held.run(theta, sweeps, burn)):
            votes = neighbour_sums(field.ties, marks)
            scores = self._scores(theta, votes[field.known])
            series.append(np.vstack([scores, field.statistics(marks, votes)]))
            if sweep % every == 0:
                state = self._at(votes[:, :, len(hessians) % held.count])
                hessians.append(state.derivatives(theta)[1])
                if len(hessians) % _STATES_A_DEPENDENCE == 1:
                    dependence.append(state.between_neighbours(theta, field.among_known))
        (mean, cov, noise, between), k = _moments(series), len(theta)
        hessian = np.mean(hessians, axis=0)
        slope, spread = hessian - cov[:k, k:], hessian + np.mean(dependence, axis=0)
        cov, noise, between = (each[:k, :k] for each in (cov, noise, between))
        return Equation(mean[:k], slope, spread - cov, hessian, noise, between)
