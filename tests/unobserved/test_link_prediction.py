"""Cross-validation and likely ties, against pairs counted one by one."""

import json
import tracemalloc
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import jaxnet as jn
from jaxnet.cli import main
from jaxnet.results import folds, likely_ties
from tests.models import MODELS, two_towns

TOWNS = jn.BlockModel("town", degree_corrected=False)
DEGREES = jn.BlockModel("town")


def towns(n=60, directed=False):
    rng, town = np.random.default_rng(0), np.arange(n) % 2
    ids = np.array([f"n{k}" for k in rng.permutation(n)])
    tied = rng.random((n, n)) < np.where(town[:, None] == town, 0.4, 0.05)
    np.fill_diagonal(tied, False)
    pairs = ids[np.argwhere(tied if directed else np.triu(tied))]
    return jn.Network.from_edges(pairs, pd.DataFrame({"id": ids, "town": town}), directed)


def dyads(net, table):
    pairs = zip(table.source, table.target, strict=True)
    return [pair if net.directed else tuple(sorted(pair)) for pair in pairs]


@pytest.mark.parametrize("directed", [False, True])
def test_folds_part_the_observed_dyads(directed):
    whole = towns(directed=directed)
    egos, lost = set(whole.nodes.index[5::2]), whole.edges[:40]
    net = whole.sampled(list(egos)).with_missing(lost)
    held = jn.cross_validate("adamic_adar", net, 4, seed=0).predictions
    pairs = [(a, b) for a, b in permutations(net.nodes.index, 2) if directed or a < b]
    observed = {pair for pair in pairs if egos & set(pair)} - set(dyads(net, lost))
    assert sorted(dyads(net, held)) == sorted(observed)
    assert sorted(dyads(net, held[held.tied])) == sorted(dyads(net, net.edges))
    assert np.ptp(held.groupby("fold").tied.sum()) <= 1


def test_predictions_and_scores_are_those_of_the_other_folds():
    net = towns()
    results = jn.cross_validate([TOWNS, "adamic_adar"], net, 5, 1, seed=3)
    held = results[0].predictions
    pairs, town = held[["source", "target"]], net.nodes.town
    rest = net.with_missing(pairs)

    def kinds(table):
        return town[table.source].to_numpy() + town[table.target].to_numpy()

    p = np.bincount(kinds(rest.edges)) / (np.array([435, 900, 435]) - np.bincount(kinds(held)))
    np.testing.assert_allclose(held.predicted, p[kinds(held)])
    expected = np.log(np.where(held.tied, held.predicted, 1 - held.predicted)).mean()
    assert results[0].scores.log_score == pytest.approx(expected)
    index = nx.adamic_adar_index(rest.to_networkx(), pairs.to_numpy().tolist())
    np.testing.assert_allclose(results[1].predictions.predicted, [value for *_, value in index])

    for result in results.values():
        values, tied = result.predictions.predicted.to_numpy(), held.tied.to_numpy()
        auc = (np.sign(values[tied, None] - values[~tied]).mean() + 1) / 2
        precision = np.mean([tied[values >= value].mean() for value in values[tied]])
        np.testing.assert_allclose(result.scores[:2], [auc, precision])


def test_a_sample_of_untied_dyads_gives_the_scores_of_all(monkeypatch):
    net = jn.block_graph([400, 400], [[0.03, 0.003], [0.003, 0.03]], seed=0)
    net = net.with_attributes(town=np.arange(800) // 400)
    whole = jn.cross_validate(TOWNS, net, 2, seed=0)
    monkeypatch.setattr(folds, "LISTED", (40_000, 40_000))
    part = jn.cross_validate(TOWNS, net, 2, seed=0)
    assert len(part.predictions) < len(whole.predictions) / 6
    np.testing.assert_allclose(part.scores, whole.scores, rtol=0.03)
    expected = part.predictions.predicted @ part.predictions.weight
    assert expected == pytest.approx(net.n_edges, rel=0.03)


def test_every_family_is_ranked_on_the_same_folds():
    net = two_towns()
    models = {name: MODELS[name].model for name in ("spatial", "ergm exact", "blocks plain")}
    models["latent"] = jn.fit(jn.LatentSpace(2), net, method="vi", seed=0)
    results = jn.cross_validate(models, net, 4, 2, seed=0)
    table = jn.compare(results, by="log_score")
    assert table.log_score.is_monotonic_decreasing
    # Only the ERGM cannot tell that the two towns keep apart.
    assert table.index[-1] == "ergm exact"
    assert table.auc[:-1].min() > table.auc.iloc[-1]
    gaps = results["ergm exact"].by_fold.log_score - results[table.index[0]].by_fold.log_score
    np.testing.assert_allclose(table.iloc[-1, -2:].tolist(), [gaps.mean(), np.ptp(gaps) / 2])
    latent = models["latent"]
    best = jn.likely_ties(latent, 1)
    np.testing.assert_allclose(latent.predict(best[["source", "target"]]), best.probability)


def test_what_cannot_be_validated_or_compared_is_refused():
    net = towns()
    one, other = (jn.cross_validate("adamic_adar", net, seed=seed) for seed in (0, 1))
    for call, message in [
        (lambda: jn.compare([one, other]), "different dyads"),
        (lambda: jn.compare([one], by="bic"), "no 'bic'"),
        (lambda: jn.compare([jn.fit(TOWNS, net)], by="auc"), "cross_validate"),
        (lambda: jn.cross_validate("katz", net), "takes a model"),
        (lambda: jn.cross_validate(TOWNS, net, 5, 6), "rounds"),
        (lambda: jn.cross_validate(TOWNS, net.with_ties([(0, 1)])), "fewer folds"),
        (lambda: jn.cross_validate(jn.Autologistic("town"), net), "single ties"),
        (lambda: jn.likely_ties(jn.fit(TOWNS, net), 0), "k is"),
    ]:
        with pytest.raises(jn.JaxnetError, match=message):
            call()


@pytest.mark.parametrize("directed", [False, True])
def test_likely_ties_are_the_top_of_each_row(directed, monkeypatch):
    monkeypatch.setattr(likely_ties, "TILE", 16)
    whole = towns(directed=directed)
    net = whole.with_missing(whole.edges[::9])
    fit, ids = jn.fit(DEGREES, net), net.nodes.index
    every = pd.DataFrame(permutations(ids, 2), columns=["source", "target"])
    every["p"] = fit.predict(every)
    ties, lost = set(dyads(net, net.edges)), set(dyads(net, whole.edges[::9]))
    untied = every[[pair not in ties for pair in dyads(net, every)]]
    for found, candidates in [
        (jn.likely_ties(fit, 3), untied),
        (jn.likely_ties(fit, 3, ids[[40, 2]]), untied[untied.source.isin(ids[[40, 2]])]),
        (
            jn.likely_ties(fit, 3, unobserved_only=True),
            every[[pair in lost for pair in dyads(net, every)]],
        ),
    ]:
        top = candidates.sort_values(["source", "p"], ascending=[True, False]).groupby("source")
        found = found.sort_values(["source", "rank"])
        np.testing.assert_allclose(found.probability, top.head(3).p)
        np.testing.assert_allclose(found.probability, fit.predict(found[["source", "target"]]))
        assert set(dyads(net, found)) <= set(dyads(net, candidates))
        assert not found.duplicated(["source", "target"]).any()


def test_likely_ties_hold_no_square_array_and_refuse_too_many(monkeypatch):
    def fitted(n):
        return jn.fit(TOWNS, jn.erdos_renyi(n, 4 / n, 0).with_attributes(town=np.arange(n) % 2))

    with pytest.raises(jn.InputError, match="nodes="):
        jn.likely_ties(fitted(70_000))
    monkeypatch.setattr(likely_ties, "TILE", 128)
    fit = fitted(2000)
    tracemalloc.start()
    found = jn.likely_ties(fit, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 4000
    assert peak < 2000**2


def test_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    net = towns()
    fit = jn.fit(TOWNS, net)
    fit.save("towns")
    assert main(["validate", "towns", "--folds", "3", "--seed", "1", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["towns"]["auc"] == pytest.approx(
        jn.cross_validate(TOWNS, net, 3, seed=1).scores.auc
    )
    assert scores["Adamic-Adar"]["log_score"] is None
    assert main(["predict", "towns", "--top", "2", "--ids", "n7", "--out", "top.csv"]) == 0
    assert pd.read_csv("top.csv").target.tolist() == jn.likely_ties(fit, 2, ["n7"]).target.tolist()
    assert main(["predict", "towns", "--ids", "nobody"]) == 2
