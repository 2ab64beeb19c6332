"""Rank fits of the same data."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from jaxnet.errors import ModelError
from jaxnet.network.grouped import Data, GroupedNetwork
from jaxnet.results.fit import Fit
from jaxnet.results.summary import Table


def compare(fits: Iterable[Fit] | Mapping[str, Fit]) -> pd.DataFrame:
    """A table of the fits, best BIC first, indexed by the dict's keys or the list's positions."""
    named = dict(
        fits if isinstance(fits, Mapping) else enumerate(fits if np.iterable(fits) else [])
    )
    if not named or not all(isinstance(fit, Fit) for fit in named.values()):
        raise ModelError("compare takes a list or a dict of fits.")
    first_name, first = next(iter(named.items()))
    for name, fit in named.items():
        if not fit.converged:
            raise ModelError(
                f"Fit {name!r} did not converge, so its likelihood cannot be compared."
            )
        if fit.likelihood != first.likelihood:
            raise ModelError(
                f"Fit {name!r} has a {fit.likelihood} and fit {first_name!r} a "
                f"{first.likelihood}, which are not comparable."
            )
        if (fit.n_dyads, len(fit.networks)) != (first.n_dyads, len(first.networks)) or not all(
            map(_same_ties, fit.networks, first.networks, strict=False)
        ):
            raise ModelError(
                f"Fits {first_name!r} and {name!r} are of different nodes or ties, so their "
                "likelihoods are not comparable. Fit both to the same network."
            )
    columns = ["title", "n_parameters", "loglik", "loglik_error", "aic", "bic"]
    if "integrated_loglik" in first.state:
        columns.insert(-2, "integrated_loglik")
    rows = [[getattr(fit, column) for column in columns] for fit in named.values()]
    table = pd.DataFrame(rows, list(named), columns).rename(columns={"title": "model"})
    table = table.assign(delta_bic=table.bic - table.bic.min())
    return Table(table.sort_values("bic", kind="stable"))


def _same_ties(one: Data, other: Data) -> bool:
    if isinstance(one, GroupedNetwork) and isinstance(other, GroupedNetwork):
        return _same_counts(one, other)
    if isinstance(one, GroupedNetwork) or isinstance(other, GroupedNetwork):
        return False
    positions = other.nodes.index.get_indexer(one.nodes.index)
    return (
        (one.directed, one.n_nodes) == (other.directed, other.n_nodes)
        and bool((positions >= 0).all())
        and np.array_equal(other.with_ties(positions[one.edge_index]).edge_index, other.edge_index)
        and np.array_equal(other.with_ties(positions[one.missing]).edge_index, other.missing)
        and np.array_equal(one.egos, other.egos[positions])
    )


def _same_counts(one: GroupedNetwork, other: GroupedNetwork) -> bool:
    positions = other.groups.index.get_indexer(one.groups.index)
    return (
        (one.directed, len(one.groups)) == (other.directed, len(other.groups))
        and bool((positions >= 0).all())
        and other.with_counts(positions[one.table.edge_index], one.counts).ties.equals(other.ties)
        and np.array_equal(
            [one.sizes, one.n_egos], [other.sizes[positions], other.n_egos[positions]]
        )
    )
