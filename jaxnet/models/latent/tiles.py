"""The likelihood of some nodes' ties to some others, and its gradient by the first nodes.

The gradient is written out, as one pass over a tile and a few weighted sums. On a CPU that is
several times as fast as what automatic differentiation gives.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads.families import Family, Normal
from jaxnet.dyads.numerics import softplus
from jaxnet.models.latent import valued
from jaxnet.models.latent.parameters import EFFECTS, Theta
from jaxnet.terms.design import Design
from jaxnet.terms.kernels import Array

# Added to a squared distance, so that it has a gradient where two nodes coincide.
_TINY = 1e-10

# A function of the linear predictor, the ties and the trials.
Law = Callable[..., Array]


def _log_mass(logit: Array, ties: Array | None, trials: Array | None) -> Array:
    """Bernoulli, as a part for the ties and a part for all dyads, which may be summed apart."""
    tied = 0 if ties is None else ties * logit
    return tied if trials is None else tied - trials * softplus(logit)


def _score(logit: Array, ties: Array | None, trials: Array | None) -> Array:
    """The derivative of `_log_mass`."""
    tied = 0 if ties is None else ties
    return tied if trials is None else tied - trials / (1 + jnp.exp(-logit))


def product(left: Array, right: Array) -> Array:
    """A matrix product that a GPU does not round to TF32."""
    return jnp.matmul(left, right, precision="highest")


def row_sums(values: Array, weights: Array | None = None) -> Array:
    """Not as a matrix times a vector, which XLA does not vectorise on a CPU."""
    return (values if weights is None else values * weights).sum(axis=-1)


def _column_sums(values: Array) -> Array:
    return product(jnp.ones(len(values), values.dtype), values)


def _slot_sums(values: Array) -> Array:
    """Unrolled, since there are few."""
    return sum(values)


class Ends(NamedTuple):
    """Nodes at one end of some dyads. `sends` and `receives` are their summed effects.

    Each axis of the positions is an array of its own, which a CPU reads twice as fast.
    """

    index: Array
    axes: tuple[Array, ...]
    sends: Array = None
    receives: Array = None

    def take(self, rows: Any) -> Ends:
        return jax.tree.map(lambda values: values[rows], self)


def _listed(columns: Ends) -> bool:
    return columns.index.ndim == 2


def _facing(rows: Ends, columns: Ends) -> Ends:
    return rows if _listed(columns) else rows.take(np.s_[:, None])


def _row_adder(columns: Ends) -> Callable[..., Array]:
    return _slot_sums if _listed(columns) else row_sums


class Counts(NamedTuple):
    """Ties, or their summed values, and observed dyads, as (direction, row, column). None is 0.

    There is one direction, which pools both, if p(i → j) = p(j → i). The second is column to row.
    """

    ties: Array | None
    trials: Array | None

    def direction(self, k: int) -> tuple[Array | None, Array | None]:
        ties, trials = (None if values is None else values[k] for values in self)
        return ties, trials


class Gradient(NamedTuple):
    """By the standardised coefficients, and by each row's position and summed effects."""

    coef: Array
    nodes: Array  # (rows, dim), and 2 more if there are effects


class Logit(eqx.Module):
    """logit p(i → j), or a `family`'s level. `basis` takes whitened coefficients to those of
    `design`, which are followed by the family's spread if it has one.

    In a tile, `rows` are a vector of nodes. `columns` are a vector too or, if each row has its
    own, a matrix of (slot, row).
    """

    design: Design
    basis: Array
    family: Family | None
    effects: tuple[str, ...] = eqx.field(static=True)
    inner: bool = eqx.field(static=True)
    symmetric: bool = eqx.field(static=True)
    shear: Array | None = None  # (nodes, kinds, whitened coefficients)

    @property
    def directions(self) -> int:
        return 1 if self.symmetric else 2

    @property
    def has_spread(self) -> bool:
        return self.family is not None and self.family.part is not None

    def spread(self, coef: Array) -> Array:
        return coef[-1] if self.has_spread else jnp.zeros((), coef.dtype)

    @property
    def roles(self) -> np.ndarray:
        """(kinds, 2): takes a node's effects to what it sends and receives."""
        return np.array([EFFECTS[kind] for kind in self.effects], np.float32).reshape(-1, 2)

    def ends(self, positions: Array, effects: Array) -> Ends:
        summed = product(effects, self.roles).T if self.effects else ()
        return Ends(jnp.arange(len(positions), dtype=np.int32), tuple(positions.T), *summed)

    def sheared(self, theta: Theta, change: Array) -> Theta:
        """With effects that make up for this `change` in the coefficients, as far as they can."""
        if self.shear is None:
            return theta
        return theta._replace(effects=theta.effects - row_sums(self.shear, change))

    def unpack(self, theta: Theta) -> tuple[Array, Ends]:
        return product(self.basis, theta.coef), self.ends(theta.positions, theta.effects)

    def expected(self, coef: Array, sender: Ends, receiver: Ends, tied: bool) -> Array:
        """The mean value, or if `tied` the chance of a tie, for ends that broadcast together."""
        level = self._closeness(sender, receiver)[0] + self._rest(coef, sender, receiver)
        if self.family is None:
            return jax.nn.sigmoid(level)
        at = valued.location(level, self.spread(coef))
        return jnp.exp(self.family.log_tied(at)) if tied else self.family.mean(at)

    def _law(self, binary: Law, of_values: Law, coef: Array) -> Law:
        return binary if self.family is None else partial(of_values, self.family, self.spread(coef))

    def _closeness(self, a: Ends, b: Ends) -> tuple[Array, Array | None]:
        """The latent term, and the squared distance if it has one."""
        axes = list(zip(a.axes, b.axes, strict=True))
        if self.inner:
            return sum(x * y for x, y in axes), None
        square = sum((x - y) ** 2 for x, y in axes) + _TINY
        return -jnp.sqrt(square), square

    def _rest(self, coef: Array, sender: Ends, receiver: Ends) -> Array:
        fixed = self.design.predictor(coef, sender.index, receiver.index)
        return fixed + sender.sends + receiver.receives if self.effects else fixed

    def _each_way(
        self, function: Law, coef: Array, a: Ends, b: Ends, counts: Counts
    ) -> list[Array]:
        closeness = self._closeness(a, b)[0]
        return [
            function(closeness + self._rest(coef, *ends), *counts.direction(k))
            for k, ends in enumerate([(a, b), (b, a)][: self.directions])
        ]

    def row_totals(self, coef: Array, rows: Ends, columns: Ends, counts: Counts) -> Array:
        """The log-likelihood of all of each row's dyads, both ways."""
        return _row_adder(columns)(sum(self._log_masses(coef, rows, columns, counts)))

    def row_values(self, coef: Array, rows: Ends, columns: Ends, counts: Counts) -> Array:
        """Each row's share of the log-likelihood: over all rows, every dyad counts once."""
        sent = self._log_masses(coef, rows, columns, counts)[0]
        return _row_adder(columns)(sent) * (self.directions / 2)

    def _log_masses(self, coef: Array, rows: Ends, columns: Ends, counts: Counts) -> list[Array]:
        law = self._law(_log_mass, valued.log_mass, coef)
        return self._each_way(law, coef, _facing(rows, columns), columns, counts)

    def gradient(self, coef: Array, rows: Ends, columns: Ends, counts: Counts) -> Gradient:
        """The whole gradient by each row's node, and the rows' share of that by `coef`."""
        senders, add = _facing(rows, columns), _row_adder(columns)
        scores, pull = self._scores(coef, senders, columns, counts)
        by_coef = self._by_coef(coef, scores[0], senders, columns, add)
        if self.has_spread:
            slopes = self._by_spread(coef, senders, columns, counts)[0]
            by_coef = self._with_spread(by_coef, add(slopes).sum())
        by_row = self._by_node(scores, pull, rows, columns, add)
        return Gradient(by_coef * (self.directions / 2), by_row)

    def gradient_at_both_ends(
        self, coef: Array, rows: Ends, columns: Ends, counts: Counts
    ) -> tuple[Gradient, Array]:
        """That of `row_totals`, and then its gradient by each column's node."""
        senders = _facing(rows, columns)
        scores, pull = self._scores(coef, senders, columns, counts)
        by_coef = self._by_coef(coef, scores[0], senders, columns, row_sums)
        if not self.symmetric:
            by_coef += self._by_coef(coef, scores[1], columns, senders, row_sums)
        if self.has_spread:
            slopes = sum(self._by_spread(coef, senders, columns, counts))
            by_coef = self._with_spread(by_coef, row_sums(slopes).sum())
        by_row = self._by_node(scores, pull, rows, columns, row_sums)
        by_column = self._by_node(scores[::-1], pull, columns, rows, _column_sums)
        return Gradient(by_coef, by_row), by_column

    def _scores(self, coef: Array, a: Ends, b: Ends, counts: Counts) -> tuple[list[Array], Array]:
        """By each direction's logit; and how hard each dyad pulls its ends, per unit of length."""
        scores = self._each_way(self._law(_score, valued.by_level, coef), coef, a, b, counts)
        square = self._closeness(a, b)[1]
        return scores, sum(scores) if square is None else sum(scores) * jax.lax.rsqrt(square)

    def _by_spread(self, coef: Array, a: Ends, b: Ends, counts: Counts) -> list[Array]:
        assert self.family is not None
        law = partial(valued.by_spread, self.family, self.spread(coef))
        return self._each_way(law, coef, a, b, counts)

    def _with_spread(self, by_coef: Array, slope: Array) -> Array:
        """The intercept's slope is the sum of the scores, which `by_spread` may have left out."""
        return by_coef.at[-1].set(slope if isinstance(self.family, Normal) else slope + by_coef[0])

    def _by_coef(
        self, coef: Array, score: Array, sender: Ends, receiver: Ends, add: Callable[..., Array]
    ) -> Array:
        total = jnp.zeros_like(coef)
        for column, value in self.design.entries(sender.index, receiver.index):
            if not isinstance(column, int):
                total = total.at[jnp.broadcast_to(column, score.shape)].add(score * value)
            elif np.ndim(value) == 0:
                total = total.at[column].add(add(score).sum() * value)
            else:
                total = total.at[column].add(add(score * value).sum())
        return total

    def _by_node(
        self, scores: list[Array], pull: Array, ends: Ends, others: Ends, add: Callable[..., Array]
    ) -> Array:
        """`add` sums a tile over `others`."""
        axes = list(zip(ends.axes, others.axes, strict=True))
        if _listed(others):
            parts = [add(pull * (other if self.inner else other - own)) for own, other in axes]
        else:
            # Distances are measured from one of the nodes, so that little cancels in a wide space.
            origins = [0 if self.inner else own[0] for own in ends.axes]
            places = [other - origin for other, origin in zip(others.axes, origins, strict=True)]
            weights = jnp.stack([*places, jnp.ones_like(places[0])])
            *parts, total = product(weights, pull.T if add is row_sums else pull)
            if not self.inner:
                parts = [
                    p - total * (own - own[0]) for p, own in zip(parts, ends.axes, strict=True)
                ]
        if self.effects:
            parts += [add(score) * (self.directions / 2) for score in (scores[0], scores[-1])]
        return jnp.stack(parts, axis=1)
