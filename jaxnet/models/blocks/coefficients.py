"""A block matrix as a list of named coefficients."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxnet.dyads.families import BINARY, FAMILIES
from jaxnet.errors import ModelError, some
from jaxnet.network.attributes import label
from jaxnet.network.network import Network
from jaxnet.results.arguments import in_order


class Layout(NamedTuple):
    """The coefficients are p.R.S row by row, once for both orders if the network is undirected.

    Mixed membership then has each block's alpha.R. A family of values has mean.R.S for p.R.S, and
    ends with any parameter of its own. In a bipartite network the first `firsts` blocks are of the
    first mode, and only pairs with a block of each mode have a coefficient.
    """

    blocks: tuple[str, ...]
    directed: bool
    mixed: bool = False
    family: str = BINARY
    firsts: int | None = None

    @classmethod
    def of(
        cls,
        net: Network,
        labels: np.ndarray,
        names: Sequence[Any] | None = None,
        mixed: bool = False,
        family: str = BINARY,
    ) -> Layout:
        levels = range(labels.max() + 1) if names is None else names
        firsts = None if net.is_second is None else int(labels[net.is_second].min())
        return cls(tuple(map(label, levels)), net.directed, mixed, family, firsts)

    @classmethod
    def behind(
        cls, coef: Any, net: Network, count: int | None, mixed: bool = False, family: str = BINARY
    ) -> Layout:
        """For coefficients that come without labels, and perhaps without a `count` of blocks."""
        layout = cls((), net.directed, mixed, family)
        given = max((len(coef) if hasattr(coef, "__len__") else 1) - len(layout.own_names), 1)

        def sized(count: int, firsts: int | None = None) -> Layout:
            return layout._replace(blocks=tuple(map(str, range(count))), firsts=firsts)

        if net.is_second is None:
            return sized(count or math.isqrt(given * (2 - net.directed)))
        cells = given - mixed * (count or 0)
        shapes = [(k, cells // k) for k in range(1, cells + 1) if cells % k == 0]
        # Names say how the modes share the blocks. Without them, it is as evenly as can be.
        fitting = [sized(a + b, a) for a, b in sorted(shapes, key=sum) if count in (None, a + b)]
        names = set(coef.keys()) if isinstance(coef, pd.Series | dict) else None
        named = (own for own in fitting if set(own.names) == names)
        count = max(count or 2, 2)
        return next(named, fitting[0] if fitting else sized(count, count // 2))

    @property
    def part(self) -> str | None:
        """What the family's own parameter is called, if it has one."""
        return None if self.family == BINARY else FAMILIES[self.family].part

    @property
    def modes(self) -> np.ndarray:
        """1 for each block of the second mode, and 0 for the rest."""
        return (np.arange(len(self.blocks)) >= (self.firsts or len(self.blocks))) * 1

    @property
    def has_dyads(self) -> np.ndarray:
        return (self.modes[:, None] != self.modes) | (self.firsts is None)

    @property
    def cells(self) -> tuple[np.ndarray, ...]:
        return np.nonzero(self.has_dyads if self.directed else np.triu(self.has_dyads))

    @property
    def own_names(self) -> list[str]:
        alphas = [f"alpha.{block}" for block in self.blocks if self.mixed]
        return alphas + ([f"{self.part}.intercept"] if self.part else [])

    @property
    def names(self) -> list[str]:
        kind, cells = "p" if self.family == BINARY else "mean", zip(*self.cells, strict=True)
        return [f"{kind}.{self.blocks[r]}.{self.blocks[s]}" for r, s in cells] + self.own_names

    def matrix(self, coef: Any) -> Any:
        r, s = self.cells
        place = np.zeros((len(self.blocks),) * 2, int)
        place[s, r] = np.arange(len(r))
        place[r, s] = np.arange(len(r))
        return coef[place] * self.has_dyads

    def checked(self, coef: Any) -> Any:
        """An array in the order of `names`. Values that JAX may be tracing cannot be checked."""
        names = self.names
        coef = in_order(coef, names)
        if isinstance(coef, jnp.ndarray):
            return coef
        try:
            values = np.asarray(coef, float)
        except TypeError, ValueError:
            raise ModelError("Coefficients must be numbers.") from None
        cells, alpha, spread = np.split(values, [len(self.cells[0]), len(names) - bool(self.part)])
        if self.family == BINARY:
            valid, rule = (cells >= 0) & (cells <= 1), "each p is a probability, from 0 to 1"
        else:
            is_count = self.family != "normal"
            valid = np.isfinite(cells) & ~(is_count & (cells < 0))
            rule = "each coefficient is finite" + ", and no mean count is below 0" * is_count
        valid = np.concatenate([valid, (alpha > 0) & (alpha < np.inf), spread < 300])
        rule += ", and each alpha is positive" * self.mixed
        if not valid.all():
            raise ModelError(f"{some(np.array(names)[~valid])}: {rule}.")
        return values
