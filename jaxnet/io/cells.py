"""A table's cells as columns of strings, and the choice of a column by name or number."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxnet.errors import InputError, alternatives, some
from jaxnet.io.values import is_number
from jaxnet.network.ids import find_column

Column = str | int


@dataclass(frozen=True)
class Cells:
    """A file's trimmed cells. `first` is the header, or the first row if there is none."""

    first: list[str]
    columns: list[pa.ChunkedArray]
    separator: str

    def without_header(self) -> Cells:
        """With the first row among the others, and columns named by their numbers."""
        pairs = zip(self.first, self.columns, strict=True)
        columns = [pa.chunked_array([[cell], *rest.chunks]) for cell, rest in pairs]
        return replace(self, first=[str(k) for k in range(len(columns))], columns=columns)

    def by_name(self, where: str) -> dict[str, pa.ChunkedArray]:
        names = pd.Index([name for name in self.first if name])
        if names.has_duplicates:
            raise InputError(
                f"{where} has two columns called {some(names[names.duplicated()])}. Rename one."
            )
        return {name: values for name, values in zip(self.first, self.columns, strict=True) if name}

    def seems_to_have_header(self, ids: list[int], known: list[Any]) -> bool | None:
        """Judged by the columns `ids`, whose values recur in `known`. None if it is not plain."""
        tops = [self.first[k] for k in ids]
        words_on_numbers = any(
            top and not is_number(top) and len(rest) and all(map(is_number, rest[:99].to_pylist()))
            for top, rest in zip(self.first, self.columns, strict=True)
            if top not in ("NA", "\\N")
        )
        if all(map(is_number, tops)) or any(
            pc.index(values, top).as_py() >= 0 for values in known for top in tops
        ):
            return None if words_on_numbers and len(self.first) > len(ids) else False
        return words_on_numbers or None


def column_number(column: Column, names: list[Any], where: str) -> int:
    """The place of a column that is named, or numbered from 0."""
    if isinstance(column, str) and (found := find_column(column, names)) is not None:
        return names.index(found)
    if not is_numbered(column):
        raise InputError(f"{where} has no column {column!r}. {alternatives(column, names)}")
    if int(column) >= len(names):
        raise InputError(f"{where} has no column {column}: its {len(names)} are numbered from 0.")
    return int(column)


def is_numbered(column: Column) -> bool:
    return str(column).isdecimal()
