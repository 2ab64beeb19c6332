"""A user's own function of two nodes as a term."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import equinox as eqx
import jax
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

    `a["age"]` is an array, so write the function elementwise, with operators and `jax.numpy`. A
    text attribute can be compared, with `==` and `!=`, to the other node's or to a label.
    """

    name: str
    function: Callable[[Any, Any], Any]

    def build(self, context: Context) -> Term:
        i, j = np.random.default_rng(0).integers(context.net.n_nodes, size=(2, 4096))
        i, j = i[i != j], j[i != j]
        columns = _Recorder(context)
        try:
            # Tracing finds the attributes that it reads, and that JAX can compile it.
            jax.eval_shape(lambda *ends: columns.trace(self.function, *ends), i, j)
            kernel = _Function(self.function, dict(columns), np.array([0.0, 1.0]))
            with jax.enable_x64():
                forward, backward = (
                    np.broadcast_to(np.asarray(kernel.entries(*ends)[0].value, float), i.shape)
                    for ends in [(i, j), (j, i)]
                )
        except JaxnetError:
            raise
        except Exception as error:
            raise context.error(
                f"the function failed on arrays ({type(error).__name__}: "
                f"{str(error).splitlines()[0]}). Write it elementwise, with jax.numpy."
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
        kernel = replace(kernel, standard=np.array([mean, sd]))
        return Term([self.name], kernel, sd, mean, symmetric=not context.net.directed)


class _Labels(eqx.Module):
    """A text attribute: codes into `levels`."""

    codes: Array
    levels: tuple[Any, ...] = eqx.field(static=True)

    def __getitem__(self, rows: Array) -> "_Labels":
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
            self.codes
            == jax.numpy.asarray(pd.Index(self.levels).get_indexer(other.levels))[other.codes]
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
            self[name] = padded(numeric(self.context.net, name, self.context.text))
        else:
            codes, levels = values.factorize()
            self[name] = _Labels(padded(codes.astype(np.int32)), tuple(levels))
        return self[name]

    def trace(self, function: Callable[[Any, Any], Any], i: Array, j: Array) -> Any:
        def read(name: str) -> Any:
            return jax.tree.map(jax.numpy.asarray, self[name])

        return function(_Node(read, i), _Node(read, j))


class _Function(Kernel):
    function: Callable[[Any, Any], Any] = eqx.field(static=True)
    columns: dict[str, Any]
    standard: Array

    def entries(self, i: Array, j: Array) -> list[Entry]:
        value = self.function(*(_Node(self.columns.__getitem__, end) for end in (i, j)))
        # A node is never paired with itself, so the function need not be finite there.
        return [Entry(0, jax.numpy.where(i == j, 0, (value - self.standard[0]) / self.standard[1]))]

    def node_values(self) -> list[np.ndarray]:
        return jax.tree.leaves(self.columns)
