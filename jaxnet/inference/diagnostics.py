"""How much a set of Markov chains says. Draws are arrays of (chain, draw, ...)."""

import numpy as np


def _halves(draws: np.ndarray) -> np.ndarray:
    """Each chain as two, so that a drift shows as disagreement."""
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, draws.shape[1] - half :]])


def _variances(halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within chains, and the total. The total is 0 only if nothing ever moved."""
    within = halves.var(axis=1).mean(axis=0)
    total = within + halves.mean(axis=1).var(axis=0, ddof=1)
    return within, np.where(np.ptp(halves, axis=(0, 1)) == 0, 0, total)


def r_hat(draws: np.ndarray) -> np.ndarray:
    """The split potential scale reduction: near 1 when the chains agree."""
    within, total = _variances(_halves(draws))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(total == 0, 1.0, np.sqrt(total / within))


def autocorrelation_time(draws: np.ndarray) -> np.ndarray:
    """How many draws are worth one independent draw, by Geyer's initial monotone sequence."""
    halves = _halves(draws)
    length = halves.shape[1]
    within, total = _variances(halves)
    centred = halves - halves.mean(axis=1, keepdims=True)
    spectrum = np.fft.rfft(centred, 1 << (2 * length - 1).bit_length(), axis=1)
    covariances = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), axis=0)[:length] / length
    correlations = 1 - (within - covariances) / np.where(total > 0, total, 1)
    pairs = correlations[: length // 2 * 2].reshape(length // 2, 2, *within.shape).sum(axis=1)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=0).sum(axis=0) - 1
    return np.where(total == 0, 1.0, np.maximum(time, 1))


def effective_size(draws: np.ndarray) -> np.ndarray:
    """The number of independent draws that would estimate the mean as well."""
    return draws.shape[0] * draws.shape[1] / autocorrelation_time(draws)


def error_of_mean(draws: np.ndarray) -> np.ndarray:
    """The Monte Carlo standard error of the mean over all draws."""
    return draws.std(axis=(0, 1)) / np.sqrt(effective_size(draws))
