"""The laws of a dyad's value. A dyad without a tie has the value 0.

A model gives each dyad a `level`, which is a linear predictor, and the logarithm of a `decay`.
"""

import math
from abc import abstractmethod
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads.numerics import log_complement, log_rising, softplus
from jaxnet.errors import InputError, ModelError, alternatives, some
from jaxnet.network.network import Network
from jaxnet.terms.kernels import Array

BINARY = "bernoulli"


class Location(NamedTuple):
    """`spread` is the logarithm of the family's own parameter."""

    level: Array
    log_decay: Array
    spread: Array


class Family(eqx.Module):
    """The mean of a count is exp(level) × decay."""

    part: ClassVar[str | None] = None  # What the spread is called, if there is one.
    likelihood: ClassVar[str] = "likelihood of counts"

    @classmethod
    def on(cls, net: Network) -> Family:
        return cls()

    def mean(self, at: Location) -> Array:
        return jnp.exp(at.level + at.log_decay)

    @abstractmethod
    def log_density(self, at: Location, value: Array | None) -> Array:
        """None stands for 0, and is quicker."""

    def natural(self, at: Location) -> Array:
        """The log density is that of 0, plus the value times this, plus terms free of the mean."""
        return at.level + at.log_decay

    def log_tied(self, at: Location) -> Array:
        """The log-probability of a value other than 0."""
        return log_complement(self.log_density(at, None))

    @abstractmethod
    def draw_tied(
        self, rng: np.random.Generator, mean: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        """Values, given that they are not 0."""

    def start(self, mean: float, sd: float, decay: float) -> tuple[float, float]:
        """A plausible level and spread for values with this mean and sd, at a mean decay."""
        return math.log(max(mean, 1e-12) / decay), 0.0

    def allows(self, values: np.ndarray) -> np.ndarray:
        return (values >= 0) & (values < 2.0**53) & (values == np.round(values))


class Poisson(Family):
    def log_density(self, at: Location, value: Array | None) -> Array:
        if value is None:
            return -self.mean(at)
        return _times(value, at.level + at.log_decay) - self.mean(at) - _log_factorial(value)

    def draw_tied(
        self, rng: np.random.Generator, mean: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        return 1 + rng.poisson(mean * _after_first_event(rng, mean))


class NegativeBinomial(Family):
    """The variance is mean + dispersion × mean²."""

    part = "dispersion"

    def log_density(self, at: Location, value: Array | None) -> Array:
        log_mean, size = at.level + at.log_decay, jnp.exp(-at.spread)
        shrink = softplus(log_mean + at.spread)
        if value is None:
            return -size * shrink
        ways = log_rising(size, value) - _log_factorial(value)
        return ways + _times(value, log_mean) - (value + size) * shrink

    def natural(self, at: Location) -> Array:
        return -softplus(-(at.level + at.log_decay + at.spread))

    def draw_tied(
        self, rng: np.random.Generator, mean: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        # The count is a Poisson process of jumps whose sizes follow a logarithmic series.
        size, scale = np.exp(-spread), mean * np.exp(spread)
        rest = size * _after_first_event(rng, size * np.log1p(scale))
        return rng.logseries(scale / (1 + scale)) + rng.poisson(rng.gamma(rest, scale))


class Normal(Family):
    """The mean is `unit` × level × decay, so that a level of 1 is a typical value."""

    unit: Array

    part = "sigma"
    likelihood = "density of values"

    @classmethod
    def on(cls, net: Network) -> Family:
        values = np.ones(1) if net.weights is None else net.weights[np.isfinite(net.weights)]
        return cls(np.float64(np.sqrt(np.mean(values**2)) if values.any() else 1))

    def mean(self, at: Location) -> Array:
        return self.unit * at.level * jnp.exp(at.log_decay)

    def log_density(self, at: Location, value: Array | None) -> Array:
        miss = (self.mean(at) - (0 if value is None else value)) * jnp.exp(-at.spread)
        return -(miss**2) / 2 - at.spread - math.log(2 * math.pi) / 2

    def natural(self, at: Location) -> Array:
        return self.mean(at) * jnp.exp(-2 * at.spread)

    def log_tied(self, at: Location) -> Array:
        return jnp.zeros_like(at.log_decay)

    def draw_tied(
        self, rng: np.random.Generator, mean: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        return rng.normal(mean, np.exp(spread))

    def start(self, mean: float, sd: float, decay: float) -> tuple[float, float]:
        return mean / decay / self.unit, math.log(sd or self.unit)

    def allows(self, values: np.ndarray) -> np.ndarray:
        return np.abs(values) < 1e100


FAMILIES: dict[str, type[Family]] = {
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "normal": Normal,
}


def require_ties(family: str) -> None:
    if family == "normal":
        raise ModelError("With family='normal' every dyad has a value. Use fit.predict.")


def require_family(name: str) -> None:
    if name not in (known := [BINARY, *FAMILIES]):
        raise ModelError(f"Unknown family {name!r}. {alternatives(name, known)}")


def require_values(name: str, net: Network) -> None:
    if net.weights is None:
        if net.n_edges:
            raise InputError(
                f"family={name!r} fits the ties' values, but the network has none. Call their "
                "column weight, or name it with weight= (--weight)."
            )
    elif not (allowed := FAMILIES[name].on(net).allows(net.weights)).all():
        first = np.argmin(allowed)
        ends = some(net.nodes.index[net.edge_index[first]])
        wanted = "a finite number" if name == "normal" else "a whole number from 0 up"
        raise InputError(
            f"family={name!r} needs {wanted} for each tie, but {(~allowed).sum():,} have another "
            f"value, such as {net.weights[first]:g} at ({ends}). "
            "Correct them, or mark unknown values with net.with_missing(pairs)."
        )


def _times(count: Array, logarithm: Array) -> Array:
    """A count of 0 gives 0, even at a mean of 0."""
    return count * jnp.maximum(logarithm, -1e25)


def _log_factorial(count: Array) -> Array:
    return log_rising(jnp.ones((), count.dtype), count)


def _after_first_event(rng: np.random.Generator, rate: np.ndarray) -> np.ndarray:
    """The share of time left after a Poisson process's first event, given that it has one."""
    return np.maximum(1 + np.log1p(rng.random(len(rate)) * np.expm1(-rate)) / rate, 0)
