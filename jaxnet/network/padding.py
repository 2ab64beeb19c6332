"""Array sizes from a few buckets, so that networks of similar size share compiled code."""

import numpy as np


def bucket(size: int, least: int = 1024, steps: int = 1) -> int:
    """`size` rounded up, to one of `steps` sizes in each doubling."""
    unit = max((1 << (size - 1).bit_length()) // (2 * steps), 1)
    return max(least, -(-size // unit) * unit)


def padded(values: np.ndarray, size: int | None = None) -> np.ndarray:
    """`values` with zeros after its last row, up to `size` rows or the next bucket."""
    extra = (bucket(len(values)) if size is None else size) - len(values)
    return np.concatenate([values, np.zeros((extra, *values.shape[1:]), values.dtype)])
