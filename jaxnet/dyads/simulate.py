"""Draw independent ties without visiting every dyad.

A tie of probability p is the same as at least one point of a Poisson process of rate −log(1 − p).
So each block gets points at the rate of its greatest p, and each point is kept by the ratio of its
own dyad's rate to that one.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.members import Members
from jaxnet.dyads.model import DyadModel, log_prob_kernel, on_device, probabilities
from jaxnet.dyads.strata import Blocks, run_of_draws, runs
from jaxnet.dyads.valued import ValuedModel, values_of_ties
from jaxnet.errors import ModelError
from jaxnet.network.grouped import Data, GroupedNetwork
from jaxnet.network.network import Network
from jaxnet.network.padding import padded

MOST_TIES = 100_000_000
MOST_VISITS = 2e10
# Splitting a block costs about as much as trying this many dyads.
_POINTS_A_SPLIT = 8
_VISIT_ALL_ABOVE = 0.5


def simulate(
    model: DyadModel, theta: np.ndarray, net: Data, nsim: int, seed: int, as_observed: bool = False
) -> Iterator[Any]:
    """Whole networks, or with `as_observed` the part that `net` shows. Counts are always that."""
    if isinstance(net, GroupedNetwork):
        return _counts(model, theta, net, nsim, seed)
    if not (as_observed and net.n_unobserved):
        return _networks(model, theta, replace(net, is_ego=None), nsim, seed)
    drawn = _networks(model, theta, net, nsim, seed)
    return (each.observing(net.missing, net.is_ego) for each in drawn)


def _counts(
    model: DyadModel, theta: np.ndarray, net: GroupedNetwork, nsim: int, seed: int
) -> Iterator[GroupedNetwork]:
    n = len(net.groups)
    _require_affordable(n * n, 0)
    step = max(2**20 // n, 1)
    for draw in range(nsim):
        rng, found, total = np.random.default_rng([seed, draw]), [], 0
        for top in range(0, n, step):
            a, b = np.mgrid[top : min(top + step, n), :n].reshape(2, -1)
            a, b = (a, b) if net.directed else (a[a <= b], b[a <= b])
            p = _checked(probabilities(model, theta, a, b + n))
            counts = rng.binomial(net.dyads_between(a, b).astype(np.int64), np.minimum(p, 1))
            found.append(np.stack([a, b, counts], axis=1)[counts > 0])
            total += len(found[-1])
            _require_affordable(0, total)
        rows = np.concatenate(found)
        yield net.with_counts(rows[:, :2], rows[:, 2])


def _networks(
    model: DyadModel, theta: np.ndarray, net: Network, nsim: int, seed: int
) -> Iterator[Network]:
    envelope = Envelope(model, theta, Members.of(net), certain=True)
    blocks = Blocks.of(envelope, 4_000_000, _POINTS_A_SPLIT)
    if net.directed:
        blocks = _both_ways(blocks)
    visited = blocks.high > _VISIT_ALL_ABOVE
    # A hair above the bound, which was rounded differently from the dyads' own p.
    rate = -np.log1p(-np.minimum(blocks.high, _VISIT_ALL_ABOVE)) * (1 + 1e-9)
    visits = float(blocks.area @ np.where(visited, 1, rate))
    pairs = blocks.area * np.where((blocks.top == blocks.left) & (not net.directed), 0.5, 1)
    _require_affordable(visits, float(pairs @ blocks.low))
    size = 2048 if visits <= 8192 else runtime.sizes().rows
    fixed = on_device(model, theta)

    def ties(job: tuple[int, np.ndarray, int]) -> np.ndarray:
        draw, ends, start = job
        rng = np.random.default_rng([seed, draw, 1, start])
        run = run_of_draws(ends, start, size)
        top, left, width, area, in_turn, bound = (
            run.each(values[run.strata])
            for values in (blocks.top, blocks.left, blocks.width, areas, visited, rate)
        )
        down, across = np.divmod(np.where(in_turn, run.number, rng.integers(area)), width)
        i, j = blocks.order[top + down], blocks.order[left + across]
        held = envelope.partition.holds(run.each(blocks.layer[run.strata]), i, j)
        if not net.directed:
            held &= (top != left) | (i < j)
        log_p = np.asarray(log_prob_kernel(*fixed, (padded(i, size), padded(j, size))))[: len(i)]
        _checked(log_p[held])
        chance = rng.random(len(i))
        needed = np.where(in_turn, chance, -np.expm1(-chance * bound))
        kept = held & (needed < np.exp(log_p))
        return np.stack([i[kept], j[kept]], axis=1)

    areas = blocks.area
    for draw in range(nsim):
        points = np.random.default_rng([seed, draw, 0]).poisson(areas * np.where(visited, 0, rate))
        ends = np.cumsum(np.where(visited, areas, points))
        found, total = [np.zeros((0, 2), np.int32)], 0
        for part in runtime.in_parallel(ties, [(draw, ends, start) for start in runs(ends, size)]):
            found.append(part)
            total += len(part)
            _require_affordable(visits, total)
        drawn = net.with_ties(np.concatenate(found))
        if isinstance(model, ValuedModel):
            rng = np.random.default_rng([seed, draw, 2])
            drawn = replace(drawn, weights=values_of_ties(model, theta, drawn.edge_index, rng))
        yield drawn


def _checked(values: np.ndarray) -> np.ndarray:
    if np.isnan(values).any():
        raise ModelError("The model gives NaN as some dyads' probability at these parameters.")
    return values


def _both_ways(blocks: Blocks) -> Blocks:
    """Each block, followed by its transpose unless it lies on the diagonal."""
    order, layer, top, height, left, width, low, high = blocks
    flipped = (layer, left, width, top, height, low, high)
    return Blocks(
        order,
        *(
            np.append(own, other[top != left])
            for own, other in zip(blocks[1:], flipped, strict=True)
        ),
    )


def _require_affordable(visits: float, ties: float) -> None:
    if ties > MOST_TIES:
        raise ModelError(
            f"These parameters give over {MOST_TIES:,} ties, which is the limit for a simulated "
            "network. Lower the intercept, or simulate on fewer nodes."
        )
    if visits > MOST_VISITS:
        raise ModelError(
            f"Simulating would try {visits:.1e} dyads, and the limit is {MOST_VISITS:.0e}. Use "
            "fewer nodes, or built-in terms and functions, whose bounds let most dyads be skipped."
        )
