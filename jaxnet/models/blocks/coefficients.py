"""A block matrix as a list of named coefficients."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxnet.errors import ModelError, some
from jaxnet.network.attributes import label
from jaxnet.results.arguments import in_order


class Layout(NamedTuple):
    """The coefficients are p.R.S row by row, once for both orders if the network is undirected.

    Mixed membership ends with each block's alpha.R.
    """

    blocks: tuple[str, ...]
    directed: bool
    mixed: bool = False

    @classmethod
    def of(cls, blocks: Sequence[Any] | int, directed: bool, mixed: bool = False) -> Layout:
        levels = range(blocks) if isinstance(blocks, int) else blocks
        return cls(tuple(map(label, levels)), directed, mixed)

    @property
    def cells(self) -> tuple[np.ndarray, ...]:
        every = np.ones((len(self.blocks),) * 2)
        return np.nonzero(every if self.directed else np.triu(every))

    @property
    def names(self) -> list[str]:
        names = [f"p.{self.blocks[r]}.{self.blocks[s]}" for r, s in zip(*self.cells, strict=True)]
        return names + [f"alpha.{block}" for block in self.blocks if self.mixed]

    def matrix(self, coef: Any) -> Any:
        r, s = self.cells
        place = np.zeros((len(self.blocks),) * 2, int)
        place[s, r] = np.arange(len(r))
        place[r, s] = np.arange(len(r))
        return coef[place]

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
        is_p = np.arange(len(names)) < len(self.cells[0])
        valid = np.where(is_p, (values >= 0) & (values <= 1), (values > 0) & (values < np.inf))
        if not valid.all():
            raise ModelError(
                f"{some(np.array(names)[~valid])}: each p is a probability, from 0 to 1"
                + (", and each alpha is positive." if self.mixed else ".")
            )
        return values
