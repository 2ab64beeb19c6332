"""Cells of similar nodes in a k-d tree, and bounds on p over a pair of cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
lazy from scipy.spatial import cKDTree

from jaxnet.dyads import runtime
from jaxnet.dyads.members import Members
from jaxnet.dyads.model import DyadModel, on_device
from jaxnet.terms.kernels import Array, Interval, Kernel, Match

_LEAF = 6
# A logit or a logarithm this large is as good as infinite.
_UNBOUNDED = 60.0
_BOUNDS_AT_ONCE = 4096


@dataclass(frozen=True)
class Tree:
    """Cell c holds the nodes order[start[c] : stop[c]]. Its halves are child[c] and the next."""

    order: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    child: np.ndarray  # -1 in a leaf

    @classmethod
    def of(cls, columns: Sequence[np.ndarray], n: int) -> Tree:
        points = np.stack([*columns, np.zeros(n)], axis=1)
        leaf = _LEAF * (1 + n // 250_000)
        tree = cKDTree(points, leafsize=leaf, balanced_tree=False)
        cells, rows = [tree.tree], []
        for cell in cells:
            is_leaf = cell.split_dim < 0
            rows.append((cell.start_idx, cell.end_idx, -1 if is_leaf else len(cells)))
            if not is_leaf:
                cells += cell.lesser, cell.greater
        return cls(tree.indices.astype(np.int32), *np.array(rows).T.copy())

    def ranges(self, values: np.ndarray) -> Interval:
        """The least and greatest of `values` in each cell."""
        ordered, (leaves, *levels) = values[self.order], self._upwards
        low, high = np.empty((2, len(self.start)), ordered.dtype)
        for found, extreme in ((low, np.minimum), (high, np.maximum)):
            found[leaves] = extreme.reduceat(ordered, self.start[leaves])
            for cells in levels:
                found[cells] = extreme(found[self.child[cells]], found[self.child[cells] + 1])
        return low, high

    @cached_property
    def _upwards(self) -> list[np.ndarray]:
        """The leaves in order, and then the other cells, a level at a time from the deepest."""
        levels, cells = [], np.zeros(1, int)
        while (cells := cells[self.child[cells] >= 0]).size:
            levels.append(cells)
            cells = (self.child[cells, None] + [0, 1]).ravel()
        leaves = np.flatnonzero(self.child < 0)
        return [leaves[np.argsort(self.start[leaves])], *levels[::-1]]


@dataclass(frozen=True)
class Layer:
    """The pairs that match on one column of codes, if it is given, and on none of the earlier.

    Pairs that share one of many levels are rare and far likelier to be tied. Giving them a tree of
    their own lets all other pairs share one tree that ignores the levels.
    """

    tree: Tree
    places: list[Interval]
    traits: list[list[Interval | None]]
    same_range: Interval | None
    different_ranges: list[Interval]
    unseen_ranges: list[Interval]
    width: np.ndarray  # How coarse each cell is; -1 in a leaf.

    def may_hold(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """False for the pairs of cells that certainly hold none of this layer's pairs."""
        possible = (a != b) | (self.tree.stop[a] - self.tree.start[a] > 1)
        for codes in self.different_ranges:
            possible &= ~_all_match(codes, a, b)
        return possible if self.same_range is None else possible & _any_match(self.same_range, a, b)

    def mostly_holds(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """False for the pairs of cells in which this layer's pairs may be rare."""
        mostly = np.ones(len(a), bool)
        for codes in self.unseen_ranges:
            mostly &= ~_any_match(codes, a, b)
        return mostly if self.same_range is None else mostly & _all_match(self.same_range, a, b)


class Partition(NamedTuple):
    """Layer k holds the pairs that first match on `matches[k]`, and the last layer all others.

    None holds those that match on `unseen`.
    """

    matches: list[Array]
    unseen: list[Array]

    def holds(self, layer: Array, i: Array, j: Array) -> Array:
        held = i != j
        for codes in self.unseen:
            held &= ~_matched(codes, i, j)
        for k, codes in enumerate(self.matches):
            held &= (layer < k) | (_matched(codes, i, j) == (layer == k))
        return held


def _all_match(codes: Interval, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    low, high = codes
    return (low[a] == high[b]) & (high[a] == low[b]) & (low[a] >= 0)


def _any_match(codes: Interval, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    low, high = codes
    return np.maximum(np.maximum(low[a], low[b]), 0) <= np.minimum(high[a], high[b])


def _matched(codes: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    own = codes[i]
    return (own == codes[j]) & (own >= 0)


class Envelope:
    """Bounds on a model's p over pairs of cells. Unless `certain`, guesses will do.

    It covers the pairs that are observed dyads of `members`.
    """

    def __init__(
        self, model: DyadModel, theta: np.ndarray, members: Members, certain: bool
    ) -> None:
        self.model, self.n, self.certain = model, len(members.egos), certain
        self.theta = theta
        self.unseen = members.unseen()
        coefs, self.own = model.split(theta)
        self.terms: list[list[tuple[Kernel, np.ndarray]]] = [
            [(kernel, coef[columns]) for kernel, columns in design.slices()]
            for design, coef in zip(model.designs, coefs, strict=True)
        ]
        self.fixed = on_device(model, self.own)
        matches: list[np.ndarray] = []
        for kernel, _ in (term for terms in self.terms for term in terms):
            if isinstance(kernel, Match) and not _among(kernel.values, matches):
                matches.append(kernel.values)
        self.partition = Partition(matches, self.unseen)
        self.layers = list(
            runtime.in_parallel(
                lambda k: self._layer([*matches, None][k], matches[:k]), range(len(matches) + 1)
            )
        )

    def _layer(self, same: np.ndarray | None, different: list[np.ndarray]) -> Layer:
        n = self.n
        places = [axis[:n] for axis in self.model.places()]
        traits = [[kernel.trait(coef) for kernel, coef in terms] for terms in self.terms]
        extent = max((np.ptp(axis) for axis in places), default=0) or 1
        # The tree halves its widest column, so it parts levels, egos, classes, and then space.
        columns = [axis / extent for axis in places]
        columns += [2 * classes for classes in self._classes(traits)]
        columns += [] if same is None else [same[:n] * 1e4]
        columns += [codes * 5e3 for codes in self.unseen]
        tree = Tree.of(columns, n)
        nobody = (np.full(len(tree.start), -1),) * 2
        ranges = [
            [
                nobody
                if isinstance(kernel, Match) and _among(kernel.values, different)
                else None
                if trait is None
                else tree.ranges(trait)
                for (kernel, _), trait in zip(terms, own, strict=True)
            ]
            for terms, own in zip(self.terms, traits, strict=True)
        ]
        widths = [np.subtract(*tree.ranges(column)[::-1]) for column in columns]
        return Layer(
            tree,
            [tree.ranges(axis) for axis in places],
            ranges,
            None if same is None else tree.ranges(same),
            [tree.ranges(codes) for codes in different + self.unseen],
            [tree.ranges(codes) for codes in self.unseen],
            np.where(tree.child < 0, -1, sum(widths)),
        )

    def _classes(self, traits: list[list[np.ndarray | None]]) -> list[np.ndarray]:
        """Traits in steps that each move a predictor by about 1, or by more if they are many."""
        steps = [
            (trait[: self.n] - trait[: self.n].min()) / kernel.trait_step(coef)
            for terms, own in zip(self.terms, traits, strict=True)
            for (kernel, coef), trait in zip(terms, own, strict=True)
            if trait is not None
        ]
        # Each class gets a spatial tree of its own, so their effective number must stay small.
        while True:
            classes = [np.minimum(np.floor(step), 1000) for step in steps if step.max() >= 1]
            if not classes:
                return []
            probe = np.stack(classes)[:, :: 1 + self.n // 4096]
            shares = np.unique(probe, axis=1, return_counts=True)[1] / probe.shape[1]
            if 1 / np.sum(shares**2) <= 24:
                return classes
            steps = [step / 1.5 for step in steps]

    def log_bounds(self, layer: Layer, a: np.ndarray, b: np.ndarray) -> Interval:
        """The least and greatest log p between cells `a` and `b`, in either direction."""
        if self.certain and not self.model.range_is_certain:
            return np.full(len(a), -np.inf), np.zeros(len(a))
        predictors = self._predictors(layer, a, b)
        if not self.model.symmetric:
            predictors = [
                (np.minimum(there[0], back[0]), np.maximum(there[1], back[1]))
                for there, back in zip(predictors, self._predictors(layer, b, a), strict=True)
            ]
        gaps = [
            (
                np.maximum(np.maximum(low[a] - high[b], low[b] - high[a]), 0),
                np.maximum(high[a] - low[b], high[b] - low[a]),
            )
            for low, high in layer.places
        ]
        return runtime.map_rows(_link_range, self.fixed, (predictors, gaps, a), _BOUNDS_AT_ONCE)

    def _predictors(self, layer: Layer, a: np.ndarray, b: np.ndarray) -> list[Interval]:
        predictors = []
        unknown = (-_UNBOUNDED, _UNBOUNDED) if self.certain else (0, 0)
        for terms, ranges in zip(self.terms, layer.traits, strict=True):
            low, high = np.zeros((2, len(a)))
            for (kernel, coef), own in zip(terms, ranges, strict=True):
                ends: Any = [own and (own[0][cells], own[1][cells]) for cells in (a, b)]
                least, most = kernel.span(coef, *ends) or unknown
                low, high = low + least, high + most
            predictors.append((low, high))
        return predictors


def _among(codes: np.ndarray, others: list[np.ndarray]) -> bool:
    return any(np.array_equal(codes, other) for other in others)


@runtime.compiled
def _link_range(model: DyadModel, own: Array, rows: Any) -> tuple[jax.Array, jax.Array]:
    predictors, gaps, cells = rows
    low, high = (jnp.broadcast_to(v, cells.shape) for v in model.link_range(predictors, own, gaps))
    high = jnp.where(high < 0, high, 0)  # Also where overflow left no answer.
    return jnp.where(low <= high, low, -jnp.inf), high
