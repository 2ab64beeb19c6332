"""One Metropolis-Hastings move, made from a given node. Both drivers use it.

A node i with d ties holds `birth_tickets + TICKETS * d` tickets and draws one. A birth ticket
proposes a tie to a node drawn by `Births`. A ticket of one of its ties proposes to toggle that tie,
its reverse, or the dyad between i and a neighbour of the other end, which closes or opens a triad.
The Hastings ratio is that of the whole mixture.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array, lax

from jaxnet.models.ergm.chains.births import TICKETS, Births, below
from jaxnet.models.ergm.changes import Changes
from jaxnet.models.ergm.constraints import Unobserved
from jaxnet.models.ergm.neighbourhood import Neighbourhood, at

NOISE_WORDS = 4


def tickets_of_a_tie(directed: bool) -> tuple[int, int, int]:
    """How many propose its death, its reverse, and a triad."""
    return (6, 2, 8) if directed else (8, 0, 8)


class Dyad(NamedTuple):
    tail: Array
    head: Array


class Verdict(NamedTuple):
    accepted: Array
    was_tied: Array
    dependent: Array  # The dependent terms' change statistics.


class Moves(eqx.Module):
    """The moves of one model's chain. With `only`, they leave every observed dyad as it is."""

    changes: Changes
    births: Births
    n_nodes: Any
    most_degrees: Any = None  # The bounds on out-degree and in-degree.
    only: Unobserved | None = None
    is_second: Any = None  # Each node's mode, in a bipartite network.

    def propose(self, graph: Neighbourhood, i: Array, noise: Any) -> tuple[Dyad, Array]:
        """A dyad with i at one end, and whether it may be toggled."""
        deaths, reverses, _ = tickets_of_a_tie(graph.directed)
        stubs = graph.stubs(i)
        ticket = below(noise[0], self.births.tickets + TICKETS * stubs)
        slot, kind = lax.div(ticket, jnp.int32(TICKETS)), ticket & (TICKETS - 1)
        is_birth = slot >= stubs
        is_triad = ~is_birth & (kind >= deaths + reverses)
        neighbour, outgoing = graph.stub(i, slot)

        pivot = lax.select(is_triad, neighbour, i)
        choices = _onward_choices(graph, pivot)
        onward, _ = graph.stub(pivot, below(noise[2], jnp.maximum(choices, 1)))
        if not graph.directed:
            # The draw left out the pivot's last neighbour, which now stands in for i.
            onward = lax.select(onward == i, graph.stub(pivot, choices)[0], onward)

        born = self.births.draw(i, self.changes.network(i), noise[1], noise[2])
        j = lax.select(is_birth, born, lax.select(is_triad, onward, neighbour))
        dyad = Dyad(i, j)
        if graph.directed:
            coin = noise[1] & 1 == 1
            from_i = lax.select(is_birth | is_triad, coin, outgoing ^ (kind >= deaths))
            dyad = Dyad(lax.select(from_i, i, j), lax.select(from_i, j, i))
        is_dyad = self.is_dyad(i, j)
        return dyad, is_dyad if self.only is None else is_dyad & self.only.holds(*dyad)

    def is_dyad(self, i: Array, j: Array) -> Array:
        return i != j if self.is_second is None else at(self.is_second, i) != at(self.is_second, j)

    def judge(
        self, graph: Neighbourhood, i: Array, dyad: Dyad, eta: Array, noise: Any, tickets: Any
    ) -> Verdict:
        """Accept or reject the toggle under the natural parameters `eta`.

        `tickets` is the size of the lottery that the proposal came from, and how much a tie adds.
        """
        tied, dependent = self.changes.dependent(graph, *dyad)
        odds = jnp.exp(self.changes.log_odds(eta, *dyad, dependent))
        total, for_a_tie = tickets
        untied = total.astype(eta.dtype) - for_a_tie * tied.astype(eta.dtype)
        odds *= self.hastings_ratio(graph, i, dyad) * untied / (untied + for_a_tie)
        odds = jnp.where(self.has_room(graph, *dyad), odds, 0)
        uniform = (noise[3].astype(eta.dtype) + 0.5) * 2.0**-32
        return Verdict(lax.select(tied, uniform * odds < 1, uniform < odds), tied, dependent)

    def has_room(self, graph: Neighbourhood, i: Array, j: Array) -> Any:
        """Whether the bounds on degree allow a tie from i to j."""
        if self.most_degrees is None:
            return True
        sends, receives = graph.degree(i), graph.degree(j, "in")
        return (sends < self.most_degrees[0]) & (receives < self.most_degrees[1])

    def hastings_ratio(self, graph: Neighbourhood, i: Array, dyad: Dyad) -> Array:
        """The tickets with which i proposes the dyad when it is tied, over those when it is not."""
        deaths, reverses, triads = tickets_of_a_tie(graph.directed)
        j = dyad.tail + dyad.head - i
        born = self.births.expected_tickets(i, j, self.changes.network(i))

        def through(k: Array) -> Array:
            return 1 / _onward_choices(graph, k).astype(born.dtype)

        if not graph.directed:
            return 1 + deaths / (born + triads * graph.sum_over_shared(i, j, through))
        paths = sum(
            graph.sum_over_shared(i, j, through, (first, second))
            for first in ("out", "in")
            for second in ("out", "in")
        )
        reverse = graph.tie(dyad.head, dyad.tail).astype(born.dtype)
        return 1 + deaths / ((born + triads * paths) / 2 + reverses * reverse)

    def gain(self, dyad: Dyad, verdict: Verdict) -> Array:
        """What the toggle adds to the statistics."""
        change = self.changes.vector(*dyad, verdict.dependent)
        return lax.select(verdict.was_tied, -change, change)


def _onward_choices(graph: Neighbourhood, pivot: Array) -> Array:
    """Among how many of the pivot's ties a triadic move chooses."""
    return graph.stubs(pivot) - (0 if graph.directed else 1)
