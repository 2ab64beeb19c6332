"""Sums over dyads whose first predictor has normal effects of the two nodes."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import devices, runtime
from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.derivatives import add
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.numerics import bernoulli
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.pairs import Pairs
from jaxnet.dyads.sample import Sample
from jaxnet.errors import ModelError
from jaxnet.io.journal import remembered
from jaxnet.network.padding import bucket, padded
from jaxnet.progress import report
from jaxnet.terms.design import Design
from jaxnet.terms.kernels import Array, Covariate

# Whether each kind of effect counts at the sender, and at the receiver.
KINDS = {"sociality": (True, True), "sender": (True, False), "receiver": (False, True)}
MOST_PAIRS = 50_000_000

_FEWEST_DRAWS = 2**17
_REPLICATES = 8
_ANCHOR_SAMPLES = 12
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


class Effects(NamedTuple):
    """Each array has a row for each kind of effect, and a column for each node."""

    mean: Array
    variance: Array


def kernel_of(kind: str, values: np.ndarray) -> Covariate:
    return Covariate(padded(values), *KINDS[kind])


class EffectSums:
    """The expected log-likelihood, on all ties and about `draws` other pairs, or on all pairs.

    The pairs are stored, and drawn where ties are likely `at` some theta and effects.
    """

    def __init__(
        self,
        lists: Lists,
        observed: Observed,
        kinds: Sequence[str],
        at: tuple[np.ndarray, Effects],
        draws: float,
        seed: Sequence[int],
    ) -> None:
        self.model, self.kinds, self.seed = jax.device_get(lists.model), kinds, seed
        self.roles = _roles(kinds)
        self.ends = self.roles.sum(axis=1)
        envelope = Envelope(*self._with_means(*at), observed.members, certain=False)
        draws = max(draws, _FEWEST_DRAWS)
        egos = int(observed.has_egos.sum())
        pairs = egos * (2 * observed.n - egos - 1) // 2
        if is_exact := pairs <= 3 * draws:
            if pairs > MOST_PAIRS:
                raise ModelError(
                    f"With effects=, method='exact' takes up to {MOST_PAIRS:,} pairs of nodes, and "
                    f"there are {pairs:,}. Use the default method."
                )
            parts = [observed.untied()]
        else:
            size = int(draws / _REPLICATES)
            self._sample = Sample(envelope, observed, size, _REPLICATES, seed, observed.tied.size)
            parts = _replicates(self._sample)
        self.draws = 0 if is_exact else sum(part.size for part in parts)
        # A block returns a value for each node, so it must be about as long.
        self.size = max(min(lists.size, bucket(parts[0].size // 4)), bucket(observed.n))
        self.parts = [observed.tied, *parts]
        self._origin: tuple[Array, Effects] | None = None
        self._missed: list[Any] = []

    def anchor(self, theta: Array, effects: Effects) -> None:
        """Use the stored pairs only for the change from here, where far more give the slope.

        A node has few of them, and their noise would pass for variation between the nodes.
        The point must not have been fitted to these same pairs.
        """

        def further(number: int) -> list[Any]:
            report("Summing over more dyads", number / _ANCHOR_SAMPLES)
            sample = copy(self._sample)
            sample.seed = [*self.seed, number + 1]
            return [reduce(add, self._each([p], theta, effects)) for p in _replicates(sample)]

        def summed() -> list[Any]:
            return reduce(add, map(further, range(_ANCHOR_SAMPLES)))

        own = self.replicates(theta, effects)
        more = remembered(("anchor", self.seed, self.draws, theta, effects), summed, own)
        more = _without_gain_from_noise(jax.tree.map(lambda x: x / _ANCHOR_SAMPLES, more), effects)
        self._missed = jax.tree.map(np.subtract, more, own)
        self._origin = theta, effects

    def _correction(self, missed: Any, theta: Array, effects: Effects) -> Any:
        """A value and gradient at the anchor, carried in a straight line."""
        value, slopes = missed
        gains = jax.tree.map(
            lambda slope, to, origin: np.sum(slope * (np.asarray(to) - origin)),
            slopes,
            (theta, effects),
            self._origin,
        )
        return value + sum(jax.tree.leaves(gains)), slopes

    def total(self, theta: Array, effects: Effects) -> tuple[float, Any]:
        """The value, and its gradient by `theta` and `effects`."""

        def summed() -> Any:
            return reduce(add, self._each(self.parts, theta, effects))

        key = "effects", self.seed, self.draws, theta, effects
        total = remembered(key, summed, (0, (0, effects)))
        if self._missed:
            total = add(total, self._correction(reduce(add, self._missed), theta, effects))
        return total

    def replicates(self, theta: Array, effects: Effects) -> list[Any]:
        """What each independent part of the sample adds to `total`."""
        parts = self.parts[1:] if self.draws else []
        own = [reduce(add, self._each([part], theta, effects)) for part in parts]
        if self._missed:
            own = add(own, [self._correction(missed, theta, effects) for missed in self._missed])
        return own

    def hessian(self, theta: np.ndarray, effects: Effects) -> np.ndarray:
        """By `theta`, roughly: minus the outer products of the scores of some pairs."""
        model, extended = self._with_means(theta, effects)
        rng, some = np.random.default_rng(0), []
        for part in self.parts:
            share = min(2**14 / max(part.size, 1), 1)
            kept = part.take(rng.random(part.size) < share)
            some.append(kept._replace(weight=kept.weight / share))
        squares = Lists(model, 10**6).moments(extended, Pairs.joined(some)).squares
        own = np.delete(np.arange(len(extended)), self._width + np.arange(len(self.kinds)))
        return -squares[np.ix_(own, own)]

    @property
    def _width(self) -> int:
        return self.model.designs[0].width

    def _with_means(self, theta: np.ndarray, effects: Effects) -> tuple[DyadModel, np.ndarray]:
        """The model with the effects' means as covariates, and its theta."""
        first, *others = self.model.designs
        kernels = tuple(map(kernel_of, self.kinds, effects.mean, strict=True))
        first = Design(first.kernels + kernels, first.widths + (1,) * len(kernels))
        model = replace(self.model, designs=(first, *others))
        return model, np.insert(theta, self._width, np.ones(len(kernels)))

    def _each(self, parts: list[Pairs], theta: Array, effects: Effects) -> Iterator[Any]:
        fixed = runtime.cast((self.model, self.roles, theta, effects), np.float64)
        chunks = [chunk for part in parts for chunk in part.chunks(self.size)]
        results = devices.mapped(_block, fixed, lambda chunk: [chunk.padded(self.size)], chunks)
        return (result for (result,) in results)


def _without_gain_from_noise(replicates: list[Any], effects: Effects) -> list[Any]:
    """An effect that follows a slope's noise gains half the noise's variance times its own.

    Left in, that gain would inflate the effects' spread, by more standard errors the more nodes.
    """
    cost = np.var([slopes.mean for _, (_, slopes) in replicates], axis=0, ddof=1) / 2
    correction = -np.sum(cost * effects.variance), (0, Effects(0, -cost))
    return [add(own, correction) for own in replicates]


def _replicates(sample: Sample) -> list[Pairs]:
    return [pairs.take(pairs.weight > 0) for pairs in sample.untied(0, int(sample.ends[-1]))]


def mean_probabilities(
    model: DyadModel, theta: np.ndarray, kinds: Sequence[str], effects: Effects, ends: Any
) -> np.ndarray:
    """p(i → j) for the rows `ends`, averaged over the effects."""
    with jax.enable_x64():
        fixed = runtime.cast((model, _roles(kinds), theta, effects), np.float64)
    return runtime.map_rows(_mean_probabilities, fixed, ends, runtime.sizes().rows)


def _roles(kinds: Sequence[str]) -> np.ndarray:
    return np.array([KINDS[kind] for kind in kinds], float)


def _log_probs(
    model: DyadModel, roles: Array, theta: Array, effects: Effects, i: Array, j: Array
) -> Array:
    """A row for each point of the quadrature."""
    mean, variance = ((roles[:, 0] @ own)[i] + (roles[:, 1] @ own)[j] for own in effects)
    first, *others = model.predictors(theta, i, j)
    first = first + mean + _NODES[:, None] * jnp.sqrt(variance)
    return model.link([first, *others], model.split(theta)[1], i, j)


@runtime.compiled
def _mean_probabilities(
    model: DyadModel, roles: Array, theta: Array, effects: Effects, ends: Any
) -> Array:
    return _WEIGHTS @ jnp.exp(_log_probs(model, roles, theta, effects, *ends)) / _WEIGHTS.sum()


@runtime.compiled
def _block(model: DyadModel, roles: Array, theta: Array, effects: Effects, pairs: Pairs) -> Any:
    def expected(theta: Array, effects: Effects) -> Array:
        total: Array = 0
        for i, j, ties, trials in model.directions(pairs.i, pairs.j, pairs.ties):
            each = bernoulli(_log_probs(model, roles, theta, effects, i, j), ties, trials)
            total += jnp.sum(_WEIGHTS[:, None] * pairs.weight * each)
        return total / _WEIGHTS.sum()

    return jax.value_and_grad(expected, (0, 1))(theta, effects)
