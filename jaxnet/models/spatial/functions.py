"""Spatial interaction functions: the log-probability of a tie at a distance.

Each is a module with `log_prob(distance, ...)`. The further arguments that it names, from
`logit_pb`, `log_alpha` and `log_gamma`, are the linear predictors that it takes.
"""

import inspect
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from jaxnet.dyads.numerics import log1p, log_sigmoid, softplus
from jaxnet.errors import ModelError, some

ARGUMENTS = {"pb": "logit_pb", "alpha": "log_alpha", "gamma": "log_gamma"}
Array = jax.Array


class BuiltIn(eqx.Module):
    """It rises with pb, falls with α × distance, and is monotone in γ, which bounds rely on."""


class PowerLaw(BuiltIn):
    """pb / (1 + αd)^γ"""

    def log_prob(
        self, distance: Array, logit_pb: Array, log_alpha: Array, log_gamma: Array
    ) -> Array:
        return log_sigmoid(logit_pb) - jnp.exp(log_gamma) * log1p(jnp.exp(log_alpha) * distance)


class AttenuatedPowerLaw(BuiltIn):
    """pb / (1 + (αd)^γ)"""

    def log_prob(
        self, distance: Array, logit_pb: Array, log_alpha: Array, log_gamma: Array
    ) -> Array:
        apart = distance > 0
        power = jnp.exp(log_gamma) * (log_alpha + jnp.log(jnp.where(apart, distance, 1)))
        return log_sigmoid(logit_pb) - jnp.where(apart, softplus(power), 0)


class Arctangent(BuiltIn):
    """pb (1 − (2/π) atan(αd))"""

    def log_prob(self, distance: Array, logit_pb: Array, log_alpha: Array) -> Array:
        x = jnp.exp(log_alpha) * distance
        # Far away the difference cancels, but equals (2/π) atan(1/x).
        far = x > 1
        angle = jnp.arctan(jnp.where(far, 1 / jnp.where(far, x, 1), x)) * (2 / math.pi)
        decay = jnp.where(far, jnp.log(jnp.where(far, angle, 1)), log1p(-angle))
        return log_sigmoid(logit_pb) + decay


class Exponential(BuiltIn):
    """pb exp(−αd)"""

    def log_prob(self, distance: Array, logit_pb: Array, log_alpha: Array) -> Array:
        return log_sigmoid(logit_pb) - jnp.exp(log_alpha) * distance


class Logistic(BuiltIn):
    """pb (1 + γ) / (1 + γ exp(αd))"""

    def log_prob(
        self, distance: Array, logit_pb: Array, log_alpha: Array, log_gamma: Array
    ) -> Array:
        decay = softplus(log_gamma) - softplus(log_gamma + jnp.exp(log_alpha) * distance)
        return log_sigmoid(logit_pb) + decay


BUILT_IN: dict[str, BuiltIn] = {
    "power_law": PowerLaw(),
    "attenuated_power_law": AttenuatedPowerLaw(),
    "arctangent": Arctangent(),
    "exponential": Exponential(),
    "logistic": Logistic(),
}


def parts_of(function: Any) -> tuple[str, ...]:
    """Which of pb, alpha and gamma an interaction function takes."""
    if not isinstance(function, eqx.Module) or not hasattr(function, "log_prob"):
        raise ModelError(
            f"sif= takes one of {some(BUILT_IN)}, or an Equinox module with a method "
            f"log_prob(distance); got {type(function).__name__}."
        )
    taken = list(inspect.signature(type(function).log_prob).parameters)[2:]  # type: ignore[attr-defined]
    if unknown := [name for name in taken if name not in ARGUMENTS.values()]:
        raise ModelError(
            f"Besides distance, log_prob may take {some(ARGUMENTS.values())}, not {some(unknown)}."
        )
    return tuple(part for part, argument in ARGUMENTS.items() if argument in taken)
