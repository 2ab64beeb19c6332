"""Simulated surveys and populations, with their truth."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import jaxnet as jn

POPULATION = 10_000_000


class Survey(NamedTuple):
    answers: pd.DataFrame
    degrees: pd.Series
    sizes: pd.Series
    overdispersion: pd.Series

    @property
    def known(self):
        """The last two groups are hidden."""
        return self.sizes[:-2]


def how_many(respondents, groups, seed, overdispersed=True):
    rng, names = np.random.default_rng(seed), [f"group {k}" for k in range(groups)]
    degrees, shares = rng.lognormal(6, 0.6, respondents), rng.lognormal(-5.5, 0.7, groups)
    omega, means = 1 / rng.uniform(0.1, 0.9, groups), np.outer(degrees, shares)
    counts = rng.poisson(rng.gamma(means / (omega - 1), omega - 1) if overdispersed else means)
    by_group = (pd.Series(values, names) for values in (POPULATION * shares, omega))
    return Survey(pd.DataFrame(counts, columns=names), pd.Series(degrees), *by_group)


def hidden_population(n, seed):
    """The 30% who have `y` know about twice as many people as the rest, and mostly each other."""
    sizes = [n - 3 * n // 10, 3 * n // 10]
    net = jn.block_graph(sizes, np.array([[10, 10], [10, 45]]) / n, seed)
    return net.with_attributes(y=np.repeat([0, 1], sizes))
