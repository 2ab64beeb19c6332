"""Visit every pair of nodes, a square tile at a time, in memory proportional to the nodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads.members import Members
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.pairs import Pairs
from jaxnet.network.padding import padded
from jaxnet.terms.kernels import Array


class Tiling(NamedTuple):
    """Nodes in strips, each standing for some `people`. Only `strips` of them are in use.

    The first `with_egos` strips hold every ego.
    """

    nodes: Array  # (strips or more, side)
    people: Members
    strips: Array
    with_egos: Array

    @classmethod
    def of(cls, nodes: np.ndarray, people: Members, side: int) -> Tiling:
        """`nodes` lists those that have egos first."""
        strips, with_egos = (-(-n // side) for n in (len(nodes), int(np.sum(people.egos > 0))))
        length = side << (strips - 1).bit_length()
        arrays = nodes.astype(np.int32), jax.tree.map(lambda own: own.astype(float), people)
        nodes, people = jax.tree.map(lambda own: padded(own, length).reshape(-1, side), arrays)
        return cls(nodes, people, np.int32(strips), np.int32(max(with_egos, 1)))

    @property
    def n_tiles(self) -> int:
        return int(self.with_egos) * (2 * int(self.strips) - int(self.with_egos) + 1) // 2

    def tile(self, number: Array) -> tuple[Array, Array, Pairs]:
        """A tile's two strips, and its observed pairs as if none were tied.

        Tiles among the egos' strips are numbered along wrapped diagonals, which reaches each pair
        of them once. Then come the other strips in turn.
        """
        count, row = self.with_egos, number % self.with_egos
        beyond = number - count * (count + 1) // 2
        column = jnp.where(beyond < 0, (row + number // count) % count, count + beyond // count)
        place = jnp.arange(self.nodes.shape[1])
        counted = (row != column) | (place[:, None] < place)
        rows = self.people.take(row).take(np.s_[:, None])
        weight = jnp.where(counted, rows.pairs_with(self.people.take(column)), 0)
        return row, column, Pairs(self.nodes[row][:, None], self.nodes[column][None], weight, None)


def compensated_sum(term: Callable[[Array], Any], start: Array, stop: Array) -> Any:
    """Σ term(k) over a range, by Kahan's method: a float32 total would lose the small terms."""

    def step(k: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        total, excess = carry
        corrected = jax.tree.map(jnp.subtract, term(k), excess)
        grown = jax.tree.map(jnp.add, total, corrected)
        return grown, jax.tree.map(lambda g, t, c: (g - t) - c, grown, total, corrected)

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(term, start))
    return jax.lax.fori_loop(start, stop, step, (zeros, zeros))[0]


def tile_value(model: DyadModel, theta: Array, tiling: Tiling, number: Array) -> jax.Array:
    pairs = tiling.tile(number)[2]
    return jnp.sum(pairs.weight * model.pair_log_likelihood(theta, pairs.i, pairs.j, None))


@eqx.filter_custom_jvp
def empty_log_likelihood(inputs: tuple[DyadModel, Array], tiling: Tiling, *, count: int) -> Array:
    """Σ log(1 − p) over all dyads. Any JAX transformation applies."""
    return compensated_sum(lambda k: tile_value(*inputs, tiling, k), 0, count)


@empty_log_likelihood.def_jvp
def _empty_log_likelihood_jvp(primals: Any, tangents: Any, *, count: int) -> tuple[Array, Array]:
    # Differentiating inside each tile leaves reverse mode nothing to store but the gradient.
    (inputs, tiling), (changes, _) = primals, tangents
    varies = jax.tree.map(lambda change: change is not None, changes, is_leaf=lambda x: x is None)
    varied, fixed = eqx.partition(inputs, varies)

    def value_at(varied: Any, k: Array) -> Array:
        model, theta = eqx.combine(varied, fixed)
        return tile_value(model, theta, tiling, k)

    @jax.checkpoint
    def term(k: Array) -> Any:
        return jax.value_and_grad(value_at)(varied, k)

    value, gradient = compensated_sum(term, 0, count)
    products = jax.tree.map(lambda g, change: jnp.sum(g * change), gradient, changes)
    return value, sum(jax.tree.leaves(products), start=jnp.zeros_like(value))
