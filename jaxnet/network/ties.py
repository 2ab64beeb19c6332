"""Turn rows of positions into a simple graph's ties: no loops, no repeats, sorted."""

from typing import NamedTuple

import numpy as np

from jaxnet.errors import InputError
from jaxnet.progress import log


class Ties(NamedTuple):
    edge_index: np.ndarray
    weights: np.ndarray | None
    directed: bool


def simple_ties(
    index: np.ndarray, weights: np.ndarray | None, n: int, directed: bool | None, where: str
) -> Ties:
    """Merge repeated rows and drop loops, saying so in one line."""
    if directed not in (None, True, False):
        raise InputError(f"directed is True, False or None, not {directed!r}.")
    is_loop = index[:, 0] == index[:, 1]
    is_zero = ~is_loop & (weights == 0 if weights is not None else False)
    kept = ~(is_loop | is_zero)
    keys, weights = _merge(
        index[kept, 0] * n + index[kept, 1], None if weights is None else weights[kept]
    )
    changes = {
        "dropped {:,} loop(s)": is_loop.sum(),
        "dropped {:,} row(s) of weight 0": is_zero.sum(),
        "merged {:,} repeated row(s)" + _adding(weights is not None): kept.sum() - len(keys),
    }
    notes = []
    if not directed:
        source, target = np.divmod(keys, max(n, 1))
        unordered = np.minimum(source, target) * n + np.maximum(source, target)
        pairs, totals = _merge(unordered, weights)
        both_ways = len(keys) - len(pairs)
        if directed is None:
            notes.append(_why_undirected(both_ways, len(pairs), where))
        adds = False
        if weights is not None and totals is not None and both_ways:
            # A symmetrised list states each weight twice; unequal weights are two flows.
            slot = np.searchsorted(pairs, unordered)
            stated = np.empty_like(totals)
            stated[slot] = weights
            adds = not np.array_equal(stated[slot], weights, equal_nan=True)
            totals = totals if adds else stated
        changes["merged {:,} reversed row(s)" + _adding(adds)] = both_ways
        keys, weights = pairs, totals
    notes += [text.format(count) for text, count in changes.items() if count]
    if notes:
        log.warning("%s: %s.", where, "; ".join(notes))
    return Ties(np.stack(np.divmod(keys, max(n, 1)), axis=1), weights, bool(directed))


def _adding(adds: bool) -> str:
    return ", adding their weights" if adds else ""


def _merge(keys: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    if weights is None:
        keys = np.sort(keys)
        return keys[np.diff(keys, prepend=-1) > 0], None
    distinct, slot = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(slot, weights, len(distinct)).astype(float)


def _why_undirected(both_ways: int, pairs: int, where: str) -> str:
    if 0 < both_ways < pairs:
        raise InputError(
            f"{where}: {both_ways:,} of {pairs:,} pairs appear in both directions, so the ties "
            "may be directed or not. Say which, with directed=True or directed=False "
            "(--directed or --undirected)."
        )
    return f"read as undirected, since {'every' if both_ways else 'no'} pair appears both ways"
