"""The functional core of an ERGM."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxnet.dyads import runtime
from jaxnet.errors import InputError, ModelError, some
from jaxnet.models.ergm import store
from jaxnet.models.ergm.chains import many, serial
from jaxnet.models.ergm.chains.moves import Moves
from jaxnet.models.ergm.chains.sampling import sweep
from jaxnet.models.ergm.chains.serial import State
from jaxnet.models.ergm.fitting.problem import Problem
from jaxnet.models.ergm.neighbourhood import Vectorised
from jaxnet.models.ergm.parameters import Parameters, Subspace
from jaxnet.results.arguments import in_order

Params = dict[str, Array]

MOST_NODES_FOR_A_SOFT_LIKELIHOOD = 256
_MOST_NODES_WITH_FULL_ROWS = 512
_BLOCK = 4_096
_STATIC = {"static": True}


class Draw(NamedTuple):
    """A simulated network. If a node outgrew its row, `overflowed` is set and `statistics` is NaN.

    Row v of `neighbours` lists the nodes that v sends ties to, padded with -1.
    """

    statistics: Array
    neighbours: Array
    overflowed: Array

    def adjacency(self) -> Array:
        """The dense (..., n, n) matrix."""

        def row(neighbours: Array) -> Array:
            n = self.neighbours.shape[-2]
            return jnp.zeros(n).at[jnp.where(neighbours < 0, n, neighbours)].set(1, mode="drop")

        return jnp.vectorize(row, signature="(w)->(n)")(self.neighbours)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class BoundERGM:
    """An ERGM on one network: a pytree whose methods are pure functions.

    `params` is a dict with the standardised coefficients, offsets left out, under "free".
    """

    moves: Moves
    parameters: Parameters
    space: Subspace
    inverse_basis: Any
    start: Any
    rows: tuple[Any, Any, Any]  # The pseudo-likelihood's design, signs and weights.
    observed: Any
    table: Any
    layout: store.Layout
    names: tuple[str, ...] = field(metadata=_STATIC)
    n_edges: int = field(metadata=_STATIC)
    default_steps: int = field(metadata=_STATIC)
    driver: str = field(metadata=_STATIC)

    @classmethod
    def of(cls, problem: Problem) -> BoundERGM:
        spec, rows, net = problem.spec, problem.rows, problem.spec.net
        start = problem.independent.coef if net.n_edges else problem.space.origin
        n, longest = net.n_nodes, store.longest_row(net.edge_index, net.n_nodes, net.directed)
        room = n if n <= _MOST_NODES_WITH_FULL_ROWS else max(4 * longest, 64)
        layout = store.layout_for(n, net.directed, room)
        x, tied, _, is_open = (part[rows.kind] for part in rows.kinds)
        x = x if isinstance(x, np.ndarray) else x.toarray()
        driver = problem.driver
        return cls(
            spec.moves(spec.parameters.natural(start)),
            spec.parameters,
            problem.space,
            np.linalg.pinv(problem.space.basis),
            problem.space.free(start),
            (x, np.where(tied, 1.0, -1.0), rows.weight * is_open),
            problem.observed,
            store.pack(net.edge_index, layout),
            layout,
            tuple(spec.names),
            net.n_edges,
            int(max(100 * sweep(net, max(net.n_edges, n)), 4_096)),
            ("serial" if runtime.on_cpu() else "many") if driver == "auto" else driver,
        )

    def __repr__(self) -> str:
        return f"<ERGM on {self.layout.n_nodes:,} nodes: {some(self.names, 12)}>"

    def init(self, key: Array) -> Params:
        """The fit of the dyad-independent terms alone, with a little noise."""
        return {"free": jnp.asarray(self.start) + 0.05 * jax.random.normal(key, self.start.shape)}

    def from_coef(self, coef: Any) -> Params:
        """From finite coefficients on the user's scale, by name or in the order of `names`."""
        coef = jnp.asarray(in_order(coef, list(self.names)), float)
        moved = jnp.where(self.space.basis.any(axis=1), coef - self.space.origin, 0)
        if not isinstance(moved, jax.core.Tracer) and not np.isfinite(moved).all():
            raise ModelError(
                "Coefficients must be finite. For a fit on the boundary, use fit.params."
            )
        return {"free": (self.inverse_basis * moved).sum(axis=1)}

    def to_coef(self, params: Params) -> Array:
        """The coefficients on the user's scale, in the order of `names`."""
        free = params.get("free") if isinstance(params, dict) else None
        if free is None or np.shape(free) != self.start.shape:
            raise ModelError("params must be as init and from_coef give it.")
        return self.space.origin + (self.space.basis * jnp.asarray(free)).sum(axis=1)

    def log_prob(self, params: Params, i: Any, j: Any) -> Array:
        """log p(i → j | the rest of the network), for row positions that broadcast together."""
        eta = self._natural(params)
        moves, table = runtime.cast(self.moves, eta.dtype), jnp.asarray(self.table)

        def one(i: Array, j: Array) -> Array:
            graph = Vectorised(table, self.layout)
            log_odds = moves.changes.log_odds(eta, i, j, moves.changes.dependent(graph, i, j)[1])
            is_open = moves.is_dyad(i, j) & moves.has_room(graph, i, j)
            return jnp.where(is_open, jax.nn.log_sigmoid(log_odds), -jnp.inf)

        return jnp.vectorize(one)(jnp.asarray(i, jnp.int32), jnp.asarray(j, jnp.int32))

    def log_likelihood(
        self,
        params: Params,
        key: Array | None = None,
        *,
        adjacency: Any = None,
        batch_size: int = 16_384,
    ) -> Array:
        """The log-pseudo-likelihood, or with `key` an unbiased estimate from a minibatch.

        `adjacency` is a dense (..., n, n) matrix, perhaps soft, that replaces the network's ties.
        """
        eta = self._natural(params)
        if adjacency is not None:
            if key is not None or self.layout.n_nodes > MOST_NODES_FOR_A_SOFT_LIKELIHOOD:
                raise InputError(
                    f"adjacency= takes no key, and up to {MOST_NODES_FOR_A_SOFT_LIKELIHOOD} nodes: "
                    "it recomputes the statistics for every dyad."
                )
            of_matrix = jnp.vectorize(lambda a: self._dense(eta, a), signature="(n,n)->()")
            return of_matrix(self._matrix(adjacency))
        x, signs, weights = runtime.cast(self.rows, eta.dtype)
        if key is not None:
            # Ties, and rows that stand for many dyads, are few but carry most of the sum.
            chances = (
                weights / weights.sum() + (signs > 0) / max(self.n_edges, 1) + 1 / len(x)
            ) / 3
            chances /= chances.sum()
            drawn = jax.random.choice(key, len(x), (batch_size,), p=chances)
            x, signs, weights = x[drawn], signs[drawn], (weights / chances)[drawn] / batch_size
        return jnp.sum(weights * jax.nn.log_sigmoid(signs * (x * eta).sum(axis=1)))

    def statistics(self, adjacency: Any = None, params: Params | None = None) -> Array:
        """The statistics of the network, or of dense (..., n, n) matrices, perhaps soft.

        They are the derivatives of the log-weight in the coefficients, so a model with an estimated
        decay needs `params`.
        """
        if params is None and self.parameters.decays:
            raise ModelError("A term has an estimated decay, so statistics needs params.")
        coef = jnp.asarray(self.space.origin) if params is None else self.to_coef(params)
        if adjacency is None:
            return self._on_users_scale(self.observed, coef)
        columns = jnp.vectorize(self._columns, signature="(n,n)->(k)")(self._matrix(adjacency))
        return self._on_users_scale(columns, coef)

    def sample(self, key: Array, params: Params, steps: int | None = None) -> Draw:
        """The network after `steps` proposals from the observed one. It has no gradient."""
        coef = lax.stop_gradient(self.to_coef(params))
        eta = self.parameters.natural(coef).astype(jnp.float32)
        steps = self.default_steps if steps is None else steps
        state = State(
            jnp.asarray(self.table), jnp.int32(self.n_edges), jnp.int32(0), jnp.bool(False)
        )
        moves = runtime.cast(self.moves, jnp.float32)
        if self.driver == "serial":
            state, gained = _serial(state, moves, self.layout, eta, key, steps)
        else:
            size = many.moves_per_round(self.layout.n_nodes, self.n_edges)
            rounds = np.int32(-(-steps // size))
            state, gains = many.run(
                state, moves, self.layout, eta, key, np.int32(1), rounds, 1, size
            )
            gained = gains[0]
        statistics = self._on_users_scale(self.observed + gained, coef)
        neighbours = state.table[: self.layout.n_nodes, 1 : 1 + self.layout.width]
        return Draw(jnp.where(state.full, jnp.nan, statistics), neighbours, state.full)

    def _natural(self, params: Params) -> Array:
        return self.parameters.natural(self.to_coef(params))

    def _on_users_scale(self, columns: Any, coef: Array) -> Array:
        slopes = jax.jacfwd(self.parameters.natural)(coef)
        return jnp.matmul(columns, slopes, precision="highest")

    def _matrix(self, adjacency: Any) -> Array:
        n = self.layout.n_nodes
        if hasattr(adjacency, "tocsr") or np.shape(adjacency)[-2:] != (n, n):
            raise InputError(f"adjacency takes a dense {n} × {n} matrix.")
        matrix = jnp.where(np.eye(n, dtype=bool), 0, jnp.asarray(adjacency, float))
        return matrix if self.layout.directed else (matrix + matrix.mT) / 2

    def _columns(self, matrix: Array) -> Array:
        changes, directed = runtime.cast(self.moves.changes, matrix.dtype), self.layout.directed
        i, j = jnp.indices(matrix.shape, sparse=True)

        def log_weight(eta: Array) -> Array:
            return jnp.sum(matrix * changes.design.predictor(eta, i, j)) / (2 - directed)

        covariates = jax.grad(log_weight)(jnp.zeros(changes.design.width, matrix.dtype))
        return jnp.concatenate([covariates, changes.of_matrix(matrix, directed)])

    def _dense(self, eta: Array, matrix: Array) -> Array:
        changes, directed = runtime.cast(self.moves.changes, eta.dtype), self.layout.directed
        if self.moves.most_degrees is not None:
            raise ModelError("With a bound on degree, the likelihood takes no adjacency=.")

        @jax.checkpoint
        def one(dyad: Array) -> Array:
            i, j = dyad
            parts = [term.difference(matrix, directed, i, j) for term in changes.terms]
            log_odds = changes.log_odds(eta, i, j, jnp.concatenate([jnp.zeros(0), *parts]))
            return self.moves.is_dyad(i, j) * (matrix[i, j] * log_odds - jax.nn.softplus(log_odds))

        n = len(matrix)
        dyads = np.argwhere(~np.eye(n, dtype=bool) if directed else np.tri(n, k=-1).T)
        return lax.map(one, dyads.astype(np.int32), batch_size=max(2**18 // n**2, 1)).sum()


def _serial(
    state: State, moves: Moves, layout: store.Layout, eta: Array, key: Array, steps: int
) -> tuple[State, Array]:
    # A serial chain gains nothing from vectorising, so under vmap the chains take turns.
    @sequential_vmap
    def chain(state: State, moves: Moves, eta: Array, key: Array) -> tuple[State, Array]:
        def block(k: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            noise = jax.random.bits(jax.random.fold_in(key, k), (_BLOCK, serial.WORDS), jnp.uint32)
            count = jnp.minimum(steps - k * _BLOCK, _BLOCK)
            state, gains = serial.run(carry[0], moves, layout, eta, noise, np.int32(1), count, 1)
            return state, carry[1] + gains[0]

        blocks = np.int32(-(-steps // _BLOCK))
        return lax.fori_loop(np.int32(0), blocks, block, (state, jnp.zeros_like(eta)))

    return chain(state, moves, eta, key)
