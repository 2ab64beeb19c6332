"""The functional core of a spatial model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.errors import InputError, ModelError, some
from jaxnet.models.spatial.dyads import SpatialDyads, weights_of
from jaxnet.results.bound import BoundDyads
from jaxnet.terms.kernels import Array

Params = dict[str, Any]


def as_params(model: SpatialDyads, theta: Array) -> Params:
    coefs, own = model.split(jnp.asarray(theta))
    params = dict(zip(model.parts, coefs, strict=True))
    if own.size:
        module = runtime.cast(model.interaction, own.dtype).module(own)
        params["sif"] = eqx.filter(module, eqx.is_inexact_array)
    return params


def as_theta(model: SpatialDyads, params: Params) -> jax.Array:
    scale = model.interaction.scale
    wanted = {part: design.width for part, design in zip(model.parts, model.designs, strict=True)}
    wanted |= {"sif": scale.size} if scale.size else {}
    if isinstance(params, dict) and params.keys() == wanted.keys():
        blocks = [weights_of(params[k]) if k == "sif" else jnp.asarray(params[k]) for k in wanted]
        if [block.shape for block in blocks] == [(size,) for size in wanted.values()]:
            if scale.size:
                blocks[-1] /= jnp.asarray(scale, blocks[-1].dtype)
            return jnp.concatenate(blocks) * 1.0
    raise ModelError(
        f"params must be a dict of {some(wanted)}, of sizes {some(wanted.values())}, as init and "
        "from_coef give it."
    )


def parted(params: Params, effects: Sequence[str], n: int) -> tuple[Params, Params]:
    """`params` without the nodes' standard scores, and those."""
    if not effects:
        return params, {}
    if not isinstance(params, dict) or any(np.shape(params.get(k, ())) != (n,) for k in effects):
        raise ModelError(f"params needs a score for each of {n:,} nodes under {some(effects)}.")
    return {k: v for k, v in params.items() if k not in effects}, {k: params[k] for k in effects}


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class BoundSpatial(BoundDyads):
    """`params` is a dict with standardised coefficients under "pb", "alpha" and "gamma", and the
    float arrays of a user's module under "sif". Each kind of effect has the nodes' standard scores
    under its name, and the likelihood is conditional on them.

    `log_prob` and `log_likelihood` take `coords=` in the place of `self.coords`, so that it can be
    differentiated.
    """

    coords: Array
    effects: tuple[str, ...] = field(metadata={"static": True})

    def init(self, key: jax.Array) -> Params:
        scores = jax.random.normal(jax.random.fold_in(key, 1), self._scores_shape)
        return super().init(key) | dict(zip(self.effects, scores, strict=True))

    @property
    def _scores_shape(self) -> tuple[int, int]:
        return len(self.effects), len(self.graph.order)

    def _params(self, theta: Array) -> Params:
        scores = zip(self.effects, jnp.zeros(self._scores_shape), strict=True)
        return as_params(self.model, theta) | dict(scores)

    def _at(self, params: Params, coords: Any = None) -> tuple[SpatialDyads, jax.Array]:
        params, scores = parted(params, self.effects, len(self.graph.order))
        theta = as_theta(self.model, params)
        model = runtime.cast(self.model, theta.dtype)
        for k, values in enumerate(scores.values(), -len(scores)):
            model = _with_scores(model, k, jnp.asarray(values, theta.dtype))
        if coords is None:
            return model, theta
        if np.shape(coords) != self.coords.shape:
            raise InputError(
                f"coords= must have shape {self.coords.shape}, not {np.shape(coords)}."
            )
        return replace(
            model, distances=model.distances.moved(jnp.asarray(coords, theta.dtype))
        ), theta


def _with_scores(model: SpatialDyads, term: int, scores: jax.Array) -> SpatialDyads:
    return eqx.tree_at(lambda model: model.designs[0].kernels[term].values, model, scores)
