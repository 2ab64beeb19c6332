"""From a spatial model laid over a network to its Fit, by each method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxnet.dyads.groups import Groups
from jaxnet.dyads.observed import Observed
from jaxnet.errors import ModelError
from jaxnet.inference import posterior
from jaxnet.inference.independent import Estimate, estimate, require_variation
from jaxnet.inference.node_effects import estimate_with_effects
from jaxnet.inference.priors import weak_unless_given
from jaxnet.inference.sharing import estimate_within, widened
from jaxnet.models.spatial.effects import name_of
from jaxnet.models.spatial.functions import ARGUMENTS
from jaxnet.models.spatial.setup import Setup
from jaxnet.network.grouped import Data, nodes_of
from jaxnet.results.fit import Fit
from jaxnet.results.independent import as_fit, fit_regression, on_common_draws
from jaxnet.results.model import Options

if TYPE_CHECKING:
    from jaxnet.models.spatial.model import Spatial

# With more pairs of groups, the terms that a model lacks cost more than compiling it would.
_MOST_PAIRS_TO_SHARE = 300_000


def fit_all(models: Sequence[Spatial], net: Data, options: Options) -> list[Fit]:
    nets = [model.placed(net)[0] for model in models]
    setups = [model.setup(own) for model, own in zip(models, nets, strict=True)]
    if len({model.likelihood for model in models}) > 1:
        raise ModelError("The likelihoods of ties, counts and real values cannot be compared.")
    observed = models[0].observed(net)
    require_variation(net, models[0].is_valued)
    for setup, own in zip(setups, nets, strict=True):
        setup.require_estimable(nodes_of(own))
    runs, settings = _estimators(models, setups, observed), options.for_each(models, net)
    fits = [
        replace(_fit(model, setup, own, observed, chosen, run), likelihood=model.likelihood)
        for model, setup, own, chosen, run in zip(models, setups, nets, settings, runs, strict=True)
    ]
    if any(model.effects for model in models):
        return fits
    return on_common_draws(fits, setups, observed)


def _estimators(
    models: Sequence[Spatial], setups: Sequence[Setup], observed: Observed
) -> Iterator[Callable[..., Estimate]]:
    """`estimate` for each model, on code that it shares with the others if that is quicker."""
    if models[0].is_valued:
        yield from [estimate] * len(models)
        return
    keys = [
        {
            part: ["", *(getattr(term, "text", id(term)) for term in own)]
            for part, own in terms.items()
        }
        for terms in (model.terms() for model in models)
    ]
    every: dict[str, dict[Any, Any]] = {part: {} for part in ARGUMENTS}
    for own, setup in zip(keys, setups, strict=True):
        for part, covariates in setup.covariates.items():
            every[part].update(zip(own[part], covariates.terms, strict=True))
    for model, own, setup in zip(models, keys, setups, strict=True):
        if isinstance(model.sif, str) and sum(other.sif == model.sif for other in models) > 1:
            wide, columns = widened(setup, [every[part] for part in own], list(own.values()))
            if Groups.of(wide.model, observed).n_pairs <= _MOST_PAIRS_TO_SHARE:
                yield partial(estimate_within, wide, columns)
                continue
        yield estimate


def _fit(
    model: Spatial,
    setup: Setup,
    net: Data,
    observed: Observed,
    options: Options,
    run: Callable[..., Estimate],
) -> Fit:
    starts = setup.starts(observed)
    setup.require_probabilities(starts[0], observed.rows)
    if model.effects:
        is_bayesian = options.method in posterior.METHODS
        if is_bayesian or options.optimizer is not None or options.dtype is not None:
            raise ModelError(
                "With effects=, the fit is variational: it takes no optimizer= or dtype=, and "
                "method is 'auto', 'exact' or 'sample'."
            )
        prior = weak_unless_given(options.prior, setup.names, setup.to_coef, starts[0])
        return _with_effects(model, setup, net, observed, starts, replace(options, prior=prior))

    def review(result: Estimate) -> Iterator[str]:
        setup.require_probabilities(setup.theta(result.coef), observed.rows)
        return _meanings(model, setup, result)

    return fit_regression(model, net, setup, observed, starts, options, run, review)


def _with_effects(
    model: Spatial,
    setup: Setup,
    net: Any,
    observed: Observed,
    starts: np.ndarray,
    options: Options,
) -> Fit:
    whole = model.setup(net, scores=dict.fromkeys(model.effects, np.zeros(observed.n)))
    base = replace(setup, model=replace(setup.model, symmetric=whole.model.symmetric))
    result, effects = estimate_with_effects(
        base, observed, starts, model.effects, options.prior, options.method, options.seed
    )
    found = [*setup.names, *map(name_of, model.effects)]
    order = [found.index(name) for name in whole.names]
    coef, cov = result.coef[order], result.cov[np.ix_(order, order)]
    ordered = replace(result, coef=coef, cov=cov, robust_cov=cov, mc_error=result.mc_error[order])
    note = (
        "The nodes' effects are integrated out by a variational approximation, so the "
        "log-likelihood is a lower bound."
    )
    fit = as_fit(model, net, whole.names, ordered, options, note)
    state = {"untested": np.array(order) >= len(setup.names)}
    for kind, mean, variance in zip(model.effects, *effects, strict=True):
        state |= {f"mean.{kind}": mean, f"sd.{kind}": variance**0.5}
    return replace(fit, robust_cov=None, state={**fit.state, **state})


def _meanings(model: Spatial, setup: Setup, result: Estimate) -> Iterator[str]:
    """What an infinite intercept says about the curve."""
    limit = dict(zip(setup.names, result.limits, strict=True))
    pb, alpha, gamma = (limit.get(f"{part}.intercept") for part in ARGUMENTS)
    if limit.get("dispersion.intercept") == -np.inf:
        yield "The counts vary no more than Poisson counts would. Use family='poisson'."
    if pb == np.inf and model.is_valued:
        yield "The mean is a pure power of distance, so pb and α are known only in combination."
    elif pb == np.inf:
        yield "pb is at its boundary of 1: the curve starts from a certain tie at distance 0."
    if gamma == np.inf and model.sif in ("power_law", "logistic"):
        yield "With γ infinite this function is an exponential. Use sif='exponential'."
    elif gamma == np.inf and model.sif == "attenuated_power_law":
        yield "With γ infinite this function is a step at distance 1/α."
    elif -np.inf in (alpha, gamma) and model.sif != "logistic":
        yield "Tie probability does not fall with distance in the way this function needs."
