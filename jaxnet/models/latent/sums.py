"""The likelihood over all dyads: exactly for a small network, and from a sample for a large one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.members import Members
from jaxnet.models.latent.parameters import Theta
from jaxnet.models.latent.tiles import Counts, Ends, Gradient, Logit, product
from jaxnet.models.latent.valued import Tally
from jaxnet.network.network import Network
from jaxnet.network.padding import bucket, padded
from jaxnet.terms.kernels import Array

Kernel = Callable[[Array, Ends, Ends, Counts], Any]
# The rows in one strip of the exact sum.
STRIP = 32
_LIST_WIDTH = 8
_LISTS_AT_ONCE = 2048


def _each_strip(function: Callable[[Any], Any], strips: Any, used: Array, in_turn: bool) -> Any:
    """A CPU takes a strip at a time, which stays in its cache. An accelerator takes them all.

    Strips after the first `used` are padding: they give zeros, and cost a CPU nothing.
    """
    if not in_turn:
        return jax.vmap(function)(strips)
    function = jax.jit(function, inline=True)  # So that finding its shapes is not a second trace.

    def visit(k: Array, results: Any) -> Any:
        take = partial(jax.lax.dynamic_index_in_dim, index=k, keepdims=False)
        put = partial(jax.lax.dynamic_update_index_in_dim, index=k, axis=0)
        return jax.tree.map(put, results, function(jax.tree.map(take, strips)))

    count = len(jax.tree.leaves(strips)[0])
    one = jax.tree.map(lambda v: jax.ShapeDtypeStruct(v.shape[1:], v.dtype), strips)
    zeros = jax.tree.map(lambda v: jnp.zeros((count, *v.shape), v.dtype), function.eval_shape(one))
    return jax.lax.fori_loop(np.uint32(0), used, visit, zeros)


def _by_node(result: Any, rows: Array, size: int) -> Any:
    """Add up, node by node, what a kernel gave for the strips of `rows`."""
    if isinstance(result, Gradient):
        return Gradient(result.coef.sum(axis=0), _by_node(result.nodes, rows, size))
    return jnp.zeros((size, *result.shape[2:]), result.dtype).at[rows].add(result)


def _both_ways(pairs: np.ndarray, directions: int) -> tuple[np.ndarray, ...]:
    """Each dyad as it appears in the rows of both its nodes: direction, row and column."""
    row, column = np.concatenate([pairs, pairs[:, ::-1]]).T
    return np.repeat([0, directions - 1], len(pairs)), row, column


def _members(net: Network, size: int) -> Members:
    """Padding stands for nobody."""
    return jax.tree.map(lambda values: padded(values, size), Members.of(net))


class Ring(NamedTuple):
    """Each of the `used` strips meets those that follow it half way round a ring."""

    used: Array
    after: Array  # (strip, step): the strip that it meets.
    before: Array  # (strip, step): the strip that meets it.

    @classmethod
    def of(cls, strips: int, used: int) -> Ring:
        own, steps = np.ogrid[:strips, : strips // 2 + 1]
        ends = (np.where(own < used, (own + k) % used, own) for k in (steps, -steps))
        return cls(np.array(used, np.uint32), *(end.astype(np.uint32) for end in ends))

    def shares(self) -> np.ndarray:
        """By step. A strip meets itself, and one exactly opposite, from both sides."""
        doubled = 2 * np.arange(self.after.shape[1])
        return np.where(doubled % self.used, 1, 0.5) * (doubled <= self.used)


class Exact(eqx.Module):
    """Every dyad. `counts` are whole matrices, and `band` has each pair of nodes once.

    That is as (strip, direction, row, column), with the columns of the strips that it meets in the
    `ring`. Ties with values have a `tally`, without which a family's spread is taken as known.
    """

    counts: Counts
    band: Counts
    ring: Ring
    tally: Tally | None
    in_turn: bool = eqx.field(static=True)

    @classmethod
    def of(cls, net: Network, size: int, directions: int, tally: Tally | None) -> Exact:
        dtype = np.float32 if tally is None else float
        ties, trials = np.zeros((2, directions, size, size), dtype)
        nodes = np.arange(size)
        seen = _members(net, size).pairs(nodes[:, None], nodes) * (nodes[:, None] != nodes)
        trials += seen * np.float32((1 + net.directed) / directions)
        values = 1 if tally is None else np.tile(np.asarray(net.weights), 2)
        np.add.at(ties, _both_ways(net.edge_index, directions), values)
        np.add.at(trials, _both_ways(net.missing, directions), -1)
        return cls._in_strips(ties, trials, tally, net.n_nodes)

    @classmethod
    def expected(cls, net: Network, means: np.ndarray, directions: int) -> Exact:
        """With `means` in the place of ties, for all dyads, observed or not."""
        size = len(means)
        nodes, members = np.arange(size), _members(replace(net, is_ego=None), size)
        trials = members.pairs(nodes[:, None], nodes) * (1 - np.eye(size))
        ties = np.where(trials, means, 0)
        both = [np.stack([values, values.T])[:directions] for values in (ties, trials)]
        return cls._in_strips(both[0], both[1], None, net.n_nodes)

    @classmethod
    def _in_strips(cls, ties: np.ndarray, trials: np.ndarray, tally: Tally | None, n: int) -> Exact:
        directions, size = ties.shape[:2]
        height = min(size // 2, STRIP)
        strips = size // height
        ring = Ring.of(strips, -(-n // height))
        shares = ring.shares().astype(ties.dtype)[:, None]

        def banded(values: np.ndarray) -> np.ndarray:
            blocks = values.reshape(directions, strips, height, strips, height)
            band = np.stack([blocks[:, k][:, :, own] for k, own in enumerate(ring.after)])
            return (band * shares).reshape(strips, directions, height, -1)

        band = Counts(banded(ties), banded(trials))
        return cls(Counts(ties, trials), band, ring, tally, runtime.on_cpu())

    def row(self, node: Array) -> Counts:
        return jax.tree.map(lambda v: jax.lax.dynamic_slice_in_dim(v, node, 1, 1), self.counts)

    def _each(self, kernel: Kernel, coef: Array, nodes: Ends) -> Any:
        used, after, _ = self.ring
        rows = jax.tree.map(lambda v: v.reshape(len(after), -1), nodes)
        columns = jax.tree.map(lambda v: v[after].reshape(len(after), -1), rows)
        strips = rows, columns, self.band
        return _each_strip(lambda own: kernel(coef, *own), strips, used, self.in_turn)

    def values(self, logit: Logit, coef: Array, nodes: Ends, shift: Array) -> Array:
        return self._each(logit.row_totals, coef, nodes).ravel()

    def gradient(self, logit: Logit, coef: Array, nodes: Ends, shift: Array) -> Gradient:
        (by_coef, by_row), by_column = self._each(logit.gradient_at_both_ends, coef, nodes)
        strips, height, width = by_row.shape
        before, steps = self.ring.before, np.arange(self.ring.before.shape[1])
        by_column = by_column.reshape(strips, -1, height, width)[before, steps].sum(axis=1)
        return Gradient(by_coef.sum(axis=0), (by_row + by_column).reshape(-1, width))


class Overlap(NamedTuple):
    """For each listed dyad, the sample's slots in its column's cell: see `Partners.overlap`."""

    slots: Array
    place: Array
    weight: Array

    def at(self, shift: Array, height: int) -> Array:
        """The weight that the sample gives each dyad. Slot r of k lies at ⌊r × height / k⌋."""
        before = (self.place - shift) % height * self.slots + height - 1
        return self.weight * ((before + self.slots) // height - before // height)


class Lists(eqx.Module):
    """Listed dyads, a few to a row, so that they are gathered and hardly scattered."""

    rows: Array  # (strip, row)
    columns: Array  # (strip, _LIST_WIDTH, row)
    weights: Array  # (strip, direction, _LIST_WIDTH, row)
    values: Array | None  # As `weights`.
    used: Array  # The number of strips that are not padding.
    overlap: Overlap | None = None  # As `columns`.

    @classmethod
    def of(cls, pairs: np.ndarray, directions: int, values: np.ndarray | None = None) -> Lists:
        direction, row, column = _both_ways(pairs, directions)
        order = np.argsort(row, kind="stable")
        direction, row, column = direction[order], row[order], column[order]
        lengths = np.bincount(row)
        lists = -(-lengths // _LIST_WIDTH)
        place = np.arange(len(row)) - (np.cumsum(lengths) - lengths)[row]
        number, slot = (np.cumsum(lists) - lists)[row] + place // _LIST_WIDTH, place % _LIST_WIDTH
        used = -(-int(lists.sum()) // _LISTS_AT_ONCE)
        strips = bucket(used, 4, 2)
        rows = np.zeros(strips * _LISTS_AT_ONCE, np.int32)
        columns = np.zeros((len(rows), _LIST_WIDTH), np.int32)
        rows[number], columns[number, slot] = row, column
        shape = strips, _LISTS_AT_ONCE, _LIST_WIDTH

        def by_strip(entries: np.ndarray) -> np.ndarray:
            table = np.zeros((directions, *columns.shape), entries.dtype)
            table[direction, number, slot] = entries
            return table.reshape(directions, *shape).transpose(1, 0, 3, 2)

        return cls(
            rows.reshape(shape[:2]),
            columns.reshape(shape).swapaxes(1, 2),
            by_strip(np.ones(1, np.float32)),
            None if values is None else by_strip(np.tile(values.astype(float), 2)[order]),
            np.array(used, np.uint32),
        )


class Partners(eqx.Module):
    """Cells of nearby nodes, each with a weighted sample of slots in other cells.

    A shift moves every slot round its cell, so one sample of slots gives many samples of nodes.
    """

    cells: Array  # (cell, node)
    cell: Array  # (cell, slot)
    offset: Array
    weight: Array
    used: Array  # The number of cells that are not padding.

    def overlap(self, lists: Lists) -> Overlap:
        """A cell's slots in another share a weight, and are evenly spaced from its least offset."""
        count, height = self.cells.shape
        home, place = np.divmod(np.argsort(self.cells, axis=None).astype(np.int32), height)
        keys = np.arange(count)[:, None] * count + self.cell
        slots = np.bincount(keys.ravel(), minlength=count**2).astype(np.int32)
        weight = np.zeros(count**2, np.float32)
        weight[keys] = self.weight
        own, columns = home[np.asarray(lists.rows)][:, None], np.asarray(lists.columns)
        pair = own * count + home[columns]
        return Overlap(slots[pair], place[columns] - self.offset.min(axis=1)[own], weight[pair])


class Sampled(eqx.Module):
    """All ties, and an unbiased sample of the rest, in memory proportional to nodes plus ties.

    The sample takes every dyad as untied. With values, one that it meets by chance could outweigh
    all the others, so the lists take back just what the sample gave their dyads.
    """

    ties: Lists
    missing: Lists | None
    members: Members
    trials: Array
    tally: Tally | None
    partners: Partners | None
    in_turn: bool = eqx.field(static=True)

    @classmethod
    def of(cls, net: Network, size: int, directions: int, tally: Tally | None) -> Sampled:
        missing = Lists.of(net.missing, directions) if len(net.missing) else None
        trials = np.full((directions, 1, 1), (1 + net.directed) / directions)
        ties = Lists.of(net.edge_index, directions, None if tally is None else net.weights)
        return cls(ties, missing, _members(net, size), trials, tally, None, runtime.on_cpu())

    def meeting(self, partners: Partners) -> Sampled:
        """With this sample, whose arrays are NumPy's."""

        def met(lists: Lists) -> Lists:
            return lists if self.tally is None else replace(lists, overlap=partners.overlap(lists))

        missing = None if self.missing is None else met(self.missing)
        return replace(self, ties=met(self.ties), missing=missing, partners=partners)

    def values(self, logit: Logit, coef: Array, nodes: Ends, shift: Array) -> Array:
        return self._total(logit.row_values, coef, nodes, shift)

    def gradient(self, logit: Logit, coef: Array, nodes: Ends, shift: Array) -> Gradient:
        return self._total(logit.gradient, coef, nodes, shift)

    def _total(self, kernel: Kernel, coef: Array, nodes: Ends, shift: Array) -> Any:
        assert self.partners is not None
        cells, size = self.partners.cells, len(self.members.egos)
        drawn = cells[self.partners.cell, (self.partners.offset + shift) % cells.shape[1]]

        # A node's values lie side by side, so that each gather reads one line of the cache.
        table = jnp.stack([*nodes.axes, *(nodes[2:] if nodes.sends is not None else ())], axis=1)

        def take(index: Array) -> Ends:
            values = jnp.moveaxis(table.at[index].get(mode="promise_in_bounds"), -1, 0)
            return Ends(index, tuple(values[: len(nodes.axes)]), *values[len(nodes.axes) :])

        def sampled(strip: Any) -> Any:
            rows, columns, own, other, weight = strip
            seen = own.take(np.s_[:, None]).pairs_with(other)
            seen *= rows.index[:, None] != columns.index
            return kernel(coef, rows, columns, Counts(None, self.trials * (seen * weight)))

        def counts(own: Lists, tied: bool) -> Counts:
            if own.overlap is None:
                return Counts(own.weights, None) if tied else Counts(None, -own.weights)
            return Counts(own.values, own.weights * (tied - own.overlap.at(shift, cells.shape[1])))

        def listed(lists: Lists, tied: bool) -> Any:
            def strip(own: Lists) -> Any:
                return kernel(coef, take(own.rows), take(own.columns), counts(own, tied))

            results = _each_strip(strip, replace(lists, used=None), lists.used, self.in_turn)
            return _by_node(results, lists.rows, size)

        ends = take(cells), take(drawn)
        strips = *ends, self.members.take(cells), self.members.take(drawn), self.partners.weight
        results = _each_strip(sampled, strips, self.partners.used, self.in_turn)
        parts = [_by_node(results, cells, size)]
        parts.append(listed(self.ties, tied=True))
        if self.missing is not None:
            parts.append(listed(self.missing, tied=False))
        return jax.tree.map(lambda *values: sum(values), *parts)


Dyads = Exact | Sampled


def node_log_likelihoods(theta: Theta, logit: Logit, dyads: Dyads, shift: Array = 0) -> Array:
    """Shares of the log-likelihood. In float32, subtract these before adding them up."""
    coef, nodes = logit.unpack(theta)
    shares = dyads.values(logit, coef, nodes, shift)
    if dyads.tally is None:
        return shares
    return shares + dyads.tally.rest(logit.family, logit.spread(coef)) / len(shares)


def log_likelihood(theta: Theta, logit: Logit, dyads: Dyads, shift: Array = 0) -> Array:
    """The total, with the written-out gradient as its derivative by `theta`."""
    return _log_likelihood(theta, (logit, dyads, shift))


@jax.custom_vjp
def _log_likelihood(theta: Theta, data: Any) -> Array:
    return node_log_likelihoods(theta, *data).sum()


def _forward(theta: Theta, data: Any) -> tuple[Array, Theta]:
    logit, dyads, shift = data
    coef, nodes = logit.unpack(theta)
    by_coef, by_node = dyads.gradient(logit, coef, nodes, shift)
    if logit.has_spread and dyads.tally is None:
        by_coef = by_coef.at[-1].set(0)
    elif logit.has_spread:
        slope = jax.jacfwd(dyads.tally.rest, 1)(logit.family, logit.spread(coef))
        by_coef = by_coef.at[-1].add(slope.astype(by_coef.dtype))
    gradient = jax.tree.map(jnp.zeros_like, theta)._replace(
        coef=product(by_coef, logit.basis),
        positions=by_node[:, : theta.positions.shape[1]],
    )
    if logit.effects:
        gradient = gradient._replace(effects=product(by_node[:, -2:], logit.roles.T))
    return node_log_likelihoods(theta, *data).sum(), gradient


def _backward(gradient: Theta, change: Array) -> tuple[Theta, None]:
    return jax.tree.map(lambda values: values * change.astype(values.dtype), gradient), None


_log_likelihood.defvjp(_forward, _backward)
