"""Tie probabilities, given the memberships: p_ij = π_i' B π_j."""

from typing import NamedTuple

import numpy as np

from jaxnet.graphs.arguments import require_few_ties
from jaxnet.inference.threads import one_blas_thread
from jaxnet.models.blocks.rates import across
from jaxnet.models.blocks.untied import Untied
from jaxnet.network.network import Network

_AT_ONCE = 2**18
_MOST_NODES_SUMMED = 30_000
_SAMPLED_DYADS = 2**21
_FACTORS = 8
_NEARLY_ONE = 1 - 1e-12


class Mixture(NamedTuple):
    memberships: np.ndarray
    block_matrix: np.ndarray

    def probability(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return _products(self.memberships @ self.block_matrix, self.memberships, i, j)

    def draw(self, net: Network, rng: np.random.Generator) -> Network:
        """Poisson points between each two blocks, thinned to each dyad's own rate.

        A dyad's rate, −log(1 − p), is convex in p, and so at most the mixture of the blocks' rates.
        """
        shares, orders = self.memberships, 2 - net.directed
        totals, rates = shares.sum(axis=0), -np.log1p(-self.block_matrix * _NEARLY_ONE)
        require_few_ties(totals @ self.block_matrix @ totals / orders)
        left = rng.poisson(np.outer(totals, totals) * rates / orders).ravel()
        ladder = np.cumsum(shares.T)
        tops, bounds = ladder[net.n_nodes - 1 :: net.n_nodes], shares @ rates
        senders, found = shares @ self.block_matrix, [np.zeros((0, 2), int)]
        while left.any():
            taken = np.diff(np.minimum(np.cumsum(left), 4 * _AT_ONCE), prepend=0)
            left -= taken
            i, j = (
                np.searchsorted(ladder, tops[k] - totals[k] * rng.random(len(k))) % net.n_nodes
                for k in np.divmod(np.repeat(np.arange(len(left)), taken), len(totals))
            )
            wanted = -np.log1p(-_products(senders, shares, i, j) * _NEARLY_ONE)
            kept = (i != j) & (rng.random(len(i)) * _products(bounds, shares, i, j) < wanted)
            found.append(np.stack([i[kept], j[kept]], axis=1))
        return across(net.with_ties(np.concatenate(found)))

    def log_likelihood(self, net: Network, rng: np.random.Generator) -> tuple[float, float]:
        """With its Monte Carlo error, which is 0 if every dyad could be visited."""
        shares, senders = self.memberships, self.memberships @ self.block_matrix
        tied, missing = (self.probability(*pairs.T) for pairs in (net.edge_index, net.missing))
        listed, orders = np.append(tied, missing), 2 - net.directed
        egos, others = net.egos, ~net.egos
        if net.n_nodes <= _MOST_NODES_SUMMED:
            total = _untied_sum(senders[egos], shares) + _untied_sum(senders[others], shares[egos])
            total -= np.log1p(-(senders * shares).sum(axis=1)[egos]).sum()
            return np.log(tied).sum() + total / orders - np.log1p(-listed).sum(), 0.0
        expected = senders[egos].sum(axis=0) @ shares.sum(axis=0)
        expected += senders[others].sum(axis=0) @ shares[egos].sum(axis=0)
        expected = (expected - (senders * shares)[egos].sum()) / orders - listed.sum()
        untied = Untied(net)
        p = self.probability(*untied.sample(_SAMPLED_DYADS, rng).T)
        remainder = untied.total * (np.log1p(-p) + p)
        error = remainder.std() / np.sqrt(len(p))
        return np.log(tied).sum() - expected + remainder.mean(), float(error)

    def information(self, net: Network, rng: np.random.Generator) -> np.ndarray:
        """The observed information of each entry of B, given the others and the memberships."""
        untied, total = Untied(net), np.zeros(self.block_matrix.shape)
        sample = untied.sample(_SAMPLED_DYADS // 4, rng)
        for pairs, count, outcome in ((net.edge_index, net.n_edges, 0), (sample, untied.total, 1)):
            weights = count / max(len(pairs), 1) / (outcome - self.probability(*pairs.T)) ** 2
            for start in range(0, len(pairs), _AT_ONCE // 8):
                part = slice(start, start + _AT_ONCE // 8)
                left, right = self.memberships[pairs[part].T]
                weighted = weights[part, None] * left
                total += (weighted * left).T @ right**2
                if not net.directed:
                    total += (weighted * right).T @ (left * right)
        return total if net.directed else (total + total.T) / (1 + 3 * np.eye(len(total)))


def _products(left: np.ndarray, right: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    step = _AT_ONCE // left.shape[1]
    parts = (slice(start, start + step) for start in range(0, len(i), step))
    return np.concatenate([[], *(np.einsum("dk,dk->d", left[i[d]], right[j[d]]) for d in parts)])


def _untied_sum(senders: np.ndarray, receivers: np.ndarray) -> float:
    """Σ log(1 − p), with one logarithm for the product of each few factors."""
    columns = receivers.T.copy()
    strips = (senders[start : start + _FACTORS] for start in range(0, len(senders), _FACTORS))
    with one_blas_thread():
        return sum(np.log((1 - strip @ columns).prod(axis=0)).sum() for strip in strips)
