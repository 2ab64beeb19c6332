"""The field on one network, as pure functions."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from scipy.sparse import coo_array

from jaxnet.models.field.field import Field
from jaxnet.results.arguments import in_order


class BoundField(eqx.Module):
    """Params are one vector, for standardised covariates. `values` has a row for each node and a
    column for each level: an indicator, a row of probabilities, or by default zeros if unknown."""

    values: jax.Array
    covariates: jax.Array
    ends: jax.Array
    weights: jax.Array
    scale: jax.Array
    names: tuple[str, ...] = eqx.field(static=True)

    @classmethod
    def of(cls, field: Field) -> BoundField:
        ties, seen = coo_array(field.ties), field.seen_marks.T
        arrays = seen, field.covariates, ties.coords, ties.data, field.to_coef
        values, covariates, ends, weights, scale = map(jnp.asarray, arrays)
        return cls(values, covariates, ends, weights, scale, tuple(field.names))

    def init(self, key: jax.Array) -> jax.Array:
        return 0.01 * jax.random.normal(key, (len(self.names),))

    def from_coef(self, coef: Any) -> jax.Array:
        return jnp.linalg.solve(self.scale, jnp.asarray(in_order(coef, list(self.names)), float))

    def to_coef(self, params: jax.Array) -> jax.Array:
        return self.scale @ params

    def log_conditionals(self, params: jax.Array, values: jax.Array | None = None) -> jax.Array:
        """The log-probability of each level at each node, given its neighbours."""
        values = self.values if values is None else jnp.asarray(values)
        own = self.covariates @ params[:-1].reshape(values.shape[1] - 1, -1).T
        sent = self.weights[:, None] * values[self.ends[1]]
        votes = jax.ops.segment_sum(sent, self.ends[0], len(values))
        return jax.nn.log_softmax(jnp.pad(own, ((0, 0), (1, 0))) + params[-1] * votes)

    def log_pseudolikelihood(self, params: jax.Array, values: jax.Array | None = None) -> jax.Array:
        values = self.values if values is None else values
        return jnp.sum(values * self.log_conditionals(params, values))
