import jax
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import jaxnet as jn
from jaxnet.models.blocks.untied import Untied
from tests.blocks import naive
from tests.blocks.test_block_model import assert_is_the_peak


def shuffled(net):
    """With the two modes' rows mixed."""
    nodes = net.nodes.sample(frac=1, random_state=0)
    return jn.Network.from_edges(net.edges, nodes.rename_axis("id")).bipartite("mode")


def two_modes(n, gap, uneven=0.5, level=-2.5):
    return shuffled(naive.planted("bernoulli", "bipartite", n, gap, uneven, level=level)[0])


@pytest.fixture(scope="module")
def women():
    return jn.Network.from_networkx(nx.davis_southern_women_graph()).bipartite("bipartite")


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize("hidden", [False, True])
def test_known_labels_give_the_maximum_likelihood(hidden, corrected):
    net = two_modes(80, 2)
    net = naive.partly_observed(net, np.random.default_rng(0)) if hidden else net
    fit = jn.fit(jn.BlockModel("group", corrected), net)
    assert_is_the_peak(fit, corrected)
    assert [*fit.coef.index] == [f"p.{r}.{s}" for r in (0, 1, 2) for s in (3, 4, 5)]
    assert fit.n_dyads == naive.observed(net).sum() / 2
    naive.assert_simulations_match(fit, 150)


@pytest.mark.parametrize("corrected", [False, True])
def test_blocks_are_found_and_not_made_up(corrected):
    for gap, column in ((3, "group"), (0, "mode")):
        net = two_modes(300, gap, 0.5 * corrected)
        fit = jn.fit(jn.BlockModel(None, corrected), net, seed=0)
        assert fit.labels.nunique() == net.nodes[column].nunique()
        assert naive.nmi(fit.labels, net.nodes[column]) > 0.95
        assert not fit.memberships[net.is_second][fit.labels[~net.is_second].unique()].any(
            axis=None
        )


def test_the_southern_women_form_two_groups(women):
    fit = jn.fit(jn.BlockModel(5), women, seed=0)
    assert_is_the_peak(fit, True)
    one = fit.labels[["Evelyn Jefferson", "Laura Mandeville", "Theresa Anderson", "Brenda Rogers"]]
    other = fit.labels[["Katherina Rogers", "Sylvia Avondale", "Nora Fayette", "Helen Lloyd"]]
    assert (one.nunique(), {*one} & {*other}) == (1, set())
    assert not {*fit.labels[women.is_second]} & {*fit.labels[~women.is_second]}
    assert fit.plot().axes[0].images[0].get_array().shape == (18, 14)
    assert fit.gof(9)["ties by block"].observed.sum() == 89
    assert len(jn.likely_ties(fit, 30)) == 2 * (252 - 89)
    [drawn] = jn.simulate(fit.model, women, fit.coef, seed=0)
    assert drawn.crosses(drawn.edge_index).all()
    assert (
        drawn.nodes.block.groupby(drawn.is_second).max()
        == fit.labels.groupby(women.is_second).max()
    ).all()
    with pytest.raises(jn.ModelError, match="at least 2 blocks"):
        jn.fit(jn.BlockModel(1), women)


def test_a_label_of_both_modes_makes_two_blocks():
    net = two_modes(60, 2)
    net = net.with_attributes(kind=np.array([*"abc"])[net.nodes.group % 3])
    fit, same = (jn.fit(jn.BlockModel(column), net) for column in ("kind", "group"))
    assert [*fit.block_matrix.index] == ["1:a", "1:b", "1:c", "2:a", "2:b", "2:c"]
    assert fit.loglik == same.loglik
    new = pd.DataFrame({"id": ["x", "y", "z"], "kind": ["1:a", "2:b", "2:c"]})
    assert fit.predict([("x", "y")], new) == pytest.approx(fit.coef["p.1:a.2:b"])
    with pytest.raises(jn.InputError, match="within a mode"):
        fit.predict([("y", "z")], new)


@pytest.mark.parametrize("n", [40, 1000])
@pytest.mark.parametrize("hidden", [False, True])
def test_untied_dyads_are_sampled_evenly_between_the_modes(n, hidden):
    net, rng = two_modes(n, 1), np.random.default_rng(0)
    net = naive.partly_observed(net, rng) if hidden else net
    untied = naive.observed(net) & (net.adjacency().toarray() == 0)
    sample = Untied(net).sample(20_000, rng)
    assert untied[tuple(sample.T)].all()
    both = (net.egos[:, None] & net.egos)[untied].mean()
    assert net.egos[sample].all(axis=1).mean() == pytest.approx(both, abs=0.02)


def test_mixed_membership_keeps_each_node_in_its_mode(tmp_path):
    people = jn.Network.from_edges([], nodes=400).with_attributes(mode=np.arange(400) % 2)
    coef = [0.5, 0.02, 0.02, 0.4, *[0.3] * 4]
    [net] = jn.simulate(jn.MixedMembership(4), people.bipartite("mode"), coef, seed=0)
    jn.fit(jn.MixedMembership(4), net, seed=0).save(tmp_path / "fit")
    fit = jn.load(tmp_path / "fit")
    assert naive.matched(fit, net.nodes.filter(like="share").to_numpy())[1].min() > 0.97
    assert not fit.memberships[net.is_second][[0, 1]].any(axis=None)
    assert sorted(fit.coef[:4]) == pytest.approx(sorted(coef[:4]), abs=0.1)
    assert fit.loglik == pytest.approx(naive.log_likelihood(net, naive.probabilities(fit)))
    assert fit.gof(9)["ties by block"].observed.sum() == net.n_edges
    bound = fit.model.bind(net)
    assert jax.jit(bound.log_likelihood)(fit.params) == pytest.approx(fit.loglik, rel=1e-4)
    assert np.isnan(bound.log_prob(fit.params, 0, np.array([1, 2]))).tolist() == [False, True]
