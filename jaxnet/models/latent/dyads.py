"""The latent space model as a function of a dyad, for the engine's sums and simulation."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxnet.dyads.families import Location
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.numerics import log_sigmoid, safe_sqrt
from jaxnet.dyads.valued import ValuedModel
from jaxnet.models.latent import valued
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

    def _level(self, predictor: Array, gaps: Sequence[Array]) -> Array:
        square: Array = sum(gap**2 for gap in gaps)
        return predictor - (square / 2 if self.inner else safe_sqrt(square))

    def _gaps(self, i: Array, j: Array) -> list[Array]:
        return [axis[i] - axis[j] for axis in self.axes]

    def _log_p(self, level: Array, own: Array) -> jax.Array:
        return log_sigmoid(level)

    def link(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> jax.Array:
        return self._log_p(self._level(predictors[0], self._gaps(i, j)), own)

    def places(self) -> Sequence[np.ndarray]:
        return self.axes

    def link_range(
        self, predictors: Sequence[Interval], own: Array, gaps: Sequence[Interval]
    ) -> Interval:
        (low, high), (near, far) = predictors[0], zip(*gaps, strict=True)
        return self._log_p(self._level(low, far), own), self._log_p(self._level(high, near), own)


class ValuedLatentDyads(LatentDyads, ValuedModel):
    """The link's own parameter is the family's spread, if it has one."""

    def _log_p(self, level: Array, own: Array) -> jax.Array:
        return self.family.log_tied(valued.location(level, own.sum()))

    def location(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> Location:
        return valued.location(self._level(predictors[0], self._gaps(i, j)), own.sum())


def dyads_at(logit: Logit, directed: bool, values: Values, xp: Any) -> tuple[LatentDyads, Array]:
    """The model and its theta, for standardised "coef". `xp` is NumPy or JAX's."""
    coef, positions, width = values["coef"], values["positions"], logit.design.width
    nodal = [Covariate(values[kind], *EFFECTS[kind]) for kind in logit.effects]
    if logit.inner:
        nodal.append(Covariate((positions**2).sum(axis=1) / 2, True, True))
    design = Design((*logit.design.kernels, *nodal), logit.design.widths + (1,) * len(nodal))
    kind: Any = (
        LatentDyads if logit.family is None else partial(ValuedLatentDyads, family=logit.family)
    )
    model = kind((design,), directed, logit.symmetric, axes=tuple(positions.T), inner=logit.inner)
    return model, xp.concatenate([coef[:width], xp.ones(len(nodal), coef.dtype), coef[width:]])
