"""Each term's change statistic against its definition, and the definitions against others'."""

from functools import cache

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxnet as jn
from jaxnet.models.ergm import store
from jaxnet.models.ergm.changes import on_device
from jaxnet.models.ergm.neighbourhood import Looped, Vectorised
from jaxnet.models.ergm.specification import Specification
from jaxnet.models.ergm.terms.catalogue import BUILDERS
from jaxnet.terms.parser import parse
from tests.ergm import oracle

EITHER = (
    "triangle + isolates + twopath + transitiveties + cyclicalties + triadcensus + cycle(3:4) + "
    "esp(0:2) + dsp(0:2) + nsp(0:1) + gwesp(0, fixed=TRUE) + gwdsp(0.7, fixed=TRUE) + "
    "gwnsp(0.3, fixed=TRUE) + gwesp(cutoff=3)"
)
FORMULAS = {
    False: EITHER + " + kstar(1:3) + degree(0:3) + concurrent + altkstar(lambda=2, fixed=TRUE) + "
    "gwdegree(0.4, fixed=TRUE) + gwdegree(cutoff=2)",
    True: EITHER + " + mutual + asymmetric + ttriple + ctriple + m2star + cycle(2) + istar(1:2) + "
    "ostar(2:3) + idegree(0:2) + odegree(1) + gwidegree(0.4, fixed=TRUE) + gwodegree(1, TRUE) + "
    + " + ".join(
        f"{term}(0.5, fixed=TRUE, type='{kind}')"
        for term in ("gwesp", "gwdsp")
        for kind in ("ITP", "OSP", "ISP")
    ),
}
ALIASES = {"triangles", "ttriad", "ctriad"} | {
    f"d{gw}{name}" for gw in ("", "gw") for name in ("esp", "dsp", "nsp")
}
# These need a bipartite network, and tests/test_bipartite.py checks them.
OF_MODES = {
    name.format(mode)
    for name in ("b{}star", "b{}degree", "b{}concurrent", "gwb{}degree")
    for mode in (1, 2)
}
N = 36  # More than one word of bits. The ties fall among the nodes below.
NODES = np.array([0, 1, 5, 30, 31, 32, 33, 35])


def test_the_property_test_covers_every_term():
    used = {call.name for formula in FORMULAS.values() for call in parse(formula)}
    assert used == BUILDERS.keys() - ALIASES - OF_MODES


@cache
def compiled(directed):
    spec = Specification.of(FORMULAS[directed], [oracle.network(N, [(0, 1)], directed)])
    changes = on_device(spec.changes)
    layouts = [store.layout_for(N, directed, 8, bits) for bits in (True, False)]

    def change(view, layout):
        return jax.jit(lambda table, i, j: changes.dependent(view(table, layout), i, j)[1])

    views = [(change(view, own), own) for view in (Looped, Vectorised) for own in layouts]
    return jax.jit(lambda matrix: changes.of_matrix(matrix, directed)), views


@pytest.mark.parametrize("directed", [False, True])
@settings(max_examples=150)
@given(seed=st.integers(0, 2**32 - 1), density=st.floats(0, 1))
def test_the_change_statistic_is_the_difference_of_the_statistics(directed, seed, density):
    statistics, views = compiled(directed)
    rng = np.random.default_rng(seed)
    dyads = NODES[np.array(oracle.dyads(len(NODES), directed))]
    ties = rng.permutation(dyads[rng.random(len(dyads)) < density])
    i, j = rng.permutation(NODES)[:2].astype(np.int32)
    matrix = np.zeros((N, N), np.float32)
    matrix[tuple(ties.T)] = 1

    def with_tie(value):
        own = matrix.copy() if directed else matrix + matrix.T
        own[i, j] = value
        own[j, i] = own[j, i] if directed else value
        return statistics(own)

    expected = with_tie(1) - with_tie(0)
    for change, layout in views:
        np.testing.assert_allclose(change(store.pack(ties, layout), i, j), expected, atol=2e-3)


@pytest.mark.parametrize("directed", [False, True])
def test_adding_ties_one_by_one_gives_the_definition(directed):
    net = oracle.random_network(20, 60, 0, directed)
    formula = (
        FORMULAS[directed].replace(" + gwesp(cutoff=3)", "").replace(" + gwdegree(cutoff=2)", "")
    )
    formula += " + nodecov('x') + " + ("sender + receiver" if directed else "sociality")
    dense = jn.ERGM(formula).bind(net).statistics(oracle.matrix(net))
    np.testing.assert_allclose(jn.statistics(formula, net), dense, rtol=1e-5, atol=1e-4)


def test_the_triad_census_agrees_with_networkx():
    net = oracle.random_network(25, 220, 1, directed=True)
    expected = {f"triadcensus.{k}": v for k, v in nx.triadic_census(net.to_networkx()).items()}
    assert min(expected.values()) > 0
    assert jn.statistics("triadcensus(0:15)", net).to_dict() == expected


def test_a_curved_term_gives_the_counts_that_it_weights():
    net = oracle.random_network(20, 60, 0)
    counts = jn.statistics("gwesp(cutoff=4)", net)
    assert list(counts.index) == ["esp#1", "esp#2", "esp#3", "esp#4"]
    assert counts.tolist() == jn.statistics("esp(1:4)", net).tolist()


def test_distance():
    net = oracle.network(3, [(0, 1), (0, 2)]).with_attributes(lat=[60, 60, 60], lon=[0, 1, 0])
    found = jn.statistics(
        "distance(c('lat', 'lon'), log=FALSE) + distance('lon', offset=2) + "
        "distance(c('lon', 'g'), metric='manhattan', log=FALSE)",
        net,
    )
    assert list(found.index) == ["distance.lat.lon", "log.distance.lon", "distance.lon.g"]
    np.testing.assert_allclose(found, [55.597, np.log(3) + np.log(2), 2], rtol=1e-4)


def own_triangles(change):
    return jn.NetworkTerm("own", lambda a: jnp.trace(a @ a @ a) / 6, change)


def test_a_users_term_fits_like_the_built_in_one():
    net = oracle.random_network(12, 22, 2)
    term = own_triangles(lambda graph, i, j: graph.shared(i, j))
    own, built_in = (jn.fit(jn.ERGM(["edges", t]), net, seed=0) for t in (term, "triangle"))
    np.testing.assert_allclose(own.coef, built_in.coef, atol=1e-9)
    assert list(own.coef.index) == ["edges", "own"]


def test_a_users_term_may_sort():
    def change(graph, i, j):
        return 2 * jnp.sort(jnp.stack([graph.degree(i), graph.degree(j)])).sum() + 2

    squares = jn.NetworkTerm("squares", lambda a: (a.sum(0) ** 2).sum(), change)
    assert jn.statistics(squares, oracle.network(4, [(0, 1), (1, 2)])).tolist() == [6]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda graph, i, j: graph.degree(i), "Make them agree"),
        (lambda graph, i, j: 1 if graph.tie(j, i) else 0, "jax.numpy in place of"),
    ],
)
def test_a_users_wrong_term_is_refused(change, message):
    with pytest.raises(jn.ModelError, match=message):
        jn.statistics(own_triangles(change), oracle.network(4, [(0, 1)]))


@pytest.mark.parametrize(
    ("formula", "directed", "message"),
    [
        ("gwesb(1)", False, "Did you mean 'gwesp'"),
        ("mutual", False, "undirected"),
        ("kstar(2)", True, "Use istar or ostar"),
        ("idegree(1)", False, "Use degree"),
        ("sociality", True, "sender and receiver"),
        ("kstar(0)", False, "whole numbers from 1"),
        ("cycle(5)", False, "from 3 to 4"),
        ("gwesp(fixed=TRUE)", False, "needs a value"),
        ("gwesp(-1, fixed=TRUE)", False, "decay is a number"),
        ("gwesp(1, type='RTP')", True, "type is one of"),
        ("altkstar(2)", False, "fixed=TRUE"),
        ("offset(1)", False, "offset takes one term"),
        ("distance('g', metric='sphere')", False, "two columns"),
        ("", False, "no terms"),
    ],
)
def test_a_bad_term_is_named(formula, directed, message):
    with pytest.raises(jn.ModelError, match=message):
        jn.statistics(formula, oracle.network(4, [(0, 1)], directed))
