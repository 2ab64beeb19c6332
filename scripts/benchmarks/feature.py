"""What a timed feature is, and the calls and inputs that several share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
lazy import pandas as pd

import jaxnet as jn
from scripts.benchmarks import simulated


@dataclass(frozen=True)
class Feature:
    """`draw(n, seed)` gives a network, a fit or a survey. `call` takes it, once read from a file.

    `command` follows `jaxnet`, with NET for the network's flags. `judge` takes what was drawn, and
    what `call` and the peer's work returned.
    """

    name: str
    sizes: tuple[int, int]
    draw: Callable
    call: Callable
    command: str = ""
    peer_name: str = ""
    peer: Callable | None = None
    judge: Callable = lambda *results: ""


def coefficients(model, method=None):
    def call(net):
        fit = jn.fit(model(), net, method=method, seed=0)
        return [fit.coef.tolist(), fit.se.tolist()]

    return call


def by_node(model, name, method=None):
    return lambda net: getattr(jn.fit(model(), net, method=method, seed=0), name).values.tolist()


def in_two_modes(call):
    return lambda net: call(net.bipartite("mode"))


def at_truth(draw, model, coef):
    """A fit that holds the true coefficients, which the peer is given too."""

    def fitted(n, seed):
        fit = jn.fit(model(), draw(n, seed), method="mple" if draw is simulated.school else None)
        state = {**fit.state, "finite_coef": np.array(coef(n))}
        return replace(fit, coef=pd.Series(coef(n), fit.coef.index), state=state)

    return fitted


def planted(n, seed):
    return simulated.planted(n, seed=seed)
