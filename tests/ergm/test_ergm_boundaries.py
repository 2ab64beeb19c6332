import json

import jax
import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

import jaxnet as jn
from tests.ergm import oracle

STAR = jn.Network.from_edges([(0, 1), (0, 2), (0, 3)], 6)


def test_an_absent_degree_does_not_trap_the_chains():
    net = jn.Network.from_edges([(0, 1), (1, 2), (0, 2), (2, 3), (0, 3)], 6)
    degrees = oracle.all_graphs(6, False).sum(axis=-1)
    edges, ones = degrees.sum(axis=-1) / 2, (degrees == 1).sum(axis=-1)
    exact = minimize_scalar(lambda coef: logsumexp(coef * edges[ones == 0]) - 5 * coef)
    fit = jn.fit(jn.ERGM("edges + degree(1)"), net, seed=0)
    assert fit.coef["degree1"] == -np.inf
    assert abs(fit.coef["edges"] - exact.x) < 0.2 * fit.se["edges"]
    assert fit.loglik == pytest.approx(-exact.fun, abs=0.15)


def test_a_count_that_missing_dyads_may_hide_is_not_called_infinite():
    with pytest.raises(jn.ModelError, match=r"'triangle'.*prior="):
        jn.fit(jn.ERGM("edges + triangle"), STAR.with_missing([(1, 2), (1, 3), (2, 3)]), seed=0)


def test_an_offset_that_forbids_the_observed_network_is_refused():
    with pytest.raises(jn.InputError, match="forbids it"):
        jn.fit(jn.ERGM("edges + offset(kstar(2))", offset_coef=[-np.inf]), STAR, seed=0)


def test_a_pseudo_likelihood_with_no_finite_estimate():
    both_ways = jn.Network.from_adjacency(STAR.adjacency(), directed=True)
    fit = jn.fit(jn.ERGM("edges + mutual"), both_ways, method="mple", seed=0)
    assert fit.coef.tolist() == [-np.inf, np.inf]
    assert json.dumps(fit.converged) == "true"


def test_the_sampler_starts_from_no_ties():
    bound = jn.ERGM("edges + triangle").bind(jn.Network.from_edges([], 10))
    assert 10 < bound.sample(jax.random.key(0), bound.from_coef([0, 0])).statistics[0] < 35
