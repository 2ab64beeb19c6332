"""Stochastic variational inference on sampled dyads.

The two roles of each dyad are summed out, which leaves p_ij = π_i' B π_j. Each node's shares
are approximated by a law of their own. B and α are estimated by their modes.
Each step follows the gradient of the evidence lower bound at one draw of the memberships and one
batch of dyads.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxnet.dyads import runtime
from jaxnet.dyads.families import BINARY
from jaxnet.errors import ConvergenceError
from jaxnet.io.journal import remembered
from jaxnet.models.blocks.bound import Params, block_logits, block_means
from jaxnet.models.blocks.mixed.dyads import Rows, in_batches
from jaxnet.models.blocks.mixed.law import Law
from jaxnet.models.blocks.mixed.shares import around, drawn
from jaxnet.models.blocks.rates import as_means
from jaxnet.models.blocks.untied import Untied
from jaxnet.network.network import Network
from jaxnet.network.padding import bucket, padded
from jaxnet.progress import report

_STEPS_A_ROUND = 100
# With a shorter memory, Adam would discount the rare large gradients, and let α drift down.
_ADAM = optax.adam(0.1, b2=0.999)
_LEAST_STAGES, _MOST_STAGES, _MOST_ROUNDS_A_STAGE = 3, 12, 50
# A stage's steps are this share of the last one's. One that gains less than this a node is final.
_SHRINK, _LEAST_STAGE_GAIN = 0.35, 0.3
# A longer step in a law's tail can fling a node to where its gradient vanishes.
_LONGEST_STEPS = {"knot": 0.05, "log_stretch": 0.05}
# In the first stage, the ties are discounted until they say no more than this about a node's share.
_MOST_INFORMATION = 3000.0
_LEAST_BATCH = 2**14
_BATCHES = 6  # Few enough for Adam's momentum to span all the ties.
# Over two rounds: the bound's gain for each node, and the typical change in log α.
_LEAST_GAIN, _LEAST_CHANGE = 4e-3, 0.01
# Added to α in that change, since under pure memberships log α would sink for ever.
_SMALL_ALPHA = 0.2
_SPARSE = 0.4
_NOISE_STRIDE = 4096


class Data(NamedTuple):
    tied: Rows
    missing: Rows
    untied: Rows
    law: Law
    outside: Any  # 1 for each node that is no ego, or None.
    allowed: Any = None  # Whether each block is of each node's mode. Padding has no blocks.
    heat: Any = 1.0  # The weight of the log-likelihood in what is climbed.


class Summary(NamedTuple):
    """The means over a round of steps."""

    bound: float
    blocks: np.ndarray
    alpha: np.ndarray
    spread: float

    def reordered(self, order: np.ndarray) -> Summary:
        return self._replace(blocks=self.blocks[np.ix_(order, order)], alpha=self.alpha[order])


class Posterior(NamedTuple):
    memberships: np.ndarray  # The posterior means.
    last: Summary
    drift: Summary  # The range over the last three rounds.
    converged: bool


def log_likelihood(shares: Any, blocks: Any, spread: Any, data: Data, directed: bool) -> Any:
    """Unbiased, if `data` has one batch of each kind."""
    senders, series = shares @ blocks, data.law.series(blocks, spread)
    total = -series.over_pairs(senders, shares, data.outside, directed)
    i, j = (jnp.concatenate([rows[k] for rows in data[:3]]).astype(np.uint32) for k in range(2))
    left, right = (
        jnp.asarray(own).at[end].get(mode="promise_in_bounds")
        for own, end in ((senders, i), (shares, j))
    )
    ends = np.cumsum([len(rows.i) for rows in data[:2]])
    tied, missing, untied = jnp.split((left * right).sum(axis=1), ends)
    density = partial(data.law.log_density, spread=spread)
    total += data.tied.weight @ (density(tied, value=data.tied.value) + series.at(tied))
    total += data.missing.weight @ series.at(missing)
    return total + data.untied.weight @ (density(untied, value=None) + series.at(untied))


def _in_own_units(params: Params, law: Law, directed: bool, xp: Any) -> tuple[Any, Any]:
    """The blocks' levels and the spread. Normal ones are kept on the scale of the values."""
    levels, spread = block_logits(params, directed), params["spread"]
    if law.family == "normal":
        return levels * law.unit, spread + xp.log(law.unit)
    return levels, spread


def _lower_bound(params: Params, data: Data, noise: jax.Array, directed: bool) -> Any:
    """At one draw of the shares: what is climbed, and then the bound and that draw."""
    log_alpha, allowed = params["log_alpha"], data.allowed
    alpha, (levels, spread) = jnp.exp(log_alpha), _in_own_units(params, data.law, directed, jnp)
    log_shares, entropy = drawn(params, noise, allowed)
    same_mode = allowed[0][:, None] == allowed[0]
    is_open = ~same_mode | same_mode.all()
    members, totals = allowed.sum(axis=0, dtype=noise.dtype), (same_mode * alpha).sum(axis=1)
    normaliser = members @ (jax.lax.lgamma(alpha) - jax.lax.lgamma(totals) / same_mode.sum(axis=1))
    divergence = normaliser - log_shares.sum(axis=0, where=allowed) @ alpha - entropy
    # A weak prior keeps α finite where the ties say nothing about it.
    prior = data.law.log_prior(levels, spread, is_open) + (log_alpha - alpha).sum()
    shares, blocks = jnp.exp(log_shares) * allowed, block_means(levels, data.law.family) * is_open
    fit, rest = log_likelihood(shares, blocks, spread, data, directed), prior - divergence
    return data.heat * fit + rest, (fit + rest, shares)


def _steps(
    carry: Any, data: Data, noise: jax.Array, scale: float, directed: bool, optimizer: Any
) -> Any:
    """The new carry, the round's mean shares and coefficients, and the bound at each step."""
    size = data.allowed.size
    stride = (len(noise) - size) // (_STEPS_A_ROUND // 2)

    def step(carry: Any, number: jax.Array) -> Any:
        (params, state, count), mean = carry
        tied, missing, untied = jax.tree.map(lambda rows: rows[count % len(rows)], data[:3])
        batch = Data(tied, missing, untied, *data[3:])
        # Opposite pairs of windows on the noise, since drawing afresh would double a step's time.
        own = jax.lax.dynamic_slice(noise, (number // 2 * stride,), (size,))
        own = own.reshape(params["mean"].shape) * (1 - 2 * (number % 2)).astype(own.dtype)
        slope, (bound, shares) = jax.grad(_lower_bound, has_aux=True)(params, batch, own, directed)
        updates, state = optimizer.update(jax.tree.map(jnp.negative, slope), state, params)
        updates |= {name: updates[name].clip(-most, most) for name, most in _LONGEST_STEPS.items()}
        params = jax.tree.map(lambda value, update: value + scale * update, params, updates)
        latest = _kept(params, shares)
        mean = jax.tree.map(lambda old, new: old + (new - old) / (number + 1), mean, latest)
        return ((params, state, count + 1), mean), bound

    mean = _kept(carry[0], jnp.zeros_like(carry[0]["mean"]))
    return jax.lax.scan(step, (carry, mean), jnp.arange(_STEPS_A_ROUND))


def _kept(params: Params, shares: Any) -> Params:
    return {"shares": shares} | {name: params[name] for name in ("blocks", "log_alpha", "spread")}


_round = runtime.compiled(_steps, "directed", "optimizer", long_loops=True)


def approximate(
    net: Network,
    law: Law,
    shares: np.ndarray,
    blocks: np.ndarray,
    seed: int,
    optimizer: Any,
    dtype: Any,
) -> Posterior:
    """From rough memberships and block levels. The step shrinks when the rounds stop gaining."""
    (n, count), rng = shares.shape, np.random.default_rng(seed)
    rows = bucket(n, 128, 2)
    allowed = padded((shares > 0) | (net.is_second is None), rows)
    size, untied = bucket(net.n_edges // _BATCHES + 1, _LEAST_BATCH, 2), Untied(net)
    order = rng.permutation(net.n_edges)
    values = None if law.family == BINARY else np.asarray(net.weights, dtype)[order]
    tied = jax.device_put(in_batches(net.edge_index[order], net.n_edges, size, values))
    missing = jax.device_put(in_batches(rng.permutation(net.missing), len(net.missing), size))
    outside = None if net.is_ego is None else padded(~net.is_ego, rows).astype(dtype)
    start = around(padded(shares, rows)) | {
        "blocks": blocks / law.unit if law.family == "normal" else blocks,
        "spread": np.zeros(()),
        "log_alpha": np.log(shares.mean(axis=0, where=shares > 0)),
    }
    params = jax.device_put({name: values.astype(dtype) for name, values in start.items()})
    is_own, optimizer = optimizer is None, _ADAM if optimizer is None else optimizer

    def summary(params: Params, bound: float) -> Summary:
        levels, spread = _in_own_units(params, law, net.directed, np)
        return Summary(bound, as_means(levels, law.family), np.exp(params["log_alpha"]), spread)

    def heat(now: Summary, stage: int) -> float:
        """A law much narrower than the steps would leave its node stuck far from the peak."""
        information = n * law.information(now.blocks, now.spread)
        return float(min(1, _MOST_INFORMATION / _SHRINK ** (2 * stage) / max(information, 1)))

    def levelled(carry: Any, stage: int) -> tuple[Any, Params, list[Summary]]:
        """The carry, the last round's means, and the last three rounds."""
        rounds: list[Summary] = []
        rng, scale = np.random.default_rng([seed, stage + 1]), _SHRINK**stage
        while len(rounds) < _MOST_ROUNDS_A_STAGE and not _level(rounds, n):
            report("Fitting the memberships", stage / max(_LEAST_STAGES, stage + 1))
            now = summary(carry[0], 0)
            length = size // (16 if _is_near_series(law, now) else 2)
            sample = in_batches(untied.sample(_BATCHES * length, rng), untied.total, length)
            data = Data(tied, missing, sample, law, outside, allowed, heat(now, stage))
            stride = count * min(rows, _NOISE_STRIDE // count) + 1
            noise = rng.standard_normal(rows * count + _STEPS_A_ROUND // 2 * stride, dtype)
            (carry, mean), bounds = _round(carry, data, noise, scale, net.directed, optimizer)
            params = {name: np.asarray(values, float) for name, values in mean.items()}
            if not np.isfinite(bound := np.asarray(bounds, float).mean()):
                raise ConvergenceError("The fit diverged. Give optimizer= a smaller learning rate.")
            rounds.append(summary(params, bound))
        return carry, params, rounds[-3:]

    carry = params, optimizer.init(params), np.int32(0)
    like = carry, _kept(params, shares), [Summary(0, blocks, blocks, 0)] * 3
    bounds = [-np.inf]
    for stage in range(_MOST_STAGES):
        run, inputs = partial(levelled, carry, stage), ("shares", law.family, count, seed, stage)
        # A checkpoint could not tell one of the user's optimizers from another.
        carry, params, rounds = remembered(inputs, run, like) if is_own else run()
        gain = rounds[-1].bound - max(bounds)
        bounds.append(rounds[-1].bound)
        is_settled = abs(gain) < _LEAST_STAGE_GAIN * n and heat(rounds[-1], stage) == 1
        if is_settled and stage + 1 >= _LEAST_STAGES:
            break
    drift = Summary(*(np.ptp(values, axis=0) for values in zip(*rounds, strict=True)))
    means = params["shares"][:n]
    return Posterior(
        means / means.sum(axis=1, keepdims=True),
        rounds[-1],
        drift,
        is_settled and _level(rounds, n),
    )


def _is_near_series(law: Law, now: Summary) -> bool:
    """Whether the series leaves so little that an eighth as many untied dyads will do."""
    if law.family == "negative_binomial":
        return bool(now.blocks.max() * np.exp(now.spread) < _SPARSE)
    return bool(now.blocks.max() < _SPARSE) if law.family == BINARY else law.has_exact_series


def _level(rounds: list[Summary], n: int) -> bool:
    if len(rounds) < 3:
        return False
    before, now = rounds[-3], rounds[-1]
    change = np.median(np.abs(np.log((now.alpha + _SMALL_ALPHA) / (before.alpha + _SMALL_ALPHA))))
    return bool(
        now.bound - before.bound < _LEAST_GAIN * n and change < max(_LEAST_CHANGE, 0.25 / n**0.5)
    )
