"""The adjacency matrix, sorted by block."""

from typing import Any

import numpy as np
from matplotlib import colormaps, colors

from jaxnet.models.blocks.observed import end_counts, pair_counts
from jaxnet.results.figures import new_figure, plain
from jaxnet.results.fit import Fit

_MOST_PIXELS = 400
_LEAST_NAMED_SHARE = 0.025


def plot(fit: Fit, ax: Any = None) -> Any:
    net, labels, n = fit.network, fit.state["labels"], fit.network.n_nodes
    certainty = fit.state["memberships"].max(axis=1).round(1)
    order = np.lexsort((-np.add(*end_counts(net, net.edge_index)), -certainty, labels))
    pixels = np.argsort(order) * min(n, _MOST_PIXELS) // n
    widths = np.bincount(pixels)
    shares = pair_counts(net, net.edge_index, pixels, pixels) / np.outer(widths, widths)
    axes = new_figure(6.6, 6).add_subplot() if ax is None else ax
    style = {"extent": (0, n, n, 0), "interpolation": "antialiased"}
    if n <= _MOST_PIXELS or not net.n_edges:
        axes.imshow(shares, cmap="Greys", vmin=0, vmax=1, **style)
    else:
        scale = colors.LogNorm(shares[shares > 0].min() / 3, shares.max())
        image = axes.imshow(shares, colormaps["Greys"].with_extremes(bad="white"), scale, **style)
        axes.figure.colorbar(image, ax=axes, shrink=0.7, label="share of dyads tied")
    names = fit.block_matrix.index
    sizes = np.bincount(labels, minlength=len(names))
    ends, named = np.cumsum(sizes), np.flatnonzero(sizes >= _LEAST_NAMED_SHARE * n)
    for lines in (axes.hlines, axes.vlines):
        lines(ends[:-1], 0, n, color="tab:red", lw=min(0.6, 8 / len(names)))
    ticks = (ends - sizes / 2)[named], [plain(name) for name in names[named]]
    axes.set_xticks(*ticks, rotation=90 * (max(map(len, ticks[1]), default=0) > 3))
    axes.set_yticks(*ticks)
    axes.tick_params(length=0, labelsize="small")
    axes.set_xlabel("receiver's block" if net.directed else "block")
    axes.set_ylabel("sender's block" if net.directed else "block")
    axes.set_title("Ties, with the nodes sorted by block", size="medium")
    return axes.figure
