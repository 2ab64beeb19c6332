"""The figures that the studies of distance share."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure


def tie_map(places, ends, widths, title, colour_by=None):
    """`ends` are rows of `places`, a table with lat and lon."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes, points = figure.add_subplot(), places[["lon", "lat"]].to_numpy()
    axes.add_collection(LineCollection(points[ends], linewidths=widths, colors="0.2", alpha=0.2))
    kinds = places.groupby(colour_by) if colour_by else [(None, places)]
    for kind, own in kinds:
        axes.scatter(own.lon, own.lat, s=min(2000 / len(places), 20), label=kind, zorder=3, lw=0)
    if colour_by:
        axes.legend(frameon=False, loc="lower left")
    axes.set_aspect(1 / np.cos(np.radians(places.lat.mean())))
    axes.set(title=title, xlabel="longitude", ylabel="latitude")
    return figure


def curves(fit, title, **options):
    """Tie probability from 1 to 5,000 km."""
    figure = fit.plot(distances=(1, 5000), **options)
    figure.suptitle(title)
    return figure
