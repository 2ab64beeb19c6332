"""A fit as a table and as text."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxnet.results.model import Model
from jaxnet.results.tables import Table, Text, printable

if TYPE_CHECKING:
    from jaxnet.results.fit import Fit

_WIDTH = 100
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))


def coefficient_table(fit: Fit) -> pd.DataFrame:
    # The robust error is too small for a level that few nodes have, so it only ever widens.
    z = fit.coef / np.maximum(fit.se, fit.robust_se)
    # A standard deviation cannot be below 0, so z would not test it.
    is_tested = (fit.status == "estimated") & np.logical_not(fit.state.get("untested", False))
    z = z.where(is_tested & fit.converged)
    return Table(
        {
            "coef": fit.coef,
            "se": fit.se,
            "robust_se": fit.robust_se,
            "mc_error": fit.mc_error,
            "z": z,
            "p": z.map(lambda value: math.erfc(abs(value) / math.sqrt(2))),
            "status": fit.status,
        }
    )


def summarise(fit: Fit) -> Text:
    own_lines = fit.model and fit.model.estimate_lines(fit)
    remarks = [line for note in notes(fit) for line in _note_lines(note)]
    parts = heading(fit), own_lines or _coefficient_lines(fit), [scores(fit)], remarks
    return Text("\n\n".join("\n".join(lines) for lines in parts if lines))


def heading(fit: Fit) -> list[str]:
    nodes = sum(net.n_nodes for net in fit.networks)
    edges = sum(net.n_edges for net in fit.networks)
    several = f"{len(fit.networks)} networks, " if len(fit.networks) > 1 else ""
    groups = f" in {len(fit.network.groups):,} groups" if hasattr(fit.network, "groups") else ""
    observed = "observed " * any(net.n_unobserved > 0 for net in fit.networks)
    direction = "directed" if fit.network.directed else "undirected"
    direction = direction if getattr(fit.network, "is_second", None) is None else "bipartite"
    return [
        *([] if fit.converged else ["NOT CONVERGED: these values are not estimates.", ""]),
        printable(fit.title),
        f"{several}{nodes:,} nodes{groups}, {edges:,} {direction} edges, "
        f"{fit.n_dyads:,} {observed}{(fit.model or Model).unit}",
        f"Method: {fit.method}, seed {fit.seed}",
    ]


def scores(fit: Fit) -> str:
    error = f" (Monte Carlo error {fit.loglik_error:.2g})" if fit.loglik_error else ""
    return (
        f"Log-{fit.likelihood} {fit.loglik:,.2f}{error}   AIC {fit.aic:,.2f}   BIC {fit.bic:,.2f}"
    )


def notes(fit: Fit) -> list[str]:
    has_table = not (fit.model and fit.model.estimate_lines(fit))
    is_robust = fit.converged and fit.robust_cov is not None and has_table
    robust = "z and p use the robust SE, or the model's where that is larger."
    return [robust, *fit.notes] if is_robust else [*fit.notes]


def _note_lines(note: str) -> list[str]:
    """Prose is wrapped. A note of several lines is a table, and keeps them."""
    if "\n" in note:
        return [printable(line) for line in note.split("\n")]
    return textwrap.wrap(printable(note), _WIDTH, subsequent_indent="  ")


def _number(value: float) -> str:
    if not math.isfinite(value):
        return "-" if math.isnan(value) else f"{value:+}"
    return f"{value:.4f}" if 1e-3 <= abs(value) < 1e6 or value == 0 else f"{value:.2e}"


def coefficient_cells(fit: Fit) -> list[list[str]]:
    """A row of headings, and then each coefficient's name, numbers and remark."""
    errors = {"se": "SE"}
    if fit.robust_cov is not None:
        errors["robust_se"] = "Robust SE"
    if fit.mc_error.any():
        errors["mc_error"] = "MC error"
    rows = [["", "Estimate", *errors.values(), "z", "p", ""]]
    for name, row in coefficient_table(fit).iterrows():
        cells = ["-" if row["status"] == "not identified" else _number(row["coef"])]
        if row["status"] != "estimated":
            cells += ["-"] * (len(errors) + 2) + [row["status"]]
        elif math.isnan(row["z"]):
            cells += [_number(row[column]) if fit.converged else "-" for column in errors]
            cells += ["-", "-", ""]
        else:
            cells += [_number(row[column]) for column in errors]
            cells += [f"{row['z']:.2f}", "<0.0001" if row["p"] < 1e-4 else f"{row['p']:.4f}"]
            cells += [next((stars for level, stars in _STARS if row["p"] < level), "")]
        rows.append([printable(name), *cells])
    return rows


def _coefficient_lines(fit: Fit) -> list[str]:
    rows = coefficient_cells(fit)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:-1], strict=True), remark],
        ).rstrip()
        for name, *cells, remark in rows
    ]
