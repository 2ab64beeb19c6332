"""How much each covariate changes the probability of a tie, at given distances."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxnet.dyads.model import on_device
from jaxnet.dyads.observed import Observed
from jaxnet.errors import InputError, ModelError
from jaxnet.models.spatial.dyads import SpatialDyads
from jaxnet.models.spatial.setup import Setup
from jaxnet.results.fit import Fit
from jaxnet.terms.kernels import Array

_DYADS = 20_000
_MOST_DISTANCES = 1_000


def marginal_effects(
    fit: Fit, setup: Setup, theta: np.ndarray, distances: Any, n_effects: int
) -> pd.DataFrame:
    """The last `n_effects` terms of pb are the nodes' effects, and get no row."""
    at = _checked(distances)
    # A statistic's column in theta, the columns of its term, and its scale, in each part.
    found: dict[str, list[tuple[int, slice, float, bool]]] = {}
    start = 0
    for part, own in setup.covariates.items():
        terms = list(zip(own.terms, own.design.slices(), strict=True))
        for term, (_, span) in terms[1 : len(terms) - n_effects * (part == "pb")]:
            span = slice(start + span.start, start + span.stop)
            for k, name in enumerate(term.names):
                entry = span.start + k, span, term.scale, term.kind_of is not None
                found.setdefault(name, []).append(entry)
        start += own.design.width
    if not found:
        raise ModelError("The model has no covariates, and so no marginal effects.")
    ends = Observed(fit.network).some_pairs(np.random.default_rng(0), _DYADS)
    backward = np.linalg.inv(setup.to_coef)
    cov, fixed = backward @ fit.state["finite_cov"] @ backward.T, on_device(setup.model, theta)
    tables = {}
    for name, entries in found.items():
        kept, unit = np.ones(len(theta)), np.zeros(len(theta))
        for column, span, scale, is_level in entries:
            kept[span], unit[column] = not is_level, 1 / scale
        with jax.enable_x64():
            slopes, (p, effect) = jax.device_get(_effect(*fixed, *ends, kept, unit, is_level, at))
        se = np.sqrt(np.maximum(np.sum(slopes @ cov * slopes, axis=1), 0))
        # An effect that rests on a coefficient without an estimate has no standard error.
        is_known = all(fit.status.iloc[column] == "estimated" for column, *_ in entries)
        columns = {"p": p, "effect": effect, "se": se if is_known else np.nan}
        tables[name] = pd.DataFrame(columns | {"relative": effect / p}, at)
    return pd.concat(tables, names=["term", "distance"])


def _checked(distances: Any) -> np.ndarray:
    try:
        at = np.atleast_1d(np.asarray(distances, float))
    except TypeError, ValueError:
        at = np.zeros(0)
    if at.ndim > 1 or not 0 < len(at) <= _MOST_DISTANCES or not (np.isfinite(at) & (at >= 0)).all():
        raise InputError(f"Give 1 to {_MOST_DISTANCES:,} distances, each a number from 0 up.")
    return at


@jax.jit
def _effect(
    model: SpatialDyads,
    theta: Array,
    i: Array,
    j: Array,
    kept: Array,
    unit: Array,
    is_level: Array,
    distances: Array,
) -> Any:
    """At each distance: the effect's gradient, and then the mean p and the effect."""

    def effect(theta: Array, distance: Array) -> Any:
        predictors, own = model.predictors(theta * kept, i, j), model.split(theta)[1]

        def mean_p(amount: Array) -> Array:
            steps = (amount * step.sum() for step in model.split(theta * unit)[0])
            moved = [x + step for x, step in zip(predictors, steps, strict=True)]
            return model.mean(jnp.full(i.shape, distance), moved, own).mean()

        p, slope = jax.jvp(mean_p, (0.0,), (1.0,))
        change = jnp.where(is_level, mean_p(1.0) - p, slope)
        return change, (p, change)

    return jax.lax.map(lambda distance: jax.grad(effect, has_aux=True)(theta, distance), distances)
