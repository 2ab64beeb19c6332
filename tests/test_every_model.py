"""What must hold for every model in tests/models.py."""

import io
from functools import cache
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

import jaxnet as jn
from tests.data import SLOW
from tests.models import MODELS, N, all_pairs, people, two_towns

TOWNS, PAIRS = two_towns(), all_pairs()
MARKUP = ["=1+1", "$x$", "[bold]", "<b>", r"$\nonsense$"]
# Their alphabetical order is the reverse of the nodes'.
NAMES = np.array([f"{99 - k} {MARKUP[k % 5]}" for k in range(N)])


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    """One model's tests run together, and so share its compiled code."""
    return request.param


@cache
def of_towns(name):
    return MODELS[name].fit(TOWNS)


@cache
def of_renamed_towns(name):
    nodes = TOWNS.nodes.set_axis(pd.Index(NAMES, name="id"))
    return MODELS[name].fit(jn.Network.from_edges(NAMES[TOWNS.edge_index], nodes))


def assert_same(name, fit, scale=1.0):
    """Up to the method's own noise, and to the names of blocks."""
    case, first = MODELS[name], of_towns(name)
    gaps = abs(fit.predict(PAIRS) - first.predict(PAIRS))
    assert (gaps.max() if case.one_peak else gaps.mean()) < case.noise / 2
    assert fit.bic == pytest.approx(first.bic, abs=10 * case.noise)
    assert fit.status.equals(first.status)
    if "labels" in fit.state:
        labels = pd.DataFrame({"new": fit.labels, "old": first.labels})
        assert len(labels.drop_duplicates()) == labels.old.nunique() == labels.new.nunique() == 2
        np.testing.assert_allclose(np.sort(fit.coef), np.sort(first.coef), rtol=case.noise)
        return
    se = first.se if case.has_errors else of_towns("latent mcmc").se
    assert (abs(fit.coef * scale - first.coef) < case.noise * se).all()
    np.testing.assert_allclose(fit.se * scale, first.se, rtol=case.se_noise)


def test_shuffling_rows_changes_only_the_order(name):
    rng = np.random.default_rng(0)
    edges = rng.permuted(rng.permutation(TOWNS.edge_index), axis=1)
    fit = MODELS[name].fit(jn.Network.from_edges(edges, TOWNS.nodes.iloc[rng.permutation(N)]))
    assert_same(name, fit)


def test_renaming_ids_changes_only_the_names(name):
    fit, first = of_renamed_towns(name), of_towns(name)
    pd.testing.assert_frame_equal(fit.table(), first.table())
    np.testing.assert_array_equal(fit.predict(NAMES[PAIRS]), first.predict(PAIRS))
    for result in {"positions", "labels", "memberships"} & set(fit.state):
        assert getattr(fit, result).index.tolist() == NAMES.tolist()
        np.testing.assert_array_equal(getattr(fit, result), getattr(first, result))


def test_rescaling_a_covariate_changes_only_its_scale(name):
    fit = MODELS[name].fit(TOWNS.with_attributes(age=TOWNS.nodes.age * 1e6))
    assert_same(name, fit, np.where(fit.coef.index.str.contains("age"), 1e6, 1))


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_rescaling_coordinates_changes_only_alpha(factor):
    fit = MODELS["spatial"].fit(TOWNS.with_attributes(**(TOWNS.nodes[["x", "y"]] * factor)))
    shift = (fit.coef - of_towns("spatial").coef).tolist()
    assert shift == pytest.approx([0, 0, -np.log(factor)], abs=1e-3)


def test_labels_stay_text_in_a_plot_and_an_unknown_option_is_named(name):
    fit = of_renamed_towns(name)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        fit.plot().savefig(file := io.BytesIO(), format="svg")
    shown = set(ElementTree.fromstring(file.getvalue()).itertext())
    assert set(NAMES) <= shown if "positions" in fit.state else len(shown) > 3
    with pytest.raises(jn.ModelError, match="no option 'colour_by'"):
        fit.plot(colour_by="age")


def test_labels_stay_text_in_tables_and_notebooks():
    net = TOWNS.with_attributes(kind=[MARKUP[k % 5] for k in range(N)])
    fit = jn.fit(jn.ERGM("nodefactor('kind', levels=TRUE)"), net)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        fit.plot().savefig(file := io.BytesIO(), format="svg")
    page = ElementTree.fromstring(fit.table()._repr_html_().replace("style scoped", "style"))
    for label in (f"nodefactor.kind.{label}" for label in MARKUP):
        assert label in repr(fit)
        assert label in page.itertext()
        assert label in ElementTree.fromstring(file.getvalue()).itertext()
    assert "mathjax_ignore" in page.find("table").get("class")


def test_a_hub_costs_nothing_without_dyad_dependent_terms():
    fit = jn.fit(jn.ERGM("edges"), star(MODELS["blocks"]))
    assert fit.coef.item() == pytest.approx(np.log(2 / 49_998))


def star(case):
    n = 50_000 if SLOW else case.star
    return people(np.column_stack([np.zeros(n - 1, int), np.arange(1, n)]), n)


def components(case):
    """Seven triangles with a tail, and four isolates."""
    shape = np.array([(0, 1), (1, 2), (0, 2), (2, 3)])
    return people(np.vstack([shape + k for k in range(0, N - 4, 4)]))


AWKWARD = {
    "no edges": lambda case: people([]),
    "complete": lambda case: people(PAIRS),
    "two nodes": lambda case: people([(0, 1)], 2),
    "two strangers": lambda case: people([], 2),
    "one node": lambda case: people([], 1),
    "star": star,
    "components": components,
    "one address": lambda case: TOWNS.with_attributes(x=1.0, y=2.0),
    "constant": lambda case: TOWNS.with_attributes(age=30.0),
}


def refusal(name, kind):
    """What the error must say, or None where the model must answer."""
    uses = MODELS[name].uses
    if kind == "one node":
        return "no dyads|at least two nodes"
    if kind in ("no edges", "two strangers") and name != "blocks":
        return "no edges|nodes with a tie|Every observed dyad is the same"
    if kind in ("complete", "two nodes") and name not in ("blocks", "blocks plain"):
        return "dyad.* is tied|Every observed dyad is the same"
    if kind == "star" and name in ("ergm mple", "ergm mcmle", "latent mcmc"):
        return "without the largest hubs|Use method='vi'"
    if kind == "one address" and "x" in uses:
        return "the same distance apart"
    return "absdiff.age is 0 for every dyad" if kind == "constant" and uses else None


@pytest.mark.parametrize("kind", AWKWARD)
def test_an_awkward_network_gets_a_right_answer_or_a_clear_error(name, kind):
    case = MODELS[name]
    net = AWKWARD[kind](case)
    if message := refusal(name, kind):
        with pytest.raises(jn.JaxnetError, match=message):
            case.fit(net)
        return
    if (name, kind) == ("latent mcmc", "one address") and not SLOW:
        pytest.skip("JAXNET_SLOW_TESTS is not set")
    fit = case.fit(net)
    if kind in ("one address", "constant"):  # The model does not use those columns.
        pd.testing.assert_frame_equal(fit.table(), of_towns(name).table())
    estimated = fit.table()[fit.status == "estimated"]
    assert fit.converged
    assert np.isfinite(estimated[["coef", "se"] if case.has_errors else ["coef"]]).all(axis=None)
    assert np.isfinite([fit.loglik, fit.aic, fit.bic]).all()
    assert "nan" not in fit.summary().lower().split()

    # Every model can do what one probability for all dyads does.
    m, untied = net.n_edges, net.n_dyads - net.n_edges
    null = xlogy(m, m / net.n_dyads) + xlogy(untied, untied / net.n_dyads)
    assert null - 1 <= fit.loglik <= 0
    if net.n_nodes <= 2_000:
        pairs = all_pairs(net.n_nodes)
        p, tied = fit.predict(pairs), net.adjacency().toarray()[tuple(pairs.T)]
        assert ((p >= 0) & (p <= 1)).all()
        assert p.sum() == pytest.approx(m, rel=0.2, abs=1e-6)
        if name in ("spatial", "ergm exact", "ergm mple", "blocks", "blocks plain"):
            direct = xlogy(tied, p) + xlogy(1 - tied, 1 - p)
            assert direct.sum() == pytest.approx(fit.loglik, rel=1e-4, abs=1e-6)
