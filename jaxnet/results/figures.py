"""What all figures share."""

import sys
from typing import Any

lazy from matplotlib.figure import Figure
lazy from matplotlib.pyplot import figure

from jaxnet.results.tables import printable


def new_figure(width: float, height: float) -> Any:
    """A figure that shows in a notebook, or with `plt.show()` if pyplot is in use."""
    if "matplotlib.pyplot" in sys.modules or "ipykernel" in sys.modules:
        return figure(figsize=(width, height), layout="constrained")
    return Figure(figsize=(width, height), layout="constrained")


def plain(label: object) -> str:
    """A user's label as text that Matplotlib neither typesets as maths nor hides from a legend."""
    text = printable(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def tidy(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
