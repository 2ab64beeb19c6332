"""A family's log density, in three parts that are each cheap to sum over dyads.

They are a dyad's value times the natural parameter, the log density of a 0, and a rest that does
not depend on the mean. The first two take the place of a Bernoulli likelihood's ties and trials.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads.families import Family, Location, Normal
from jaxnet.dyads.numerics import log1p
from jaxnet.network.padding import bucket, padded
from jaxnet.terms.kernels import Array

# Above the logarithm of any count. A dyad of no weight must not give 0 × infinity.
_MOST_LOG_MEAN = 40.0


def location(level: Array, spread: Array) -> Location:
    """The latent term is a part of the level, so there is no decay."""
    return Location(level, jnp.zeros_like(level), spread)


def _at(family: Family, level: Array, spread: Array) -> Location:
    capped = level if isinstance(family, Normal) else jnp.minimum(level, _MOST_LOG_MEAN)
    return location(capped, spread)


def log_mass(family: Family, spread: Array, level: Array, ties: Array, trials: Array) -> Array:
    """In float64, since large values make the two parts cancel. `ties` may be None."""
    at = _at(family, level, spread)
    empty = trials * family.log_density(at, None).astype(np.float64)
    return empty if ties is None else empty + ties * family.natural(at).astype(np.float64)


def by_level(family: Family, spread: Array, level: Array, ties: Array, trials: Array) -> Array:
    """The derivative of `log_mass`: the residual, times that of the natural parameter."""
    mean = family.mean(_at(family, level, spread))
    residual = (0 if ties is None else ties) - trials * mean
    if isinstance(family, Normal):
        return residual * (family.unit * jnp.exp(-2 * spread))
    return residual if family.part is None else residual / (1 + jnp.exp(spread) * mean)


def by_spread(family: Family, spread: Array, level: Array, ties: Array, trials: Array) -> Array:
    """The derivative of `log_mass`; for the negative binomial, less `by_level`."""
    mean = family.mean(_at(family, level, spread))
    if isinstance(family, Normal):
        squares = mean * (trials * mean - (0 if ties is None else 2 * ties))
        return (squares * jnp.exp(-2 * spread)) - trials
    return trials * jnp.exp(-spread) * log1p(jnp.exp(spread) * mean)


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

    def rest(self, family: Any, spread: Array) -> Array:
        """What `log_mass` leaves out of the log-likelihood."""
        family, values, spread = jax.tree.map(jnp.float64, (family, self.values, spread))
        level = jnp.zeros_like(spread)
        whole = family.log_density(location(level, spread), values)
        return jnp.sum(self.times * (whole - log_mass(family, spread, level, values, 1)))
