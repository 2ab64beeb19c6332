"""How well block models of values, and of two modes, recover simulated truth.

Run: python experiments/block_accuracy.py [coverage] [blocks]
"""

import logging
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import jaxnet as jn

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.blocks.naive import planted

FAMILIES = ["poisson", "negative_binomial", "normal", "bernoulli"]
SHAPES = ["undirected", "directed", "bipartite"]
SPREAD = 0.5


def designs(family, count):
    """Seeds and shapes. Ties without values are tried between two modes only."""
    shapes = SHAPES[-1:] if family == "bernoulli" else SHAPES
    return [(seed, shapes[seed % len(shapes)]) for seed in range(count)]


def coverage(family, corrected, count=600):
    """Of one mean from each network, so that the trials are independent, and of the spread."""
    hits = []
    for seed, shape in designs(family, count):
        level = -1 if family == "bernoulli" else 1
        net, means = planted(family, shape, 120, 1, 0.5 * corrected, seed, level, SPREAD)
        fit = jn.fit(jn.BlockModel("group", corrected, family), net, progress=False)
        name = fit.coef.index[seed // 3 % (len(fit.coef) - 1)]
        cell = means[np.ix_(*(net.nodes.group == int(k) for k in name.split(".")[1:]))]
        if family == "bernoulli":  # The effects multiply the odds.
            odds = (cell / (1 - cell)).mean()
            truth = {name: odds / (1 + odds)}
        else:
            truth = {name: cell.mean()}
        truth |= dict.fromkeys(fit.coef.filter(like="intercept").index, np.log(SPREAD))
        covers = {own: abs(fit.coef[own] - truth[own]) < 1.96 * fit.se[own] for own in truth}
        hits.append({own.split(".")[0]: hit for own, hit in covers.items()})
    for name, own in pd.DataFrame(hits).items():
        p = binomtest(int(own.sum()), len(own), 0.95).pvalue
        print(
            f"{family}, {corrected=}, {name}: {own.mean():.1%} of {count}, p = {p:.2f}", flush=True
        )


def blocks(family, corrected, count=15):
    """Whether the planted blocks are counted and found, and none where there are none."""
    n, level, strong = (450, -2.5, 2.5) if family == "bernoulli" else (180, 1, 0.8)
    for gap, column in ((strong, "group"), (0, "mode")):
        right, placed = 0, []
        for seed, shape in designs(family, count):
            net = planted(family, shape, n, gap, 0.5 * corrected, seed, level, SPREAD)[0]
            model, truth = jn.BlockModel(None, corrected, family), net.nodes[column]
            labels = jn.fit(model, net, seed=seed, progress=False).labels
            right += labels.nunique() == truth.nunique()
            placed.append(pd.crosstab(truth, labels).max().sum() / n)
        print(
            f"{family}, {corrected=}, {gap=}: the right number of blocks in {right} of {count}, "
            f"{np.mean(placed):.1%} of nodes placed",
            flush=True,
        )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for study in (coverage, blocks):
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            for design in product(FAMILIES, (False, True)):
                study(*design)
