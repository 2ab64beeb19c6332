"""One value and gradient from a very large sample, drawn and summed on the device.

Like the exact sum, it takes every pair as untied and then corrects the marked ones. That needs no
search for ties, and is safe because nothing climbs it.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import devices, runtime
from jaxnet.dyads.cells import Partition
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.members import Members
from jaxnet.dyads.model import DyadModel, on_device
from jaxnet.dyads.pairs import Pairs
from jaxnet.dyads.sample import Lattice, Sample
from jaxnet.dyads.strata import runs
from jaxnet.io.journal import remembered
from jaxnet.network.padding import padded
from jaxnet.progress import report
from jaxnet.terms.kernels import Array

# So many runs of draws make one checkpoint.
_RUNS_A_STEP = 512


class Slope(NamedTuple):
    """The log-likelihood followed by its gradient, and their Monte Carlo covariance."""

    total: np.ndarray
    cov: np.ndarray
    draws: int = 0

    @classmethod
    def exact(cls, value: float, gradient: np.ndarray) -> Slope:
        return cls(np.append(value, gradient), np.zeros((len(gradient) + 1,) * 2))

    def pooled(self, other: Slope) -> Slope:
        draws = self.draws + other.draws
        own, rest = self.draws / draws, other.draws / draws
        cov = own**2 * self.cov + rest**2 * other.cov
        return Slope(own * self.total + rest * other.total, cov, draws)


def spread(replicates: np.ndarray) -> np.ndarray:
    """The covariance of the total of (runs, replicates, k) sums. Runs are independent."""
    count, width = replicates.shape[1:]
    deviations = (replicates - replicates.mean(axis=1, keepdims=True)).reshape(-1, width)
    return deviations.T @ deviations * count / (count - 1)


def sampled_slope(sample: Sample, lists: Lists, theta: np.ndarray, dtype: Any) -> Slope:
    total, replicates = replicated_slope(sample, lists, theta, dtype)
    return Slope(total, spread(replicates), sample.size)


def replicated_slope(
    sample: Sample, lists: Lists, theta: np.ndarray, dtype: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The value and gradient of the model in `lists`, and their sampled parts, for `spread`."""
    observed, size = sample.observed, lists.size
    members = jax.tree.map(padded, observed.members) if observed.is_counted else None
    with jax.enable_x64():
        tables = padded(sample.blocks.order), sample.envelope.partition, members
        fixed = *on_device(lists.model, theta, dtype), *runtime.cast(tables, dtype)

    def piece(start: int) -> list[Any]:
        lattice, run = sample.lattice(start, size)
        strata = run.each(np.arange(len(run.repeats), dtype=np.uint32))
        rng = np.random.default_rng([*sample.seed, start])
        keys = rng.integers(2**32, size=(sample.replicates, 2), dtype=np.uint32)
        return [(*jax.tree.map(lambda values: padded(values, size), (lattice, strata)), keys)]

    starts, found = runs(sample.ends, size), []
    for first in range(0, len(starts), _RUNS_A_STEP):
        report(f"Summing over {sample.size / 1e6:,.0f} million dyads", first / len(starts))

        def step(jobs: range = starts[first : first + _RUNS_A_STEP]) -> np.ndarray:
            return np.concatenate(
                list(devices.mapped(_replicates, fixed, piece, jobs)), dtype=float
            )

        found.append(remembered(("slope", sample.identity, theta, str(dtype), first), step, 0))
    replicates = np.concatenate(found)
    marked = observed.marked
    # No stratum holds the pairs within a counted group.
    drawn = marked.take(marked.j < observed.n) if observed.is_counted else marked
    seen, untied = (
        np.append(*lists.moments(theta, pairs)[:2]) for pairs in (marked, Pairs.of(*drawn[:3]))
    )
    return replicates.sum(axis=(0, 1)) + seen - untied, replicates


def _uniform(number: Array, key: Array) -> Array:
    """A shift from 0 to 1 for each number, by an integer hash that vectorises."""
    mixed = number * np.uint32(0x9E3779B9) + key
    for bits, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        mixed = (mixed ^ (mixed >> bits)) * np.uint32(factor)
    return (mixed ^ (mixed >> 16)).astype(float) / 2.0**32


@partial(runtime.compiled, small_steps=True)
def _replicates(
    model: DyadModel,
    theta: Array,
    order: Array,
    partition: Partition,
    members: Members | None,
    piece: tuple[Lattice, Array, Array],
) -> Array:
    lattice, strata, keys = piece

    def replicate(key: Array) -> Array:
        i, j = lattice.ends(order, _uniform(strata, key[0]), _uniform(strata, key[1]))
        weight = (lattice.weight * partition.holds(lattice.layer, i, j)).astype(theta.dtype)
        weight = weight if members is None else weight * members.pairs(i, j)
        value, gradient = jax.value_and_grad(
            lambda theta: jnp.sum(weight * model.pair_log_likelihood(theta, i, j, None))
        )(theta)
        return jnp.append(value, gradient)

    return jax.lax.map(replicate, keys)
