"""The posterior, on a likelihood estimated from runs at many values of the coefficients.

Together the runs are a sample from a mixture of ERGMs, whose normalising constants follow by
reverse logistic regression (Geyer 1994). Reweighting then gives the constant at any coefficients
among them. Each simulated network so serves the whole posterior, but more are needed with every
coefficient.
"""

from collections.abc import Iterator

import numpy as np
lazy from scipy.special import softmax

from jaxnet.models.ergm.chains.chains import Runaway
from jaxnet.models.ergm.chains.sampling import Run
from jaxnet.models.ergm.fitting.target import Sampled, Target

MOST_COEFFICIENTS = 8
_LEAST_RUNS, _MOST_RUNS = 32, 256
_FIRST_DRAWS = 2_048
_DRAWS_A_TIME, _BURN_IN = 2, 4
_LEAST_TIME = 250
_WIDER = 1.3  # Runs are spread more widely than the posterior, to cover its tails.
_MOST_ESCAPES = 1 / 16  # As a share of the runs.
_GROUPS = 16  # Whole runs are left out in turn, so the errors allow for slow mixing.
_MOST_NOISE = 0.03  # The log-likelihood's variance, on average over the posterior.
_CHAINS, _LENGTH = 4, 1_000
_FREEDOM = 8  # Of the t distribution that proposes coefficients.


class _Runs:
    """Runs of the free chains, or of those that impute."""

    def __init__(self, warm: Run, length: int) -> None:
        self.warm, self.length, self.escapes = warm, length, 0
        self.shifts = np.zeros((0, len(warm.eta)))
        self.gains = np.zeros((0, len(warm.eta)))
        self.weights = np.zeros(0)  # For each draw: with all runs, then without each group.
        self.levels = np.zeros(0)

    def add(self, etas: np.ndarray) -> None:
        chains, burnt = self.warm.chains, _BURN_IN * _DRAWS_A_TIME
        interval = int(max(self.warm.time, _LEAST_TIME) / _DRAWS_A_TIME)
        self.shifts = np.concatenate([self.shifts, etas - self.warm.eta])
        gains, done = [self.gains], len(self.shifts) - len(etas)
        while len(shifts := self.shifts[done : done + chains.n_chains]):
            chains.position = self.warm.position
            try:
                drawn = chains.draw(self.warm.eta + shifts, burnt + self.length, interval)
            except Runaway:
                # A run far out in a tail can leave for a denser phase, so it is tried nearer in.
                shifts /= 2
                self.escapes += 1
                if self.escapes > _MOST_ESCAPES * len(self.shifts):
                    raise
            else:
                gains, done = [*gains, *drawn[:, burnt:]], done + chains.n_chains
        self.gains = np.concatenate(gains)
        self._weigh()

    @np.errstate(divide="raise", invalid="raise", over="raise")
    def _weigh(self) -> None:
        count = len(self.shifts)
        means = self.gains.reshape(count, self.length, -1).mean(axis=1)
        # The trapezoid rule gives the constants well enough to start from.
        guess = np.sum((self.shifts - self.shifts.mean(0)) * (means + means.mean(0)), axis=1) / 2
        logs = self.gains @ self.shifts.T - guess
        self.levels = logs.max(axis=1)
        densities = np.exp(logs - self.levels[:, None])
        scales = _balanced(densities, np.ones(count))
        self.weights = np.zeros((len(logs), 1 + _GROUPS))
        for column, group in enumerate(range(-1, _GROUPS)):
            runs = np.arange(count) // 2 % _GROUPS != group
            draws = runs.repeat(self.length)
            own = densities[draws][:, runs]
            self.weights[draws, column] = 1 / (own @ _balanced(own, scales[runs]))

    def log_constants(self, etas: np.ndarray) -> np.ndarray:
        """Up to a constant in each column, which are those of `weights`."""
        parts = []
        for some in np.array_split(etas, 1 + len(etas) * len(self.gains) // 2**17):
            logs = (some - self.warm.eta) @ self.gains.T - self.levels
            top = logs.max(axis=1, keepdims=True)
            parts.append(top + np.log(np.exp(logs - top) @ self.weights + 1e-300))
        return np.concatenate(parts)


def _balanced(densities: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Factors for the (draw, run) densities that give every run an equal share of the draws."""
    length = len(densities) / len(scales)
    for _ in range(100):
        shares = densities * scales / (densities @ scales)[:, None]
        totals = shares.sum(axis=0)
        if np.abs(totals / length - 1).max() < 1e-4:
            return scales
        hessian = np.diag(totals + 1e-6 * length) - shares.T @ shares
        step = np.linalg.solve(hessian, length - totals)
        scales = scales * np.exp(step / max(np.abs(step).max(), 1))
    raise FloatingPointError("The runs do not overlap.")


class _Sampler:
    def __init__(self, target: Target, length: int) -> None:
        self.target, self.rng = target, target.rng
        self.sides = [_Runs(run, length) for run in target.fitter.runs]
        self.mean, self.root = target.mean, target.root
        for chains in target.fitter.chains:
            chains.most_ties = 2 * target.fitter.problem.plausible_ties[1] + 100

    def add_runs(self, deviations: np.ndarray) -> None:
        """A run at each deviation from the mean, and one opposite to it."""
        pairs = np.stack([deviations, -deviations], axis=1).reshape(-1, len(self.mean))
        free = self.target.allowed(self.mean + _WIDER * pairs, self.target.mean)
        for side in self.sides:
            side.add(self.target.natural(free))

    def propose(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Independent proposals, and their log importance weights in each replicate."""
        normal = self.rng.standard_normal((count, len(self.mean)))
        scores = normal / np.sqrt(self.rng.chisquare(_FREEDOM, (count, 1)) / _FREEDOM)
        proposed = self.mean + scores @ self.root.T
        free = self.target.allowed(proposed, self.target.mean)
        logs = (_FREEDOM + len(self.mean)) / 2 * np.log1p((scores**2).sum(axis=1) / _FREEDOM)
        logs = np.where((free == proposed).all(axis=1), logs - self.target.penalty(free), -1e300)
        etas = self.target.natural(free)
        simulated, *imputed = (side.log_constants(etas) for side in self.sides)
        return free, logs[:, None] + sum(imputed) - simulated

    def adapt(self) -> None:
        free, logs = self.propose(_LENGTH)
        weights = softmax(logs, axis=0)[:, 0]
        # The old proposal counts as a few draws, in case the weights leave hardly any.
        trust = 1 / (1 + 2 * len(self.mean) * weights @ weights)
        cov = np.atleast_2d(np.cov(free.T, aweights=weights, ddof=0))
        self.mean = trust * weights @ free + (1 - trust) * self.mean
        self.root = np.linalg.cholesky(trust * cov + (1 - trust) * self.root @ self.root.T)

    def walk(self, free: np.ndarray, logs: np.ndarray) -> np.ndarray:
        """Metropolis-Hastings chains through the proposals, each from a draw by their weights."""
        chosen = np.arange(len(free)).reshape(-1, _CHAINS)
        thresholds = logs + self.rng.standard_exponential(len(logs))
        here = self.rng.choice(len(free), _CHAINS, p=softmax(logs, axis=0))
        for step in chosen:
            step[:] = here = np.where(thresholds[step] > logs[here], step, here)
        return free[chosen.T]


def _jackknife(replicates: np.ndarray) -> np.ndarray:
    """The variance of what has the columns of `_Runs.weights`."""
    return (_GROUPS - 1) * replicates[:, 1:].var(axis=1)


def samples(target: Target) -> Iterator[Sampled]:
    """Ever more accurate samples, of which there may be none."""
    pairs = target.fitter.chains[0].n_chains
    pairs //= 2 - pairs % 2
    pairs *= -(-_LEAST_RUNS // (2 * pairs))
    sampler, runs = _Sampler(target, max(_FIRST_DRAWS // (2 * pairs), 16)), 0
    deviations = target.rng.standard_normal((pairs, len(target.mean))) @ target.root.T
    while runs < max(_MOST_RUNS, 4 * pairs) and target.is_within_budget:
        try:
            sampler.add_runs(deviations)
        except Runaway, FloatingPointError:
            return
        runs += 2 * len(deviations)
        sampler.adapt()
        free, logs = sampler.propose(_CHAINS * _LENGTH)
        weights, draws = softmax(logs, axis=0), sampler.walk(free, logs[:, 0])
        noise = _jackknife(np.log(weights + 1e-300)) @ weights[:, 0]
        if noise < _MOST_NOISE:
            centred = (free - sampler.mean) @ target.fitter.space.basis.T
            yield Sampled(draws, _jackknife(centred.T @ weights), runs)
        more = pairs * max(runs // (4 * pairs), 1)
        deviations = target.rng.choice(draws.reshape(-1, free.shape[1]), more) - sampler.mean
