"""The spatial model as a function of a dyad."""

import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads.distances import Distances
from jaxnet.dyads.families import Location
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.valued import ValuedModel
from jaxnet.models.spatial.functions import ARGUMENTS, BuiltIn
from jaxnet.terms.kernels import Array, Interval

_CERTAIN = 50.0  # The logit at which pb rounds to 1.


class Interaction(eqx.Module):
    """An interaction function whose float arrays come from a flat vector, in units of `scale`."""

    scale: Array
    buffers: list[Array]
    parts: tuple[str, ...] = eqx.field(static=True)
    structure: Any = eqx.field(static=True)
    # For each leaf of the module: ("weight", its shape), ("buffer", None) or ("fixed", itself).
    layout: tuple[tuple[str, Any], ...] = eqx.field(static=True)

    @classmethod
    def of(cls, module: Any, parts: tuple[str, ...]) -> Interaction:
        leaves, structure = jax.tree.flatten(module)
        layout = tuple(
            ("weight", leaf.shape)
            if eqx.is_inexact_array(leaf)
            else ("buffer", None)
            if eqx.is_array(leaf)
            else ("fixed", leaf)
            for leaf in leaves
        )
        buffers = [leaf for leaf, (role, _) in zip(leaves, layout, strict=True) if role == "buffer"]
        return cls(np.maximum(np.abs(weights_of(module, np)), 1), buffers, parts, structure, layout)

    def module(self, own: Array) -> Any:
        weights, buffers, leaves = own * self.scale, iter(self.buffers), []
        for role, detail in self.layout:
            if role == "weight":
                leaves.append(weights[: math.prod(detail)].reshape(detail))
                weights = weights[math.prod(detail) :]
            else:
                leaves.append(next(buffers) if role == "buffer" else detail)
        return jax.tree.unflatten(self.structure, leaves)

    @property
    def is_built_in(self) -> bool:
        return issubclass(self.structure.node_data()[0], BuiltIn)

    def __call__(self, distance: Array, predictors: Sequence[Array], own: Array) -> jax.Array:
        module, names = self.module(own), [ARGUMENTS[part] for part in self.parts]

        def log_prob(distance: Array, *values: Array) -> jax.Array:
            return module.log_prob(distance, **dict(zip(names, values, strict=True)))

        if self.is_built_in:
            return log_prob(distance, *predictors)
        # A user's function sees one dyad, as the layers of a neural network expect.
        one = lambda *values: jnp.reshape(log_prob(*values), ()).astype(own.dtype)  # noqa: E731
        return jnp.vectorize(one)(*jnp.broadcast_arrays(distance, *predictors))


def weights_of(module: Any, xp: Any = jnp) -> Array:
    """A module's float arrays, end to end."""
    leaves = [xp.ravel(leaf) for leaf in jax.tree.leaves(module) if eqx.is_inexact_array(leaf)]
    return xp.concatenate([xp.zeros(0), *leaves])


def weight_names(module: Any) -> list[str]:
    return [
        f"sif{jax.tree_util.keystr(path)}" + (str(list(place)).replace(" ", "") if place else "")
        for path, leaf in jax.tree.leaves_with_path(module)
        if eqx.is_inexact_array(leaf)
        for place in np.ndindex(leaf.shape)
    ]


class SpatialDyads(DyadModel):
    distances: Distances
    interaction: Interaction

    @property
    def parts(self) -> tuple[str, ...]:
        """What each design is called."""
        return self.interaction.parts

    def distance(self, i: Array, j: Array) -> jax.Array:
        distance = self.distances.between(i, j)
        # A user's function may be infinite at 0.
        return distance if self.interaction.is_built_in else jnp.where(i == j, 1, distance)

    def link(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> jax.Array:
        return self.log_tied(self.distance(i, j), predictors, own)

    def log_tied(self, distance: Array, predictors: Sequence[Array], own: Array) -> jax.Array:
        return self.interaction(distance, predictors, own)

    def mean(self, distance: Array, predictors: Sequence[Array], own: Array) -> jax.Array:
        return jnp.exp(self.interaction(distance, predictors, own))

    def link_values(self) -> list[np.ndarray] | None:
        return list(self.distances.axes) or None

    def places(self) -> Sequence[np.ndarray]:
        return self.distances.axes

    def link_range(
        self, predictors: Sequence[Interval], own: Array, gaps: Sequence[Interval]
    ) -> Interval:
        def extreme(distance: Array, high: int, choose: Any) -> jax.Array:
            """At the corner of pb and α that makes p high (1) or low (0), with γ at either end."""
            corners = [{"pb": high, "alpha": 1 - high, "gamma": end} for end in (0, 1)]
            parts = list(zip(self.parts, predictors, strict=True))
            values = ([limits[corner.get(part, 0)] for part, limits in parts] for corner in corners)
            return choose(*(self.log_tied(distance, at, own) for at in values))

        near, far = self.distances.range(gaps)
        low, high = extreme(far, 0, jnp.minimum), extreme(near, 1, jnp.maximum)
        return jnp.minimum(low, high), jnp.maximum(low, high)

    @property
    def range_is_certain(self) -> bool:
        return self.interaction.is_built_in


class ValuedSpatialDyads(SpatialDyads, ValuedModel):
    """The predictor of pb is the level, and the function at pb = 1 the decay."""

    @property
    def parts(self) -> tuple[str, ...]:
        return self.interaction.parts + (() if self.family.part is None else (self.family.part,))

    def location(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> Location:
        return self._at(self.distance(i, j), predictors, own)

    def log_tied(self, distance: Array, predictors: Sequence[Array], own: Array) -> jax.Array:
        return self.family.log_tied(self._at(distance, predictors, own))

    def mean(self, distance: Array, predictors: Sequence[Array], own: Array) -> jax.Array:
        return self.family.mean(self._at(distance, predictors, own))

    def _at(self, distance: Array, predictors: Sequence[Array], own: Array) -> Location:
        given = dict(zip(self.parts, predictors, strict=True))
        level, given["pb"] = given["pb"], jnp.asarray(_CERTAIN, own.dtype)
        log_decay = self.interaction(distance, [given[k] for k in self.interaction.parts], own)
        return Location(level, log_decay, given.get(self.family.part or "", 0.0))
