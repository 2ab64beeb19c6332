"""A user's own dyad-dependent term."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.errors import ModelError
from jaxnet.models.ergm.neighbourhood import Neighbourhood, Vectorised
from jaxnet.models.ergm.store import layout_for, pack
from jaxnet.models.ergm.terms.base import Term
from jaxnet.models.ergm.terms.catalogue import Built
from jaxnet.terms.term import Context

_TRIAL_NODES = 9
_MOST_DENSE_NODES = 5_000


@dataclass(frozen=True)
class NetworkTerm:
    """One statistic of a network's structure, for an ERGM's formula.

    `statistic(adjacency)` defines it on a dense matrix. `change(graph, i, j)` gives what it gains
    when the tie from i to j is added, and reads the network only through `graph`'s `tie`, `degree`,
    `shared`, `sum_over_neighbours` and `sum_over_shared`. The two are checked against each other.
    """

    name: str
    statistic: Callable[[Array], Array]
    change: Callable[[Neighbourhood, Array, Array], Array]

    def build(self, context: Context) -> Built:
        term = _Custom(self.statistic, self.change)
        try:
            expected, found = _trial(term, context.net.directed)
        except Exception as error:
            first_line = str(error).partition("\n")[0]
            raise context.error(
                f"its functions failed ({type(error).__name__}: {first_line}). "
                "Each must return one number, and use jax.numpy in place of `if` and loops."
            ) from error
        worst = np.argmax(np.nan_to_num(np.abs(expected - found), nan=np.inf))
        if not np.isclose(found[worst], expected[worst], atol=1e-4 * (1 + np.abs(expected).max())):
            raise context.error(
                f"on a trial network, adding a tie raised `statistic` by {expected[worst]:.6g}, "
                f"but `change` gave {found[worst]:.6g}. Make them agree."
            )
        return Built([self.name], term, is_count=False)


class _Custom(Term):
    of_matrix: Callable[..., Array] = eqx.field(static=True)
    of_toggle: Callable[..., Array] = eqx.field(static=True)

    def statistic(self, adjacency: Array, directed: bool) -> Array:
        return self.of_matrix(adjacency)

    def change(self, graph: Neighbourhood, i: Array, j: Array) -> Array:
        return self.of_toggle(graph, i, j)

    def when_empty(self, n_nodes: int, directed: bool) -> Any:
        if n_nodes > _MOST_DENSE_NODES and self.when_empty(_TRIAL_NODES, directed):
            raise ModelError(
                f"Past {_MOST_DENSE_NODES:,} nodes, your own term must be 0 for a network with no "
                "ties. Subtract that constant from it."
            )
        size = n_nodes if n_nodes <= _MOST_DENSE_NODES else _TRIAL_NODES
        return float(self.of_matrix(jnp.zeros((size, size))))

    @property
    def reach(self) -> None:
        return None


def _trial(term: Term, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each dyad's change statistic in a random network: by the definition, and by `change`."""
    n = _TRIAL_NODES
    dyads = np.argwhere(~np.eye(n, dtype=bool) if directed else np.tri(n, k=-1).T).astype(np.int32)
    ties = dyads[np.random.default_rng(0).random(len(dyads)) < 0.4]
    layout, matrix = layout_for(n, directed, n), np.zeros((n, n))
    matrix[tuple(ties.T)] = 1

    def both(i: Array, j: Array) -> tuple[Array, Array]:
        graph = Vectorised(jnp.asarray(pack(ties, layout)), layout)
        graph.focus(i, j, jnp.int32(n))
        full = jnp.asarray(matrix if directed else matrix + matrix.T)
        by_definition = term.difference(full, directed, i, j)
        return by_definition.reshape(()), jnp.asarray(term.change(graph, i, j), float).reshape(())

    return jax.device_get(jax.jit(jax.vmap(both))(*dyads.T))
