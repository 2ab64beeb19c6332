"""Goodness of fit: a network's statistics beside those of simulations."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.graphs.distributions import degrees, path_lengths, shared_partners
from jaxnet.network.grouped import GroupedNetwork
from jaxnet.network.network import Network
from jaxnet.progress import report
from jaxnet.results.figures import new_figure, plain, tidy
from jaxnet.results.model import Check
from jaxnet.results.tables import Table, printable

_MOST_PRINTED_ROWS = 15


class GoodnessOfFit(Mapping[str, pd.DataFrame]):
    """A table for each statistic: the observed value, the simulations' mean and central 95%,
    and a two-sided Monte Carlo p value."""

    def __init__(self, tables: dict[str, pd.DataFrame], nsim: int) -> None:
        self.tables, self.nsim = tables, nsim

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __repr__(self) -> str:
        blocks = [f"Goodness of fit, against {self.nsim} simulated networks"]
        for name, table in self.items():
            shown = table.rename(index=_row_label).to_string(
                max_rows=_MOST_PRINTED_ROWS,
                float_format="{:,.1f}".format,
                formatters={"p": "{:.2f}".format},
            )
            blocks.append(f"{name}\n{shown}")
        return "\n\n".join(blocks)

    def plot(self) -> Any:
        """A Matplotlib figure with a panel for each statistic."""
        columns = 2 if len(self) == 4 else min(len(self), 3)
        rows = -(-len(self) // columns)
        figure = new_figure(4.2 * columns, 3.2 * rows)
        for k, (name, table) in enumerate(self.items()):
            axes = figure.add_subplot(rows, columns, k + 1)
            draw = _draw_counts if pd.api.types.is_numeric_dtype(table.index) else _draw_named
            draw(axes, table)
            axes.set_xlabel(name)
            tidy(axes)
        figure.axes[0].legend(frameon=False)
        return figure


def goodness_of_fit(
    net: Any, simulated: Iterable[Network], extra: Mapping[str, Check | None], seed: int
) -> GoodnessOfFit:
    usual = _COUNT_CHECKS if isinstance(net, GroupedNetwork) else _standard_checks(net, seed)
    checks = {name: check for name, check in {**usual, **extra}.items() if check}
    draws: dict[str, list[pd.Series]] = {name: [] for name in checks}
    nsim = 0
    for nsim, network in enumerate(simulated, 1):
        report(f"Checking simulated networks ({nsim // 10 * 10} done)")
        for name, check in checks.items():
            draws[name].append(check(network))
    tables = {name: _table(check(net), draws[name]) for name, check in checks.items()}
    return GoodnessOfFit(tables, nsim)


def _standard_checks(net: Network, seed: int) -> dict[str, Check]:
    affordable = max(16, 2_000_000 // (net.n_nodes + net.n_edges))
    sources = np.random.default_rng(seed).permutation(net.n_nodes)[:affordable]
    checks: dict[str, Check] = {"degree": degrees}
    if net.directed:
        checks = {
            "in-degree": partial(degrees, ends=slice(1, 2)),
            "out-degree": partial(degrees, ends=slice(0, 1)),
        }
    if net.is_second is None:
        checks["shared partners"] = shared_partners
    else:
        checks = {f"degree in mode {k + 1}": partial(_mode_degrees, mode=k) for k in (0, 1)}
    return checks | {"path length": partial(path_lengths, sources=sources)}


def _mode_degrees(net: Network, mode: int) -> pd.Series:
    degree = np.bincount(net.edge_index.ravel(), minlength=net.n_nodes)
    return pd.Series(degree[net.is_second == mode]).value_counts()


def _count_value_checks() -> dict[str, Check | None]:
    """For a model of ties that hold counts."""
    return {
        "tie value": lambda net: _by_size(_values(net)),
        "node's total": lambda net: _by_size(_totals(net)),
    }


def value_checks(net: Network, is_continuous: bool) -> dict[str, Check | None]:
    """For a model of the ties' values."""
    return _real_value_checks(net) if is_continuous else _count_value_checks()


def _real_value_checks(net: Network) -> dict[str, Check | None]:
    """For a model of real values. It ties every dyad, so it has no structure to check."""
    value_lows, total_lows = _bin_lows(_values(net)), _bin_lows(_totals(net))

    def values(net: Network) -> pd.Series:
        untied = net.n_dyads - net.n_unobserved - net.n_edges  # These have the value 0.
        return _binned(_values(net), value_lows) + untied * _binned(np.zeros(1), value_lows)

    dropped = dict.fromkeys([*_standard_checks(net, 0), "tie length"])
    checks = {"tie value": values, "node's total": lambda net: _binned(_totals(net), total_lows)}
    return {**dropped, **checks}


def _values(net: Any) -> np.ndarray:
    return net.weights


def _totals(net: Network) -> np.ndarray:
    return np.bincount(net.edge_index.ravel(), _values(net).repeat(2), net.n_nodes)


def _bin_lows(values: np.ndarray) -> np.ndarray:
    return np.unique(np.histogram_bin_edges(np.append(values, 0), 20)[:-1])


def _binned(values: np.ndarray, lows: np.ndarray) -> pd.Series:
    bins = np.searchsorted(lows[1:], values, "right")
    return pd.Series(np.bincount(bins, minlength=len(lows)), lows)


def _by_size(counts: np.ndarray) -> pd.Series:
    """How many counts lie from each power of 2 up to the next."""
    return pd.Series(2 ** np.floor(np.log2(counts[counts > 0]))).value_counts()


_COUNT_CHECKS: dict[str, Callable[[Any], pd.Series]] = {
    "ties of a group": lambda net: _by_size(
        np.bincount(net.table.edge_index.ravel(), net.counts.repeat(2))
    ),
    "ties of a pair of groups": lambda net: _by_size(net.counts),
}


def _table(observed: pd.Series, draws: list[pd.Series]) -> pd.DataFrame:
    both = pd.concat([observed, *draws], axis=1, sort=False).fillna(0)
    if pd.api.types.is_numeric_dtype(both.index):
        both = both.sort_index()
    seen, simulated = both.to_numpy()[:, 0], both.to_numpy()[:, 1:]
    rarer_side = np.minimum((seen >= simulated.T).sum(axis=0), (seen <= simulated.T).sum(axis=0))
    low, high = np.quantile(simulated, [0.025, 0.975], axis=1)
    columns = {"observed": seen, "mean": simulated.mean(axis=1), "low": low, "high": high}
    p = np.minimum(2 * (rarer_side + 1) / (len(draws) + 1), 1)
    return Table(columns | {"p": p}, both.index)


def _row_label(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else printable(value)


def _draw_counts(axes: Any, table: pd.DataFrame) -> None:
    finite = table[np.isfinite(table.index)]
    axes.fill_between(
        finite.index, finite.low, finite.high, alpha=0.3, lw=0, label="95% of simulations"
    )
    axes.plot(finite.index, finite["mean"], lw=1, label="simulated mean")
    present = finite[finite.observed > 0] if len(finite) > 60 else finite
    axes.plot(present.index, present.observed, "k.", ms=5, label="observed")
    if len(finite) < len(table):
        last = table.iloc[-1]
        note = f"no path: {last.observed:,.0f} observed, {last['mean']:,.0f} simulated"
        axes.set_title(note, fontsize="small")
    if table.to_numpy().max() > 300:
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
    if len(finite) and finite.index[-1] > 60:
        decade = 10 ** np.floor(np.log10(finite.index[finite.index > 0][0]))
        axes.set_xscale("symlog", linthresh=decade, linscale=0.4)
    axes.set_ylim(bottom=0)
    axes.set_ylabel("count")


def _draw_named(axes: Any, table: pd.DataFrame) -> None:
    """Statistics of unlike sizes, each on the scale of its own simulations."""
    spread = ((table.high - table.low) / 4).replace(0, 1)
    scaled = table.sub(table["mean"], axis=0).div(spread, axis=0)
    places = np.arange(len(table))
    axes.hlines(places, scaled.low, scaled.high, alpha=0.3, lw=6)
    axes.plot(scaled.observed, places, "k.", ms=5)
    axes.set_yticks(places, [plain(name) for name in table.index], fontsize="small")
    axes.invert_yaxis()
    axes.set_title("in simulated standard deviations", fontsize="small")
