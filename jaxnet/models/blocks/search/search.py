"""Split every block, refine, merge back, and keep the result if it is better."""

from typing import NamedTuple

import numpy as np

from jaxnet.models.blocks.search.graph import Graph
from jaxnet.models.blocks.search.moves import merges, refine, split
from jaxnet.models.blocks.search.partition import Partition
from jaxnet.progress import report

_ROUGH, _FINE, _FINAL = 2e-3, 1e-4, 1e-6
_SHRINK = 0.7
_POWER_STEPS = 8
_EFFORT = 2e6


class Found(NamedTuple):
    score: float
    labels: np.ndarray


class Search:
    def __init__(self, graph: Graph, blocks: int | None, most: int, seed: int) -> None:
        self.graph, self.blocks, self.most = graph, blocks, most
        self.free = blocks is None
        self.rng = np.random.default_rng(seed)

    def run(self) -> tuple[Partition, bool]:
        size = self.graph.n_edges + self.graph.n_nodes
        cycles = int(np.clip(_EFFORT / size, 2, 40))
        results: list[Found] = []
        while cycles > 0 and len(results) < 6:
            best, failures = self._coarsened(self._grown()), 0
            cycles -= 2
            while cycles >= 0 and failures < 3:
                found = self._coarsened(
                    self._divided(best.labels, int(self.rng.integers(2, _POWER_STEPS)))
                )
                failures = 0 if found.score > best.score + _FINE * size else failures + 1
                best, cycles = max(best, found, key=_score), cycles - 1
            results.append(best)
        partition = Partition(self.graph, max(results, key=_score).labels, self.free)
        settled = refine(partition, 1000, _FINAL)
        return partition, settled

    def _refined(self, labels: np.ndarray, sweeps: int, tolerance: float) -> Partition:
        partition = Partition(self.graph, labels, self.free)
        refine(partition, sweeps, tolerance)
        return partition

    def _divided(self, labels: np.ndarray, steps: int) -> Partition:
        return self._refined(2 * labels + split(self.graph, labels, steps, self.rng), 6, _ROUGH)

    def _grown(self) -> Partition:
        partition = Partition(self.graph, np.zeros(self.graph.n_nodes, int), self.free)
        best, worse = partition.tables.evidence(), 0
        enough = min(1.25 * (self.blocks or self.most), self.graph.n_nodes)
        while partition.count < enough and worse < 2:
            count = partition.count
            report(f"Splitting {count} blocks")
            partition = self._divided(partition.labels, _POWER_STEPS)
            if self.free:
                evidence = partition.tables.evidence()
                best, worse = (
                    max(best, evidence),
                    0 if evidence > best else worse + (2 if count > 8 else 1),
                )
        return partition

    def _coarsened(self, partition: Partition) -> Found:
        if self.blocks is not None:
            while partition.count > self.blocks:
                least = max(self.blocks, int(partition.count * _SHRINK))
                *_, (mapping, _) = merges(partition.tables, least, False)
                partition = self._refined(mapping[partition.labels], 3, _ROUGH)
            refine(partition, 30, _FINE)
            return Found(partition.value, partition.labels)
        while partition.count > 1:
            best, chosen = partition.tables.evidence(), None
            for mapping, tables in merges(
                partition.tables, max(1, int(partition.count * _SHRINK)), True
            ):
                if (evidence := tables.evidence()) > best:
                    best, chosen = evidence, mapping
            if chosen is None:
                break
            partition = self._refined(chosen[partition.labels], 3, _ROUGH)
        refine(partition, 30, _FINE)
        return Found(partition.tables.evidence(), partition.labels)


def _score(found: Found) -> float:
    return found.score
