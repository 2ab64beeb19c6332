"""The posterior, by the exchange algorithm (Murray, Ghahramani and MacKay 2006).

Each proposal of coefficients comes with a network simulated under them, which cancels the
normalising constants. That network is the end of a chain several autocorrelation times long.
Unobserved dyads are imputed by a second chain between proposals.
"""

from dataclasses import dataclass, replace

import numpy as np

from jaxnet.inference.diagnostics import effective_size, error_of_mean, r_hat
from jaxnet.models.ergm.fitting.mcmle import Fitter
from jaxnet.models.ergm.fitting.problem import Outcome
from jaxnet.progress import report

TARGET_SIZE = 400
LEAST_SIZE = 100
MOST_R_HAT = 1.05
_TIMES_A_NETWORK = 4
_LEAST_PROPOSALS_A_NETWORK = 1_000
_MOST_DRAWS = 200_000
_MOST_KEPT_DRAWS = 20_000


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
    def __init__(self, fitter: Fitter, mode: Outcome) -> None:
        self.fitter, self.space = fitter, fitter.space
        self.parameters = fitter.problem.spec.parameters
        self.rng = np.random.default_rng(fitter.problem.key())
        self.lengths = [
            int(max(_TIMES_A_NETWORK * run.time, _LEAST_PROPOSALS_A_NETWORK)) for run in fitter.runs
        ]
        inverse = np.linalg.pinv(self.space.basis)
        root = np.linalg.cholesky(inverse @ mode.cov @ inverse.T)
        self.proposal = _Proposal(self.space.free(mode.coef), root)
        centre = np.tile(self.proposal.mean, (fitter.chains[0].n_chains, 1))
        self.free = self._allowed(centre + self.rng.standard_normal(centre.shape) @ root.T, centre)
        for chains in fitter.chains:
            chains.most_ties = np.inf

    def _allowed(self, free: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        allowed = [[self.parameters.allows(self.space.coef(row))] for row in free]
        return np.where(allowed, free, otherwise)

    def _natural(self, free: np.ndarray) -> np.ndarray:
        return np.array([self.parameters.natural(self.space.coef(row)) for row in free])

    def _penalty(self, free: np.ndarray) -> np.ndarray:
        return np.array([self.fitter.prior.value(row) for row in free])

    def draws(self, count: int) -> np.ndarray:
        simulating, *imputing = self.fitter.chains
        draws = np.empty((len(self.free), count, self.free.shape[1]))
        for k in range(count):
            eta = self._natural(self.free)
            observed = imputing[0].draw(eta, 1, self.lengths[1] // 2)[:, 0] if imputing else 0
            proposed, log_ratio = self.proposal.draw(self.free, self.rng)
            proposed = self._allowed(proposed, self.free)
            proposed_eta = self._natural(proposed)
            simulating.position = simulating.start
            simulated = simulating.draw(proposed_eta, 1, self.lengths[0])[:, 0]
            log_ratio += np.sum((proposed_eta - eta) * (observed - simulated), axis=1)
            log_ratio += self._penalty(self.free) - self._penalty(proposed)
            accepted = -self.rng.standard_exponential(len(log_ratio)) < log_ratio
            draws[:, k] = self.free = np.where(accepted[:, None], proposed, self.free)
        return draws

    def warm_up(self, count: int) -> None:
        """Move the proposal halfway from the normal approximation to what the draws show."""
        draws = self.draws(count).reshape(-1, self.free.shape[1])
        mean, root = self.proposal.mean, self.proposal.root
        cov = (np.atleast_2d(np.cov(draws.T)) + root @ root.T) / 2
        self.proposal = _Proposal((mean + draws.mean(axis=0)) / 2, np.linalg.cholesky(1.15 * cov))


def posterior(fitter: Fitter, mode: Outcome) -> Outcome:
    """`fitter` has found the posterior mode `mode`."""
    report("Sampling the posterior", 0)
    exchange, space = _Exchange(fitter, mode), fitter.space
    chains, size = exchange.free.shape
    block = max(200 * size // chains, 12 * size)
    exchange.warm_up(block)
    most = min(_MOST_DRAWS, 4 * fitter.budget / sum(exchange.lengths))
    free, moving = exchange.draws(block), space.basis.any(axis=1)
    while True:
        draws = space.origin + free @ space.basis.T
        effective, disagreement = effective_size(draws[..., moving]).min(), r_hat(draws).max()
        report("Sampling the posterior", min(effective / TARGET_SIZE, 1))
        if (effective >= TARGET_SIZE and disagreement < MOST_R_HAT) or free[..., 0].size >= most:
            break
        free = np.concatenate([free, exchange.draws(max(block, free.shape[1] // 4))], axis=1)
    converged = bool(effective >= LEAST_SIZE and disagreement < MOST_R_HAT)
    note = (
        f"Estimates are posterior means, and SEs are posterior standard deviations, from {chains} "
        f"chains of {free.shape[1]:,} draws: effective size at least {effective:,.0f}, "
        f"R-hat at most {disagreement:.3f}."
    )
    if not converged:
        note += " That is too little. Try fewer terms or a narrower prior, or method='mcmle'."
    return replace(
        mode,
        method="mcmc",
        coef=draws.mean(axis=(0, 1)),
        cov=np.atleast_2d(np.cov(draws.reshape(-1, draws.shape[2]).T)),
        mc_error=error_of_mean(draws),
        converged=converged,
        notes=(note,),
        state={"draws": draws[:, :: -(-draws[..., 0].size // _MOST_KEPT_DRAWS)]},
    )
