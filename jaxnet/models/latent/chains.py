"""Run several chains: tune them, and then draw until they agree."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from scipy.sparse import csr_array

from jaxnet.dyads import runtime
from jaxnet.io.journal import remembered
from jaxnet.models.latent import masses, moves
from jaxnet.models.latent.moves import Chain, Jumps, Luck, Parts, Target, Trace
from jaxnet.models.latent.parameters import Theta
from jaxnet.models.latent.problem import Problem
from jaxnet.network.padding import padded
from jaxnet.progress import report

# Sweeps in one call.
BLOCK = 25
# The gain of the step size in each block of the warm-up. The masses are learnt after each stage.
_STAGES = ((0.5,), (0.3, 0.2), (0.2, 0.1, 0.05), (0.1, 0.04))
WARM_UP = BLOCK * sum(map(len, _STAGES))
_DURATION = 3.0
JUMPS = 4

_advance_one = runtime.compiled(moves.advance, small_steps=True)
_advance_all = runtime.compiled(jax.vmap(moves.advance, (0, 0, None, None)))


def _stacked(trees: Sequence[Any], join: Any = np.stack) -> Any:
    return jax.tree.map(lambda *values: join(values), *trees)


class Sampler:
    """Chains have a thread each on a CPU, and are vmapped on an accelerator."""

    def __init__(self, problem: Problem, starts: Sequence[Theta], rng: np.random.Generator) -> None:
        self.problem, self.rngs = problem, rng.spawn(len(starts))
        self.target = Target(problem.logit, problem.dyads, problem.prior)  # type: ignore[arg-type]
        self.chains = [problem.typed(Chain(theta, np.log([0.1])[0, ...])) for theta in starts]
        self.like = starts[0]
        self.metric = masses.metric(problem, masses.first_curvatures(problem, self.like), self.like)
        # The same neighbours as a jump finds in its node's row.
        ties = np.asarray(self.target.dyads.counts.ties)[:, : problem.n, : problem.n]
        self.ties = csr_array(ties.sum(axis=0) != 0)

    def warm_up(self) -> None:
        for done, stage in enumerate(_STAGES, 1):
            report("Tuning the chains", (done - 1) / len(_STAGES))
            traces = [self.advance(gain) for gain in stage]
            if done < len(_STAGES):
                forces = _stacked([trace.force for trace in traces], np.concatenate)
                forces = jax.tree.map(np.concatenate, forces)
                latest = jax.tree.map(lambda values: values[:, -1].mean(axis=0), traces[-1].theta)
                curvature = masses.curvatures(forces, self.like)
                self.metric = masses.metric(self.problem, curvature, latest)

    def advance(self, gain: float = 0.0) -> Trace:
        """`BLOCK` more sweeps, as arrays of (chain, sweep, ...)."""
        lucks = [self._luck(rng, gain) for rng in self.rngs]
        like = self.chains, Trace(self.like, 0, self.metric.root, 0)
        key = "sweeps", self.chains, [luck.threshold for luck in lucks]
        self.chains, trace = remembered(key, lambda: self._run(lucks), like)
        return trace

    def _run(self, lucks: list[Luck]) -> tuple[list[Chain], Trace]:
        fixed, numbers = (self.metric, self.target), range(len(lucks))
        if not runtime.on_cpu():
            moved = _advance_all(_stacked(self.chains), _stacked(lucks), *fixed)
            chains, trace = jax.device_get(moved)
            return [jax.tree.map(lambda v, k=k: v[k], chains) for k in numbers], trace

        def run(k: int) -> tuple[Chain, Trace]:
            return jax.device_get(_advance_one(self.chains[k], lucks[k], *fixed))

        chains, traces = zip(*runtime.in_parallel(run, numbers), strict=True)
        return list(chains), _stacked(traces)

    def _luck(self, rng: np.random.Generator, gain: float) -> Luck:
        theta, ties = self.like, self.ties
        shapes = theta.positions.shape, theta.effects.shape, self.metric.root.shared.shape[:1]
        noise = Parts(*(rng.standard_normal((BLOCK, *shape), np.float32) for shape in shapes))
        # The fewer ties a node has, the more places suit it.
        degrees, count = np.diff(ties.indptr), (BLOCK, self.problem.size // JUMPS)
        chance = 1 / (2 + degrees)
        node = rng.choice(len(degrees), count, p=chance / chance.sum())
        slot = rng.integers(degrees[node] + 1)
        neighbour = padded(ties.indices, ties.nnz + 1)[ties.indptr[node] + slot]
        jumps = Jumps(
            node.astype(np.int32),
            np.where(slot < degrees[node], neighbour, node).astype(np.int32),
            rng.standard_normal((*count, theta.positions.shape[1])),
            -rng.exponential(size=count),
        )
        durations = _DURATION * rng.uniform(0.4, 1.6, BLOCK)
        thresholds = -rng.exponential(size=BLOCK)
        stretches, gains = rng.standard_normal(BLOCK), np.full(BLOCK, gain)
        return self.problem.typed(Luck(noise, stretches, durations, thresholds, gains, jumps))
