"""The functional core of a spatial model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import likelihood, runtime
from jaxnet.dyads.observed import Observed
from jaxnet.errors import InputError, ModelError, some
from jaxnet.models.spatial.dyads import SpatialDyads, weights_of
from jaxnet.models.spatial.setup import Setup
from jaxnet.results.arguments import in_order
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
class BoundSpatial:
    """A spatial model on one network: a pytree whose methods are pure functions.

    `params` is a dict with standardised coefficients under "pb", "alpha" and "gamma", and the float
    arrays of a user's module under "sif". Each kind of effect has the nodes' standard scores under
    its name, and the likelihood is conditional on them. Sums run in the precision of `params`.
    """

    model: SpatialDyads
    graph: likelihood.Graph
    start: Array
    forward: Array
    backward: Array
    coords: Array
    names: tuple[str, ...] = field(metadata={"static": True})
    effects: tuple[str, ...] = field(metadata={"static": True})

    @classmethod
    def of(
        cls, setup: Setup, observed: Observed, coords: np.ndarray, effects: Sequence[str]
    ) -> BoundSpatial:
        graph = likelihood.Graph.of(observed, setup.model)
        matrices = setup.to_coef, np.linalg.inv(setup.to_coef)
        start = setup.starts(observed)[0]
        return cls(setup.model, graph, start, *matrices, coords, tuple(setup.names), tuple(effects))

    def __repr__(self) -> str:
        return f"<Spatial model on {len(self.graph.order):,} nodes: {some(self.names, 12)}>"

    def init(self, key: jax.Array) -> Params:
        """A plausible start with a little noise. A user's module keeps its own values."""
        count = sum(design.width for design in self.model.designs)
        noise = 0.05 * jax.random.normal(key, (count,))
        scores = jax.random.normal(jax.random.fold_in(key, 1), self._scores_shape)
        return self._params(jnp.asarray(self.start).at[:count].add(noise), scores)

    def from_coef(self, coef: Any) -> Params:
        """From finite coefficients on the user's scale, by name or in the order of `names`."""
        coef = in_order(coef, list(self.names))
        if not any(isinstance(value, jax.Array) for value in jax.tree.leaves(coef)):
            return self._params(self.backward @ finite(coef, list(self.names)))
        return self._params(jnp.matmul(self.backward, jnp.asarray(coef), precision="highest"))

    def to_coef(self, params: Params) -> jax.Array:
        """The coefficients on the user's scale, in the order of `names`."""
        return jnp.matmul(self.forward, self._at(params, None)[1], precision="highest")

    def log_prob(self, params: Params, i: Any, j: Any, *, coords: Any = None) -> jax.Array:
        """log p(i → j), for row positions that broadcast together. NaN where there is no node."""
        model, theta = self._at(params, coords)
        i, j, n = jnp.asarray(i), jnp.asarray(j), len(self.graph.order)
        known = (jnp.minimum(i, j) >= 0) & (jnp.maximum(i, j) < n)
        j = j + n * self.graph.is_counted  # Another member, should the two groups be the same.
        return jnp.where(known, model.log_prob(theta, i, j), jnp.nan)

    def log_likelihood(
        self,
        params: Params,
        key: jax.Array | None = None,
        *,
        adjacency: Any = None,
        coords: Any = None,
        batch_size: int = 16_384,
    ) -> jax.Array:
        """The exact log-likelihood, or with `key` an unbiased estimate from a minibatch.

        `adjacency` is a dense (..., n, n) matrix, perhaps soft, to use instead of the network's
        ties. `coords` replaces `self.coords`, so that it can be differentiated.
        """
        model, theta = self._at(params, coords)
        if adjacency is not None:
            n = len(self.graph.order)
            if key is not None or hasattr(adjacency, "tocsr") or np.shape(adjacency)[-2:] != (n, n):
                raise InputError(f"adjacency= takes a dense {n} × {n} matrix, and no key.")
            if self.graph.is_counted:
                raise InputError("adjacency= is a matrix of people, so it does not suit counts.")
            return likelihood.dense(model, theta, self.graph, jnp.asarray(adjacency))
        graph = runtime.cast(self.graph, theta.dtype)
        if key is None:
            return likelihood.exact(model, theta, graph)
        return likelihood.minibatch(model, theta, graph, key, batch_size)

    @property
    def _scores_shape(self) -> tuple[int, int]:
        return len(self.effects), len(self.graph.order)

    def _params(self, theta: Array, scores: Array = None) -> Params:
        scores = jnp.zeros(self._scores_shape) if scores is None else scores
        return as_params(self.model, theta) | dict(zip(self.effects, scores, strict=True))

    def _at(self, params: Params, coords: Any) -> tuple[SpatialDyads, jax.Array]:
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


def finite(coef: Any, names: list[str]) -> np.ndarray:
    try:
        values = np.asarray(coef, float)
    except TypeError, ValueError:
        raise ModelError("Coefficients must be numbers.") from None
    if (bad := ~np.isfinite(values)).any():
        raise ModelError(
            f"{some(np.array(names)[bad])} must be finite. For a fit on the boundary, use "
            "fit.params or fit.simulate()."
        )
    return values
