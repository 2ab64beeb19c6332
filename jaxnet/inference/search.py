"""The first stage of a fit: an optax optimiser, on a small list of pairs."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
lazy import optax

from jaxnet.dyads import runtime
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.pairs import Pairs
from jaxnet.errors import ModelError
from jaxnet.inference.priors import Penalty
from jaxnet.network.padding import bucket
from jaxnet.terms.kernels import Array

_DEFAULT_STEPS = 20
_USER_STEPS = 500


@cache
def _default_optimizer() -> Any:
    backtracking = optax.scale_by_backtracking_linesearch(
        20, decrease_factor=0.3, increase_factor=4
    )
    return optax.lbfgs(linesearch=backtracking)


def descend(
    lists: Lists, pairs: Pairs, penalty: Penalty, starts: np.ndarray, optimizer: Any
) -> list[np.ndarray]:
    """The best point that `optimizer` reaches from each start."""
    steps = _DEFAULT_STEPS if optimizer is None else _USER_STEPS
    optimizer = _default_optimizer() if optimizer is None else optimizer
    if not isinstance(optimizer, optax.GradientTransformation):
        raise ModelError(
            f"optimizer= takes one of optax's, such as optax.adam(0.1), not {optimizer!r}."
        )
    # Per tie, the loss has a gradient of about 1, which is what learning rates assume.
    ties = max(float(pairs.weight @ pairs.is_tied), 1)
    pairs = pairs.padded(bucket(pairs.size, lists.size if runtime.on_cpu() else 2**15))

    def run(start: np.ndarray) -> np.ndarray:
        return np.asarray(_descend(lists.model, pairs, penalty, ties, start, steps, optimizer))

    return [run(start) for start in starts]


def _steps(
    model: DyadModel,
    pairs: Pairs,
    penalty: Penalty,
    ties: float,
    start: Array,
    steps: int,
    optimizer: Any,
) -> Array:
    @jax.jit  # Traced once for the gradient and the line search.
    def loss(theta: Array) -> Array:
        each = model.pair_log_likelihood(theta, pairs.i, pairs.j, pairs.ties)
        return (penalty.value(theta) - jnp.sum(pairs.weight * each)) / ties

    transform = optax.with_extra_args_support(optimizer)

    def step(_: int, carry: Any) -> Any:
        theta, state, best, least = carry
        value, grad = jax.value_and_grad(loss)(theta)
        updates, state = transform.update(grad, state, theta, value=value, grad=grad, value_fn=loss)
        best, least = jnp.where(value < least, theta, best), jnp.fmin(value, least)
        return optax.apply_updates(theta, updates), state, best, least

    return jax.lax.fori_loop(0, steps, step, (start, transform.init(start), start, jnp.inf))[2]


_descend = runtime.compiled(_steps, "optimizer")
