"""Checks of the arguments that several verbs share."""

import secrets
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, ModelError, some
from jaxnet.limits import MOST_MODELS


def checked_seed(seed: Any) -> int:
    """The seed, or a fresh one for None."""
    if seed is None:
        return secrets.randbits(31)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise InputError(f"A seed is a whole number from 0 up, not {seed!r}.")
    return int(seed)


def checked_count(nsim: Any) -> int:
    if not isinstance(nsim, int | np.integer) or nsim < 1:
        raise InputError(f"nsim is a whole number from 1 up, not {nsim!r}.")
    return int(nsim)


def in_order(coef: Any, names: list[str]) -> Any:
    """Coefficients in the order of `names`. A Series or dict is matched by name."""
    if isinstance(coef, pd.Series) and isinstance(coef.index, pd.RangeIndex):
        coef = coef.to_numpy()
    if isinstance(coef, pd.Series | dict):
        if set(coef.keys()) != set(names):
            raise ModelError(
                f"The model's coefficients are {some(names, 20)}, "
                f"but got {some(list(coef.keys()), 20)}."
            )
        coef = [coef[name] for name in names]
    shape = (len(coef),) if isinstance(coef, list | tuple) else np.shape(coef)
    if shape != (len(names),):
        raise ModelError(
            f"The model has {len(names)} coefficients ({some(names, 20)}), but got shape {shape}."
        )
    return coef


def finite(coef: Any, names: list[str]) -> np.ndarray:
    try:
        values = np.asarray(coef, float)
    except TypeError, ValueError:
        raise ModelError("Coefficients must be numbers.") from None
    if (bad := ~np.isfinite(values)).any():
        raise ModelError(
            f"{some(np.array(names)[bad])} must be finite. For a fit on the boundary, use "
            "fit.params or fit.simulate()."
        )
    return values


def require_searchable(count: int) -> None:
    if not 0 < count <= MOST_MODELS:
        raise ModelError(f"A search takes 1 to {MOST_MODELS:,} models, not {count:,}.")
