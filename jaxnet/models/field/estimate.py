"""Fit a field by each method, and fill in the values that were not seen."""

from typing import NamedTuple

import numpy as np

from jaxnet.errors import ModelError
from jaxnet.inference.priors import Penalty
from jaxnet.models.field.equations import (
    Enumeration,
    Pseudo,
    likelihood_equation,
    path_log_likelihood,
)
from jaxnet.models.field.field import Field, neighbour_sums
from jaxnet.models.field.gibbs import Chains, conditionals
from jaxnet.models.field.solve import Root, solve, solve_noisy
from jaxnet.progress import report

MOST_STATES = 2**16
_DRAWS, _LEAST_SWEEPS, _BURN = 400, 40, 20


class Outcome(NamedTuple):
    root: Root
    probabilities: np.ndarray
    loglik: float = np.nan
    loglik_error: float = 0.0


def is_enumerable(field: Field) -> bool:
    n, levels = field.shape
    return n <= 16 and levels**n <= MOST_STATES


def by_enumeration(field: Field, prior: Penalty) -> Outcome:
    if not is_enumerable(field):
        raise ModelError(
            f"method='exact' visits every state, up to {MOST_STATES:,}, and {field.shape[0]:,} "
            f"nodes with {field.shape[1]} levels have more. Use 'mple' or 'mcmle'."
        )
    every = Enumeration(field)
    root = solve(every.equation, np.zeros(len(field.names)), prior)
    return Outcome(root, every.probabilities(root.theta), every.log_likelihood(root.theta))


def by_chains(field: Field, prior: Penalty, method: str, rng: np.random.Generator) -> Outcome:
    pseudo, seen = Pseudo(field), field.indicators(field.seen[:, None])
    root = solve(pseudo.without_hidden, np.zeros(len(field.names)), prior)
    if root.problem:
        return Outcome(root, seen[:, :, 0])
    if method == "mple" and not field.hidden.size:
        return Outcome(root, seen[:, :, 0], float(pseudo.log_likelihood(root.theta, seen)[0]))
    held = Chains(field, field.hidden, rng)
    sweeps = max(_DRAWS // held.count, _LEAST_SWEEPS)
    if field.hidden.size:
        root = solve_noisy(
            lambda theta, effort: pseudo.equation(held, theta, sweeps * effort, _BURN * effort),
            root.theta,
            prior,
        )
    if method == "mcmle":
        free = Chains(field, np.arange(field.shape[0]), rng)
        root = solve_noisy(
            lambda theta, effort: likelihood_equation(
                held, free, theta, 2 * sweeps * effort, 2 * _BURN * effort
            ),
            root.theta,
            prior,
        )
    if root.problem:
        return Outcome(root, seen[:, :, 0])
    report("Filling in the hidden values")
    sweeps, burn = sweeps * root.effort, _BURN * root.effort
    p, values = _filled(held, pseudo, root.theta, 2 * sweeps, burn)
    if method == "mcmle":
        report("Integrating the log-likelihood")
        return Outcome(root, p, *path_log_likelihood(held, free, root.theta, sweeps, burn))
    return Outcome(root, p, float(values.mean()), float(values.std(ddof=1) / len(values) ** 0.5))


def _filled(
    held: Chains, pseudo: Pseudo, theta: np.ndarray, sweeps: int, burn: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's probabilities, and a log pseudo-likelihood from each chain.

    A mean of conditional probabilities is less noisy than a count of the levels drawn.
    """
    field = held.field
    ties, own = field.ties[field.hidden], field.own_scores(theta)[field.hidden, :, None]
    p, values = field.indicators(field.seen[:, None])[:, :, 0], []
    for sweep, marks in enumerate(held.run(theta, sweeps, burn)):
        given = conditionals(own + theta[-1] * neighbour_sums(ties, marks))
        p[field.hidden] += given.mean(axis=2) / sweeps
        if sweep % 8 == 0:
            values.append(pseudo.log_likelihood(theta, marks))
    return p, np.mean(values, axis=0)
