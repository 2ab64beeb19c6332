"""The unknowns of a latent space model, as its optimiser and sampler hold them."""

from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxnet.terms.kernels import Array

# Whether each kind of effect adds to the ties that a node sends, and to those that it receives.
EFFECTS = {"sender": (True, False), "receiver": (False, True), "sociality": (True, True)}

# Unknowns on the user's scale: "coef", "positions", each kind of effect, and latentnet's names for
# the law of the nodes ("Z.var", "Z.mean", "Z.pK", "sender.var"). Draws have leading axes.
Values = dict[str, Array]


class Theta(NamedTuple):
    """All unconstrained. Nodes are padded, and cluster labels are summed out."""

    coef: Array  # Whitened: see `Logit.basis`.
    positions: Array  # (nodes, dim)
    effects: Array  # (nodes, kinds)
    log_variances: Array  # One for each cluster, or one in all.
    centres: Array  # (clusters, dim)
    log_weights: Array  # (clusters,), not normalised
    log_effect_variances: Array  # (kinds,)

    def stretched(self, log_stretch: Array, xp: Any = jnp) -> Theta:
        """With the whole space, and the law of its nodes, larger by one factor."""
        return self._replace(
            positions=self.positions * xp.exp(log_stretch),
            centres=self.centres * xp.exp(log_stretch),
            log_variances=self.log_variances + 2 * log_stretch,
        )
