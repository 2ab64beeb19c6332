"""Link prediction, fields and surveys, on a small and a large simulated input."""

import importlib.util
from functools import partial

import networkx as nx
import numpy as np

import jaxnet as jn
from scripts.benchmarks.harness import header, in_new_process, row, timed
from scripts.benchmarks.planted import planted
from scripts.benchmarks.simulated_surveys import POPULATION, hidden_population, how_many


def _blocks(n):
    return jn.BlockModel("block"), planted(n)


def validation(n):
    return partial(jn.cross_validate, *_blocks(n), 10, 1, seed=0), None


def adamic_adar(n):
    net = planted(n)
    work = partial(jn.cross_validate, "adamic_adar", net, 10, 1, seed=0)

    def peer():
        pairs, graph = work().predictions[["source", "target"]], net.to_networkx()
        return partial(list, nx.adamic_adar_index(graph, pairs.to_numpy().tolist()))

    return work, peer


def likely_ties(n):
    fit = jn.fit(*_blocks(n))

    def dense():
        pairs = np.argwhere(~np.eye(n, dtype=bool))
        return np.argpartition(fit.predict(pairs).reshape(n, n - 1), -10)[:, -10:]

    return partial(jn.likely_ties, fit, 10), lambda: dense


def field(n, hidden=0.0):
    net, rng = planted(n), np.random.default_rng(0)
    y = (net.nodes.block % 2).mask(rng.random(n) < 0.3, rng.integers(2, size=n))
    net = net.with_attributes(y=y.mask(rng.random(n) < hidden))

    def peer():
        from statsmodels.api import Logit

        return lambda: Logit(y, np.c_[np.ones(n), net.adjacency() @ (2 * y - 1)]).fit(disp=0)

    has_peer = not hidden and importlib.util.find_spec("statsmodels")
    return partial(jn.fit, jn.Autologistic("y"), net, seed=0), peer if has_peer else None


def scale_up(n, method):
    survey = how_many(n, 32, 0)
    return partial(
        jn.scale_up, survey.answers, survey.known, POPULATION, method=method, seed=0
    ), None


def snowball(n):
    net = hidden_population(n, 0)

    def peer():
        return partial(nx.multi_source_dijkstra_path_length, net.to_networkx(), range(10), 3)

    return partial(jn.sample_snowball, net, range(10), 3), peer


def referrals(n):
    net = hidden_population(n, 0)
    return lambda: jn.volz_heckathorn(jn.sample_referrals(net, n // 10, seed=0), "y"), None


# Each gives the work to time, and perhaps a function that prepares a peer's.
CASES = {
    "One fold of a block model": (validation, "", 1000, 100_000),
    "One fold of Adamic-Adar": (adamic_adar, "networkx", 1000, 20_000),
    "10 likely ties a node": (likely_ties, "all pairs at once", 1000, 5000),
    "Field": (field, "statsmodels", 1000, 100_000),
    "Field, 20% hidden": (partial(field, hidden=0.2), "", 1000, 20_000),
    "Scale-up of 32 groups, ratio": (partial(scale_up, method="ratio"), "", 200, 50_000),
    "Scale-up of 32 groups, model": (partial(scale_up, method="overdispersed"), "", 200, 3000),
    "Snowball of 3 waves": (snowball, "networkx", 2000, 100_000),
    "Referrals of 10%, estimated": (referrals, "", 2000, 200_000),
}


def measure(began, case, n):
    work, peer = CASES[case][0](n)
    return {"first": timed(work)[0], "warm": timed(work)[0], "peer": peer and timed(peer())[0]}


def _table(title, cases):
    header(title, "task", "nodes or respondents", "first, s", "warm, s", "peer", "peer / warm")
    for case in cases:
        _, peer, *sizes = CASES[case]
        for n in sizes:
            found = in_new_process(measure, case, n)
            ratio = (peer, f"{found['peer'] / found['warm']:.2g}") if found["peer"] else ("", "")
            row(case, f"{n:,}", f"{found['first']:.2g}", f"{found['warm']:.2g}", *ratio)


def links(device):
    _table("Link prediction", list(CASES)[:3])


def fields(device):
    _table("The autologistic field", list(CASES)[3:5])


def surveys(device):
    _table("Surveys", list(CASES)[5:])
