"""Partition all pairs of nodes into blocks over which p varies little."""

from typing import NamedTuple

import numpy as np

from jaxnet.dyads.cells import Envelope, Layer


class Strata(NamedTuple):
    """Pairs of cells in one layer's tree, with the least and greatest p in each."""

    a: np.ndarray
    b: np.ndarray
    low: np.ndarray
    high: np.ndarray
    area: np.ndarray  # A cell paired with itself counts as the whole square.

    def take(self, rows: np.ndarray) -> Strata:
        return Strata(*(values[rows] for values in self))


def stratify(envelope: Envelope, most: int, enough: float) -> list[Strata]:
    """Strata for each layer: about `most` in all, or fewer once the bounds are tight.

    They are tight when the mean stratum leaves `enough` expected ties, or fewer, undecided.
    """
    root = np.zeros(1, int)
    layers = [_bounded(envelope, layer, root, root) for layer in envelope.layers]
    while True:
        slacks = [_slack(layer, s) for layer, s in zip(envelope.layers, layers, strict=True)]
        if not envelope.certain:
            ties = [strata.area * strata.low for strata in layers]
            total = sum(own.sum() for own in ties)
            for slack, strata, own in zip(slacks, layers, ties, strict=True):
                slack *= rarity(strata.high, own, total)
        everywhere = np.concatenate(slacks)
        count, mean = len(everywhere), everywhere.mean()
        if count >= 0.9 * most or mean <= enough:
            return layers
        room = max((most - count) // 3, 1)
        threshold = mean * (1 - 1e-9)
        if (everywhere >= threshold).sum() > room:
            threshold = np.partition(everywhere, -room)[-room]
        for k, (layer, slack) in enumerate(zip(envelope.layers, slacks, strict=True)):
            if (chosen := slack >= threshold).any():
                halves = _bounded(envelope, layer, *_halved(layer, layers[k].take(chosen)))
                kept = layers[k].take(~chosen)
                layers[k] = Strata(*map(np.concatenate, zip(kept, halves, strict=True)))


def rarity(high: np.ndarray, ties: np.ndarray, total: float) -> np.ndarray:
    """Extra weight, in a sample, for a layer's strata at the levels of p that have few ties.

    A coefficient can rest on those alone, as α does on the few close pairs in different countries.
    """
    level = np.minimum(-np.log(high + 1e-300), 63).astype(int)
    share = np.bincount(level, ties, 1)[level] / (total + 1e-300)
    return np.sqrt(0.01 / np.clip(share, 1e-6, 0.01))


def _bounded(envelope: Envelope, layer: Layer, a: np.ndarray, b: np.ndarray) -> Strata:
    held = layer.may_hold(a, b)
    a, b, tree = a[held], b[held], layer.tree
    low, high = envelope.log_bounds(layer, a, b)
    area = (tree.stop[a] - tree.start[a]) * (tree.stop[b] - tree.start[b])
    return Strata(a, b, np.exp(low), np.exp(high), area)


def _slack(layer: Layer, strata: Strata) -> np.ndarray:
    """The expected ties that splitting each stratum could settle."""
    a, b = strata.a, strata.b
    # Where only some pairs belong to the layer, the others count as having p = 0.
    low = strata.low * layer.mostly_holds(a, b)
    can_split = (layer.tree.child[a] >= 0) | (layer.tree.child[b] >= 0)
    return can_split * strata.area * (strata.high - low)


def _halved(layer: Layer, strata: Strata) -> tuple[np.ndarray, np.ndarray]:
    """Split the coarser of each pair's cells. A cell paired with itself gives three pairs."""
    child, a, b = layer.tree.child, strata.a, strata.b
    own = child[a[a == b]]
    a, b = a[a != b], b[a != b]
    coarser = layer.width[a] >= layer.width[b]
    halves, whole = child[np.where(coarser, a, b)], np.where(coarser, b, a)
    return (
        np.concatenate([own, own, own + 1, halves, halves + 1]),
        np.concatenate([own, own + 1, own + 1, whole, whole]),
    )


class Draws(NamedTuple):
    """A run of consecutive draws: the strata that it touches, and each draw's place in them."""

    strata: slice
    repeats: np.ndarray
    number: np.ndarray

    def each(self, values: np.ndarray) -> np.ndarray:
        """A value for each of the run's strata, repeated for each draw."""
        return np.repeat(values, self.repeats)


def runs(ends: np.ndarray, size: int) -> range:
    """Where each run of `size` draws starts. `ends` is the running total of draws by stratum."""
    return range(0, int(ends[-1]) if len(ends) else 0, size)


def run_of_draws(ends: np.ndarray, start: int, size: int) -> Draws:
    stop = min(start + size, int(ends[-1]))
    first, last = np.searchsorted(ends, [start, stop - 1], side="right")
    begins = np.concatenate([[ends[first - 1] if first else 0], ends[first:last]])
    repeats = np.minimum(ends[first : last + 1], stop) - np.maximum(begins, start)
    return Draws(slice(first, last + 1), repeats, np.arange(start, stop) - begins.repeat(repeats))


class Blocks(NamedTuple):
    """The strata of all layers as rectangles in `order`, the layers' trees laid end to end."""

    order: np.ndarray
    layer: np.ndarray
    top: np.ndarray
    height: np.ndarray
    left: np.ndarray
    width: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, envelope: Envelope, most: int, enough: float) -> Blocks:
        parts = []
        for k, strata in enumerate(stratify(envelope, most, enough)):
            tree, offset = envelope.layers[k].tree, k * envelope.n
            # Neighbouring blocks then read neighbouring nodes.
            a, b, low, high, _ = strata.take(np.argsort(tree.start[strata.a], kind="stable"))
            rows = tree.start[a] + offset, tree.stop[a] - tree.start[a]
            columns = tree.start[b] + offset, tree.stop[b] - tree.start[b]
            parts.append((tree.order, np.full(len(a), k, np.int16), *rows, *columns, low, high))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def area(self) -> np.ndarray:
        return self.height * self.width
