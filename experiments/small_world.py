"""Watts and Strogatz's (1998) curves, on simulated rings of 1,000 nodes with 10 partners each.

    python experiments/small_world.py [FIGURE] [--graphs 20]

A little rewiring shortens the paths, L(p), long before it undoes the clustering, C(p).
"""

import argparse

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnet as jn
from jaxnet.graphs.paths import Distances
from jaxnet.graphs.triangles import triangle_statistics

N, K = 1000, 10
REWIRED = np.logspace(-4, 0, 13)


def measured(p, seed):
    """Two of `jn.describe`'s statistics, without the cost of its random graphs."""
    net = jn.watts_strogatz(N, K, p, seed)
    length, _ = Distances.of(net, N, np.random.default_rng(seed)).mean()
    return length, triangle_statistics(net)["clustering"]


def curves(graphs):
    """Means over `graphs` graphs, as shares of the ring's own."""
    ring = measured(0, 0)
    print(f"The ring has L(0) = {ring[0]:.2f} and C(0) = {ring[1]:.4f}.")
    seeds = np.arange(len(REWIRED) * graphs).reshape(-1, graphs)
    found = [[measured(p, seed) for seed in own] for p, own in zip(REWIRED, seeds, strict=True)]
    shares = np.mean(found, axis=1) / ring
    return pd.DataFrame(shares, pd.Index(REWIRED, name="p"), ["L(p) / L(0)", "C(p) / C(0)"])


def plot(table):
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes, p = figure.add_subplot(xscale="log", xlabel="share of ties rewired, p"), table.index
    for name, marker in zip(table, "os", strict=True):
        axes.plot(p, table[name], marker, label=name)
    smooth = np.geomspace(p[0], p[-1], 200)
    axes.plot(smooth, (1 - smooth) ** 3, "0.6", lw=1, zorder=1, label="(1 − p)³")
    axes.set_title(f"Simulated small worlds, n = {N:,} and k = {K}")
    axes.legend(frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("figure", nargs="?", default="small_world.png")
    parser.add_argument("--graphs", type=int, default=20, help="at each p (%(default)s)")
    args = parser.parse_args()
    table = curves(args.graphs)
    print(table.rename(index="{:.2g}".format).round(3))
    plot(table).savefig(args.figure, dpi=150)
