"""What block models and mixed membership share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, ModelError, some
from jaxnet.models.blocks.bound import Params
from jaxnet.models.blocks.coefficients import Layout
from jaxnet.models.blocks.observed import pair_counts
from jaxnet.network.modes import require_one_mode
from jaxnet.network.network import Network
from jaxnet.results.fit import Fit
from jaxnet.results.model import Check, Model, Options
from jaxnet.results.tables import printable
lazy from jaxnet.models.blocks.plot import plot

_MOST_IN_A_MATRIX = 1000
_MOST_PRINTED = 10
_LONGEST_NAME = 9
_MOST_CHECKED = 20


class BlockFamily(Model):
    def plot(self, fit: Fit, **options: Any) -> Any:
        return plot(fit, **options)

    def estimate_lines(self, fit: Fit) -> list[str]:
        matrix, sizes = fit.block_matrix, fit.state["memberships"].sum(axis=0)
        if self.kind == "blocks":
            sizes = np.bincount(fit.state["labels"])
        names = [printable(name) for name in matrix.index[:_MOST_PRINTED]]
        shown = pd.DataFrame(
            matrix.to_numpy()[:_MOST_PRINTED, :_MOST_PRINTED],
            names,
            [name[:_LONGEST_NAME] for name in names],
        ).map(lambda p: f"{p:.4f}" if p >= 1e-3 else f"{p:.1e}" if p else "0")
        shown.insert(0, "nodes", [f"{size:,.0f}" for size in sizes[:_MOST_PRINTED]], True)
        which = f", for the first {_MOST_PRINTED} of {len(matrix)}" * (len(matrix) > len(names))
        direction = "from each row's block to each column's" if fit.network.directed else "by block"
        return [f"Tie probability {direction}{which}:", *shown.to_string().split("\n")]

    def checks(self, fit: Fit) -> dict[str, Check]:
        labels = fit.state["labels"]
        names = [f"within {name}" for name in fit.block_matrix.index[:_MOST_CHECKED]]

        def block_ties(net: Network) -> pd.Series:
            within = np.diag(pair_counts(net, net.edge_index, labels, labels)) / (2 - net.directed)
            counts = dict(zip(names, within, strict=False))
            return pd.Series(counts | {"between": net.n_edges - within.sum()})

        return {"ties by block": block_ties}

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
            status=pd.Series(
                np.where(unknown, "not identified", "estimated"), names, name="status"
            ),
            mc_error=pd.Series(mc_error, names, name="mc_error"),
            cov=cov,
            robust_cov=None
            if robust is None
            else pd.Series(np.where(unknown, np.inf, robust), names),
            n_dyads=net.n_dyads - net.n_unobserved,
            **fields,
        )


def require_dyads(net: Network) -> None:
    require_one_mode(net.is_second, "A block model")
    if net.n_dyads == net.n_unobserved:
        raise InputError("No dyad was observed. Give a network with at least two nodes.")


def generators(seed: int, nsim: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng([seed, k]) for k in range(nsim))


def finite_arrays(params: Params) -> Params:
    arrays = {name: np.asarray(values, float) for name, values in params.items()}
    if bad := [name for name, values in arrays.items() if not np.isfinite(values).all()]:
        raise ModelError(f"params must be finite, but {some(bad)} is not.")
    return arrays
