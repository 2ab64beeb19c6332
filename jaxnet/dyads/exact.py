"""The exact log-likelihood: every pair as if untied, and then a correction for the marked ones.

The pairs of a dense network are listed once each instead.
"""

from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import devices, runtime
from jaxnet.dyads.derivatives import Moments, Rows, add, derivatives
from jaxnet.dyads.groups import Groups
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.model import DyadModel, on_device
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.pairs import Pairs
from jaxnet.dyads.tiles import Tiling, compensated_sum, tile_value
from jaxnet.io.journal import remembered
from jaxnet.progress import report
from jaxnet.terms.kernels import Array

# Up to this many pairs of groups, listing them is quicker than compiling the tiles.
MOST_LISTED = 2_000_000
_TILES_A_JOB = 128

Span = tuple[int, int]  # From one tile up to another.


class ExactSum:
    """Few groups of nodes are listed as binomial rows; many are visited in tiles of `dtype`."""

    def __init__(self, model: DyadModel, observed: Observed, lists: Lists) -> None:
        self.model, self.observed, self.lists = model, observed, lists
        self.groups = Groups.of(model, observed)
        self.tiled = self.groups.n_pairs > MOST_LISTED and not observed.is_dense
        self.dtype: Any = np.float64
        self._tile_scores: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def precision(self) -> float:
        """The relative rounding error of a value."""
        return 1e-6 if self.tiled and self.dtype == np.float32 else 1e-13

    @cached_property
    def _untied(self) -> Pairs:
        within = self.groups.within()
        return within if self.tiled else Pairs.joined([within, self.groups.between()])

    @cached_property
    def _every_pair(self) -> Pairs:
        return Pairs.joined([self.observed.tied, self.observed.untied()])

    @cached_property
    def listed(self) -> Pairs:
        """The rows that the tiles, if there are any, leave to be added."""
        if self.observed.is_dense:
            return self.groups.collapsed(self._every_pair)
        return Pairs.joined(
            [self._untied, self.groups.collapsed(self.observed.marked).corrections()]
        )

    def moments(self, theta: np.ndarray) -> Moments:
        total = self.lists.moments(theta, self.listed)
        if self.tiled:
            side = runtime.sizes().derivative_tile
            moments, scores = self._over_tiles(_tile_moments, theta, side, (total, 0))
            total, self._tile_scores = add(total, moments), (theta, scores)
        return total

    def value(self, theta: np.ndarray) -> float:
        tiles = self._over_tiles(_tile_values, theta, runtime.sizes().tile, 0) if self.tiled else 0
        return float(self.lists.moments(theta, self.listed).value + tiles)

    def value_and_gradient(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        listed = self.lists.moments(theta, self.listed)[:2]
        if not self.tiled:
            return listed
        return add(listed, self._over_tiles(_tile_gradients, theta, runtime.sizes().tile, listed))

    def node_products(self, theta: np.ndarray) -> np.ndarray:
        """Σ g gᵀ over nodes, where g sums the scores of a node's pairs."""
        n, first = self.observed.rows, self.groups.first
        if self.observed.is_dense:
            scores = self.lists.node_scores(theta, self._every_pair, n)
            return scores.T @ scores
        untied = self.lists.node_scores(theta, self._untied, n)
        if self.tiled:
            if self._tile_scores is None or not np.array_equal(self._tile_scores[0], theta):
                self.moments(theta)
            assert self._tile_scores is not None
            untied[first] += self._tile_scores[1].reshape(-1, len(theta))[: len(first)]
        marked = self.lists.node_scores(theta, self.observed.marked.corrections(), n)
        scores = self.groups.spread(untied) + marked[: self.observed.n]
        return scores.T @ scores

    def _over_tiles(self, kernel: Any, theta: np.ndarray, side: int, like: Any) -> Any:
        def total() -> Any:
            tiling = Tiling.of(self.groups.first, self.groups.people, side)
            with jax.enable_x64():
                fixed = *on_device(self.model, theta, self.dtype), runtime.cast(tiling, self.dtype)
            # A job returns a row for each node, so it must do far more work than that.
            step = max(_TILES_A_JOB, int(tiling.strips))
            spans = [(k, min(k + step, tiling.n_tiles)) for k in range(0, tiling.n_tiles, step)]
            found = jax.tree.map(lambda _: np.float64(0), like)
            for done, (part,) in enumerate(devices.mapped(kernel, fixed, lambda s: [s], spans), 1):
                report("Summing over every dyad", done / len(spans))
                found = add(found, part)
            return found

        return remembered((kernel.__name__, theta, str(self.dtype), side), total, like)


@runtime.compiled
def _tile_values(model: DyadModel, theta: Array, tiling: Tiling, span: Span) -> Array:
    return compensated_sum(lambda k: tile_value(model, theta, tiling, k), *span)


@runtime.compiled
def _tile_gradients(model: DyadModel, theta: Array, tiling: Tiling, span: Span) -> Any:
    differentiated = jax.value_and_grad(tile_value, argnums=1)
    return compensated_sum(lambda k: differentiated(model, theta, tiling, k), *span)


@runtime.compiled
def _tile_moments(
    model: DyadModel, theta: Array, tiling: Tiling, span: Span
) -> tuple[Moments, Array]:
    def step(k: Array, carry: tuple[Moments, Array]) -> tuple[Moments, Array]:
        row, column, pairs = tiling.tile(k)
        moments, scores = derivatives(model, theta, pairs)
        by_row, by_column = (_margin(scores, axis, len(theta)) for axis in (0, 1))
        return add(carry[0], moments), carry[1].at[row].add(by_row).at[column].add(by_column)

    width = len(theta)
    zeros = Moments(*(jnp.zeros(shape, float) for shape in [(), width, (width,) * 2, (width,) * 2]))
    return jax.lax.fori_loop(*span, step, (zeros, jnp.zeros((*tiling.nodes.shape, width))))


def _margin(scores: Rows, axis: int, width: int) -> Array:
    """A tile's scores, summed for each node along one side."""
    side = scores.values.shape[1]
    totals = jnp.zeros((side, width), scores.values.dtype)
    totals = totals.at[:, scores.columns].add(scores.values.sum(axis=2 - axis).T)
    for column, value in scores.scattered:
        totals = totals.at[jax.lax.broadcasted_iota(int, column.shape, axis), column].add(value)
    return totals.astype(float)
