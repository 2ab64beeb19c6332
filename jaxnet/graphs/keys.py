"""Ties as single integers, source × n + target, which sort and search quickly."""

import numpy as np

from jaxnet.network.ids import node_table
from jaxnet.network.network import Network


def as_keys(source: np.ndarray, target: np.ndarray, n: int, directed: bool = False) -> np.ndarray:
    if directed:
        return source * n + target
    return np.minimum(source, target) * n + np.maximum(source, target)


def as_network(keys: np.ndarray, n: int, directed: bool = False) -> Network:
    """From distinct, sorted keys."""
    index = np.empty((len(keys), 2), np.int64)
    np.floor_divide(keys, max(n, 1), out=index[:, 0])
    np.subtract(keys, index[:, 0] * n, out=index[:, 1])
    return Network(node_table(n), index, directed)


def repeats(keys: np.ndarray) -> np.ndarray:
    """Which of the sorted keys equal the one before."""
    return np.concatenate([np.zeros(min(len(keys), 1), bool), keys[1:] == keys[:-1]])


def among(wanted: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Which of `wanted` are in the sorted `keys`."""
    if not len(keys):
        return np.zeros(len(wanted), bool)
    return keys[np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)] == wanted


def fresh(wanted: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Which of `wanted` are not in the sorted `keys`, counting only one of any that are equal."""
    order, found = np.argsort(wanted), np.empty(len(wanted), bool)
    found[order] = ~repeats(wanted[order]) & ~among(wanted[order], keys)
    return found
