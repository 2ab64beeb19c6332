"""Choose a method, run it, and report what it found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import ConvergenceError, ModelError
from jaxnet.inference.diagnostics import error_of_mean
from jaxnet.models.latent import alignment, evidence, point, posterior, predictive, variational
from jaxnet.models.latent.ascent import MODE, VARIATIONAL, Guess
from jaxnet.models.latent.parameters import Theta, Values
from jaxnet.models.latent.problem import EXACT_NODES, Problem
from jaxnet.models.latent.search import search
from jaxnet.models.latent.setup import Setup
from jaxnet.models.latent.starts import components
from jaxnet.network.padding import padded
from jaxnet.progress import log, report
from jaxnet.results.fit import Fit
from jaxnet.results.model import Options

# "auto" samples up to this many nodes.
QUICK_NODES = 500
MOST_MCMC_NODES = 4000
# A layout whose bound is this near the best may hold a fair share of the posterior.
_RIVAL = 10.0


@dataclass(frozen=True)
class _Outcome:
    """`values` are draws of (chain, draw, ...) for "mcmc", and otherwise means, with any `sds`."""

    method: str
    values: Values
    sds: Values
    point: Theta
    converged: bool
    notes: tuple[str, ...]


def estimate(model: Any, setup: Setup, options: Options) -> Fit:
    n, rng = setup.net.n_nodes, np.random.default_rng(options.seed)
    method, notes = _choose(options, n)
    exact = method == "mcmc" or n <= EXACT_NODES
    problem = Problem.of(setup, options.prior, exact, options.dtype or _precision(setup, method))
    found = search(problem, rng, wants_rivals=method == "mcmc")
    _require_finite(found[0][0])
    start = variational.with_clusters(problem, found[0][1], rng)
    optimizer = options.optimizer if method == "vi" else None
    summit = variational.settle(problem, start, VARIATIONAL, rng, "Fitting positions", optimizer)
    _require_finite(summit.value)
    if method == "mcmc":
        rivals = [guess for bound, guess in found[1:] if bound > found[0][0] - _RIVAL]
        outcome = _by_mcmc(problem, summit.guess, rivals, model, rng)
        if options.method == "auto" and not outcome.converged:
            method, notes = "vi", [f"'auto' tried 'mcmc', and then chose 'vi'. {outcome.notes[0]}"]
            log.warning("The chains did not agree in time, so this is a variational fit.")
    if method == "vi":
        outcome = _by_vi(problem, summit, rng)
    elif method == "map":
        outcome = _by_map(problem, summit.guess, options.optimizer, rng)
    state = _state(problem, outcome, rng)
    loglik, loglik_error = point.conditional_loglik(problem, summit.guess.at(outcome.point), rng)
    score = evidence.integrated(problem, summit.guess, rng)
    state["integrated_loglik"] = np.array(score.value)
    state["n_hyperparameters"] = np.array(evidence.n_hyperparameters(problem))
    notes += [*outcome.notes, *_remarks(problem, state), score.note]
    family = problem.logit.family
    return Fit(
        model=model,
        title=model.title(),
        networks=(setup.net,),
        method=outcome.method,
        seed=options.seed,
        **_coefficients(setup.names, outcome),
        loglik=loglik,
        loglik_error=loglik_error,
        likelihood=f"{family.likelihood if family else 'likelihood'} given latent positions",
        n_dyads=setup.n_observed,
        converged=outcome.converged,
        notes=tuple(notes),
        state=state,
    )


def _choose(options: Options, n: int) -> tuple[str, list[str]]:
    if options.method == "mcmc" and n > MOST_MCMC_NODES:
        raise ModelError(
            f"method='mcmc' holds n × n matrices, and takes up to {MOST_MCMC_NODES:,} nodes; this "
            f"network has {n:,}. Use method='vi'."
        )
    if options.method == "mcmc" and options.optimizer is not None:
        raise ModelError("method='mcmc' uses no optimizer. Drop it, or use 'vi' or 'map'.")
    if options.method != "auto":
        return options.method, []
    if options.optimizer is not None:
        return "vi", ["'auto' chose 'vi', since an optimizer was given."]
    if n > QUICK_NODES:
        return "vi", [f"'auto' chose 'vi', since the network has over {QUICK_NODES} nodes."]
    return "mcmc", [f"'auto' chose 'mcmc', since the network has at most {QUICK_NODES} nodes."]


def _precision(setup: Setup, method: str) -> type:
    """float32, unless its rounding of large values would show. Chains notice it soonest."""
    if setup.is_normal:
        wide = abs(setup.mean_and_sd[0]) > 10 * setup.unit or not 1e-9 < setup.unit < 1e9
    else:
        steep = method == "mcmc" and setup.family_name == "poisson"
        wide = setup.values.max() > 2**24 or (steep and np.linalg.norm(setup.values) > 1e5)
    return np.float64 if wide else np.float32


def _require_finite(value: float) -> None:
    if not np.isfinite(value):
        raise ConvergenceError(
            "The search for positions left the range of numbers. Check the prior and the "
            "covariates for extreme values, or lower the optimizer's learning rate."
        )


def _by_mcmc(
    problem: Problem, best: Guess, rivals: list[Guess], model: Any, rng: np.random.Generator
) -> _Outcome:
    guesses = [best, *(variational.with_clusters(problem, g, rng) for g in rivals[: model.chains])]
    starts = [_dispersed(guesses[k % len(guesses)], rng) for k in range(model.chains)]
    draws, converged, note = posterior.sample(problem, starts, model.budget, rng)
    report("Summarising the draws")
    aligned = alignment.procrustes(draws, best.mean.positions[: problem.n], problem.setup.inner)
    positions = aligned["positions"].mean(axis=(0, 1)) / problem.setup.length
    coef = np.linalg.solve(problem.to_coef, draws["coef"].mean(axis=(0, 1)))
    mean = best.mean._replace(coef=coef, positions=padded(positions, problem.size))
    nearest = point.nearest(problem, best.at(mean), _stored("mcmc", draws, {}), rng)
    advice = (
        "Estimates are posterior means, and SEs are posterior standard deviations."
        if converged
        else "Raise LatentSpace's budget=, try another dim or fewer clusters, or use method='vi'."
    )
    return _Outcome("mcmc", draws, {}, nearest, converged, (note, advice))


def _dispersed(guess: Guess, rng: np.random.Generator) -> Theta:
    theta, sd = guess.mean, np.exp(guess.log_sd)
    return theta._replace(
        positions=rng.normal(theta.positions, sd[:, :1]),
        effects=rng.normal(theta.effects, sd[:, 1:]),
    )


def _climbing_notes(problem: Problem, summit: variational.Summit) -> list[str]:
    notes = [] if problem.exact else ["Fitted to all ties, and to samples of the other dyads."]
    if not summit.converged:
        notes.append(
            "The objective was still changing when the steps ran out. Try another seed or dim, or "
            "if you gave an optimizer, another learning rate."
        )
    return notes


def _by_vi(problem: Problem, summit: variational.Summit, rng: np.random.Generator) -> _Outcome:
    setup, sd = problem.setup, np.exp(summit.guess.log_sd[: problem.n])
    sds = {"positions": sd[:, :1] * setup.length}
    sds |= dict(zip(setup.effects, sd.T[1:] * setup.unit, strict=True))
    values = problem.named(summit.guess.mean)
    report("Summarising the fit")
    nearest = point.nearest(problem, summit.guess, _stored("vi", values, sds), rng)
    note = (
        "Variational estimates, with no standard errors: this method leaves out how the "
        "coefficients and positions vary together, so its intervals would be too narrow. "
        "method='mcmc' gives intervals that hold."
    )
    notes = note, *_climbing_notes(problem, summit)
    return _Outcome("vi", values, sds, nearest, summit.converged, notes)


def _by_map(problem: Problem, guess: Guess, optimizer: Any, rng: np.random.Generator) -> _Outcome:
    summit = variational.settle(problem, guess, MODE, rng, "Climbing to the mode", optimizer)
    _require_finite(summit.value)
    note = (
        "The joint posterior mode, with no standard errors: it leaves out all uncertainty in the "
        "positions, and its coefficients can lie far from the posterior means."
    )
    mode, notes = summit.guess.mean, (note, *_climbing_notes(problem, summit))
    return _Outcome("map", problem.named(mode), {}, mode, summit.converged, notes)


def _stored(method: str, values: Values, sds: Values) -> Values:
    """Under the names by which `Fit` and `predictive` read them."""
    if method == "mcmc":
        return {"draws" if k == "coef" else f"draws.{k}": own for k, own in values.items()}
    means = {f"mean.{name}": np.asarray(own) for name, own in values.items()}
    return means | {f"sd.{name}": own for name, own in sds.items()}


def _state(problem: Problem, outcome: _Outcome, rng: np.random.Generator) -> Values:
    setup, state = problem.setup, {}
    nearest = alignment.principal_axes(problem.named(outcome.point), setup.inner)
    values = alignment.procrustes(outcome.values, nearest["positions"], setup.inner)
    if setup.clusters:
        if outcome.method == "mcmc":
            shape = values["loglik"].shape
            flat = {name: own.reshape(-1, *own.shape[2:]) for name, own in values.items()}
            flat, shares = alignment.relabelled(flat)
            values = {name: own.reshape(*shape, *own.shape[1:]) for name, own in flat.items()}
        else:
            shares = _mean_memberships(_stored(outcome.method, values, outcome.sds), rng)
        values, shares = alignment.by_first_member(values, shares)
        state = {"memberships": shares, "labels": shares.argmax(axis=1)}
    state["positions"] = nearest["positions"].astype(float)
    state |= {f"point.{name}": nearest[name] for name in ("coef", *setup.effects)}
    return state | _stored(outcome.method, values, outcome.sds)


def _mean_memberships(state: Values, rng: np.random.Generator) -> np.ndarray:
    total: Any = 0.0
    for draws in predictive.batches(state, rng):
        for k in range(len(draws["coef"])):
            own = {name: values[k : k + 1] for name, values in draws.items()}
            total = total + alignment.memberships(own)[0].astype(float)
    return total / total.sum(axis=1, keepdims=True)


def _coefficients(names: list[str], outcome: _Outcome) -> dict[str, Any]:
    coef, error = outcome.values["coef"], np.zeros(len(names))
    cov = np.full((len(names),) * 2, np.nan)
    if outcome.method == "mcmc":
        cov = np.atleast_2d(np.cov(coef.reshape(-1, len(names)).T))
        coef, error = coef.mean(axis=(0, 1)), error_of_mean(coef)
    return {
        "coef": pd.Series(coef, names, name="coef"),
        "status": pd.Series("estimated", names, name="status"),
        "mc_error": pd.Series(error, names, name="mc_error"),
        "cov": pd.DataFrame(cov, names, names),
    }


def _remarks(problem: Problem, state: Values) -> list[str]:
    setup, notes = problem.setup, []
    if "draws" in state or "sd.positions" in state:
        notes.append(
            "The positions and log-likelihood are those of the one layout that best gives the "
            f"mean {'values' if setup.is_valued else 'tie probabilities'}. Its own intercept is "
            f"{state['point.coef'][0]:.3g}."
        )
    means = predictive.part(state, "mean")
    means |= {k: v.mean(axis=(0, 1)) for k, v in predictive.part(state, "draws").items()}
    variances = [
        f"{name} {', '.join(f'{value:.3g}' for value in np.ravel(values))}"
        for name, values in means.items()
        if name.endswith(".var")
    ]
    notes.append(f"Variances of the nodes' values: {'; '.join(variances)}.")
    if setup.clusters:
        sizes = np.bincount(state["labels"], minlength=setup.clusters)
        notes.append(f"The clusters have {', '.join(map(str, sizes))} nodes.")
    if not setup.is_normal and (count := components(setup.net).max() + 1) > 1:
        notes.append(
            f"The network has {count:,} components. No tie says how far apart they lie, so the "
            "prior sets their separation."
        )
    if setup.net.n_unobserved:
        notes.append(f"{setup.net.n_unobserved:,} unobserved dyads are left out of the likelihood.")
    return notes
