"""Which rows of some columns are alike."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def numbered(columns: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each distinct row of the columns, in order of appearance."""
    numbers = pd.factorize(columns[0])[0]
    for column in columns[1:]:
        codes, levels = pd.factorize(column)
        numbers = pd.factorize(numbers * len(levels) + codes)[0]
    return numbers
