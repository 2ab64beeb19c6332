"""The priors, which by default are latentnet's and go by its names."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.errors import ModelError, alternatives
from jaxnet.inference.priors import Normal, Penalty
from jaxnet.models.latent.parameters import Theta
from jaxnet.models.latent.setup import Setup
from jaxnet.models.latent.tiles import product
from jaxnet.terms.kernels import Array


class Prior(NamedTuple):
    """Variances are scaled inverse chi-squared: the clusters' first, and then the effects'."""

    coef: Penalty
    scales: Array
    freedoms: Array
    centre_variance: Array
    concentration: Array
    present: Array  # 1 for a node, 0 for padding

    def of_hyperparameters(self, theta: Theta, jacobian: Array = 1) -> Array:
        """The log density of all but the nodes' own values, up to a constant.

        It is over the logarithms that `theta` holds or, with `jacobian` 0, the values themselves.
        """
        logs = jnp.concatenate([theta.log_variances, theta.log_effect_variances])
        half = self.freedoms / 2
        total = -jnp.sum((half + 1 - jacobian) * logs + half * self.scales * jnp.exp(-logs))
        total -= jnp.sum((product(self.coef.root, theta.coef) - self.coef.target) ** 2) / 2
        if len(theta.centres):
            total -= jnp.sum(theta.centres**2) / (2 * self.centre_variance)
            # Normalised gamma variables are Dirichlet.
            shape = self.concentration - 1 + jacobian
            total += jnp.sum(shape * theta.log_weights - jnp.exp(theta.log_weights))
        return total

    def of_nodes(self, theta: Theta) -> Array:
        """Each node's log density, for its position and effects."""
        variances = theta.log_effect_variances
        effects = _log_normal(theta.effects**2, variances, 1).sum(axis=1)
        return self.present * (position_density(theta, theta.positions) + effects)


def _log_normal(square: Array, log_variance: Array, dim: int) -> Array:
    return -(square * jnp.exp(-log_variance) + dim * (log_variance + math.log(2 * math.pi))) / 2


def cluster_densities(theta: Theta, positions: Array) -> Array:
    """(nodes, clusters): the log density of being in each cluster and at each position."""
    dim = positions.shape[1]
    square = sum((positions[:, k, None] - theta.centres[:, k]) ** 2 for k in range(dim))
    return jax.nn.log_softmax(theta.log_weights) + _log_normal(square, theta.log_variances, dim)


def position_density(theta: Theta, positions: Array) -> Array:
    if len(theta.centres):
        return jax.nn.logsumexp(cluster_densities(theta, positions), axis=1)
    return _log_normal((positions**2).sum(axis=1), theta.log_variances[0], positions.shape[1])


def default_settings(setup: Setup, clusters: int) -> dict[str, float]:
    """Of the nodes' law, on the user's scale."""
    n, groups = setup.net.n_nodes, max(clusters, 1)

    def width(nodes: float) -> float:
        """More nodes need more room, unless distance is measured against the values' own sd."""
        return 8 * setup.length**2 if setup.is_normal else nodes ** (2 / setup.dim)

    values = {"Z.var": width(n / groups) / 8, "Z.var.df": math.sqrt(n / groups)}
    if clusters:
        values |= {"Z.mean.var": width(n) / 4, "Z.pK": math.sqrt(n / groups)}
    for kind in setup.effects:
        values |= {f"{kind}.var": setup.unit**2, f"{kind}.var.df": 3.0}
    return values


def settings(prior: Any, setup: Setup) -> tuple[dict[str, Normal], dict[str, float]]:
    """`prior=` as its normal priors by coefficient, and every other setting or its default."""
    names, values = setup.names, default_settings(setup, setup.clusters)
    given: Any = dict.fromkeys(names, prior) if isinstance(prior, Normal) else prior or {}
    if not isinstance(given, Mapping):
        raise ModelError(
            "prior= takes jn.Normal(mean, sd), or a dict such as "
            "{'intercept': jn.Normal(0, 5), 'Z.var': 4}."
        )
    for name, value in given.items():
        if name not in names and name not in values:
            advice = alternatives(name, [*values, *names])
            raise ModelError(f"The prior names {name!r}, which this model lacks. {advice}")
        if name in names and not isinstance(value, Normal):
            raise ModelError(f"The prior of {name!r} is a jn.Normal(mean, sd), not {value!r}.")
        low, high = (limit * _unit_of(name, setup) for limit in (1e-6, 1e9))
        if name in values and not (isinstance(value, Real) and low <= float(value) <= high):
            raise ModelError(
                f"The prior's {name!r} is a number from {low:.3g} to {high:.3g}, not {value!r}."
            )
    normals = {name: value for name, value in given.items() if name in names}
    return normals, values | {name: float(given[name]) for name in values if name in given}


def _unit_of(setting: str, setup: Setup) -> float:
    if not setting.endswith(".var"):
        return 1.0
    return (setup.length if setting.startswith("Z.") else setup.unit) ** 2


def default_normals(setup: Setup, mean_squares: np.ndarray) -> dict[str, Normal]:
    """Each term has a prior standard deviation of about 3 units of the linear predictor.

    Values may be of any size, so their intercept is expected near that of a typical one.
    """
    centres = np.zeros(len(mean_squares))
    if setup.is_normal:
        centres[0] = setup.mean_and_sd[0]
    elif setup.is_valued:
        centres[0] = np.log(setup.values[setup.values > 0]).mean()
    normals = [*map(Normal, centres, 3 * setup.unit / np.sqrt(mean_squares), strict=True)]
    normals += [Normal(math.log(setup.unit), 3) for _ in setup.spread_names]
    return dict(zip(setup.names, normals, strict=True))


def build_prior(
    setup: Setup, coef: Penalty, settings: dict[str, float], clusters: int, present: Array
) -> Prior:
    values = {name: value / _unit_of(name, setup) for name, value in settings.items()}
    variances = ["Z.var"] * max(clusters, 1) + [f"{kind}.var" for kind in setup.effects]
    return Prior(
        coef,
        np.array([values[name] for name in variances]),
        np.array([values[f"{name}.df"] for name in variances]),
        np.array(values.get("Z.mean.var", 1.0)),
        np.array(values.get("Z.pK", 1.0)),
        present,
    )
