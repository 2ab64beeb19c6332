"""The BlockModel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import expit

from jaxnet.errors import ModelError, some
from jaxnet.models.blocks.bound import BoundBlocks, Params, block_logits, shaped_like
from jaxnet.models.blocks.coefficients import Layout
from jaxnet.models.blocks.effects import corrected_estimate
from jaxnet.models.blocks.family import (
    BlockFamily,
    finite_arrays,
    generators,
    require_dyads,
)
from jaxnet.models.blocks.limits import MOST_BLOCKS, checked_count, most_blocks, require_room
from jaxnet.models.blocks.rates import (
    CERTAIN,
    Counts,
    Estimate,
    Rates,
    as_logits,
    plain_estimate,
    robust_variances,
)
from jaxnet.models.blocks.search.blocks import Blocks, find_blocks
from jaxnet.network.attributes import complete, sorted_levels
from jaxnet.network.network import Network
from jaxnet.progress import report
from jaxnet.results.fit import Fit
from jaxnet.results.independent import located_pairs
from jaxnet.results.model import Options


@dataclass(frozen=True, eq=False)
class BlockModel(BlockFamily):
    """Each node is in one block, and ties are independent, with a probability for each two blocks.

    `blocks` is their number, None to choose it from the data, or the column that has the labels.
    If `degree_corrected`, each node also adds an effect of its own to the log-odds of its ties.
    """

    blocks: int | str | None = None
    degree_corrected: bool = True

    kind = "blocks"
    methods = ("auto",)

    def __post_init__(self) -> None:
        if self.blocks is not None and not self._known:
            count = checked_count(self.blocks, 1, MOST_BLOCKS, ", a column's name or None")
            object.__setattr__(self, "blocks", count)
        if not isinstance(self.degree_corrected, bool | np.bool_):
            raise ModelError(f"degree_corrected is True or False, not {self.degree_corrected!r}.")

    @property
    def _known(self) -> bool:
        return isinstance(self.blocks, str)

    def title(self) -> str:
        name = "Degree-corrected block model" if self.degree_corrected else "Block model"
        if self.blocks is None:
            return f"{name}, with the number of blocks chosen from the data"
        return (
            f"{name} by {self.blocks!r}" if self._known else f"{name} with {self.blocks} block(s)"
        )

    def _column(self, net: Network) -> tuple[np.ndarray, pd.Index]:
        """The known labels, as positions among their levels."""
        values = complete(net, str(self.blocks), "blocks")
        if (count := values.nunique()) > MOST_BLOCKS:
            raise ModelError(
                f"blocks: column {self.blocks!r} has {count:,} values, and the limit is "
                f"{MOST_BLOCKS} blocks. Merge some of them."
            )
        require_room(net.n_nodes, count)
        levels = pd.Index(sorted_levels(values), tupleize_cols=False)
        return levels.get_indexer(values), levels

    def block_names(self, fit: Fit) -> pd.Index | None:
        return self._column(fit.network)[1] if self._known else None

    def _partition(self, net: Network, seed: int) -> tuple[Blocks, Layout]:
        if isinstance(self.blocks, str):
            labels, levels = self._column(net)
            found = Blocks(labels, np.eye(len(levels))[labels], 0.0, True)
            return found, Layout.of(levels, net.directed)
        require_room(net.n_nodes, self.blocks or 1)
        found = find_blocks(net, self.blocks, self.degree_corrected, seed)
        return found, Layout.of(found.memberships.shape[1], net.directed)

    def _estimate(self, net: Network, labels: np.ndarray, counts: Counts) -> Estimate:
        report("Fitting the tie probabilities")
        return (corrected_estimate if self.degree_corrected else plain_estimate)(
            net, labels, counts
        )

    def estimate(self, networks: Sequence[Network], options: Options) -> Fit:
        net = self._network(networks, options, "prior", "optimizer")
        found, layout = self._partition(net, options.seed)
        counts, cells = Counts.of(net, found.labels), layout.cells
        result = self._estimate(net, found.labels, counts)
        logits = result.rates.logits
        p = np.where(logits > -CERTAIN, expit(logits), 0)
        variances = (p * expit(-logits)) ** 2 / np.maximum(result.information, 1e-30)
        robust = (
            None if self.degree_corrected else robust_variances(net, found.labels, counts)[cells]
        )
        searched = not self._known and self.blocks != 1
        return self._fit(
            net,
            options,
            layout,
            p[cells],
            np.where(counts.dyads > 0, variances * (result.information > 0), np.inf)[cells],
            robust=robust,
            loglik=result.loglik,
            converged=found.settled and result.converged,
            notes=tuple(self._notes(net, found, result, searched)),
            state={
                "labels": found.labels,
                "memberships": found.memberships,
                "block_matrix": counts.density,
                "logits": logits,
                "effects": result.rates.effects,
                "n_hyperparameters": np.array(result.node_parameters + searched * (len(p) - 1)),
                "integrated_loglik": np.array(result.loglik - found.label_cost),
            },
        )

    def _notes(
        self, net: Network, found: Blocks, result: Estimate, searched: bool
    ) -> Iterator[str]:
        count = len(result.rates.logits)
        if not found.settled:
            yield "Nodes were still changing blocks when the search ended. Try fewer blocks."
        if not result.converged:
            yield "The nodes' effects did not settle. Try degree_corrected=False, or fewer blocks."
        if self.blocks is None:
            yield f"Of the partitions found, one of {count} block(s) has the shortest description."
            if count == most_blocks(net.n_nodes):
                yield "That is the most allowed at this size, and the data may support more."
        if searched:
            yield (
                "The log-likelihood and the standard errors take the labels as given; AIC and BIC "
                "include their cost. Another seed may find other blocks that fit as well."
            )

    def _params(self, rates: Rates, directed: bool) -> Params:
        params = {"blocks": rates.logits}
        if not self._known:
            params["memberships"] = CERTAIN * (np.eye(len(rates.logits))[rates.labels] - 1)
        if self.degree_corrected:
            params["effects"] = rates.effects[: 1 + directed]
        return params

    def params(self, fit: Fit) -> Params:
        return jax.tree.map(jax.numpy.asarray, self._params(_fitted(fit), fit.network.directed))

    def bind(self, net: Network) -> BoundBlocks:
        """The model on `net`, as pure functions. It starts from the fit with seed 0."""
        require_dyads(net)
        found, layout = self._partition(net, 0)
        rates = self._estimate(net, found.labels, Counts.of(net, found.labels)).rates
        labels = found.labels.astype(np.int32) if self._known else None
        return BoundBlocks.of(net, layout, self._params(rates, net.directed), labels)

    def draw(self, net: Network, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        require_dyads(net)
        if isinstance(coef, dict) and "blocks" in coef:
            return self._from_params(net, coef).draw(net, generators(seed, nsim))
        if not self._known:
            return self._with_random_labels(net, coef, generators(seed, nsim))
        labels, levels = self._column(net)
        layout = Layout.of(levels, net.directed)
        logits = as_logits(layout.matrix(np.asarray(layout.checked(coef), float)))
        effects = self._estimate(net, labels, Counts.of(net, labels)).rates.effects
        return Rates(labels, logits, effects).draw(net, generators(seed, nsim))

    def _from_params(self, net: Network, params: Params) -> Rates:
        labels, levels = self._column(net) if self._known else (None, np.ravel(params["blocks"]))
        count = len(levels) if self._known else math.isqrt(len(levels))
        shapes = {"blocks": (count, count)}
        shapes |= {} if self._known else {"memberships": (net.n_nodes, count)}
        shapes |= {"effects": (1 + net.directed, net.n_nodes)} if self.degree_corrected else {}
        params = finite_arrays(shaped_like(params, dict(shapes)))
        labels = params["memberships"].argmax(axis=1) if labels is None else labels
        effects = params.get("effects", np.zeros((1, net.n_nodes)))[[0, -1]]
        return Rates(labels, block_logits(params, net.directed), effects)

    def _with_random_labels(
        self, net: Network, coef: Any, rngs: Iterator[np.random.Generator]
    ) -> Iterator[Network]:
        given = len(coef) if hasattr(coef, "__len__") else 1
        count = int(self.blocks or max(math.isqrt(given * (2 - net.directed)), 1))
        layout, together = Layout.of(count, net.directed), np.zeros(net.n_nodes, int)
        logits = as_logits(layout.matrix(np.asarray(layout.checked(coef), float)))
        effects = self._estimate(net, together, Counts.of(net, together)).rates.effects
        for rng in rngs:
            labels = rng.integers(count, size=net.n_nodes)
            yield from Rates(labels, logits, effects).draw(
                net.with_attributes(block=labels), iter([rng])
            )

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        return _fitted(fit).draw(fit.network, generators(seed, nsim))

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        rates, (net, i, j) = _fitted(fit), located_pairs(fit.network, pairs, nodes)
        if nodes is not None:
            if not self._known:
                raise ModelError("A new node has no block, since blocks were found from the ties.")
            values = complete(net, str(self.blocks), "blocks")
            labels = self._column(fit.network)[1].get_indexer(values)
            if (labels < 0).any():
                raise ModelError(f"The fit has no block {some(values[labels < 0].unique())}.")
            # An old node keeps its effects, and a new one is typical of its block.
            old = fit.network.nodes.index.get_indexer(net.nodes.index)
            rates = Rates(labels, rates.logits, rates.effects[:, old] * (old >= 0))
        return rates.probability(i, j)

    def to_spec(self) -> dict[str, Any]:
        return {"blocks": self.blocks, "degree_corrected": bool(self.degree_corrected)}

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> BlockModel:
        return cls(spec["blocks"], spec["degree_corrected"])


def _fitted(fit: Fit) -> Rates:
    return Rates(*(fit.state[name] for name in Rates._fields))
