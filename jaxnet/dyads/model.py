"""What the engine asks of a model whose dyads are independent."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.numerics import bernoulli
from jaxnet.dyads.pairs import each_way
from jaxnet.network.padding import bucket, padded
from jaxnet.terms.design import Design
from jaxnet.terms.kernels import Array, Interval


class DyadModel(eqx.Module):
    """log p(i → j) = link(linear predictors, the link's own parameters, i, j).

    The flat parameter vector `theta` holds each design's coefficients and then the link's own.
    `i` and `j` are row positions that broadcast together. The engine also asks about i = j, and
    gives the answer no weight, so it need only be finite.
    """

    designs: tuple[Design, ...]
    directed: bool = eqx.field(static=True)
    symmetric: bool = eqx.field(static=True)  # p(i → j) = p(j → i)

    @abstractmethod
    def link(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> jax.Array:
        """The log-probability of a tie."""

    def log_density(
        self,
        predictors: Sequence[Array],
        own: Array,
        i: Array,
        j: Array,
        ties: Array | None,
        trials: Array,
    ) -> jax.Array:
        """The log-likelihood of `ties` (None: no tie) in `trials` dyads from i to j."""
        return bernoulli(self.link(predictors, own, i, j), ties, trials)

    @property
    def tie_type(self) -> type:
        """The type of `Pairs.ties`."""
        return np.int8

    def link_values(self) -> list[np.ndarray] | None:
        """All that `link` reads of a node. None: no two nodes are interchangeable."""
        return None

    def places(self) -> Sequence[np.ndarray]:
        """Each node's position, an array an axis, if `link` depends on the gaps along them."""
        return ()

    def link_range(
        self, predictors: Sequence[Interval], own: Array, gaps: Sequence[Interval]
    ) -> Interval:
        """The least and greatest log p, given ranges of the predictors and the gaps in `places`."""
        return -jnp.inf, 0.0

    @property
    def range_is_certain(self) -> bool:
        """False if `link_range` is a guess: good for sampling, but not for simulation."""
        return True

    def split(self, theta: Array) -> tuple[list[Array], Array]:
        """Each design's coefficients, and the link's own parameters."""
        ends = np.cumsum([0] + [design.width for design in self.designs])
        return [theta[start:end] for start, end in pairwise(ends)], theta[ends[-1] :]

    def predictors(self, theta: Array, i: Array, j: Array) -> list[jax.Array]:
        pairs = zip(self.designs, self.split(theta)[0], strict=True)
        return [design.predictor(coef, i, j) for design, coef in pairs]

    def log_prob(self, theta: Array, i: Array, j: Array) -> jax.Array:
        log_p = self.link(self.predictors(theta, i, j), self.split(theta)[1], i, j)
        return jnp.broadcast_to(log_p, jnp.broadcast_shapes(jnp.shape(i), jnp.shape(j)))

    def directions(
        self, i: Array, j: Array, ties: Array | None
    ) -> list[tuple[Array, Array, Array | None, Array]]:
        """A pair of nodes as (sender, receiver, ties, trials), once for each distinct p.

        `ties` is as in `Pairs`. None is observed and untied.
        """
        if ties is None:
            both = [(i, j, None, 1), (j, i, None, 1)]
            return [(i, j, None, 1 + self.directed)] if self.symmetric else both
        there, back = each_way(ties)
        if not self.symmetric:
            return [(i, j, *there), (j, i, *back)]
        if not self.directed:
            return [(i, j, *there)]
        if ties.dtype.kind == "c":  # Values do not add up as binomial counts do.
            return [(i, j, *there), (i, j, *back)]
        return [(i, j, there[0] + back[0], there[1] + back[1])]

    def pair_log_likelihood(self, theta: Array, i: Array, j: Array, ties: Array | None) -> Array:
        return sum(self.dyad_log_likelihood(theta, *way) for way in self.directions(i, j, ties))

    def dyad_log_likelihood(
        self, theta: Array, i: Array, j: Array, ties: Array | None, trials: Array
    ) -> Array:
        predictors, own = self.predictors(theta, i, j), self.split(theta)[1]
        each = self.log_density(predictors, own, i, j, ties, trials)
        return jnp.broadcast_to(each, jnp.broadcast_shapes(*map(jnp.shape, (each, i, j))))

    def node_values(self) -> list[np.ndarray] | None:
        """All that the model reads of a node. None: no two nodes are interchangeable."""
        parts = [self.link_values()]
        parts += [kernel.node_values() for design in self.designs for kernel in design.kernels]
        return None if any(part is None for part in parts) else [v for p in parts for v in p or []]


@runtime.compiled
def log_prob_kernel(model: DyadModel, theta: Array, ends: tuple[Array, Array]) -> jax.Array:
    return model.log_prob(theta, *ends)


def on_device(model: DyadModel, theta: Any, dtype: Any = np.float64) -> tuple[DyadModel, Array]:
    with jax.enable_x64():
        return runtime.cast((model, np.asarray(theta, float)), dtype)


def tile_probabilities(model: DyadModel, theta: np.ndarray) -> Callable[..., np.ndarray]:
    """A function of two arrays of positions, which gives the matrix of p(i → j) in float64."""
    fixed = on_device(model, theta)

    def tile(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        rows, columns = (padded(own.astype(np.int32), bucket(len(own), 1)) for own in (i, j))
        with jax.enable_x64():
            p = _probability_kernel(*fixed, (rows[:, None], columns[None]))
        return np.asarray(p)[: len(i), : len(j)]

    return tile


@runtime.compiled
def _probability_kernel(model: DyadModel, theta: Array, ends: tuple[Array, Array]) -> jax.Array:
    return jnp.exp(model.log_prob(theta, *ends))


def probabilities(model: DyadModel, theta: np.ndarray, i: Array, j: Array) -> np.ndarray:
    """p(i → j) in float64, for NumPy arrays of positions."""
    ends = i.astype(np.int32), j.astype(np.int32)
    fixed = on_device(model, theta)
    return np.exp(runtime.map_rows(log_prob_kernel, fixed, ends, runtime.sizes().rows))
