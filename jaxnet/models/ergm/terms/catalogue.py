"""The dyad-dependent terms by name, with the meanings and arguments that they have in R."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from jaxnet.models.ergm.store import longest_row
from jaxnet.models.ergm.terms import triads
from jaxnet.models.ergm.terms.base import Term
from jaxnet.models.ergm.terms.degrees import Degrees, ModeDegrees
from jaxnet.models.ergm.terms.partners import PARTNER_WAYS, Partners
from jaxnet.models.ergm.terms.weights import (
    Alternating,
    AtLeast,
    Exactly,
    Geometric,
    Steps,
    Subsets,
    Weight,
)
from jaxnet.network.attributes import label
from jaxnet.terms.parser import vector
from jaxnet.terms.term import Context

MOST_DECAY = 10.0


@dataclass(frozen=True)
class Curve:
    """An estimated decay: where it starts, and the term at any fixed value of it."""

    start: float
    cutoff: int
    at: Callable[[Weight], Term]
    count_name: str  # R names the counts behind a curved term `esp#1`, `esp#2`, ...


@dataclass(frozen=True)
class Built:
    """A term on one network. With a `curve`, `names` are its coefficient and its decay."""

    names: list[str]
    term: Term
    curve: Curve | None = None
    is_count: bool = True  # Never below 0.

    @property
    def width(self) -> int:
        return len(self.names) if self.curve is None else self.curve.cutoff + 1


Builder = Callable[..., Built]


def geometric(decay: float) -> Geometric:
    return Geometric(np.float64(-math.expm1(-decay)))


def _counts(context: Context, values: Any, least: int, most: int = 10**6) -> tuple[int, ...]:
    ks = vector(values)
    if not ks or not all(type(k) is int and least <= k <= most for k in ks):
        raise context.error(f"expected whole numbers from {least} to {most:,}, such as 2 or 2:4.")
    context.require_width(len(ks))
    return ks


def _require_way(context: Context, letter: str, stem: str) -> Any:
    """Which degree a term with this letter in its name uses."""
    if letter:
        context.require_directed(stem.format("k" if "star" in stem else ""))
    elif context.net.directed:
        raise context.error(
            f"the network is directed. Use {stem.format('i')} or {stem.format('o')}."
        )
    return {"": "all", "i": "in", "o": "out"}[letter]


def _weighted(
    context: Context,
    names: tuple[str, str, str],
    at: Callable[[Weight], Term],
    decay: Any,
    fixed: Any,
    cutoff: Any,
) -> Built:
    """A geometrically weighted term. `names` are for a fixed decay, a free one, and the counts."""
    fixed = context.choice("fixed", fixed, [True, False])
    if decay is None and fixed:
        raise context.error("a fixed decay needs a value, as in gwesp(0.5, fixed=TRUE).")
    decay = 0.5 if decay is None else decay
    if type(decay) not in (int, float) or not 0 <= decay <= MOST_DECAY:
        raise context.error(f"decay is a number from 0 to {MOST_DECAY:g}.")
    if fixed:
        return Built([f"{names[0]}.fixed.{label(decay)}"], at(geometric(decay)))
    net = context.net
    if cutoff is None:
        cutoff = min(max(30, 2 * longest_row(net.edge_index, net.n_nodes, net.directed)), 128)
    cutoff = min(_counts(context, cutoff, 1, 1000)[0], net.n_nodes - 1)
    curve = Curve(decay, cutoff, at, names[2])
    return Built([names[1], f"{names[1]}.decay"], at(Steps(cutoff)), curve)


def _stars(letter: str) -> Builder:
    def stars(context: Context, k: Any) -> Built:
        """Stars of k ties: any, incoming or outgoing."""
        way, ks = _require_way(context, letter, "{}star"), _counts(context, k, 1, 20)
        term = Degrees(Subsets(ks), way, context.net.n_nodes)
        return Built([f"{letter or 'k'}star{k}" for k in ks], term)

    return stars


def _degree(letter: str) -> Builder:
    def degree(context: Context, d: Any) -> Built:
        """Nodes of degree, in-degree or out-degree d."""
        way, ks = _require_way(context, letter, "{}degree"), _counts(context, d, 0)
        term = Degrees(Exactly(ks), way, context.net.n_nodes)
        return Built([f"{letter}degree{k}" for k in ks], term)

    return degree


def _gwdegree(letter: str) -> Builder:
    def gwdegree(
        context: Context, decay: Any = None, fixed: Any = False, cutoff: Any = None
    ) -> Built:
        """The geometric weight of each node's degree, in-degree or out-degree."""
        way, n = _require_way(context, letter, "gw{}degree"), context.net.n_nodes
        names = f"gw{letter}deg", f"gw{letter}degree", f"gw{letter}degree"
        return _weighted(context, names, lambda w: Degrees(w, way, n), decay, fixed, cutoff)

    return gwdegree


def _mode_terms(mode: int) -> dict[str, Builder]:
    def at(context: Context, weight: Weight) -> Term:
        return ModeDegrees(weight, context.mode(mode))

    def stars(context: Context, k: Any) -> Built:
        """Stars of k ties, centred in that mode."""
        ks = _counts(context, k, 1, 20)
        return Built([f"b{mode}star{k}" for k in ks], at(context, Subsets(ks)))

    def degree(context: Context, d: Any) -> Built:
        """That mode's nodes of degree d."""
        ks = _counts(context, d, 0)
        return Built([f"b{mode}degree{k}" for k in ks], at(context, Exactly(ks)))

    def concurrent(context: Context) -> Built:
        """That mode's nodes with two or more ties."""
        return Built([f"b{mode}concurrent"], at(context, AtLeast((2,))))

    def gwdegree(
        context: Context, decay: Any = None, fixed: Any = False, cutoff: Any = None
    ) -> Built:
        """The geometric weight of the degree of each node in that mode."""
        names = f"gwb{mode}deg", f"gwb{mode}degree", f"gwb{mode}degree"
        return _weighted(context, names, partial(at, context), decay, fixed, cutoff)

    return {
        f"b{mode}star": stars,
        f"b{mode}degree": degree,
        f"b{mode}concurrent": concurrent,
        f"gwb{mode}degree": gwdegree,
    }


def altkstar(context: Context, lambda_: Any, fixed: Any = False) -> Built:
    """Alternating k-stars. Undirected, and only with `fixed=TRUE`."""
    _require_way(context, "", "gw{}degree")
    if fixed is not True:
        raise context.error("give fixed=TRUE, or estimate the decay of gwdegree, its equivalent.")
    if type(lambda_) not in (int, float) or not 0.5 < lambda_ <= 1000:
        raise context.error("lambda is a number above 0.5, up to 1,000.")
    term = Degrees(Alternating(np.float64(1 - 1 / lambda_)), "all", context.net.n_nodes)
    return Built([f"altkstar.{label(lambda_)}"], term)


def isolates(context: Context) -> Built:
    """Nodes with no ties."""
    return Built(["isolates"], Degrees(Exactly((0,)), "all", context.net.n_nodes))


def concurrent(context: Context) -> Built:
    """Nodes with two or more ties. Undirected."""
    way = _require_way(context, "", "{}degree")
    return Built(["concurrent"], Degrees(AtLeast((2,)), way, context.net.n_nodes))


_PAIRS: dict[str, Any] = {"esp": "tied", "dsp": "all", "nsp": "untied"}


def _partner_name(context: Context, name: str, kind: Any) -> str:
    context.choice("type", kind, list(PARTNER_WAYS))
    return f"{name}.{kind}" if context.net.directed else name


def _partners(name: str) -> Builder:
    def partners(context: Context, d: Any, type: Any = "OTP") -> Built:
        """Tied (e), all (d) or untied (n) pairs with d shared partners. A further d in front
        changes nothing.
        """
        stem, ks = _partner_name(context, name, type), _counts(context, d, 0)
        kind = type if context.net.directed else "OTP"
        term = Partners(Exactly(ks), _PAIRS[name], kind, context.net.n_nodes)
        return Built([f"{stem}{k}" for k in ks], term)

    return partners


def _gwpartners(name: str) -> Builder:
    def gwpartners(
        context: Context,
        decay: Any = None,
        fixed: Any = False,
        cutoff: Any = None,
        type: Any = "OTP",
    ) -> Built:
        """The geometric weight of those pairs' shared partners. `gwesp` is the alternating
        k-triangle.
        """
        stem, n = _partner_name(context, name, type), context.net.n_nodes
        kind = type if context.net.directed else "OTP"
        names = f"gw{stem}", f"gw{stem}", stem
        return _weighted(
            context, names, lambda w: Partners(w, _PAIRS[name], kind, n), decay, fixed, cutoff
        )

    return gwpartners


def _supported_ties(name: str, kind: str) -> Builder:
    def supported(context: Context) -> Built:
        """Ties with a two-path in the same, or the opposite, direction."""
        own = kind if context.net.directed else "OTP"
        return Built([name], Partners(AtLeast((1,)), "tied", own, context.net.n_nodes))

    return supported


def _plain(name: str, term: Term, if_undirected: str | None = None) -> Builder:
    def plain(context: Context) -> Built:
        if if_undirected:
            context.require_directed(if_undirected)
        return Built([name], term)

    plain.__doc__ = _COUNTED[name] + " Directed." * bool(if_undirected)
    return plain


_COUNTED = {
    "triangle": "Triangles; if directed, `ttriple` plus `ctriple`.",
    "ttriple": "Transitive triples.",
    "ctriple": "Cyclic triples.",
    "mutual": "Pairs with both ties.",
    "asymmetric": "Pairs with one tie.",
    "twopath": "Paths of two ties.",
    "m2star": "Paths of two ties.",
}


def cycle(context: Context, k: Any) -> Built:
    """Cycles of 3 or 4 ties, or of 2 if directed."""
    ks = _counts(context, k, 3 - context.net.directed, 4)
    terms = {2: triads.Mutual(), 3: triads.Triangles(transitive=False), 4: triads.FourCycles()}
    return Built([f"cycle{k}" for k in ks], triads.Stacked(tuple(terms[k] for k in ks)))


def triadcensus(context: Context, levels: Any = None) -> Built:
    """Triads of each class but the empty one."""
    known = {name: name for name in triads.DIRECTED_TRIADS}
    known = known if context.net.directed else triads.UNDIRECTED_TRIADS
    names = list(known)
    if levels is None:
        chosen = names[1:]
    elif all(isinstance(level, str) for level in vector(levels)):
        chosen = [names[k] for k in context.select(names, levels)]
    else:  # R counts the classes from 0.
        chosen = [names[k] for k in _counts(context, levels, 0, len(names) - 1)]
    term = triads.TriadCensus(tuple(known[name] for name in chosen))
    return Built([f"triadcensus.{name}" for name in chosen], term)


BUILDERS: dict[str, Builder] = {
    **{f"{letter or 'k'}star": _stars(letter) for letter in ("", "i", "o")},
    **{f"{letter}degree": _degree(letter) for letter in ("", "i", "o")},
    **{f"gw{letter}degree": _gwdegree(letter) for letter in ("", "i", "o")},
    **{f"{d}{name}": _partners(name) for name in _PAIRS for d in ("", "d")},
    **{f"{d}gw{name}": _gwpartners(name) for name in _PAIRS for d in ("", "d")},
    **dict.fromkeys(["triangle", "triangles"], _plain("triangle", triads.Triangles())),
    **dict.fromkeys(
        ["ttriple", "ttriad"], _plain("ttriple", triads.Triangles(cyclic=False), "triangle")
    ),
    **dict.fromkeys(
        ["ctriple", "ctriad"], _plain("ctriple", triads.Triangles(transitive=False), "triangle")
    ),
    **_mode_terms(1),
    **_mode_terms(2),
    "altkstar": altkstar,
    "isolates": isolates,
    "concurrent": concurrent,
    "transitiveties": _supported_ties("transitiveties", "OTP"),
    "cyclicalties": _supported_ties("cyclicalties", "ITP"),
    "mutual": _plain("mutual", triads.Mutual(), "edges"),
    "asymmetric": _plain("asymmetric", triads.Asymmetric(), "edges"),
    "twopath": _plain("twopath", triads.TwoPaths()),
    "m2star": _plain("m2star", triads.TwoPaths(), "kstar(2)"),
    "cycle": cycle,
    "triadcensus": triadcensus,
}
