"""The maximum pseudo-likelihood estimate, with standard errors that allow for dependence."""

from dataclasses import replace

import numpy as np

from jaxnet.inference import uncertainty
from jaxnet.inference.newton import Point
from jaxnet.models.ergm.chains.chains import Runaway
from jaxnet.models.ergm.chains.sampling import networks_from
from jaxnet.models.ergm.fitting.problem import Outcome, Problem
from jaxnet.models.ergm.fitting.pseudo import Peak, Pseudo
from jaxnet.models.ergm.rows import rows_of, weighted_gram
from jaxnet.progress import report

_SIMULATIONS = 200
# Past this much work, the network is large enough for the sandwich over nodes.
_MOST_ROWS_TO_SIMULATE = 30_000
_MOST_TIES_TO_SIMULATE = 2_000


def fit(problem: Problem) -> Outcome:
    """Where dyads are independent, this is the maximum likelihood estimate."""
    report("Maximising the pseudo-likelihood")
    spec, rows, basis = problem.spec, problem.rows, problem.space.basis
    pseudo = problem.pseudo(problem.space)
    start = problem.independent.coef
    # What runs away is only seen to do so from a start near the middle.
    if problem.independent.flat.size:
        start = problem.space.origin
    peak = problem.mple(problem.space, problem.prior, start)
    free, inverse = peak.point.theta, peak.inverse
    each = pseudo.logistic(free)
    noise = np.zeros_like(inverse) if rows.is_exact else rows.sampling_variance(pseudo.scores(free))
    outcome = Outcome(
        method="exact" if rows.is_exact else "sample",
        coef=peak.coef,
        limits=peak.limits,
        cov=basis @ inverse @ basis.T,
        mc_error=np.sqrt(np.diag(basis @ inverse @ noise @ inverse @ basis.T).clip(0)),
        loglik=float(peak.point.moments.value),
        loglik_error=float(np.sqrt(rows.sampling_variance(each.log_prob[:, None])[0, 0])),
        converged=bool(peak.converged),
    )
    if not peak.converged:
        hint = " Fix the decay, as in gwesp(0.5, fixed=TRUE)." * bool(spec.is_decay.any())
        return replace(outcome, method="mple", notes=(f"The pseudo-likelihood has no peak.{hint}",))
    if spec.is_independent:
        return replace(outcome, robust_cov=basis @ _over_nodes(pseudo, peak) @ basis.T)
    sandwich, note = _sandwich(problem, pseudo, peak)
    notes = [note]
    if spec.pool.n_unobserved:
        notes.append("Change statistics treat unobserved dyads as untied; method='mcmle' does not.")
    return replace(
        outcome,
        method="mple",
        likelihood="pseudo-likelihood",
        cov=basis @ sandwich @ basis.T,
        notes=tuple(notes),
        state={"naive_cov": outcome.cov},
    )


def _sandwich(problem: Problem, pseudo: Pseudo, peak: Peak) -> tuple[np.ndarray, str]:
    if not peak.inverse.any():
        return peak.inverse, "No coefficient has a finite estimate."
    note = "Standard errors are a sandwich in which dyads that share a node may be correlated."
    small = len(problem.rows.kind) <= _MOST_ROWS_TO_SIMULATE
    if small and problem.spec.net.n_edges <= _MOST_TIES_TO_SIMULATE:
        report("Simulating for the standard errors")
        try:
            if (simulated := _over_simulations(problem, pseudo, peak)) is not None:
                return simulated, f"Standard errors are a sandwich from {_SIMULATIONS} simulations."
        except Runaway:
            pass
        note += " Networks simulated at these estimates are unlike the observed one: check the fit."
    return _over_nodes(pseudo, peak), note


def _over_nodes(pseudo: Pseudo, peak: Peak) -> np.ndarray:
    point, kinds, slopes = peak.point, pseudo.rows.kinds, pseudo.slopes(peak.point.theta)
    squares = weighted_gram(kinds.x, kinds.weight * pseudo.logistic(point.theta).residual ** 2)
    moments = point.moments._replace(squares=slopes.T @ squares @ slopes)
    point = Point(point.theta, moments, point.penalty)
    return uncertainty.robust_covariance(point, peak.inverse, pseudo.node_products(point.theta))


def _over_simulations(problem: Problem, pseudo: Pseudo, peak: Peak) -> np.ndarray | None:
    """Godambe's sandwich under the fitted model, or None if that model is far from the data."""
    spec, net, free = problem.spec, problem.spec.net, peak.point.theta
    eta = spec.parameters.natural(peak.coef)
    scores, information = [], []
    chains = problem.chains(peak.coef)
    for simulated in networks_from(chains, eta, _SIMULATIONS):
        seen = simulated.observing(net.missing, net.is_ego)
        moments = replace(pseudo, rows=rows_of(spec, seen, eta, problem.key())).moments(free)
        scores.append(moments.gradient)
        information.append(-moments.hessian)
    # In the coordinates where the observed information is the identity.
    variances, axes = np.linalg.eigh(peak.inverse)
    kept = variances > 1e-12 * variances[-1]
    root = axes[:, kept] * np.sqrt(variances[kept])
    prior = peak.point.penalty.precision
    bread = root.T @ (np.mean(information, axis=0) + prior) @ root
    if np.linalg.eigvalsh(bread)[0] < 0.1:
        return None
    effect = root @ np.linalg.inv(bread) @ root.T
    return effect @ (np.transpose(scores) @ scores / len(scores) + prior) @ effect
