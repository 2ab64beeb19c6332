"""Ego samples, missing dyads and counts between groups."""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxnet as jn
from jaxnet.dyads import exact
from tests.naive import Naive, euclidean, pairwise, people, town

XY = jn.Euclidean("x", "y")
MODEL = jn.Spatial("power_law", XY, pb="nodematch('kind')")
COEF = np.array([-0.7, 0.3, 0.2, 0.5])


def naive_of(net):
    return Naive(net, "power_law", euclidean(net.nodes), [pairwise(net.nodes, "kind", np.equal)])


@pytest.mark.parametrize("directed", [False, True])
def test_the_likelihood_is_the_sum_over_observed_dyads(directed):
    whole = town(150, directed=directed)
    hidden = np.vstack(
        [whole.edge_index[::5], np.random.default_rng(0).integers(150, size=(900, 2))]
    )
    net = whole.sampled(range(0, 150, 3)).with_missing(hidden)
    naive, bound = naive_of(net), MODEL.bind(net)
    with jax.enable_x64():
        params = bound.from_coef(COEF)
        assert bound.log_likelihood(params) == pytest.approx(naive.loglik(COEF), rel=1e-12)
        # The ties that were not observed make no difference.
        dense = bound.log_likelihood(params, adjacency=whole.adjacency().toarray())
        assert dense == pytest.approx(naive.loglik(COEF), rel=1e-12)
        keys = jax.random.split(jax.random.key(0), 50)
        batches = jax.vmap(lambda key: bound.log_likelihood(params, key, batch_size=512))(keys)
        assert abs(batches.mean() - naive.loglik(COEF)) < 4 * batches.std() / 50**0.5

    fit = jn.fit(MODEL, net, seed=0)
    assert fit.n_dyads == naive.dyads.sum()
    assert fit.loglik == pytest.approx(naive.loglik(fit.coef), abs=1e-6)
    assert np.abs(naive.cov(fit.coef) @ naive.gradient(fit.coef) / fit.se).max() < 1e-3
    np.testing.assert_allclose(fit.cov, naive.cov(fit.coef), rtol=1e-3)
    expected = naive.p(fit.coef)[naive_of(whole).dyads].sum()
    assert np.mean([n.n_edges for n in fit.simulate(30, 0)]) == pytest.approx(expected, rel=0.05)
    lengths = fit.gof(20)["tie length"]
    assert lengths["mean"].sum() == pytest.approx(net.n_edges, rel=0.1)


def test_a_sampled_fit_of_few_egos_is_the_exact_one():
    [whole] = jn.simulate(MODEL, people(20_000), [-1, 0.5, 3, 0.9], seed=0)
    net = whole.sampled(range(0, 20_000, 40))
    sampled, summed = (jn.fit(MODEL, net, method=m, seed=0) for m in ("sample", "exact"))
    assert 0 < (sampled.mc_error / sampled.se).max() <= 0.1
    assert (abs(sampled.coef - summed.coef) < 4 * sampled.mc_error).all()
    np.testing.assert_allclose(sampled.robust_se, summed.robust_se, rtol=0.05)
    assert (abs(summed.coef - [-1, 0.5, 3, 0.9]) < 4 * summed.se).all()


def test_egos_and_their_alters_are_not_taken_for_the_population():
    [whole] = jn.simulate(MODEL, people(3000), [-1, 0.5, 3, 0.9], seed=0)
    egos = np.arange(300)
    named = np.union1d(egos, whole.sampled(egos).edge_index)
    survey = jn.Network.from_edges(whole.sampled(egos).edges, whole.nodes.loc[named])
    with pytest.raises(jn.InputError, match="population sizes"):
        survey.sampled(egos)
    assert survey.sampled(egos, whole_population=True).n_edges == survey.n_edges
    dense = town(100).sampled(range(50))  # Here everyone really is named.
    assert jn.Network.from_edges(dense.edges, dense.nodes).sampled(range(50)).n_unobserved == 1225


@pytest.fixture(scope="module", params=[False, True], ids=["undirected", "directed"])
def schools(request):
    """An ego sample of people in 30 groups, one by one and as counts."""
    rng = np.random.default_rng(1)
    groups = people(30).nodes
    school = rng.integers(30, size=400)
    nodes = groups.iloc[school].assign(school=school).reset_index(drop=True).rename_axis("id")
    [whole] = jn.simulate(MODEL, jn.Network.from_edges([], nodes, request.param), COEF, seed=0)
    egos = np.flatnonzero((rng.random(400) < 0.3) & (school % 5 > 0))
    groups = groups.assign(size=np.bincount(school))
    return whole.sampled(egos), jn.GroupedNetwork.from_network(whole, "school", groups, egos)


def test_counts_give_the_fit_of_the_people_in_them(schools, monkeypatch):
    net, counts = schools
    naive, single = naive_of(net), jn.fit(MODEL, net, seed=0)
    fits = [jn.fit(MODEL, counts, method=method, seed=0) for method in ("exact", "sample")]
    monkeypatch.setattr(exact, "MOST_LISTED", 0)
    fits.append(jn.fit(MODEL, counts, method="exact"))
    # The sandwich, with a group in the place of a node.
    member = np.eye(30)[net.nodes.school]
    scores = np.einsum("ijp,ia,jb->abp", naive.scores(single.coef.to_numpy()), member, member)
    within = scores[range(30), range(30)]
    between = (scores + scores.transpose(1, 0, 2)) * (1 - np.eye(30))[..., None]
    by_group = between.sum(axis=1) + within
    meat = by_group.T @ by_group - np.einsum("abp,abq->pq", between, between) / 2
    root = np.linalg.cholesky(single.cov)
    ratios, axes = np.linalg.eigh(root.T @ meat @ root)
    robust = np.sqrt((root @ axes) ** 2 @ np.where(ratios > 0, ratios, 1))
    for fit in fits:
        assert (abs(fit.coef - single.coef) / single.se).max() < 0.01
        np.testing.assert_allclose(fit.se, single.se, rtol=0.01)
        np.testing.assert_allclose(fit.robust_se, robust, rtol=0.02)
        assert fit.bic == pytest.approx(single.bic, abs=0.05)
    with jax.enable_x64():
        bound = MODEL.bind(counts)
        params = bound.from_coef(COEF)
        assert bound.log_likelihood(params) == pytest.approx(naive.loglik(COEF), rel=1e-12)
        keys = jax.random.split(jax.random.key(0), 50)
        batches = jax.vmap(lambda key: bound.log_likelihood(params, key, batch_size=512))(keys)
        assert abs(batches.mean() - naive.loglik(COEF)) < 4 * batches.std() / 50**0.5


def test_a_fit_of_counts_does_all_that_a_fit_does(schools, tmp_path):
    counts = schools[1]
    jn.fit(MODEL, counts, seed=0).save(tmp_path / "fit")
    fit = jn.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(fit.network.ties, counts.ties)
    assert "400 nodes in 30 groups" in fit.summary()
    p = naive_of(jn.Network.from_edges([], counts.groups)).p(fit.coef)
    np.testing.assert_allclose(fit.predict([(3, 3), (3, 7)]), p[3, [3, 7]])
    totals = [drawn.n_edges for drawn in fit.simulate(50, seed=0)]
    assert abs(np.mean(totals) - counts.n_edges) < counts.n_edges**0.5
    assert fit.gof(5)["tie length"].observed.sum() == counts.n_edges
    assert len(fit.plot().axes[0].lines) == 4
    shuffled = jn.GroupedNetwork(counts.groups[::-1], counts.ties, counts.directed)
    matrix = jn.Spatial("power_law", euclidean(shuffled.groups), pb="nodematch('kind')")
    assert jn.compare([fit, jn.fit(matrix, shuffled)]).delta_bic.max() < 1e-4
    with pytest.raises(jn.ModelError, match="not comparable"):
        jn.compare([fit, jn.fit(MODEL, schools[0])])


def test_only_an_independent_ergm_takes_counts(schools):
    model = jn.ERGM("edges + nodematch('kind') + absdiff('age')")
    single, counted = (jn.fit(model, net, seed=0) for net in schools)
    np.testing.assert_allclose(counted.coef, single.coef, atol=1e-5)
    assert counted.bic == pytest.approx(single.bic)
    assert counted.predict([(1, 1)]) == pytest.approx(1 / (1 + np.exp(-single.coef[:2].sum())))
    assert counted.gof(3)["ties of a pair of groups"].observed.sum() == len(schools[1].ties)
    with pytest.raises(jn.ModelError, match="depend on each other"):
        jn.fit(jn.ERGM("edges + triangle"), schools[1])
    with pytest.raises(jn.ModelError, match="single nodes"):
        jn.statistics("edges", schools[1])


GROUPS = pd.DataFrame({"id": ["a", "b"], "size": [10, 4], "egos": [2, 1]})


def counted(rows, groups=GROUPS):
    return jn.GroupedNetwork(groups, pd.DataFrame(rows, columns=["source", "target", "ties"]))


def test_counts_stated_twice_are_counted_once():
    assert counted([("a", "b", 3), ("b", "a", 3), ("a", "a", 2)]).n_edges == 5
    assert counted([("a", "b", 3), ("b", "a", 4), ("a", "a", 2)]).n_edges == 9
    assert counted([]).n_dyads - counted([]).n_unobserved == 17 + 3 + 16


@pytest.mark.parametrize(
    ("rows", "groups", "message"),
    [
        ([("a", "b", 17)], GROUPS, "only 16 observed dyads"),
        ([("b", "b", 4)], GROUPS, "only 3 observed dyads"),
        ([("a", "b", 1.5)], GROUPS, "Row 1 .* whole number"),
        ([("a", "b", None)], GROUPS, "Row 1 .* whole number"),
        ([("a", "c", 1)], GROUPS, "Unknown id"),
        ([], GROUPS.assign(egos=[11, 1]), "egos ≤ size"),
        ([], GROUPS.drop(columns="size"), "no column 'size'"),
    ],
)
def test_impossible_counts_are_refused(rows, groups, message):
    with pytest.raises(jn.InputError, match=message):
        counted(rows, groups)


def test_a_column_of_flags_is_not_taken_for_ids():
    with pytest.raises(jn.InputError, match="not a flag"):
        town(30).sampled(np.arange(30) % 2)


def test_counts_give_posterior_draws_but_no_effects_of_single_nodes():
    groups = pd.DataFrame({"id": range(4), "size": 50, "x": [0, 1, 3, 9], "y": 0})
    nothing = jn.GroupedNetwork(groups, pd.DataFrame(columns=["source", "target", "ties"]))
    model = jn.Spatial("exponential", XY)
    [counts] = jn.simulate(model, nothing, [-1, -1], seed=0)
    fit = jn.fit(model, counts, method="importance", seed=0)
    assert set(fit.to_arviz().posterior) == set(fit.coef.index)
    with pytest.raises(jn.ModelError, match="nodefactor"):
        jn.fit(jn.ERGM("edges + sociality"), counts)
    assert jn.fit(jn.ERGM("edges + nodefactor('id')"), counts).coef.size == 4
