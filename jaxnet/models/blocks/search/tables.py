"""The block-by-block tables, which are all that the likelihood of a partition depends on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from jaxnet.models.blocks.observed import block_modes
from jaxnet.models.blocks.search.cells import Normal, Poisson, log_choose


class Share(NamedTuple):
    """What some movers each add to a table: by their partners' blocks, and among themselves."""

    by_side: list[np.ndarray]
    inner: np.ndarray | float


@dataclass(frozen=True, eq=False)
class Tables:
    """Ordered pairs of blocks, so an undirected tie is counted twice."""

    ties: np.ndarray
    exposure: np.ndarray
    sizes: np.ndarray
    cells: Poisson
    directed: bool
    by_degrees: bool  # Whether the exposure is just the product of the blocks' degrees.
    modes: np.ndarray | None  # Whether each block is of the second mode.

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def rates(self) -> np.ndarray:
        if isinstance(self.cells, Normal):
            return self.ties / np.maximum(self.exposure, 1)
        return np.maximum(self.ties, 0) / np.maximum(self.exposure, 1e-12) * (self.exposure > 1e-12)

    def by_side(self, table: np.ndarray) -> list[np.ndarray]:
        return [table, np.ascontiguousarray(table.T)] if self.directed else [table]

    def log_likelihood(self) -> float:
        """The profile log-likelihood, up to a constant."""
        return float(self.cells.peak(self.ties, self.exposure).sum()) / (2 - self.directed)

    def label_cost(self) -> float:
        """Minus the log-probability of the labels, given the blocks' shares of the nodes."""
        by_mode = self._sizes_by_mode()
        return float(-sum(own @ np.log(np.maximum(own, 1) / max(own.sum(), 1)) for own in by_mode))

    def evidence(self) -> float:
        """Minus the description length (Peixoto 2017) of the labels, the table and the ties."""
        ties, exposure = self.ties, self.exposure
        if self.modes is not None:
            ties, exposure = (table[~self.modes][:, self.modes] for table in (ties, exposure))
        elif not self.directed:
            upper, orders = np.triu_indices(self.count), 1 + np.eye(self.count)
            ties, exposure = ((table / orders)[upper] for table in (ties, exposure))
        labels = sum(map(_label_length, self._sizes_by_mode()))
        return float(self.cells.evidence(ties, exposure) - labels)

    def _sizes_by_mode(self) -> list[np.ndarray]:
        if self.modes is None:
            return [self.sizes]
        return [self.sizes[~self.modes], self.sizes[self.modes]]

    def gains(self, old: np.ndarray, new: np.ndarray, ties: Share, exposure: Share) -> np.ndarray:
        """The exact change in log-likelihood if each mover alone went from `old` to `new`."""
        peak, movers = self.cells.peak, np.arange(len(old))
        before, total = peak(self.ties, self.exposure), np.zeros(len(old))
        tables = map(self.by_side, (self.ties, self.exposure, before))
        for tied, exposed, was, k, t in zip(*tables, ties.by_side, exposure.by_side, strict=True):
            change = peak(tied[old] - k, exposed[old] - t) + peak(tied[new] + k, exposed[new] + t)
            change -= was[old] + was[new]
            total += change.sum(axis=1) - change[movers, old] - change[movers, new]
        after = peak(_moved(self.ties, ties, old, new), _moved(self.exposure, exposure, old, new))
        return total + (after - before[_corners(old, new)]).sum(axis=0) / (2 - self.directed)

    def gains_by_degrees(self, old: np.ndarray, new: np.ndarray, ties: Share) -> np.ndarray:
        """`gains` if `by_degrees`: a mover then changes only the cells in which it has ties."""

        def change(left: np.ndarray, joined: np.ndarray, by: np.ndarray) -> np.ndarray:
            return _x_log_x(left - by) - _x_log_x(left) + _x_log_x(joined + by) - _x_log_x(joined)

        corners = _x_log_x(_moved(self.ties, ties, old, new))
        corners -= _x_log_x(self.ties[_corners(old, new)])
        total = corners.sum(axis=0) / (2 - self.directed)
        for tied, sent in zip(self.by_side(self.ties), ties.by_side, strict=True):
            movers, elsewhere = np.arange(len(old)), sent > 0
            elsewhere[movers, old] = elsewhere[movers, new] = False
            entries = np.flatnonzero(elsewhere)
            mover = entries // self.count
            left, joined = (
                tied.take(((block - movers) * self.count)[mover] + entries) for block in (old, new)
            )
            total += np.bincount(mover, change(left, joined, sent.take(entries)), len(old))
            degrees = tied.sum(axis=1)
            total -= change(degrees[old], degrees[new], sent.sum(axis=1) + ties.inner)
        return total

    def merge_gains(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """A whole block moves like one node."""

        def share(table: np.ndarray) -> Share:
            others = table - np.diag(np.diag(table))
            return Share([side[old] for side in self.by_side(others)], table[old, old])

        if self.by_degrees:
            return self.gains_by_degrees(old, new, share(self.ties))
        return self.gains(old, new, share(self.ties), share(self.exposure))

    def merged(self, mapping: np.ndarray) -> Tables:
        """The tables once each block r has become `mapping[r]`."""
        count = mapping.max() + 1
        keys = (mapping[:, None] * count + mapping).ravel()
        ties, exposure = (
            np.bincount(keys, table.ravel()).reshape(count, count)
            for table in (self.ties, self.exposure)
        )
        sizes, modes = np.bincount(mapping, self.sizes), block_modes(self.modes, mapping)
        return replace(self, ties=ties, exposure=exposure, sizes=sizes, modes=modes)


def _corners(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.array([old, old, new, new]), np.array([old, new, old, new])


def _moved(table: np.ndarray, share: Share, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The four cells between each mover's two blocks, once it has moved."""
    out, into, movers = share.by_side[0], share.by_side[-1], np.arange(len(old))
    a, b, c, d = out[movers, old], out[movers, new], into[movers, old], into[movers, new]
    return table[_corners(old, new)] + [-a - c - share.inner, c - b, a - d, b + d + share.inner]


def _x_log_x(counts: np.ndarray) -> np.ndarray:
    return counts * np.log(np.maximum(counts, 1))


def _label_length(sizes: np.ndarray) -> float:
    n, blocks = sizes.sum(), len(sizes)
    labels = gammaln(n + 1) - gammaln(sizes + 1).sum() - gammaln(blocks + 1)
    return labels + log_choose(max(n, blocks) - 1, blocks - 1)
