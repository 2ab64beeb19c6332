"""The functional core of a latent space model."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import likelihood, runtime
from jaxnet.dyads.observed import Observed
from jaxnet.errors import InputError, ModelError, some
from jaxnet.models.latent.dyads import LatentDyads, dyads_at
from jaxnet.models.latent.parameters import Values
from jaxnet.models.latent.setup import Setup
from jaxnet.models.latent.starts import first_values
from jaxnet.models.latent.tiles import Logit, product
from jaxnet.results.arguments import in_order
from jaxnet.terms.kernels import Array

Params = dict[str, Any]


def finite(values: Any, what: str) -> np.ndarray:
    try:
        numbers = np.asarray(values, float)
    except TypeError, ValueError:
        raise ModelError(f"{what} must be numbers.") from None
    if not np.isfinite(numbers).all():
        raise ModelError(f"{what} must be finite.")
    return numbers


def _require_shapes(params: Any, shapes: dict[str, tuple[int, ...]]) -> None:
    if not isinstance(params, dict) or {k: np.shape(v) for k, v in params.items()} != shapes:
        raise ModelError(
            f"params must be a dict of {some(shapes)}, of shapes {some(shapes.values())}, as init "
            "and from_coef give it."
        )


def as_params(setup: Setup, values: Values) -> Params:
    params = {name: values[name] for name in setup.shapes}
    params["coef"] = setup.standardised(values["coef"])
    return {name: jnp.asarray(np.asarray(own, float)) for name, own in params.items()}


def as_values(setup: Setup, params: Params) -> Values:
    _require_shapes(params, setup.shapes)
    values = {name: finite(own, f"params[{name!r}]") for name, own in params.items()}
    return values | {"coef": setup.to_coef @ values["coef"]}


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class BoundLatent:
    """A latent space model on one network: a pytree whose methods are pure functions.

    `params` is a dict of standardised coefficients under "coef", "positions", and each kind of
    effect under its name. The likelihood is conditional on them all, and has no prior in it.
    """

    logit: Logit
    graph: likelihood.Graph
    start: Params
    forward: Array
    backward: Array
    names: tuple[str, ...] = field(metadata={"static": True})
    directed: bool = field(metadata={"static": True})

    @classmethod
    def of(cls, setup: Setup) -> BoundLatent:
        net, logit = setup.net, setup.logit()
        coef, positions = first_values(setup, setup.dim, 3, np.random.default_rng(0))
        start = {name: np.zeros(shape) for name, shape in setup.shapes.items()}
        start |= {"coef": coef, "positions": positions}
        model = dyads_at(logit, net.directed, start, np)[0]
        graph = likelihood.Graph.of(Observed(net, setup.is_valued), model)
        matrices = setup.to_coef, np.linalg.inv(setup.to_coef)
        return cls(logit, graph, start, *matrices, tuple(setup.names), net.directed)

    def __repr__(self) -> str:
        n = len(self.start["positions"])
        return f"<Latent space model on {n:,} nodes: {some(self.names, 12)}>"

    def init(self, key: jax.Array) -> Params:
        """A layout from path lengths, with a little noise."""
        keys = dict(zip(sorted(self.start), jax.random.split(key, len(self.start)), strict=True))
        return {k: 0.05 * jax.random.normal(keys[k], v.shape) + v for k, v in self.start.items()}

    def from_coef(self, coef: Any, **nodes: Any) -> Params:
        """From coefficients on the user's scale, by name or in the order of `names`.

        `positions=`, `sender=` and so on are in the node table's order. By default the positions
        are a layout from path lengths, and the effects are 0.
        """
        coef = in_order(coef, list(self.names))
        if not any(isinstance(value, jax.Array) for value in jax.tree.leaves(coef)):
            coef = finite(coef, "The coefficients")
        params = {name: jnp.asarray(own, float) for name, own in (self.start | nodes).items()}
        params["coef"] = product(self.backward, jnp.asarray(coef))
        return self._checked(params)

    def to_coef(self, params: Params) -> jax.Array:
        """The coefficients on the user's scale, in the order of `names`."""
        return product(self.forward, self._checked(params)["coef"])

    def log_prob(self, params: Params, i: Any, j: Any) -> jax.Array:
        """log p(i → j), for row positions that broadcast together. NaN where there is no node.

        For counts, p is the chance of one above 0.
        """
        model, theta = self._at(params)
        i, j, n = jnp.asarray(i), jnp.asarray(j), len(params["positions"])
        known = (jnp.minimum(i, j) >= 0) & (jnp.maximum(i, j) < n)
        return jnp.where(known, model.log_prob(theta, i, j), jnp.nan)

    def log_likelihood(
        self,
        params: Params,
        key: jax.Array | None = None,
        *,
        adjacency: Any = None,
        batch_size: int = 16_384,
    ) -> jax.Array:
        """The exact log-likelihood, or with `key` an unbiased estimate from a minibatch.

        `adjacency` is a dense (..., n, n) matrix, perhaps soft, to use instead of the ties.
        """
        model, theta = self._at(params)
        if adjacency is not None:
            n = len(params["positions"])
            if key is not None or hasattr(adjacency, "tocsr") or np.shape(adjacency)[-2:] != (n, n):
                raise InputError(f"adjacency= takes a dense {n} × {n} matrix, and no key.")
            return likelihood.dense(model, theta, self.graph, jnp.asarray(adjacency))
        graph = runtime.cast(self.graph, theta.dtype)
        if key is None:
            return likelihood.exact(model, theta, graph)
        return likelihood.minibatch(model, theta, graph, key, batch_size)

    def _checked(self, params: Params) -> Params:
        _require_shapes(params, {name: own.shape for name, own in self.start.items()})
        return params

    def _at(self, params: Params) -> tuple[LatentDyads, jax.Array]:
        arrays = {name: jnp.asarray(own) for name, own in self._checked(params).items()}
        dtype = jnp.result_type(*arrays.values(), float)
        arrays = {name: own.astype(dtype) for name, own in arrays.items()}
        return dyads_at(runtime.cast(self.logit, dtype), self.directed, arrays, jnp)
