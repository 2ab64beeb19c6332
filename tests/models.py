"""One table of models, for the tests that every model must pass. A new model adds a row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import jaxnet as jn

N = 32
PLACE = jn.Euclidean("x", "y")
AGE = "absdiff('age')"


@dataclass(frozen=True)
class Case:
    """`noise` is how far, in standard errors, two fits of the same data may lie apart."""

    model: object
    method: str | None = None
    noise: float = 0.02

    def fit(self, net):
        return jn.fit(self.model, net, method=self.method, seed=0)


MODELS = {
    "spatial": Case(jn.Spatial("exponential", PLACE, pb=AGE)),
    "ergm exact": Case(jn.ERGM(f"edges + {AGE}")),
    "ergm mple": Case(jn.ERGM(f"edges + {AGE} + gwesp(0.5, fixed=TRUE)"), "mple"),
    "ergm mcmle": Case(jn.ERGM(f"edges + {AGE} + gwesp(0.5, fixed=TRUE)"), noise=0.3),
    "latent mcmc": Case(jn.LatentSpace(2, AGE), "mcmc", noise=0.3),
    "latent vi": Case(jn.LatentSpace(2, AGE), "vi", noise=0.3),
}


def people(pairs, n=N):
    """Simulated people in two towns, the first half in one."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, n))
    table = {"x": x + 4 * (np.arange(n) >= n / 2), "y": y, "age": rng.uniform(20, 60, n)}
    return jn.Network.from_edges(pairs, pd.DataFrame(table).rename_axis("id"))


def all_pairs(n=N):
    return np.column_stack(np.triu_indices(n, 1))


def two_towns():
    nodes, pairs = people([]).nodes, all_pairs()
    gap = nodes.iloc[pairs[:, 0]].to_numpy() - nodes.iloc[pairs[:, 1]].to_numpy()
    p = np.exp(-0.35 * np.hypot(*gap.T[:2])) / (1 + np.exp(0.06 * abs(gap[:, 2]) - 1))
    return people(pairs[np.random.default_rng(1).random(len(p)) < p])
