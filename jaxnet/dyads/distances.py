"""Distances between nodes. They come from differences, never from a matrix product."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.numerics import arcsin_of_root, safe_sqrt
from jaxnet.network.coordinates import Coordinates, DistanceMatrix, LatLon, Manhattan
from jaxnet.network.network import Network
from jaxnet.network.padding import padded
from jaxnet.terms.kernels import Array, Interval

EARTH_RADIUS_KM = 6371.0088


class Distances(eqx.Module):
    axes: tuple[Array, ...]  # Empty if the nodes have no positions.

    @abstractmethod
    def between(self, i: Array, j: Array) -> jax.Array: ...

    @abstractmethod
    def range(self, gaps: Sequence[Interval]) -> Interval:
        """The least and greatest distance, given the range of the gap along each axis."""

    @abstractmethod
    def moved(self, coords: Array) -> Distances:
        """The same kind of distance on other coordinates, differentiably."""

    def measure(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """`between` in float64, for NumPy arrays of positions."""
        with jax.enable_x64():
            fixed = (runtime.cast(self, np.float64),)
        return runtime.map_rows(_between, fixed, (i.astype(np.int32), j.astype(np.int32)), 2**15)


@runtime.compiled
def _between(distances: Distances, ends: tuple[Array, Array]) -> jax.Array:
    return distances.between(*ends)


class _Points(Distances):
    metric: type[Coordinates] = eqx.field(static=True)

    def between(self, i: Array, j: Array) -> jax.Array:
        return self._length([axis[i] - axis[j] for axis in self.axes])

    def range(self, gaps: Sequence[Interval]) -> Interval:
        least, greatest = zip(*gaps, strict=True)
        return self._length(least), self._length(greatest)

    def moved(self, coords: Array) -> Distances:
        return _Points(_embedded(coords, self.metric, jnp), self.metric)

    def _length(self, gaps: Sequence[Array]) -> Array:
        if self.metric is Manhattan:
            return sum(gap * jnp.sign(gap) for gap in gaps)  # Unlike abs, flat where gap is 0.
        square: Array = sum(gap * gap for gap in gaps)
        if self.metric is LatLon:
            return 2 * EARTH_RADIUS_KM * arcsin_of_root(jnp.minimum(square / 4, 1))
        return safe_sqrt(square)


def _embedded(coords: Array, metric: type[Coordinates], xp: Any) -> tuple[Array, ...]:
    axes = list(coords.T)
    if metric is LatLon:
        lat, lon = (xp.radians(axis) for axis in axes)
        axes = [xp.cos(lat) * xp.cos(lon), xp.cos(lat) * xp.sin(lon), xp.sin(lat)]
    # Centred, so that float32 keeps the gaps between nodes that are close together.
    return tuple(axis - axis.mean() for axis in axes)


class _Table(Distances):
    matrix: Array
    limits: Array

    def between(self, i: Array, j: Array) -> jax.Array:
        return self.matrix[i, j]

    def range(self, gaps: Sequence[Interval]) -> Interval:
        return self.limits[0], self.limits[1]

    def moved(self, coords: Array) -> Distances:
        return _Table((), coords, self.limits)


def distances_on(coords: Coordinates | DistanceMatrix, net: Network) -> Distances:
    values = coords.values(net)
    if isinstance(coords, DistanceMatrix):
        np.fill_diagonal(values, values[0, -1])  # No dyad lies there.
        return _Table((), values, np.array([values.min(), values.max()]))
    return _Points(tuple(map(padded, _embedded(values, type(coords), np))), type(coords))
