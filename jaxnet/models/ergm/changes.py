"""A whole model's change statistics, as the compiled code sees them."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxnet.models.ergm.neighbourhood import Neighbourhood, at
from jaxnet.models.ergm.terms.base import Term
from jaxnet.terms.design import Design


class Changes(eqx.Module):
    """The columns are the standardised covariates, of which the first is 1, then the terms'.

    Several networks are held as one, with no dyads between them.
    """

    design: Design
    terms: tuple[Term, ...]
    widths: tuple[int, ...] = eqx.field(static=True)
    sizes: Any  # The number of nodes in each network.
    networks: Any  # Each node's network.

    @property
    def width(self) -> int:
        return self.design.width + sum(self.widths)

    def network(self, node: Array) -> Any:
        return np.int32(0) if len(self.sizes) == 1 else at(self.networks, node)

    def dependent(self, graph: Neighbourhood, i: Array, j: Array) -> tuple[Array, Array]:
        """Whether the dyad has a tie, and the terms' change statistics."""
        tied = graph.focus(i, j, at(self.sizes, self.network(i)))
        parts = [
            jnp.asarray(term.change(graph, i, j), float).reshape(width)
            for term, width in zip(self.terms, self.widths, strict=True)
        ]
        return tied, jnp.concatenate(parts) if parts else jnp.zeros(0)

    def log_odds(self, eta: Array, i: Array, j: Array, dependent: Array) -> Array:
        own = jnp.sum(eta[self.design.width :] * dependent.astype(eta.dtype))
        return self.design.predictor(eta, i, j) + own

    def vector(self, i: Array, j: Array, dependent: Array) -> Array:
        """Every column's change statistic."""
        columns = lax.iota(jnp.int32, self.design.width)
        covariates = sum(
            jnp.where(columns == column, jnp.asarray(value, dependent.dtype), 0)
            for column, value in self.design.entries(i, j)
        )
        return jnp.concatenate([covariates, dependent])  # type: ignore

    def of_matrix(self, adjacency: Array, directed: bool) -> Array:
        """The terms' statistics of one network's dense matrix."""
        parts = [jnp.ravel(term.statistic(adjacency, directed)) for term in self.terms]
        return jnp.concatenate([jnp.zeros(0, adjacency.dtype), *parts])

    def when_empty(self, directed: bool) -> np.ndarray:
        """The terms' statistics when there are no ties."""
        sizes, counts = np.unique(self.sizes, return_counts=True)
        parts = [
            sum(
                c * np.broadcast_to(term.when_empty(int(n), directed), width)
                for n, c in zip(sizes, counts, strict=True)
            )
            for term, width in zip(self.terms, self.widths, strict=True)
        ]
        return np.concatenate([np.zeros(0), *parts])


def on_device(tree: Any, device: Any = None, dtype: Any = np.float32) -> Any:
    """A pytree of NumPy arrays on a device, with its reals in `dtype`."""

    def cast(leaf: Any) -> Any:
        leaf = np.asarray(leaf)
        return leaf.astype(dtype if leaf.dtype.kind == "f" else leaf.dtype, copy=False)

    return jax.device_put(jax.tree.map(cast, tree), device)
