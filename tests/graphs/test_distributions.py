"""Each way of counting shared partners and path lengths, beside networkx."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest

import jaxnet as jn
from jaxnet.graphs import distributions

NETWORKS = {
    "dense": lambda: jn.erdos_renyi(130, 0.3, seed=0),
    "directed": lambda: jn.erdos_renyi(130, 0.03, seed=0, directed=True),
    "deep": lambda: jn.watts_strogatz(700, 4, 0, seed=0),
    "empty": lambda: jn.erdos_renyi(5, 0),
}


def nonzero(counts):
    return counts[counts > 0].to_dict()


@pytest.mark.parametrize("most_words", [0, 2**24])
@pytest.mark.parametrize("name", NETWORKS)
def test_shared_partners(name, most_words, monkeypatch):
    monkeypatch.setattr(distributions, "_MOST_WORDS", most_words)
    monkeypatch.setattr(distributions, "_WORK_AT_ONCE", 500)
    graph = (net := NETWORKS[name]()).to_networkx()
    behind = graph.pred if net.directed else graph
    expected = Counter(len({*graph[i]} & {*behind[j]}) for i, j in graph.edges)
    assert nonzero(distributions.shared_partners(net)) == expected


@pytest.mark.parametrize("name", NETWORKS)
def test_path_lengths_from_some_sources(name):
    graph = (net := NETWORKS[name]()).to_networkx()
    sources = np.random.default_rng(0).permutation(net.n_nodes)[:100]
    reached = [nx.single_source_shortest_path_length(graph, source) for source in sources]
    steps = Counter(own.get(node, np.inf) for own in reached for node in graph)
    scale = net.n_dyads / (len(sources) * (net.n_nodes - 1))
    expected = {length: count * scale for length, count in steps.items() if length}
    assert nonzero(distributions.path_lengths(net, sources)) == pytest.approx(expected)
