"""Columns that must hold numbers."""

import numpy as np
import pandas as pd

ADVICE = (
    "Write numbers as 1234.5, with no unit or thousands separator. A value such as 1.234 is "
    "ambiguous unless the file has commas between its cells."
)


def as_numbers(values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The column as floats, and the rows that do not plainly hold a number."""
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    # A date or a duration has no unit until the user gives it one.
    unreadable = (np.isnan(numbers) | (values.dtype.kind in "mM")) & values.notna().to_numpy()
    if not unreadable.any() and pd.api.types.is_string_dtype(values):
        # Text such as 1.234 may be a thousand times more, unless another value shows otherwise.
        text = values.fillna("0")
        if text.str.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})?|0").all():
            unreadable = text.str.contains(".", regex=False).to_numpy(bool)
    rows = np.flatnonzero(unreadable)
    # A decimal comma stays text only because of some other value, which is the one to name.
    has_comma = values.iloc[rows].astype(str).str.fullmatch(r"[-+]?\d+,\d+").to_numpy(bool)
    return numbers, rows[np.argsort(has_comma, kind="stable")]
