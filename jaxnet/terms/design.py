"""Terms side by side: the covariates of one linear predictor."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
lazy from scipy.sparse import csr_array

from jaxnet.errors import ModelError, alternatives, some
from jaxnet.limits import MOST_STATISTICS
from jaxnet.network.network import Network
from jaxnet.terms.catalogue import BUILDERS
from jaxnet.terms.custom import PairTerm
from jaxnet.terms.kernels import Array, Constant, Entry, Kernel
from jaxnet.terms.parser import Call, parse
from jaxnet.terms.term import Context, Term

FormulaPiece = str | PairTerm | Callable[[Any, Any], Any]
Formula = FormulaPiece | Sequence[FormulaPiece]

# Up to this many levels, a comparison for each is quicker than a lookup and a scatter.
_MOST_UNROLLED = 8


def formula_terms(formula: Formula) -> list[Call | PairTerm]:
    """The terms of a string, a function of two nodes, or a list of those."""
    terms: list[Call | PairTerm] = []
    for piece in formula if isinstance(formula, list | tuple) else [formula]:
        if isinstance(piece, str):
            terms += parse(piece)
        elif isinstance(piece, PairTerm):
            terms.append(piece)
        elif callable(piece):
            terms.append(PairTerm(getattr(piece, "__name__", "function").strip("<>"), piece))
        else:
            raise ModelError(
                f"A formula is made of text and functions of two nodes, not {piece!r}."
            )
    return terms


def formula_text(terms: Sequence[Call | PairTerm]) -> str:
    return " + ".join(term.text if isinstance(term, Call) else term.name for term in terms)


def require_known(term: Call | PairTerm) -> None:
    if isinstance(term, Call) and term.name not in BUILDERS:
        raise ModelError(
            f"{term.name!r} is not a dyad-independent term. {alternatives(term.name, BUILDERS)}"
        )


def require_distinct(names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ModelError(
            f"The terms are collinear, or share a name: {some(repeated)} stands twice. "
            "Remove one, or name your functions with jn.PairTerm."
        )


def build_term(term: Call | PairTerm, net: Network, known: int | None = None) -> Term:
    """One dyad-independent term on `net`. See `Context` for `known`."""
    require_known(term)
    if isinstance(term, PairTerm):
        return term.build(Context(net, term.name, known))
    return term.apply(BUILDERS[term.name], Context(net, term.text, known))


class Design(eqx.Module):
    """The standardised covariates of any dyad: the part of `Covariates` that JAX sees."""

    kernels: tuple[Kernel, ...]
    widths: tuple[int, ...] = eqx.field(static=True)

    @property
    def width(self) -> int:
        return sum(self.widths)

    def slices(self) -> Iterator[tuple[Kernel, slice]]:
        """Each kernel with its columns."""
        start = 0
        for kernel, width in zip(self.kernels, self.widths, strict=True):
            yield kernel, slice(start, start + width)
            start += width

    def entries(self, i: Array, j: Array) -> list[Entry]:
        """The design's rows. A term with many levels gives entries whose column varies."""
        entries = []
        for kernel, columns in self.slices():
            own, width = kernel.entries(i, j), columns.stop - columns.start
            if not isinstance(own[0].column, int) and width <= _MOST_UNROLLED:
                own = [
                    Entry(k, sum(((column == k) & value) * 1 for column, value in own))
                    for k in range(width)
                ]
            entries += [Entry(columns.start + column, value) for column, value in own]
        return entries

    def predictor(self, coef: jax.Array, i: Array, j: Array) -> jax.Array:
        """coef · covariates. It stays a scalar if there is only an intercept."""
        products = (coef[k] * jnp.asarray(value, coef.dtype) for k, value in self.entries(i, j))
        return sum(products, start=jnp.zeros((), coef.dtype))


@dataclass(frozen=True, eq=False)
class Covariates:
    terms: Sequence[Term]

    def __post_init__(self) -> None:
        if (width := sum(len(term.names) for term in self.terms)) > MOST_STATISTICS:
            raise ModelError(
                f"The formula has {width:,} coefficients, and the limit is {MOST_STATISTICS:,}. "
                "Merge levels, or choose some with levels=."
            )

    @classmethod
    def with_intercept(
        cls, terms: Sequence[Call | PairTerm], net: Network, known: int | None = None
    ) -> Covariates:
        built = (build_term(term, net, known) for term in terms)
        return cls([Term(["intercept"], Constant()), *built])

    @cached_property
    def design(self) -> Design:
        widths = tuple(len(term.names) for term in self.terms)
        return Design(tuple(term.kernel for term in self.terms), widths)

    @property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.names]

    @property
    def scale(self) -> np.ndarray:
        return np.repeat([term.scale for term in self.terms], self.design.widths)

    @property
    def shift(self) -> np.ndarray:
        return np.repeat([term.shift for term in self.terms], self.design.widths)

    def rows(self, i: np.ndarray, j: np.ndarray) -> Any:
        """The standardised covariates of the dyads from `i` to `j`, as a sparse array."""
        with jax.enable_x64():
            columns, values = (
                np.stack([np.broadcast_to(item, i.shape) for item in items], axis=1).ravel()
                for items in zip(*self.design.entries(i, j), strict=True)
            )
        starts = np.arange(len(i) + 1) * (len(columns) // max(len(i), 1))
        return csr_array((values.astype(float), columns, starts), (len(i), self.design.width))
