"""Checks of the numbers and networks that the generators and statistics are given."""

import secrets
from typing import Any

import numpy as np

from jaxnet.errors import InputError
from jaxnet.network.network import Network
from jaxnet.progress import log

MOST_TIES = 100_000_000
MOST_NODES = 100_000_000


def whole(name: str, value: Any, least: int, most: float) -> int:
    is_number = isinstance(value, int | float | np.integer | np.floating)
    if isinstance(value, bool) or not is_number or not least <= value <= most or value % 1 != 0:
        span = f"from {least:,} to {most:,}" if most < np.inf else f"of at least {least:,}"
        raise InputError(f"{name} is a whole number {span}, not {value!r}.")
    return int(value)


def numbers(values: Any) -> np.ndarray:
    """NaN for anything that is no array of numbers."""
    try:
        return np.asarray(values, float)
    except TypeError, ValueError, OverflowError:
        return np.array(np.nan)


def probabilities(name: str, values: Any, ndim: int = 0) -> np.ndarray:
    array = numbers(values)
    if array.ndim != ndim or not ((array >= 0) & (array <= 1)).all():
        kind = "a matrix of probabilities" if ndim else "a probability"
        raise InputError(f"{name} is {kind}, from 0 to 1, not {values!r:.200}.")
    return array


def random_numbers(seed: Any) -> np.random.Generator:
    """Seeded afresh for None."""
    seed = secrets.randbits(31) if seed is None else seed
    return np.random.default_rng(whole("A seed", seed, 0, 2**63 - 1))


def require_few_ties(expected: float) -> None:
    if expected > MOST_TIES:
        raise InputError(
            f"This network would have about {expected:,.0f} ties, in {16e-9 * expected:,.1f} GB, "
            f"and the limit is {MOST_TIES:,}. Ask for fewer nodes or a sparser network."
        )


def require_network(net: Any, least: int = 0) -> None:
    if not isinstance(net, Network):
        raise InputError(
            f"Expected a jn.Network, not {type(net).__name__}. "
            "Make one with jn.read or a from_ method of jn.Network."
        )
    if net.n_nodes < least:
        raise InputError(f"This needs at least {least} nodes, and the network has {net.n_nodes}.")


def warn_of_unobserved(net: Network) -> None:
    if net.n_unobserved:
        log.warning("%s unobserved dyads are taken to have no tie.", f"{net.n_unobserved:,}")
