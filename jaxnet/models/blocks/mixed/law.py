"""A dyad's log-likelihood, as a function of its mean: a tie's probability, or the mean value."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads.families import BINARY, Location
from jaxnet.models.blocks.bound import family_in_own_units
from jaxnet.models.blocks.mixed.dyads import Series
from jaxnet.network.network import Network


class Law(eqx.Module):
    """`unit` is the scale on which normal means move, or a typical tie's count."""

    family: str = eqx.field(static=True)
    unit: Any = 1.0
    is_sparse: bool = eqx.field(static=True, default=True)

    @classmethod
    def on(cls, net: Network, family: str) -> Law:
        if family == BINARY:
            return cls(family)
        values, dyads = np.asarray(net.weights, float), net.n_dyads - net.n_unobserved
        unit = values.sum() / max(np.count_nonzero(values), 1)
        if family == "normal":
            mean = values.sum() / dyads
            unit = np.sqrt((((values - mean) ** 2).sum() + (dyads - len(values)) * mean**2) / dyads)
        return cls(family, float(unit), 2 * net.n_edges < dyads)

    def log_density(self, mean: Any, spread: Any, value: Any) -> Any:
        """A `value` of None stands for no tie."""
        if self.family == BINARY:
            return (
                jnp.log1p(-jnp.minimum(mean, 1 - 1e-6)) if value is None else jnp.log(mean + 1e-30)
            )
        level = mean if self.family == "normal" else jnp.log(mean + 1e-30)
        at = Location(level, jnp.zeros_like(mean), spread)
        return family_in_own_units(self.family, mean.dtype).log_density(at, value)

    def series(self, blocks: Any, spread: Any) -> Series:
        """What can be summed over all dyads in place of the untied ones' log-likelihood.

        Any choice leaves the total unbiased, and a near one leaves little to be sampled.
        """
        if self.family == BINARY:
            return Series(1.0, 1.0)
        if not self.is_sparse:
            return Series(0.0, 0.0)
        if self.family == "normal":
            return Series(0.0, np.e ** (-2 * spread))
        if self.family == "poisson":
            return Series(1.0, 0.0)
        return Series(jax.lax.stop_gradient(1 / (1 + np.e**spread * blocks.max() / 2)), 0.0)

    @property
    def has_exact_series(self) -> bool:
        return self.is_sparse and self.family in ("poisson", "normal")

    def variance(self, mean: np.ndarray, spread: float) -> np.ndarray:
        """Of a value, or nearly that of a rare tie."""
        if self.family == "normal":
            return np.full_like(mean, np.exp(2 * spread))
        return mean + (self.family == "negative_binomial") * np.exp(spread) * mean**2

    def information(self, blocks: np.ndarray, spread: float) -> float:
        """Roughly, what one dyad says about a share of one of its nodes."""
        variances = self.variance(blocks.mean(axis=0), spread)
        return float(np.mean(blocks.var(axis=0) / np.maximum(variances, 1e-300)))

    def log_prior(self, levels: Any, spread: Any, is_open: Any) -> Any:
        """Weak, to keep a probability off 0 and 1, and a mean count or a dispersion off 0."""
        if self.family == "normal":
            return 0.0
        relative = levels - jnp.log(self.unit)
        cells = jax.nn.log_sigmoid(relative) + jax.nn.log_sigmoid(-relative)
        return 0.1 * (cells.sum(where=is_open) + jax.nn.log_sigmoid(spread + 15))
