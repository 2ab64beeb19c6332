"""The table's column of accuracy. `theirs` is None where there is no peer, or it was stopped."""

import numpy as np

from scripts.benchmarks.simulated import distances
lazy from tests.blocks.naive import nmi


def _beside(label, score, ours, theirs):
    return f"{label} {score(ours)}" + ("" if theirs is None else f" ({score(theirs)})")


def same(drawn, ours, theirs):
    if ours is None or theirs is None:
        return ""
    gap = np.max(np.abs(np.subtract(ours, theirs))) / np.max(np.abs(theirs))
    return "equal" if gap < 1e-9 else f"differ by {gap:.0e}"


def both(label):
    def shown(value):
        return f"{value:,.0f}" if value > 100 else f"{value:.3f}"

    return lambda drawn, ours, theirs: _beside(label, shown, ours, theirs)


def coefficients(truth):
    def judge(net, ours, theirs):
        if theirs is None and truth is None:
            return ""
        (coef, se), other = np.array(ours), truth(net.n_nodes) if theirs is None else theirs
        return f"{max(abs(coef - other) / se):.2f} SE from {'truth' if theirs is None else 'peer'}"

    return judge


def positions(net, ours, theirs):
    def correlation(found):
        pair = (distances(np.array(own), 100_000) for own in (net.nodes[["x", "y"]], found))
        return f"{np.corrcoef(*pair)[0, 1]:.3f}"

    return _beside("r", correlation, ours, theirs)


def labels(net, ours, theirs):
    def score(found):
        return f"{nmi(np.unique(found, return_inverse=True)[1], net.nodes.block):.3f}"

    return _beside("NMI", score, ours, theirs)


def degrees(survey, ours, theirs):
    def coverage(intervals):
        low, high = np.array(intervals).T
        return f"{np.mean((low <= survey.degrees) & (survey.degrees <= high)):.0%}"

    return _beside("coverage", coverage, ours, theirs)
