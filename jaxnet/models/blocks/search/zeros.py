"""Zeros among values, which must neither hide blocks from the search nor pass for them."""

from dataclasses import replace

import numpy as np

from jaxnet.models.blocks.rates import Counts, Rates
from jaxnet.models.blocks.untied import Untied
from jaxnet.models.blocks.valued.cells import Table
from jaxnet.network.network import Network
from jaxnet.network.padding import padded

_LARGE_COUNT, _USUAL = 100, 0.99
# Shares of the dyads: too few to measure noise by, and few enough to be strays.
_FEW_ZEROS, _STRAY_ZEROS = 0.002, 0.05
_FAR = 5.0  # In standard deviations.


def nonzero(net: Network, values: np.ndarray) -> Network:
    return replace(net, edge_index=net.edge_index[values != 0], weights=values[values != 0])


def for_free_search(net: Network, family: str) -> tuple[Network, str]:
    """The values, and the family, by which to choose a number of blocks."""
    net = _without_strays(nonzero(net, np.asarray(net.weights, float)))
    values, dyads = np.asarray(net.weights), net.n_dyads - net.n_unobserved
    if family != "normal" or net.n_edges == dyads:
        return net, family
    if 2 * net.n_edges < dyads:
        # Among zeros, a cell's total grows noisier with its ties, as a count does. The unit is so
        # small that the values' noise is all their own.
        most = np.quantile(np.abs(values), _USUAL, method="lower")
        values = values.clip(-most, most)
        kept = (values if values.sum() >= 0 else -values).clip(0)
        return nonzero(net, kept * _LARGE_COUNT / kept[kept > 0].mean()), "negative_binomial"
    # Listed as ties, the zeros count among the outliers and the heavy tails.
    pairs = np.vstack([net.edge_index, _zeros(net)])
    order, values = np.argsort(pairs @ [net.n_nodes, 1]), padded(values, len(pairs))
    return replace(net, edge_index=pairs[order], weights=values[order]), family


def _zeros(net: Network) -> np.ndarray:
    """Of a network that has more ties than zeros."""
    untied = Untied(net)
    return untied.sample(untied.total, np.random.default_rng(0))


def _without_strays(net: Network) -> Network:
    """With a few scattered zeros taken as unobserved, if they lie far from all the other values."""
    values, dyads = np.asarray(net.weights), net.n_dyads - net.n_unobserved
    if not 0 < 1 - net.n_edges / dyads < _STRAY_ZEROS or abs(values.mean()) < _FAR * values.std():
        return net
    pairs = _zeros(net)
    zeros, ties = (
        np.bincount(own.ravel(), minlength=net.n_nodes) for own in (pairs, net.edge_index)
    )
    strays = pairs[(zeros < 5 * _STRAY_ZEROS * ties)[pairs].all(axis=1)]
    return replace(net, missing=net.with_ties(np.vstack([net.missing, strays])).edge_index)


def noise_of_zeros(table: Table, rates: Rates) -> float:
    """The unit in which Poisson counts would be 0 as often as these values are."""
    count = table.n_dyads - len(table.values)
    if count < _FEW_ZEROS * table.n_dyads:  # Outliers, which say nothing of the other values.
        return 0
    expected = table.values.sum() - rates.mean(*table.net.edge_index.T).sum()
    return expected / count / -np.log(count / table.n_dyads)


def noise_of_rare_ties(table: Table, means: np.ndarray) -> float:
    """Variance / mean in the sparser cells. If ties are alike in size, it is highest there."""
    density = Counts.of(table.net, table.labels).density[*table.labels[table.net.edge_index.T]]
    rare = table.values * (density < 0.99 * len(means) / table.n_dyads)
    return rare @ (table.values - means) / max(rare.sum(), 1e-300)
