"""A power law for the degrees' tail, set against a lognormal (Clauset, Shalizi and Newman)."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, zeta

_LEAST_NODES, _LEAST_VALUES = 10, 3
_STEEPEST = 25.0
_MOST_CUTOFFS = 500


def degree_tail(degrees: np.ndarray) -> dict[str, float]:
    """The fit, from the cutoff with the least Kolmogorov-Smirnov distance. Empty if none can be."""
    values, counts = np.unique(degrees[degrees > 0], return_counts=True)
    values, beyond = values.astype(float), np.cumsum(counts[::-1])[::-1]
    usable = min((beyond >= _LEAST_NODES).sum(), len(values) - _LEAST_VALUES + 1, _MOST_CUTOFFS)
    if usable < 1:
        return {}
    mean_logs = np.cumsum((counts * np.log(values))[::-1])[::-1] / beyond
    exponents = _exponents(values[:usable], mean_logs[:usable])

    def distance(k: int) -> float:
        # The gap is widest on one side or the other of an observed value.
        model = zeta(exponents[k], values[k:] + np.array([[0], [1]])) / zeta(
            exponents[k], values[k]
        )
        return np.abs(model - np.array([beyond, beyond - counts])[:, k:] / beyond[k]).max()

    k = min(range(usable), key=distance)
    exponent, size, values, counts = exponents[k], beyond[k], values[k:], counts[k:]
    power = -exponent * np.log(values) - np.log(zeta(exponent, values[0]))
    ratios = power - _lognormal(values, counts)
    ratio = counts @ ratios
    spread = math.sqrt(counts @ (ratios - ratio / size) ** 2)
    around = np.log(zeta(exponent + np.array([-1e-3, 0, 1e-3]), values[0]))
    return {
        "power_law_exponent": exponent,
        "power_law_exponent_error": 1e-3 / math.sqrt(size * np.diff(around, 2)[0]),
        "power_law_min_degree": values[0],
        "power_law_nodes": size,
        "power_law_vs_lognormal": ratio,
        "power_law_vs_lognormal_p": math.erfc(abs(ratio) / max(spread, 1e-12) / math.sqrt(2)),
    }


def _exponents(cutoffs: np.ndarray, mean_logs: np.ndarray) -> np.ndarray:
    """The discrete maximum-likelihood exponent above each cutoff, by bisection of the score."""
    low, high = np.full(len(cutoffs), 1.001), np.full(len(cutoffs), _STEEPEST)
    for _ in range(30):
        middle = (low + high) / 2
        expected = np.log(zeta(middle - 1e-5, cutoffs) / zeta(middle + 1e-5, cutoffs)) / 2e-5
        low, high = np.where(expected > mean_logs, (middle, high), (low, middle))
    return low


def _lognormal(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The log-probability of each value under the best rounded lognormal above the same cutoff."""
    edges = np.log((values + np.array([[-0.5], [0.5]])) / (values[0] - 0.5))

    def log_probs(point: np.ndarray) -> np.ndarray:
        above, next_up = log_ndtr(-(point[0] + edges * np.exp(point[1])))
        return above + np.log(np.maximum(-np.expm1(next_up - above), 1e-300)) - above[0]

    # A power law is the limit in which the cutoff is infinitely far into the lognormal's tail.
    start = [0.5, -np.log(counts @ edges[1] / counts.sum())]
    found = minimize(
        lambda point: -counts @ log_probs(point),
        start,
        method="Nelder-Mead",
        bounds=[(-30, 100), (-12, 8)],
        options={"maxiter": 2000},
    )
    return log_probs(found.x)
