"""A formula built on particular networks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxnet.errors import InputError, ModelError, alternatives, some
from jaxnet.models.ergm.chains.births import Births, births_for
from jaxnet.models.ergm.chains.moves import Moves
from jaxnet.models.ergm.changes import Changes
from jaxnet.models.ergm.constraints import Unobserved, most_degrees
from jaxnet.models.ergm.parameters import FORBIDDING, Decay, Parameters, Subspace
from jaxnet.models.ergm.pool import Pool
from jaxnet.models.ergm.terms import catalogue, nodal
from jaxnet.models.ergm.terms.catalogue import Built
from jaxnet.models.ergm.terms.custom import NetworkTerm
from jaxnet.network.distinct import numbered
from jaxnet.network.network import Network
from jaxnet.network.padding import padded
from jaxnet.terms import kernels
from jaxnet.terms.catalogue import BUILDERS
from jaxnet.terms.custom import PairTerm
from jaxnet.terms.design import Covariates, formula_terms
from jaxnet.terms.parser import Call
from jaxnet.terms.term import MOST_STATISTICS, Context, Term

_BUILDERS: dict[str, Any] = BUILDERS | nodal.BUILDERS | catalogue.BUILDERS

Written = Call | PairTerm | NetworkTerm


@dataclass(frozen=True)
class Piece:
    """One term of the formula."""

    text: str
    built: Term | Built
    is_offset: bool

    @property
    def names(self) -> list[str]:
        return [f"offset({name})" if self.is_offset else name for name in self.built.names]

    @property
    def is_edges(self) -> bool:
        return isinstance(self.built, Term) and isinstance(self.built.kernel, kernels.Constant)


def written_terms(formula: Any) -> list[tuple[Written, bool]]:
    """A formula's terms, each with whether it is an offset. Unknown names are refused."""
    found: list[tuple[Written, bool]] = []
    for part in formula if isinstance(formula, list | tuple) else [formula]:
        terms: Sequence[Written] = [part] if isinstance(part, NetworkTerm) else formula_terms(part)
        for term in terms:
            is_offset = isinstance(term, Call) and term.name == "offset"
            if isinstance(term, Call) and is_offset:
                if term.kwargs or [type(arg) for arg in term.args] != [Call]:
                    raise ModelError(f"{term.text}: offset takes one term, as in offset(edges).")
                term = term.args[0]
            if isinstance(term, Call) and term.name not in _BUILDERS:
                raise ModelError(
                    f"Unknown term {term.name!r}. {alternatives(term.name, _BUILDERS)}"
                )
            found.append((term, is_offset))
    if not found:
        raise ModelError("The formula has no terms. Start with 'edges'.")
    return found


def _piece(term: Written, is_offset: bool, net: Network) -> Piece:
    if not isinstance(term, Call):
        return Piece(term.name, term.build(Context(net, term.name)), is_offset)
    # `lambda` cannot name an argument in Python.
    term = replace(
        term, kwargs={"lambda_" if k == "lambda" else k: v for k, v in term.kwargs.items()}
    )
    return Piece(term.text, term.apply(_BUILDERS[term.name], Context(net, term.text)), is_offset)


@dataclass(frozen=True, eq=False)
class Specification:
    """The model on a pool of networks. `size_offset` adds −log(nodes) to every tie's log-odds."""

    pool: Pool
    pieces: tuple[Piece, ...]
    most_degrees: np.ndarray | None = None
    size_offset: bool = False

    @classmethod
    def of(cls, formula: Any, networks: Sequence[Network], constraints: str = "") -> Specification:
        pool = Pool.of(networks)
        pieces = tuple(_piece(*term, pool.net) for term in written_terms(formula))
        bounds = most_degrees(constraints, pool.net.directed)
        built = cls(pool, pieces, bounds, len(set(pool.sizes)) > 1)
        if len(built.names) > MOST_STATISTICS:
            raise ModelError(
                f"The model has {len(built.names):,} coefficients, and the limit is "
                f"{MOST_STATISTICS:,}. Merge levels, or choose some with levels=."
            )
        if bounds is not None:
            built._require_within(bounds)
        return built

    @property
    def net(self) -> Network:
        return self.pool.net

    @cached_property
    def names(self) -> list[str]:
        return [name for piece in self.pieces for name in piece.names]

    @cached_property
    def piece_of(self) -> list[Piece]:
        """Each coefficient's term."""
        return [piece for piece in self.pieces for _ in piece.names]

    @cached_property
    def is_dependent(self) -> np.ndarray:
        return np.array([isinstance(piece.built, Built) for piece in self.piece_of])

    @property
    def is_independent(self) -> bool:
        return not self.is_dependent.any() and self.most_degrees is None

    @cached_property
    def is_offset(self) -> np.ndarray:
        return np.array([piece.is_offset for piece in self.piece_of])

    @cached_property
    def is_decay(self) -> np.ndarray:
        return np.isin(
            np.arange(len(self.names)), [d.coefficient + 1 for d in self.parameters.decays]
        )

    @cached_property
    def covariates(self) -> Covariates:
        """The dyad-independent columns, led by the count of ties whether or not it is a term."""
        terms = [Term(["edges"], kernels.Constant())]
        terms += [p.built for p in self.pieces if isinstance(p.built, Term) and not p.is_edges]
        if self.size_offset:
            sizes = np.log(self.pool.sizes.astype(float))[self.pool.member]
            terms.append(Term(["log(nodes)"], kernels.Covariate(padded(sizes), True, False)))
        return Covariates(terms)

    @cached_property
    def changes(self) -> Changes:
        built = [piece.built for piece in self.pieces if isinstance(piece.built, Built)]
        terms, widths = tuple(b.term for b in built), tuple(b.width for b in built)
        networks = padded(self.pool.member)
        return Changes(self.covariates.design, terms, widths, self.pool.sizes, networks)

    @cached_property
    def when_empty(self) -> np.ndarray:
        return self.changes.when_empty(self.net.directed)

    @cached_property
    def parameters(self) -> Parameters:
        base = np.zeros(self.changes.width)
        linear = np.zeros((self.changes.width, len(self.names)))
        covariate, dependent, k, decays = 1, self.changes.design.width, 0, []
        base[dependent - 1] = -1.0 * self.size_offset
        for piece in self.pieces:
            built, own = piece.built, np.arange(len(piece.names))
            if piece.is_edges:
                linear[0, k] = 1
            elif isinstance(built, Term):
                linear[covariate + own, k + own], linear[0, k + own] = built.scale, built.shift
                covariate += len(own)
            else:
                if built.curve is None:
                    linear[dependent + own, k + own] = 1
                else:
                    decays.append(Decay(k, dependent, built.width))
                dependent += built.width
            k += len(own)
        return Parameters(base, linear, tuple(decays))

    @cached_property
    def traits(self) -> tuple[np.ndarray, bool]:
        """What the covariates read of each node, and whether that is all that they read."""
        n, values = self.net.n_nodes, [k.node_values() for k in self.covariates.design.kernels]
        columns = [np.zeros(n), *(column[:n] for own in values for column in own or [])]
        columns += [] if self.net.is_second is None else [self.net.is_second]
        return np.column_stack(columns), all(own is not None for own in values)

    @cached_property
    def classes(self) -> np.ndarray | None:
        """A number for each set of nodes that the covariates cannot tell apart, if known."""
        own, complete = self.traits
        return numbered(list(own.T)) if complete else None

    def births(self, eta: np.ndarray) -> Births:
        def log_odds(i: np.ndarray, j: np.ndarray) -> np.ndarray:
            own = self.covariates.rows(i, j) @ eta[: self.changes.design.width]
            return np.where(self.net.crosses(np.column_stack([i, j])), own, -np.inf)

        mean_ties = 2 * self.net.n_edges / self.net.n_nodes
        return births_for(self.traits[0], self.classes, self.pool.member, log_odds, mean_ties)

    def moves(self, eta: np.ndarray, only_unobserved: bool = False) -> Moves:
        """Moves that are valid under any parameters, and efficient near `eta`."""
        only = None
        if only_unobserved:
            only = Unobserved.of(self.net.egos, self.net.missing, self.net.directed)
        is_second = None if self.net.is_second is None else padded(self.net.is_second)
        n_nodes = np.int32(self.net.n_nodes)
        return Moves(self.changes, self.births(eta), n_nodes, self.most_degrees, only, is_second)

    def subspace(self, offset_coef: Sequence[float]) -> Subspace:
        """The coefficients that are not offsets, standardised. Decays start where they were set."""
        offsets = [name for name, fixed in zip(self.names, self.is_offset, strict=True) if fixed]
        if len(offset_coef) != len(offsets):
            raise ModelError(
                f"The formula has {len(offsets)} offset(s) ({some(offsets)}), but offset_coef= "
                f"(--offset-coef) has {len(offset_coef)} value(s). Give one for each."
            )
        origin, basis = np.zeros(len(self.names)), np.eye(len(self.names))
        is_edges = [piece.is_edges and not piece.is_offset for piece in self.piece_of]
        for k, built in enumerate(piece.built for piece in self.piece_of):
            if isinstance(built, Term):
                basis[k, k] = 1 / built.scale
                if any(is_edges) and built.shift:
                    basis[is_edges.index(True), k] = -built.shift / built.scale
            elif built.curve is not None and self.is_decay[k]:
                origin[k] = built.curve.start
        origin[self.is_offset] = offset_coef
        return Subspace(self.finite(origin), basis[:, ~self.is_offset])

    def finite(self, coef: np.ndarray) -> np.ndarray:
        """`coef` with each infinite value replaced by one that no chain can tell from it."""
        if np.isposinf(coef).any() and np.isneginf(coef).any():
            raise ModelError(
                "Coefficients of +inf and −inf together leave their sum undefined. Give finite "
                "values, or for such a fit use fit.simulate() or fit.params."
            )
        return np.where(np.isinf(coef), np.sign(coef) * FORBIDDING, coef)

    def at_fixed_decays(self, coef: np.ndarray) -> tuple[Specification, np.ndarray]:
        """The same distribution with no curved term, and so no cutoff, and its coefficients."""
        pieces, decays = list(self.pieces), iter(coef[self.is_decay])
        for k, piece in enumerate(pieces):
            if isinstance(piece.built, Built) and (curve := piece.built.curve):
                term = curve.at(catalogue.geometric(next(decays)))
                pieces[k] = replace(piece, built=Built(piece.built.names[:1], term))
        return replace(self, pieces=tuple(pieces)), coef[~self.is_decay]

    def _require_within(self, bounds: np.ndarray) -> None:
        net = self.net
        for ends, most in zip(net.edge_index.T, bounds, strict=True):
            degrees = np.bincount(
                ends if net.directed else net.edge_index.ravel(), minlength=net.n_nodes
            )
            if (over := degrees > most).any():
                raise InputError(
                    f"The bound on degree is {most}, but node {some(net.nodes.index[over])} has up "
                    f"to {degrees.max()} ties. Raise the bound."
                )
