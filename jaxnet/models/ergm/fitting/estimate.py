"""Choose the estimator, and run it to the end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxnet.dyads.observed import Observed
from jaxnet.errors import InputError, ModelError
from jaxnet.inference import independent
from jaxnet.inference.priors import Normal
from jaxnet.inference.threads import one_blas_thread
from jaxnet.models.ergm.fitting import mple
from jaxnet.models.ergm.fitting.loglik import log_likelihood
from jaxnet.models.ergm.fitting.mcmle import Fitter
from jaxnet.models.ergm.fitting.posterior import posterior
from jaxnet.models.ergm.fitting.problem import Outcome, Problem
from jaxnet.models.ergm.independent import Logit
from jaxnet.models.ergm.rows import MOST_ROWS
from jaxnet.models.ergm.specification import Specification
from jaxnet.network.grouped import Data, GroupedNetwork
from jaxnet.results.model import Options
from jaxnet.terms.collinearity import require_independent
from jaxnet.terms.design import Covariates
from jaxnet.terms.term import Term

DEFAULT_PRIOR = Normal(0, 10)
# The pseudo-likelihood only gives a start, so a modest sample will do for it.
_ROWS_FOR_A_START = 300_000


def estimate(
    spec: Specification, offset_coef: Sequence[float], options: Options, driver: str
) -> Outcome:
    _require_estimable(spec, spec.net, options)
    prior = options.prior
    if options.method == "mcmc" and (prior is None or isinstance(prior, dict)):
        prior = dict.fromkeys(spec.names, DEFAULT_PRIOR) | (prior or {})

    def problem_with(most_rows: int) -> Problem:
        problem = Problem.of(spec, offset_coef, prior, options.seed, driver, most_rows)
        _require_possible(problem, offset_coef)
        problem.require_distinct_terms()
        return problem

    if options.method != "mcmc" and spec.is_independent:
        problem = problem_with(_ROWS_FOR_A_START)
        if problem.rows.is_exact:
            return mple.fit(problem)
        suits_engine = problem.space.basis.shape == (spec.changes.width,) * 2
        if suits_engine and len(spec.pool.sizes) == 1 and any(p.is_edges for p in spec.pieces):
            return _by_engine(spec, Observed(spec.net), problem.independent.coef, options)
    if options.method == "mple" or (options.method == "mcmle" and spec.is_independent):
        problem = problem_with(MOST_ROWS)
        outcome = mple.fit(problem)
        if outcome.converged and spec.parameters.decays:
            _require_room(spec, outcome.coef, problem.observed)
        return outcome

    problem = problem_with(_ROWS_FOR_A_START if spec.pool.is_whole else MOST_ROWS)
    # Idle BLAS threads spin, which takes cores from the chains.
    with one_blas_thread():
        return _by_simulation(problem, options.method)


def _by_simulation(problem: Problem, method: str) -> Outcome:
    fitter = Fitter(problem)
    outcome = fitter.run()
    if outcome.converged and method == "mcmc":
        outcome = posterior(fitter, outcome)
    if not outcome.converged:
        return outcome
    _require_room(problem.spec, outcome.coef, problem.observed + fitter.runs[0].mean.clip(0))
    loglik, error = log_likelihood(problem, outcome.coef, fitter.runs)
    return replace(outcome, loglik=loglik, loglik_error=error)


def estimate_from_counts(spec: Specification, net: GroupedNetwork, options: Options) -> Outcome:
    _require_estimable(spec, net, options)
    is_edges = np.array([piece.is_edges for piece in spec.piece_of])
    if options.method == "mcmc" or spec.is_offset.any() or not is_edges.any():
        raise ModelError(
            "On counts, an ERGM needs the term edges, no offset and the default method."
        )
    observed = Observed(net)
    return _by_engine(spec, observed, is_edges * np.log(observed.density), options)


def _require_estimable(spec: Specification, net: Data, options: Options) -> None:
    if options.optimizer is not None or options.dtype is not None:
        raise ModelError("An ERGM chooses its own steps and precision. Drop optimizer= and dtype=.")
    if spec.is_offset.all():
        raise ModelError("Every term is an offset, so there is nothing to fit. Use jn.simulate.")
    independent.require_variation(net)
    if len(spec.pool.sizes) > 1 and net.n_edges == spec.pool.n_dyads - spec.pool.n_unobserved:
        raise InputError("Every observed dyad is tied, so there is nothing to fit.")
    free = [p.built for p in spec.pieces if isinstance(p.built, Term) and not p.is_offset]
    if free:
        require_independent(Covariates(free), spec.net)


def _require_possible(problem: Problem, offset_coef: Sequence[float]) -> None:
    spec = problem.spec
    if not spec.is_offset.any():
        return
    seen = (problem.observed @ spec.parameters.jacobian(problem.space.origin))[spec.is_offset]
    for name, coef, value in zip(
        np.array(spec.names)[spec.is_offset], offset_coef, seen, strict=True
    ):
        if float(coef) == -np.inf and value > 1e-6:
            raise InputError(
                f"{name} has the coefficient −inf, which forbids it, but it is {value:.6g} in the "
                "network. Give a finite offset, or remove those ties."
            )


def _require_room(spec: Specification, coef: np.ndarray, columns: np.ndarray) -> None:
    """A curved term's last column counts what lies past its cutoff, where its weights are rough."""
    effects = np.abs(spec.parameters.natural(coef) * columns)
    for k, first, width in spec.parameters.decays:
        if effects[first + width - 1] > 0.01:
            raise ModelError(
                f"{spec.piece_of[k].text}: at the decay {coef[k + 1]:.2f}, counts past {width - 1} "
                "still matter. Raise cutoff=, or fix the decay."
            )


def _by_engine(
    spec: Specification, observed: Observed, start: np.ndarray, options: Options
) -> Outcome:
    """Independent dyads that are counted, or too many to list and too varied to group."""
    to_coef = np.linalg.inv(spec.parameters.linear)
    regression = independent.Regression(Logit.of(spec), spec.names, to_coef)
    starts = regression.theta(start)[None]
    found = independent.estimate(
        regression, observed, starts, method="auto", seed=options.seed, prior=options.prior
    )
    notes = () if found.converged else ("The likelihood has no peak. Try fewer terms.",)
    return Outcome(**{k: v for k, v in vars(found).items() if k != "draws"}, notes=notes)
