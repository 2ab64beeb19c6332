"""The tie probability of a Bernoulli graph."""

from typing import Any

import pandas as pd
from scipy.special import betaincinv

from jaxnet.errors import InputError
from jaxnet.graphs.arguments import probabilities, require_network


def tie_probability(net: Any, level: float = 0.95) -> pd.Series:
    """The estimate of p from one network or a list of independent ones, over observed dyads.

    `low` and `high` are Clopper and Pearson's exact interval, which takes ties to be independent.
    """
    networks = list(net) if isinstance(net, list | tuple) else [net]
    for each in networks:
        require_network(each)
    tail = (1 - float(probabilities("level", level))) / 2
    ties = sum(each.n_edges for each in networks)
    dyads = sum(each.n_dyads - each.n_unobserved for each in networks)
    if not dyads:
        raise InputError("No dyad was observed. Give a network with at least two nodes.")
    p = ties / dyads
    return pd.Series(
        {
            "p": p,
            "se": (p * (1 - p) / dyads) ** 0.5,
            "low": betaincinv(ties, dyads - ties + 1, tail) if ties else 0,
            "high": betaincinv(ties + 1, dyads - ties, 1 - tail) if ties < dyads else 1,
            "ties": ties,
            "dyads": dyads,
        },
        dtype=float,
    )
