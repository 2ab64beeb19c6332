"""The functional core of a block model or of mixed membership."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import likelihood
from jaxnet.dyads.families import BINARY, FAMILIES, Family, Location, Normal
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.numerics import log_sigmoid
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.valued import ValuedModel
from jaxnet.errors import ModelError
from jaxnet.models.blocks.coefficients import Layout
from jaxnet.models.blocks.rates import as_levels, finite_spread
from jaxnet.network.network import Network
from jaxnet.results.bound import BoundDyads
from jaxnet.terms.kernels import Array

Params = dict[str, Any]
_INSIDE = {BINARY: (-20, 5), "normal": (-np.inf, np.inf)}


class InnerProducts(DyadModel):
    """A sender's row times a receiver's is the tie's probability if `mixed`, and else its logit."""

    senders: Array
    receivers: Array
    mixed: bool = eqx.field(static=True)

    def link(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> jax.Array:
        total = _product(self.senders[i], self.receivers[j])
        return jnp.log(total + 1e-30) if self.mixed else log_sigmoid(total)


class ValuedProducts(ValuedModel):
    """A sender's row times a receiver's is the dyad's level, or if `logged` its mean count."""

    senders: Array
    receivers: Array
    spread: Array
    logged: bool = eqx.field(static=True)

    def location(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> Location:
        level = _product(self.senders[i], self.receivers[j])
        level = jnp.log(level + 1e-30) if self.logged else level
        return Location(level, jnp.zeros_like(level), self.spread)


def _product(left: Array, right: Array) -> jax.Array:
    return jnp.einsum("...k,...k", left, right, precision="highest")


def shaped_like(params: Any, shapes: dict[str, tuple[int, ...]]) -> Params:
    if not isinstance(params, dict) or {k: np.shape(v) for k, v in params.items()} != shapes:
        raise ModelError(
            f"params must be a dict of arrays of the shapes {shapes}, as init gives it."
        )
    return params


def block_logits(params: Params, directed: bool) -> Any:
    return params["blocks"] if directed else (params["blocks"] + params["blocks"].T) / 2


def block_means(levels: Any, family: str) -> Any:
    if family == "normal":
        return levels
    return jax.nn.sigmoid(levels) if family == BINARY else jnp.exp(levels)


def family_in_own_units(family: str, dtype: Any) -> Family:
    return Normal(jnp.ones((), dtype)) if family == "normal" else FAMILIES[family]()


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class BoundBlocks(BoundDyads):
    """A block model on one network: a pytree whose methods are pure functions.

    `params` is a dict. "blocks" has the logits of the block matrix. The softmax of a row of
    "memberships", which known labels do without, is a node's share in each block. "effects" has a
    row of degree corrections, or two if directed. "log_alpha" is mixed membership's prior.
    For counts "blocks" has the logarithms of the means, and for normal values the means. The
    logarithm of the family's own parameter is then "dispersion" or "sigma".
    """

    labels: Array | None
    layout: Layout = field(metadata={"static": True})

    @classmethod
    def on(cls, net: Network, layout: Layout, start: Params, labels: Any = None) -> BoundBlocks:
        empty = np.zeros((net.n_nodes, 0))
        shape = InnerProducts((), net.directed, not net.directed, empty, empty, layout.mixed)
        graph = likelihood.Graph.of(Observed(net, layout.family != BINARY), shape)
        return cls(None, graph, start, None, None, tuple(layout.names), labels, layout)

    def __repr__(self) -> str:
        return f"<{len(self.layout.blocks)} blocks on {len(self.graph.order):,} nodes>"

    def init(self, key: jax.Array) -> Params:
        """A plausible start with a little noise, kept off the boundaries so that it can move."""
        keys, params = jax.random.split(key, len(self.start)), {}
        for own, (name, values) in zip(keys, sorted(self.start.items()), strict=True):
            least, most = _INSIDE.get(self.layout.family, (-20, np.inf))
            least, most = (-5, 0) if name == "memberships" else (least, most)
            params[name] = jnp.clip(values, least, most) + 0.05 * jax.random.normal(
                own, values.shape
            )
        return params

    def from_coef(self, coef: Any) -> Params:
        """From coefficients by name or in the order of `names`, with the nodes as at the start."""
        coef = self.layout.checked(coef)
        xp = np if isinstance(coef, np.ndarray) else jnp
        p = self.layout.matrix(coef)
        params = self.start | {"blocks": as_levels(p, self.layout.family, xp)}
        if self.layout.part:
            params[self.layout.part] = finite_spread(coef[-1], xp)
        if self.layout.mixed:
            params["log_alpha"] = xp.log(coef[len(self.layout.cells[0]) :][: len(p)])
        return jax.tree.map(jnp.asarray, params)

    def to_coef(self, params: Params) -> jax.Array:
        """The coefficients, in the order of `names`."""
        layout = self.layout
        means = block_means(block_logits(params, layout.directed)[layout.cells], layout.family)
        if layout.mixed:
            means = jnp.append(means, jnp.exp(params["log_alpha"]))
        return jnp.append(means, params[layout.part]) if layout.part else means

    def log_prob(self, params: Params, i: Any, j: Any, **data: Any) -> jax.Array:
        """log p(i → j), for row positions that broadcast together. NaN where there is no dyad."""
        log_p, side = super().log_prob(params, i, j, **data), self.graph.members.side
        if side is None:
            return log_p
        i, j, side = map(jnp.asarray, (i, j, side))
        return jnp.where(side[i] != side[j], log_p, jnp.nan)

    def _at(self, params: Params) -> tuple[DyadModel, jax.Array]:
        """The number of blocks is that of `params`, so that any fit's params will do."""
        _, directed, mixed, family, _ = self.layout
        shapes = {name: np.shape(values) for name, values in self.start.items()}
        if self.labels is None and isinstance(params, dict) and np.ndim(params.get("blocks", 0)):
            count = len(params["blocks"])
            shapes |= {"blocks": (count, count), "memberships": (len(self.graph.order), count)}
        params = jax.tree.map(jnp.asarray, shaped_like(params, shapes))
        blocks = block_logits(params, directed)
        if self.labels is None:
            receivers = jax.nn.softmax(params["memberships"])
        else:
            receivers = jax.nn.one_hot(self.labels, len(blocks), dtype=blocks.dtype)
        blocks = block_means(blocks, family) if mixed else blocks
        senders = jnp.matmul(receivers, blocks, precision="highest")
        if "effects" in params:
            sent, received = params["effects"][0], params["effects"][-1]
            senders = jnp.column_stack([senders, sent, jnp.ones_like(sent)])
            receivers = jnp.column_stack([receivers, jnp.ones_like(sent), received])
        theta = jnp.zeros(0, senders.dtype)
        if family == BINARY:
            return InnerProducts((), directed, not directed, senders, receivers, mixed), theta
        law = family_in_own_units(family, theta.dtype)
        spread = params.get(law.part or "", jnp.zeros((), theta.dtype))
        rows = senders, receivers, spread, mixed and family != "normal"
        return ValuedProducts((), directed, not directed, law, *rows), theta
