"""What every estimator starts from, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxnet.errors import ModelError
from jaxnet.inference.priors import Penalty, penalty_of
from jaxnet.models.ergm.chains.chains import Chains
from jaxnet.models.ergm.fitting.pseudo import Logistic, Peak, Pseudo, maximise
from jaxnet.models.ergm.parameters import Subspace
from jaxnet.models.ergm.rows import Rows, rows_of, weighted_gram
from jaxnet.models.ergm.specification import Specification


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """`coef` is finite; `limits` is ±inf where it is infinite, and NaN where it is unidentified."""

    method: str
    coef: np.ndarray
    limits: np.ndarray
    cov: np.ndarray
    mc_error: np.ndarray
    robust_cov: np.ndarray | None = None
    loglik: float = np.nan
    loglik_error: float = 0.0
    likelihood: str = "likelihood"
    converged: bool = True
    degenerate: bool = False
    notes: tuple[str, ...] = ()
    state: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Problem:
    """`prior` is on the coefficients, and `space` holds those that are not offsets."""

    spec: Specification
    rows: Rows
    space: Subspace
    prior: Penalty
    seed: np.random.SeedSequence
    driver: str

    @classmethod
    def of(
        cls,
        spec: Specification,
        offset_coef: Sequence[float],
        prior: Any,
        seed: int,
        driver: str,
        most_rows: int,
    ) -> Problem:
        sequence = np.random.SeedSequence(seed)
        penalty = penalty_of(prior, spec.names, np.eye(len(spec.names)))
        space = spec.subspace(offset_coef)
        rows = rows_of(
            spec, spec.net, np.zeros(spec.changes.width), sequence.spawn(1)[0], most_rows
        )
        problem = cls(spec, rows, _scaled(spec, rows, space), penalty, sequence, driver)
        if not rows.is_exact:
            # A first, even sample shows where ties are likely, and the second looks there.
            eta = spec.parameters.natural(problem.independent.coef)
            problem = replace(problem, rows=rows_of(spec, spec.net, eta, problem.key(), most_rows))
        return problem

    def key(self) -> np.random.SeedSequence:
        return self.seed.spawn(1)[0]

    @cached_property
    def observed(self) -> np.ndarray:
        """The columns' statistics, with unobserved dyads untied."""
        return self.rows.reader.totals()

    def pseudo(self, space: Subspace, independent: bool = False) -> Pseudo:
        return Pseudo(self.rows, self.spec.parameters, space, independent)

    @cached_property
    def independent(self) -> Peak:
        """The fit of the dyad-independent terms alone."""
        spec, start = self.spec, self.space.origin.copy()
        density = np.average(self.rows.kinds.tied, weights=self.rows.kinds.weight)
        is_edges = [piece.is_edges and not piece.is_offset for piece in spec.piece_of]
        start[is_edges] = np.log(density / (1 - density))
        space = self.space.moving(~spec.is_dependent)
        return maximise(self.pseudo(space, independent=True), self.prior, start)

    @cached_property
    def plausible_ties(self) -> tuple[float, float]:
        """From the observed number of ties to what the independent terms alone would give."""
        pool, eta = self.spec.pool, self.spec.parameters.natural(self.independent.coef)
        eta[self.spec.changes.design.width :] = 0
        residual = self.rows.kinds.weight @ Logistic.of(self.rows, eta).residual
        ties = pool.net.n_edges - np.array([max(residual, 0), min(residual, 0)])
        return ties[0], ties[1] * pool.n_dyads / (pool.n_dyads - pool.n_unobserved)

    def is_far(self, ties: float) -> bool:
        """Whether the odds of a tie are out of that range by a factor of 2.5."""
        counts = np.array([ties, *self.plausible_ties]).clip(0, self.spec.pool.n_dyads)
        odds, least, most = (counts + 1) / (self.spec.pool.n_dyads - counts + 1)
        return not least / 2.5 < odds < 2.5 * most

    def mple(self, space: Subspace, prior: Penalty, start: np.ndarray) -> Peak:
        if self.spec.is_decay.any():
            # A decay means nothing while its coefficient is 0, so it is freed second.
            held = self.pseudo(space.moving(~self.spec.is_decay))
            start = maximise(held, prior, start).coef
        return maximise(self.pseudo(space), prior, start)

    def chains(self, coef: np.ndarray, only_unobserved: bool = False) -> Chains:
        """They raise `Runaway` once they have so many ties that they will not come back."""
        moves = self.spec.moves(self.spec.parameters.natural(coef), only_unobserved)
        return Chains(
            moves, self.spec.net, self.key(), self.driver, 4 * self.plausible_ties[1] + 200
        )

    def require_distinct_terms(self) -> None:
        """Refuse a dyad-dependent term that repeats others, in this network and in ones like it."""
        spec, net = self.spec, self.spec.net
        checked = np.flatnonzero(~spec.is_offset & ~spec.is_decay)
        slopes = spec.parameters.jacobian(self.space.origin)[:, checked]

        def gram(rows: Rows) -> np.ndarray:
            return slopes.T @ weighted_gram(rows.kinds.x, 1.0 * np.bincount(rows.kind)) @ slopes

        total = gram(self.rows)
        if _relation(total, spec.is_dependent[checked]) is None:
            return
        rng = np.random.default_rng(0)
        listed = slice(self.rows.n_listed)
        untied = self.rows.ends[listed][~self.rows.kinds.tied[self.rows.kind[listed]]]
        for kept, added in ((0.5, 0), (0.5, 1), (1, 2)):
            old = net.edge_index[rng.random(net.n_edges) < kept]
            other = net.with_ties(np.vstack([old, rng.permutation(untied)[: added * net.n_edges]]))
            total += gram(rows_of(spec, other, np.zeros(spec.changes.width), 0, 100_000))
        if found := _relation(total, spec.is_dependent[checked]):
            names = np.array(spec.names)[checked]
            parts = " + ".join(
                [f"{weight:.6g} × {names[k]}" for k, weight in found[1].items()][:12]
            )
            parts += " + ..." * (len(found[1]) > 12)
            raise ModelError(
                f"The terms are collinear: adding any tie changes {names[found[0]]} by {parts}. "
                "Remove one of them."
            )


def _relation(gram: np.ndarray, suspects: np.ndarray) -> tuple[int, dict[int, float]] | None:
    """The first suspect column that is a combination of other columns, and that combination."""
    norms = np.sqrt(np.diag(gram))
    earlier = np.flatnonzero(~suspects & (norms > 0)).tolist()
    for k in np.flatnonzero(suspects & (norms > 0)).tolist():
        cosines = gram[np.ix_(earlier, [*earlier, k])] / np.outer(
            norms[earlier], norms[[*earlier, k]]
        )
        weights = np.linalg.lstsq(cosines[:, :-1], cosines[:, -1])[0]
        if weights @ cosines[:, -1] > 1 - 1e-12:
            pairs = zip(earlier, weights, strict=True)
            return k, {e: w * norms[k] / norms[e] for e, w in pairs if abs(w) > 1e-6}
        earlier.append(k)
    return None


def _scaled(spec: Specification, rows: Rows, space: Subspace) -> Subspace:
    """Free parameters of which 1 is a large change, even where change statistics are large."""
    tied = np.flatnonzero(rows.kinds.tied)
    gram = weighted_gram(rows.kinds.x[tied], rows.kinds.weight[tied])
    slopes = spec.parameters.jacobian(space.origin)
    typical = np.sqrt(
        np.sum(slopes * (gram @ slopes), axis=0) / max(rows.kinds.weight[tied].sum(), 1)
    )
    scales = np.where(spec.is_dependent, np.maximum(typical, 1), 1)
    return Subspace(space.origin, space.basis / scales[:, None])
