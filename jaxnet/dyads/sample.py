"""The log-likelihood from all tied pairs and a stratified sample of the others.

The sample is several independent replicates, whose spread measures its error. Draws are made anew
from the seed on each pass, so memory does not grow with their number.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.derivatives import Moments, add
from jaxnet.dyads.listed import Lists, credit
from jaxnet.dyads.observed import Members, Observed
from jaxnet.dyads.pairs import Pairs
from jaxnet.dyads.strata import Blocks, rarity, run_of_draws, runs

_GOLDEN = (5**0.5 - 1) / 2
_DRAWS_A_STRATUM = 6
_MOST_STRATA = 1_000_000
# The share of draws spread evenly over all pairs, in case the model that guides the rest is wrong.
_EVEN_SHARE = 0.1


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
    def is_complete(self) -> bool:
        return self.thinning == 1 and np.array_equal(self.draws, self.blocks.area)

    def untied(self, start: int, size: int) -> Iterator[Pairs]:
        """Each replicate's draws from `start`, weighted so that the replicates add up."""
        blocks, run = self.blocks, run_of_draws(self.ends, start, size)
        top, height, left, width = (
            values[run.strata] for values in (blocks.top, blocks.height, blocks.left, blocks.width)
        )
        draws = self.draws[run.strata]
        complete = draws == height * width
        weight = run.each(height * width * self.share[run.strata] / (draws * self.replicates))
        # A shifted lattice covers a block's rows and columns more evenly than independent draws.
        down = height / draws
        rows = run.each(top) + run.number * run.each(down)
        across = run.number * run.each(np.where(complete, 1 / width, _GOLDEN))
        lefts, widths = run.each(left), run.each(width)
        for replicate in range(self.replicates):
            shifts = np.random.default_rng([*self.seed, replicate, start]).random((2, len(draws)))
            shifts = np.where(complete, [np.full(len(draws), 0.5), 0.5 / width], shifts)
            turns = across + run.each(shifts[1])
            i = blocks.order.take((rows + run.each(shifts[0] * down)).astype(int), mode="clip")
            j = blocks.order.take(lefts + ((turns - np.floor(turns)) * widths).astype(int))
            counted = blocks.held(self.envelope, run, i, j) & ~self.observed.is_marked(i, j)
            if self.observed.is_counted:
                counted = counted * self.observed.members.pairs(i, j)
            yield Pairs.of(i, j, weight * counted)

    def listed(self) -> Pairs:
        """The whole sample at once."""
        return Pairs.joined([self.tied, self.every_untied()])

    def every_untied(self) -> Pairs:
        pairs = Pairs.joined(list(self.untied(0, int(self.ends[-1]))))
        return pairs.take(pairs.weight > 0)


def _observed_pairs(blocks: Blocks, observed: Observed) -> np.ndarray:
    if not observed.is_weighted:
        return blocks.area
    running = [np.append(0, np.cumsum(own[blocks.order], dtype=float)) for own in observed.members]
    rows, columns = (
        Members(*(own[start + length] - own[start] for own in running))
        for start, length in ((blocks.top, blocks.height), (blocks.left, blocks.width))
    )
    return rows.pairs_with(columns)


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


class _Pass(NamedTuple):
    total: Moments
    replicates: np.ndarray  # (runs of draws, replicates, the value and then the gradient)


def _extended(rows: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Values and gradients, carried in a straight line to `offset`."""
    moved = rows.copy()
    moved[..., 0] += rows[..., 1:] @ offset
    return moved


class SampledSum:
    precision = 1e-13

    def __init__(self, sample: Sample, lists: Lists) -> None:
        self.sample, self.lists = sample, lists
        self._passes: dict[bytes, _Pass] = {}
        self._anchor: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    @property
    def is_anchored(self) -> bool:
        return self._anchor is not None

    def anchor(self, theta: np.ndarray, value: float, gradient: np.ndarray) -> None:
        """Use the sample only for the change from `theta`, where these are known exactly."""
        total, replicates = self._pass(theta)
        missed = np.append(value - total.value, gradient - total.gradient)
        self._anchor = theta, missed, replicates

    def moments(self, theta: np.ndarray) -> Moments:
        total = self._pass(theta).total
        if self._anchor is None:
            return total
        value, *gradient = _extended(self._anchor[1], theta - self._anchor[0])
        return total._replace(value=total.value + value, gradient=total.gradient + gradient)

    def value(self, theta: np.ndarray) -> float:
        return float(self.moments(theta).value)

    def errors(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The standard error of the value, and the covariance of the gradient."""
        if self.sample.is_complete:
            return 0.0, np.zeros((len(theta),) * 2)
        replicates = self._pass(theta).replicates
        if self._anchor is not None:
            replicates = replicates - _extended(self._anchor[2], theta - self._anchor[0])
        # Runs of draws are independent, so each adds its own spread over the replicates.
        count = self.sample.replicates
        deviations = (replicates - replicates.mean(axis=1, keepdims=True)).reshape(
            -1, 1 + len(theta)
        )
        cov = deviations.T @ deviations * count / (count - 1)
        return float(np.sqrt(cov[0, 0])), cov[1:, 1:]

    def _pass(self, theta: np.ndarray) -> _Pass:
        def job(start: int) -> tuple[Moments, np.ndarray]:
            draws = self.sample.untied(start, self.lists.size)
            parts = [self.lists.block(theta, pairs)[0] for pairs in draws]
            return reduce(add, parts), np.array([np.append(p.value, p.gradient) for p in parts])

        key = theta.tobytes()
        if key not in self._passes:
            total, replicates = self.lists.moments(theta, self.sample.tied), []
            for part, own in runtime.in_parallel(job, runs(self.sample.ends, self.lists.size)):
                total = add(total, part)
                replicates.append(own)
            self._passes = dict(list(self._passes.items())[-4:])
            self._passes[key] = _Pass(total, np.array(replicates))
        return self._passes[key]

    def node_products(self, theta: np.ndarray) -> np.ndarray:
        """Σ g gᵀ over nodes, where g sums the scores of a node's pairs.

        The two factors come from separate replicates, so that sampling noise adds no bias.
        """

        def job(start: int) -> list[tuple[Pairs, Any]]:
            draws = islice(self.sample.untied(start, self.lists.size), 4)
            return [(pairs, self.lists.block(theta, pairs)[1]) for pairs in draws]

        n = self.sample.observed.rows
        untied = np.zeros((2, len(theta), n))
        for scored in runtime.in_parallel(job, runs(self.sample.ends, self.lists.size)):
            credit(untied[0], scored[:2])
            credit(untied[1], scored[2:])
        untied *= self.sample.replicates / 2
        untied += self.lists.node_scores(theta, self.sample.tied, n).T
        one, other = untied[..., : self.sample.observed.n]
        products = one @ other.T
        return (products + products.T) / 2
