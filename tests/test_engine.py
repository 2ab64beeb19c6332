import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxnet as jn
from jaxnet.dyads import exact, numerics, runtime
from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.distances import distances_on
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.members import Members
from jaxnet.dyads.model import probabilities
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.sample import Sample
from jaxnet.dyads.sampled_sum import SampledSum
from jaxnet.dyads.slope import sampled_slope
from jaxnet.dyads.strata import Blocks
from tests.naive import FUNCTIONS, Naive, euclidean, haversine, pairwise, people, town

XY = jn.Euclidean("x", "y")


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 3e-6), (np.float64, 1e-13)])
def test_numerics_keep_their_relative_accuracy(dtype, rtol):
    x = np.geomspace(1e-12, 30, 2001).astype(dtype)
    wide, unit = x.astype(float), np.minimum(x, dtype(0.99))
    complement = np.where(wide < 1, np.log(-np.expm1(-wide)), np.log1p(-np.exp(-wide)))
    with jax.enable_x64():
        for found, expected in [
            (numerics.log1p(jnp.asarray(x)), np.log1p(wide)),
            (numerics.log_sigmoid(jnp.asarray(x)), -np.log1p(np.exp(-wide))),
            (numerics.log_complement(jnp.asarray(-x)), complement),
            (numerics.arcsin_of_root(jnp.asarray(unit)), np.arcsin(np.sqrt(unit.astype(float)))),
        ]:
            assert found.dtype == dtype
            np.testing.assert_allclose(found, expected, rtol=rtol)


@pytest.mark.parametrize(
    "name", ["arctan", "tanh", "exp", "log", "log1p", "expm1", "sin", "arcsin", "sqrt"]
)
def test_wide_vectors_change_no_result(name):
    x = np.linspace(0.01, 0.99, 4099, dtype=np.float32)
    nested = runtime.compiled(lambda x: jax.lax.cond(x[0] > 0, jax.jit(getattr(jnp, name)), abs, x))
    np.testing.assert_allclose(nested(x), getattr(np, name)(x), rtol=1e-5)


def test_great_circles_over_the_whole_globe():
    rng = np.random.default_rng(0)
    lat = np.append([60, 60, 90, -90, 0, 0], rng.uniform(-90, 90, 94))
    lon = np.append([0, 1, 0, 0, 179.9, -179.9], rng.uniform(-180, 180, 94))
    net = people(100).with_attributes(lat=lat, lon=lon)
    found = distances_on(jn.LatLon(), net).measure(*np.indices((100, 100)).reshape(2, -1))
    np.testing.assert_allclose(found, haversine(net.nodes).ravel(), rtol=1e-7)
    assert found[1] == pytest.approx(55.6, abs=0.01)


@pytest.fixture(scope="module", params=["undirected", "directed", "directed, partly seen"])
def problem(request):
    """Shared addresses, a term with many levels, and in the directed case an asymmetric one."""
    net = town(600, places=40, directed=request.param != "undirected")
    if "partly" in request.param:
        hidden = np.vstack(
            [net.edge_index[::7], np.random.default_rng(0).integers(600, size=(9000, 2))]
        )
        net = net.sampled(range(0, 600, 2)).with_missing(hidden)
    alpha = "nodeofactor('kind')" if net.directed else "nodematch('kind')"
    setup = jn.Spatial("power_law", XY, pb="nodefactor('club')", alpha=alpha).setup(net)
    clubs = [
        pairwise(net.nodes, "club", lambda a, b, k=k: 1.0 * (a == k) + (b == k))
        for k in range(1, 12)
    ]
    kind = pairwise(net.nodes, "kind", lambda a, b: a == ("b" if net.directed else b))
    naive = Naive(net, "power_law", euclidean(net.nodes), clubs, [kind])
    theta = np.random.default_rng(0).normal(0, 0.2, 15) + np.eye(15)[-1] / 2
    scores = naive.scores(theta)
    by_node = (scores + scores.transpose(1, 0, 2)).sum(axis=1)
    return net, setup.model, theta, naive, scores.sum(axis=(0, 1)), by_node.T @ by_node


@pytest.mark.parametrize(
    ("most_listed", "dtype", "rtol"),
    [(10**9, np.float64, 1e-7), (0, np.float64, 1e-7), (0, np.float32, 3e-4), (None, float, 1e-7)],
    ids=["groups", "tiles", "float32 tiles", "every pair"],
)
def test_exact_sums_equal_the_naive_one(problem, monkeypatch, most_listed, dtype, rtol):
    net, model, theta, naive, gradient, products = problem
    monkeypatch.setattr(exact, "MOST_LISTED", most_listed or 0)
    monkeypatch.setattr(Observed, "is_dense", most_listed is None)
    total = exact.ExactSum(model, Observed(net), Lists(model, 10**6))
    total.dtype = dtype
    assert 256 < len(total.groups.sizes) < net.n_nodes
    moments = total.moments(theta)
    for value in (moments.value, total.value(theta), total.value_and_gradient(theta)[0]):
        assert value == pytest.approx(naive.loglik(theta), rel=rtol / 100)
    direction = np.cos(np.arange(15))
    change = naive.gradient(theta + 1e-4 * direction) - naive.gradient(theta - 1e-4 * direction)
    for found, expected in [
        (moments.gradient, gradient),
        (total.value_and_gradient(theta)[1], gradient),
        (total.node_products(theta), products),
        (moments.hessian @ direction, change / 2e-4),
    ]:
        np.testing.assert_allclose(found, expected, atol=10 * rtol * np.abs(expected).max())


def test_the_sample_is_unbiased_and_knows_its_error(problem):
    net, model, theta, naive, gradient, products = problem
    lists, observed = Lists(model, 8000), Observed(net)
    # A poor guide may cost precision, but must not bring bias.
    envelope = Envelope(model, theta / 2, Members.of(net), certain=False)
    sums = [SampledSum(Sample(envelope, observed, 2000, 8, [k], 10**6), lists) for k in range(40)]
    found = np.array([[s.value(theta), *s.moments(theta).gradient] for s in sums])
    claimed = np.mean([[s.errors(theta)[0] ** 2, *np.diag(s.errors(theta)[1])] for s in sums], 0)
    errors = (found - [naive.loglik(theta), *gradient]) / np.sqrt(claimed)
    assert np.abs(errors.mean(axis=0)).max() < 4 / np.sqrt(40)
    assert 0.8 < errors.std() < 1.2
    sampled = np.mean([np.diag(s.node_products(theta)) for s in sums[:10]], axis=0)
    np.testing.assert_allclose(sampled, np.diag(products), rtol=0.2)


def test_the_slope_drawn_on_the_device_is_unbiased_and_knows_its_error(problem):
    net, model, theta, naive, gradient, _ = problem
    lists, observed = Lists(model, 8000), Observed(net)
    envelope = Envelope(model, theta / 2, Members.of(net), certain=False)
    samples = [Sample(envelope, observed, 3000, 8, [k], 10**6) for k in range(40)]
    slopes = [sampled_slope(sample, lists, theta, np.float32) for sample in samples]
    errors = np.array([slope.total for slope in slopes]) - [naive.loglik(theta), *gradient]
    errors /= np.sqrt(np.mean([np.diag(slope.cov) for slope in slopes], axis=0))
    assert np.abs(errors.mean(axis=0)).max() < 4 / np.sqrt(40)
    assert 0.8 < errors.std() < 1.2


def test_a_sample_with_room_for_every_pair_is_exact(problem):
    net, model, theta, naive, *_ = problem
    envelope = Envelope(model, theta, Members.of(net), certain=False)
    total = SampledSum(Sample(envelope, Observed(net), 10**6, 2, [0], 10**6), Lists(model, 10**6))
    assert total.value(theta) == pytest.approx(naive.loglik(theta), rel=1e-11)
    assert total.errors(theta)[0] == 0


@pytest.mark.parametrize("sif", FUNCTIONS)
def test_blocks_hold_each_pair_once_within_their_bounds(sif):
    rng = np.random.default_rng(1)
    net = people(150, places=120, directed=True).with_dyad_covariates(cost=rng.random((150, 150)))
    model = jn.Spatial(
        sif,
        jn.LatLon() if "power" in sif else jn.Manhattan("x", "y"),
        pb=["nodematch('club', diff=TRUE, levels=-1) + nodeicov('age') + nodemix('kind')"],
        alpha=["nodematch('kind') + diff('age', 2) + edgecov('cost') + nodefactor('club')"],
        gamma=["absdiff('age')", lambda a, b: a.x > b.y]
        if sif in FUNCTIONS and "law" in sif
        else "",
    ).setup(net)
    theta = rng.normal(0, 0.7, len(model.names))
    p = probabilities(model.model, theta, *np.indices((150, 150)).reshape(2, -1)).reshape(150, 150)
    envelope = Envelope(model.model, theta, Members.of(net), certain=True)
    blocks, seen = Blocks.of(envelope, 1500, 0), np.zeros((150, 150))
    for layer, top, height, left, width, low, high in zip(*blocks[1:], strict=True):
        i, j = np.meshgrid(blocks.order[top : top + height], blocks.order[left : left + width])
        held = envelope.partition.holds(layer, i, j)
        for ends in [(i[held], j[held]), (j[held], i[held])][: 1 if top == left else 2]:
            seen[ends] += 1
            assert (low * (1 - 1e-9) <= p[ends]).all()
            assert (p[ends] <= high * (1 + 1e-9)).all()
    np.testing.assert_array_equal(seen, 1 - np.eye(150))
