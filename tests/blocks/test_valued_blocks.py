import itertools
import json
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.models.blocks.search.partition import Partition
from jaxnet.models.blocks.search.values import Values
from tests.blocks import naive
from tests.data import needs_data, real_network, slow

FAMILIES = ["poisson", "negative_binomial", "normal"]
SHAPES = ["undirected", "directed", "bipartite"]


def partly_seen(family, shape, n, gap=0.8, uneven=0.5, **options):
    net = naive.planted(family, shape, n, gap, uneven, **options)[0]
    return naive.partly_observed(net, np.random.default_rng(0))


def regression(fit):
    """The observed dyads, their values, and a column for each mean."""
    net, seen = fit.network, naive.observed(fit.network)
    i, j = np.nonzero(seen if net.directed else np.triu(seen))
    ends = fit.labels.to_numpy()[np.stack([i, j])]
    names = [f"mean.{r}.{s}" for r, s in (ends if net.directed else np.sort(ends, axis=0)).T]
    return i, j, net.adjacency(True).toarray()[i, j], pd.get_dummies(names, dtype=float)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("family", FAMILIES)
def test_the_plain_model_is_statsmodels_glm(family, shape):
    fit = jn.fit(jn.BlockModel("group", False, family), partly_seen(family, shape, 45))
    _, _, y, x = regression(fit)
    if family == "normal":
        peer = sm.OLS(y, x).fit()
        coef, se = peer.params, peer.bse
    else:
        kind = sm.Poisson if family == "poisson" else sm.NegativeBinomial
        start = kind(y, x).fit(disp=0, maxiter=200).params
        peer = kind(y, x).fit(start, "newton", disp=0)
        coef, se = np.exp(peer.params), np.exp(peer.params) * peer.bse
    np.testing.assert_allclose(fit.coef[x.columns], coef[x.columns], rtol=1e-4)
    np.testing.assert_allclose(fit.se[x.columns], se[x.columns], rtol=1e-4)
    assert fit.loglik == pytest.approx(peer.llf, abs=1e-4)
    if family == "negative_binomial":
        k, error = peer.params["alpha"], peer.bse["alpha"]
        assert fit.coef["dispersion.intercept"] == pytest.approx(np.log(k), abs=1e-4)
        assert fit.se["dispersion.intercept"] == pytest.approx(error / k, rel=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("family", FAMILIES)
def test_degree_correction_is_a_glm_with_a_column_for_each_node(family, shape):
    fit = jn.fit(jn.BlockModel("group", True, family), partly_seen(family, shape, 30, level=2))
    (i, j, y, x), each = regression(fit), np.eye(30)
    nodes = [each[i], each[j]] if shape == "directed" else [each[i] + each[j]]
    law = sm.families.Gaussian() if family == "normal" else sm.families.Poisson()
    if family == "negative_binomial":
        law = sm.families.NegativeBinomial(alpha=np.exp(fit.coef.iloc[-1]))
    basis, sizes, _ = np.linalg.svd(np.hstack([x, *nodes]), full_matrices=False)
    peer = sm.GLM(y, basis[:, sizes > 1e-8], law).fit(tol=1e-12)
    np.testing.assert_allclose(fit.predict(np.stack([i, j], axis=1)), peer.mu, rtol=1e-4)
    assert fit.loglik == pytest.approx(naive.valued_log_likelihood(fit), abs=1e-4)
    assert fit.n_parameters == peer.df_model + 1 + (family != "poisson")


def test_robust_errors_are_a_sandwich():
    net = naive.planted("negative_binomial", "directed", 30, 0.8)[0]
    fit = jn.fit(jn.BlockModel("group", False, "poisson"), net)
    i, j, y, x = regression(fit)
    for name in ("mean.0.0", "mean.0.1"):
        own = x[name].to_numpy() > 0
        touch = sum(a[own, None] == b[own] for a in (i, j) for b in (i, j)) > 0
        misses = y[own] - y[own].mean()
        assert fit.robust_se[name] == pytest.approx(np.sqrt(misses @ touch @ misses) / own.sum())
    assert "negative_binomial" in fit.notes[0]


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize(("family", "shape"), [*itertools.product(FAMILIES[1:], SHAPES)])
def test_moves_gain_what_they_promise(family, shape, corrected):
    graph = Values(partly_seen(family, shape, 30), family, corrected, True).graph()
    rng = np.random.default_rng(0)
    partition = Partition(graph, rng.integers(3, size=graph.n_nodes) + 3 * graph.whole, True)
    for node in rng.permutation(graph.n_nodes)[:6, None]:
        before, new = partition.value, (partition.labels[node] + 1) % 3 + 3 * graph.whole[node]
        [gain] = partition.gains(node, new)
        partition.move(node, new)
        assert Partition(graph, partition.labels, True).value == pytest.approx(before + gain)


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize(("family", "shape"), [*zip(FAMILIES, SHAPES, strict=True)])
def test_blocks_are_found_in_the_values_of_a_complete_network(family, shape, corrected):
    for gap in (-0.6, 0):
        net = naive.planted(family, shape, 90, gap, 0.5 * corrected, level=9, spread=0.2)[0]
        assert net.n_edges == net.n_dyads
        labels = jn.fit(jn.BlockModel(None, corrected, family), net, seed=0).labels
        truth = net.nodes["group" if gap else "mode"]
        assert labels.nunique() == truth.nunique()
        assert (labels.groupby(truth).nunique() == 1).all()


@pytest.mark.parametrize("fitted", FAMILIES)
@pytest.mark.parametrize(("level", "spread"), [(-1, 1), (6, 30)])
def test_overdispersion_is_not_taken_for_blocks(level, spread, fitted):
    uneven = 0 if fitted == "normal" else 1.5
    net = partly_seen("negative_binomial", "undirected", 150, 0, uneven, level=level, spread=spread)
    assert jn.fit(jn.BlockModel(family=fitted), net, seed=0).labels.nunique() == 1


@pytest.mark.parametrize("corrected", [False, True])
def test_values_that_say_nothing_add_no_blocks(corrected):
    net = jn.block_graph([400] * 3, 0.003 + 0.03 * np.eye(3), 0)
    net = replace(net, weights=np.random.default_rng(0).geometric(0.25, net.n_edges) * 1.0)
    labels = jn.fit(jn.BlockModel(None, corrected, "poisson"), net, seed=0).labels
    assert labels.nunique() == 3
    assert naive.nmi(labels, net.nodes.block) > 0.9


@pytest.mark.parametrize("family", ["normal", "negative_binomial"])
@pytest.mark.parametrize(
    ("within", "between"), [(0.2, 0.02), (0.95, 0.2), (0.3, 0.3), (0.85, 0.85), (0.97, 0.97)]
)
def test_ties_of_one_size_among_zeros_give_the_planted_blocks(within, between, family):
    net = jn.block_graph([60] * 3, between + (within - between) * np.eye(3), 0)
    net = replace(net, weights=np.full(net.n_edges, -0.2 if family == "normal" else 20.0))
    labels = jn.fit(jn.BlockModel(None, False, family), net, seed=0).labels
    assert labels.nunique() == (3 if within > between else 1)
    assert within == between or naive.nmi(labels, net.nodes.block) > 0.9


@pytest.mark.parametrize("absent", [1, 60])
@pytest.mark.parametrize(("family", "shape"), [*zip(FAMILIES, SHAPES, strict=True)])
def test_a_few_absent_ties_neither_hide_blocks_nor_add_any(family, shape, absent):
    gap, level, spread = (1, 100, 0.5) if family == "normal" else (0.1, 7, 0.001)
    net = naive.planted(family, shape, 120, gap, 0, level=level, spread=spread)[0]
    kept = np.random.default_rng(0).permutation(net.n_edges) >= absent
    net = replace(net, edge_index=net.edge_index[kept], weights=net.weights[kept])
    labels = jn.fit(jn.BlockModel(None, False, family), net, seed=0).labels
    assert naive.nmi(labels, net.nodes.group) == pytest.approx(1)


def test_faint_blocks_are_found_within_plain_ones():
    net = naive.planted("normal", "undirected", 80, 1, 0, count=4)[0]
    halves = net.edge_index % 2
    net = replace(net, weights=net.weights + 1000 * np.equal(*halves.T))
    fit = jn.fit(jn.BlockModel(family="normal"), net, seed=0)
    assert naive.nmi(fit.labels, net.nodes.group) == pytest.approx(1)


def test_the_order_of_the_rows_makes_no_difference():
    net = naive.planted("normal", "undirected", 40, 0)[0]
    shuffled = jn.Network.from_edges(net.edges, np.random.default_rng(0).permutation(40))
    one, other = (jn.fit(jn.BlockModel(4, family="normal"), own, seed=0) for own in (net, shuffled))
    assert other.labels.sort_index().tolist() == one.labels.tolist()


@settings(max_examples=50)
@given(
    n=st.integers(3, 10),
    kind=st.tuples(st.sampled_from(FAMILIES), st.sampled_from(SHAPES)),
    level=st.sampled_from([-3, 0, 12]),
    flags=st.tuples(st.booleans(), st.booleans()),
    blocks=st.sampled_from([None, 2, 3, "group"]),
    seed=st.integers(0, 999),
)
def test_any_small_network_is_fitted_or_refused(n, kind, level, flags, blocks, seed):
    (hidden, corrected), net = flags, naive.planted(*kind, n, 1, level=level, seed=seed)[0]
    net = net.with_missing([(0, n - 1), (1, n - 1)]) if hidden else net
    try:
        fit = jn.fit(jn.BlockModel(blocks, corrected, kind[0]), net, seed=seed)
    except jn.JaxnetError as error:
        if "No dyad" in str(error) or "Ask for fewer blocks" in str(error):
            return
        raise
    assert fit.loglik == pytest.approx(naive.valued_log_likelihood(fit), abs=1e-3) or any(
        "exactly" in note for note in fit.notes
    )
    assert not fit.robust_se.hasnans
    assert str(fit).count("nan") == 0
    np.testing.assert_allclose(fit.memberships.sum(axis=1), 1)
    assert fit.simulate(seed=0)[0].n_nodes == n


@pytest.fixture(scope="module", params=[*zip(FAMILIES, SHAPES[::-1], strict=True)], ids=str)
def fit(request):
    family, shape = request.param
    net = naive.planted(family, shape, 48, 2, level=0)[0].with_missing([(0, 47), (1, 46)])
    return jn.fit(jn.BlockModel(net.nodes.group.nunique(), True, family), net, seed=0)


def test_simulations_have_the_fitted_laws(fit):
    mean, spread = naive.probabilities(fit), np.exp(fit.coef.iloc[-1])
    variance = {"poisson": mean, "normal": spread**2 + 0 * mean}
    variance = variance.get(fit.model.family, mean + spread * mean**2)[mean != 0]
    drawn = np.array([net.adjacency(True).toarray() for net in fit.simulate(100, seed=0)])
    assert not drawn[:, mean == 0].any()
    z = (drawn - mean)[:, mean != 0] / np.sqrt(variance)
    assert abs(z.mean()) < 0.02
    assert z.std() == pytest.approx(1, abs=0.03)
    for coef in (fit.coef, fit.params):
        [net] = jn.simulate(fit.model, fit.network, coef, seed=0)
        assert net.weights.sum() == pytest.approx(fit.network.weights.sum(), rel=0.4)


def test_bind_has_the_fit_at_its_peak(fit):
    bound = fit.model.bind(fit.network)
    value, slope = jax.jit(jax.value_and_grad(bound.log_likelihood))(bound.from_coef(fit.coef))
    assert value == pytest.approx(fit.loglik, abs=0.02)
    assert max(abs(slope[name]).max() for name in ("blocks", "effects")) < 0.05
    np.testing.assert_allclose(bound.to_coef(fit.params), fit.coef, rtol=1e-5)
    dense = bound.log_likelihood(fit.params, adjacency=fit.network.adjacency(True).toarray())
    assert dense == pytest.approx(fit.loglik, abs=0.02)


def test_a_saved_fit_does_all_that_it_did(fit, tmp_path):
    fit.save(tmp_path / "fit")
    loaded = jn.load(tmp_path / "fit")
    assert loaded.summary() == fit.summary()
    assert np.array_equal(loaded.simulate(seed=1)[0].weights, fit.simulate(seed=1)[0].weights)
    checks = loaded.gof(19)
    assert min(checks[name].p.median() for name in ("total by block", "tie value")) > 0.2
    shown = loaded.plot().axes[0].images[0].get_array().data.sum()
    twice = not fit.network.directed and fit.network.is_second is None
    assert shown == pytest.approx(fit.network.weights.sum() * (1 + twice))


def test_link_prediction_uses_the_chance_of_a_count(fit):
    if fit.model.family == "normal":
        with pytest.raises(jn.ModelError, match="every dyad has a value"):
            jn.likely_ties(fit)
        return
    likely, k = jn.likely_ties(fit, 2), np.exp(fit.coef.iloc[-1])
    mean = fit.predict(likely[["source", "target"]])
    law = stats.nbinom(1 / k, 1 / (1 + k * mean))
    law = stats.poisson(mean) if fit.model.family == "poisson" else law
    np.testing.assert_allclose(likely.probability, law.sf(0))
    assert jn.cross_validate(fit, fit.network, 5, 1, seed=0).scores["auc"] > 0.65


def test_counts_that_vary_too_little_are_poisson():
    net = naive.planted("bernoulli", "undirected", 30, 1)[0]
    fits = [jn.fit(jn.BlockModel("group", family=family), net) for family in FAMILIES[:2]]
    assert fits[1].table().loc["dispersion.intercept", "status"] == "infinite"
    assert fits[1].loglik == fits[0].loglik
    assert jn.compare(fits).index[0] == 0
    with pytest.raises(jn.ModelError, match="not comparable"):
        jn.compare([fits[0], jn.fit(jn.BlockModel("group"), net)])


def test_refusals_name_the_cause():
    with pytest.raises(jn.ModelError, match="Did you mean 'poisson'"):
        jn.BlockModel(family="poison")
    model = jn.BlockModel(family="poisson")
    with pytest.raises(jn.InputError, match="has none"):
        jn.fit(model, jn.erdos_renyi(9, 0.5, 0))
    with pytest.raises(jn.InputError, match="whole number"):
        jn.fit(model, naive.planted("normal", "directed", 9, 0)[0])
    with pytest.raises(jn.ModelError, match="below 0"):
        jn.simulate(model, jn.erdos_renyi(9, 0, 0), [-1])


def test_the_command(tmp_path, capsys):
    net = naive.planted("poisson", "undirected", 45, 1, level=3)[0]
    jn.write(net, path := str(tmp_path / "ties.csv"))
    assert main(["fit", "blocks", path, "--json", "--seed", "0", "--family", "poisson"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert "mean.2.2" in printed["coef"]
    assert naive.nmi([printed["labels"][str(k)] for k in range(45)], net.nodes.group) > 0.99


@slow
@needs_data
def test_airports_fall_into_regions():
    net = real_network("usairports", directed=True)
    fit, whole = (jn.fit(jn.BlockModel(k, True, FAMILIES[1]), net, seed=0) for k in (None, 1))
    assert fit.bic < whole.bic - 5000
    assert fit.loglik == pytest.approx(naive.valued_log_likelihood(fit), abs=0.01)
    in_alaska = (net.nodes.state == "AK").groupby(fit.labels).transform("mean")
    assert ((in_alaska > 0.5) == (net.nodes.state == "AK")).mean() > 0.9
