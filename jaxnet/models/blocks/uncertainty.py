"""What the errors in the nodes' effects add to those of a degree-corrected model's logits.

A block's effects are centred by the mean of their exponentials, so to first order they add both a
variance and a bias. Each is about as large as the logit's own error in a small, dense network.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from jaxnet.models.blocks.observed import end_counts
from jaxnet.models.blocks.rates import Rates
from jaxnet.network.network import Network

_STEP = 0.2


class _Groups(NamedTuple):
    """Nodes with ties, pooled by block and nearly equal effects. They are in order of block."""

    labels: np.ndarray
    sizes: np.ndarray
    effects: np.ndarray
    degrees: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, effects: np.ndarray, degrees: np.ndarray) -> _Groups:
        labels, effects, degrees = (own[degrees > 0] for own in (labels, effects, degrees))
        steps = ((effects - effects.min()) / _STEP).astype(int)
        keys, group = np.unique(labels * (steps.max() + 1) + steps, return_inverse=True)
        sizes = np.bincount(group)
        means = [np.bincount(group, own) / sizes for own in (effects, degrees)]
        return cls(keys // (steps.max() + 1), sizes, *means)


def with_effects(net: Network, rates: Rates, information: np.ndarray) -> np.ndarray:
    """One over each logit's mean squared error, from its `information` given the effects."""
    is_open = information > 0
    if not is_open.any():
        return information
    degrees = end_counts(net, net.edge_index[is_open[tuple(rates.labels[net.edge_index.T])]])
    sides = [_Groups.of(rates.labels, *own) for own in zip(rates.effects, degrees, strict=True)]
    logits = np.where(is_open, rates.logits, -np.inf)
    variance, bias = _of_senders(logits, *sides)
    others = _of_senders(logits.T, *sides[::-1]) if net.directed else (variance, bias)
    # Within an undirected block, both ends' errors are the same ones.
    variance = (variance + others[0].T) * (1 if net.directed else 1 + np.eye(len(logits)))
    return information / (1 + information * (variance + (bias[:, None] + others[1]) ** 2))


def _of_senders(logits: np.ndarray, own: _Groups, others: _Groups) -> tuple[np.ndarray, np.ndarray]:
    """The variance by pair of blocks, and the bias by sender's block."""
    variance, bias, count = np.zeros(logits.shape), np.zeros(len(logits)), len(others.sizes)
    by_block = csr_array((others.sizes, (range(count), others.labels)), (count, len(logits)))
    for r in np.unique(own.labels):
        _, sizes, effects, degrees = (values[own.labels == r] for values in own)
        p = expit(logits[r, others.labels] + effects[:, None] + others.effects)
        spreads = (p * (1 - p)) @ by_block + 1e-300
        # An effect's information, over the share of its dyads that was observed.
        known = np.maximum(spreads.sum(axis=1) * degrees / (p @ others.sizes), 1)
        shares = sizes * np.exp(effects) / (sizes @ np.exp(effects))
        gaps = shares[:, None] - sizes[:, None] * spreads / (sizes @ spreads)
        variance[r] = 1 / (sizes * known) @ gaps**2
        bias[r] = shares @ ((p * p * (1 - p)) @ others.sizes / spreads.sum(axis=1) / known)
    return variance, bias
