"""The simulated networks that a power law and an attenuated power law give, side by side.

Both have the same pb, α and γ. The attenuated law stays near pb up to the distance 1/α, so it
knits neighbourhoods together where the plain law has already fallen.

Run: python experiments/interaction_functions.py [FIGURE]
"""

import sys

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import jaxnet as jn

PB, ALPHA, GAMMA = 0.9, 1.5, 4.0


def side_by_side(n=400):
    points = np.random.default_rng(0).uniform(0, 10, (n, 2))
    people = jn.Network.from_edges([], n).with_attributes(x=points[:, 0], y=points[:, 1])
    figure = Figure(figsize=(11, 6), layout="constrained")
    for axes, sif in zip(figure.subplots(1, 2), ["power_law", "attenuated_power_law"], strict=True):
        model = jn.Spatial(sif, jn.Euclidean("x", "y"))
        [net] = jn.simulate(model, people, np.log([PB / (1 - PB), ALPHA, GAMMA]), seed=0)
        axes.add_collection(LineCollection(points[net.edge_index], linewidths=0.6, alpha=0.6))
        axes.scatter(*points.T, s=8, color="black", zorder=3)
        about = f"{net.n_edges:,} ties, transitivity {jn.describe(net)['transitivity']:.2f}"
        axes.set(title=f"{sif.replace('_', ' ')}: {about}", aspect=1, xticks=[], yticks=[])
    figure.suptitle(f"Simulated networks with pb = {PB}, α = {ALPHA} and γ = {GAMMA}")
    return figure


if __name__ == "__main__":
    side_by_side().savefig(sys.argv[1] if len(sys.argv) > 1 else "interaction_functions.png")
