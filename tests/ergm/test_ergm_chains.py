"""Both drivers against exactly enumerated distributions."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy.special import softmax

import jaxnet as jn
from jaxnet.inference import diagnostics
from jaxnet.models.ergm import store
from jaxnet.models.ergm.chains import drivers, many, serial
from jaxnet.models.ergm.chains.chains import Chains
from jaxnet.models.ergm.chains.kernel import as_one_kernel
from jaxnet.models.ergm.chains.moves import Moves
from jaxnet.models.ergm.specification import Specification
from tests.data import SLOW
from tests.ergm import oracle
from tests.ergm.oracle import GWESP


def chains_for(formula, net, coef, driver):
    spec = Specification.of(formula, [net])
    eta = spec.parameters.natural(np.array(coef))
    return Chains(spec.moves(eta), net, np.random.SeedSequence(0), driver), eta


def largest_z(directed, driver):
    """Over the statistics' means and squares, and the chance of each common number of ties."""
    n, formula, coef = oracle.CHAIN_CASES[directed]
    exact = oracle.statistics(formula, oracle.all_graphs(n, directed), directed)
    chances = softmax(exact @ coef)
    counts = np.flatnonzero(np.bincount(exact[:, 0].astype(int), chances) > 0.01)

    def features(s):
        return np.concatenate([s, s**2, s[..., :1] == counts], axis=-1)

    chains, eta = chains_for(formula, oracle.network(n, [], directed), coef, driver)
    chains.draw(eta, 1, 2_000)
    drawn = features(chains.draw(eta, 80_000 // chains.n_chains, 32))
    errors = drawn.mean(axis=(0, 1)) - chances @ features(exact)
    return np.abs(errors / diagnostics.error_of_mean(drawn)).max()


@pytest.mark.parametrize("driver", ["serial", "many"])
@pytest.mark.parametrize("directed", [False, True])
def test_a_driver_reproduces_the_enumerated_distribution(directed, driver):
    assert largest_z(directed, driver) < 4


@pytest.fixture
def sabotage(monkeypatch):
    def forget():
        serial.run_in_place.clear_cache()
        many.run_chains.clear_cache()
        jax.clear_caches()

    forget()
    yield monkeypatch.setattr
    forget()


@pytest.mark.parametrize("driver", ["serial", "many"])
def test_that_check_fails_without_the_hastings_ratio(sabotage, driver):
    sabotage(Moves, "hastings_ratio", lambda *_: 1.0)
    assert largest_z(False, driver) > 8


def test_that_check_fails_if_only_the_two_ends_are_claimed(sabotage):
    survivors = many._survivors
    sabotage(many, "_survivors", lambda ends, claims, n: survivors(ends, ends, n))
    assert largest_z(False, "many") > 8


@pytest.mark.parametrize("driver", ["serial", "many"])
@pytest.mark.parametrize(("bits", "directed"), [(True, True), (False, False)])
def test_a_chains_statistics_are_those_of_its_network(monkeypatch, bits, directed, driver):
    """Held with bits or as lists alone, and grown past the first width of its rows."""
    if driver == "many" and not bits and not SLOW:
        pytest.skip("JAXNET_SLOW_TESTS is not set")
    n = 50
    monkeypatch.setattr(store, "MOST_NODES_WITH_BITS", store.capacity(n) * bits)
    monkeypatch.setattr(drivers, "ample", lambda n, room: room)
    formula = f"edges + nodecov('hub') + {GWESP}"
    net = oracle.network(n, [], directed).with_attributes(hub=np.arange(n) % 10 == 3)
    chains, eta = chains_for(formula, net, [np.log(14 / n), np.log(8), 0.2], driver)
    gains = (
        chains.draw(eta, 2, 150 * n)[-1, -1] @ Specification.of(formula, [net]).parameters.linear
    )
    assert chains.position.layout.width > 16
    ties = chains.ties()[-1]
    assert len(np.unique(ties, axis=0)) == len(ties)
    expected = jn.statistics(formula, net.with_ties(ties)) - jn.statistics(formula, net)
    np.testing.assert_allclose(gains, expected, rtol=1e-5, atol=0.02)


def test_growing_the_rows_does_not_change_the_chain(monkeypatch):
    monkeypatch.setattr(drivers, "ample", lambda n, room: room)

    def run(headroom):
        net = oracle.network(40, [(0, 1)])
        chains, eta = chains_for("edges + triangle", net, [0.5, 0.0], "serial")
        if headroom:
            chains._widen(eta)
        return chains.draw(eta, 10, 2_000)

    np.testing.assert_array_equal(run(False), run(True))


def test_the_serial_loop_is_one_kernel_and_never_copies_the_table():
    net = oracle.random_network(50, 100, 0)
    chains, eta = chains_for(f"edges + nodematch('g') + {GWESP}", net, [-3, 0, 0], "serial")
    layout, (state, *_), _ = chains.position
    noise, one = np.zeros((64, serial.WORDS), np.uint32), np.int32(1)
    arguments = state, chains.moves, layout, np.float32(eta), noise, one, one
    text = serial.run_in_place.lower(*arguments, room=1).compile().as_text()
    entry = text[text.index("ENTRY") :]
    assert 'xla_cpu_small_call="true"' in entry
    assert " while(" not in entry
    table = f"s32[{layout.n_rows},{layout.n_columns}]"
    assert not [line for line in text.splitlines() if f"= {table}{{1,0}} copy(" in line]


def test_one_kernel_keeps_the_constants_and_the_order_of_a_long_loop_body():
    table = np.random.default_rng(0).integers(1000, size=1000).astype(np.int32)

    def hops(place, read):
        for k in range(12):
            place = jax.lax.cond(place > 40 * k, read, lambda at: at + 1, place % 1000)
        return place

    def loop(count, start):
        read = partial(jax.lax.dynamic_index_in_dim, table, keepdims=False)
        return jax.lax.fori_loop(0, count, lambda k, place: hops(place + k, read), start)

    whole = jax.jit(partial(as_one_kernel, loop))
    assert whole(50, np.int32(3)) == jax.jit(loop)(50, np.int32(3))
    if jax.__version_info__ >= (0, 12):
        assert ".rest = " in whole.lower(50, np.int32(3)).compile().as_text()


def test_a_table_past_the_memory_limit_is_refused():
    with pytest.raises(jn.InputError, match="GB"):
        store.layout_for(1_000_000, False, 5_000)


def test_the_autocorrelation_time_of_an_autoregression():
    from scipy.signal import lfilter

    draws = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(4, 20_000, 1)), axis=1)
    assert diagnostics.autocorrelation_time(draws) == pytest.approx(1.8 / 0.2, rel=0.1)
    assert diagnostics.r_hat(draws) < 1.01
    draws[0] += 5
    assert diagnostics.r_hat(draws) > 1.3
    assert diagnostics.effective_size(draws) < 20
