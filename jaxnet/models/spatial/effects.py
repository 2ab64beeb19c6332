"""Random effects of the nodes on logit pb. Each kind is a term: standard scores times their sd."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxnet.dyads.effects import KINDS, kernel_of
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


def fitted_scores(fit: Fit, kinds: Sequence[str], n: int) -> Scores:
    """For `n` nodes, of which any past the fit's own are new.

    An uncertain effect gives more ties than its mean would, so its variance counts too.
    """
    scores = {}
    for kind in kinds:
        sd, new = fit.coef[name_of(kind)], (0, n - fit.network.n_nodes)
        mean = np.pad(fit.state[kind], new)
        variance = np.pad(fit.state[f"{kind}.variance"], new, constant_values=sd**2)
        logit = mean + fit.state["typical_logit"]
        scores[kind] = (mean - variance / 2 * np.tanh(logit / 2)) / sd
    return scores
