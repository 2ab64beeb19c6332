"""The BlockModel."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import expit

from jaxnet.dyads.families import BINARY, require_family, require_ties, require_values
from jaxnet.errors import ModelError, some
from jaxnet.inference.threads import one_blas_thread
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
from jaxnet.models.blocks.observed import block_modes, modes_of
from jaxnet.models.blocks.rates import (
    CERTAIN,
    NO_DISPERSION,
    Counts,
    Estimate,
    Rates,
    as_levels,
    as_means,
    finite_spread,
    plain_estimate,
    robust_variances,
)
from jaxnet.models.blocks.search.blocks import Blocks, find_blocks
from jaxnet.models.blocks.uncertainty import with_effects
from jaxnet.models.blocks.valued.cells import Table
from jaxnet.models.blocks.valued.counts import count_estimate
from jaxnet.models.blocks.valued.normal import normal_estimate
from jaxnet.network.attributes import complete, label
from jaxnet.network.levels import sorted_levels
from jaxnet.network.modes import require_across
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
    The `family` "poisson", "negative_binomial" or "normal" models the ties' weights instead, with a
    mean for each two blocks. In a bipartite network, a block holds nodes of one mode.
    """

    blocks: int | str | None = None
    degree_corrected: bool = True
    family: str = BINARY

    kind = "blocks"
    methods = ("auto",)

    def __post_init__(self) -> None:
        if self.blocks is not None and not self._known:
            count = checked_count(self.blocks, 1, MOST_BLOCKS, ", a column's name or None")
            object.__setattr__(self, "blocks", count)
        if not isinstance(self.degree_corrected, bool | np.bool_):
            raise ModelError(f"degree_corrected is True or False, not {self.degree_corrected!r}.")
        require_family(self.family)

    @property
    def _known(self) -> bool:
        return isinstance(self.blocks, str)

    def title(self) -> str:
        name = "Degree-corrected block model" if self.degree_corrected else "Block model"
        name += f" of {self.family} values" * self.is_valued
        if self.blocks is None:
            return f"{name}, with the number of blocks chosen from the data"
        return (
            f"{name} by {self.blocks!r}" if self._known else f"{name} with {self.blocks} block(s)"
        )

    def _column(self, net: Network) -> tuple[np.ndarray, pd.Index]:
        """The known labels, as positions among their levels.

        The first mode's come first. If both modes use a value, all take their mode's number.
        """
        values = complete(net, str(self.blocks), "blocks")
        if (count := values.nunique()) > MOST_BLOCKS:
            raise ModelError(
                f"blocks: column {self.blocks!r} has {count:,} values, and the limit is "
                f"{MOST_BLOCKS} blocks. Merge some of them."
            )
        require_room(net.n_nodes, count)
        levels = pd.Index(sorted_levels(values), tupleize_cols=False)
        labels = levels.get_indexer(values)
        if net.is_second is None:
            return labels, levels
        keys, labels = np.unique(labels + len(levels) * net.is_second, return_inverse=True)
        modes, levels = keys // len(levels), levels[keys % len(levels)]
        if levels.has_duplicates:
            levels = pd.Index(
                [f"{k + 1}:{label(own)}" for k, own in zip(modes, levels, strict=True)]
            )
        return labels, levels

    def block_names(self, fit: Fit) -> pd.Index | None:
        return self._column(fit.network)[1] if self._known else None

    def _partition(self, net: Network, seed: int) -> tuple[Blocks, Layout]:
        if self.is_valued:
            require_values(self.family, net)
        if isinstance(self.blocks, str):
            labels, levels = self._column(net)
            found = Blocks(labels, np.eye(len(levels))[labels], 0.0, True)
            return found, Layout.of(net, labels, levels, family=self.family)
        require_room(net.n_nodes, self.blocks or 1)
        found = find_blocks(net, self.blocks, self.degree_corrected, seed, family=self.family)
        return found, Layout.of(net, found.labels, family=self.family)

    def _estimate(self, net: Network, labels: np.ndarray) -> tuple[Estimate, Counts]:
        if (values := self._values(net)) is None:
            report("Fitting the tie probabilities")
            counts = Counts.of(net, labels)
            estimate = corrected_estimate if self.degree_corrected else plain_estimate
            return estimate(net, labels, counts), counts
        report("Fitting the mean values")
        with one_blas_thread():
            table = Table(net, labels, values, self.degree_corrected)
            if self.family == "normal":
                return normal_estimate(table), table.counts
            return count_estimate(table, self.family), table.counts

    def estimate(self, networks: Sequence[Network], options: Options) -> Fit:
        net = self._network(networks, options, "prior", "optimizer")
        found, layout = self._partition(net, options.seed)
        (result, counts), cells = self._estimate(net, found.labels), layout.cells
        _, logits, effects, _, spread = result.rates
        means = as_means(logits, self.family)
        slopes = np.ones_like(means)  # Of the means, along the levels.
        if self.family != "normal":
            means = np.where(logits > -CERTAIN, means, 0)
            slopes = means if self.is_valued else means * expit(-logits)
        information = result.information
        if self.degree_corrected and not self.is_valued:
            information = with_effects(net, result.rates, information)
        variances = slopes**2 / np.where(information > 0, information, np.inf)
        coef, variances = means[cells], np.where(counts.dyads > 0, variances, np.inf)[cells]
        robust = None
        if not self.degree_corrected:
            robust = robust_variances(net, found.labels, counts, self._values(net))[cells]
        if self._part:
            coef = np.append(coef, -np.inf if spread == NO_DISPERSION else spread)
            variances = np.append(variances, result.spread_variance)
            robust = None if robust is None else np.append(robust, result.spread_variance)
        fewest = 1 if net.is_second is None else 2
        searched = not self._known and self.blocks != fewest
        shares = searched * (len(logits) - fewest)
        return self._fit(
            net,
            options,
            layout,
            coef,
            variances,
            robust=robust,
            loglik=float(result.loglik),
            converged=bool(found.settled and result.converged),
            notes=(*result.notes, *self._notes(net, found, result, searched)),
            state={
                "labels": found.labels,
                "memberships": found.memberships,
                "block_matrix": counts.density,
                "logits": logits,
                "effects": effects,
                "n_hyperparameters": np.array(result.node_parameters + shares),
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
        if self._part:
            params[self._part] = np.array(rates.spread)
        return params

    def _fitted(self, fit: Fit) -> Rates:
        spread = finite_spread(fit.coef.iloc[-1]) if self._part else 0.0
        state = fit.state
        return Rates(state["labels"], state["logits"], state["effects"], self.family, spread)

    def params(self, fit: Fit) -> Params:
        params = self._params(self._fitted(fit), fit.network.directed)
        return jax.tree.map(jax.numpy.asarray, params)

    def bind(self, net: Network) -> BoundBlocks:
        """The model on `net`, as pure functions. It starts from the fit with seed 0."""
        require_dyads(net)
        found, layout = self._partition(net, 0)
        rates = self._estimate(net, found.labels)[0].rates
        labels = found.labels.astype(np.int32) if self._known else None
        return BoundBlocks.on(net, layout, self._params(rates, net.directed), labels)

    def draw(self, net: Network, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        require_dyads(net)
        if isinstance(coef, dict) and "blocks" in coef:
            return self._from_params(net, coef).draw(net, generators(seed, nsim))
        if not isinstance(self.blocks, str):
            layout = Layout.behind(coef, net, self.blocks, family=self.family)
            rates = self._from_coef(net, modes_of(net), layout, coef)
            return _with_random_labels(net, rates, layout, generators(seed, nsim))
        labels, levels = self._column(net)
        layout = Layout.of(net, labels, levels, family=self.family)
        return self._from_coef(net, labels, layout, coef).draw(net, generators(seed, nsim))

    def _from_coef(self, net: Network, labels: np.ndarray, layout: Layout, coef: Any) -> Rates:
        """Any effects are those that `net` has with these labels."""
        coef, effects = np.asarray(layout.checked(coef), float), np.zeros((2, net.n_nodes))
        if self.degree_corrected and net.n_edges:
            if self.is_valued:
                require_values(self.family, net)
            effects = self._estimate(net, labels)[0].rates.effects
        spread = finite_spread(coef[-1]) if layout.part else 0.0
        levels = as_levels(layout.matrix(coef), self.family)
        return Rates(labels, levels, effects, self.family, spread)

    def _from_params(self, net: Network, params: Params) -> Rates:
        labels, levels = self._column(net) if self._known else (None, np.ravel(params["blocks"]))
        count = len(levels) if self._known else math.isqrt(len(levels))
        shapes: dict[str, tuple[int, ...]] = {"blocks": (count, count)}
        shapes |= {} if self._known else {"memberships": (net.n_nodes, count)}
        shapes |= {"effects": (1 + net.directed, net.n_nodes)} if self.degree_corrected else {}
        shapes |= {self._part: ()} if self._part else {}
        params = finite_arrays(shaped_like(params, shapes))
        labels = params["memberships"].argmax(axis=1) if labels is None else labels
        effects = params.get("effects", np.zeros((1, net.n_nodes)))[[0, -1]]
        spread = float(params.get(self._part or "", 0))
        return Rates(labels, block_logits(params, net.directed), effects, self.family, spread)

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        return self._fitted(fit).draw(fit.network, generators(seed, nsim))

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        rates, (net, i, j) = self._fitted(fit), located_pairs(fit.network, pairs, nodes)
        if nodes is None:
            return rates.mean(i, j)
        if not self._known:
            raise ModelError("A new node has no block, since blocks were found from the ties.")
        values = complete(net, str(self.blocks), "blocks").iloc[fit.network.n_nodes :]
        labels = (levels := self._column(fit.network)[1]).get_indexer(values)
        if (labels < 0).any():
            raise ModelError(
                f"The fit has no block {some(values[labels < 0].unique())}, only {some(levels)}."
            )
        modes, labels = (
            block_modes(fit.network.is_second, rates.labels),
            np.append(rates.labels, labels),
        )
        if modes is not None:
            require_across(net.nodes.index, modes[labels], np.stack([i, j], axis=1))
        # An old node keeps its effects, and a new one is typical of its block.
        old = fit.network.nodes.index.get_indexer(net.nodes.index)
        return rates._replace(labels=labels, effects=rates.effects[:, old] * (old >= 0)).mean(i, j)

    def tie_probabilities(self, fit: Fit, pairs: Any) -> np.ndarray:
        require_ties(self.family)
        return self._fitted(fit).probability(*located_pairs(fit.network, pairs, None)[1:])

    def tile_scorer(self, fit: Fit) -> Callable[..., np.ndarray]:
        require_ties(self.family)
        rates = self._fitted(fit)
        return lambda i, j: rates.probability(i[:, None], j)

    def to_spec(self) -> dict[str, Any]:
        spec = {"blocks": self.blocks, "degree_corrected": bool(self.degree_corrected)}
        return spec | ({"family": self.family} if self.is_valued else {})

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> BlockModel:
        return cls(spec["blocks"], spec["degree_corrected"], spec.get("family", BINARY))


def _with_random_labels(
    net: Network, rates: Rates, layout: Layout, rngs: Iterator[np.random.Generator]
) -> Iterator[Network]:
    modes, counts = modes_of(net), np.bincount(layout.modes)
    for rng in rngs:
        labels = counts[0] * modes + rng.integers(counts[modes])
        yield from rates._replace(labels=labels).draw(
            net.with_attributes(block=labels), iter([rng])
        )
