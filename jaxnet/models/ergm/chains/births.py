"""Where new ties are proposed: in proportion to the dyad-independent part of the model."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxnet.models.ergm.neighbourhood import at
from jaxnet.network.padding import padded

TICKETS = 16  # For each of a node's ties.
MOST_CLASSES = 256
_BIRTHS_FOR_A_TIE = 0.6
_DRAWS = 2048
_PROBES = 2**16


def below(word: Array, bound: Any) -> Array:
    """An integer under `bound` from 32 random bits."""
    bound = lax.convert_element_type(bound, jnp.uint32)
    return lax.mulhi(word, bound).astype(jnp.int32)


class Births(eqx.Module):
    """Draws the other end of a new tie: first a class of nodes, then one of its members.

    Nodes and classes are padded, so that their numbers do not call for new code.
    """

    classes: Any  # (n,) each node's class
    lottery: Any  # (classes, draws) the class that each of a class's draws leads to
    chances: Any  # (classes, classes) the share of those draws
    members: Any  # (n,) the nodes, sorted by network and class
    cells: Any  # (networks, classes, 2) where each class starts in `members`, and its size
    tickets: Any  # () how many birth tickets a node holds

    def draw(self, i: Array, network: Array, class_word: Array, member_word: Array) -> Array:
        """A node, or i itself if the class has no member in i's network."""
        drawn = at(self.lottery, at(self.classes, i), below(class_word, _DRAWS))
        start, size = at(self.cells, network, drawn, 0), at(self.cells, network, drawn, 1)
        return lax.select(size > 0, at(self.members, start + below(member_word, size)), i)

    def expected_tickets(self, i: Array, j: Array, network: Array) -> Array:
        """How many of i's birth tickets lead to j."""
        drawn = at(self.classes, j)
        chance = at(self.chances, at(self.classes, i), drawn)
        size = at(self.cells, network, drawn, 1)
        return chance * self.tickets.astype(chance.dtype) / size.astype(chance.dtype)


def births_for(
    traits: np.ndarray,
    alike: np.ndarray | None,
    networks: np.ndarray,
    log_odds: Callable[[np.ndarray, np.ndarray], np.ndarray],
    mean_ties: float,
) -> Births:
    """Proposals that follow `log_odds(i, j)`, which depends on the (n, k) `traits` of the nodes.

    `alike` numbers the sets of nodes that it cannot tell apart. `mean_ties` is the number of ties
    at a typical node; if it is 0, `log_odds` decides.
    """
    is_exact = alike is not None and alike.max() < MOST_CLASSES
    classes = alike if alike is not None and is_exact else _classes(traits)
    count = classes.max() + 1
    sizes = np.bincount(classes)
    by_class, firsts = np.argsort(classes, kind="stable"), np.cumsum(sizes) - sizes
    shape = (count, count, 1 if is_exact else min(64, max(2, _PROBES // count**2)))
    rng = np.random.default_rng(0)
    i = by_class[firsts[:, None, None] + rng.integers(sizes[:, None, None], size=shape)]
    j = by_class[firsts[None, :, None] + rng.integers(sizes[None, :, None], size=shape)]
    chance = np.exp(-np.logaddexp(0, -log_odds(i.ravel(), j.ravel()))).reshape(shape).mean(-1)
    # A tenth of the draws ignore the covariates, in case the fit moves far from these odds.
    weights = (chance + chance.T + 1e-300) * sizes
    shares = 0.9 * weights / weights.sum(1, keepdims=True) + 0.1 * sizes / sizes.sum()
    draws = 1 + np.floor(shares * (_DRAWS - count)).astype(int)
    draws[np.arange(count), shares.argmax(1)] += _DRAWS - draws.sum(1)
    lottery = np.repeat(np.tile(np.arange(count, dtype=np.uint8), count), draws.ravel())

    mean_ties = mean_ties or sizes @ chance @ sizes / len(classes) / (networks.max() + 1)
    cell = networks * count + classes
    in_cell = np.bincount(cell, minlength=(networks.max() + 1) * count)
    cells = np.stack([np.cumsum(in_cell) - in_cell, in_cell], axis=-1).reshape(-1, count, 2)
    spare = MOST_CLASSES - count
    return Births(
        padded(classes.astype(np.int32)),
        padded(lottery.reshape(count, _DRAWS), MOST_CLASSES),
        np.pad((draws / _DRAWS).astype(np.float32), (0, spare)),
        padded(np.argsort(cell, kind="stable").astype(np.int32)),
        np.pad(cells.astype(np.int32), [(0, 0), (0, spare), (0, 0)]),
        np.int32(_BIRTHS_FOR_A_TIE * TICKETS * max(mean_ties, 0.25)),
    )


def _classes(traits: np.ndarray) -> np.ndarray:
    """Nodes with equal traits, or else the cells of a k-d tree over their ranks."""
    distinct, classes = np.unique(traits, axis=0, return_inverse=True)
    if len(distinct) <= MOST_CLASSES:
        return classes.ravel()
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in distinct.T])
    cells = [np.arange(len(distinct))]
    while 2 * len(cells) <= MOST_CLASSES:
        halves = []
        for cell in cells:
            widest = np.argmax(np.ptp(ranks[cell], axis=0) / (ranks.max(0) + 1))
            halves += np.array_split(cell[np.argsort(ranks[cell, widest], kind="stable")], 2)
        cells = halves
    leaf = np.empty(len(distinct), int)
    for k, cell in enumerate(cells):
        leaf[cell] = k
    return leaf[classes.ravel()]
