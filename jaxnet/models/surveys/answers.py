"""Checked answers to "How many X do you know?"."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, alternatives, some
from jaxnet.network.ids import node_table
from jaxnet.network.numbers import ADVICE, as_numbers

MOST_COUNT = 100_000


class Answers(NamedTuple):
    """`counts` is (respondent, group), and 0 where not `given`. `sizes` is NaN if unknown."""

    ids: pd.Index
    groups: pd.Index
    counts: np.ndarray
    given: np.ndarray
    sizes: np.ndarray
    population: float

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.sizes)

    @classmethod
    def of(cls, table: Any, known: Any, population: Any) -> Answers:
        if not isinstance(table, pd.DataFrame) or len(table) < 2:
            raise InputError(
                "The answers are a DataFrame with a column for each group, and a row for each of "
                "at least two respondents."
            )
        has_id = any(str(name).casefold() == "id" for name in table.columns)
        table = node_table(table if has_id else table.rename_axis("id"))
        if not isinstance(population, Real) or not 1 <= float(population) < np.inf:
            raise InputError(f"population is a number of people, not {population!r}.")
        sizes = _sizes(known, table.columns, float(population))
        counts = np.column_stack([_counts(values) for _, values in table.items()])
        given = ~np.isnan(counts)
        if (empty := given.sum(axis=0) < 2).any():
            raise InputError(
                f"Fewer than two answered about {some(table.columns[empty])}. Drop it."
            )
        if not np.nansum(counts[:, ~np.isnan(sizes)]):
            raise InputError("Nobody knows anyone in a group of known size, so there is no scale.")
        counts = np.nan_to_num(counts)
        return cls(table.index, table.columns, counts, given, sizes, float(population))


def _sizes(known: Any, groups: pd.Index, population: float) -> np.ndarray:
    if not isinstance(known, Mapping | pd.Series) or not len(known):
        raise InputError("known= is a dict or Series with the sizes of one or more groups.")
    sizes = np.full(len(groups), np.nan)
    for name, size in known.items():
        if name not in groups:
            raise InputError(f"The answers have no group {name!r}. {alternatives(name, groups)}")
        if not isinstance(size, Real) or not 1 <= float(size) <= population:
            raise InputError(
                f"The size of {name!r} is a number of people, from 1 to the population of "
                f"{population:,.0f}, not {size!r}. Leave out a group whose size is unknown."
            )
        sizes[groups.get_loc(name)] = size
    return sizes


def _counts(values: pd.Series) -> np.ndarray:
    counts, given = np.full(len(values), np.nan), values.notna().to_numpy()
    numbers, bad = as_numbers(values[given])
    advice = ADVICE if bad.size else "Leave a refusal blank."
    if not bad.size:
        bad = np.flatnonzero((numbers < 0) | (numbers > MOST_COUNT) | (numbers != numbers.round()))
    if bad.size:
        first = values[given].iloc[bad[:1]]
        raise InputError(
            f"Column {values.name!r} must hold whole numbers from 0 to {MOST_COUNT:,}, but "
            f"respondent {some(first.index)} has {some(first)}. {advice}"
        )
    counts[given] = numbers
    return counts
