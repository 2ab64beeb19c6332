"""A term built for one network, and what building it may ask of that network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, ModelError, alternatives, some
from jaxnet.limits import MOST_STATISTICS
from jaxnet.network.attributes import MissingValueError, complete, label, numeric
from jaxnet.network.levels import sorted_levels
from jaxnet.network.network import Network
from jaxnet.terms.kernels import Kernel
from jaxnet.terms.parser import AsIs, Call, vector


@dataclass(frozen=True, eq=False)
class Term:
    """The statistic under each of `names` is `scale` × the kernel's value + `shift`.

    Kernels are standardised, so that neither float32 nor an optimiser meets the user's units.
    """

    names: list[str]
    kernel: Kernel
    scale: float = 1.0
    shift: float = 0.0
    symmetric: bool = True
    kind_of: Callable[[int, int], str] | None = None  # Names a dyad's kind, for categorical terms.


@dataclass(frozen=True)
class Context:
    """A term's view of the network. Only the first `known` nodes, if given, define levels."""

    net: Network
    text: str
    known: int | None = None

    def error(self, problem: str) -> ModelError:
        return ModelError(f"{self.text}: {problem}")

    def require_directed(self, instead: str) -> None:
        if not self.net.directed:
            raise self.error(f"the network is undirected. Use {instead}.")

    def mode(self, number: int) -> np.ndarray:
        """Whether each node is in the first (1) or the second (2) mode."""
        if self.net.is_second is None:
            raise self.error(
                "this needs every node's mode. Make the network with net.bipartite (--bipartite)."
                if self.known is None
                else "new nodes have no mode. Fit with them included, and their dyads missing."
            )
        return self.net.is_second == (number == 2)

    @contextmanager
    def among(self, chosen: np.ndarray) -> Iterator[Context]:
        """A view of one mode's attributes, which the other may lack."""
        net = Network(self.net.nodes[chosen], self.net.edge_index[:0], False)
        try:
            yield Context(net, self.text)
        except MissingValueError as error:  # Its advice would drop the whole other mode.
            ids = net.nodes.index[net.attribute(error.column, self.text).isna()]
            raise InputError(
                f"{self.text}: column {error.column!r} has no value for {len(ids):,} node(s) of "
                f"that mode: {some(ids)}. Fill them in, or keep the others with net.subgraph."
            ) from None

    def require_width(self, width: int) -> None:
        if not 0 < width <= MOST_STATISTICS:
            raise self.error(
                f"this makes {width:,} statistics, and a model takes 1 to {MOST_STATISTICS:,}. "
                "Check that the column holds categories and has more than one, merge rare ones, "
                "or choose some with levels=."
            )

    def name(self, attr: Any) -> str:
        if isinstance(attr, Call) and attr.text == attr.name:
            raise self.error(f"put the name in quotes: '{attr.name}'.")
        if not isinstance(attr, str):
            raise self.error("expected a name in quotes, such as 'age'.")
        return attr

    def choice(self, argument: str, value: Any, allowed: list[Any]) -> Any:
        if value not in allowed:
            raise self.error(f"{argument} is one of {some(allowed, 12)}.")
        return value

    def standardised(self, attr: Any) -> tuple[np.ndarray, float, float]:
        """A numeric column as z-scores, with its standard deviation and mean."""
        values = numeric(self.net, self.name(attr), self.text)
        mean, sd = mean_and_sd(values)
        return (values - mean) / sd, sd, mean

    def categories(self, attr: Any, new_levels: bool = False) -> tuple[str, list[Any], np.ndarray]:
        """A column's name, sorted levels and codes. Several columns are crossed."""
        names = [self.name(item) for item in vector(attr) or (None,)]
        values, *others = (complete(self.net, name, self.text) for name in names)
        if others:
            values = values.map(label).astype(str)
            values = values.str.cat([other.map(label).to_numpy(str) for other in others], sep=".")
        try:
            levels = sorted_levels(values.iloc[: self.known])
        except TypeError:
            raise self.error(f"column {names[0]!r} must hold one number or label a node.") from None
        codes = pd.Index(levels, tupleize_cols=False).get_indexer(values)
        if (unseen := codes < 0).any():
            if not new_levels:
                raise InputError(
                    f"{self.text}: the fit has no coefficient for the level "
                    f"{some(values[unseen].unique())} of node {some(values.index[unseen])}."
                )
            codes[unseen] = len(levels) + values[unseen].factorize()[0]
        return ".".join(names), levels, codes.astype(np.int32)

    def select(self, levels: list[Any], wanted: Any) -> list[int]:
        """R's level selection: names, positions from 1, or negative positions to leave out."""
        if wanted is None or wanted is True:
            return list(range(len(levels)))
        items = vector(wanted)
        if isinstance(wanted, AsIs) or all(isinstance(item, str) for item in items):
            position = {label(level): k for k, level in enumerate(levels)}
            for name in map(label, items):
                if name not in position:
                    raise self.error(f"there is no level {name!r}. {alternatives(name, position)}")
            return list(dict.fromkeys(position[label(item)] for item in items))
        if all(type(item) is int and 0 < abs(item) <= len(levels) for item in items):
            if min(items) > 0:
                return list(dict.fromkeys(item - 1 for item in items))
            if max(items) < 0:
                return [k for k in range(len(levels)) if -(k + 1) not in items]
        raise self.error(
            f"choose levels by name, by position (1 to {len(levels)}), or leave some out by "
            "negative position. For levels that are numbers, write I(c(7, 8))."
        )


def mean_and_sd(values: np.ndarray) -> tuple[float, float]:
    """A centre and a positive scale. Equal values centre to exactly zero."""
    if not values.size or values.min() == values.max():
        return float(values.max(initial=-np.inf) if values.size else 0), 1.0
    return float(values.mean()), float(values.std())
