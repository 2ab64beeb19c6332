"""The law that approximates a node's shares: a logistic normal with a stretched lower tail.

Under a small α the log of a minor share has a long exponential tail. A normal tail cannot follow
it, and the fit would make up for that with a larger α and fewer ties between blocks. So log shares
below a knot are pushed further down by a square, which turns a normal tail into an exponential one.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.models.blocks.bound import Params


def around(shares: np.ndarray) -> Params:
    """A narrow law for each row. A share of 0 is one that the node cannot have."""
    return {
        "mean": np.log(np.where(shares > 0, shares, 1)),
        "log_sd": np.full(shares.shape, -1.0),
        "knot": np.full(shares.shape, -3.0),
        "log_stretch": np.zeros(shares.shape),
    }


def drawn(law: Params, noise: Any, allowed: Any) -> tuple[jax.Array, jax.Array]:
    """Log shares from standard normal `noise`, and an unbiased estimate of their total entropy.

    The entropy is that of the contrasts between a node's log shares.
    """
    sd, stretch = jnp.exp(law["log_sd"]), jnp.exp(law["log_stretch"])
    is_node = allowed.any(axis=1)
    plain = jax.nn.log_softmax(jnp.where(allowed, law["mean"] + sd * noise, -1e30))
    precisions = jnp.sum(sd**-2, axis=1, where=allowed) + ~is_node
    entropy = law["log_sd"].sum(where=allowed) + jnp.log(precisions).sum() / 2
    entropy += (allowed.sum() - is_node.sum()) * float(1 + np.log(2 * np.pi)) / 2

    below = law["knot"] - jnp.where(allowed, plain, 0)
    rounded = jnp.sqrt(below**2 + 1)
    depth = (below + rounded) / 2
    slopes = 1 + stretch * depth**2 / rounded
    # The stretch's log-determinant on the contrasts.
    entropy += jnp.log(slopes).sum(where=allowed)
    entropy += jnp.log((jnp.exp(plain) / slopes).sum(axis=1)).sum(where=is_node)
    return jax.nn.log_softmax(plain - stretch * depth**2 / 2), entropy
