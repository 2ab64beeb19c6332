"""Array sizes from a few buckets, so that networks of similar size share compiled code."""

import numpy as np


def bucket(size: int, least: int = 1024) -> int:
    return max(least, 1 << (size - 1).bit_length())


def padded(values: np.ndarray, size: int | None = None) -> np.ndarray:
    """`values` with zeros after its last row, up to `size` rows or the next bucket."""
    extra = (bucket(len(values)) if size is None else size) - len(values)
    return np.concatenate([values, np.zeros((extra, *values.shape[1:]), values.dtype)])
