import io
import json
import zipfile
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import jaxnet as jn
from jaxnet.api import loading
from jaxnet.models.spatial.curves import curves
from tests.naive import Naive, euclidean, pairwise, town

XY = jn.Euclidean("x", "y")
MODEL = jn.Spatial("power_law", XY, pb="nodefactor('kind') + absdiff('age')")


@pytest.fixture(scope="module")
def fit():
    return jn.fit(MODEL, town(250), seed=1)


def expected_p(fit, nodes):
    kind = pairwise(nodes, "kind", lambda a, b: 1.0 * (a == "b") + (b == "b"))
    gap = pairwise(nodes, "age", lambda a, b: abs(a - b))
    return Naive(fit.network, "power_law", euclidean(nodes), [kind, gap]).p(fit.coef)


def test_predict_for_old_and_new_nodes(fit):
    p = expected_p(fit, fit.network.nodes)
    np.testing.assert_allclose(fit.predict([(3, 7), (9, 2)]), [p[3, 7], p[9, 2]])
    new = pd.DataFrame({"id": ["new", 3], "x": [50, 1], "y": 2, "kind": "b", "age": [900, 1]})
    p = expected_p(fit, pd.concat([fit.network.nodes, new]))
    found = fit.predict([("new", 7), ("new", 3), (9, 2)], nodes=new)
    np.testing.assert_allclose(found, [p[250, 7], p[250, 251], p[9, 2]])
    for pairs, nodes, message in [
        ([(0, "new")], None, "Unknown id"),
        ([(0, 0)], None, "itself"),
        ([(0, "new")], new.assign(kind="A"), "no coefficient for the level 'A'"),
        ([(0, "new")], new.drop(columns="age"), "'age' has no value"),
    ]:
        with pytest.raises(jn.InputError, match=message):
            fit.predict(pairs, nodes)


def test_params_are_those_of_bind(fit):
    assert MODEL.bind(fit.network).log_likelihood(fit.params) == pytest.approx(fit.loglik, rel=1e-5)
    drawn = [
        jn.simulate(MODEL, fit.network, coef, seed=3)[0] for coef in (fit.coef, fit.coef[::-1])
    ]
    for net in drawn:
        np.testing.assert_array_equal(net.edge_index, fit.simulate(seed=3)[0].edge_index)


def test_summary_claims_significance_by_the_larger_error(fit):
    table = fit.table()
    np.testing.assert_allclose(table.z, fit.coef / np.maximum(fit.se, fit.robust_se))
    for text in (*fit.coef.index, "Robust SE", f"{fit.bic:,.2f}", "31,125 dyads"):
        assert text in fit.summary()


def test_compare_ranks_fits_of_the_same_ties_only(fit):
    net = fit.network
    shuffled = jn.Network.from_edges(net.edges, net.nodes[::-1])
    plain = jn.fit(jn.Spatial("power_law", XY), shuffled)
    table = jn.compare({"covariates": fit, "true": plain})
    assert list(table.index) == ["true", "covariates"]
    assert table.delta_bic.tolist() == pytest.approx([0, fit.bic - plain.bic])
    with pytest.raises(jn.ModelError, match="different nodes or ties"):
        jn.compare([fit, jn.fit(plain.model, plain.simulate(seed=0)[0])])


@pytest.mark.parametrize("directed", [False, True])
def test_gof_counts_equal_networkx(directed):
    net = town(120, directed=directed)
    gof, graph = jn.fit(jn.Spatial("exponential", XY), net).gof(nsim=5), net.to_networkx()
    behind = graph.pred if directed else graph.adj
    steps = Counter(
        d for _, row in nx.all_pairs_shortest_path_length(graph) for d in row.values() if d
    )
    steps = {d: count // (1 if directed else 2) for d, count in steps.items()}
    degrees = graph.in_degree if directed else graph.degree
    for name, counts in {
        "in-degree" if directed else "degree": Counter(d for _, d in degrees),
        "shared partners": Counter(len({*graph[i]} & {*behind[j]}) for i, j in graph.edges),
        "path length": steps | {np.inf: net.n_dyads - sum(steps.values())},
    }.items():
        observed = gof[name].observed
        assert observed[observed > 0].to_dict() == pytest.approx(
            {k: v for k, v in counts.items() if v}
        )
    assert gof["tie length"].observed.sum() == net.n_edges


def test_gof_passes_the_true_model_and_fails_a_wrong_one():
    net = town(500, coef=(1, 1.5, 0.5))
    right, wrong = (
        jn.fit(jn.Spatial(sif, XY), net, seed=0).gof() for sif in ("power_law", "exponential")
    )
    assert (right["tie length"].p < 0.05).mean() < 0.2 < 0.5 < (wrong["tie length"].p < 0.05).mean()
    assert "tie length" in str(right)
    assert len(right.plot().axes) == 4


def test_curves_follow_the_model_over_the_observed_rates():
    net = town(250)
    fit = jn.fit(jn.Spatial("power_law", XY, pb="nodematch('kind')"), net)
    different, same = curves(fit, *fit.model._fitted(fit), None, 6)
    assert (different.label, same.label) == ("different kind", "same kind")
    distance, p, low, high = same.fitted.to_numpy().T
    np.testing.assert_allclose(p, Naive(net, "power_law", distance, [1]).p(fit.coef))
    assert ((low < p) & (p < high)).all()
    at_points = Naive(net, "power_law", same.observed.distance, [1]).p(fit.coef)
    assert np.median(np.abs(np.log(same.observed.rate / at_points))) < 0.2


def test_plots_have_log_axes_and_keep_labels_as_text():
    net = town(250)
    net = net.with_attributes(kind=net.nodes.kind.map({"a": r"$\nonsense$", "b": "_b\x1b[2J"}))
    fit = jn.fit(MODEL, net)
    assert "\x1b" not in fit.summary()
    for options in ({}, {"by": "absdiff.age"}):
        figure = fit.plot(**options)
        figure.savefig(io.BytesIO())
        (axes,) = figure.axes
        assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
        assert len(axes.get_legend().texts) == len(axes.collections) == 3


def test_a_saved_fit_comes_back_whole(tmp_path):
    net = town(80, directed=True)
    nodes = net.nodes.rename(index=lambda k: (k, "x") if k % 2 else k).assign(
        club=pd.Categorical(net.nodes.club % 2, [1, 0], ordered=True),
        notes=[None, 1, "one", 2.5] * 20,
        joined=pd.Timestamp("2011-01-01"),
    )
    net = jn.Network(nodes, net.edge_index, True, np.arange(net.n_edges) + 0.5)
    net = net.with_dyad_covariates(kin=scipy.sparse.random_array((80, 80), density=0.3, rng=0))
    model = jn.Spatial("exponential", euclidean(nodes), pb="nodefactor('club') + edgecov('kin')")
    fit = jn.fit(model, net)
    fit.save(tmp_path / "fit.jaxnet")
    back = jn.load(tmp_path / "fit.jaxnet")
    assert back.summary() == fit.summary()
    pd.testing.assert_frame_equal(back.table(), fit.table())
    pd.testing.assert_frame_equal(back.network.nodes, net.nodes)
    pd.testing.assert_frame_equal(back.network.edges, net.edges)
    np.testing.assert_array_equal(back.predict(net.edges), fit.predict(net.edges))
    assert [path.name for path in tmp_path.iterdir()] == ["fit.jaxnet"]


def test_format_version_1_still_opens():
    fit = jn.load(Path(__file__).parent / "saved" / "spatial-v1.jaxnet")
    assert (fit.network.n_nodes, fit.seed, fit.converged) == (60, 1, True)
    p = expected_p(fit, fit.network.nodes)
    np.testing.assert_allclose(fit.predict([(3, 7)]), p[3, 7])
    assert fit.loglik == pytest.approx(jn.fit(fit.model, fit.network).loglik)


def test_damaged_foreign_and_newer_files_are_refused(fit, tmp_path):
    path = tmp_path / "fit.jaxnet"
    fit.save(path)
    whole = path.read_bytes()

    def rewritten(name, content):
        with (
            zipfile.ZipFile(io.BytesIO(whole)) as old,
            zipfile.ZipFile(new := io.BytesIO(), "w") as archive,
        ):
            for member in old.namelist():
                archive.writestr(member, content if member == name else old.read(member))
        return new.getvalue()

    np.save(pickled := io.BytesIO(), np.array([print] * 5), allow_pickle=True)
    for content, message in [
        (whole[:-100], "damaged"),
        (b"robust_cow".join(whole.rsplit(b"robust_cov", 1)), "damaged"),
        (b"source,target", "not a saved"),
        (rewritten("coef.npy", pickled.getvalue()), "damaged"),
        (
            rewritten("manifest.json", json.dumps({"format": "jaxnet-fit", "version": 99})),
            "Upgrade",
        ),
    ]:
        path.write_bytes(content)
        with pytest.raises(jn.InputError, match=message):
            jn.load(path)


def test_each_saved_kind_opens_as_its_own_model():
    assert [model().kind for model in loading.MODELS.values()] == list(loading.MODELS)
