"""All tied pairs, and a stratified sample of the others.

The sample is several independent replicates, whose spread measures its error. Draws are made anew
from the seed on each pass, so memory does not grow with their number.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.pairs import Pairs
from jaxnet.dyads.strata import Blocks, Draws, rarity, run_of_draws
from jaxnet.terms.kernels import Array

_GOLDEN = (5**0.5 - 1) / 2
_DRAWS_A_STRATUM = 6
_MOST_STRATA = 1_000_000
# The share of draws spread evenly over all pairs, in case the model that guides the rest is wrong.
_EVEN_SHARE = 0.1


class Lattice(NamedTuple):
    """A row for each draw. A shifted lattice covers a block more evenly than independent draws."""

    row: Array
    down: Array
    across: Array
    is_free: Array
    left: Array
    width: Array
    weight: Array
    layer: Array

    def ends(self, order: Array, down: Array, across: Array) -> tuple[Array, Array]:
        """The pairs of nodes, after shifts from 0 to 1 that are the same within a stratum."""
        turns = self.across + across * self.is_free
        column = self.left + ((turns - turns.astype(int)) * self.width).astype(int)
        rows = (self.row + down * self.down).astype(int)
        return order.take(rows, mode="clip"), order.take(column, mode="clip")


class Sample:
    """`replicates` samples of about `size` untied pairs each, drawn where `envelope` expects ties.

    Tied pairs are thinned too if there are more than `most_tied`.
    """

    def __init__(
        self,
        envelope: Envelope,
        observed: Observed,
        size: int,
        replicates: int,
        seed: Sequence[int],
        most_tied: int,
    ) -> None:
        self.envelope, self.observed, self.replicates = envelope, observed, replicates
        self.seed = seed
        self.blocks = blocks = Blocks.of(envelope, min(size // _DRAWS_A_STRATUM, _MOST_STRATA), 0)
        self.share = np.where(blocks.top == blocks.left, 0.5, 1)
        pairs = _observed_pairs(blocks, observed) * self.share
        p = np.sqrt((blocks.high**2 + blocks.high * blocks.low + blocks.low**2) / 3) + 1e-300
        guided = pairs * p
        for layer in range(len(envelope.layers)):
            own = blocks.layer == layer
            guided[own] *= rarity(blocks.high[own], (pairs * blocks.low)[own], pairs @ blocks.low)
        wanted = (1 - _EVEN_SHARE) * guided / guided.sum() + _EVEN_SHARE * pairs / pairs.sum()
        self.draws = _allocate(wanted, blocks.area, size)
        self.ends = np.cumsum(self.draws)
        self.tied, self.thinning = observed.tied, max(observed.tied.size / most_tied, 1)
        if self.thinning > 1:
            rows = np.random.default_rng(seed).choice(self.tied.size, most_tied, replace=False)
            i, j, weight, ties = self.tied.take(np.sort(rows))
            self.tied = Pairs.of(i, j, weight * self.thinning, ties)

    @property
    def size(self) -> int:
        return int(self.ends[-1]) * self.replicates

    @property
    def identity(self) -> tuple[Any, ...]:
        """What sets this sample apart from others of its network."""
        return self.seed, self.size, self.thinning, self.envelope.theta

    @property
    def is_complete(self) -> bool:
        return self.thinning == 1 and np.array_equal(self.draws, self.blocks.area)

    def lattice(self, start: int, size: int) -> tuple[Lattice, Draws]:
        """`size` draws from `start`, weighted so that the replicates add up."""
        run = run_of_draws(self.ends, start, size)
        _, layer, top, height, left, width, *_ = (values[run.strata] for values in self.blocks)
        draws = self.draws[run.strata]
        complete = draws == height * width
        weight = height * width * self.share[run.strata] / (draws * self.replicates)
        # A complete stratum is walked row by row, from the middle of its first dyad.
        down, stride = run.each(height / draws), run.each(np.where(complete, 1 / width, _GOLDEN))
        rows = run.each(top + complete * height / (2 * draws)) + run.number * down
        across = run.each(complete / (2 * width)) + run.number * stride
        is_free = run.each(~complete)
        own = (run.each(values) for values in (left, width, weight, layer))
        return Lattice(rows, down * is_free, across, is_free, *own), run

    def untied(self, start: int, size: int) -> Iterator[Pairs]:
        """Each replicate's draws from `start`."""
        lattice, run = self.lattice(start, size)
        for replicate in range(self.replicates):
            rng = np.random.default_rng([*self.seed, replicate, start])
            i, j = lattice.ends(
                self.blocks.order, *map(run.each, rng.random((2, len(run.repeats))))
            )
            counted = self.envelope.partition.holds(lattice.layer, i, j)
            counted &= ~self.observed.is_marked(i, j)
            if self.observed.is_counted:
                counted = counted * self.observed.members.pairs(i, j)
            yield Pairs.of(i, j, lattice.weight * counted)

    def listed(self) -> Pairs:
        """The whole sample at once."""
        return Pairs.joined([self.tied, self.every_untied()])

    def every_untied(self) -> Pairs:
        pairs = Pairs.joined(list(self.untied(0, int(self.ends[-1]))))
        return pairs.take(pairs.weight > 0)


def _observed_pairs(blocks: Blocks, observed: Observed) -> np.ndarray:
    if not observed.is_weighted:
        return blocks.area

    def people(start: np.ndarray, length: np.ndarray) -> Any:
        def total(own: np.ndarray) -> np.ndarray:
            running = np.append(0, np.cumsum(own[blocks.order], dtype=float))
            return running[start + length] - running[start]

        return observed.members.pooled(total)

    return people(blocks.top, blocks.height).pairs_with(people(blocks.left, blocks.width))


def _allocate(wanted: np.ndarray, area: np.ndarray, size: int) -> np.ndarray:
    """About `size` draws in proportion to `wanted`: at least 1 a stratum, at most all of it."""
    if area.sum(dtype=float) <= size:
        return area
    rate, draws = float(size), area
    for _ in range(20):
        draws = np.clip(np.round(wanted * rate), 1, area).astype(np.int64)
        if 0.9 * size < draws.sum() <= size:
            break
        rate *= 0.97 * size / draws.sum()
    return draws
