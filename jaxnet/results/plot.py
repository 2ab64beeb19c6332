"""Figures of any fit: its chains, or its coefficients."""

from typing import Any

import numpy as np

from jaxnet.errors import ModelError
from jaxnet.results.figures import new_figure, plain, tidy
from jaxnet.results.fit import Fit

_MOST_ROWS = 12
_MOST_TRACES = 4


def plot(fit: Fit, kind: str | None = None, names: list[str] | None = None) -> Any:
    kind = kind or ("chains" if fit.chains else "coefficients")
    if kind not in ("chains", "coefficients") or (kind == "chains" and not fit.chains):
        raise ModelError("kind is 'coefficients', or 'chains' for a fit that ran Markov chains.")
    shown = [name for name, status in fit.status.items() if status == "estimated"]
    if names is not None:
        if unknown := set(names) - set(shown):
            raise ModelError(f"{sorted(unknown)} are not among the estimated coefficients.")
        shown = list(names)
    return _chains(fit, shown[:_MOST_ROWS]) if kind == "chains" else _coefficients(fit, shown)


def _chains(fit: Fit, names: list[str]) -> Any:
    figure, table = new_figure(8.5, 0.6 + 1.2 * len(names)), fit.diagnostics()
    grid = figure.subplots(len(names), 2, sharey="row", squeeze=False, width_ratios=[4, 1])
    is_posterior = "draws" in fit.state
    for (trace, spread), name in zip(grid, names, strict=True):
        draws, row = fit.chains[name], table.loc[name]
        trace.plot(draws[:_MOST_TRACES].T, lw=0.5, alpha=0.8)
        trace.margins(x=0)
        about = f"effective size {row.effective_size:,.0f}, R-hat {row.r_hat:.2f}"
        trace.set_title(f"{plain(name)}: {about}", loc="left", fontsize="small")
        values = np.unique(draws.round(6))
        bins = (
            30
            if not 1 < len(values) <= 40
            else np.append(values, 2 * values[-1] - values[-2]) - 1e-3
        )
        spread.hist(draws.ravel(), bins, orientation="horizontal", color="0.6")
        spread.set_xticks([])
        for axes in (trace, spread):
            axes.axhline(fit.coef[name] if is_posterior else 0, color="k", lw=0.8)
            tidy(axes)
    grid[-1, 0].set_xlabel("draw")
    figure.supylabel("coefficient" if is_posterior else "simulated − observed", fontsize="medium")
    return figure


def _coefficients(fit: Fit, names: list[str]) -> Any:
    figure = new_figure(6, 1 + 0.3 * len(names))
    axes, places = figure.add_subplot(), np.arange(len(names))
    errors = 1.96 * np.maximum(fit.se, fit.robust_se)[names]
    axes.errorbar(fit.coef[names], places, xerr=errors, fmt="o", ms=4)
    axes.axvline(0, color="k", lw=0.8)
    axes.set_yticks(places, [plain(name) for name in names])
    axes.invert_yaxis()
    axes.set_xlabel("coefficient, with its 95% interval")
    tidy(axes)
    return figure
