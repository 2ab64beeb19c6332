"""Fitted and observed tie probability by distance, for each kind of pair."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxnet.dyads import runtime
from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.effects import KINDS
from jaxnet.dyads.families import Normal
from jaxnet.dyads.model import on_device
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.pairs import each_way
from jaxnet.dyads.sample import Sample
from jaxnet.errors import ModelError, alternatives
from jaxnet.models.spatial.dyads import SpatialDyads, ValuedSpatialDyads
from jaxnet.models.spatial.effects import name_of
from jaxnet.models.spatial.setup import Setup
from jaxnet.results.fit import Fit
from jaxnet.terms.kernels import Array
from jaxnet.terms.term import Term

_DRAWS = 1_000_000
_BINS = 16
_POINTS = 100
_DYADS_A_CURVE = 4096
_FEWEST_TIES_A_POINT = 3


@dataclass(frozen=True)
class Curve:
    label: str
    fitted: pd.DataFrame  # distance, p, low, high
    observed: pd.DataFrame  # distance, rate


def is_valued(setup: Setup) -> bool:
    return isinstance(setup.model, ValuedSpatialDyads)


def is_signed(setup: Setup) -> bool:
    return isinstance(getattr(setup.model, "family", None), Normal)


def curves(
    fit: Fit,
    setup: Setup,
    theta: np.ndarray,
    by: str | None,
    most: int,
    span: tuple[float, float] | None = None,
) -> list[Curve]:
    """The `most` kinds of pair with the most ties.

    At each distance a curve averages over the dyads of its kind that are about that far apart, as
    the observed points do. Near pairs may differ from far ones in any covariate.
    """
    dyads = _weighted_dyads(fit, setup, theta)
    kinds, label = _kinds(setup, dyads, by)
    lengths = dyads.distance[(dyads.ties > 0) & (dyads.distance > 0)]
    lengths = lengths if lengths.nunique() > 1 else dyads.distance[dyads.distance > 0]
    limits = np.geomspace(lengths.quantile(0.005), dyads.distance.max() * 1.001, _BINS + 1)
    backward = np.linalg.inv(setup.to_coef)
    cov = backward @ fit.state["finite_cov"] @ backward.T
    fixed, rng = on_device(setup.model, theta), np.random.default_rng(0)
    dyads = _in_bins(dyads, limits)
    dyads["size"] = 1.0
    if not is_signed(setup):
        with jax.enable_x64():
            sizes = _means(*fixed, *(dyads[name].to_numpy() for name in ("i", "j", "centre")))
        dyads["size"] = np.maximum(np.asarray(sizes), 1e-200)
    found = []
    for kind in sorted(dyads.ties.groupby(kinds).sum().nlargest(most).index):
        own = dyads[kinds == kind]
        shortest = np.clip(own.distance.min(), limits[0], limits[-2])
        first, last = (shortest, max(own.distance.max(), shortest)) if span is None else span
        grid = np.geomspace(first, last, _POINTS)
        with jax.enable_x64():
            slopes, p = map(np.asarray, _curve(*fixed, *_typical(own, grid, rng), grid))
        margin = 1.96 * np.sqrt(np.maximum(np.sum(slopes @ cov * slopes, axis=1), 0))
        low, high = p - margin, p + margin
        if not is_signed(setup):  # The band is even on a logarithmic axis.
            factor = np.exp(np.minimum(margin / np.maximum(p, 1e-300), 300))
            low, high = p / factor, np.minimum(p * factor, np.inf if is_valued(setup) else 1)
        fitted = pd.DataFrame({"distance": grid, "p": p, "low": low, "high": high})
        found.append(Curve(label(own.index[0]), fitted, _rates(own, limits)))
    return found


def _weighted_dyads(fit: Fit, setup: Setup, theta: np.ndarray) -> pd.DataFrame:
    """The ties and a sample of the other dyads, each with the number that it stands for."""
    observed = Observed(fit.network, is_valued(setup))
    envelope = Envelope(setup.model, theta, observed.members, certain=False)
    i, j, weight, ties = Sample(envelope, observed, _DRAWS, 1, [0], _DRAWS).listed()
    ways = each_way(ties)[: 1 + fit.network.directed]
    value, seen = (np.concatenate(parts) for parts in zip(*ways, strict=True))
    if fit.network.directed:
        i, j, weight = np.append(i, j), np.append(j, i), np.tile(weight, 2)
    table = pd.DataFrame(
        {"i": i, "j": j, "dyads": weight, "ties": weight * (value != 0), "total": weight * value}
    )
    table["distance"] = setup.model.distances.measure(i, j)
    return table[seen > 0].reset_index(drop=True)


def _in_bins(dyads: pd.DataFrame, limits: np.ndarray) -> pd.DataFrame:
    """With the `centre` of each dyad's bin. The first bin takes any nearer dyads too."""
    centres = np.sqrt(limits[:-1] * limits[1:])
    return dyads.assign(centre=centres[np.searchsorted(limits[1:-1], dyads.distance, "right")])


def _typical(
    dyads: pd.DataFrame, grid: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some dyads from each bin, and their weights at each distance of `grid`.

    They are drawn in proportion to their `size`, since a few may hold most of a bin's total.
    """
    bins = dyads.groupby("centre")
    centres, parts = np.log(list(bins.groups)), []
    counts = map(len, np.array_split(range(_DYADS_A_CURVE), len(bins)))
    for (_, own), count, unit in zip(bins, counts, np.eye(len(bins)), strict=True):
        mass = own.dyads * own["size"]
        drawn = own.iloc[rng.choice(len(own), count, p=mass / mass.sum())]
        weights = mass.sum() / own.dyads.sum() / count / drawn["size"]
        parts.append((drawn.i, drawn.j, np.outer(weights, np.interp(np.log(grid), centres, unit))))
    i, j, weights = map(np.concatenate, zip(*parts, strict=True))
    return i, j, weights.T


def _kinds(
    setup: Setup, dyads: pd.DataFrame, by: str | None
) -> tuple[np.ndarray, Callable[[int], str]]:
    """A number for each dyad's kind, and a function from a row of `dyads` to its kind's name."""
    terms = {term.names[0]: term for own in setup.covariates.values() for term in own.terms[1:]}
    terms = {name: term for name, term in terms.items() if f"pb.{name}" not in map(name_of, KINDS)}
    categorical = [term for term in terms.values() if term.kind_of]
    numeric = {name: term for name, term in terms.items() if not term.kind_of}
    if by is None and not categorical:
        by = next(iter(numeric), None)
    i, j = dyads.i.to_numpy(), dyads.j.to_numpy()
    if by is not None:
        if by not in numeric:
            raise ModelError(f"by= takes a numeric term of the model. {alternatives(by, numeric)}")
        return _thirds(numeric[by], i, j, dyads.dyads.to_numpy())
    kinds = np.zeros(len(dyads), int)
    for term in categorical:
        for codes in np.sort([(c + 1) * v for c, v in term.kernel.entries(i, j)], axis=0):
            kinds = pd.factorize(kinds * (len(term.names) + 1) + codes, sort=True)[0]

    def label(row: int) -> str:
        names = (term.kind_of(i[row], j[row]) for term in categorical if term.kind_of)
        return ", ".join(dict.fromkeys(names)) or "all pairs"

    return kinds, label


def _thirds(
    term: Term, i: np.ndarray, j: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, Callable[[int], str]]:
    with jax.enable_x64():
        values = np.asarray(term.kernel.entries(i, j)[0].value, float) * term.scale + term.shift
    cuts = np.quantile(values, [1 / 3, 2 / 3], weights=weight, method="inverted_cdf")
    cuts = np.unique(np.minimum(cuts, values[values < values.max()].max(initial=values.min())))
    kinds = np.searchsorted(cuts, values)

    def label(row: int) -> str:
        own = values[kinds == kinds[row]]
        low, high = (f"{value:.3g}" for value in (own.min(), own.max()))
        return f"{term.names[0]} {low}" + ("" if low == high else f" to {high}")

    return kinds, label


def _rates(dyads: pd.DataFrame, limits: np.ndarray) -> pd.DataFrame:
    shown = dyads[dyads.distance >= limits[0]]
    shown = shown.assign(logs=shown.dyads * np.log(shown.distance))
    bins = (
        shown[["dyads", "ties", "total", "logs"]]
        .groupby(np.searchsorted(limits, shown.distance, "right"))
        .sum()
    )
    # Thin bins are merged. Dropping them would keep only the lucky ones.
    merged, held = [0], 0
    for ties in bins.ties:
        held = 0 if held + ties >= _FEWEST_TIES_A_POINT else held + ties
        merged.append(merged[-1] + (ties > 0 and held == 0))
    bins = bins.groupby(np.minimum(merged[:-1], merged[-1] - 1)).sum()
    bins = bins[bins.ties > 0]
    return pd.DataFrame(
        {"distance": np.exp(bins.logs / bins.dyads), "rate": bins.total / bins.dyads}
    )


def _at(model: SpatialDyads, theta: Array, i: Array, j: Array, distances: Array) -> Array:
    """Each dyad's p, or mean value, if it were that far apart."""
    return model.mean(distances, model.predictors(theta, i, j), model.split(theta)[1])


_means = runtime.compiled(_at)


@runtime.compiled
def _curve(
    model: SpatialDyads, theta: Array, i: Array, j: Array, weights: Array, distances: Array
) -> tuple[Array, Array]:
    """The dyads' weighted mean at each distance, after its gradient."""

    def mean(theta: Array, weights: Array, distance: Array) -> tuple[Array, Array]:
        return (weights @ _at(model, theta, i, j, jnp.full(i.shape, distance)),) * 2

    return jax.vmap(jax.grad(mean, has_aux=True), (None, 0, 0))(theta, weights, distances)
