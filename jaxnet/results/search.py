"""Fits of several models to one network, with the table that ranks them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from jaxnet.results.compare import compare
from jaxnet.results.fit import Fit
from jaxnet.results.tables import Table, printable


class Search(Mapping[Any, Fit]):
    """The fits by name. `table` says what each model has, best BIC first.

    A fit that did not converge comes last, without a BIC.
    """

    def __init__(self, fits: dict[Any, Fit]) -> None:
        self.fits = fits
        ranks = compare({name: fit for name, fit in fits.items() if fit.converged})
        features = {name: fit.model.features() for name, fit in fits.items() if fit.model}
        columns = dict.fromkeys(column for own in features.values() for column in own)
        parts = list(dict.fromkeys(column.partition(": ")[0] for column in columns))
        ordered = sorted(columns, key=lambda column: parts.index(column.partition(": ")[0]))
        rows = [[own.get(column, False) for column in ordered] for own in features.values()]
        table = Table(rows, list(features), ordered)
        order = [*ranks.index, *(name for name in fits if name not in ranks.index)]
        self.table = table.join(ranks[["n_parameters", "bic", "delta_bic"]]).loc[order]
        errors = {name: 2 * float(fit.state.get("gap_error", 0)) for name, fit in fits.items()}
        if any(errors.values()):
            self.table["delta_error"] = pd.Series(errors)

    @property
    def best(self) -> Fit:
        return self.fits[self.table.index[0]]

    def __getitem__(self, name: Any) -> Fit:
        return self.fits[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def __repr__(self) -> str:
        shown = self.table.astype(object).map(_cell).rename(index=printable)
        shown["n_parameters"] = [str(self.fits[name].n_parameters) for name in self.table.index]
        shown.loc[self.table.bic.isna().to_numpy(), "bic"] = "not converged"
        shown = shown.rename(columns={"n_parameters": "k", "bic": "BIC", "delta_bic": "ΔBIC"})
        # A term goes by its attribute, unless that would make two columns alike.
        short = [re.sub(r": \w+\(['\"]([^'\"]*)['\"]\)$", r": \1", name) for name in shown.columns]
        names = short if len(set(short)) == len(short) else shown.columns
        halves = [printable(name).partition(": ") for name in names]
        shown.columns = pd.MultiIndex.from_tuples([(a, b) if b else ("", a) for a, _, b in halves])
        return "\n".join(line.rstrip() for line in shown.to_string().splitlines())


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "✓" * value
    if isinstance(value, str):
        return printable(value)
    return "" if pd.isna(value) else f"{value:,.1f}"
