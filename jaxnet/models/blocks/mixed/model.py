"""The MixedMembership model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import expit, logit, polygamma, softmax

from jaxnet.dyads.families import BINARY, require_family
from jaxnet.errors import ModelError
from jaxnet.models.blocks.bound import BoundBlocks, Params, block_logits, shaped_like
from jaxnet.models.blocks.coefficients import Layout
from jaxnet.models.blocks.family import (
    BlockFamily,
    finite_arrays,
    generators,
    require_dyads,
)
from jaxnet.models.blocks.limits import checked_count, require_room
from jaxnet.models.blocks.mixed.mixture import Mixture
from jaxnet.models.blocks.mixed.variational import Posterior, approximate
from jaxnet.models.blocks.observed import modes_of
from jaxnet.models.blocks.rates import CERTAIN, Counts, as_levels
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
    In a bipartite network, a node has shares only in the blocks of its own mode.
    """

    blocks: int = 5
    family: str = BINARY

    kind = "mixed_membership"
    methods = ("vi",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", checked_count(self.blocks, 2, MOST_BLOCKS))
        require_family(self.family)
        if self.is_valued:
            raise ModelError(
                "Mixed membership fits ties that are present or absent. To fit their values, use "
                f"jn.BlockModel(family={self.family!r}) (leave out --mixed)."
            )

    def title(self) -> str:
        return f"Mixed membership in {self.blocks} blocks"

    def _require_room(self, net: Network) -> None:
        require_dyads(net)
        require_room(net.n_nodes, self.blocks, MOST_MEMBERSHIPS)

    def _start(self, net: Network, seed: int) -> tuple[Layout, np.ndarray, np.ndarray]:
        """A block model's labels, softened, and its logits."""
        if net.n_edges or net.is_second is not None:
            labels = find_blocks(net, self.blocks, False, seed, rough=True).labels
        else:
            labels = np.arange(net.n_nodes) % self.blocks
        (ties, dyads, _), layout = Counts.of(net, labels), Layout.of(net, labels, mixed=True)
        allowed = layout.modes == modes_of(net)[:, None]
        shares = _FIRST_SPREAD * allowed / allowed.sum(axis=1, keepdims=True)
        shares += (1 - _FIRST_SPREAD) * np.eye(self.blocks)[labels]
        logits = np.where(layout.has_dyads, logit((ties + 0.5) / (dyads + 1)), -CERTAIN)
        return layout, shares, logits

    def estimate(self, networks: Sequence[Network], options: Options) -> Fit:
        net = self._network(networks, options, "prior")
        self._require_room(net)
        rng = np.random.default_rng(options.seed)
        if not 0 < net.n_edges < net.n_dyads - net.n_unobserved:
            raise ModelError(
                "Every observed dyad is the same, tied or untied, so there are no blocks to find."
            )
        if options.optimizer is not None and not hasattr(options.optimizer, "update"):
            raise ModelError(f"optimizer is one of optax's, not {options.optimizer!r:.80}.")
        place = np.argsort(structural_order(net))
        ordered, dtype = _renumbered(net, place), options.dtype or np.dtype("float32")
        layout, shares, logits = self._start(ordered, options.seed)
        with jax.enable_x64(dtype == np.float64), jax.default_matmul_precision("highest"):
            found = approximate(ordered, shares, logits, options.seed, options.optimizer, dtype)
        found = _by_size(found, layout)
        bound, blocks, alpha = found.last
        blocks = blocks * layout.has_dyads
        report("Summing the log-likelihood")
        mixture, cells = Mixture(found.memberships, blocks), layout.cells
        loglik, error = mixture.log_likelihood(ordered, rng)
        variances = [1 / mixture.information(ordered, rng)[cells]]
        for mode, size in enumerate(np.bincount(modes_of(net))):
            variances.append(_dirichlet_variances(alpha[layout.modes == mode]) / size)
        return self._fit(
            net,
            options,
            layout,
            np.append(blocks[cells], alpha),
            np.concatenate(variances),
            mc_error=np.append(found.drift.blocks[cells], found.drift.alpha),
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
        shares, blocks = _fitted(fit)
        params = {"blocks": as_levels(blocks), "memberships": _logs(shares)}
        params["log_alpha"] = np.log(self._alpha(fit))
        return jax.tree.map(jax.numpy.asarray, params)

    def bind(self, net: Network) -> BoundBlocks:
        """The model on `net`, as pure functions. It starts from a block model's fit with seed 0."""
        self._require_room(net)
        if net.n_nodes < self.blocks:
            raise ModelError(f"{self.blocks} blocks need at least {self.blocks} nodes.")
        layout, shares, logits = self._start(net, 0)
        start = {"blocks": logits, "memberships": _logs(shares)}
        start["log_alpha"] = np.log(shares.mean(axis=0, where=shares > 0))
        return BoundBlocks.on(net, layout, start)

    def draw(self, net: Network, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        self._require_room(net)
        count = self.blocks
        if isinstance(coef, dict) and "blocks" in coef:
            shapes = {"blocks": (count, count), "memberships": (net.n_nodes, count)}
            params = finite_arrays(shaped_like(coef, {**shapes, "log_alpha": (count,)}))
            blocks = expit(block_logits(params, net.directed))
            mixture = Mixture(softmax(params["memberships"], axis=1), blocks)
            yield from (mixture.draw(net, rng) for rng in generators(seed, nsim))
            return
        layout, modes = Layout.behind(coef, net, count, mixed=True), modes_of(net)
        coef = np.asarray(layout.checked(coef), float)
        for rng in generators(seed, nsim):
            shares = np.zeros((net.n_nodes, count))
            for mode, size in enumerate(np.bincount(modes)):
                own = layout.modes == mode
                shares[np.ix_(modes == mode, own)] = rng.dirichlet(coef[-count:][own], size)
            nodes = net.with_attributes(**{f"share_{k}": shares[:, k] for k in range(count)})
            yield Mixture(shares, layout.matrix(coef)).draw(nodes, rng)

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        return (_fitted(fit).draw(fit.network, rng) for rng in generators(seed, nsim))

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        (shares, blocks), (net, i, j) = _fitted(fit), located_pairs(fit.network, pairs, nodes)
        if nodes is not None:
            if fit.network.is_second is not None:
                raise ModelError("A new node of a bipartite network has no mode to take shares in.")
            # Nothing is known of a new node but the prior.
            old, alpha = fit.network.nodes.index.get_indexer(net.nodes.index), self._alpha(fit)
            shares = np.vstack([shares, alpha / alpha.sum()])[old]
        return Mixture(shares, blocks).probability(i, j)

    def _alpha(self, fit: Fit) -> np.ndarray:
        return fit.coef.to_numpy()[-self.blocks :]

    def to_spec(self) -> dict[str, Any]:
        return {"blocks": self.blocks}

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> MixedMembership:
        return cls(spec["blocks"])


def _fitted(fit: Fit) -> Mixture:
    return Mixture(*(fit.state[name] for name in Mixture._fields))


def _renumbered(net: Network, place: np.ndarray) -> Network:
    """With row k moved to `place[k]`, and no attributes."""
    bare = Network(pd.DataFrame(index=range(net.n_nodes)), net.edge_index, net.directed)
    is_ego, is_second = (
        None if flags is None else flags[np.argsort(place)] for flags in (net.is_ego, net.is_second)
    )
    missing, moved = (bare.with_ties(place[own]) for own in (net.missing, net.edge_index))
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
