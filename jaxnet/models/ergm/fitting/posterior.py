"""Sample the posterior until its means are known well enough."""

from dataclasses import replace
from itertools import chain

import numpy as np

from jaxnet.inference.diagnostics import error_of_mean, r_hat
from jaxnet.models.ergm.fitting import exchange, pooled
from jaxnet.models.ergm.fitting.mcmle import Fitter
from jaxnet.models.ergm.fitting.problem import Outcome
from jaxnet.models.ergm.fitting.target import Target
from jaxnet.progress import report

TARGET_SIZE = 400
LEAST_SIZE = 100
MOST_R_HAT = 1.05
_MOST_KEPT_DRAWS = 20_000


def posterior(fitter: Fitter, mode: Outcome) -> Outcome:
    """`fitter` has found the posterior mode `mode`."""
    report("Sampling the posterior", 0)
    target, space = Target(fitter, mode), fitter.space
    moving = space.basis.any(axis=1)
    # Pooled runs are far cheaper where they cover the posterior. If not, exchange starts afresh.
    first = pooled.samples(target) if len(target.mean) <= pooled.MOST_COEFFICIENTS else ()
    for sampled in chain(first, exchange.samples(target)):
        draws = space.coef(sampled.free)
        error = np.sqrt(error_of_mean(draws) ** 2 + sampled.variance)
        effective = (draws.var(axis=(0, 1)) / (error**2 + 1e-300))[moving].min()
        disagreement = r_hat(draws).max()
        report("Sampling the posterior", min(effective / TARGET_SIZE, 1))
        if effective >= TARGET_SIZE and disagreement < MOST_R_HAT:
            break
    converged = bool(effective >= LEAST_SIZE and disagreement < MOST_R_HAT)
    how = f"on the likelihood from {sampled.runs} pooled runs" if sampled.runs else "by exchange"
    note = (
        f"Estimates are posterior means, and SEs are posterior standard deviations, from "
        f"{len(draws)} chains of {draws.shape[1]:,} draws {how}: effective size at least "
        f"{effective:,.0f}, R-hat at most {disagreement:.3f}."
    )
    if not converged:
        note += " That is too little. Try fewer terms or a narrower prior, or method='mcmle'."
    return replace(
        mode,
        method="mcmc",
        coef=draws.mean(axis=(0, 1)),
        cov=np.atleast_2d(np.cov(draws.reshape(-1, draws.shape[2]).T)),
        mc_error=error,
        converged=converged,
        notes=(note,),
        state={"draws": draws[:, :: -(-draws[..., 0].size // _MOST_KEPT_DRAWS)]},
    )
