"""What block models and mixed membership share."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.dyads.families import BINARY, FAMILIES
from jaxnet.errors import InputError, ModelError, some
from jaxnet.models.blocks.bound import Params
from jaxnet.models.blocks.coefficients import Layout
from jaxnet.models.blocks.observed import pair_counts
from jaxnet.network.network import Network
from jaxnet.results.fit import Fit
from jaxnet.results.gof import value_checks
from jaxnet.results.model import Check, Model, Options
from jaxnet.results.tables import printable
lazy from jaxnet.models.blocks.plot import plot

_MOST_IN_A_MATRIX = 1000
_MOST_PRINTED = 10
_LONGEST_NAME = 9
_MOST_CHECKED = 20


class BlockFamily(Model):
    family: str

    @property
    def is_valued(self) -> bool:
        return self.family != BINARY

    @property
    def _part(self) -> str | None:
        return FAMILIES[self.family].part if self.is_valued else None

    def _values(self, net: Network) -> np.ndarray | None:
        """Of the ties, if the model reads them."""
        if not self.is_valued:
            return None
        return np.zeros(net.n_edges) if net.weights is None else np.asarray(net.weights, float)

    def plot(self, fit: Fit, **options: Any) -> Any:
        return plot(fit, self._values(fit.network), **options)

    def estimate_lines(self, fit: Fit) -> list[str]:
        matrix, net, sizes = fit.block_matrix, fit.network, fit.state["memberships"].sum(axis=0)
        if self.kind == "blocks":
            sizes = np.bincount(fit.state["labels"])
        rows = columns = np.arange(len(matrix))
        direction = "from each row's block to each column's" if net.directed else "by block"
        if net.is_second is not None:
            rows, columns = np.split(rows, [first_blocks(fit)])
            direction = "between the first mode's blocks, in rows, and the second's"
        is_cut = max(len(rows), len(columns)) > _MOST_PRINTED
        which = f", for the first {_MOST_PRINTED} of {max(len(rows), len(columns))}" * is_cut
        rows, columns = rows[:_MOST_PRINTED], columns[:_MOST_PRINTED]
        shown = pd.DataFrame(
            matrix.to_numpy()[np.ix_(rows, columns)],
            [printable(name) for name in matrix.index[rows]],
            [printable(name)[:_LONGEST_NAME] for name in matrix.index[columns]],
        ).map(_number)
        shown.insert(0, "nodes", [f"{size:,.0f}" for size in sizes[rows]], True)
        if net.is_second is not None:
            counts = [["", *(f"{size:,.0f}" for size in sizes[columns])]]
            shown = pd.concat([pd.DataFrame(counts, ["nodes"], shown.columns), shown])
        measure = "Mean value" if self.is_valued else "Tie probability"
        lines = [f"{measure} {direction}{which}:", *shown.to_string().split("\n")]
        if part := self._part:
            lines.append(f"{part.capitalize()}: {np.exp(fit.coef.iloc[-1]):.4g}")
        return lines

    def checks(self, fit: Fit) -> Mapping[str, Check | None]:
        labels, names = fit.state["labels"], fit.block_matrix.index
        cells = {f"within {name}": (k, k) for k, name in enumerate(names[: labels.max() + 1])}
        if fit.network.is_second is not None:
            used, firsts = np.unique(labels), first_blocks(fit)
            pairs = product(used[used < firsts], used[used >= firsts])
            cells = {f"{names[r]} to {names[s]}": (r, s) for r, s in sorted(pairs, key=sum)}
        cells = dict(list(cells.items())[:_MOST_CHECKED])

        def block_ties(net: Network) -> pd.Series:
            table = pair_counts(net, net.edge_index, labels, labels, self._values(net))
            table = table if net.directed else np.triu(table) / (1 + np.eye(len(table)))
            counts = pd.Series({name: table[cell] for name, cell in cells.items()}, dtype=float)
            if net.is_second is None:
                counts["between"] = table.sum() - table.trace()
            return counts

        if not self.is_valued:
            return {"ties by block": block_ties}
        return {"total by block": block_ties} | value_checks(fit.network, self.family == "normal")

    def _network(self, networks: Sequence[Network], options: Options, *unused: str) -> Network:
        """The one network to fit, if `options` sets none of those that are `unused`."""
        name = type(self).__name__
        if len(networks) > 1:
            raise ModelError(f"{name} fits one network at a time. Fit each on its own.")
        for option in unused:
            if getattr(options, option) is not None:
                raise ModelError(f"{name} takes no {option}. Leave {option}= out.")
        require_dyads(networks[0])
        return networks[0]

    def _fit(
        self,
        net: Network,
        options: Options,
        layout: Layout,
        coef: np.ndarray,
        variances: np.ndarray,
        *,
        robust: np.ndarray | None = None,
        mc_error: Any = 0.0,
        **fields: Any,
    ) -> Fit:
        names, unknown = layout.names, np.isinf(variances)
        status = np.select([np.isinf(coef), unknown], ["infinite", "not identified"], "estimated")
        if len(names) <= _MOST_IN_A_MATRIX:
            cov = pd.DataFrame(np.diag(variances), names, names)
        else:
            cov = pd.Series(variances, names)
        return Fit(
            model=self,
            title=self.title(),
            networks=(net,),
            method=options.method,
            seed=options.seed,
            coef=pd.Series(coef, names, name="coef"),
            status=pd.Series(status, names, name="status"),
            mc_error=pd.Series(mc_error, names, name="mc_error"),
            cov=cov,
            robust_cov=None
            if robust is None
            else pd.Series(np.where(unknown, np.inf, robust), names),
            likelihood=FAMILIES[self.family].likelihood if self.is_valued else "likelihood",
            n_dyads=net.n_dyads - net.n_unobserved,
            **fields,
        )


def first_blocks(fit: Fit) -> int:
    """How many of the blocks of a bipartite network are of the first mode."""
    return int(np.argmax(fit.state["memberships"][fit.network.is_second].any(axis=0)))


def _number(value: float) -> str:
    if not value or not 1e-3 <= abs(value) < 1e6:
        return f"{value:.1e}" if value else "0"
    return f"{value:.4f}" if abs(value) < 100 else f"{value:.1f}"


def require_dyads(net: Network) -> None:
    if net.n_dyads == net.n_unobserved:
        raise InputError("No dyad was observed. Give a network with at least two nodes.")


def generators(seed: int, nsim: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng([seed, k]) for k in range(nsim))


def finite_arrays(params: Params) -> Params:
    arrays = {name: np.asarray(values, float) for name, values in params.items()}
    if bad := [name for name, values in arrays.items() if not np.isfinite(values).all()]:
        raise ModelError(f"params must be finite, but {some(bad)} is not.")
    return arrays
