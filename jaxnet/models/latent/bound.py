"""The functional core of a latent space model."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import likelihood, runtime
from jaxnet.dyads.observed import Observed
from jaxnet.errors import ModelError, some
from jaxnet.models.latent.dyads import LatentDyads, dyads_at
from jaxnet.models.latent.parameters import Values
from jaxnet.models.latent.setup import Setup
from jaxnet.models.latent.starts import first_values
from jaxnet.models.latent.tiles import product
from jaxnet.results.arguments import in_order
from jaxnet.results.bound import BoundDyads

Params = dict[str, Any]


def finite(values: Any, what: str) -> np.ndarray:
    try:
        numbers = np.asarray(values, float)
    except TypeError, ValueError:
        raise ModelError(f"{what} must be numbers.") from None
    if not np.isfinite(numbers).all():
        raise ModelError(f"{what} must be finite.")
    return numbers


def _require_shapes(params: Any, shapes: dict[str, tuple[int, ...]]) -> None:
    if not isinstance(params, dict) or {k: np.shape(v) for k, v in params.items()} != shapes:
        raise ModelError(
            f"params must be a dict of {some(shapes)}, of shapes {some(shapes.values())}, as init "
            "and from_coef give it."
        )


def as_params(setup: Setup, values: Values) -> Params:
    params = {name: values[name] for name in setup.shapes}
    params["coef"] = setup.standardised(values["coef"])
    return {name: jnp.asarray(np.asarray(own, float)) for name, own in params.items()}


def as_values(setup: Setup, params: Params) -> Values:
    _require_shapes(params, setup.shapes)
    values = {name: finite(own, f"params[{name!r}]") for name, own in params.items()}
    return values | {"coef": setup.to_coef @ values["coef"]}


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class BoundLatent(BoundDyads):
    """A latent space model on one network: a pytree whose methods are pure functions.

    `params` is a dict of standardised coefficients under "coef", "positions", and each kind of
    effect under its name. The likelihood is conditional on them all, and has no prior in it.
    For counts, `log_prob` is of one above 0.
    """

    directed: bool = field(metadata={"static": True})

    @classmethod
    def on(cls, setup: Setup) -> BoundLatent:
        net, logit = setup.net, setup.logit()
        coef, positions = first_values(setup, setup.dim, 3, np.random.default_rng(0))
        start = {name: np.zeros(shape) for name, shape in setup.shapes.items()}
        start |= {"coef": coef, "positions": positions}
        model = dyads_at(logit, net.directed, start, np)[0]
        graph = likelihood.Graph.of(Observed(net, setup.is_valued), model)
        matrices = setup.to_coef, np.linalg.inv(setup.to_coef)
        return cls(logit, graph, start, *matrices, tuple(setup.names), net.directed)

    def __repr__(self) -> str:
        n = len(self.start["positions"])
        return f"<Latent space model on {n:,} nodes: {some(self.names, 12)}>"

    def init(self, key: jax.Array) -> Params:
        """A layout from path lengths, with a little noise."""
        keys = dict(zip(sorted(self.start), jax.random.split(key, len(self.start)), strict=True))
        return {k: 0.05 * jax.random.normal(keys[k], v.shape) + v for k, v in self.start.items()}

    def from_coef(self, coef: Any, **nodes: Any) -> Params:
        """From coefficients on the user's scale, by name or in the order of `names`.

        `positions=`, `sender=` and so on are in the node table's order. By default the positions
        are a layout from path lengths, and the effects are 0.
        """
        coef = in_order(coef, list(self.names))
        if not any(isinstance(value, jax.Array) for value in jax.tree.leaves(coef)):
            coef = finite(coef, "The coefficients")
        params = {name: jnp.asarray(own, float) for name, own in (self.start | nodes).items()}
        params["coef"] = product(self.backward, jnp.asarray(coef))
        return self._checked(params)

    def to_coef(self, params: Params) -> jax.Array:
        """The coefficients on the user's scale, in the order of `names`."""
        return product(self.forward, self._checked(params)["coef"])

    def _checked(self, params: Params) -> Params:
        _require_shapes(params, {name: own.shape for name, own in self.start.items()})
        return params

    def _at(self, params: Params) -> tuple[LatentDyads, jax.Array]:
        arrays = {name: jnp.asarray(own) for name, own in self._checked(params).items()}
        dtype = jnp.result_type(*arrays.values(), float)
        arrays = {name: own.astype(dtype) for name, own in arrays.items()}
        return dyads_at(runtime.cast(self.model, dtype), self.directed, arrays, jnp)
