"""Normal priors on coefficients."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from jaxnet.errors import ModelError, alternatives
from jaxnet.terms.kernels import Array

WEAK_SD = 5.0  # Of a standardised coefficient.


@dataclass(frozen=True)
class Normal:
    """A normal prior on a coefficient, on the scale on which the coefficient is reported."""

    mean: float = 0.0
    sd: float = 1.0

    def __post_init__(self) -> None:
        numbers = isinstance(self.mean, Real) and isinstance(self.sd, Real)
        if not (numbers and math.isfinite(self.mean) and 1e-150 < self.sd < 1e150):
            raise ModelError(f"A prior needs a finite mean and a positive, finite sd; got {self}.")


class Penalty(NamedTuple):
    """½ |root × theta − target|²: minus the log of a normal density, up to a constant."""

    root: Array
    target: Array

    @classmethod
    def around(cls, centre: np.ndarray, sd: float) -> Penalty:
        return cls(np.eye(len(centre)) / sd, centre / sd)

    def plus(self, other: Penalty) -> Penalty:
        return Penalty(*map(np.concatenate, zip(self, other, strict=True)))

    def value(self, theta: Array) -> Array:
        return ((self.root @ theta - self.target) ** 2).sum() / 2

    def gradient(self, theta: Array) -> Array:
        return (self.root @ theta - self.target) @ self.root

    @property
    def precision(self) -> Array:
        return self.root.T @ self.root


def penalty_of(prior: Any, names: list[str], to_coef: np.ndarray) -> Penalty:
    """`prior=`, which is None, one Normal or a dict of them by name, as a penalty on theta."""
    if isinstance(prior, Penalty):
        return prior
    by_name = dict.fromkeys(names, prior) if isinstance(prior, Normal) else prior or {}
    if not isinstance(by_name, Mapping) or not all(isinstance(p, Normal) for p in by_name.values()):
        raise ModelError("prior= takes jn.Normal(mean, sd), or a dict of them by coefficient name.")
    _require_among(by_name, names)
    mean, sd = np.array([(p.mean, p.sd) for p in by_name.values()], float).reshape(-1, 2).T
    return Penalty(to_coef[[names.index(name) for name in by_name]] / sd[:, None], mean / sd)


def shared_out(prior: Mapping[str, Any], names: list[list[str]]) -> list[dict[str, Any]]:
    """For each model of a search, the part of `prior` that is among its `names`."""
    _require_among(prior, list(dict.fromkeys(name for own in names for name in own)))
    return [{name: each for name, each in prior.items() if name in own} for own in names]


def _require_among(by_name: Mapping[str, Any], names: list[str]) -> None:
    for name in by_name.keys() - names:
        raise ModelError(
            f"The prior names {name!r}, which is no coefficient. {alternatives(name, names)}"
        )


def weak_unless_given(
    prior: Any, names: list[str], to_coef: np.ndarray, centre: np.ndarray
) -> Penalty:
    """`prior=`, and for the other coefficients a prior that does not depend on their units."""
    given = penalty_of(prior, names, to_coef)
    others = [not isinstance(prior, Normal) and name not in (prior or {}) for name in names]
    return given.plus(Penalty(*(part[others] for part in Penalty.around(centre, WEAK_SD))))
