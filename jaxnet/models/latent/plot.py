"""Positions, with ties, uncertainty and a colouring attribute."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.lines import Line2D
from scipy.stats import rankdata

from jaxnet.dyads.families import BINARY
from jaxnet.errors import ModelError
from jaxnet.network.attributes import label
from jaxnet.results.figures import new_figure, plain, tidy
from jaxnet.results.fit import Fit

_MOST_TIES = 5_000
_STRONG_TIES = 4  # Drawn for each node, of ties with values.
_MOST_REGIONS = 150
_MOST_NAMED = 40
_MOST_LEVELS = 12
# A region is left out if it covers more of the picture than this, or than a few nodes' shares.
_MOST_COVER, _MOST_SHARES = 0.06, 8
_GREY = "0.7"
# Half of a normal law in the plane lies within this many standard deviations.
_HALF = np.sqrt(2 * np.log(2))


def plot(
    fit: Fit,
    color: str | None = None,
    ties: bool = True,
    uncertainty: bool = True,
    dims: tuple[int, int] = (0, 1),
    ax: Any = None,
) -> Any:
    net, positions = fit.network, fit.state["positions"]
    n, dim, rng = net.n_nodes, positions.shape[1], np.random.default_rng(0)
    if np.shape(dims) != (2,) or any(k not in range(max(dim, 2)) for k in dims):
        raise ModelError(f"dims= is two of the axes 0 to {max(dim - 1, 1)}, not {dims!r}.")
    values = fit.labels.rename("cluster") if "labels" in fit.state else None
    if values is None and net.is_second is not None:
        values = pd.Series(np.where(net.is_second, "second", "first"), name="mode")
    values = values if color is None else net.attribute(color, "plot")
    # On a line, nodes are spread out by rank so that their ties can be seen.
    ranks = positions.argsort(axis=0).argsort(axis=0)
    shown = [int(k) for k in dims]
    points = positions[:, shown] if dim > 1 else np.hstack([positions, ranks])
    axes = new_figure(7.5, 6.5).add_subplot() if ax is None else ax
    colours = _colours(axes, values, n)
    captions = []
    if ties:
        drawn = rng.permutation(net.n_edges)[:_MOST_TIES]
        widths, caption = 0.5, f"Lines: {_share(len(drawn), net.n_edges)} ties."
        if getattr(fit.model, "family", BINARY) != BINARY:
            drawn = np.argsort(-net.weights)[: min(_MOST_TIES, _STRONG_TIES * n)]
            widths = 0.2 + 1.6 * rankdata(net.weights[drawn]) / len(drawn)
            caption = f"Lines: {_share(len(drawn), net.n_edges)} ties; wider for greater values."
        alpha = float(np.clip(8 / np.sqrt(len(drawn) * max(n / 1000, 1) ** 0.4), 0.04, 0.5))
        lines = points[net.edge_index[drawn]]
        axes.add_collection(LineCollection(lines, colors="0.3", linewidths=widths, alpha=alpha))
        captions.append(caption)
    vague = np.zeros(n, bool)
    if uncertainty and fit.method != "map":
        spreads = _spreads(fit, shown)
        if dim > 1:
            areas = np.pi * _HALF**2 * np.sqrt(abs(np.linalg.det(spreads)))
            vague = areas > max(_MOST_COVER, _MOST_SHARES / n) * np.ptp(points, axis=0).max() ** 2
        if len(drawn := rng.permutation(np.flatnonzero(~vague))[:_MOST_REGIONS]):
            _draw_regions(axes, points[drawn], spreads[drawn], colours[drawn])
            kind = "50% regions" if fit.method == "mcmc" else "variational 50% regions, too small,"
            captions.append(f"Shaded: {kind} of {_share(len(drawn), n)} nodes.")
        if vague.any():
            captions.append(f"Hollow: {vague.sum():,} whose regions are too wide to shade.")
    # No level should hide the others by coming last in the table.
    order, size = rng.permutation(n), np.clip(12_000 / n**0.9, 0.3, 45)
    look = {
        "facecolors": np.where(vague[:, None], 0, colours)[order],
        "edgecolors": colours[order],
        "linewidths": (vague * np.sqrt(size) / 7)[order],
    }
    axes.scatter(*points[order].T, s=size, zorder=3, rasterized=n > 2000, **look)
    for name, at in zip(net.nodes.index[: n * (n <= _MOST_NAMED)], points, strict=False):
        axes.annotate(plain(name), at, (4, 4), textcoords="offset points", size="x-small")
    axes.set(xlabel=f"axis {shown[0]}", ylabel=f"axis {shown[1]}" if dim > 1 else "rank")
    axes.set_aspect("equal" if dim > 1 else "auto", adjustable="datalim")
    axes.set_title("\n".join(captions), size="small")
    axes.margins(0.15 if n <= _MOST_NAMED else 0.03)
    tidy(axes)
    return axes.figure


def _share(some: int, whole: int) -> str:
    return f"all {whole:,}" if some == whole else f"{some:,} of the {whole:,}"


def _colours(axes: Any, values: pd.Series | None, n: int) -> np.ndarray:
    """RGBA for each node, with the key to it drawn."""
    palette = colormaps["tab20"](np.r_[0:14:2, 16, 18, 1, 3, 5])  # Without its greys.
    if values is None:
        return np.tile(palette[0], (n, 1))
    counts, grey = values.value_counts(), colormaps["gray"](float(_GREY))
    counts = counts[counts > 0]
    # Whole numbers of which a few cover nearly all nodes are codes, such as a year or a dorm.
    measured = counts.iloc[:_MOST_LEVELS].sum() < 0.8 * counts.sum() or (
        pd.api.types.is_float_dtype(values) and bool((values.dropna() % 1).any())
    )
    if measured and pd.api.types.is_numeric_dtype(values):
        numbers = np.ma.masked_invalid(values.to_numpy(float, na_value=np.nan))
        scale = ScalarMappable(cmap=colormaps["viridis"].with_extremes(bad=_GREY))
        colours = scale.to_rgba(numbers)
        axes.figure.colorbar(scale, ax=axes, label=plain(values.name), shrink=0.7)
        return colours
    # The commonest levels get the strongest colours.
    levels = counts.index[:_MOST_LEVELS]
    codes = pd.Index(levels, dtype=object).get_indexer(values.astype(object))
    listed = sorted(enumerate(levels), key=lambda own: (isinstance(own[1], str), own[1]))
    key = [(plain(label(level)), palette[k]) for k, level in listed]
    key += [("other or unknown", grey)] * bool((codes < 0).any())
    marks = [Line2D([], [], marker="o", ls="", color=colour, label=text) for text, colour in key]
    title = plain(values.name)
    axes.legend(handles=marks, title=title, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return np.vstack([palette, grey])[codes]


def _spreads(fit: Fit, shown: list[int]) -> np.ndarray:
    """Each node's covariance on the plotted axes that are latent, at the point estimate's scale.

    Where places are uncertain, the estimate fills a smaller space than any one draw does.
    """
    positions = fit.state["positions"]
    shown = shown if positions.shape[1] > 1 else [0]
    if fit.method == "vi":
        means = fit.state["mean.positions"][:, shown]
        spreads = fit.state["sd.positions"][:, :, None] ** 2 * np.eye(len(shown))
    else:
        draws = np.concatenate(fit.state["draws.positions"][..., shown])
        gaps = draws - (means := draws.mean(axis=0))
        spreads = np.einsum("dna,dnb->nab", gaps, gaps) / len(gaps)
    whole = np.sum(means**2) + np.trace(spreads, axis1=1, axis2=2).sum()
    return spreads * np.sum(positions[:, shown] ** 2) / whole


def _draw_regions(axes: Any, points: np.ndarray, spreads: np.ndarray, colours: np.ndarray) -> None:
    if spreads.shape[1] == 1:
        reach = 0.6745 * np.sqrt(spreads[:, 0, 0])
        axes.hlines(points[:, 1], points[:, 0] - reach, points[:, 0] + reach, colours, alpha=0.3)
        return
    variances, directions = np.linalg.eigh(spreads)
    widths = 2 * _HALF * np.sqrt(np.maximum(variances, 0))
    angles = np.degrees(np.arctan2(directions[:, 1, 0], directions[:, 0, 0]))
    # A wide region is faint, so that the nodes that could be anywhere do not veil the rest.
    areas = widths.prod(axis=1) + 1e-12
    alpha = np.minimum(np.quantile(areas, 0.5) / areas, 1) * np.clip(4 / len(points), 0.04, 0.2)
    place = {"units": "xy", "offsets": points, "offset_transform": axes.transData}
    axes.add_collection(
        EllipseCollection(
            widths[:, 0], widths[:, 1], angles, facecolors=colours, alpha=alpha, lw=0, **place
        )
    )
