"""What a skilled user would write: a threaded loop for the power law's value and gradient."""

import json
import math
import sys
import time

import numba
import numpy as np

_DIAMETER = 2 * 6371.0088


@numba.njit(parallel=True, fastmath=True)
def _untied(x, y, z, trait, theta, is_match):
    n = len(x)
    alpha, gamma = math.exp(theta[2]), math.exp(theta[3])
    by_match = 1 / (1 + np.exp(-np.array([theta[0], theta[0] + theta[1]])))
    value = by_pb = by_trait = by_alpha = by_gamma = 0.0
    for k in numba.prange(n):
        # Alternating long and short rows gives each thread the same work.
        i = k // 2 if k % 2 else n - 1 - k // 2
        for j in range(i):
            chord = math.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2)
            scaled = alpha * _DIAMETER * math.asin(min(chord / 2, 1.0))
            if is_match:
                covariate = 1.0 if trait[i] == trait[j] else 0.0
                pb = by_match[int(covariate)]
            else:
                covariate = abs(trait[i] - trait[j])
                pb = 1 / (1 + math.exp(-theta[0] - theta[1] * covariate))
            decay = gamma * math.log1p(scaled)
            p = pb * math.exp(-decay)
            odds = p / (1 - p)
            value += math.log1p(-p)
            by_pb -= odds * (1 - pb)
            by_trait -= odds * (1 - pb) * covariate
            by_alpha += odds * gamma * scaled / (1 + scaled)
            by_gamma += odds * decay
    return value, np.array([by_pb, by_trait, by_alpha, by_gamma])


def value_and_gradient(lat, lon, trait, edges, theta, is_match):
    """With one covariate on pb: whether `trait` matches, or else its absolute difference."""
    lat, lon = np.radians(lat), np.radians(lon)
    points = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    value, gradient = _untied(*points, trait, theta, is_match)
    i, j = edges.T
    chord = np.linalg.norm(points[:, i] - points[:, j], axis=0)
    scaled = np.exp(theta[2]) * _DIAMETER * np.arcsin(chord / 2)
    covariate = trait[i] == trait[j] if is_match else np.abs(trait[i] - trait[j])
    pb, gamma = 1 / (1 + np.exp(-theta[0] - theta[1] * covariate)), np.exp(theta[3])
    p = pb * (1 + scaled) ** -gamma
    slopes = [
        1 - pb,
        (1 - pb) * covariate,
        -gamma * scaled / (1 + scaled),
        -gamma * np.log1p(scaled),
    ]
    return value + np.log(p / (1 - p)).sum(), gradient + np.stack(slopes) @ (1 / (1 - p))


if __name__ == "__main__":
    columns, edges, theta, is_match = np.load(sys.argv[1]).values()
    value_and_gradient(*columns[:, :9].copy(), np.array([[0, 1]]), theta, bool(is_match))
    began = time.perf_counter()
    value, gradient = value_and_gradient(*columns, edges, theta, bool(is_match))
    seconds = time.perf_counter() - began
    print(json.dumps({"warm": seconds, "value": value, "gradient": gradient.tolist()}))
