"""Against R's ergm and exact enumeration, on the reference networks."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import jaxnet as jn
from tests.data import SLOW, real_network, reference
from tests.ergm import oracle

CASES = reference("ergm.json", {})
read = cache(real_network)


def cases(kind):
    """With no reference data there are none, and the test is skipped."""
    return pytest.mark.parametrize("case", CASES.get(kind, []), ids=lambda c: c.get("network", ""))


@pytest.mark.parametrize("name", sorted({case["network"] for case in CASES.get("statistics", [])}))
def test_statistics_have_rs_names_and_values(name):
    own = [case for case in CASES["statistics"] if case["network"] == name]
    formula = " + ".join(case["formula"] for case in own)
    found = jn.statistics(formula, read(name, own[0]["directed"]))
    assert list(found.index) == [name for case in own for name in case["names"]]
    np.testing.assert_allclose(found, [v for case in own for v in case["values"]], 1e-10, 1e-9)


@cases("mple")
def test_the_mple_is_rs(case):
    net = read(case["network"], case["directed"])
    fit = jn.fit(jn.ERGM(case["formula"]), net, method="mple", seed=0)
    assert list(fit.coef.index) == case["names"]
    np.testing.assert_allclose(fit.coef, case["coef"], rtol=0, atol=1e-4)
    np.testing.assert_allclose(np.diag(fit.state["naive_cov"]) ** 0.5, case["se"], rtol=1e-3)


@cases("mle")
def test_the_mle_is_the_reference(case):
    if case["network"] == "faux_dixon_high" and not SLOW:
        pytest.skip("JAXNET_SLOW_TESTS is not set")
    fit = jn.fit(jn.ERGM(case["formula"]), read(case["network"], case["directed"]), seed=0)
    assert list(fit.coef.index) == case["names"]
    within = 1.5 if any(case["mc_sd"]) else 0.1
    oracle.assert_matches(fit, case["coef"], case["se"], case["loglik"], within)


@cases("exact")
def test_the_mle_is_the_enumerated_one(case):
    nodes = pd.DataFrame({"id": range(case["n"]), **case["attributes"]})
    net = jn.Network.from_edges(case["edges"], nodes, case["directed"])
    fit = jn.fit(jn.ERGM(case["formula"]), net, seed=0)
    oracle.assert_matches(fit, case["coef"], case["se"], case["loglik"])
