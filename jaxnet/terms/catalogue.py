"""The dyad-independent terms, with the meanings, arguments and names that they have in R."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxnet.network.attributes import dyad_matrix, label
from jaxnet.network.padding import padded
from jaxnet.terms import kernels
from jaxnet.terms.term import Context, Term, mean_and_sd

# Whether the sender and the receiver count, by the letter in a term's name.
_ENDS = {"": (True, True), "o": (True, False), "i": (False, True)}


def edges(context: Context) -> Term:
    """1 for every dyad."""
    return Term(["edges"], kernels.Constant())


def nodematch(context: Context, attr: Any, diff: Any = False, levels: Any = None) -> Term:
    """1 if both nodes have the same level: `nodematch.g`. With `diff`, one for each level:
    `nodematch.g.a`.
    """
    by_level = bool(context.choice("diff", diff, [True, False]))
    name, known, codes = context.categories(attr, new_levels=not by_level)
    kept = context.select(known, levels)
    names = [f"nodematch.{name}"]
    if by_level:
        context.require_width(len(kept))
        names = [f"nodematch.{name}.{label(known[k])}" for k in kept]
    if len(kept) < len(known) or by_level:
        codes = _recode(codes, kept)

    def kind_of(i: int, j: int) -> str:
        if not codes[i] == codes[j] >= 0:
            return f"different {name}" if len(kept) == len(known) else f"no match in {name}"
        return f"both {label(known[kept[codes[i]]])}" if by_level else f"same {name}"

    return Term(names, kernels.Match(padded(codes), by_level), kind_of=kind_of)


def nodemix(context: Context, attr: Any, levels: Any = None, levels2: Any = -1) -> Term:
    """One indicator for each pair of levels but the first: `mix.g.a.b`."""
    name, known, codes = context.categories(attr)
    kept, directed = context.select(known, levels), context.net.directed
    size = len(kept)
    if size > 100:
        context.require_width((size * size if directed else size * (size + 1) // 2) - 1)
    cells = [(row, col) for col in range(size) for row in range(size if directed else col + 1)]
    labels = [f"{label(known[kept[row]])}.{label(known[kept[col]])}" for row, col in cells]
    chosen = context.select(labels, levels2)
    context.require_width(len(chosen))
    # The last row and column are for nodes whose level was left out.
    table = np.full((size + 1, size + 1), -1, np.int32)
    for column, k in enumerate(chosen):
        table[cells[k]] = column
        if not directed:
            table[cells[k][::-1]] = column
    kernel = kernels.Mix(padded(_recode(codes, kept) % (size + 1)), table)
    names, kind_of = [f"mix.{name}.{labels[k]}" for k in chosen], _levels_of(known, codes, directed)
    return Term(names, kernel, symmetric=not directed, kind_of=kind_of)


def _factor(end: str) -> Callable[..., Term]:
    def factor(context: Context, attr: Any, levels: Any = -1) -> Term:
        """How many of the two nodes have each level but the first: `nodefactor.g.b`. With o, only
        the sender counts, and with i the receiver.
        """
        if end:
            context.require_directed("nodefactor")
        name, known, codes = context.categories(attr)
        kept = context.select(known, levels)
        context.require_width(len(kept))
        names = [f"node{end}factor.{name}.{label(known[k])}" for k in kept]
        kernel = kernels.Factor(padded(_recode(codes, kept)), *_ENDS[end])
        kind_of = _levels_of(known, codes, False, end)
        return Term(names, kernel, symmetric=not end, kind_of=kind_of)

    return factor


def _covariate(end: str) -> Callable[..., Term]:
    def covariate(context: Context, attr: Any) -> Term:
        """x_i + x_j. With o, the sender's value alone, and with i the receiver's."""
        if end:
            context.require_directed("nodecov")
        scores, sd, mean = context.standardised(attr)
        kernel = kernels.Covariate(padded(scores), *_ENDS[end])
        return Term([f"node{end}cov.{attr}"], kernel, sd, mean * sum(_ENDS[end]), not end)

    return covariate


def _mode_factor(mode: int) -> Callable[..., Term]:
    def factor(context: Context, attr: Any, levels: Any = -1) -> Term:
        """Whether the node of that mode has each level but the first."""
        inside = context.mode(mode)
        with context.among(inside) as view:
            name, known, own = view.categories(attr)
        kept = context.select(known, levels)
        context.require_width(len(kept))
        codes, every = np.full((2, len(inside)), -1, np.int32)
        codes[inside], every[inside] = _recode(own, kept), own
        names = [f"b{mode}factor.{name}.{label(known[k])}" for k in kept]

        def kind_of(i: int, j: int) -> str:
            return label(known[every[[i, j]].max()])

        return Term(names, kernels.Factor(padded(codes), True, True), kind_of=kind_of)

    return factor


def _mode_covariate(mode: int) -> Callable[..., Term]:
    def covariate(context: Context, attr: Any) -> Term:
        """The value at the node of that mode."""
        inside = context.mode(mode)
        scores = np.zeros(len(inside))
        with context.among(inside) as view:
            scores[inside], sd, mean = view.standardised(attr)
        kernel = kernels.Covariate(padded(scores), True, True)
        return Term([f"b{mode}cov.{attr}"], kernel, sd, mean)

    return covariate


def absdiff(context: Context, attr: Any, pow: Any = 1) -> Term:
    """The absolute difference, to the power `pow`: `absdiff.x`, `absdiff2.x`."""
    if pow == 0:
        raise context.error("pow must be positive.")
    return _difference(context, f"absdiff{_power_label(pow)}", attr, pow, "abs", 1)


def diff(
    context: Context, attr: Any, pow: Any = 1, dir: Any = "t-h", sign_action: Any = "identity"
) -> Term:
    """The sender's value less the receiver's, to the power `pow`: `diff.t-h.x`. `dir='h-t'`
    reverses it, and `pow=0` gives its sign. Directed.
    """
    forward, backward = ["t-h", "tail-head"], ["h-t", "head-tail"]
    context.choice("dir", dir, forward + backward)
    context.choice("sign.action", sign_action, ["identity", "abs", "posonly", "negonly"])
    if sign_action != "abs":
        context.require_directed("absdiff")
    if sign_action in ("identity", "negonly") and isinstance(pow, float):
        raise context.error("pow must be a whole number, since the difference can be negative.")
    name = f"diff{_power_label(pow)}"
    name += f".{sign_action}" if sign_action != "identity" else ""
    name += f".{dir}" if sign_action != "abs" else ""
    return _difference(context, name, attr, pow, sign_action, 1 if dir in forward else -1)


def edgecov(context: Context, x: Any) -> Term:
    """The dyad's entry in a matrix from `net.with_dyad_covariates`."""
    matrix = dyad_matrix(context.net, context.name(x), context.text)
    np.fill_diagonal(matrix, matrix[0, -1])  # No dyad lies there, so it must not widen the range.
    mean, sd = mean_and_sd(matrix)
    matrix -= mean
    matrix /= sd
    kernel = kernels.Matrix(matrix, np.array([matrix.min(), matrix.max()]))
    return Term([f"edgecov.{x}"], kernel, sd, mean, symmetric=not context.net.directed)


def _difference(context: Context, name: str, attr: Any, power: Any, action: str, sign: int) -> Term:
    if type(power) not in (int, float) or not 0 <= power <= 10:
        raise context.error("pow must be a number from 0 to 10.")
    scores, sd, _ = context.standardised(attr)
    kernel = kernels.Difference(padded(sign * scores), power, action)
    return Term([f"{name}.{attr}"], kernel, math.pow(sd, power), symmetric=action == "abs")


def _levels_of(
    levels: list[Any], codes: np.ndarray, ordered: bool, end: str = ""
) -> Callable[[int, int], str]:
    def kind_of(i: int, j: int) -> str:
        pair = codes[[i, j]] if ordered or end else np.sort(codes[[i, j]])
        first, second = (label(levels[code]) for code in pair)
        both = f"{first} to {second}" if ordered else f"{first} and {second}"
        return {"": both, "o": f"from {first}", "i": f"to {second}"}[end]

    return kind_of


def _power_label(power: Any) -> str:
    return "" if power == 1 else label(power)


def _recode(codes: np.ndarray, kept: list[int]) -> np.ndarray:
    """Each code's place in `kept`, or -1."""
    places = np.full(max([codes.max(initial=0), *kept]) + 1, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return places[codes]


BUILDERS: dict[str, Callable[..., Term]] = {
    "edges": edges,
    "nodematch": nodematch,
    "nodemix": nodemix,
    **{f"node{end}factor": _factor(end) for end in _ENDS},
    **{f"node{end}cov": _covariate(end) for end in _ENDS},
    **{f"b{mode}factor": _mode_factor(mode) for mode in (1, 2)},
    **{f"b{mode}cov": _mode_covariate(mode) for mode in (1, 2)},
    "absdiff": absdiff,
    "diff": diff,
    "edgecov": edgecov,
}
