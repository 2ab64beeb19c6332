"""Random effects of the nodes on logit pb. Each kind is a term: standard scores times their sd."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxnet.dyads.effects import KINDS, Effects, kernel_of
from jaxnet.errors import ModelError, alternatives
from jaxnet.network.grouped import Data, GroupedNetwork
from jaxnet.results.fit import Fit
from jaxnet.terms.term import Term

Scores = Mapping[str, np.ndarray]


def checked_kinds(given: Any) -> tuple[str, ...]:
    kinds = list(given) if isinstance(given, list | tuple | set) else [given] * bool(given)
    for kind in kinds:
        if kind not in list(KINDS):
            raise ModelError(f"Unknown effect {kind!r}. {alternatives(kind, KINDS)}")
    if "sociality" in kinds and len(set(kinds)) > 1:
        raise ModelError("sociality is a sender and a receiver effect in one. Keep it or those.")
    return tuple(kind for kind in KINDS if kind in kinds)


def require_suitable(kinds: Sequence[str], net: Data) -> None:
    if kinds and isinstance(net, GroupedNetwork):
        raise ModelError("effects= needs the ties of single nodes, not counts between groups.")
    if not net.directed and set(kinds) - {"sociality"}:
        raise ModelError("An undirected network has no senders. Use effects=['sociality'].")


def name_of(kind: str) -> str:
    return f"pb.{kind}.sd"


def effect_terms(scores: Scores) -> list[Term]:
    return [
        Term(
            [name_of(kind).removeprefix("pb.")], kernel_of(kind, values), symmetric=all(KINDS[kind])
        )
        for kind, values in scores.items()
    ]


def fitted_effects(fit: Fit, kinds: Sequence[str], n: int) -> Effects:
    """The posterior for `n` nodes, of which any past the fit's own are new."""
    new = 0, n - fit.network.n_nodes
    means = [np.pad(fit.state[f"mean.{kind}"], new) for kind in kinds]
    sds = [np.pad(fit.state[f"sd.{k}"], new, constant_values=fit.coef[name_of(k)]) for k in kinds]
    return Effects(np.array(means), np.array(sds) ** 2)


def fitted_scores(fit: Fit, kinds: Sequence[str], rng: np.random.Generator | None) -> Scores:
    """A draw from the posterior, or without `rng` its mean."""
    mean, variance = fitted_effects(fit, kinds, fit.network.n_nodes)
    values: Any = mean if rng is None else rng.normal(mean, np.sqrt(variance))
    return {kind: own / fit.coef[name_of(kind)] for kind, own in zip(kinds, values, strict=True)}
