import numpy as np

import jaxnet as jn
from experiments import every_family, small_world


def test_paths_shorten_long_before_clustering_falls():
    table = small_world.curves(graphs=1)
    length, clustering = table.iloc[6]  # p = 0.01
    assert length < 0.25
    np.testing.assert_allclose(table.iloc[:, 1], (1 - table.index) ** 3, atol=0.03)
    assert clustering > 0.95


def test_the_family_that_made_a_network_comes_nearest_to_it():
    net = jn.block_graph([30] * 3, 0.01 + 0.4 * np.eye(3), 0)
    models = every_family.families(net, jn.Euclidean("x", "y"), None, 3)
    assert len(models) == 6
    checks = every_family.checked({k: models[k] for k in ("Bernoulli", "blocks")}, net, 20, 0)
    gaps = every_family.gaps_of(checks)
    assert gaps.loc["blocks", "shared partners"] < gaps.loc["Bernoulli", "shared partners"] / 3
    assert len(every_family.plot(checks, gaps).axes) == gaps.size
