"""Draw dyads that have no tie."""

import numpy as np

from jaxnet.graphs.keys import among
from jaxnet.network.network import Network


class Untied:
    """The observed dyads that have no tie. They are listed if they are about `few`, or fewer."""

    def __init__(self, net: Network, few: int = 2**16) -> None:
        self.net, self.egos = net, net.egos
        self.partners = np.arange(net.n_nodes)
        if net.is_second is not None and net.is_ego is None:
            # Each dyad has just one node of the smaller mode.
            self.egos = net.is_second == (net.is_second.mean() < 0.5)
            self.partners = np.flatnonzero(~self.egos)
        self.total = net.n_dyads - net.n_unobserved - net.n_edges
        self._taken = np.sort(np.concatenate([net.edge_index, net.missing]) @ [net.n_nodes, 1])
        self._listed = None
        # Drawing at random would seldom hit a dyad in a nearly complete network.
        if net.n_dyads - (net.n_unobserved - len(net.missing)) <= 4 * len(self._taken) + few:
            egos = np.flatnonzero(self.egos)
            i, j = np.repeat(egos, len(self.partners)), np.tile(self.partners, len(egos))
            self._listed = self._among(i, j, np.tile([[False], [True]], len(i)))

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """`size` of them at random, or all if they are listed and there are no more."""
        if self._listed is not None:
            return self._listed[rng.choice(self.total, min(size, self.total), replace=False)]
        found, egos = np.zeros((0, 2), int), np.flatnonzero(self.egos)
        while len(found) < size:
            ego, other = rng.choice(egos, size), rng.choice(self.partners, size)
            found = np.concatenate([found, self._among(ego, other, rng.random(size) < 0.5)])
        return rng.permutation(found)[:size]

    def _among(self, ego: np.ndarray, other: np.ndarray, flips: np.ndarray) -> np.ndarray:
        """Each dyad comes from just one ego, other node and flip."""
        ego, other, flips = (v.ravel() for v in np.broadcast_arrays(ego, other, flips))
        i, j = np.where(flips, (other, ego), (ego, other))
        kept = ((i != j) if self.net.directed else (i < j)) & ~(flips & self.egos[other])
        kept &= self.net.crosses(np.stack([i, j], axis=1))
        keys = np.sort((i * self.net.n_nodes + j)[kept])
        return np.stack(np.divmod(keys[~among(keys, self._taken)], self.net.n_nodes), axis=1)
