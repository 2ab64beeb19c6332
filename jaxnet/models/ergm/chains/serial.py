"""The driver for a CPU: one move after another, compiled as a single kernel."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxnet.models.ergm.chains.births import TICKETS, below
from jaxnet.models.ergm.chains.kernel import as_one_kernel
from jaxnet.models.ergm.chains.moves import NOISE_WORDS, Moves
from jaxnet.models.ergm.changes import Changes
from jaxnet.models.ergm.neighbourhood import Looped, Writes, at
from jaxnet.models.ergm.store import Layout

WORDS = NOISE_WORDS + 2
# jax 0.12.2 turns down the request for one kernel if it might run a loop's parts concurrently.
_IN_ORDER = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}


class State(NamedTuple):
    """A chain's network. Once `full`, a row had no room and the chain must be rerun with more."""

    table: Any
    ties: Any
    cursor: Any
    full: Any


class _Pending(NamedTuple):
    """A toggle waits for the next step: a write after reads would make XLA copy the table."""

    writes: Writes
    count: Any

    @classmethod
    def none(cls, layout: Layout) -> _Pending:
        return cls(Writes(*[jnp.zeros(8 if layout.words else 6, jnp.int32)] * 3), np.int32(0))

    @classmethod
    def toggle(cls, graph: Looped) -> tuple[_Pending, Array]:
        writes, full = graph.toggle()
        return cls(writes, lax.select(full, np.int32(0), np.int32(len(writes.rows)))), full

    def done(self) -> _Pending:
        return _Pending(self.writes, np.int32(0))

    def applied(self, table: Array) -> Array:
        def write(k: Array, table: Array) -> Array:
            row, column, value = (at(part, k) for part in self.writes)
            return _put(table, value[None], row, column)

        return lax.fori_loop(np.int32(0), self.count, write, table)


def _put(array: Array, values: Array, row: Array, column: Any = np.int32(0)) -> Array:  # noqa: B008
    return lax.dynamic_update_slice(
        array, values[None], (row, column), allow_negative_indices=False
    )


def _step(moves: Moves, layout: Layout, eta: Array, noise: list[Array], carry: Any) -> Any:
    state, pending, gained = carry
    graph = Looped(pending.applied(state.table), layout)
    # The cursor walks along ties and now and then jumps. It is at a node in proportion to that
    # node's tickets, so every tie gets the same attention with no list of ties to keep up.
    stubs, births = graph.stubs(state.cursor), moves.births.tickets
    slot = lax.div(below(noise[-2], births + TICKETS * stubs), np.int32(TICKETS))
    i = lax.select(slot < stubs, graph.stub(state.cursor, slot)[0], below(noise[-1], moves.n_nodes))
    dyad, movable = moves.propose(graph, i, noise)

    def stay() -> Any:
        return pending.done(), state.full, state.ties, gained

    def consider() -> Any:
        n_nodes, ties = moves.n_nodes.astype(eta.dtype), state.ties.astype(eta.dtype)
        total = births.astype(eta.dtype) * n_nodes + 2 * TICKETS * ties
        verdict = moves.judge(graph, i, dyad, eta, noise, (total, 2 * TICKETS))

        def move() -> Any:
            toggle, full = _Pending.toggle(graph)
            ties = lax.select(verdict.was_tied, state.ties - 1, state.ties + 1)
            gain = moves.gain(dyad, verdict).astype(gained.dtype)
            return toggle, state.full | full, ties, gained + gain

        return lax.cond(verdict.accepted, move, stay)

    pending, full, ties, gained = lax.cond(movable, consider, stay)
    return State(graph.table, ties, i, full), pending, gained


def run(
    state: State,
    moves: Moves,
    layout: Layout,
    eta: Array,
    noise: Array,
    n_draws: Any,
    interval: Any,
    room: int,
) -> tuple[State, Array]:
    """Make `n_draws * interval` moves, one for each row of `WORDS` random words in `noise`.

    Also returns what each interval added to the statistics, in the first rows of `room`.
    """

    def loop(
        n_draws: Any, state: State, moves: Moves, eta: Array, noise: Array, interval: Any
    ) -> Any:
        def step(t: Array, carry: Any) -> Any:
            return _step(moves, layout, eta, [at(noise, t, k) for k in range(WORDS)], carry)

        def draw(k: Array, carry: Any) -> Any:
            state, pending, gains = carry
            start = (state, pending, jnp.zeros_like(eta))
            state, pending, gained = lax.fori_loop(k * interval, (k + 1) * interval, step, start)
            return state, pending, _put(gains, gained, k)

        start = (state, _Pending.none(layout), jnp.zeros((room, len(eta)), eta.dtype))
        state, pending, gains = lax.fori_loop(np.int32(0), n_draws, draw, start)
        return state._replace(table=pending.applied(state.table)), gains

    return as_one_kernel(loop, n_draws, state, moves, eta, noise, interval)


run_in_place = jax.jit(
    run, static_argnames="room", donate_argnames="state", compiler_options=_IN_ORDER
)


@partial(jax.jit, donate_argnames="table", compiler_options=_IN_ORDER)
def visit(
    table: Array, changes: Changes, layout: Layout, dyads: Array, count: Any, toggling: Any
) -> tuple[Array, Array]:
    """The terms' change statistics at the first `count` dyads, each toggled in turn if asked."""

    def loop(count: Any, table: Array, changes: Changes, dyads: Array, toggling: Any) -> Any:
        def step(t: Array, carry: Any) -> Any:
            table, pending, found = carry
            graph = Looped(pending.applied(table), layout)
            _, dependent = changes.dependent(graph, at(dyads, t, 0), at(dyads, t, 1))
            pending = lax.cond(toggling, lambda: _Pending.toggle(graph)[0], pending.done)
            return graph.table, pending, _put(found, dependent, t)

        start = (table, _Pending.none(layout), jnp.zeros((len(dyads), sum(changes.widths))))
        table, pending, found = lax.fori_loop(np.int32(0), count, step, start)
        return pending.applied(table), found

    return as_one_kernel(loop, count, table, changes, dyads, toggling)
