"""A model of the values of independent dyads."""

from abc import abstractmethod
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.families import Family, Location
from jaxnet.dyads.model import DyadModel, on_device
from jaxnet.errors import ModelError
from jaxnet.terms.kernels import Array


class ValuedModel(DyadModel):
    """Its `link` is the chance of a value other than 0, which guides samples and simulations."""

    family: Family

    @abstractmethod
    def location(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> Location: ...

    def link(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> jax.Array:
        return self.family.log_tied(self.location(predictors, own, i, j))

    def log_density(
        self,
        predictors: Sequence[Array],
        own: Array,
        i: Array,
        j: Array,
        ties: Array | None,
        trials: Array,
    ) -> jax.Array:
        value = None if ties is None else jnp.asarray(ties, own.dtype)
        return trials * self.family.log_density(self.location(predictors, own, i, j), value)

    @property
    def tie_type(self) -> type:
        return np.complex128


@runtime.compiled
def _mean_and_spread(model: ValuedModel, theta: Array, ends: tuple[Array, Array]) -> list[Array]:
    at = model.location(model.predictors(theta, *ends), model.split(theta)[1], *ends)
    return [jnp.broadcast_to(part, ends[0].shape) for part in (model.family.mean(at), at.spread)]


def laws(model: ValuedModel, theta: np.ndarray, i: Array, j: Array) -> list[np.ndarray]:
    """The mean and the spread of each dyad, for NumPy arrays of positions."""
    ends, fixed = (i.astype(np.int32), j.astype(np.int32)), on_device(model, theta)
    return runtime.map_rows(_mean_and_spread, fixed, ends, runtime.sizes().rows)


def values_of_ties(
    model: ValuedModel, theta: np.ndarray, ties: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    mean, spread = laws(model, theta, *ties.T)
    try:
        if not (np.abs(mean) < np.inf).all():
            raise ValueError("a mean is not finite")
        return model.family.draw_tied(rng, mean, spread).astype(float)
    except ValueError as error:
        raise ModelError(f"These parameters give values too large to draw ({error}).") from None
