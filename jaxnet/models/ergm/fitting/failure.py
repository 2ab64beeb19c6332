"""Say why Monte Carlo maximum likelihood found no estimate, and what to try."""

from dataclasses import replace

import numpy as np
import pandas as pd

from jaxnet.errors import some
from jaxnet.models.ergm.fitting.problem import Outcome, Problem
from jaxnet.models.ergm.fitting.sample import Sample
from jaxnet.models.ergm.terms.catalogue import MOST_DECAY

_MOST_KEPT_DRAWS = 4_096
_MOST_SHOWN = 20

# By the start of a statistic's name.
_CURES = {
    ("triangle", "ttriple", "ctriple", "cycle3", "triadcensus", "esp"): (
        "gwesp(0.25, fixed=TRUE), in which each further shared partner counts for less"
    ),
    ("kstar", "twopath", "altkstar"): "gwdegree(0.5, fixed=TRUE), which discounts large degrees",
    ("istar", "ostar", "m2star"): "gwidegree(0.5, fixed=TRUE) or gwodegree(0.5, fixed=TRUE)",
    ("cycle4", "dsp", "nsp"): "gwdsp(0.25, fixed=TRUE), which discounts further two-paths",
    ("gw",): "the same term at a smaller fixed decay",
}


def differences(sample: Sample) -> np.ndarray:
    """The (chain, draw, coefficient) simulated statistics less the observed ones."""
    chains, length, _ = sample.simulated.shape
    draws = sample.simulated[:, :: -(-length // max(_MOST_KEPT_DRAWS // chains, 16))]
    observed = 0 if sample.imputed is None else sample.imputed.mean(axis=(0, 1))
    return (draws - observed) @ sample.parameters.jacobian(sample.coef)


def degenerate(
    problem: Problem, last: Sample | None, collapse: tuple[np.ndarray, np.ndarray]
) -> Outcome:
    """`collapse` has coefficients at which the chains ran away, and how far they went."""
    spec, (coef, gains) = problem.spec, collapse
    slopes = spec.parameters.jacobian(coef)
    observed, gained = problem.observed @ slopes, gains @ slopes
    # The culprit is the dyad-dependent term whose gain did most to make that network likely.
    suspects = np.flatnonzero(spec.is_dependent & ~spec.is_decay)
    suspects = suspects if len(suspects) else np.arange(len(coef))
    culprit = suspects[np.argmax(np.abs(coef * gained)[suspects])]
    name = spec.names[culprit].removeprefix("offset(")
    cure = next((cure for starts, cure in _CURES.items() if name.startswith(starts)), None)
    cure = cure or "a geometrically weighted term, such as gwesp(0.25, fixed=TRUE)"
    columns = {"coefficient": coef, "observed": observed, "simulated": observed + gained}
    if last is not None:
        columns["last stable"] = observed + differences(last).mean(axis=(0, 1))
    note = (
        f"The model is degenerate: {spec.piece_of[culprit].text} runs away. Coefficients that "
        "would reproduce the observed network send simulations to far "
        f"{'denser' if gains[0] > 0 else 'sparser'} ones. In its place try {cure}. Covariates "
        "that explain some of the clustering, such as nodematch, help too."
    )
    return _failed(problem, coef, last, (note, _table(problem, columns)), degenerate=True)


def irreproducible(problem: Problem, peak: Sample, gains: np.ndarray) -> Outcome:
    """The fit's own chains match the data at `peak`, but fresh ones settle at `gains`."""
    found = degenerate(problem, None, (peak.coef, gains))
    note = "The fit's chains match the data, but fresh chains at its coefficients do not."
    return replace(found, notes=(f"{note} {found.notes[0]}", *found.notes[1:]))


def dead_end(problem: Problem, sample: Sample, metric: np.ndarray) -> str | None:
    """Why the search cannot end from here, if that is so.

    `metric` is the information that each direction would have if the chains moved freely.
    """
    spec, coef = problem.spec, sample.coef
    for k in np.flatnonzero(
        spec.is_decay & ~spec.is_offset & ((coef < -0.5) | (coef > MOST_DECAY))
    ):
        return (
            f"The decay of {spec.piece_of[k].text} runs to its limit, so the data do not determine "
            "it. Fix it, as in gwesp(0.25, fixed=TRUE), or remove the term."
        )
    root = np.linalg.inv(np.linalg.cholesky(metric)).T
    shares, axes = np.linalg.eigh(root.T @ sample.spread @ root)
    direction = root @ axes[:, 0]
    if shares[0] > 0.01 or abs(direction @ sample.gradient) > 0.1:
        return None
    loadings = np.abs(sample.space.basis @ direction)
    names = [spec.names[k] for k in np.flatnonzero(loadings > 0.1 * loadings.max())]
    return (
        f"There may be no finite estimate of {some(names)}: simulated networks hardly vary in a "
        "combination of those statistics, as when the observed value is the most extreme possible. "
        "Remove one of the terms, or give prior=jn.Normal(0, 3)."
    )


def unfinished(problem: Problem, last: Sample, metric: np.ndarray, proposals: int) -> Outcome:
    spec, drawn = problem.spec, differences(last)
    note = dead_end(problem, last, metric) or (
        f"No estimate after {proposals:,} proposals: the chains mix too slowly, as they do near "
        "degeneracy. Try fewer dyad-dependent terms, a smaller fixed decay, or covariates that "
        "explain more of the ties."
    )
    observed = problem.observed @ spec.parameters.jacobian(last.coef)
    simulated, sd = observed + drawn.mean(axis=(0, 1)), drawn.std(axis=(0, 1))
    columns = {"coefficient": last.coef, "observed": observed, "simulated": simulated, "sd": sd}
    return _failed(problem, last.coef, last, (note, _table(problem, columns)))


def _table(problem: Problem, columns: dict[str, np.ndarray]) -> str:
    table = pd.DataFrame(columns, problem.spec.names)
    return table.to_string(float_format="{:,.2f}".format, max_rows=_MOST_SHOWN)


def _failed(
    problem: Problem,
    coef: np.ndarray,
    last: Sample | None,
    notes: tuple[str, ...],
    degenerate: bool = False,
) -> Outcome:
    size = len(coef)
    return Outcome(
        method="mcmle",
        coef=coef,
        limits=np.zeros(size),
        cov=np.full((size, size), np.nan),
        mc_error=np.full(size, np.nan),
        converged=False,
        degenerate=degenerate,
        notes=notes,
        state={} if last is None else {"statistics": differences(last)},
    )
