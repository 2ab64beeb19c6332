"""What a dyad-dependent term provides."""

from abc import abstractmethod
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.models.ergm.neighbourhood import Neighbourhood


def product(first: Array, second: Array) -> Array:
    """A matrix product at full precision, which a GPU does not give by default."""
    return jnp.matmul(first, second, precision="highest")


class Term(eqx.Module):
    """A vector of statistics of the network's structure, defined twice over."""

    @abstractmethod
    def statistic(self, adjacency: Array, directed: bool) -> Array:
        """The definition, on an (n, n) matrix with a zero diagonal. Its entries may be soft."""

    @abstractmethod
    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        """What the statistics gain when the tie from i to j is added to `graph`, which lacks it."""

    def difference(self, adjacency: Array, directed: bool, i: Array, j: Array) -> Array:
        """`change` by way of the definition, which holds for a soft matrix too."""

        def with_tie(value: float) -> Array:
            matrix = adjacency.at[i, j].set(value)
            return self.statistic(matrix if directed else matrix.at[j, i].set(value), directed)

        return jnp.ravel(with_tie(1) - with_tie(0))

    def when_empty(self, n_nodes: int, directed: bool) -> Any:
        """The statistics of a network with no ties."""
        return np.float64(0)

    @property
    def reach(self) -> int | None:
        """The longest path from i to j that `change` can notice, if it is known.

        Beyond it, `change` depends only on the two nodes' numbers of in-, out- and mutual ties.
        """
        return 2
