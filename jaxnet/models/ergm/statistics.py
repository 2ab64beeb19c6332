"""A formula's statistics on a network."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.models.ergm.reader import Reader
from jaxnet.models.ergm.specification import Piece, Specification
from jaxnet.models.ergm.terms.catalogue import Built
from jaxnet.models.ergm.terms.weights import Exactly
from jaxnet.network.network import Network


def formula_statistics(formula: Any, net: Network) -> pd.Series:
    return statistics(Specification.of(formula, [net]), net)


def statistics(spec: Specification, net: Network) -> pd.Series:
    """Of `net`, which has the specification's nodes. As in R, a term whose decay is not fixed gives
    the counts that it weights."""
    if spec.is_decay.any():
        spec = replace(spec, pieces=tuple(map(_as_counts, spec.pieces)))
    values = Reader(spec, net).totals() @ spec.parameters.linear
    whole = np.round(values)
    # Standardised covariates leave rounding error in what should be whole numbers.
    return pd.Series(
        np.where(np.abs(values - whole) < 1e-13 * np.abs(whole), whole, values), spec.names
    )


def _as_counts(piece: Piece) -> Piece:
    if not isinstance(piece.built, Built) or (curve := piece.built.curve) is None:
        return piece
    counts = tuple(range(1, curve.cutoff + 1))
    names = [f"{curve.count_name}#{k}" for k in counts]
    return replace(piece, built=Built(names, curve.at(Exactly(counts))))
