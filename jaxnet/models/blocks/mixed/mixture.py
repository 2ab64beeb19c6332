"""The dyads' laws, given the memberships. A dyad's probability or mean value is π_i' B π_j."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.families import BINARY
from jaxnet.graphs.arguments import require_few_ties
from jaxnet.graphs.blocks import draw_between_groups
from jaxnet.inference.threads import one_blas_thread
from jaxnet.models.blocks.mixed.law import Law
from jaxnet.models.blocks.rates import across, as_levels, chance_of_tie, every_dyad, with_values
from jaxnet.models.blocks.untied import Untied
from jaxnet.network.network import Network

_AT_ONCE = 2**18
_MOST_NODES_SUMMED = 30_000
_SAMPLED_DYADS = 2**21
_FACTORS = 8
_NEARLY_ONE = 1 - 1e-12


class Likelihood(NamedTuple):
    value: float
    error: float = 0.0  # Of Monte Carlo, unless every dyad could be visited.
    spread_information: float = 0.0


class Mixture(NamedTuple):
    memberships: np.ndarray
    block_matrix: np.ndarray
    family: str = BINARY
    spread: float = 0.0  # The logarithm of the family's own parameter.

    def mean(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return _products(self.memberships @ self.block_matrix, self.memberships, i, j)

    def probability(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Of a value other than 0."""
        return self._chance(self.mean(i, j))

    def _chance(self, mean: np.ndarray) -> np.ndarray:
        if self.family == BINARY:
            return mean
        return chance_of_tie(as_levels(mean, self.family), self.family, self.spread)

    def draw(self, net: Network, rng: np.random.Generator) -> Network:
        totals = self.memberships.sum(axis=0)
        expected = totals @ self.block_matrix @ totals / (2 - net.directed)
        if self.family == "normal":
            drawn = draw_between_groups(net, *every_dyad(net), rng)
        elif self.family != BINARY and expected > net.n_dyads:
            drawn = draw_between_groups(net, *every_dyad(net), rng, self.probability)
        else:
            require_few_ties(expected)
            drawn = self._from_points(net, rng)
        return with_values(across(drawn), self.mean, self.family, self.spread, rng)

    def _from_points(self, net: Network, rng: np.random.Generator) -> Network:
        """Poisson points between each two blocks, thinned to each dyad's own rate, −log(1 − p).

        That is at most the mixture of the blocks' rates, since it is convex in p, and for counts
        at most the mean.
        """
        shares, rates = self.memberships, self.block_matrix
        rates = -np.log1p(-rates * _NEARLY_ONE) if self.family == BINARY else rates
        totals = shares.sum(axis=0)
        left = rng.poisson(np.outer(totals, totals) * rates / (2 - net.directed)).ravel()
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
            wanted = -np.log1p(-self._chance(_products(senders, shares, i, j)) * _NEARLY_ONE)
            kept = (i != j) & (rng.random(len(i)) * _products(bounds, shares, i, j) < wanted)
            found.append(np.stack([i[kept], j[kept]], axis=1))
        return net.with_ties(np.concatenate(found))

    def log_likelihood(self, net: Network, rng: np.random.Generator) -> Likelihood:
        shares, senders = self.memberships, self.memberships @ self.block_matrix
        tied, missing = (self.mean(*pairs.T) for pairs in (net.edge_index, net.missing))
        listed, egos, others = np.append(tied, missing), net.egos, ~net.egos
        if self.family == BINARY and net.n_nodes <= _MOST_NODES_SUMMED:
            total = _untied_sum(senders[egos], shares) + _untied_sum(senders[others], shares[egos])
            total -= np.log1p(-(senders * shares).sum(axis=1)[egos]).sum()
            total = total / (2 - net.directed) - np.log1p(-listed).sum()
            return Likelihood(np.log(tied).sum() + total)
        law = Law.on(net, self.family)
        size = _SAMPLED_DYADS // (32 if law.has_exact_series else 1)
        untied = Untied(net, size)
        means = self.mean(*untied.sample(size, rng).T)
        values = np.ones(len(tied)) if net.weights is None else np.asarray(net.weights, float)
        at = partial(runtime.map_rows, _with_slopes, (law, np.float64(self.spread)), size=2**14)
        (own, slopes), (zeros, zero_slopes) = at((tied, values)), at((means, np.zeros(len(means))))
        with jax.enable_x64():
            series = jax.tree.map(float, law.series(self.block_matrix, self.spread))
        total = series.at(listed).sum() - series.over_pairs(senders, shares, others, net.directed)
        rest, weight = zeros + series.at(means), untied.total / max(len(means), 1)
        error = rest.std() * weight * np.sqrt(len(rest)) if weight > 1 else 0.0
        information = slopes @ slopes + weight * zero_slopes @ zero_slopes
        return Likelihood(own.sum() + total + weight * rest.sum(), float(error), information)

    def information(self, net: Network, rng: np.random.Generator) -> np.ndarray:
        """That of each entry of B, given the others and the memberships."""
        untied, total = Untied(net), np.zeros(self.block_matrix.shape)
        sample, law = untied.sample(_SAMPLED_DYADS // 4, rng), Law(self.family)
        for pairs, count, outcome in ((net.edge_index, net.n_edges, 0), (sample, untied.total, 1)):
            mean = self.mean(*pairs.T)
            is_binary = self.family == BINARY
            variance = (outcome - mean) ** 2 if is_binary else law.variance(mean, self.spread)
            weights = count / max(len(pairs), 1) / variance
            for start in range(0, len(pairs), _AT_ONCE // 8):
                part = slice(start, start + _AT_ONCE // 8)
                left, right = self.memberships[pairs[part].T]
                weighted = weights[part, None] * left
                total += (weighted * left).T @ right**2
                if not net.directed:
                    total += (weighted * right).T @ (left * right)
        return total if net.directed else (total + total.T) / (1 + 3 * np.eye(len(total)))


@runtime.compiled
def _with_slopes(law: Law, spread: Any, rows: tuple[Any, Any]) -> Any:
    """Each dyad's log-likelihood, and its slope along the spread."""
    mean, value = rows

    def each(spread: Any) -> Any:
        tied, untied = (law.log_density(mean, spread, own) for own in (value, None))
        return jax.numpy.where(value != 0, tied, untied)

    return jax.jvp(each, (spread,), (jax.numpy.ones_like(spread),))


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
