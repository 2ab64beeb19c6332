"""The log-likelihood as pure functions, for `jit`, `grad` and `vmap`."""

from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.cells import Tree
from jaxnet.dyads.members import Members
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.pairs import Pairs, each_way
from jaxnet.dyads.tiles import Tiling, empty_log_likelihood
from jaxnet.terms.kernels import Array


class Graph(eqx.Module):
    """An observed network as arrays. Node k's marked pairs are rows starts[k] to starts[k + 1]."""

    marked: Pairs
    members: Members
    starts: Array
    order: Array  # Nodes near each other in this order are near in space.
    tiling: Tiling
    tiles: int = eqx.field(static=True)
    is_counted: bool = eqx.field(static=True)

    @classmethod
    def of(cls, observed: Observed, model: DyadModel) -> Graph:
        n, marked = observed.n, observed.marked
        strips = -(-n // runtime.sizes().tile)
        side = 16 * -(-n // (16 * strips))
        nodes = np.argsort(~observed.has_egos, kind="stable")
        tiling = Tiling.of(nodes, observed.members.take(nodes), side)
        starts = np.searchsorted(marked.i, np.arange(n + 1)).astype(np.int32)
        order = Tree.of([axis[:n] for axis in model.places()], n).order
        marked, members = Pairs(*map(np.array, marked)), observed.members
        return cls(marked, members, starts, order, tiling, tiling.n_tiles, observed.is_counted)

    def is_marked(self, i: Array, j: Array) -> Array:
        row, column = jnp.minimum(i, j), jnp.maximum(i, j)

        def narrow(_: int, limits: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = limits
            middle = low + (high - low) // 2
            beyond = (low < high) & (self.marked.j[middle] < column)
            return jnp.where(beyond, middle + 1, low), jnp.where(beyond, high, middle)

        limits = self.starts[row], self.starts[row + 1]
        found = jax.lax.fori_loop(0, self.marked.size.bit_length(), narrow, limits)[0]
        return (found < limits[1]) & (self.marked.j[found] == column)


@jax.jit
def exact(model: DyadModel, theta: Array, graph: Graph) -> jax.Array:
    i, j, weight, ties = graph.marked
    each, untied = (model.pair_log_likelihood(theta, i, j, seen) for seen in (ties, None))
    # The tiles leave out the pairs within a counted group.
    gain = weight * (each - jnp.where(j < len(graph.order), untied, 0))
    return gain.sum() + empty_log_likelihood((model, theta), graph.tiling, count=graph.tiles)


@partial(jax.jit, static_argnames="size")
def minibatch(model: DyadModel, theta: Array, graph: Graph, key: Array, size: int) -> jax.Array:
    """An unbiased estimate from up to `size` marked pairs and `size` others."""
    tied_key, untied_key = jax.random.split(key)
    tied, count = graph.marked, graph.marked.size
    if count > size:
        tied = tied.take(jax.random.randint(tied_key, (size,), 0, count))
    each = model.pair_log_likelihood(theta, tied.i, tied.j, tied.ties)
    total = jnp.sum(tied.weight * each) * max(count / size, 1)
    i, j, weight = _mostly_near_pairs(graph.order, untied_key, size, theta.dtype)
    weight *= graph.members.pairs(i, j)
    if count:
        weight = jnp.where(graph.is_marked(i, j), 0, weight)
    return total + jnp.sum(weight * model.pair_log_likelihood(theta, i, j, None))


def _mostly_near_pairs(order: Array, key: Array, size: int, dtype: Array) -> tuple[Array, ...]:
    """Pairs some steps apart in `order`: half of them any number, half a log-uniform number."""
    n = len(order)
    octaves = (n - 1).bit_length()
    place_key, octave_key, step_key = jax.random.split(key, 3)

    def limits(octave: Array) -> tuple[Array, Array]:
        return 1 << octave, jnp.minimum(1 << octave, n - (1 << octave))

    def chance(steps: Array) -> Array:
        width = limits(31 - jax.lax.clz(steps))[1].astype(dtype)
        return (1 / (octaves * width) + 1 / (n - 1)) / 2

    octave = jax.random.randint(octave_key, (size,), -octaves, octaves, jnp.int32)
    least, width = limits(jnp.maximum(octave, 0))
    width = jnp.where(octave < 0, n - 1, width)
    steps = least + jax.random.randint(step_key, (size,), 0, width, jnp.int32)
    place = jax.random.randint(place_key, (size,), 0, n, jnp.int32)
    weight = n / (size * (chance(steps) + chance(n - steps)))
    return order[place], order[(place + steps) % n], weight


@jax.jit
def dense(model: DyadModel, theta: Array, graph: Graph, adjacency: Array) -> jax.Array:
    """Of (..., n, n) matrices, whose entries may lie between 0 and 1, over observed dyads."""
    i, j = jnp.arange(adjacency.shape[-1])[:, None], jnp.arange(adjacency.shape[-1])[None]
    each = model.dyad_log_likelihood(theta, i, j, adjacency.astype(theta.dtype), 1)
    seen = (i != j) & (graph.members.pairs(i, j) > 0)
    low, high, _, ties = graph.marked
    (_, there), (_, back) = each_way(ties)
    seen = seen.at[low, high].min(there > 0)
    seen = seen.at[high, low].min((back if model.directed else there) > 0)
    return jnp.where(seen, each, 0).sum(axis=(-2, -1)) / (1 if model.directed else 2)
