"""Choose whom each node is compared with, when a network is too large to compare all pairs."""

import numpy as np
from scipy.special import expit

from jaxnet.models.latent.sums import Partners
from jaxnet.network.padding import padded

SLOTS = 128
_MOST_CELLS = 2048
# This share of the slots ignores distance, which bounds every weight.
_UNIFORM_SHARE = 0.1


def cell_size(n: int) -> int:
    return max(64, 1 << (n // _MOST_CELLS).bit_length())


def choose_partners(
    positions: np.ndarray,
    spread: np.ndarray,
    size: int,
    inner: bool,
    rng: np.random.Generator,
    is_second: np.ndarray | None = None,
) -> Partners:
    """Slots go to the cells with which ties are likely. `spread` is each node's uncertainty."""
    n, height = len(positions), cell_size(len(positions))
    # Nodes that might be anywhere get cells of their own, and so does each mode.
    points = [positions, 4 * spread] + ([] if is_second is None else [np.float32(1e9) * is_second])
    order = _balanced_order(np.column_stack(points), height)
    members = np.append(order, np.full(-n % height, order[-1])).reshape(-1, height)
    if inner:
        centres = positions[members].mean(axis=1)
        mass = expit(centres @ centres.T - np.log(n) / 2) + 1e-30
    else:
        mass = _nearness(positions[members], spread[members].mean(axis=1))
    if is_second is not None:
        second = is_second[members].mean(axis=1)
        mass = mass * (np.outer(second, 1 - second) + np.outer(1 - second, second))
    count = len(members)
    share = mass * ((1 - _UNIFORM_SHARE) / mass.sum(axis=1, keepdims=True)) + _UNIFORM_SHARE / count
    # Systematic sampling: each cell gets its expected number of slots, rounded up or down.
    ends = np.cumsum(share, axis=1, dtype=float)
    ends = np.floor(ends / ends[:, -1:] * SLOTS + 0.999999 * rng.random((count, 1))).astype(int)
    slots = np.diff(ends, axis=1, prepend=0)
    used = np.nonzero(slots)
    row, cell = (np.repeat(index, slots[used]).reshape(count, SLOTS) for index in used)
    rank = ends[row, cell] - 1 - np.arange(SLOTS)
    offset = rank * height // slots[row, cell] + rng.integers(height, size=(count, 1))
    cells = np.append(order, np.arange(n, size)).reshape(-1, height)
    return _padded(cells, cell, offset, height / (SLOTS * share[row, cell]))


def everyone(size: int, height: int) -> Partners:
    """A slot in every cell: the mean over all `height` shifts is the exact sum."""
    cells = np.arange(size).reshape(-1, height)
    cell = np.tile(np.arange(len(cells)), (len(cells), 1))
    return _padded(cells, cell, np.zeros_like(cell), np.full(cell.shape, float(height)))


def _padded(
    cells: np.ndarray, cell: np.ndarray, offset: np.ndarray, weight: np.ndarray
) -> Partners:
    """Cells of padding have slots of no weight."""
    indices = (padded(own, len(cells)).astype(np.int32) for own in (cells, cell, offset))
    return Partners(*indices, padded(weight, len(cells)), np.array(len(cell), np.uint32))  # type: ignore[call-arg]


def _nearness(points: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """About how p falls with the gap between two cells, once their nodes' spread has blurred it."""
    square = np.zeros((len(points),) * 2, points.dtype)
    for low, high in zip(points.min(axis=1).T, points.max(axis=1).T, strict=True):
        gap = low[:, None] - high
        square += np.maximum(np.maximum(gap, gap.T), 0) ** 2
    blur = 1 + spread[:, None] ** 2 + spread**2
    return np.exp(-np.minimum(np.sqrt(square / blur), 50)) / blur


def _balanced_order(points: np.ndarray, height: int) -> np.ndarray:
    """The order of a k-d tree whose leaves, but for the last, hold exactly `height` points."""
    order, ranges = np.arange(len(points)), [(0, len(points))]
    axes = points.T.copy()
    for start, stop in ranges:
        if (cells := -(-(stop - start) // height)) > 1:
            own, half = axes[:, start:stop], cells // 2 * height
            parted = np.argpartition(own[np.ptp(own, axis=1).argmax()], half)
            axes[:, start:stop], order[start:stop] = own[:, parted], order[start:stop][parted]
            ranges += (start, start + half), (start + half, stop)
    return order
