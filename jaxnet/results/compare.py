"""Rank fits of the same data."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.dyads.families import FAMILIES
from jaxnet.errors import ModelError, alternatives
from jaxnet.network.grouped import Data, GroupedNetwork
from jaxnet.network.network import Network
from jaxnet.results.fit import Fit
from jaxnet.results.tables import Table
from jaxnet.results.validation import SCORES, CrossValidation

_CRITERIA = ("bic", "aic")
_OF_VALUES = tuple(family.likelihood for family in FAMILIES.values())


def compare(fits: Iterable[Any] | Mapping[Any, Any], by: str | None = None) -> pd.DataFrame:
    """A table of the fits, best first, indexed by the dict's keys or the list's positions.

    Fits are ranked `by` "bic", the default, or "aic". The results of `jn.cross_validate`, which
    may be of any families, are ranked by "auc", the default, "average_precision" or "log_score".
    """
    named = dict(
        fits if isinstance(fits, Mapping) else enumerate(fits if np.iterable(fits) else [])
    )
    if by not in (None, *_CRITERIA, *SCORES):
        raise ModelError(f"Cannot rank by {by!r}. {alternatives(by, (*_CRITERIA, *SCORES))}")
    if named and all(isinstance(each, CrossValidation) for each in named.values()):
        return _by_prediction(named, by or "auc")
    if not named or not all(isinstance(fit, Fit) for fit in named.values()):
        raise ModelError("compare takes a list or a dict of fits, or of cross-validations.")
    if by in SCORES:
        raise ModelError(
            f"{by!r} needs held-out dyads: jn.compare(jn.cross_validate(fits, net), by={by!r})."
        )
    return _by_likelihood(named, by or "bic")


def _by_prediction(named: dict[Any, CrossValidation], by: str) -> pd.DataFrame:
    if by not in SCORES:
        raise ModelError(f"A cross-validation has no {by!r}. {alternatives(by, SCORES)}")
    first_name, first = next(iter(named.items()))
    for name, each in named.items():
        if not _same_folds(each, first):
            raise ModelError(
                f"{first_name!r} and {name!r} held out different dyads, so their scores are not "
                "comparable. Give both the same network, folds, rounds and seed."
            )
    results = list(named.values())
    table = pd.DataFrame([each.scores for each in results])
    table.insert(0, "model", [each.title for each in results])
    table = table.sort_values(by, ascending=False, kind="stable")
    # Fold by fold, since a fold that is hard for one model is hard for all.
    gaps = [results[k].by_fold[by] - results[table.index[0]].by_fold[by] for k in table.index]
    table[f"delta_{by}"] = [gap.mean() for gap in gaps]
    table["delta_se"] = [gap.sem() for gap in gaps]
    return Table(table.set_axis(pd.Index(list(named)).take(table.index)))


def _same_folds(one: CrossValidation, other: CrossValidation) -> bool:
    return (
        len(one.folds) == len(other.folds)
        and one.network.nodes.index.equals(other.network.nodes.index)
        and all(
            np.array_equal(a.pairs, b.pairs) for a, b in zip(one.folds, other.folds, strict=True)
        )
        and _same_ties(one.network, other.network)
    )


def _by_likelihood(named: dict[Any, Fit], by: str) -> pd.DataFrame:
    first_name, first = next(iter(named.items()))
    for name, fit in named.items():
        if not fit.converged:
            raise ModelError(
                f"Fit {name!r} did not converge, so its likelihood cannot be compared."
            )
        if fit.likelihood != first.likelihood:
            raise ModelError(
                f"Fit {name!r} has a {fit.likelihood} and fit {first_name!r} a "
                f"{first.likelihood}, which are not comparable. Rank them by held-out dyads, "
                "with jn.cross_validate (jaxnet validate)."
            )
        if (fit.n_dyads, len(fit.networks)) != (first.n_dyads, len(first.networks)) or not all(
            map(_same_ties, fit.networks, first.networks, strict=False)
        ):
            raise ModelError(
                f"Fits {first_name!r} and {name!r} are of different nodes or ties, so their "
                "likelihoods are not comparable. Fit both to the same network."
            )
        if fit.likelihood.startswith(_OF_VALUES) and not _same_values(fit.network, first.network):
            raise ModelError(
                f"Fits {first_name!r} and {name!r} are of different weights, so their likelihoods "
                "are not comparable."
            )
    columns = ["title", "n_parameters", "loglik", "loglik_error", "aic", "bic"]
    if "integrated_loglik" in first.state:
        columns.insert(-2, "integrated_loglik")
    rows = [[getattr(fit, column) for column in columns] for fit in named.values()]
    table = pd.DataFrame(rows, list(named), columns).rename(columns={"title": "model"})
    table[f"delta_{by}"] = table[by] - table[by].min()
    return Table(table.sort_values(by, kind="stable"))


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


def _same_values(one: Network, other: Network) -> bool:
    positions = other.nodes.index.get_indexer(one.nodes.index)
    return not (one.adjacency(True) != other.adjacency(True)[positions][:, positions]).nnz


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
