"""Monte Carlo maximum likelihood.

Trust-region Newton steps, each from a short run of warm chains, bring the simulated statistics to
the observed ones. The last run is then extended, and reweighted to the maximum, until the Monte
Carlo error is a set share of the standard error.
"""

from dataclasses import replace

import numpy as np

from jaxnet.models.ergm.chains.chains import Runaway
from jaxnet.models.ergm.chains.sampling import CHEAP, Run, sweep
from jaxnet.models.ergm.fitting import failure
from jaxnet.models.ergm.fitting.problem import Outcome, Problem
from jaxnet.models.ergm.fitting.pseudo import Logistic
from jaxnet.models.ergm.fitting.sample import Sample
from jaxnet.models.ergm.fitting.start import start_of
from jaxnet.models.ergm.rows import weighted_gram
from jaxnet.progress import report

TARGET_ERROR = 0.04  # Monte Carlo error, in standard errors.
MOST_ITERATIONS = 60
_MOST_COLLAPSES = 6
_MOST_STUCK = 4
_LEAST_EFFICIENCY = 0.4


class Fitter:
    """After `run`, `runs` holds the chains' last draws, near the estimate."""

    def __init__(self, problem: Problem) -> None:
        self.problem, spec = problem, problem.spec
        self.start = start = start_of(problem)
        self.space, self.prior = start.space, start.space.penalty(problem.prior)
        self.chains = [problem.chains(start.coef)]
        if spec.pool.n_unobserved:
            self.chains.append(problem.chains(start.coef, True))
        self.times = [4 * sweep(spec.net)] * len(self.chains)
        each = Logistic.of(problem.rows, spec.parameters.natural(start.coef))
        self.local = weighted_gram(problem.rows.kinds.x, problem.rows.kinds.weight * each.variance)
        self.pilot = 20 + 5 * self.space.basis.shape[1]
        cost = 1 + spec.net.n_edges / spec.net.n_nodes / 2
        self.budget = max(1e9 / cost, 5_000 * sweep(spec.net))
        self.runs: list[Run] = []
        self.collapses: list[tuple[np.ndarray, np.ndarray]] = []

    def run(self) -> Outcome:
        free, safe = (self.space.free(coef) for coef in (self.start.coef, self.start.safe))
        last: Sample | None = None
        radius, stuck = 0.0, 0
        for iteration in range(1, MOST_ITERATIONS + 1):
            report(f"Simulating, iteration {iteration}")
            sample, peak = self.attempt(free, last)
            if peak is not None:
                gap = self.gap_of_fresh_chains(peak)
                if gap is not None:
                    return failure.irreproducible(self.problem, peak, gap)
                return self.outcome(peak, iteration)
            if sample is None:
                for chains in self.chains:
                    chains.position = chains.start
                # A small network is cheap to try again, and can collapse by bad luck.
                patience = 1 if self.chains[0].proposals > 10 * CHEAP else 3
                if len(self.collapses) >= patience * _MOST_COLLAPSES:
                    break
                if last is None:
                    free = (free + safe) / 2
                    continue
                radius = self.length(last, free - last.at) / 3
            else:
                if last is None:
                    radius = max(4, self.distance(sample) / 5)
                elif sample.gradient @ (free - last.at) > 0:
                    radius = max(radius, 2 * self.length(last, free - last.at))
                last = sample
                stuck = stuck + 1 if failure.dead_end(self.problem, last, self.metric(last)) else 0
            if self.chains[0].proposals > self.budget or stuck >= _MOST_STUCK:
                break
            free = last.at + self.step(last, radius)
        if last is None or (len(self.collapses) >= _MOST_COLLAPSES // 2 and not stuck):
            return failure.degenerate(self.problem, last, self.collapses[-1])
        return failure.unfinished(self.problem, last, self.metric(last), self.chains[0].proposals)

    def attempt(self, free: np.ndarray, last: Sample | None) -> tuple[Sample | None, Sample | None]:
        """The sample at `free`, unless it is clearly worse than `last`, and any maximum near it."""
        try:
            sample = self.sample_at(free)
            # The change in the log-likelihood, by the trapezoid rule along the step.
            if last is None or (sample.gradient + last.gradient) @ (free - last.at) / 2 > -1:
                return self.refined(sample)
            if self.distance(sample) > 10:
                raise Runaway(self.runs[0].mean)
        except Runaway as runaway:
            self.collapses.append((self.space.coef(free), runaway.gains))
        return None, None

    def sample_at(self, free: np.ndarray) -> Sample:
        parameters, coef = self.problem.spec.parameters, self.space.coef(free)
        eta, watched = parameters.natural(coef), parameters.jacobian(coef) @ self.space.basis
        self.runs = [Run(c, eta, t, watched) for c, t in zip(self.chains, self.times, strict=True)]
        return self.extended(free, self.pilot / 3)

    def extended(self, free: np.ndarray, effective: float) -> Sample:
        for run in self.runs:
            run.extend(effective)
        if self.problem.is_far(self.problem.spec.net.n_edges + self.runs[0].mean[0]):
            raise Runaway(self.runs[0].mean)
        if self.runs[0].is_split:
            # Their mean may match the data, but no length of run would make it an estimate.
            means = self.runs[0].draws.mean(axis=1)
            raise Runaway(means[np.argmax(np.abs(means[:, 0]))])
        simulated, imputed = self.runs[0].draws, self.runs[1].draws if self.runs[1:] else None
        parameters = self.problem.spec.parameters
        sample = Sample(parameters, self.space, self.prior, simulated, imputed, free, free)
        # A drifting run overstates its time, and far from the goal a rough answer will do.
        most = np.inf if self.distance(sample) < 5 else max(8 * sweep(self.problem.spec.net), 2e5)
        self.times = [min(r.time, 2 * t, most) for r, t in zip(self.runs, self.times, strict=True)]
        return sample

    def metric(self, sample: Sample) -> np.ndarray:
        """The pseudo-likelihood's information, which stays sound when a chain is stuck."""
        return sample.slopes.T @ self.local @ sample.slopes + 1e-2 * np.eye(len(sample.at))

    def length(self, sample: Sample, step: np.ndarray) -> float:
        """A step's length in standard errors."""
        return float(np.sqrt(step @ (sample.spread + self.metric(sample) / 4) @ step))

    def distance(self, sample: Sample) -> float:
        """How many standard deviations lie between simulated and observed statistics."""
        spread = sample.spread + 1e-3 * self.metric(sample)
        return float(np.sqrt(sample.gradient @ np.linalg.solve(spread, sample.gradient)))

    def step(self, sample: Sample, radius: float) -> np.ndarray:
        metric, damping = self.metric(sample), 1e-3
        # With unobserved dyads the information is a difference, and noise can make it indefinite.
        lost = sample.spread - sample.information
        share = np.linalg.eigvals(
            np.linalg.solve(sample.spread + damping * metric, lost)
        ).real.max()
        information = sample.spread - lost * min(1, 0.9 / max(share, 0.9))
        while True:
            step = np.linalg.solve(information + damping * metric, sample.gradient)
            coef = self.space.coef(sample.at + step)
            moved = np.abs(coef - sample.coef)[self.problem.spec.is_decay].max(initial=0)
            tame = moved < 0.5 and sample.parameters.allows(coef)
            if tame and self.length(sample, step) <= radius:
                return step
            damping *= 1.3

    def refined(self, sample: Sample) -> tuple[Sample, Sample | None]:
        """Extend the run while it seems near the maximum. Also gives the maximum, if found."""
        size = len(sample.at)
        while self.chains[0].proposals <= self.budget:
            effective = min(run.effective for run in self.runs)
            distance, noise = self.distance(sample), size / effective
            wanted = max(3 * effective, self.pilot) if distance**2 < 0.3 + 2 * noise else 0
            if distance < 3 and effective < 0.7 * self.pilot:
                wanted = min(self.pilot, 4 * effective)
            elif distance < 1.5 and (peak := self.maximum(sample)):
                target = min(TARGET_ERROR, max((self.runs[0].time / CHEAP) ** 0.5, 0.015))
                excess = (self.relative_error(peak) / target) ** 2
                if excess <= 1 and effective >= 2 * self.pilot:
                    return sample, peak
                # Finishing here may be cheaper than starting afresh at a better value.
                needed = max(1.1 * excess * effective, 2.2 * self.pilot)
                if wanted or needed - effective < needed * peak.efficiency:
                    wanted = min(needed, 3 * effective)
            elif effective > 5 * self.pilot:
                wanted = 0
            if not wanted:
                break
            sample = self.extended(sample.at, wanted)
        return sample, None

    def maximum(self, sample: Sample) -> Sample | None:
        """The importance-sampling maximum, if the draws surround it."""
        floor = 1e-3 * self.metric(sample)
        for _ in range(50):
            if np.linalg.eigvalsh(sample.information - floor * 1e-1)[0] <= 0:
                return None
            step = np.linalg.solve(sample.information, sample.gradient)
            if step @ sample.gradient < 1e-8 and np.abs(step).max() < 1e-3:
                return sample
            sample = replace(sample, at=sample.at + step)
            if not sample.parameters.allows(sample.coef) or sample.efficiency < _LEAST_EFFICIENCY:
                return None
        return None

    def gap_of_fresh_chains(self, peak: Sample) -> np.ndarray | None:
        """Where chains restarted from the observed network settle, if not where the fit's did.

        Warm chains carry the search's history, and a nearly degenerate model never forgets it.
        """
        report("Checking the estimate with fresh chains")
        warm, eta = self.runs[0], peak.parameters.natural(peak.coef)
        warm.chains.position = warm.chains.start
        fresh = Run(warm.chains, eta, warm.time, peak.slopes, burn_in=4)
        for effective in (16, 40, 80):
            try:
                # Planned on the warm chains' time: stuck chains would overstate their own.
                fresh.time = warm.time
                gap = fresh.extend(effective).mean @ peak.slopes - peak.simulated_mean
            except Runaway as runaway:
                return runaway.gains
            distance = np.sqrt(gap @ np.linalg.solve(peak.spread, gap))
            if distance < 0.5 + 1.5 * (len(gap) / effective) ** 0.5:
                return None
        return fresh.mean

    def relative_error(self, peak: Sample) -> float:
        effects = np.linalg.solve(peak.information, self.space.basis.T).T
        variances = np.sum(effects * self.space.basis, axis=1)
        estimated = (self.start.limits == 0) & (variances > 0)
        return float((peak.errors(effects)[estimated] / variances[estimated] ** 0.5).max(initial=0))

    def outcome(self, peak: Sample, iterations: int) -> Outcome:
        effects = np.linalg.solve(peak.information, self.space.basis.T).T
        note = (
            f"Converged in {iterations} iteration(s), on {self.chains[0].n_chains} chains and "
            f"{self.runs[0].effective:,.0f} effective draws."
        )
        return Outcome(
            method="mcmle",
            coef=peak.coef,
            limits=self.start.limits,
            cov=effects @ self.space.basis.T,
            mc_error=peak.errors(effects),
            notes=(note,),
            state={"statistics": failure.differences(peak)},
        )
