"""What the fits of all models with independent dyads share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.dyads.model import probabilities
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.valued import ValuedModel, laws
from jaxnet.errors import InputError, ModelError, some
from jaxnet.inference.independent import TARGET_ERROR, Estimate, Regression, estimate
from jaxnet.inference.posterior import METHODS, Posterior, posterior
from jaxnet.inference.priors import weak_unless_given
from jaxnet.inference.sharing import gaps_on_common_draws
from jaxnet.network.grouped import Data, GroupedNetwork, table_of
from jaxnet.network.ids import find_column, locate, node_table, pair_ends
from jaxnet.network.modes import require_across
from jaxnet.network.network import Network
from jaxnet.progress import log
from jaxnet.results.fit import Fit
from jaxnet.results.model import Model, Options


def fit_regression(
    model: Model,
    net: Data,
    regression: Regression,
    observed: Observed,
    starts: np.ndarray,
    options: Options,
    run: Callable[..., Estimate] = estimate,
    review: Callable[[Estimate], Iterable[str]] = lambda result: (),
) -> Fit:
    """By any method. `review` may refuse the peak, and gives notes on it."""
    is_bayesian, settings, names = options.method in METHODS, options, regression.names
    if is_bayesian:
        prior = weak_unless_given(options.prior, names, regression.to_coef, starts[0])
        settings = replace(options, prior=prior, method="auto")
    result = run(regression, observed, starts, **vars(settings))
    notes = review(result)
    if not (is_bayesian and result.converged):
        return as_fit(model, net, names, result, options, *notes)
    found = posterior(regression, observed, result, prior, options.method, options.seed)
    mode = as_fit(model, net, names, result, replace(options, prior=None))
    return with_posterior(mode, found, options.method)


def as_fit(
    model: Model, net: Data, names: list[str], estimate: Estimate, options: Options, *notes: str
) -> Fit:
    """`state` keeps a finite point at which the likelihood is within rounding of its supremum."""
    infinite, unidentified = np.isinf(estimate.limits), np.isnan(estimate.limits)
    settled = ~(infinite | unidentified)

    def frame(cov: np.ndarray) -> pd.DataFrame:
        cov = np.where(np.outer(settled, settled), cov, np.diag(np.where(settled, 0, np.inf)))
        return pd.DataFrame(cov, names, names)

    if isinstance(net, GroupedNetwork) and estimate.converged:
        notes = ("Robust SEs allow dyads with a group in common to be correlated.", *notes)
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
        n_dyads=net.n_dyads - net.n_unobserved,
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
                "errors."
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


def with_posterior(mode: Fit, found: Posterior, method: str) -> Fit:
    """The log-likelihood, the robust errors and the point that predictions use stay the mode's."""
    names, state = mode.coef.index, {"draws": found.draws}
    if method == "importance":
        state["pareto_k"] = np.array(found.pareto_k)
    return replace(
        mode,
        method=method,
        coef=pd.Series(found.mean, names, name="coef"),
        cov=pd.DataFrame(found.cov, names, names),
        mc_error=(mode.mc_error**2 + found.mc_error**2) ** 0.5,
        converged=found.converged,
        notes=(found.note, *mode.notes),
        state={**mode.state, **state},
    )


def on_common_draws(
    fits: Sequence[Fit], regressions: Sequence[Regression], observed: Observed
) -> list[Fit]:
    """The fits, with any sampled log-likelihoods measured against the best one's."""
    fits = list(fits)
    order = sorted((k for k, fit in enumerate(fits) if fit.converged), key=lambda k: fits[k].bic)
    if len(order) > 1 and any(fits[k].loglik_error for k in order):
        best, models = fits[order[0]], [regressions[k].model for k in order]
        thetas = [fitted_theta(fits[k], regressions[k]) for k in order]
        gaps = gaps_on_common_draws(models, thetas, observed, best.seed)
        for k, (gap, error) in zip(order, gaps, strict=True):
            fits[k] = replace(
                fits[k],
                loglik=best.loglik + gap,
                loglik_error=float(np.hypot(best.loglik_error, error)),
                state={**fits[k].state, "gap_error": np.array(error)},
            )
    return fits


def fitted_theta(fit: Fit, regression: Regression) -> np.ndarray:
    if regression.names != list(fit.coef.index):
        raise ModelError(
            f"The fit has the coefficients {some(fit.coef.index, 12)}, but its model gives "
            f"{some(regression.names, 12)}."
        )
    return regression.theta(fit.state["finite_coef"])


def predicted(
    fit: Fit, lay_out: Callable[[Data, int], Regression], pairs: Any, nodes: Any
) -> np.ndarray:
    """`lay_out(net, known)` is the model on a network whose first `known` nodes set the levels."""
    net, i, j = located_pairs(fit.network, pairs, nodes)
    if nodes is not None and (unknown := fit.status.index[fit.status == "not identified"]).size:
        log.warning(
            "A prediction that depends on %s, which is not identified, is arbitrary.", some(unknown)
        )
    regression = lay_out(net, table_of(fit.network).n_nodes)
    model, theta = regression.model, fitted_theta(fit, regression)
    if isinstance(model, ValuedModel):
        return laws(model, theta, i, j)[0]
    return probabilities(model, theta, i, j)


def located_pairs(data: Data, pairs: Any, nodes: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """The network with any new `nodes` after its own, and the rows of each pair's two ends."""
    net = table_of(data) if nodes is None else _with_new_nodes(table_of(data), node_table(nodes))
    # A new row under an old id takes that node's place.
    rows = np.flatnonzero(~net.nodes.index.duplicated(keep="last"))
    i, j = rows[locate(net.nodes.index[rows], *pair_ends(pairs), where="the pairs")].T
    if isinstance(data, GroupedNetwork):
        return GroupedNetwork.of(net), i, j + net.n_nodes
    if (i == j).any():
        raise InputError(f"A node has no tie to itself: {some(net.nodes.index[i[i == j]])}.")
    require_across(net.nodes.index, data.is_second, np.stack([i, j], axis=1))
    return net, i, j


def _with_new_nodes(net: Network, new: pd.DataFrame) -> Network:
    old = net.nodes
    new = new.rename(columns=lambda name: find_column(name, old.columns) or name)
    nodes = pd.concat([old, new])
    for name, values in old.items():
        if isinstance(values.dtype, pd.CategoricalDtype):
            levels = values.cat.categories.union(nodes[name].dropna().unique(), sort=False)
            nodes[name] = pd.Categorical(nodes[name], levels)
    return Network(nodes, net.edge_index, net.directed)
