"""What a skilled user would write for the cities' model: L-BFGS on a threaded loop over all dyads.

Run by a Python that has Numba and SciPy: numba_baseline.py FOLDER [COEF...]. Prints, as JSON, the
seconds after compilation, and the estimate or else the value and gradient at COEF.
"""

import json
import math
import sys
import time

import numba
import numpy as np
from scipy.optimize import minimize


@numba.njit(fastmath=True)
def _dyad(nodes, i, j, theta, alpha, gamma):
    """p, and the derivatives of log p. A node is (x, y, z, group, trait, mode)."""
    x, y, z = nodes[i, 0] - nodes[j, 0], nodes[i, 1] - nodes[j, 1], nodes[i, 2] - nodes[j, 2]
    scaled = alpha * 2 * 6371.0088 * math.asin(min(math.sqrt(x * x + y * y + z * z) / 2, 1.0))
    match, gap = 1.0 * (nodes[i, 3] == nodes[j, 3]), abs(nodes[i, 4] - nodes[j, 4])
    pb = 1 / (1 + math.exp(-theta[0] - theta[1] * match - theta[2] * gap))
    decay = gamma * math.log1p(scaled)
    slopes = 1 - pb, (1 - pb) * match, (1 - pb) * gap, -gamma * scaled / (1 + scaled), -decay
    return pb * math.exp(-decay), slopes


@numba.njit(parallel=True, fastmath=True)
def loss(theta, nodes, edges):
    n, alpha, gamma = len(nodes), math.exp(theta[3]), math.exp(theta[4])
    totals = np.zeros((n, 16))  # A row to a cache line or more, so that threads share none.
    for k in numba.prange(n):
        # Alternating long and short rows gives each thread the same work.
        half = np.int64(k) // 2
        i = half if k % 2 else n - 1 - half
        for j in range(i):
            if nodes[i, 5] != nodes[j, 5]:
                p, slopes = _dyad(nodes, i, j, theta, alpha, gamma)
                totals[i, 5] -= math.log1p(-p)
                for c in range(5):
                    totals[i, c] += p / (1 - p) * slopes[c]
    total = totals.sum(axis=0)
    for tie in range(len(edges)):
        p, slopes = _dyad(nodes, edges[tie, 0], edges[tie, 1], theta, alpha, gamma)
        total[5] -= math.log(p / (1 - p))
        for c in range(5):
            total[c] -= slopes[c] / (1 - p)
    return total[5] / len(edges), total[:5] / len(edges)


if __name__ == "__main__":
    edges = np.loadtxt(f"{sys.argv[1]}/edges.csv", int, delimiter=",", skiprows=1)
    table = np.genfromtxt(f"{sys.argv[1]}/nodes.csv", delimiter=",", names=True)
    lat, lon = np.radians(table["lat"]), np.radians(table["lon"])
    point = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    mode = table["mode" if "mode" in table.dtype.names else "id"]
    nodes, start = np.column_stack([*point, table["group"], table["x"], mode]), np.zeros(5) - 1
    loss(start, nodes[:2], np.array([[0, 1]]))
    began = time.perf_counter()
    if coef := sys.argv[2:]:
        result = -len(edges) * np.append(*loss(np.array(coef, float), nodes, edges))
    else:
        result = minimize(loss, start, (nodes, edges), "L-BFGS-B", True, tol=1e-10).x
    print(json.dumps({"warm": time.perf_counter() - began, "result": result.tolist()}))
