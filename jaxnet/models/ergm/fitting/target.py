"""The posterior as its samplers see it, in rows of free parameters."""

from typing import Any, NamedTuple

import numpy as np

from jaxnet.models.ergm.fitting.mcmle import Fitter
from jaxnet.models.ergm.fitting.problem import Outcome


class Sampled(NamedTuple):
    """(chain, draw, k) free parameters. If their likelihood was estimated, from `runs` runs,
    `variance` is what that adds to each coefficient's posterior mean."""

    free: np.ndarray
    variance: Any = 0.0
    runs: int = 0


class Target:
    """`mean` and `root` are the normal approximation at the mode that `fitter` has found."""

    def __init__(self, fitter: Fitter, mode: Outcome) -> None:
        self.fitter, self._space = fitter, fitter.space
        self._parameters = fitter.problem.spec.parameters
        self.rng = np.random.default_rng(fitter.problem.key())
        inverse = np.linalg.pinv(self._space.basis)
        self.mean = self._space.free(mode.coef)
        self.root = np.linalg.cholesky(inverse @ mode.cov @ inverse.T)

    @property
    def is_within_budget(self) -> bool:
        return self.fitter.chains[0].proposals < 4 * self.fitter.budget

    def allowed(self, free: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        return np.where(self._parameters.allows(self._space.coef(free))[:, None], free, otherwise)

    def natural(self, free: np.ndarray) -> np.ndarray:
        return self._parameters.natural(self._space.coef(free))

    def penalty(self, free: np.ndarray) -> np.ndarray:
        return np.apply_along_axis(self.fitter.prior.value, 1, free)
