"""Is a network random, small-world, scale-free, or made of communities?"""

import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxnet.graphs.describe import describe
from jaxnet.models.blocks.limits import MOST_BLOCKS
from jaxnet.models.blocks.observed import pair_counts
from jaxnet.models.blocks.search.blocks import find_blocks
from jaxnet.network.network import Network
from jaxnet.results.arguments import checked_seed
from jaxnet.results.tables import Table

_MOST_TIES_SEARCHED = 2_000_000
# A few blocks settle the question, and hundreds would take long to find in a large network.
_MANY_TIES, _FEW_BLOCKS = 20_000, 16
_MOST_UNOBSERVED = 0.02
_MANY_TIMES = 2.0
_WIDER = 1.5
_SIGNIFICANT = 0.1
_LEAST_TAIL, _LEAST_SPAN, _STEEPEST = 50, 10, 4.0

Answer = tuple[bool | None, str]


@dataclass(frozen=True, eq=False, repr=False)
class Portrait:
    """`statistics` is `jn.describe`'s. Each of `answers` is True, False or None, with a reason."""

    statistics: pd.Series
    answers: dict[str, Answer]

    def table(self) -> pd.DataFrame:
        """Each statistic beside its standard error and a random graph's value."""
        values = self.statistics
        names = [name for name in values.index if not name.endswith(("_random", "_error"))]
        endings = {"observed": "", "error": "_error", "random": "_random"}
        return Table(
            {
                column: values.reindex([name + ending for name in names]).to_numpy()
                for column, ending in endings.items()
            },
            names,
        )

    def __repr__(self) -> str:
        lines = [self.table().to_string(na_rep="", float_format=_number), ""]
        for question, (answer, reason) in self.answers.items():
            word = "Not checked" if answer is None else "Yes" if answer else "No"
            sentence = f"{question.replace('_', '-').capitalize()}? {word}: {reason}."
            lines += textwrap.wrap(sentence, 100, subsequent_indent="  ")
        return "\n".join(lines)


def portrait(net: Network, *, sources: int | None = None, seed: int | None = 0) -> Portrait:
    """`jn.describe`, a search for blocks, and what they say by some rules of thumb."""
    values = describe(net, sources=sources, seed=seed)
    side = "in_degree" if net.directed else "degree"
    communities, count = _communities(net, checked_seed(seed))
    answers = {
        "random": _random(values, side, count),
        "small_world": _small_world(values),
        "scale_free": _scale_free(values, side),
    }
    if net.is_second is not None:
        answers["small_world"] = None, "a bipartite network has no triangles"
    if (unseen := net.n_unobserved / net.n_dyads) > _MOST_UNOBSERVED:
        reason = f"{unseen:.0%} of the dyads were not observed, which distorts these statistics"
        answers = dict.fromkeys(answers, (None, reason))
    return Portrait(values, answers | {"communities": communities})


def _number(value: float) -> str:
    return f"{value:,.0f}" if value % 1 == 0 or abs(value) >= 1000 else f"{value:.4g}"


def _ratio(values: pd.Series, name: str) -> float:
    seen, chance = values[name], values[f"{name}_random"]
    return seen / chance if chance else np.inf if seen else 1.0


def _beyond_chance(count: float, expected: float) -> bool:
    """For a count that is about Poisson in a random graph."""
    return bool(count > max(_MANY_TIMES * expected, expected + 4 * expected**0.5 + 2))


def _random(values: pd.Series, side: str, blocks: int | None) -> Answer:
    spread, pairs = _ratio(values, f"{side}_sd"), values.edges / 2
    allowed = 0.1 + 4 / np.sqrt(values.nodes)
    signs = {
        "more triangles": _beyond_chance(values.triangles, values.triangles_random),
        "more unequal degrees": spread > 1 + allowed,
        "more equal degrees": spread < 1 / (1 + allowed),
        "more mutual ties": _beyond_chance(
            pairs * values.reciprocity, pairs * values.reciprocity_random
        ),
        "more blocks": (blocks or 1) > 1,
    }
    if found := [sign for sign, holds in signs.items() if holds]:
        return False, f"it has {', '.join(found)} than a random graph"
    if blocks is None:
        return None, "its degrees and triangles are a random graph's, but it may have blocks"
    return True, "its degrees, triangles and blocks are like those of a random graph"


def _small_world(values: pd.Series) -> Answer:
    clustered, longer = _ratio(values, "transitivity"), _ratio(values, "path_length")
    reason = f"transitivity is {_number(round(clustered, 1))} times a random graph's"
    if clustered < _MANY_TIMES:
        return False, reason
    if not _beyond_chance(values.triangles, values.triangles_random):
        return False, f"its {values.triangles:,.0f} triangle(s) could be chance"
    return bool(longer <= _MANY_TIMES), f"{reason}, and paths are {longer:.2f} times as long"


def _scale_free(values: pd.Series, side: str) -> Answer:
    if (spread := _ratio(values, f"{side}_sd")) < _WIDER:
        return False, f"the degrees vary {spread:.2f} times as much as a random graph's"
    if values.get("power_law_nodes", 0) < _LEAST_TAIL:
        return False, "it has hubs, but too few for a power law to be tested"
    exponent, least = values.power_law_exponent, values.power_law_min_degree
    p = values.power_law_vs_lognormal_p
    if values.power_law_vs_lognormal < 0 and p < _SIGNIFICANT:
        return False, f"it has hubs, but a lognormal fits their degrees better (p = {p:.2g})"
    tail = f"from degree {least:,.0f} to {values[f'max_{side}']:,.0f} with exponent {exponent:.2f}"
    if exponent > _STEEPEST or values[f"max_{side}"] < _LEAST_SPAN * least:
        return False, f"it has hubs, but the tail is short or steep, running {tail}"
    return True, f"a power law runs {tail}, and a lognormal is not clearly better (p = {p:.2g})"


def _communities(net: Network, seed: int) -> tuple[Answer, int | None]:
    if net.n_edges > _MOST_TIES_SEARCHED:
        return (None, f"past {_MOST_TIES_SEARCHED:,} ties, fit a block model yourself"), None
    most = _FEW_BLOCKS if net.n_edges > _MANY_TIES else MOST_BLOCKS
    labels = find_blocks(net, None, True, seed, most).labels
    if net.is_second is not None:
        counts = [len(np.unique(labels[net.is_second == mode])) for mode in (False, True)]
        reason = "a degree-corrected block model finds {} and {} block(s) in the two modes"
        return (max(counts) > 1, reason.format(*counts)), max(counts)
    shares = pair_counts(net, net.edge_index, labels, labels) / max(net.n_edges, 1)
    if len(shares) == 1:
        return (False, "a degree-corrected block model finds one block"), 1
    shares /= shares.sum()
    within, chance = np.trace(shares), shares.sum(axis=0) @ shares.sum(axis=1)
    found = f"{len(shares)} blocks" + " (the most tried)" * (len(shares) == most)
    reason = (
        f"a degree-corrected block model finds {found}, with {within:.0%} of the ties inside them "
        f"against {chance:.0%} by chance"
    )
    return (bool(within > chance), reason), len(shares)
