"""Fit a field by each method, and fill in the values that were not seen."""

from typing import NamedTuple

import numpy as np

from jaxnet.errors import ModelError
from jaxnet.inference.priors import Penalty
from jaxnet.models.field.equations import (
    Enumeration,
    Equation,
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
_MOST_DISPUTE = 0.2


class Outcome(NamedTuple):
    root: Root
    probabilities: np.ndarray
    loglik: float = np.nan
    loglik_error: float = 0.0
    disputed: int = 0  # Nodes about whose probabilities the chains disagree.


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
    pseudo, seen = Pseudo(field), field.seen_marks.T
    zero = np.zeros(len(field.names))
    # The likelihood may have a peak where the pseudo-likelihood, its start, has none.
    held_in = prior.plus(Penalty.around(zero, 1)) if method == "mcmle" else prior
    is_final = method == "mple" and not field.hidden.size
    root = solve(pseudo.without_hidden, zero, held_in, pseudo.dependence if is_final else None)
    if root.problem:
        return Outcome(root, seen)
    if is_final:
        return Outcome(root, seen, pseudo.seen.log_likelihood(root.theta))
    held = Chains(field, field.hidden, rng)
    sweeps = max(_DRAWS // held.count, _LEAST_SWEEPS)
    free = Chains(field, np.arange(field.shape[0]), rng) if method == "mcmle" else None

    def equation(theta: np.ndarray, effort: float) -> Equation:
        length, burn = int(sweeps * effort), int(_BURN * effort)
        if effort > 1:
            for chains in filter(None, (held, free)):
                chains.anneal(theta, burn)
        if free is None:
            return pseudo.equation(held, theta, length, burn)
        return likelihood_equation(held, free, theta, 2 * length, burn)

    root = solve_noisy(equation, root.theta, prior)
    if root.problem:
        return Outcome(root, seen)
    report("Filling in the hidden values")
    sweeps, burn = sweeps * root.effort, _BURN * root.effort
    p, disputed, values = _filled(held, pseudo, root.theta, 2 * sweeps, burn)
    if free is not None:
        report("Integrating the log-likelihood")
        loglik = path_log_likelihood(held, free, root.theta, sweeps, burn)
        return Outcome(root, p, *loglik, disputed)
    error = values.std(ddof=1) / len(values) ** 0.5
    return Outcome(root, p, float(values.mean()), float(error), disputed)


def _filled(
    held: Chains, pseudo: Pseudo, theta: np.ndarray, sweeps: int, burn: int
) -> tuple[np.ndarray, int, np.ndarray]:
    """Each node's probabilities, how many are disputed, and each chain's log pseudo-likelihood.

    A mean of conditional probabilities is less noisy than a count of the levels drawn.
    """
    field = held.field
    ties, own = field.ties[field.hidden], field.own_scores(theta)[field.hidden, :, None]
    p, values = field.seen_marks.T.copy(), []
    by_chain = np.zeros_like(held.marks[field.hidden])
    for sweep, marks in enumerate(held.run(theta, sweeps, burn)):
        by_chain += conditionals(own + theta[-1] * neighbour_sums(ties, marks)) / sweeps
        if sweep % 8 == 0:
            values.append(pseudo.log_likelihood(theta, marks))
    p[field.hidden] = by_chain.mean(axis=2)
    return p, int((by_chain.std(axis=2) > _MOST_DISPUTE).any(axis=1).sum()), np.mean(values, axis=0)
