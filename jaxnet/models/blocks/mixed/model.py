"""The MixedMembership model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import polygamma, softmax

from jaxnet.dyads.families import BINARY, require_family, require_ties, require_values
from jaxnet.errors import ModelError
from jaxnet.graphs.keys import as_keys
from jaxnet.models.blocks.bound import BoundBlocks, Params, block_logits, shaped_like
from jaxnet.models.blocks.coefficients import Layout
from jaxnet.models.blocks.family import (
    BlockFamily,
    finite_arrays,
    generators,
    require_dyads,
)
from jaxnet.models.blocks.limits import checked_count, require_room
from jaxnet.models.blocks.mixed.law import Law
from jaxnet.models.blocks.mixed.mixture import Mixture
from jaxnet.models.blocks.mixed.variational import Posterior, approximate
from jaxnet.models.blocks.observed import modes_of
from jaxnet.models.blocks.rates import CERTAIN, Counts, as_levels, as_means, finite_spread
from jaxnet.models.blocks.search.blocks import find_blocks
from jaxnet.models.blocks.search.order import structural_order
from jaxnet.network.network import Network
from jaxnet.progress import report
from jaxnet.results.fit import Fit
from jaxnet.results.independent import located_pairs
from jaxnet.results.model import Options

MOST_BLOCKS, MOST_MEMBERSHIPS = 100, 10_000_000
_FIRST_SPREAD = 0.2
_GIVEN = (
    "The log-likelihood and the standard errors take the memberships as given, so the errors are "
    "too small. AIC and BIC include the memberships' cost, by the variational bound."
)
_UNSETTLED = "The variational bound did not level off. Try fewer blocks, or another optimizer."


@dataclass(frozen=True, eq=False)
class MixedMembership(BlockFamily):
    """Each node has a share in every block (Airoldi, Blei, Fienberg and Xing 2008).

    The shares π_i are Dirichlet(α). For each dyad, both nodes draw a block from their shares, and
    are tied with those blocks' probability in a full matrix B. So p_ij = π_i' B π_j.
    With a `family` of values, B has mean values, and π_i' B π_j is the dyad's mean.
    In a bipartite network, a node has shares only in the blocks of its own mode.
    """

    blocks: int = 5
    family: str = BINARY

    kind = "mixed_membership"
    methods = ("vi",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", checked_count(self.blocks, 2, MOST_BLOCKS))
        require_family(self.family)

    def title(self) -> str:
        return (
            f"Mixed membership in {self.blocks} blocks"
            + f", of {self.family} values" * self.is_valued
        )

    def _require_room(self, net: Network) -> None:
        require_dyads(net)
        require_room(net.n_nodes, self.blocks, MOST_MEMBERSHIPS)

    def _start(self, net: Network, seed: int) -> tuple[Layout, np.ndarray, np.ndarray]:
        """A block model's labels, softened, and its levels."""
        values = self._values(net)
        if net.is_second is not None or (net.n_edges if values is None else values.any()):
            found = find_blocks(net, self.blocks, False, seed, family=self.family, rough=True)
            labels = found.labels
        else:
            labels = np.arange(net.n_nodes) % self.blocks
        ties, dyads, _ = counts = Counts.of(net, labels, values)
        layout = Layout.of(net, labels, mixed=True, family=self.family)
        allowed = layout.modes == modes_of(net)[:, None]
        shares = _FIRST_SPREAD * allowed / allowed.sum(axis=1, keepdims=True)
        shares += (1 - _FIRST_SPREAD) * np.eye(self.blocks)[labels]
        if self.family == "normal":
            return layout, shares, counts.density
        levels = as_levels((ties + 0.5) / (dyads + 1), self.family)
        return layout, shares, np.where(layout.has_dyads, levels, -CERTAIN)

    def _require_variety(self, net: Network) -> None:
        values = np.ones(net.n_edges)
        if self.is_valued:
            require_values(self.family, net)
            values = np.asarray(self._values(net))
        if net.n_edges < net.n_dyads - net.n_unobserved:
            values = np.append(values, 0)
        if not np.ptp(values):
            raise ModelError("Every observed dyad is the same, so there are no blocks to find.")

    def estimate(self, networks: Sequence[Network], options: Options) -> Fit:
        net = self._network(networks, options, "prior")
        self._require_room(net)
        rng = np.random.default_rng(options.seed)
        self._require_variety(net)
        if options.optimizer is not None and not hasattr(options.optimizer, "update"):
            raise ModelError(f"optimizer is one of optax's, not {options.optimizer!r:.80}.")
        place = np.argsort(structural_order(net, self.is_valued))
        ordered = _renumbered(net, place, self._values(net))
        law = Law.on(ordered, self.family)
        dtype = options.dtype or _precision(ordered, law)
        layout, shares, levels = self._start(ordered, options.seed)
        with jax.enable_x64(dtype == np.float64), jax.default_matmul_precision("highest"):
            found = approximate(
                ordered, law, shares, levels, options.seed, options.optimizer, dtype
            )
        found = _by_size(found, layout)
        bound, blocks, alpha, spread = found.last
        blocks, cells, drift = blocks * layout.has_dyads, layout.cells, found.drift
        report("Summing the log-likelihood")
        mixture = Mixture(found.memberships, blocks, self.family, float(spread))
        loglik, error, spread_information = mixture.log_likelihood(ordered, rng)
        variances = [1 / mixture.information(ordered, rng)[cells]]
        for mode, size in enumerate(np.bincount(modes_of(net))):
            variances.append(_dirichlet_variances(alpha[layout.modes == mode]) / size)
        coef = np.append(blocks[cells], alpha)
        mc_error = np.append(drift.blocks[cells], drift.alpha)
        if self._part:
            coef, mc_error = np.append(coef, spread), np.append(mc_error, drift.spread)
            variances.append(np.array([1 / max(spread_information, 1e-300)]))
        return self._fit(
            net,
            options,
            layout,
            coef,
            np.concatenate(variances),
            mc_error=mc_error,
            loglik=float(loglik),
            loglik_error=error,
            converged=found.converged,
            notes=(_GIVEN if found.converged else _UNSETTLED,),
            state={
                "labels": found.memberships.argmax(axis=1)[place],
                "memberships": found.memberships[place],
                "block_matrix": blocks,
                "integrated_loglik": np.array(bound),
            },
        )

    def params(self, fit: Fit) -> Params:
        shares, blocks, _, spread = self._fitted(fit)
        params = {"blocks": as_levels(blocks, self.family), "memberships": _logs(shares)}
        params["log_alpha"] = np.log(self._alpha(fit.coef))
        params |= {self._part: np.array(spread)} if self._part else {}
        return jax.tree.map(jax.numpy.asarray, params)

    def bind(self, net: Network) -> BoundBlocks:
        """The model on `net`, as pure functions. It starts from a block model's fit with seed 0."""
        self._require_room(net)
        if net.n_nodes < self.blocks:
            raise ModelError(f"{self.blocks} blocks need at least {self.blocks} nodes.")
        if self.is_valued:
            require_values(self.family, net)
        layout, shares, levels = self._start(net, 0)
        start = {"blocks": levels, "memberships": _logs(shares)}
        start["log_alpha"] = np.log(shares.mean(axis=0, where=shares > 0))
        if self._part:
            unit = Law.on(net, self.family).unit if self.family == "normal" and net.n_edges else 1
            start[self._part] = np.log(np.array(unit or 1.0))
        return BoundBlocks.on(net, layout, start)

    def draw(self, net: Network, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        self._require_room(net)
        count = self.blocks
        if isinstance(coef, dict) and "blocks" in coef:
            shapes = {"blocks": (count, count), "memberships": (net.n_nodes, count)}
            rest = {"log_alpha": (count,)} | ({self._part: ()} if self._part else {})
            params = finite_arrays(shaped_like(coef, {**shapes, **rest}))
            blocks = as_means(block_logits(params, net.directed), self.family)
            spread = float(params.get(self._part or "", 0))
            mixture = Mixture(softmax(params["memberships"], axis=1), blocks, self.family, spread)
            yield from (mixture.draw(net, rng) for rng in generators(seed, nsim))
            return
        layout, modes = Layout.behind(coef, net, count, True, self.family), modes_of(net)
        coef = np.asarray(layout.checked(coef), float)
        for rng in generators(seed, nsim):
            shares = np.zeros((net.n_nodes, count))
            for mode, size in enumerate(np.bincount(modes)):
                own = layout.modes == mode
                shares[np.ix_(modes == mode, own)] = rng.dirichlet(self._alpha(coef)[own], size)
            nodes = net.with_attributes(**{f"share_{k}": shares[:, k] for k in range(count)})
            yield Mixture(shares, layout.matrix(coef), self.family, self._spread(coef)).draw(
                nodes, rng
            )

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        return (self._fitted(fit).draw(fit.network, rng) for rng in generators(seed, nsim))

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        mixture, (net, i, j) = self._fitted(fit), located_pairs(fit.network, pairs, nodes)
        if nodes is not None:
            if fit.network.is_second is not None:
                raise ModelError("A new node of a bipartite network has no mode to take shares in.")
            # Nothing is known of a new node but the prior.
            old = fit.network.nodes.index.get_indexer(net.nodes.index)
            alpha = self._alpha(fit.coef)
            shares = np.vstack([mixture.memberships, alpha / alpha.sum()])[old]
            mixture = mixture._replace(memberships=shares)
        return mixture.mean(i, j)

    def tie_probabilities(self, fit: Fit, pairs: Any) -> np.ndarray:
        require_ties(self.family)
        return self._fitted(fit).probability(*located_pairs(fit.network, pairs, None)[1:])

    def _fitted(self, fit: Fit) -> Mixture:
        shares, blocks = fit.state["memberships"], fit.state["block_matrix"]
        return Mixture(shares, blocks, self.family, self._spread(fit.coef))

    def _alpha(self, coef: Any) -> np.ndarray:
        return np.asarray(coef)[-self.blocks - bool(self._part) :][: self.blocks]

    def _spread(self, coef: Any) -> float:
        return float(finite_spread(np.asarray(coef)[-1])) if self._part else 0.0

    def to_spec(self) -> dict[str, Any]:
        return {"blocks": self.blocks} | ({"family": self.family} if self.is_valued else {})

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> MixedMembership:
        return cls(spec["blocks"], spec.get("family", BINARY))


def _precision(net: Network, law: Law) -> np.dtype:
    """float32, unless its rounding of large values would show."""
    largest = 1 if net.weights is None else np.abs(net.weights).max()
    wide = largest > 1e3 * (law.unit if law.family == "normal" else 1) or not 1e-9 < law.unit < 1e9
    return np.dtype("float64" if wide else "float32")


def _renumbered(net: Network, place: np.ndarray, values: np.ndarray | None) -> Network:
    """With row k moved to `place[k]`, and no attributes."""
    bare = Network(pd.DataFrame(index=range(net.n_nodes)), net.edge_index, net.directed)
    is_ego, is_second = (
        None if flags is None else flags[np.argsort(place)] for flags in (net.is_ego, net.is_second)
    )
    missing, moved = (bare.with_ties(place[own]) for own in (net.missing, net.edge_index))
    if values is not None:
        source, target = place[net.edge_index].T
        keys = as_keys(source, target, net.n_nodes, net.directed)
        moved = replace(moved, weights=values[np.argsort(keys)])
    return replace(moved, missing=missing.edge_index, is_ego=is_ego, is_second=is_second)


def _logs(shares: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(shares, np.exp(-CERTAIN)))


def _dirichlet_variances(alpha: np.ndarray) -> np.ndarray:
    """From one node. The α of a mode's only block has no effect."""
    if len(alpha) == 1:
        return np.full(1, np.inf)
    return np.diag(np.linalg.inv(np.diag(polygamma(1, alpha)) - polygamma(1, alpha.sum())))


def _by_size(found: Posterior, layout: Layout) -> Posterior:
    order = np.lexsort((-found.memberships.sum(axis=0), layout.modes))
    last, drift = found.last.reordered(order), found.drift.reordered(order)
    return Posterior(found.memberships[:, order], last, drift, found.converged)
