"""The order of a column's categories."""

from typing import Any

import numpy as np
import pandas as pd


def sorted_levels(values: pd.Series) -> list[Any]:
    """Distinct values in order: a categorical's own, else numeric, else alphabetical."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_unused_categories().cat.categories.tolist()
    levels = values.unique().tolist()
    if all(isinstance(level, int | float | np.number) for level in levels):
        return sorted(levels)
    return sorted(levels, key=lambda level: (str(level).casefold(), str(level).swapcase()))
