"""Cross-validation over held-out dyads, for any model of ties."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.api import verbs
from jaxnet.errors import ConvergenceError, ModelError
from jaxnet.graphs.arguments import require_network, whole
from jaxnet.network.network import Network
from jaxnet.progress import report, showing
from jaxnet.results.arguments import checked_seed, require_searchable
from jaxnet.results.fit import Fit
from jaxnet.results.folds import Fold, split
from jaxnet.results.model import Model
from jaxnet.results.validation import CrossValidation, adamic_adar, on_whole_scale

BASELINE = "adamic_adar"
MOST_FOLDS = 100


def cross_validate(
    model: Any,
    net: Network,
    folds: int = 10,
    rounds: int | None = None,
    *,
    seed: int | None = None,
    method: str | None = None,
    prior: Any = None,
    device: Any = None,
    progress: bool | None = None,
) -> Any:
    """Hide each fold of `net`'s dyads in turn, fit `model` to the rest, and predict the fold.

    `model` is a model, a fit whose model and method are used again, or "adamic_adar". A list or
    dict of those gives a dict of results on the same folds, for `jn.compare`. Only the first
    `rounds` folds are run, if that is given. The other options are those of `jn.fit`.
    """
    several = isinstance(model, Mapping | list | tuple)
    given = model if several else [model]
    named = dict(given if isinstance(given, Mapping) else enumerate(given))
    require_searchable(len(named))
    entries = {name: _entry(each, method) for name, each in named.items()}
    require_network(net)
    count, seed = whole("folds", folds, 2, MOST_FOLDS), checked_seed(seed)
    rounds = count if rounds is None else whole("rounds", rounds, 1, count)
    held = tuple(islice(split(net, count, seed), rounds))
    values: dict[Any, list[np.ndarray]] = {name: [] for name in entries}
    with showing(progress):
        for k, fold in enumerate(held):
            rest = fold.hidden_from(net)
            for name, (each, how) in entries.items():
                where = f"Fold {k + 1} of {rounds}" + f", model {name!r}" * several
                report(where, k / rounds)
                if each is None:
                    values[name].append(adamic_adar(rest, fold.pairs))
                    continue
                p = _predicted(each, rest, fold, where, seed, how, prior, device)
                values[name].append(on_whole_scale(p, fold, count))
    results = {
        name: CrossValidation(
            each.title() if each else "Adamic-Adar", net, seed, held, (*values[name],), not each
        )
        for name, (each, _) in entries.items()
    }
    return results if several else results[0]


def _entry(given: Any, method: str | None) -> tuple[Model | None, str | None]:
    """The model, which is None for the baseline, and its method."""
    if isinstance(given, str) and given == BASELINE:
        return None, None
    if isinstance(given, Fit):
        if given.model is None:
            raise ModelError("This fit's model holds your own code. Give the model itself.")
        method = method or (given.method if given.method in given.model.methods else None)
        given = given.model
    if not isinstance(given, Model):
        raise ModelError(
            f"cross_validate takes a model, a fit or {BASELINE!r}, or a list or dict of them, "
            f"not {given!r:.80}."
        )
    if type(given).predict is Model.predict:
        raise ModelError(f"{given.title()} does not predict single ties.")
    return given, method


def _predicted(
    model: Model,
    rest: Network,
    fold: Fold,
    where: str,
    seed: int,
    method: str | None,
    prior: Any,
    device: Any,
) -> np.ndarray:
    try:
        fit = verbs.fit(
            model, rest, seed=seed, method=method, prior=prior, device=device, progress=False
        )
    except ConvergenceError as error:
        raise type(error)(f"{where}: {error}", error.fit) from None
    ids = rest.nodes.index
    ends = {"source": ids.take(fold.pairs[:, 0]), "target": ids.take(fold.pairs[:, 1])}
    return np.asarray(fit.tie_probabilities(pd.DataFrame(ends)), float)
