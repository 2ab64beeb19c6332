"""A user's own function of two nodes as a term."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxnet.errors import JaxnetError, ModelError, alternatives, some
from jaxnet.network.attributes import complete, numeric
from jaxnet.network.padding import padded
from jaxnet.terms.kernels import Array, Entry, Kernel
from jaxnet.terms.term import Context, Term, mean_and_sd


@dataclass(frozen=True)
class PairTerm:
    """A covariate that `function(a, b)` computes from the attributes of sender and receiver.

    It sees one dyad, as JAX scalars such as `a["age"]`, so write it with operators and `jax.numpy`.
    A text attribute can be compared, with `==` and `!=`, to the other node's or to a label.
    """

    name: str
    function: Callable[[Any, Any], Any]

    def build(self, context: Context) -> Term:
        columns = _Recorder(context)
        try:
            # Tracing finds the attributes that it reads, and that JAX can compile it.
            jax.eval_shape(lambda *ends: _apply(self.function, columns, *ends), 0, 1)
            i, j = _probes(context.net.n_nodes, columns)

            def values(i: Array, j: Array, wide: bool) -> np.ndarray:
                with jax.enable_x64(wide):
                    return np.asarray(_apply(self.function, columns, i, j), float)

            forward, backward, rounded = values(i, j, True), values(j, i, True), values(i, j, False)
        except JaxnetError:
            raise
        except Exception as error:
            raise context.error(
                f"the function failed under JAX ({type(error).__name__}: "
                f"{str(error).splitlines()[0]}). Return one number, using jax.numpy."
            ) from error
        ids = context.net.nodes.index
        if (bad := ~np.isfinite(forward)).any():
            raise context.error(f"not finite for the nodes {some(ids[[i[bad][0], j[bad][0]]])}.")
        mean, sd = mean_and_sd(forward)
        bad = np.abs(forward - backward) > 1e-6 * sd
        if bad.any() and not context.net.directed:
            raise context.error(
                "the network is undirected, but the function changes when the nodes "
                f"{some(ids[[i[bad][0], j[bad][0]]])} swap places. Make it symmetric."
            )
        if np.isin(forward, (0, 1)).all():
            mean, sd = 0.0, 1.0
        fragile = (
            not np.mean((rounded - forward) ** 2) < 1e-4 * np.mean((forward - mean) ** 2) + 1e-30
        )
        kernel = _Function(self.function, dict(columns), np.array([mean, sd]), fragile)
        return Term([self.name], kernel, sd, mean, symmetric=not context.net.directed)


def _probes(n: int, columns: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Random dyads, and those of nodes whose values are next to each other."""
    dyads = [np.random.default_rng(0).integers(n, size=(2, 4096))]
    for column in columns.values():
        order = np.lexsort([values[:n] for values in jax.tree.leaves(column)][::-1])
        dyads.append(np.stack([order[:-1], order[1:]])[:, :: 1 + n // 1024])
    i, j = np.concatenate(dyads, axis=1)
    return i[i != j], j[i != j]


class _Numbers(eqx.Module):
    """A numeric attribute as three float32 parts, which add up to it exactly.

    Sums in float32 then still give the function whole ids and timestamps, if float64 is enabled.
    """

    parts: tuple[Array, ...]

    @classmethod
    def of(cls, values: np.ndarray) -> _Numbers:
        parts = []
        for _ in range(3):
            parts.append(values.astype(np.float32))
            values = values - parts[-1]
        return cls(tuple(map(padded, parts)))

    def __getitem__(self, rows: Array) -> Array:
        return sum(part[rows].astype(float) for part in self.parts)


class _Labels(eqx.Module):
    """A text attribute: codes into `levels`."""

    codes: Array
    levels: tuple[Any, ...] = eqx.field(static=True)

    def __getitem__(self, rows: Array) -> _Labels:
        return _Labels(self.codes[rows], self.levels)

    def __eq__(self, other: Any) -> Array:
        if not isinstance(other, _Labels):
            if other not in self.levels:
                raise ModelError(
                    f"No node has the label {other!r}. {alternatives(other, self.levels)}"
                )
            return self.codes == self.levels.index(other)
        if other.levels == self.levels:
            return self.codes == other.codes
        return (
            self.codes == jnp.asarray(pd.Index(self.levels).get_indexer(other.levels))[other.codes]
        )

    def __ne__(self, other: Any) -> Array:
        return ~(self == other)


class _Node:
    def __init__(self, read: Callable[[str], Any], rows: Array) -> None:
        self._read, self._rows = read, rows

    def __getitem__(self, name: str) -> Any:
        return self._read(name)[self._rows]

    __getattr__ = __getitem__


class _Recorder(dict[str, Any]):
    """The columns that a function reads, fetched and checked as it asks for them."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def __missing__(self, name: str) -> Any:
        values = complete(self.context.net, name, self.context.text)
        if pd.api.types.is_numeric_dtype(values):
            self[name] = _Numbers.of(numeric(self.context.net, name, self.context.text))
        else:
            codes, levels = values.factorize()
            self[name] = _Labels(padded(codes.astype(np.int32)), tuple(levels))
        return self[name]


def _apply(
    function: Callable[[Any, Any], Any], columns: dict[str, Any], i: Array, j: Array
) -> Array:
    def read(name: str) -> Any:
        return jax.tree.map(jnp.asarray, columns[name])

    def one(i: Array, j: Array) -> Array:
        return jnp.asarray(function(_Node(read, i), _Node(read, j)), float).reshape(())

    return jnp.vectorize(one)(i, j)


class _Function(Kernel):
    function: Callable[[Any, Any], Any] = eqx.field(static=True)
    columns: dict[str, Any]
    standard: Array
    needs_float64: bool = eqx.field(static=True)

    def entries(self, i: Array, j: Array) -> list[Entry]:
        if self.needs_float64 and jnp.result_type(float) != np.float64:
            raise ModelError(
                f"A term gives other values in float32, since {some(self.columns.keys())} "
                "has too many digits. Work under jax.enable_x64(), or convert codes to text."
            )
        value = _apply(self.function, self.columns, i, j)
        # A node is never paired with itself, so the function need not be finite there.
        return [Entry(0, jnp.where(i == j, 0, (value - self.standard[0]) / self.standard[1]))]

    def node_values(self) -> list[np.ndarray]:
        return jax.tree.leaves(self.columns)
