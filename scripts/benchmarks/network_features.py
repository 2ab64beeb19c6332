"""The timed features that need no model: files, descriptions and generators."""

from functools import partial

import jaxnet as jn
from scripts.benchmarks import judges, peers, simulated
from scripts.benchmarks.feature import Feature, planted


def _empty(n, seed):
    return jn.Network.from_edges([], n)


def _reading():
    city = partial(Feature, sizes=(1_000, 500_000), draw=simulated.cities, judge=judges.same)

    def reread(net):
        return jn.read("edges.csv", "nodes.csv", directed=False).n_edges

    yield city("Read CSV", call=reread, peer_name="pandas, igraph", peer=peers.read)
    write = partial(jn.write, path="copy.csv")
    yield city("Write CSV", call=write, peer_name="pandas", peer=peers.write)


def _describing():
    def described(net):
        return jn.describe(net)[["transitivity", "clustering", "path_length"]].tolist()

    beside = partial(Feature, draw=planted, peer_name="igraph", judge=judges.same)
    yield beside(
        "Describe", (1_000, 15_000), call=described, command="describe NET", peer=peers.describe
    )
    for name, large in (("betweenness", 5_000), ("closeness", 15_000), ("pagerank", 300_000)):
        yield beside(
            name.capitalize(),
            (1_000, large),
            call=lambda net, name=name: getattr(jn, name)(net).tolist(),
            peer=partial(peers.by_igraph, method=name),
        )
    for name, kind, arguments in (
        ("Erdős-Rényi", "erdos_renyi", lambda n: (10 / n,)),
        ("Watts-Strogatz", "watts_strogatz", lambda n: (10, 0.1)),
        ("Barabási-Albert", "barabasi_albert", lambda n: (5,)),
    ):
        yield beside(
            f"Generate {name}",
            (1_000, 1_000_000),
            draw=_empty,
            call=lambda net, k=kind, a=arguments: (
                getattr(jn, k)(net.n_nodes, *a(net.n_nodes)).n_edges
            ),
            peer=partial(peers.generate, kind=kind),
            judge=judges.both("ties"),
        )


GROUPS = _reading, _describing
