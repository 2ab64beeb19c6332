"""Traps that give a plausible number and no message, from files through to a fit."""

import numpy as np
import pandas as pd
import pytest

import jaxnet as jn

LINE = jn.Euclidean("x")


def small(ties, **columns):
    table = pd.DataFrame(
        columns, pd.Index(list("abcde")[: len(next(iter(columns.values())))], name="id")
    )
    return jn.Network.from_edges([tuple(tie) for tie in ties], table)


def test_tables_in_different_orders_are_joined_by_id(tmp_path):
    (tmp_path / "nodes.csv").write_text("id,group\nd,y\na,x\nc,y\nb,x\n")
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\nc,d\n")
    net = jn.read(tmp_path / "edges.csv", tmp_path / "nodes.csv")
    assert jn.statistics("nodematch('group')", net).item() == 2
    labels = jn.fit(jn.BlockModel("group", degree_corrected=False), net).labels
    assert labels.to_dict() == {"d": "y", "a": "x", "c": "y", "b": "x"}


def test_isolates_change_the_density(tmp_path):
    jn.write(small(["ab", "bc"], x=range(5)), tmp_path / "edges.csv")
    net = jn.read(tmp_path / "edges.csv")
    for nodes, odds in (("abcde", 2 / 8), ("abc", 2)):
        fit = jn.fit(jn.ERGM("edges"), net.subgraph(list(nodes)))
        assert fit.coef.item() == pytest.approx(np.log(odds))


def test_isolates_count_and_survive_saving(tmp_path):
    # One tie among the four pairs at distance 0, and one among the six at distance 1.
    net = small(["ab", "bc"], x=[0, 0, 1, 1, 1])
    fit = jn.fit(jn.Spatial("exponential", LINE), net)
    assert fit.n_dyads == 10
    assert fit.coef.tolist() == pytest.approx([np.log(1 / 3), np.log(np.log(6 / 4))], abs=1e-4)
    fit.save(tmp_path / "fit.jaxnet")
    assert jn.load(tmp_path / "fit.jaxnet").network.n_nodes == 5


def test_a_missing_attribute_stops_only_the_models_that_use_it():
    net = small(["ab", "cd"], grade=[7, 7, None, None], x=[0, 1, 2, 4])
    with pytest.raises(jn.InputError, match=r"nodematch\('grade'\).*'grade'.*'c', 'd'"):
        jn.fit(jn.Spatial("exponential", LINE, pb="nodematch('grade')"), net)
    assert jn.fit(jn.Spatial("exponential", LINE), net).converged


def test_all_levels_of_a_factor_are_collinear_with_the_intercept():
    net = small(["ab", "bc", "cd"], group=list("xxyy"), x=[0, 1, 2, 4])
    relation = "pb.nodefactor.group.y = 2 × pb.intercept − pb.nodefactor.group.x"
    with pytest.raises(jn.ModelError, match=relation):
        jn.fit(jn.Spatial("exponential", LINE, pb="nodefactor('group', levels=TRUE)"), net)
    assert list(jn.statistics("nodefactor('group')", net).index) == ["nodefactor.group.y"]


def test_coordinates_are_taken_by_name_and_never_swapped_back():
    model = jn.Spatial("exponential", jn.LatLon("lat", "lon"))
    bound = model.bind(small(["ab"], lon=[0, 1], lat=[60, 60]))
    assert -bound.log_prob(bound.from_coef([40, 0]), 0, 1) == pytest.approx(55.6, abs=0.01)
    with pytest.raises(jn.InputError, match=r"column 'lat'.*node 'b' has 139.*swapped"):
        jn.fit(model, small(["ab"], lat=[35, 139, 36], lon=[139, 35, 140]))
    with pytest.raises(jn.ModelError, match="latitude comes first"):
        jn.LatLon("lon", "lat")
