"""The field laid over a network, and its statistics.

A state gives each node the number of its level. Several states are an array of (node, state).
`theta` holds the standardised covariates' coefficients for each level after the first, and then
the strength of the coupling.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from jaxnet.errors import InputError, ModelError, some
from jaxnet.models.field.covariates import node_covariates
from jaxnet.network.attributes import label, sorted_levels
from jaxnet.network.network import Network
from jaxnet.terms.parser import Call

MOST_LEVELS, MOST_COEFFICIENTS, MOST_CELLS = 100, 200, 20_000_000


@dataclass(frozen=True, eq=False)
class Field:
    """`seen` is each node's level, or -1. `ties` is symmetric. `to_coef @ theta` is reported."""

    levels: pd.Index
    seen: np.ndarray
    ties: csr_array
    covariates: np.ndarray
    names: list[str]
    to_coef: np.ndarray

    @classmethod
    def of(cls, net: Network, attribute: str, terms: list[Call], normalised: bool) -> Field:
        values = net.attribute(attribute, "Autologistic")
        levels = _levels(values, attribute)
        columns, covariates, to_own = node_covariates(net, terms, attribute)
        prefixes = [""] if len(levels) == 2 else [f"{label(level)}." for level in levels[1:]]
        names = [prefix + column for prefix in prefixes for column in columns]
        if len(names) >= MOST_COEFFICIENTS or net.n_nodes * len(levels) > MOST_CELLS:
            raise ModelError(
                f"The model has {len(names) + 1:,} coefficients and {net.n_nodes * len(levels):,} "
                f"nodes × levels; the limits are {MOST_COEFFICIENTS} and {MOST_CELLS:,}. Merge "
                "levels, or drop covariates."
            )
        ties = net.adjacency()
        ties = csr_array(ties + ties.T if net.directed else ties)
        if normalised:
            root = np.sqrt(np.maximum(ties.sum(axis=1), 1))
            ties = csr_array(ties.multiply(1 / root).multiply(1 / root[:, None]))
        # A unit of theta is then about a unit of log-odds, whatever the density.
        scale = float(np.sqrt(np.mean(ties.sum(axis=1) ** 2))) or 1.0
        to_coef = block_diag(*[to_own] * len(prefixes), 1 / scale)
        names.append(f"nodematch.{attribute}")
        return cls(levels, levels.get_indexer(values), ties / scale, covariates, names, to_coef)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.seen), len(self.levels)

    @cached_property
    def known(self) -> np.ndarray:
        return np.flatnonzero(self.seen >= 0)

    @cached_property
    def hidden(self) -> np.ndarray:
        return np.flatnonzero(self.seen < 0)

    def own_scores(self, theta: np.ndarray) -> np.ndarray:
        """The log-odds, as (node, level), that the covariates alone give."""
        slopes = theta[:-1].reshape(len(self.levels) - 1, -1)
        return np.pad(self.covariates @ slopes.T, ((0, 0), (1, 0)))

    def indicators(self, states: np.ndarray) -> np.ndarray:
        """As (node, level, state)."""
        return (states[:, None] == np.arange(len(self.levels))[:, None]).astype(float)

    def by_covariate(self, values: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """Sum (node, level, state) over the nodes `rows`, into (coefficient, state)."""
        sums = np.tensordot(self.covariates[rows], values, (0, 0))
        return sums[:, 1:].transpose(1, 0, 2).reshape(-1, values.shape[2])

    def statistics(self, marks: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """As (coefficient, state), from the `indicators` and their `neighbour_sums`."""
        matches = np.einsum("nks,nks->s", marks, votes) / 2
        return np.vstack([self.by_covariate(marks, slice(None)), matches])


def neighbour_sums(ties: csr_array, values: np.ndarray) -> np.ndarray:
    return (ties @ values.reshape(len(values), -1)).reshape(ties.shape[0], *values.shape[1:])


def _levels(values: pd.Series, attribute: str) -> pd.Index:
    count = values.nunique()
    if not 2 <= count <= MOST_LEVELS:
        raise InputError(
            f"Autologistic: column {attribute!r} has {count:,} distinct value(s) "
            f"({some(values.dropna().unique(), 3)}), and needs 2 to {MOST_LEVELS}. Choose a "
            "column of categories, or merge values into some."
        )
    return pd.Index(sorted_levels(values.dropna()), tupleize_cols=False)
