"""The functional core of any model that the dyad engine sums."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import likelihood, runtime
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.observed import Observed
from jaxnet.errors import InputError, ModelError, some
from jaxnet.inference.independent import Regression
from jaxnet.results.arguments import finite, in_order
from jaxnet.terms.kernels import Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class BoundDyads:
    """A model on one network: a pytree whose methods are pure functions.

    `params` has the standardised coefficients under "theta", unless a subclass lays them out
    otherwise. Sums run in their precision.
    """

    model: Any
    graph: likelihood.Graph
    start: Array
    forward: Array
    backward: Array
    names: tuple[str, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, regression: Regression, observed: Observed, start: np.ndarray, *own: Any) -> Self:
        graph = likelihood.Graph.of(observed, regression.model)
        matrices = regression.to_coef, np.linalg.inv(regression.to_coef)
        return cls(regression.model, graph, start, *matrices, tuple(regression.names), *own)

    def __repr__(self) -> str:
        return f"<A model on {len(self.graph.order):,} nodes: {some(self.names, 12)}>"

    def init(self, key: jax.Array) -> Any:
        """A plausible start with a little noise, on the coefficients of terms alone."""
        count = sum(design.width for design in self.model.designs)
        noise = 0.05 * jax.random.normal(key, (count,))
        return self._params(jnp.asarray(self.start).at[:count].add(noise))

    def from_coef(self, coef: Any) -> Any:
        """From finite coefficients on the user's scale, by name or in the order of `names`."""
        coef = in_order(coef, list(self.names))
        if not any(isinstance(value, jax.Array) for value in jax.tree.leaves(coef)):
            return self._params(self.backward @ finite(coef, list(self.names)))
        return self._params(jnp.matmul(self.backward, jnp.asarray(coef), precision="highest"))

    def to_coef(self, params: Any) -> jax.Array:
        """The coefficients on the user's scale, in the order of `names`."""
        return jnp.matmul(self.forward, self._at(params)[1], precision="highest")

    def log_prob(self, params: Any, i: Any, j: Any, **data: Any) -> jax.Array:
        """log p(i → j), for row positions that broadcast together. NaN where there is no node."""
        model, theta = self._at(params, **data)
        i, j, n = jnp.asarray(i), jnp.asarray(j), len(self.graph.order)
        known = (jnp.minimum(i, j) >= 0) & (jnp.maximum(i, j) < n)
        j = j + n * self.graph.is_counted  # Another member, should the two groups be the same.
        return jnp.where(known, model.log_prob(theta, i, j), jnp.nan)

    def log_likelihood(
        self,
        params: Any,
        key: jax.Array | None = None,
        *,
        adjacency: Any = None,
        batch_size: int = 16_384,
        **data: Any,
    ) -> jax.Array:
        """The exact log-likelihood, or with `key` an unbiased estimate from a minibatch.

        `adjacency` is a dense (..., n, n) matrix, perhaps soft, to use instead of the network's
        ties.
        """
        model, theta = self._at(params, **data)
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

    def _params(self, theta: Array) -> Any:
        return {"theta": jnp.asarray(theta)}

    def _at(self, params: Any) -> tuple[DyadModel, jax.Array]:
        theta = jnp.asarray(theta_of(params, self.names)) * 1.0
        return runtime.cast(self.model, theta.dtype), theta


def theta_of(params: Any, names: Sequence[str]) -> Array:
    if not isinstance(params, dict) or np.shape(params.get("theta")) != (len(names),):
        raise ModelError(f"params has {len(names)} values under 'theta', as init gives it.")
    return params["theta"]
