"""Elementwise functions that stay accurate at tiny probabilities.

XLA's own log1p, expm1 and arcsin are several times slower on a CPU than log, exp and a short
series, and these run once for every dyad.
"""

import math
from collections.abc import Sequence
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np

Primals = tuple[jax.Array]
_SERIES_BELOW = 1 / 16


def _polynomial(x: jax.Array, coefficients: Sequence[float]) -> jax.Array:
    total = jnp.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _terms(x: jax.Array) -> int:
    """How many terms of a series reach the precision of `x`."""
    return 13 if x.dtype == np.float64 else 6


def _log1p_series(x: jax.Array) -> jax.Array:
    return x * _polynomial(x, [(-1) ** k / (k + 1) for k in range(_terms(x))])


@jax.custom_jvp
def log1p(x: jax.Array) -> jax.Array:
    return jnp.where(abs(x) < _SERIES_BELOW, _log1p_series(x), jnp.log(1 + x))


@log1p.defjvp
def _log1p_jvp(primals: Primals, tangents: Primals) -> tuple[jax.Array, jax.Array]:
    return log1p(*primals), tangents[0] / (1 + primals[0])


@jax.custom_jvp
def softplus(x: jax.Array) -> jax.Array:
    """log(1 + exp(x))."""
    return jnp.maximum(x, 0) + log1p(jnp.exp(-abs(x)))


@softplus.defjvp
def _softplus_jvp(primals: Primals, tangents: Primals) -> tuple[jax.Array, jax.Array]:
    (x,) = primals
    small = jnp.exp(-abs(x))  # Shared with the value.
    return softplus(x), tangents[0] * (jnp.where(x >= 0, 1, small) / (1 + small))


def log_sigmoid(x: jax.Array) -> jax.Array:
    return -softplus(-x)


def _complement(log_p: jax.Array) -> jax.Array:
    near = jnp.maximum(log_p, -_SERIES_BELOW)
    series = _polynomial(near, [1 / math.factorial(k + 1) for k in range(_terms(log_p) * 2 // 3)])
    return jnp.where(log_p > -_SERIES_BELOW, -near * series, 1 - jnp.exp(log_p))


@jax.custom_jvp
def log_complement(log_p: jax.Array) -> jax.Array:
    """log(1 − p) from log p."""
    p = jnp.exp(log_p)
    return jnp.where(p < _SERIES_BELOW, _log1p_series(-p), jnp.log(_complement(log_p)))


@log_complement.defjvp
def _log_complement_jvp(primals: Primals, tangents: Primals) -> tuple[jax.Array, jax.Array]:
    return log_complement(*primals), -tangents[0] * _odds(*primals)


@jax.custom_jvp
def _odds(log_p: jax.Array) -> jax.Array:
    return jnp.exp(log_p) / _complement(log_p)


@_odds.defjvp
def _odds_jvp(primals: Primals, tangents: Primals) -> tuple[jax.Array, jax.Array]:
    odds = _odds(*primals)
    return odds, tangents[0] * odds * (1 + odds)


def bernoulli(log_p: jax.Array, ties: jax.Array | None, trials: jax.Array | int = 1) -> jax.Array:
    """The log-likelihood of `ties` (None: no tie) among `trials` dyads."""
    # Keep p off 0 and 1, where an outcome of weight zero would give 0 × infinity.
    nearly_one = -1e-100 if log_p.dtype == np.float64 else -1e-15
    log_p = jnp.where(log_p > nearly_one, nearly_one, jnp.where(log_p < -1e25, -1e25, log_p))
    if ties is None:
        return trials * log_complement(log_p)
    return ties * log_p + (trials - ties) * log_complement(log_p)


def safe_sqrt(x: jax.Array) -> jax.Array:
    """A square root whose derivative at 0 is 0, since nodes do share an address."""
    return jnp.where(x <= 0, 0, jnp.sqrt(jnp.where(x <= 0, 1, x)))


@cache
def _arcsin_coefficients(terms: int) -> list[float]:
    """arcsin(s) / s as a polynomial in s², for s up to 1/2."""
    fitted = np.polynomial.Chebyshev.interpolate(
        lambda z: np.arcsin(np.sqrt(z)) / np.sqrt(z), terms - 1, [0, 0.25]
    )
    return np.real(fitted.convert(kind=np.polynomial.Polynomial).coef).astype(float).tolist()


def arcsin_of_root(square: jax.Array) -> jax.Array:
    """arcsin(√square), for `square` in [0, 1]."""
    root = safe_sqrt(square)
    large = square > 0.25
    reduced = jnp.where(large, (1 - root) / 2, square)
    series = _polynomial(reduced, _arcsin_coefficients(_terms(square)))
    return jnp.where(large, math.pi / 2 - 2 * safe_sqrt(reduced) * series, root * series)


def _stirling_rest(x: jax.Array) -> jax.Array:
    return _polynomial(1 / (x * x), [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188]) / x


def log_rising(size: jax.Array, count: jax.Array) -> jax.Array:
    """log Γ(size + count) − log Γ(size) − count × log(size).

    A difference of log-gammas would cancel for a large `size`, and has slow derivatives. This is
    Stirling's series, six steps up.
    """
    far = size + 6
    steps = [count / (size + k) for k in range(6)]
    # Of three ratios, the product of (1 + each), less 1.
    grown = [a + (1 + a) * (b + (1 + b) * c) for a, b, c in (steps[::2], steps[1::2])]
    leading = (far - 0.5) * log1p(count / far) + count * (log1p((count + 6) / size) - 1)
    rest = _stirling_rest(far + count) - _stirling_rest(far)
    return leading + rest - log1p(grown[0]) - log1p(grown[1])
