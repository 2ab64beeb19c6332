"""The posterior, by the exchange algorithm (Murray, Ghahramani and MacKay 2006).

Each proposal of coefficients comes with a network simulated under them, which cancels the
normalising constants. That network is the end of a chain several autocorrelation times long.
Unobserved dyads are imputed by a second chain between proposals.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jaxnet.models.ergm.fitting.target import Sampled, Target

_TIMES_A_NETWORK = 4
_LEAST_PROPOSALS_A_NETWORK = 1_000
_MOST_DRAWS = 200_000


@dataclass(frozen=True)
class _Proposal:
    """Some moves are a random walk. The others are autoregressive about `mean`, which is
    accepted more often where the posterior is nearly normal."""

    mean: np.ndarray
    root: np.ndarray

    def draw(self, free: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Proposals for each chain, and the logs of their Hastings ratios."""
        chains, size = free.shape
        here = np.linalg.solve(self.root, (free - self.mean).T).T
        is_walk = rng.random((chains, 1)) < 0.3
        stride = np.where(is_walk, 1.5 / size**0.5, min(1.9 / size**0.5, 1))
        kept = np.where(is_walk, 1, np.sqrt(1 - np.minimum(stride, 1) ** 2))
        there = kept * here + stride * rng.standard_normal(here.shape)
        log_ratio = np.where(is_walk, 0, (there**2 - here**2) / 2).sum(axis=1)
        return self.mean + there @ self.root.T, log_ratio


class _Exchange:
    def __init__(self, target: Target) -> None:
        self.target, self.rng, fitter = target, target.rng, target.fitter
        self.lengths = [
            int(max(_TIMES_A_NETWORK * run.time, _LEAST_PROPOSALS_A_NETWORK)) for run in fitter.runs
        ]
        self.proposal = _Proposal(target.mean, target.root)
        shape = fitter.chains[0].n_chains, len(target.mean)
        spread = self.rng.standard_normal(shape) @ target.root.T
        self.free = target.allowed(target.mean + spread, target.mean)
        for run in fitter.runs:
            run.chains.position, run.chains.most_ties = run.position, np.inf

    def draws(self, count: int) -> np.ndarray:
        simulating, *imputing = self.target.fitter.chains
        draws = np.empty((len(self.free), count, self.free.shape[1]))
        for k in range(count):
            eta = self.target.natural(self.free)
            observed = imputing[0].draw(eta, 1, self.lengths[1] // 2)[:, 0] if imputing else 0
            proposed, log_ratio = self.proposal.draw(self.free, self.rng)
            proposed = self.target.allowed(proposed, self.free)
            proposed_eta = self.target.natural(proposed)
            simulating.position = simulating.start
            simulated = simulating.draw(proposed_eta, 1, self.lengths[0])[:, 0]
            log_ratio += np.sum((proposed_eta - eta) * (observed - simulated), axis=1)
            log_ratio += self.target.penalty(self.free) - self.target.penalty(proposed)
            accepted = -self.rng.standard_exponential(len(log_ratio)) < log_ratio
            draws[:, k] = self.free = np.where(accepted[:, None], proposed, self.free)
        return draws

    def warm_up(self, count: int) -> None:
        """Move the proposal halfway from the normal approximation to what the draws show."""
        draws = self.draws(count).reshape(-1, self.free.shape[1])
        mean, root = self.proposal.mean, self.proposal.root
        cov = (np.atleast_2d(np.cov(draws.T)) + root @ root.T) / 2
        self.proposal = _Proposal((mean + draws.mean(axis=0)) / 2, np.linalg.cholesky(1.15 * cov))


def samples(target: Target) -> Iterator[Sampled]:
    """Ever longer chains, until the budget ends."""
    exchange = _Exchange(target)
    chains, size = exchange.free.shape
    block = max(200 * size // chains, 12 * size)
    exchange.warm_up(block)
    most = min(_MOST_DRAWS, 4 * target.fitter.budget / sum(exchange.lengths))
    free = exchange.draws(block)
    yield Sampled(free)
    while free[..., 0].size < most:
        free = np.concatenate([free, exchange.draws(max(block, free.shape[1] // 4))], axis=1)
        yield Sampled(free)
