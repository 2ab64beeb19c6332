"""Each method's estimating equation, given the values that were seen."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from jaxnet.inference.diagnostics import autocorrelation_time, r_hat
from jaxnet.models.field.field import Field, neighbour_sums
from jaxnet.models.field.gibbs import Chains, conditionals

_STATES_FOR_CURVATURE = 32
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
        self.field, self.among = field, field.ties[field.known][:, field.known]
        self.among.data[:] = 1

    def _parts(self, theta: np.ndarray, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The known nodes' probabilities and residuals, from their own neighbour sums."""
        field = self.field
        p = conditionals(field.own_scores(theta)[field.known, :, None] + theta[-1] * votes)
        return p, field.indicators(field.seen[field.known, None]) - p

    def log_likelihood(self, theta: np.ndarray, marks: np.ndarray) -> np.ndarray:
        """For each state."""
        field = self.field
        p, _ = self._parts(theta, neighbour_sums(field.ties, marks)[field.known])
        return np.log(p[np.arange(len(p)), field.seen[field.known]]).sum(axis=0)

    def _curvature(self, theta: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """At one state, minus the Hessian and the score's variance."""
        p, residuals = (part[:, :, 0] for part in self._parts(theta, votes[:, :, None]))
        x = self.field.covariates[self.field.known]

        def rows(values: np.ndarray) -> np.ndarray:
            own = (values[:, 1:, None] * x[:, None]).reshape(len(x), -1)
            return np.column_stack([own, (values * votes).sum(axis=1)])

        mean, scores, width = rows(p), rows(residuals), x.shape[1]
        hessian = -mean.T @ mean
        for k in range(p.shape[1] - 1):
            own = slice(k * width, (k + 1) * width)
            hessian[own, own] += x.T @ mean[:, own]
        last = rows(p * votes).sum(axis=0)
        hessian[-1] += last
        hessian[:-1, -1] += last[:-1]
        # Each score has mean 0 given all other nodes, so only neighbours' scores are correlated.
        return np.array([hessian, scores.T @ (scores + self.among @ scores)])

    def without_hidden(self, theta: np.ndarray) -> Equation:
        """As if the nodes without a value were not there."""
        field = self.field
        votes = neighbour_sums(field.ties, field.indicators(field.seen[:, None]))[field.known]
        hessian, spread = self._curvature(theta, votes[:, :, 0])
        score = self._scores(theta, votes)[:, 0]
        return Equation(score, hessian, spread, hessian, 0 * hessian, 0 * hessian)

    def _scores(self, theta: np.ndarray, votes: np.ndarray) -> np.ndarray:
        residuals = self._parts(theta, votes)[1]
        last = np.einsum("nks,nks->s", residuals, votes)
        return np.vstack([self.field.by_covariate(residuals, self.field.known), last])

    def equation(self, held: Chains, theta: np.ndarray, sweeps: int, burn: int) -> Equation:
        """The score's mean over the hidden values, which also has mean 0 at the truth.

        Their law depends on theta too, which takes a covariance with the statistics off the slope.
        """
        field, series = self.field, []
        curvatures: list[np.ndarray] = []
        every = max(sweeps // _STATES_FOR_CURVATURE, 1)
        for sweep, marks in enumerate(held.run(theta, sweeps, burn)):
            votes = neighbour_sums(field.ties, marks)
            own = votes[field.known]
            series.append(np.vstack([self._scores(theta, own), field.statistics(marks, votes)]))
            if sweep % every == 0:
                curvatures.append(self._curvature(theta, own[:, :, len(curvatures) % held.count]))
        (mean, cov, noise, between), k = _moments(series), len(theta)
        hessian, spread = np.mean(curvatures, axis=0)
        slope = hessian - cov[:k, k:]
        cov, noise, between = (each[:k, :k] for each in (cov, noise, between))
        return Equation(mean[:k], slope, spread - cov, hessian, noise, between)
