"""Split every block, refine, merge back, and keep the result if it is better."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxnet.io.journal import remembered
from jaxnet.models.blocks.search.graph import Graph
from jaxnet.models.blocks.search.moves import merges, refine
from jaxnet.models.blocks.search.partition import Partition
from jaxnet.models.blocks.search.splits import by_distance, by_partners
from jaxnet.progress import report

# The gain for each tie below which sweeps stop.
_ROUGH, _FINE, _FINAL = 2e-3, 1e-4, 1e-6
_WORTH_A_CYCLE = 3e-3
_MOST_FINAL_SWEEPS = 1000
_SHRINK, _OVERSHOOT = 0.7, 1.25
_POWER_STEPS = 8
# A few blocks can describe a network worse than one, and yet many describe it better.
_LEAST_TRIED = 16
_FEW_BLOCKS, _MOST_REGION_ENTRIES = 96, 2_000_000
_EFFORT, _MOST_CYCLES, _MOST_STARTS, _PATIENCE = 3e6, 30, 6, 4
_MOST_MEASURES, _LESS_NOISE = 6, 0.8


class Found(NamedTuple):
    score: float
    labels: np.ndarray


class Search:
    """For a given number of `blocks` the score is the likelihood, and for None the evidence.

    For ties with values, `measured(labels)` is the graph with the noise that those labels leave.
    """

    def __init__(
        self,
        graph: Graph,
        blocks: int | None,
        most: int,
        seed: int,
        measured: Callable[[np.ndarray], Graph] | None = None,
    ) -> None:
        self.measured, self.measured_at = measured, graph.whole
        self.graph, self.free, self.most = graph, blocks is None, blocks or most
        self.seed, self.attempts, self.cycles_left = seed, 0, 0.0

    def run(self, rough: bool = False) -> tuple[Partition, bool]:
        """The best partition from several starts, and whether its nodes stopped moving.

        A `rough` search ends as soon as its first two starts agree.
        """
        first = self._attempt(self._grown)
        n, count = self.graph.n_nodes, int(first.labels.max()) + 1
        second = self._attempt(self._regions, count)
        if rough and _alike(first.labels, second.labels):
            return self._settled(first)
        first = self._remeasured(max(first, second, key=_score))
        # Small networks get many cycles, since they are cheap and have many local peaks.
        cost = self.graph.n_edges + n * (4 + 3 * count) + 20_000
        self.cycles_left = np.clip(_EFFORT / cost - 3, 2, _MOST_CYCLES)
        if self.measured is not None:  # Values make each cycle dearer.
            self.cycles_left = max(self.cycles_left / 2, 2)
        results = [self._improved(first)]
        while self.cycles_left >= 3 and len(results) < _MOST_STARTS:
            self.cycles_left -= 2
            start = partial(self._regions, count) if len(results) % 2 else self._grown
            best = max(results, key=_score)
            results.append(self._improved(self._attempt(start)))
            if abs(results[-1].score - best.score) < 1e-6:
                break
        if self.free:
            whole = self._scored(Partition(self.graph, self.graph.whole, True))
            results.append(whole)
            # Blocks of a few nodes each are a peak of their own, which no single merge leaves.
            if count > n // 4:
                self.cycles_left = _MOST_CYCLES
                results.append(
                    self._improved(max(whole, self._attempt(self._regions, 1), key=_score))
                )
        return self._settled(self._remeasured(max(results, key=_score)))

    def _settled(self, best: Found) -> tuple[Partition, bool]:
        partition = Partition(self.graph, best.labels, self.free)
        report("Settling the labels")
        return partition, refine(partition, _MOST_FINAL_SWEEPS, _FINAL)

    def _attempt(self, start: Callable[..., Partition], *arguments: Any) -> Found:
        """Each has random numbers of its own, so that a checkpoint can stand in for it."""
        self.attempts += 1
        self.rng = np.random.default_rng([self.seed, self.attempts])
        inputs = type(self.graph.cells).__name__, self.free, self.most, self.seed, self.attempts
        return remembered(inputs, lambda: self._coarsened(start(*arguments)), Found(0, np.zeros(0)))

    def _remeasured(self, best: Found) -> Found:
        """Blocks not yet found pass for noise, so each find may bring fainter ones into view."""
        for _ in range(_MOST_MEASURES):
            if self.measured is None or _alike(best.labels, self.measured_at):
                break
            before, self.measured_at = self.graph.noise, best.labels
            self.graph = self.measured(best.labels)
            best = self._attempt(self._refined, best.labels, 6)
            if self.graph.noise > _LESS_NOISE * before:
                break
            best = max(best, self._attempt(self._halved, best.labels), key=_score)
        return best

    def _improved(self, best: Found) -> Found:
        failures, size = 0, self.graph.n_edges + self.graph.n_nodes
        while self.cycles_left >= 1 and failures < _PATIENCE:
            # No tie of a bipartite network lies within a block, to carve it along.
            carves = failures % 2 and self.graph.is_second is None
            found = self._attempt(self._carved if carves else self._halved, best.labels)
            gain = (found.score - best.score) / size
            failures = 0 if gain > _FINE else failures + 1
            self.cycles_left -= gain < _WORTH_A_CYCLE
            best = max(best, found, key=_score)
        return best

    def _scored(self, partition: Partition) -> Found:
        score = partition.tables.evidence() if self.free else partition.value
        return Found(score, partition.labels)

    def _refined(self, labels: np.ndarray, sweeps: int) -> Partition:
        partition = Partition(self.graph, labels, self.free)
        refine(partition, sweeps, _ROUGH)
        return partition

    def _divided(self, labels: np.ndarray, steps: int) -> Partition:
        return self._refined(2 * labels + by_partners(self.graph, labels, steps, self.rng), 6)

    def _halved(self, labels: np.ndarray) -> Partition:
        return self._divided(labels, int(self.rng.integers(2, _POWER_STEPS)))

    def _carved(self, labels: np.ndarray) -> Partition:
        parts = int(np.clip(self._room() // (labels.max() + 1), 2, 6))
        return self._refined(parts * labels + by_distance(self.graph, labels, parts, self.rng), 6)

    def _grown(self) -> Partition:
        """More blocks than are wanted."""
        partition = Partition(self.graph, self.graph.whole, self.free)
        while partition.count < min(_OVERSHOOT * self.most, self.graph.n_nodes):
            report("Splitting and merging blocks")
            before, labels = self._scored(partition)
            del partition
            partition = self._divided(labels, _POWER_STEPS)
            worse = self.free and self._scored(partition).score < before
            if worse and partition.count >= _LEAST_TRIED:
                break
        return partition

    def _room(self) -> int:
        """How many blocks it is cheap and useful to try."""
        n = self.graph.n_nodes
        return min(_FEW_BLOCKS, n // 4, max(_MOST_REGION_ENTRIES // n, 16))

    def _regions(self, count: int) -> Partition:
        """More blocks than `count`, each around one node."""
        n = self.graph.n_nodes
        parts = max(min(8 * count + 24, self._room()), count * 5 // 4)
        regions = by_distance(self.graph, np.zeros(n, int), parts, self.rng)
        return self._refined(2 * regions + self.graph.whole, 6)

    def _coarsened(self, partition: Partition) -> Found:
        while (mapping := self._merging(partition)) is not None:
            partition = self._refined(mapping[partition.labels], 3)
        refine(partition, 30, _FINE)
        return self._scored(partition)

    def _merging(self, partition: Partition) -> np.ndarray | None:
        """What each block should become next, if any should merge."""
        tables = partition.tables
        least = max(int(partition.count * _SHRINK), 1 if tables.modes is None else 2)
        if tables.count > self.most:
            *_, (mapping, _) = merges(tables, max(least, self.most), self.free)
            return mapping
        best, chosen = tables.evidence(), None
        for mapping, merged in merges(tables, least, True) if self.free else ():
            if (evidence := merged.evidence()) > best:
                best, chosen = evidence, mapping
        return chosen


def _alike(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two lists of labels make the same blocks."""
    return one.max() == other.max() == len(np.unique(one * (other.max() + 1) + other)) - 1


def _score(found: Found) -> float:
    return found.score
