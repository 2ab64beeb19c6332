"""Covariates of single nodes, from a formula of `nodecov` and `nodefactor`."""

from typing import Any

import numpy as np

from jaxnet.errors import ModelError, alternatives
from jaxnet.network.attributes import complete, label, numeric
from jaxnet.network.levels import sorted_levels
from jaxnet.network.network import Network
from jaxnet.terms.parser import Call, parse

_TERMS = ("nodecov", "nodefactor")
_MOST_LEVELS = 200


def node_terms(formula: Any) -> list[Call]:
    if not isinstance(formula, str):
        raise ModelError("covariates= takes text, such as \"nodecov('age') + nodefactor('sex')\".")
    terms = parse(formula) if formula.strip() else []
    for term in terms:
        if term.name not in _TERMS:
            raise ModelError(
                f"{term.text} is no covariate of single nodes. {alternatives(term.name, _TERMS)}"
            )
        if not isinstance(_column(term), str):
            raise ModelError(f"{term.text}: give the name of one column, in quotes.")
    return terms


def _column(term: Call) -> Any:
    return term.apply(lambda attr: attr)


def node_covariates(
    net: Network, terms: list[Call], outcome: str
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names, the standardised columns, and the map from their coefficients to the user's."""
    names, columns = ["intercept"], [np.ones(net.n_nodes)]
    for term in terms:
        name = _column(term)
        if net.attribute(name, term.text).name == net.attribute(outcome, term.text).name:
            raise ModelError(f"{term.text}: {outcome!r} cannot explain itself. Remove the term.")
        if term.name == "nodecov":
            names.append(f"nodecov.{name}")
            columns.append(numeric(net, name, term.text))
            continue
        values = complete(net, name, term.text)
        if not 2 <= values.nunique() <= _MOST_LEVELS:
            raise ModelError(
                f"{term.text} has {values.nunique():,} level(s), and needs 2 to {_MOST_LEVELS}. "
                "Merge levels, or use nodecov for a number."
            )
        for level in sorted_levels(values)[1:]:
            names.append(f"nodefactor.{name}.{label(level)}")
            columns.append((values == level).to_numpy(float))
    table = np.column_stack(columns)
    centre, spread = table.mean(axis=0), table.std(axis=0)
    centre[0], spread[np.ptp(table, axis=0) == 0] = 0, 1
    to_own = np.diag(1 / spread)
    to_own[0] -= centre / spread
    return names, (table - centre) / spread, to_own


def require_full_rank(columns: np.ndarray, names: list[str]) -> None:
    """`columns` are those of the nodes whose value is known."""
    pivots = np.abs(np.diag(np.linalg.qr(columns, mode="r"))) / np.sqrt(len(columns))
    if (rank := np.argmin(np.append(pivots, 0) > 1e-7)) < columns.shape[1]:
        raise ModelError(
            f"Among the nodes with a known value, {names[rank]} is constant or a combination of "
            "the terms before it. Remove it, merge levels, or give prior= (--prior-sd)."
        )
