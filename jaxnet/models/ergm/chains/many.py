"""The driver for an accelerator: many moves a round, in each of many chains.

Every proposal starts from a random node and claims each node whose row it read. It goes on to its
accept step only if no other proposal claims either end of its dyad. A toggle then changes no row
that another proposal read, and its reverse claims the same nodes, so the same proposals survive in
the reverse round and detailed balance holds.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxnet.dyads.devices import SPLIT, WHOLE
from jaxnet.models.ergm.chains.births import TICKETS, below
from jaxnet.models.ergm.chains.moves import NOISE_WORDS, Moves
from jaxnet.models.ergm.chains.serial import State
from jaxnet.models.ergm.neighbourhood import Vectorised
from jaxnet.models.ergm.store import Layout


def moves_per_round(n_nodes: int, n_edges: int) -> int:
    """A power of two at which about half of the proposals survive."""
    fitting = n_nodes / (4 + 4 * n_edges / n_nodes)
    return max(2, 1 << round(np.log2(max(fitting, 1))))


def _survivors(ends: Array, claims: Array, n_nodes: int) -> Array:
    """Which proposals are the sole claimants of both ends of their dyad."""
    own = lax.iota(jnp.int32, len(claims))[:, None]
    claims = jnp.where(claims < 0, n_nodes, claims)
    # The first claimant of a node, and minus the last, in one pass.
    claimants = jnp.stack([own, -own], axis=-1)
    extremes = jnp.full((n_nodes, 2), len(claims), jnp.int32)
    extremes = extremes.at[claims].min(claimants, mode="drop")
    return (extremes[ends] == claimants).all(axis=(1, 2))


def _round(
    moves: Moves, layout: Layout, eta: Array, state: State, key: Array, per_round: int
) -> tuple[State, Array]:
    noise = jax.random.bits(key, (per_round + 1, NOISE_WORDS + 1), jnp.uint32)
    # A hub is read by so many proposals that it would never be free. So one round in four makes
    # fewer of them, by a random power of two.
    halvings = below(noise[-1, 0], per_round.bit_length())
    active = per_round >> jnp.where(noise[-1, 1] & 3 == 0, halvings, 0)

    def one(words: Array, is_active: Array) -> Any:
        graph = Vectorised(state.table, layout)
        i = below(words[-1], moves.n_nodes)
        dyad, movable = moves.propose(graph, i, words)
        to_propose = len(graph.claims())
        tickets = moves.births.tickets + TICKETS * graph.stubs(i)
        verdict = moves.judge(graph, i, dyad, eta, words, (tickets, TICKETS))
        claims = graph.claims()
        was_read = is_active & (movable | (np.arange(len(claims)) < to_propose))
        return (
            jnp.stack(dyad),
            jnp.where(was_read, claims, -1),
            is_active & movable & verdict.accepted,
            moves.gain(dyad, verdict).astype(eta.dtype),
            *graph.toggle(),
        )

    is_active = lax.iota(jnp.int32, per_round) < active
    ends, claims, accepted, gains, writes, full = jax.vmap(one)(noise[:-1], is_active)
    accepted &= _survivors(ends, claims, layout.n_nodes)
    rows = jnp.where((accepted & ~full)[:, None], writes.rows, layout.n_rows)
    gains = jnp.where(accepted[:, None], gains, 0)
    gained = gains.sum(0)
    return State(
        state.table.at[rows, writes.columns].set(writes.values, mode="drop"),
        state.ties + gained[0].astype(jnp.int32),
        state.cursor,
        state.full | (accepted & full).any(),
    ), gained


def run(
    state: State,
    moves: Moves,
    layout: Layout,
    eta: Array,
    key: Array,
    n_draws: Any,
    rounds: Any,
    room: int,
    per_round: int,
) -> tuple[State, Array]:
    """Make `n_draws * rounds` rounds of one chain.

    Also returns what each draw's rounds added to the statistics, in the first rows of `room`.
    """

    def step(t: Array, carry: Any) -> Any:
        state, gains = carry
        state, gained = _round(moves, layout, eta, state, jax.random.fold_in(key, t), per_round)
        return state, gains.at[t // rounds].add(gained)

    gains = jnp.zeros((room, len(eta)), eta.dtype)
    return lax.fori_loop(np.int32(0), n_draws * rounds, step, (state, gains))


@partial(jax.jit, static_argnames=("room", "per_round", "mesh"))
def run_chains(
    states: State,
    moves: Moves,
    layout: Layout,
    etas: Array,
    seed: Array,
    n_draws: Any,
    rounds: Any,
    room: int,
    per_round: int,
    mesh: Any = None,
) -> tuple[State, Array]:
    """`run` for a leading axis of chains, each with its own parameters and key."""

    def one(state: State, eta: Array, key: Array, shared: Any) -> tuple[State, Array]:
        moves, n_draws, rounds = shared
        return run(state, moves, layout, eta, key, n_draws, rounds, room, per_round)

    chains = jax.vmap(one, in_axes=(0, 0, 0, None))
    if mesh is not None:
        specs: Any = {"in_specs": (SPLIT, SPLIT, SPLIT, WHOLE), "out_specs": SPLIT}
        chains = jax.shard_map(chains, mesh=mesh, check_vma=False, **specs)
    keys = jax.random.split(jax.random.wrap_key_data(seed, impl="threefry2x32"), len(etas))
    return chains(states, etas, keys, (moves, n_draws, rounds))
