"""The adjacency matrix, sorted by block. A bipartite network has its first mode in the rows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, colors

from jaxnet.models.blocks.observed import end_counts, modes_of, pair_counts
from jaxnet.results.figures import new_figure, plain
from jaxnet.results.fit import Fit

_MOST_PIXELS = 400
_LEAST_NAMED_SHARE = 0.025


def plot(fit: Fit, values: np.ndarray | None, ax: Any = None) -> Any:
    net, labels, modes = fit.network, fit.state["labels"], modes_of(fit.network)
    certainty = fit.state["memberships"].max(axis=1).round(1)
    order = np.lexsort((-np.add(*end_counts(net, net.edge_index, values)), -certainty, labels))
    sizes = np.bincount(modes)
    spans = np.minimum(sizes, _MOST_PIXELS)
    pixels = (np.argsort(order) - sizes[0] * modes) * spans[modes] // sizes[modes]
    pixels += spans[0] * modes
    widths = np.bincount(pixels)
    shares = pair_counts(net, net.edge_index, pixels, pixels, values) / np.outer(widths, widths)
    axes = new_figure(6.6, 6).add_subplot() if ax is None else ax
    style = {"extent": (0, sizes[-1], sizes[0], 0), "interpolation": "antialiased"}
    style |= {"aspect": sizes[-1] / sizes[0]}
    shares = shares[: spans[0], -spans[-1] :]
    if not shares.any() or (values is None and sizes.max() <= _MOST_PIXELS):
        axes.imshow(shares, cmap="Greys", vmin=0, vmax=1, **style)
    else:
        image = axes.imshow(shares, *_shades(shares), **style)
        measure = "share of dyads tied" if values is None else "mean value"
        axes.figure.colorbar(image, ax=axes, shrink=0.7, label=measure)
    names = fit.block_matrix.index
    ends, *ticks = _divisions(labels[modes == len(sizes) - 1], names)
    axes.vlines(ends, 0, sizes[0], color="tab:red", lw=min(0.6, 8 / len(names)))
    axes.set_xticks(*ticks, rotation=90 * (max(map(len, ticks[1]), default=0) > 3))
    ends, *ticks = _divisions(labels[modes == 0], names)
    axes.hlines(ends, 0, sizes[-1], color="tab:red", lw=min(0.6, 8 / len(names)))
    axes.set_yticks(*ticks)
    axes.tick_params(length=0, labelsize="small")
    whose = ("sender's ", "receiver's ") if net.directed else ("", "")
    whose = whose if net.is_second is None else ("first mode's ", "second mode's ")
    axes.set_ylabel(f"{whose[0]}block")
    axes.set_xlabel(f"{whose[1]}block")
    axes.set_title("Ties, with the nodes sorted by block", size="medium")
    return axes.figure


def _shades(shares: np.ndarray) -> tuple[Any, Any]:
    if shares.min() < 0:
        return colormaps["RdBu_r"], colors.CenteredNorm()
    scale = colors.LogNorm(shares[shares > 0].min() / 3, shares.max())
    return colormaps["Greys"].with_extremes(bad="white"), scale


def _divisions(labels: np.ndarray, names: pd.Index) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The borders between blocks along an axis, and the middles and names of the larger blocks."""
    sizes = np.bincount(labels, minlength=len(names))
    ends, named = np.cumsum(sizes), np.flatnonzero(sizes >= _LEAST_NAMED_SHARE * len(labels))
    return ends[sizes > 0][:-1], (ends - sizes / 2)[named], [plain(name) for name in names[named]]
