"""Turn rows of positions into a simple graph's ties: no loops, no repeats, sorted."""

from typing import NamedTuple

import numpy as np

from jaxnet.errors import InputError
from jaxnet.network.lookup import is_first
from jaxnet.network.parallel import in_threads, spans
from jaxnet.progress import log

_ID_BITS = 31


class Ties(NamedTuple):
    edge_index: np.ndarray
    weights: np.ndarray | None
    directed: bool


def simple_ties(
    index: np.ndarray, weights: np.ndarray | None, directed: bool | None, where: str
) -> Ties:
    """Merge repeated rows and drop loops, saying so in one line."""
    if directed not in (None, True, False):
        raise InputError(f"directed is True, False or None, not {directed!r}.")
    is_loop = index[:, 0] == index[:, 1]
    is_dropped = is_loop if weights is None else is_loop | (weights == 0)
    keys, weights = _sorted_keys(index, weights, is_dropped, bool(directed))
    changes: dict[str, int | np.integer] = {
        "dropped {:,} loop(s)": np.count_nonzero(is_loop),
        "dropped {:,} row(s) of weight 0": np.count_nonzero(is_dropped ^ is_loop),
    }
    is_new_row = is_first(keys)
    keys >>= 1
    is_new_tie = is_first(keys)
    rows, ties = int(np.count_nonzero(is_new_row)), int(np.count_nonzero(is_new_tie))
    notes = [_why_undirected(rows - ties, ties, where)] if directed is None else []
    adds = False
    if weights is not None:
        changes["kept {:,} row(s) of negative weight as ties"] = np.count_nonzero(weights < 0)
        changes["kept {:,} row(s) with no weight as ties"] = np.count_nonzero(np.isnan(weights))
        weights, adds = _merged_weights(weights, is_new_row, is_new_tie)
    changes["merged {:,} repeated row(s)" + _adding(weights is not None)] = len(keys) - rows
    changes["merged {:,} reversed row(s)" + _adding(adds)] = rows - ties
    notes += [text.format(count) for text, count in changes.items() if count]
    if notes:
        log.warning("%s: %s.", where, "; ".join(notes))
    return Ties(_pairs(keys, is_new_tie), weights, bool(directed))


def _sorted_keys(
    index: np.ndarray, weights: np.ndarray | None, is_dropped: np.ndarray, directed: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """One number a row. Its last bit marks a reversed row, which so sorts next to its twin."""
    keys = np.empty(len(index), np.int64)

    def fill(span: slice) -> None:
        (source, target), part = index[span].T, keys[span]
        part[:] = source if directed else np.minimum(source, target)
        part <<= _ID_BITS
        part |= target if directed else np.maximum(source, target)
        part <<= 1
        if not directed:
            part |= source > target
        part[is_dropped[span]] = -1

    in_threads(fill, spans(len(keys)))
    kept = slice(np.count_nonzero(is_dropped), None)
    if weights is None:
        keys.sort()
        return keys[kept], None
    weights = weights[np.argsort(keys)[kept]].astype(float, copy=False)
    keys.sort()
    return keys[kept], weights


def _merged_weights(
    weights: np.ndarray, is_new_row: np.ndarray, is_new_tie: np.ndarray
) -> tuple[np.ndarray, bool]:
    """One weight a tie, and whether those of its two directions were added."""
    weights, leads = np.add.reduceat(weights, np.flatnonzero(is_new_row)), is_new_tie[is_new_row]
    # A symmetrised list states each weight twice; unequal weights are two flows.
    second = np.flatnonzero(~leads)
    if adds := not np.array_equal(weights[second - 1], weights[second], equal_nan=True):
        weights[second - 1] += weights[second]
    return weights[leads], adds


def _pairs(keys: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    pieces = spans(len(keys))
    starts = np.cumsum([0, *(np.count_nonzero(is_kept[span]) for span in pieces)])
    pairs = np.empty((starts[-1], 2), np.int64)

    def fill(k: int) -> None:
        part, out = keys[pieces[k]][is_kept[pieces[k]]], pairs[starts[k] : starts[k + 1]]
        np.right_shift(part, _ID_BITS, out=out[:, 0])
        np.bitwise_and(part, 2**_ID_BITS - 1, out=out[:, 1])

    in_threads(fill, list(range(len(pieces))))
    return pairs


def _adding(adds: bool) -> str:
    return ", adding their weights" if adds else ""


def _why_undirected(both_ways: int, pairs: int, where: str) -> str:
    if 0 < both_ways < pairs:
        raise InputError(
            f"{where}: {both_ways:,} of {pairs:,} pairs appear in both directions, so the ties "
            "may be directed or not. Say which, with directed=True or directed=False "
            "(--directed or --undirected)."
        )
    return f"read as undirected, since {'every' if both_ways else 'no'} pair appears both ways"
