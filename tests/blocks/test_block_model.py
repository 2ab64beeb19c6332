import itertools
import json

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxnet as jn
from jaxnet.cli import main
from tests.blocks import naive

KINDS = [*itertools.product([False, True], repeat=2)]


def assert_is_the_peak(fit, corrected):
    """In an exponential family, that is where the expected statistics are the observed ones."""
    net, p = fit.network, naive.probabilities(fit)
    residuals = (net.adjacency().toarray() - p) * naive.observed(net)
    member = np.eye(len(fit.block_matrix))[fit.state["labels"]]
    assert np.abs(member.T @ residuals @ member).max() < 0.1
    if corrected:
        assert max(np.abs(residuals.sum(axis=side)).max() for side in (0, 1)) < 0.05
    assert fit.loglik == pytest.approx(naive.log_likelihood(net, p), abs=1e-3)


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize(("directed", "hidden"), KINDS)
def test_known_labels_give_the_maximum_likelihood(directed, hidden, corrected):
    net = naive.uneven(60, directed, hidden)
    fit = jn.fit(jn.BlockModel("group", corrected), net)
    assert_is_the_peak(fit, corrected)
    assert fit.n_dyads == naive.observed(net).sum() / (2 - directed)
    assert fit.labels.equals(net.nodes.group)
    assert fit.memberships.idxmax(axis=1).equals(net.nodes.group)
    cell = naive.observed(net) & np.outer(net.nodes.group == "a", net.nodes.group == "c")
    assert fit.block_matrix.loc["a", "c"] == pytest.approx(net.adjacency().toarray()[cell].mean())


@settings(max_examples=60)
@given(
    n=st.integers(2, 12),
    p=st.sampled_from([0, 0.15, 0.5, 0.9, 1]),
    flags=st.tuples(*[st.booleans()] * 3),
    blocks=st.sampled_from([None, 1, 2, 5, "group"]),
    seed=st.integers(0, 999),
)
def test_any_small_network_is_fitted_or_refused(n, p, flags, blocks, seed):
    (directed, hidden, corrected), rng = flags, np.random.default_rng(seed)
    net = jn.erdos_renyi(n, p, seed, directed=directed).with_attributes(
        group=rng.integers(3, size=n)
    )
    net = naive.partly_observed(net, rng) if hidden else net
    tied = len(np.unique(net.edge_index))
    if net.n_unobserved == net.n_dyads or (
        blocks in (2, 5) and blocks > (n if tied and not corrected else tied)
    ):
        with pytest.raises(jn.JaxnetError, match=r"No dyad|fewer blocks"):
            jn.fit(jn.BlockModel(blocks, corrected), net, seed=seed)
        return
    fit = jn.fit(jn.BlockModel(blocks, corrected), net, seed=seed)
    assert_is_the_peak(fit, corrected)
    assert blocks in (None, "group", fit.labels.nunique())
    assert np.isfinite([*fit.coef, fit.bic]).all()
    assert not fit.robust_se.hasnans
    np.testing.assert_allclose(fit.memberships.sum(axis=1), 1)
    assert fit.simulate(seed=0)[0].n_nodes == n


@pytest.mark.parametrize(("corrected", "blocks"), [(True, None), (False, None), (True, 2)])
def test_a_large_star_is_reproduced(corrected, blocks):
    net = jn.Network.from_edges([(0, leaf) for leaf in range(1, 50_000)])
    fit = jn.fit(jn.BlockModel(blocks, corrected), net, seed=0)
    assert fit.predict([(0, 1), (1, 2)]) == pytest.approx([1, 0], abs=1e-3)
    assert fit.simulate(seed=0)[0].n_edges == pytest.approx(49_999, abs=100)


@pytest.mark.parametrize("directed", [False, True])
def test_plain_errors_are_binomial_and_robust_ones_a_sandwich(directed):
    net = naive.uneven(45, directed, hidden=False)
    fit = jn.fit(jn.BlockModel("group", False), net)
    group, y = net.nodes.group.to_numpy(), net.adjacency().toarray()
    for r, s in ("aa", "ab"):
        cell = np.outer(group == r, group == s) & naive.observed(net)
        i, j = np.nonzero(np.triu(cell) if r == s and not directed else cell)
        p, name = y[i, j].mean(), f"p.{r}.{s}"
        touch = sum(a[:, None] == b for a in (i, j) for b in (i, j)) > 0
        assert fit.coef[name] == pytest.approx(p)
        assert fit.se[name] == pytest.approx(np.sqrt(p * (1 - p) / len(i)))
        meat = (y[i, j] - p) @ touch @ (y[i, j] - p)
        assert fit.robust_se[name] == pytest.approx(np.sqrt(meat) / len(i))


def test_bic_charges_for_the_labels():
    for net, best in (jn.erdos_renyi(200, 0.05, 0), 1), (naive.uneven(90, False, False), 3):
        fits = {count: jn.fit(jn.BlockModel(count), net, seed=0) for count in (1, 2, 3, 4)}
        assert jn.compare(fits).index[0] == best


@pytest.mark.parametrize(("directed", "corrected"), KINDS)
def test_simulations_have_the_fitted_probabilities(directed, corrected):
    net = naive.uneven(50, directed, hidden=False)
    naive.assert_simulations_match(jn.fit(jn.BlockModel("group", corrected), net))


def test_simulating_from_coefficients_or_params():
    people = jn.Network.from_edges([], nodes=600).with_attributes(group=["a", "b"] * 300)
    coef = {"p.a.a": 0.1, "p.a.b": 0.01, "p.b.b": 0.6}
    [net] = jn.simulate(jn.BlockModel("group"), people, coef, seed=0)
    fit = jn.fit(jn.BlockModel("group", False), net)
    assert ((fit.coef - pd.Series(coef)).abs() < 4 * fit.se).all()
    [net] = jn.simulate(jn.BlockModel(), people, list(coef.values()), seed=0)
    fit = jn.fit(jn.BlockModel(), net, seed=0)
    assert naive.nmi(fit.labels, net.nodes.block) > 0.99
    [again] = jn.simulate(fit.model, people, fit.params, seed=0)
    assert again.n_edges == pytest.approx(net.n_edges, rel=0.02)
    with pytest.raises(jn.ModelError, match=r"'p.a.b'.*probability"):
        jn.simulate(jn.BlockModel("group"), people, [0.1, -2, 0.1])


@pytest.mark.parametrize(
    ("model", "directed", "hidden"),
    [(jn.BlockModel("group"), True, False), (jn.BlockModel(), False, False)],
)
def test_bind_has_the_fit_at_its_peak(model, directed, hidden):
    net = naive.uneven(60, directed, hidden)
    fit, bound, key = jn.fit(model, net, seed=0), model.bind(net), jax.random.key(0)
    value, slope = jax.jit(jax.value_and_grad(bound.log_likelihood))(bound.from_coef(fit.coef))
    assert value == pytest.approx(fit.loglik, abs=0.01)
    assert max(abs(leaf).max() for leaf in jax.tree.leaves(slope)) < 0.1
    np.testing.assert_allclose(bound.to_coef(fit.params), fit.coef, rtol=1e-5)
    assert np.exp(bound.log_prob(fit.params, 3, 5)) == pytest.approx(fit.predict([(3, 5)])[0], 1e-4)
    dense = bound.log_likelihood(fit.params, adjacency=net.adjacency().toarray())
    assert dense == pytest.approx(fit.loglik, abs=0.01)
    assert bound.log_likelihood(fit.params, key) == pytest.approx(fit.loglik, rel=0.05)
    assert bound.log_likelihood(bound.init(key)) < fit.loglik
    with pytest.raises(jn.ModelError, match="shapes"):
        bound.log_likelihood({"blocks": np.zeros((2, 2))})


def test_a_new_node_needs_a_known_block():
    net = naive.uneven(45, False, False)
    fit = jn.fit(jn.BlockModel("group"), net)
    new = pd.DataFrame({"id": ["x", "y"], "group": ["a", "c"]})
    expected = [fit.coef["p.a.c"], *fit.predict([(0, 1)])]
    assert fit.predict([("x", "y"), (0, 1)], new) == pytest.approx(expected)
    with pytest.raises(jn.ModelError, match="no block 'z'"):
        fit.predict([("x", 0)], new.assign(group="z"))
    with pytest.raises(jn.ModelError, match="no block"):
        jn.fit(jn.BlockModel(2), net).predict([("x", 0)], new)


@pytest.mark.parametrize("count", [3, 50])
def test_a_saved_fit_does_all_that_it_did(count, tmp_path):
    net = jn.erdos_renyi(500, 0.05, 0).with_attributes(g=[f"${k % count}$" for k in range(500)])
    fit = jn.fit(jn.BlockModel("g"), net, seed=0)
    fit.save(tmp_path / "fit")
    loaded = jn.load(tmp_path / "fit")
    assert loaded.summary() == fit.summary()
    assert loaded.labels.equals(net.nodes.g)
    assert loaded.se.equals(fit.se)
    assert loaded.cov.ndim == (2 if count == 3 else 1)
    assert np.array_equal(loaded.simulate(seed=1)[0].edge_index, fit.simulate(seed=1)[0].edge_index)
    assert loaded.gof(19)["ties by block"].p.median() > 0.3


def test_the_picture_sorts_the_nodes_by_block():
    net = jn.Network.from_edges([(i, j) for i in range(12) for j in range(i % 2, i, 2)], nodes=12)
    [image] = jn.fit(jn.BlockModel(2), net, seed=0).plot().axes[0].images
    assert np.array_equal(image.get_array(), np.kron(np.eye(2), np.ones((6, 6))) - np.eye(12))


def test_refusals_name_the_cause():
    net = naive.uneven(30, False, False)
    for blocks in (0, 2.5, True, 501, [1]):
        with pytest.raises(jn.ModelError, match="whole number"):
            jn.BlockModel(blocks)
    for model, network, options, text in [
        (jn.BlockModel("grop"), net, {}, "Did you mean 'group'"),
        (jn.BlockModel("g"), net.with_attributes(g={0: 1}), {}, "no value for 29"),
        (jn.BlockModel("id"), jn.erdos_renyi(600, 0.01, 0), {}, "600 values"),
        (jn.BlockModel(400), jn.erdos_renyi(200_000, m=10, seed=0), {}, "at most 250 blocks"),
        (jn.BlockModel(), [net, net], {}, "one network"),
        (jn.BlockModel(), net, {"prior": jn.Normal(0, 1)}, "no prior"),
    ]:
        with pytest.raises(jn.JaxnetError, match=text):
            jn.fit(model, network, **options)


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr("jaxnet.models.blocks.effects._MOST_STEPS", 1)
    with pytest.raises(jn.ConvergenceError, match="did not settle"):
        jn.fit(jn.BlockModel("group"), naive.uneven(60, True, False))


@pytest.mark.parametrize("flags", [[], ["--blocks", "group", "--plain"], ["--blocks", "3"]])
def test_the_command(flags, tmp_path, capsys):
    net = naive.uneven(90, False, False)
    jn.write(net, tmp_path / "ties.csv")
    assert main(["fit", "blocks", str(tmp_path / "ties.csv"), "--json", "--seed", "0", *flags]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["converged"], len(printed["coef"])) == (True, 6)
    assert naive.nmi([printed["labels"][str(k)] for k in range(90)], net.nodes.group) > 0.9
