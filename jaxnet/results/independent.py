"""An estimate of a model with independent dyads, as a Fit."""

import numpy as np
import pandas as pd

from jaxnet.errors import some
from jaxnet.inference.independent import TARGET_ERROR, Estimate
from jaxnet.network.network import Network
from jaxnet.results.fit import Fit
from jaxnet.results.model import Model, Options


def as_fit(
    model: Model, net: Network, names: list[str], estimate: Estimate, options: Options, *notes: str
) -> Fit:
    """`state` keeps a finite point at which the likelihood is within rounding of its supremum."""
    infinite, unidentified = np.isinf(estimate.limits), np.isnan(estimate.limits)
    settled = ~(infinite | unidentified)

    def frame(cov: np.ndarray) -> pd.DataFrame:
        cov = np.where(np.outer(settled, settled), cov, np.diag(np.where(settled, 0, np.inf)))
        return pd.DataFrame(cov, names, names)

    status = np.select([infinite, unidentified], ["infinite", "not identified"], "estimated")
    return Fit(
        model=model,
        title=model.title(),
        networks=(net,),
        method=estimate.method,
        seed=options.seed,
        coef=pd.Series(np.where(infinite, estimate.limits, estimate.coef), names, name="coef"),
        status=pd.Series(status, names, name="status"),
        mc_error=pd.Series(estimate.mc_error * settled, names, name="mc_error"),
        cov=frame(estimate.cov),
        robust_cov=frame(estimate.robust_cov),
        loglik=estimate.loglik,
        loglik_error=estimate.loglik_error,
        n_dyads=net.n_dyads,
        converged=estimate.converged,
        notes=(*_notes(np.array(names), estimate, options), *notes),
        state={"finite_coef": estimate.coef, "finite_cov": estimate.robust_cov},
    )


def _notes(names: np.ndarray, estimate: Estimate, options: Options) -> list[str]:
    if not estimate.converged:
        return [
            "Newton's method found no peak: the likelihood is nearly flat or very irregular. Try "
            "fewer terms, a simpler function, or prior=jn.Normal(0, 10)."
        ]
    notes = []
    if options.prior:
        notes.append("Estimates are posterior modes, and SEs are posterior standard deviations.")
    if estimate.draws:
        exactness = "" if estimate.loglik_error else " The log-likelihood is exact."
        notes.append(f"Fitted to all ties and a sample of {estimate.draws:,} dyads.{exactness}")
        noisy = estimate.mc_error > TARGET_ERROR * np.sqrt(np.abs(np.diag(estimate.cov)))
        if (noisy := noisy & (estimate.limits == 0)).any():
            notes.append(
                f"The Monte Carlo error of {some(names[noisy])} is above {TARGET_ERROR} standard "
                "errors. method='exact' has none."
            )
    if (infinite := np.isinf(estimate.limits)).any():
        notes.append(
            f"No finite estimate exists for {some(names[infinite])}: the likelihood rises all the "
            "way to the boundary. The other coefficients are fitted at that limit."
        )
    if (unidentified := np.isnan(estimate.limits)).any():
        notes.append(
            f"The data do not identify {some(names[unidentified])}: other values fit just as well."
        )
    return notes
