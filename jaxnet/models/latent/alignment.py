"""Remove from draws what the likelihood cannot see: rigid motions, and the clusters' names."""

import numpy as np
from scipy.special import softmax
lazy from scipy.optimize import linear_sum_assignment

from jaxnet.models.latent.parameters import Values

_OF_CLUSTERS = ("Z.var", "Z.mean", "Z.pK")
_MOST_ROUNDS = 20


def principal_axes(values: Values, inner: bool) -> Values:
    """One set of values, centred if the form allows it, with the widest axis first."""
    origin = 0 if inner else values["positions"].mean(axis=0)
    centred = values["positions"] - origin
    turn = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    return values | {k: (values[k] - origin) @ turn for k in ("positions", "Z.mean") if k in values}


def procrustes(values: Values, target: np.ndarray, inner: bool) -> Values:
    """Each draw turned, reflected and, for distances, moved, to lie nearest a centred `target`."""
    positions = values["positions"]
    origin = 0 if inner else positions.mean(axis=-2, keepdims=True)
    left, _, right = np.linalg.svd((positions - origin).swapaxes(-1, -2) @ target)
    turn = (left @ right).astype(positions.dtype)
    return values | {k: (values[k] - origin) @ turn for k in ("positions", "Z.mean") if k in values}


def memberships(draws: Values) -> np.ndarray:
    """(draw, node, cluster): the chance of each cluster, given the draw."""
    positions, centres, variances = draws["positions"], draws["Z.mean"], draws["Z.var"][:, None]
    dim = positions.shape[2]
    square = sum((positions[:, :, None, k] - centres[:, None, :, k]) ** 2 for k in range(dim))
    logs = (
        np.log(draws["Z.pK"][:, None] + 1e-30) - (square / variances + dim * np.log(variances)) / 2
    )
    return softmax(logs, axis=2)


def relabelled(draws: Values) -> tuple[Values, np.ndarray]:
    """Draws whose clusters mean the same throughout (Stephens 2000), and the mean memberships."""
    count, clusters = draws["Z.pK"].shape
    step = max(1, 2**22 // (draws["positions"].shape[1] * clusters))
    orders = np.tile(np.arange(clusters), (count, 1))
    mean = memberships({name: values[:1] for name, values in draws.items()})[0]
    for round_ in range(_MOST_ROUNDS):
        previous, logs, total = orders.copy(), np.log(mean + 1e-6), 0
        for start in range(0, count, step):
            own = slice(start, start + step)
            shares = memberships({name: values[own] for name, values in draws.items()})
            orders[own] = [linear_sum_assignment(-gain)[1] for gain in logs.T @ shares]
            total += np.take_along_axis(shares, orders[own, None], axis=2).sum(axis=0, dtype=float)
        mean = total / count
        if round_ and (orders == previous).all():
            break
    rows = np.arange(count)[:, None]
    return draws | {name: draws[name][rows, orders] for name in _OF_CLUSTERS}, mean


def by_first_member(values: Values, shares: np.ndarray) -> tuple[Values, np.ndarray]:
    """Number the clusters as the node table first meets them. Empty ones come last."""
    labels = np.append(shares.argmax(axis=1), np.arange(shares.shape[1]))
    order = np.argsort(np.unique(labels, return_index=True)[1])
    axis = values["Z.pK"].ndim - 1
    return values | {k: values[k].take(order, axis) for k in _OF_CLUSTERS}, shares[:, order]
