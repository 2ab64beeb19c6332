"""One table of models, for the tests that every model must pass. A new model adds a row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import jaxnet as jn

N = 32
PLACE = jn.Euclidean("x", "y")
AGE = "absdiff('age')"
TRIADS = jn.ERGM(f"edges + {AGE} + gwesp(0.25, fixed=TRUE)")


@dataclass(frozen=True)
class Case:
    """`noise` is how far, in standard errors, the estimates of two seeds may lie apart, and
    `se_noise` by what share their errors may. `one_peak` is false if two seeds may end on peaks
    of about the same height. `star` is the size of its star, unless JAXNET_SLOW_TESTS is set.
    """

    model: object
    method: str | None = None
    noise: float = 0.02
    se_noise: float = 0.02
    one_peak: bool = True
    star: int = 50_000
    uses: tuple[str, ...] = ("age",)
    has_errors: bool = True

    def fit(self, net):
        return jn.fit(self.model, net, method=self.method, seed=0)


MODELS = {
    "spatial": Case(jn.Spatial("exponential", PLACE, pb=AGE), star=200, uses=("age", "x")),
    "ergm exact": Case(jn.ERGM(f"edges + {AGE}"), star=200),
    "ergm mple": Case(TRIADS, "mple", se_noise=0.2),
    "ergm mcmle": Case(TRIADS, noise=0.2, se_noise=0.1),
    "latent mcmc": Case(jn.LatentSpace(2, AGE), "mcmc", noise=0.2, se_noise=0.1),
    "latent vi": Case(jn.LatentSpace(2, AGE), "vi", 0.3, one_peak=False, star=N, has_errors=False),
    "blocks": Case(jn.BlockModel(), uses=()),
    "blocks plain": Case(jn.BlockModel(2, degree_corrected=False), uses=()),
    "blocks mixed": Case(jn.MixedMembership(2), noise=0.1, star=N, uses=()),
}


def people(pairs, n=N):
    """Simulated people in two towns, the first half in one."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, n))
    table = {"x": x + 10 * (np.arange(n) >= n / 2), "y": y, "age": rng.uniform(20, 60, n)}
    return jn.Network.from_edges(pairs, pd.DataFrame(table).rename_axis("id"))


def all_pairs(n=N):
    return np.column_stack(np.triu_indices(n, 1))


def two_towns():
    nodes, pairs = people([]).nodes, all_pairs()
    gap = nodes.iloc[pairs[:, 0]].to_numpy() - nodes.iloc[pairs[:, 1]].to_numpy()
    p = np.exp(-0.3 * np.hypot(*gap.T[:2])) / (1 + np.exp(0.06 * abs(gap[:, 2]) - 1))
    return people(pairs[np.random.default_rng(1).random(len(p)) < p])
