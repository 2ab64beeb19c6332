"""Models and networks on which a plausible number with no message would be the worst outcome."""

import numpy as np
import pandas as pd
import pytest

import jaxnet as jn
from tests.data import slow
from tests.ergm import oracle
from tests.ergm.oracle import GWESP


@pytest.mark.parametrize("method", ["mcmle", "mple"])
def test_infinite_estimates_are_named(method):
    nodes = pd.DataFrame({"id": list("abcdef"), "group": list("xxxyyy")})
    net = jn.Network.from_edges([("a", "b"), ("b", "c"), ("d", "e")], nodes)
    fit = jn.fit(jn.ERGM("edges + nodematch('group')"), net, method=method)
    assert fit.coef.tolist() == [-np.inf, np.inf]
    assert "No finite estimate exists for 'edges', 'nodematch.group'" in fit.summary()
    assert fit.state["finite_coef"].sum() == pytest.approx(0, abs=1e-4)
    assert fit.loglik == pytest.approx(6 * np.log(0.5), abs=1e-4)
    with pytest.raises(jn.ModelError, match="sum undefined"):
        jn.simulate(fit.model, net, fit.coef)
    with pytest.raises(jn.ModelError, match="must be finite"):
        fit.model.bind(net).from_coef(fit.coef)


@pytest.mark.parametrize("method", ["mcmle", "mple"])
def test_infinite_covariates_leave_the_dependent_terms_to_be_fitted(method):
    half = oracle.random_network(12, 20, 0).edge_index
    net = oracle.network(24, np.vstack([2 * half, 2 * half + 1]))
    fit = jn.fit(jn.ERGM(f"edges + nodematch('g') + {GWESP}"), net, seed=0, method=method)
    apart = jn.fit(
        jn.ERGM(f"edges + {GWESP}"), [oracle.network(12, half)] * 2, seed=0, method=method
    )
    assert fit.coef.tolist()[:2] == [-np.inf, np.inf]
    assert fit.coef.iloc[2] == pytest.approx(apart.coef.iloc[1], abs=0.1 * apart.se.iloc[1])
    assert fit.loglik == pytest.approx(apart.loglik, abs=0.2)


def test_an_extreme_combination_of_dependent_terms_is_not_called_converged():
    net = oracle.network(8, [(0, 1), (1, 0), (2, 3), (3, 2), (1, 4), (4, 1)], directed=True)
    with pytest.raises(jn.ConvergenceError, match="no finite estimate of 'edges', 'mutual'"):
        jn.fit(jn.ERGM("edges + mutual"), net, seed=0)


@pytest.mark.parametrize(
    ("formula", "relation"),
    [
        ("edges + nodefactor('g', levels=TRUE)", r"nodefactor.g.1 = 2 × edges − nodefactor.g.0"),
        ("edges + kstar(1:2)", "kstar1 by 2 × edges"),
        ("edges + twopath + kstar(2)", "kstar2 by 1 × twopath"),
    ],
)
def test_collinear_terms_are_refused_with_their_relation(formula, relation):
    with pytest.raises(jn.ModelError, match=relation):
        jn.fit(jn.ERGM(formula), oracle.random_network(10, 15, 0))


@pytest.mark.parametrize("driver", ["serial", pytest.param("many", marks=slow)])
def test_a_degenerate_simulation_fills_the_network_and_loses_no_tie(driver):
    model = jn.ERGM("edges + triangle", driver=driver)
    for net in jn.simulate(model, oracle.network(30, []), [-2, 1], nsim=3, seed=0):
        assert 433 <= len(np.unique(net.edge_index, axis=0)) == net.n_edges <= 435


def test_a_degenerate_fit_names_the_term_and_the_cure():
    cliques = [(k + i, k + j) for k in range(0, 20, 5) for i, j in oracle.dyads(5, False)]
    net = oracle.network(30, cliques + [(k, k + 10) for k in range(10, 20)])
    with pytest.raises(jn.DegeneracyError, match=r"triangle runs away.*gwesp") as caught:
        jn.fit(jn.ERGM("edges + triangle"), net, seed=0)
    header, edges, _ = str(caught.value).splitlines()[-3:]
    assert header.split()[:3] == ["coefficient", "observed", "simulated"]
    assert float(edges.split()[2]) == 50
    assert float(edges.split()[3]) > 200
    fit = caught.value.fit
    assert not fit.converged
    assert fit.summary().startswith("NOT CONVERGED")
    assert edges in fit.summary()


def test_chains_frozen_in_separate_phases_are_called_degenerate():
    # With this seed one chain empties and the other fills a clique, and their mean looks near.
    model = jn.ERGM("edges + offset(kstar(2))", offset_coef=[9])
    with pytest.raises(jn.DegeneracyError, match=r"kstar\(2\) runs away"):
        jn.fit(model, oracle.random_network(30, 50, 0), seed=8)


def test_a_cutoff_that_matters_is_refused():
    model = jn.ERGM("edges + gwdegree(cutoff=7)")
    net = jn.simulate(model, oracle.network(600, []), [-5.2, 2.0, 1.2], seed=0)[0]
    with pytest.raises(jn.ModelError, match="Raise cutoff="):
        jn.fit(model, net, method="mple", seed=0)


def test_dyad_counts_do_not_overflow():
    n = 70_000
    ring = jn.Network.from_edges(np.column_stack([np.arange(n), np.roll(np.arange(n), 1)]), n)
    fit = jn.fit(jn.ERGM("edges"), ring)
    assert fit.n_dyads == 2_449_965_000
    assert fit.coef["edges"] == pytest.approx(-10.4631, abs=1e-4)
    (independent,) = fit.simulate(seed=0)
    (by_chain,) = jn.simulate(jn.ERGM("edges + triangle"), ring, [fit.coef["edges"], 0], seed=0)
    for net in (independent, by_chain):
        assert abs(net.n_edges - n) < 4 * 265
        assert net.edge_index.mean() == pytest.approx(n / 2, rel=0.01)
        assert np.diff(net.edge_index).mean() == pytest.approx(n / 3, rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "net", "message"),
    [
        ({"formula": "edges + offset(triangle)"}, None, "offset_coef"),
        ({"formula": "offset(edges)", "offset_coef": -1}, None, "Every term is an offset"),
        ({"formula": "edges", "offset_coef": ["a"]}, None, "list of numbers"),
        ({"formula": "edges", "constraints": "~edges"}, None, "bound on degree"),
        ({"formula": "edges", "constraints": "bd(maxout=1)"}, None, "Raise the bound"),
        ({"formula": "edges", "driver": "gpu"}, None, "Unknown driver"),
        ({"formula": "edges + triangle"}, oracle.network(4, []), "no edges"),
        ({"formula": "edges"}, [oracle.network(2, []), oracle.network(2, [], True)], "directed"),
    ],
)
def test_a_users_mistake_is_named(arguments, net, message):
    with pytest.raises(jn.JaxnetError, match=message):
        jn.fit(jn.ERGM(**arguments), net or oracle.network(4, [(0, 1), (1, 2)]))
