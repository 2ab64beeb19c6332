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
from scipy.sparse import csr_array, triu

from jaxnet.errors import InputError, ModelError, some
from jaxnet.models.field.covariates import node_covariates
from jaxnet.network.attributes import label
from jaxnet.network.levels import sorted_levels
from jaxnet.network.network import Network
from jaxnet.terms.parser import Call

MOST_LEVELS, MOST_COEFFICIENTS, MOST_CELLS = 100, 200, 20_000_000


@dataclass(frozen=True, eq=False)
class Field:
    """`seen` is each node's level, or -1. `half` has each tied pair once, with its weight.

    `to_coef @ theta` is reported.
    """

    levels: pd.Index
    seen: np.ndarray
    half: csr_array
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
        half, scale = _weighted_ties(net, normalised)
        to_coef = block_diag(*[to_own] * len(prefixes), 1 / scale)
        names.append(f"nodematch.{attribute}")
        return cls(levels, levels.get_indexer(values), half, covariates, names, to_coef)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.seen), len(self.levels)

    @cached_property
    def known(self) -> np.ndarray:
        return np.flatnonzero(self.seen >= 0)

    @cached_property
    def hidden(self) -> np.ndarray:
        return np.flatnonzero(self.seen < 0)

    @cached_property
    def ties(self) -> csr_array:
        return csr_array(self.half + self.half.T)

    @cached_property
    def among_known(self) -> csr_array:
        return self.half[self.known][:, self.known] if self.hidden.size else self.half

    @cached_property
    def seen_marks(self) -> np.ndarray:
        """The known values' indicators, as (level, node)."""
        return (self.seen == np.arange(len(self.levels))[:, None]).astype(float)

    def own_scores(self, theta: np.ndarray) -> np.ndarray:
        """The log-odds, as (node, level), that the covariates alone give."""
        slopes = theta[:-1].reshape(len(self.levels) - 1, -1)
        return self.covariates @ np.vstack([0 * slopes[0], slopes]).T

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


def _weighted_ties(net: Network, normalised: bool) -> tuple[csr_array, float]:
    """Divided by a scale that makes a unit of theta about a unit of log-odds, at any density."""
    n, (source, target) = net.n_nodes, net.edge_index.T.copy()
    sent = np.bincount(source, minlength=n)
    strengths = sent + np.bincount(target, minlength=n)
    # The ties are sorted, so they are compressed rows already.
    half = csr_array((np.ones(net.n_edges), target, np.append(0, sent.cumsum())), (n, n))
    half = triu(half + half.T, format="csr") if net.directed else half
    if normalised:
        root = np.sqrt(np.maximum(strengths, 1))
        half.data /= root.repeat(np.diff(half.indptr)) * root[half.indices]
        strengths = half.sum(axis=0) + half.sum(axis=1)
    scale = float(np.sqrt(np.mean(strengths**2.0))) or 1.0
    half.data *= 1 / scale
    return half, scale


def _levels(values: pd.Series, attribute: str) -> pd.Index:
    distinct = pd.Series(values.unique()).dropna()
    count = len(distinct)
    if not 2 <= count <= MOST_LEVELS:
        raise InputError(
            f"Autologistic: column {attribute!r} has {count:,} distinct value(s) "
            f"({some(distinct, 3)}), and needs 2 to {MOST_LEVELS}. Choose a "
            "column of categories, or merge values into some."
        )
    return pd.Index(sorted_levels(distinct), tupleize_cols=False)
