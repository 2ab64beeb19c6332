import subprocess
import sys

import numpy as np
import pytest

import jaxnet as jn
from tests.naive import Naive, euclidean, pairwise, people

XY = jn.Euclidean("x", "y")


@pytest.mark.parametrize("directed", [False, True])
def test_each_dyad_is_tied_with_its_own_probability(directed):
    net, runs = people(120, places=80, directed=directed), 600
    term, ages = ("diff", np.subtract) if directed else ("nodecov", np.add)
    model = jn.Spatial("power_law", XY, f"nodematch('club') + {term}('age')", "nodematch('kind')")
    coef = [-1 if directed else -5, 3, 0.05, 0.5, -1, 0.5]
    same = [pairwise(net.nodes, column, np.equal) for column in ("club", "kind")]
    naive = Naive(
        net, model.sif, euclidean(net.nodes), [same[0], pairwise(net.nodes, "age", ages)], same[1:]
    )
    drawn = jn.simulate(model, net, coef, runs, seed=0)
    p, counts = naive.p(coef)[naive.dyads], sum(n.adjacency() for n in drawn).toarray()[naive.dyads]
    variance = p * (1 - p)
    z = (counts - runs * p) / np.sqrt(runs * variance)
    assert p.max() > 0.9
    assert np.mean(z[runs * variance > 2] ** 2) == pytest.approx(1, abs=0.08)
    for rows in np.array_split(np.argsort(p), 8):
        assert abs((counts - runs * p)[rows].sum()) < 4 * np.sqrt(runs * variance[rows].sum())
    assert np.var([n.n_edges for n in drawn]) == pytest.approx(variance.sum(), rel=0.25)


def test_a_large_sparse_network_visits_few_dyads():
    n, alpha = 200_000, 100
    net = jn.simulate(jn.Spatial("exponential", XY), people(n), [0, np.log(alpha)], seed=0)[0]
    # On a plane with 2,000 nodes a unit of area, less the share lost at the square's sides.
    expected = n / 2 * 2000 * 0.5 * 2 * np.pi / alpha**2 * (1 - 8 / (np.pi * alpha * 10))
    assert abs(net.n_edges - expected) < 4 * np.sqrt(expected)


def test_too_many_ties_are_refused_before_they_are_drawn():
    with pytest.raises(jn.ModelError, match="100,000,000 ties"):
        jn.simulate(jn.Spatial("exponential", XY), people(50_000), [0, -9])


def test_a_seed_repeats_in_a_new_process_and_its_draws_differ():
    program = (
        "import jaxnet as jn, numpy as np\n"
        "net = jn.Network.from_edges([], 20).with_attributes(x=np.arange(20))\n"
        "model = jn.Spatial('exponential', jn.Euclidean('x'))\n"
        "drawn = [n.edge_index.tolist() for n in jn.simulate(model, net, [-0.85, -9], 4, seed=7)]\n"
    )
    scope = {}
    exec(program, scope)
    again = subprocess.run(
        [sys.executable, "-c", program + "print(drawn)"], capture_output=True, text=True
    )
    assert again.stdout.strip() == str(scope["drawn"])
    assert len(set(map(str, scope["drawn"]))) == 4


@pytest.mark.parametrize("coef", [[0], [0, np.inf], {"pb.intercept": 0, "beta": 1}, {"pb": [0]}])
def test_coefficients_must_suit_the_model(coef):
    with pytest.raises(jn.ModelError):
        jn.simulate(jn.Spatial("exponential", XY), people(9), coef)
