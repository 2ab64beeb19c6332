"""The log-likelihood of a block of pairs, with its first and second derivatives.

Derivatives are taken for each dyad with respect to the few linear predictors, and then spread over
the coefficients. The cost of a dyad therefore does not grow with the number of levels in a term.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.pairs import Pairs
from jaxnet.terms.kernels import Array, Entry


class Rows(NamedTuple):
    """A sparse matrix with a row for each pair: full columns, then entries whose column varies."""

    columns: Array
    values: Array  # (len(columns), *block)
    scattered: list[Entry]

    @classmethod
    def of(cls, entries: Sequence[Entry], like: jax.Array) -> Rows:
        full: dict[int, Array] = {}
        scattered = []
        for column, value in entries:
            value = jnp.broadcast_to(jnp.asarray(value, like.dtype), like.shape)
            if isinstance(column, int):
                full[column] = full[column] + value if column in full else value
            else:
                scattered.append(Entry(jnp.broadcast_to(column, like.shape), value))
        values = jnp.stack(list(full.values())) if full else jnp.zeros((0, *like.shape), like.dtype)
        return cls(np.array(list(full), int), values, scattered)

    def times(self, factor: Array) -> Rows:
        scattered = [Entry(column, value * factor) for column, value in self.scattered]
        return Rows(self.columns, self.values * factor, scattered)

    def dense(self, width: int) -> np.ndarray:
        """Of a list of pairs, in NumPy arrays."""
        matrix = np.zeros((self.values.shape[1], width))
        matrix[:, self.columns] = self.values.T
        for column, value in self.scattered:
            matrix[np.arange(len(matrix)), column] += value
        return matrix

    def total(self, width: int) -> jax.Array:
        flat = self.values.reshape(len(self.columns), -1)
        total = jnp.zeros(width, flat.dtype).at[self.columns].add(flat.sum(axis=1))
        for column, value in self.scattered:
            total = total.at[column.ravel()].add(value.ravel())
        return total

    def cross(self, other: Rows, width: int) -> jax.Array:
        """selfᵀ × other."""
        left, right = (rows.values.reshape(len(rows.columns), -1) for rows in (self, other))
        zeros = jnp.zeros((width, width), left.dtype)
        block = jnp.matmul(left, right.T, precision="highest")
        product = zeros.at[np.ix_(self.columns, other.columns)].add(block)
        for column, value in self.scattered:
            block = jax.ops.segment_sum((right * value.ravel()).T, column.ravel(), width)
            product = product.at[:, other.columns].add(block)
        for column, value in other.scattered:
            block = jax.ops.segment_sum((left * value.ravel()).T, column.ravel(), width)
            product = product.at[self.columns].add(block.T)
            for row, factor in self.scattered:
                product = product.at[row.ravel(), column.ravel()].add((factor * value).ravel())
        return product


class Moments(NamedTuple):
    """Weighted sums over pairs. `squares` sums the outer product of each pair's score."""

    value: Array
    gradient: Array
    hessian: Array
    squares: Array


def add(one: Any, other: Any) -> Any:
    return jax.tree.map(lambda a, b: a + b, one, other)


def derivatives(model: DyadModel, theta: jax.Array, pairs: Pairs) -> tuple[Moments, Rows]:
    """The block's moments, and each pair's weighted score."""
    weight, width = pairs.weight.astype(theta.dtype), len(theta)
    differentiate = _by_parameter if model.split(theta)[1].size else _by_predictor
    values, scores, hessian = differentiate(model, theta, pairs, weight)
    weighted = scores.times(weight)
    value = jnp.sum(weight * values)
    return Moments(value, weighted.total(width), hessian, weighted.cross(scores, width)), weighted


def _by_parameter(
    model: DyadModel, theta: jax.Array, pairs: Pairs, weight: jax.Array
) -> tuple[jax.Array, Rows, jax.Array]:
    """For a link with parameters of its own, about which nothing is known."""

    def values(theta: jax.Array) -> jax.Array:
        return model.pair_log_likelihood(theta, pairs.i, pairs.j, pairs.ties)

    def total(theta: jax.Array) -> tuple[jax.Array, jax.Array]:
        each = values(theta)
        return jnp.sum(weight * each), each

    def along(direction: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.jvp(jax.grad(total, has_aux=True), (theta,), (direction,))[1]

    hessian, scores = jax.lax.map(along, jnp.eye(len(theta), dtype=theta.dtype))
    return values(theta), Rows(np.arange(len(theta)), scores, []), hessian


def _by_predictor(
    model: DyadModel, theta: jax.Array, pairs: Pairs, weight: jax.Array
) -> tuple[jax.Array, Rows, jax.Array]:
    values, scores = jnp.zeros_like(weight), []
    hessian = jnp.zeros((len(theta),) * 2, theta.dtype)
    starts = np.cumsum([0] + [design.width for design in model.designs]).tolist()
    for i, j, ties, trials in model.directions(pairs.i, pairs.j, pairs.ties):
        value, slopes, bends = _local(model, theta, i, j, ties, trials)
        values += value
        entries = [
            [Entry(start + column, x) for column, x in design.entries(i, j)]
            for start, design in zip(starts, model.designs, strict=False)
        ]
        for k, own in enumerate(entries):
            scores += [Entry(column, x * slopes[k]) for column, x in own]
            # Half of each diagonal block, since the transpose is added at the end.
            halved = [
                bends[k][other] * weight * (0.5 if other == k else 1) for other in range(k + 1)
            ]
            earlier = [
                Entry(c, x * bend)
                for bend, part in zip(halved, entries, strict=False)
                for c, x in part
            ]
            hessian += Rows.of(own, weight).cross(Rows.of(earlier, weight), len(theta))
    return values, Rows.of(scores, weight), hessian + hessian.T


def _local(
    model: DyadModel, theta: jax.Array, i: Array, j: Array, ties: Array | None, trials: Array
) -> tuple[jax.Array, list[jax.Array], list[list[jax.Array]]]:
    """Each dyad's log-likelihood, and its first and second derivatives by the predictors."""
    predictors = model.predictors(theta, i, j)

    def by(k: int, function: Any) -> Any:
        # Forward mode keeps a predictor that is only an intercept a scalar.
        def derivative(at: list[jax.Array]) -> jax.Array:
            varied = lambda x: function([*at[:k], x, *at[k + 1 :]])  # noqa: E731
            return jax.jvp(varied, (at[k],), (jnp.ones_like(at[k]),))[1]

        return derivative

    @jax.jit  # Traced once for all the derivatives.
    def value(at: list[jax.Array]) -> jax.Array:
        return model.log_density(at, theta[:0], i, j, ties, trials)

    @jax.jit
    def results() -> tuple[jax.Array, list[jax.Array], list[list[jax.Array]]]:
        count = range(len(predictors))
        slopes = [by(k, value)(predictors) for k in count]
        bends = [[by(other, by(k, value))(predictors) for other in range(k + 1)] for k in count]
        return value(predictors), slopes, bends

    def computed_once() -> Any:
        # XLA's CPU compiler would redo this work, unvectorised, for every column that uses it, up
        # to ten times more slowly. It ignores barriers, but does not fuse across a branch.
        zeros = lambda: jax.tree.map(jnp.zeros_like, jax.eval_shape(results))  # noqa: E731
        return jax.lax.cond(i.ravel()[0] >= 0, results, zeros)

    return jax.lax.platform_dependent(cpu=computed_once, default=results)
