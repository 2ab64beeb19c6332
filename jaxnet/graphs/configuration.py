"""Random graphs with given degrees."""

from typing import Any

import numpy as np

from jaxnet.errors import InputError
from jaxnet.graphs.arguments import numbers, random_numbers, require_few_ties
from jaxnet.graphs.keys import as_keys, as_network, fresh, repeats
from jaxnet.network.network import Network

_MOST_IDLE_ROUNDS = 300
_LEAST_SWAPS = 1024


def configuration_model(
    degrees: Any, seed: int | None = None, *, in_degrees: Any = None, exact: bool = True
) -> Network:
    """Match the nodes' stubs at random. With `in_degrees`, `degrees` are out-degrees.

    Loops and repeated ties are swapped away, which keeps every degree. With `exact=False` they are
    dropped instead, which takes ties from the hubs.
    """
    directed, rng = in_degrees is not None, random_numbers(seed)
    sent = _checked("degrees", degrees)
    received = _checked("in_degrees", in_degrees) if directed else sent
    n = len(sent)
    if len(received) != n or received.sum() != sent.sum():
        raise InputError("degrees and in_degrees must have the same length and the same sum.")
    if not directed and sent.sum() % 2:
        raise InputError("The degrees have an odd sum, but each tie has two ends. Change one by 1.")
    require_few_ties(sent.sum() / (2 - directed))
    stubs = np.repeat(np.arange(n), received)
    rng.shuffle(stubs)
    ends = (np.repeat(np.arange(n), sent), stubs) if directed else stubs.reshape(2, -1)
    keys = np.sort(as_keys(ends[0], ends[1], n, directed))
    if not exact:
        return as_network(keys[~_faulty(keys, n)], n, directed)
    if not directed:
        _require_graphical(sent)
    return as_network(_repaired(keys, n, directed, rng), n, directed)


def _checked(name: str, degrees: Any) -> np.ndarray:
    values = numbers(degrees)
    fits = values.ndim == 1
    if not fits or not ((values >= 0) & (values < len(values)) & (values == values.round())).all():
        raise InputError(f"{name} lists a whole number for each of n nodes, from 0 to n − 1.")
    return values.astype(int)


def _require_graphical(degrees: np.ndarray) -> None:
    """Erdős and Gallai's condition: the k largest degrees can find enough partners."""
    counts = np.bincount(degrees, minlength=1)
    ranked = np.repeat(np.arange(len(counts)), counts)[::-1]
    totals, k = np.cumsum(ranked), np.arange(1, len(counts))
    at_least = np.maximum(np.cumsum(counts[::-1])[::-1][1:], k)
    room = k * (at_least - 1) + degrees.sum() - totals[at_least - 1]
    if (short := totals[k - 1] > room).any():
        raise InputError(
            f"No network has these degrees: the {k[short][0]:,} largest cannot find enough "
            "partners. Lower them, or pass exact=False to drop the ties that do not fit."
        )


def _faulty(keys: np.ndarray, n: int) -> np.ndarray:
    return repeats(keys) | (keys // (n + 1) * (n + 1) == keys)


def _repaired(keys: np.ndarray, n: int, directed: bool, rng: np.random.Generator) -> np.ndarray:
    """Swap the ends of faulty ties with those of random ones, where that adds no fault."""
    fewest, idle = len(keys) + 1, 0
    while len(faulty := np.flatnonzero(_faulty(keys, n))):
        fewest, idle = min(fewest, len(faulty)), 0 if len(faulty) < fewest else idle + 1
        if idle > _MOST_IDLE_ROUNDS:
            raise InputError(
                f"{len(faulty):,} loops or repeated ties could not be swapped away: few networks "
                "have these degrees, or none. Pass exact=False to drop them."
            )
        # A few stubborn faults each try many partners at once, and take the first that works.
        one = np.tile(rng.permutation(faulty), max(1, min(_LEAST_SWAPS, len(keys)) // len(faulty)))
        other = rng.integers(len(keys), size=len(one))
        (a, b), (c, d) = np.divmod(keys[one], n), np.divmod(keys[other], n)
        if not directed:
            c, d = np.where(rng.random(len(c)) < 0.5, (c, d), (d, c))
        made = np.stack([as_keys(a, d, n, directed), as_keys(c, b, n, directed)])
        sound = fresh(made.ravel(), keys).reshape(2, -1) & [a != d, c != b]
        # Once stuck, also move a fault elsewhere.
        chosen = np.flatnonzero((sound.sum(axis=0) >= (1 if idle > 2 else 2)) & (one != other))
        places = np.stack([one[chosen], other[chosen]], axis=1).ravel()
        first = np.zeros(len(places), bool)
        first[np.unique(places, return_index=True)[1]] = True
        chosen = chosen[first.reshape(-1, 2).all(axis=1)]
        keys[one[chosen]], keys[other[chosen]] = made[:, chosen]
        keys.sort(kind="stable" if len(chosen) < len(keys) // 1000 else None)
    return keys
