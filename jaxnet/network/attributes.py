"""Attributes and dyad covariates as the checked arrays that models compute with."""

from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, alternatives, some
from jaxnet.limits import require_dense
from jaxnet.network.network import Network
from jaxnet.network.numbers import ADVICE, as_numbers


class MissingValueError(InputError):
    """A column that the model uses has gaps."""

    def __init__(self, message: str, column: str) -> None:
        super().__init__(message)
        self.column = column


def complete(net: Network, name: str, user: str) -> pd.Series:
    """A column with a value for every node."""
    values = net.attribute(name, user)
    if values.hasnans:
        ids = values.index[values.isna()]
        raise MissingValueError(
            f"{user}: column {name!r} has no value for {len(ids):,} node(s): {some(ids)}. "
            f"Fill them in, or drop those nodes and their ties with net.dropna({name!r}) "
            "(--drop-missing).",
            name,
        )
    return values


def numeric(net: Network, name: str, user: str) -> np.ndarray:
    """A column of finite numbers."""
    values = complete(net, name, user)
    numbers, bad = as_numbers(values)
    bad = bad if bad.size else np.flatnonzero(np.isinf(numbers))
    if bad.size:
        raise InputError(
            f"{user}: column {name!r} must hold finite numbers, but node "
            f"{some(values.index[bad[:1]])} has {some(values.iloc[bad[:1]])}. {ADVICE}"
        )
    return numbers


def label(level: Any) -> str:
    """A value as R prints it in a coefficient's name."""
    if isinstance(level, bool | np.bool_):
        return "TRUE" if level else "FALSE"
    if isinstance(level, float | np.floating):
        return f"{level:.15g}"
    return str(level)


def dyad_matrix(net: Network, name: str, user: str) -> np.ndarray:
    """A dyad covariate as a fresh dense matrix: finite, zero on the diagonal, and symmetric if
    the network is undirected."""
    if name not in net.dyad_covariates:
        raise InputError(
            f"{user}: the network has no dyad covariate {name!r}. "
            f"{alternatives(name, net.dyad_covariates)} "
            f"Attach one with net.with_dyad_covariates({name}=matrix)."
        )
    matrix = net.dyad_covariates[name]
    if isinstance(matrix, np.ndarray):
        matrix = matrix.astype(float)
    else:
        require_dense(f"{user}: {name!r}", net.n_nodes, "use a function of node attributes")
        matrix = matrix.toarray()
    np.fill_diagonal(matrix, 0)
    require_pairs(net, np.isfinite(matrix), f"{user}: {name!r} is missing or infinite")
    if not net.directed:
        for top in range(0, net.n_nodes, 512):
            strip = slice(top, top + 512)
            require_pairs(
                net,
                np.isclose(matrix[strip], matrix[:, strip].T, rtol=1e-6, atol=0),
                f"{user}: the network is undirected, but {name!r} is not symmetric",
                top,
            )
    return matrix


def require_pairs(net: Network, holds: np.ndarray, problem: str, top: int = 0) -> None:
    """Name the first pair of nodes at which `holds`, rows of a matrix from `top`, is false."""
    if not holds.all():
        row, column = np.unravel_index(np.argmin(holds), holds.shape)
        raise InputError(f"{problem} at ({some(net.nodes.index[[top + row, column]])}).")
