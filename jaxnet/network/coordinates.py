"""Where nodes are, and so which distance lies between them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxnet.errors import InputError, ModelError, some
from jaxnet.network.attributes import dyad_matrix, numeric, require_pairs
from jaxnet.network.network import Network

# The dyad covariate under which a network keeps a matrix that was given directly.
GIVEN_MATRIX = "_distance"


@dataclass(frozen=True, init=False, repr=False)
class Coordinates:
    """Columns of the node table."""

    columns: tuple[str, ...]

    def __init__(self, *columns: str) -> None:
        object.__setattr__(self, "columns", columns)
        if not columns or not all(isinstance(name, str) for name in columns):
            raise ModelError(f"{self}: expected the names of columns, such as 'x', 'y'.")
        if len(set(columns)) < len(columns):
            raise ModelError(f"{self} names a column twice.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.columns))})"

    def values(self, net: Network) -> np.ndarray:
        """One row for each node."""
        return np.stack([numeric(net, name, repr(self)) for name in self.columns], axis=1)


class Euclidean(Coordinates):
    """Straight-line distance in any number of numeric attributes."""


class Manhattan(Coordinates):
    """The sum of absolute differences in any number of numeric attributes."""


class LatLon(Coordinates):
    """Great-circle kilometres, from latitude and longitude in degrees."""

    def __init__(self, lat: str = "lat", lon: str = "lon") -> None:
        super().__init__(lat, lon)
        if lat.lower() in ("lon", "lng", "long", "longitude") or lon.lower() in ("lat", "latitude"):
            raise ModelError(f"{self}: latitude comes first. Swap the two columns.")

    def values(self, net: Network) -> np.ndarray:
        degrees = super().values(net)
        limits = ("latitude", -90, 90), ("longitude", -180, 360)
        for name, values, (angle, least, most) in zip(self.columns, degrees.T, limits, strict=True):
            if (bad := (values < least) | (values > most)).any():
                swapped = angle == "latitude" and np.abs(values).max() <= 360
                raise InputError(
                    f"{self}: column {name!r} is a {angle}, from {least} to {most}, but node "
                    f"{some(net.nodes.index[bad])} has {values[bad][0]:g}. "
                    + ("Are latitude and longitude swapped? " if swapped else "")
                    + "For coordinates that are not degrees, use Euclidean (--euclidean)."
                )
        return degrees


@dataclass(frozen=True, eq=False, repr=False)
class DistanceMatrix:
    """Given distances: an n × n matrix, or the name of one of the network's dyad covariates."""

    matrix: Any

    def __repr__(self) -> str:
        given = self.name == GIVEN_MATRIX
        return "DistanceMatrix(...)" if given else f"DistanceMatrix({self.name!r})"

    @property
    def name(self) -> str:
        return self.matrix if isinstance(self.matrix, str) else GIVEN_MATRIX

    def attached(self, net: Any) -> Any:
        """`net`, with the matrix among its dyad covariates."""
        if isinstance(self.matrix, str):
            return net
        return net.with_dyad_covariates(**{GIVEN_MATRIX: self.matrix})

    def values(self, net: Network) -> np.ndarray:
        distances = dyad_matrix(self.attached(net), self.name, repr(self))
        require_pairs(net, distances >= 0, f"{self}: the distance is negative")
        return distances


def to_spec(coords: Coordinates | DistanceMatrix) -> list[str]:
    arguments = coords.columns if isinstance(coords, Coordinates) else [coords.name]
    return [type(coords).__name__, *arguments]


def from_spec(spec: list[str]) -> Coordinates | DistanceMatrix:
    kinds: dict[str, Any] = {k.__name__: k for k in (Euclidean, Manhattan, LatLon, DistanceMatrix)}
    return kinds[spec[0]](*spec[1:])
