"""Tie probability against distance."""

from typing import Any

import numpy as np

from jaxnet.errors import ModelError
from jaxnet.models.spatial.curves import curves, is_signed, is_valued
from jaxnet.models.spatial.setup import Setup
from jaxnet.network.coordinates import LatLon
from jaxnet.results.figures import new_figure, plain, tidy
from jaxnet.results.fit import Fit


def plot(
    fit: Fit,
    setup: Setup,
    theta: np.ndarray,
    coords: Any,
    by: str | None = None,
    kinds: int = 6,
    distances: tuple[float, float] | None = None,
    ax: Any = None,
) -> Any:
    if distances is not None and not (
        np.shape(distances) == (2,) and 0 < distances[0] < distances[1]
    ):
        raise ModelError("distances= takes the two ends of a log axis, such as (1, 5000).")
    found = curves(fit, setup, theta, by, kinds, distances)
    axes = new_figure(7, 4.8).add_subplot() if ax is None else ax
    for curve in found:
        fitted, observed = curve.fitted, curve.observed
        (line,) = axes.plot(fitted.distance, fitted.p, label=plain(curve.label))
        colour = line.get_color()
        axes.fill_between(fitted.distance, fitted.low, fitted.high, color=colour, alpha=0.2, lw=0)
        axes.plot(observed.distance, observed.rate, "o", color=colour, ms=4, mec="white", mew=0.5)
    measure = "mean value" if is_valued(setup) else "tie probability"
    axes.set(xscale="log", ylabel=measure, xlim=distances)
    axes.set_xlabel("distance (km)" if isinstance(coords, LatLon) else "distance")
    if not is_signed(setup):
        # An exponential tail, or a wide band, would otherwise squeeze the data into a strip.
        rates = np.concatenate([curve.observed.rate for curve in found])
        values = np.concatenate([rates, *(curve.fitted.p for curve in found)])
        floor = (rates.min() if rates.size else values.max() / 100) / 30
        ceiling = np.inf if is_valued(setup) else 1.1
        axes.set(yscale="log", ylim=(max(values.min() / 2, floor), min(values.max() * 2, ceiling)))
    points = "means" if is_valued(setup) else "rates"
    title = f"Lines: fitted, with robust 95% bands. Points: observed {points}."
    axes.set_title(title, size="medium")
    if len(found) > 1:
        _legend(axes, [curve.label for curve in found], is_outside=ax is None)
    tidy(axes)
    return axes.figure


def _legend(axes: Any, labels: list[str], is_outside: bool) -> None:
    """Below a figure of our own, where it hides nothing; a caller's layout has no room for that."""
    if not is_outside:
        axes.legend(frameon=False, loc="best")
        return
    columns = int(np.clip(80 // (max(map(len, labels)) + 8), 1, 3))
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=columns)
    axes.figure.set_figheight(axes.figure.get_figheight() + 0.22 * np.ceil(len(labels) / columns))
