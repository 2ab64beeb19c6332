"""The latent space model as a function of a dyad, for the engine's sums and simulation."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.numerics import log_sigmoid, safe_sqrt
from jaxnet.models.latent.parameters import EFFECTS, Values
from jaxnet.models.latent.tiles import Logit
from jaxnet.terms.design import Design
from jaxnet.terms.kernels import Array, Covariate, Interval


class LatentDyads(DyadModel):
    """Effects enter as node covariates, so that the engine's bounds on p cover them.

    So does the inner product's part that is not a distance: a·b = (|a|² + |b|² − |a − b|²) / 2.
    """

    axes: tuple[Array, ...]
    inner: bool = eqx.field(static=True)

    @classmethod
    def at(cls, logit: Logit, directed: bool, values: Values, xp: Any) -> tuple[LatentDyads, Array]:
        """The model and its theta, for standardised "coef". `xp` is NumPy or JAX's."""
        coef, positions = values["coef"], values["positions"]
        nodal = [Covariate(values[kind], *EFFECTS[kind]) for kind in logit.effects]
        if logit.inner:
            nodal.append(Covariate((positions**2).sum(axis=1) / 2, True, True))
        design = Design((*logit.design.kernels, *nodal), logit.design.widths + (1,) * len(nodal))
        model = cls((design,), directed, logit.symmetric, tuple(positions.T), logit.inner)
        return model, xp.concatenate([coef, xp.ones(len(nodal), coef.dtype)])

    def _log_p(self, predictor: Array, gaps: Sequence[Array]) -> jax.Array:
        square: Array = sum(gap**2 for gap in gaps)
        return log_sigmoid(predictor - (square / 2 if self.inner else safe_sqrt(square)))

    def link(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> jax.Array:
        return self._log_p(predictors[0], [axis[i] - axis[j] for axis in self.axes])

    def places(self) -> Sequence[np.ndarray]:
        return self.axes

    def link_range(
        self, predictors: Sequence[Interval], own: Array, gaps: Sequence[Interval]
    ) -> Interval:
        (low, high), (near, far) = predictors[0], zip(*gaps, strict=True)
        return self._log_p(low, far), self._log_p(high, near)
