"""The verbs that work on every model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxnet import progress as progress_module
from jaxnet.api.running import running
from jaxnet.errors import ConvergenceError, DegeneracyError, InputError, ModelError, alternatives
from jaxnet.io.files import FilePath
from jaxnet.network.grouped import Data, GroupedNetwork
from jaxnet.network.network import Network
from jaxnet.results.arguments import checked_count, checked_seed, require_searchable
from jaxnet.results.fit import Fit
from jaxnet.results.model import Model, Options
from jaxnet.results.search import Search
lazy from jaxnet.models.ergm.statistics import formula_statistics


def fit(
    model: Model,
    net: Data | list[Network],
    *,
    seed: int | None = None,
    method: str | None = None,
    prior: Any = None,
    optimizer: Any = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
    checkpoint: FilePath | None = None,
) -> Fit:
    """Fit `model` to `net`: maximum likelihood, or the posterior mode under `prior`.

    Without a `seed`, one is drawn and kept as `fit.seed`. `optimizer` is any of optax's. `device`
    is one JAX device, or "cpu" or "gpu" for all of that kind. `progress` shows by default on a
    terminal. A fit that is stopped resumes from the folder `checkpoint` when it is run again.

    Raises `ConvergenceError`, with the partial fit, rather than return one that did not converge.
    """
    networks: list[Any] = list(net) if isinstance(net, list | tuple) else [net]
    _require(model, networks)
    options = _options(model, seed, method, prior, optimizer, dtype)
    with (
        running([model], networks, options, seed is not None, device, checkpoint) as options,
        progress_module.showing(progress),
    ):
        result = model.estimate(networks, options)
    if not result.converged:
        error = DegeneracyError if result.degenerate else ConvergenceError
        raise error("The fit did not converge. " + "\n".join(result.notes), result)
    if (doubtful := result.status[result.status.isin(["infinite", "not identified"])]).size:
        listed = ", ".join(f"{name!r} is {status}" for name, status in doubtful[:4].items())
        progress_module.log.warning("%s%s. See the summary.", listed, ", ..." * (doubtful.size > 4))
    return result


def search(
    models: Sequence[Model] | Mapping[Any, Model],
    net: Any,
    *,
    seed: int | None = None,
    method: str | None = None,
    prior: Any = None,
    device: Any = None,
    progress: bool | None = None,
    checkpoint: FilePath | None = None,
) -> Search:
    """Fit models of one family to `net`, and rank them by BIC. The options are those of `fit`.

    `models` is a dict, or a list such as `jn.Spatial.grid` gives, which is numbered from 1.
    """
    if not isinstance(models, Mapping):
        given: Any = models if np.iterable(models) else [models]
        models = dict(enumerate(given, 1))
    listed = list(models.values())
    require_searchable(len(listed))
    for model in listed:
        _require(model, [net])
        if type(model) is not type(listed[0]):
            raise ModelError("A search takes models of one family. Fit the others with jn.fit.")
    options = _options(listed[0], seed, method, prior, None, None)
    with (
        running(listed, [net], options, seed is not None, device, checkpoint) as options,
        progress_module.showing(progress),
    ):
        fits = listed[0].estimate_all(listed, net, options)
    if not any(each.converged for each in fits):
        raise ConvergenceError("No fit converged. " + "\n".join(fits[0].notes), fits[0])
    return Search(dict(zip(models, fits, strict=True)))


def simulate(
    model: Model, net: Any, coef: Any, nsim: int = 1, seed: int | None = None
) -> list[Network]:
    """Networks on `net`'s nodes. `coef` is by name, in `fit.coef`'s order, or `bind`'s params."""
    _require(model, [net])
    return list(model.draw(net, coef, checked_count(nsim), checked_seed(seed)))


def statistics(formula: Any, net: Network) -> pd.Series:
    """The network's value of each of a formula's statistics, under R's names."""
    _require_networks([net])
    return formula_statistics(formula, net)


def _options(
    model: Model, seed: Any, method: str | None, prior: Any, optimizer: Any, dtype: Any
) -> Options:
    method = model.methods[0] if method is None else method
    if method not in model.methods:
        raise ModelError(f"Unknown method {method!r}. {alternatives(method, model.methods)}")
    return Options(method, checked_seed(seed), prior, optimizer, _float_type(dtype))


def _require(model: Any, networks: list[Any]) -> None:
    if not isinstance(model, Model):
        raise ModelError(f"The first argument is a model, such as jn.Spatial(...), not {model!r}.")
    if not (model.takes_groups and [type(net) for net in networks] == [GroupedNetwork]):
        _require_networks(networks)


def _require_networks(networks: list[Any]) -> None:
    for net in networks or [None]:
        if isinstance(net, GroupedNetwork):
            raise ModelError(
                "This needs the ties between single nodes, which a GroupedNetwork does not have. "
                "Counts suit Spatial, a DyadicModel and dyad-independent ERGMs, one network at a "
                "time."
            )
        if not isinstance(net, Network):
            raise InputError(
                f"Expected a jn.Network, not {type(net).__name__}. "
                "Make one with jn.read or a from_ method of jn.Network."
            )


def _float_type(dtype: Any) -> np.dtype | None:
    for known in ("float32", "float64"):
        if getattr(dtype, "__name__", str(dtype)) == known:
            return np.dtype(known)
    if dtype is not None:
        raise ModelError(f"dtype is 'float32' or 'float64', not {dtype!r}.")
    return None
