"""A family's log density, in three parts that are each cheap to sum over dyads.

They are a dyad's value times the natural parameter, the log density of a 0, and a rest that does
not depend on the mean. The first two take the place of a Bernoulli likelihood's ties and trials.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads.families import Family, Location, Normal
from jaxnet.network.padding import bucket, padded
from jaxnet.terms.kernels import Array

# Above the logarithm of any count. A dyad of no weight must not give 0 × infinity.
_MOST_LOG_MEAN = 40.0


def location(level: Array, spread: Array) -> Location:
    """The latent term is a part of the level, so there is no decay."""
    return Location(level, jnp.zeros_like(level), spread)


def _parts(family: Family, level: Array, spread: Array) -> tuple[Array, Array]:
    at = location(level, spread)
    return family.natural(at), family.log_density(at, None)


def _capped(family: Family, level: Array) -> Array:
    return level if isinstance(family, Normal) else jnp.minimum(level, _MOST_LOG_MEAN)


def _weighted(parts: tuple[Array, Array], ties: Array | None, trials: Array) -> Array:
    return trials * parts[1] if ties is None else ties * parts[0] + trials * parts[1]


def log_mass(family: Family, spread: Array, level: Array, *counts: Array) -> Array:
    """In float64, since large values make the two parts cancel."""
    natural, empty = _parts(family, _capped(family, level), spread)
    return _weighted((natural.astype(np.float64), empty.astype(np.float64)), *counts)


def by_level(family: Family, spread: Array, level: Array, *counts: Array) -> Array:
    """The derivative of `log_mass`."""
    at, one = _capped(family, level), jnp.ones_like(level)
    return _weighted(jax.jvp(lambda v: _parts(family, v, spread), (at,), (one,))[1], *counts)


def by_spread(family: Family, spread: Array, level: Array, *counts: Array) -> Array:
    """The derivative of `log_mass`."""
    at, one = _capped(family, level), jnp.ones_like(spread)
    return _weighted(jax.jvp(lambda v: _parts(family, at, v), (spread,), (one,))[1], *counts)


class Tally(NamedTuple):
    """The distinct values of the ties, and how often each occurs."""

    values: Array
    times: Array

    @classmethod
    def of(cls, family: Family, values: np.ndarray) -> Tally:
        if isinstance(family, Normal):  # Its rest is in proportion to the sum of squares.
            values = np.linalg.norm(values, keepdims=True)
        distinct, times = np.unique(values.astype(float), return_counts=True)
        size = bucket(len(distinct), 64)
        return cls(padded(distinct, size), padded(times, size))

    def rest(self, family: Family, spread: Array) -> Array:
        """What `log_mass` leaves out of the log-likelihood."""
        family, values, spread = jax.tree.map(jnp.float64, (family, self.values, spread))
        level = jnp.zeros_like(spread)
        whole = family.log_density(location(level, spread), values)
        return jnp.sum(self.times * (whole - log_mass(family, spread, level, values, 1)))
