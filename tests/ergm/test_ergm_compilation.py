"""Networks of similar size share compiled code."""

import jax
import numpy as np
import pytest

import jaxnet as jn
from tests.data import SLOW
from tests.ergm import oracle
from tests.ergm.oracle import GWESP

slow = pytest.mark.skipif(not SLOW, reason="JAXNET_SLOW_TESTS is not set")


@pytest.fixture
def compiled():
    names = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


def plain(net):
    formula = f"edges + nodematch('k') + distance('x') + {GWESP} + gwdegree(0.5, fixed=TRUE)"
    jn.statistics(formula, net)
    jn.simulate(jn.ERGM(formula), net, [-4.5, 0.5, -0.1, 0.3, 0.1], seed=0)


def fitted(net):
    fit = jn.fit(jn.ERGM(f"edges + nodematch('k') + {GWESP}"), net.with_missing([(0, 1)]), seed=0)
    fit.gof(4)
    fit.predict([(0, 2)])


def two_modes(net):
    ties = net.edge_index[net.edge_index.sum(axis=1) % 2 == 1]
    net = net.with_ties(ties).with_attributes(mode=np.arange(net.n_nodes) % 2).bipartite("mode")
    jn.simulate(jn.ERGM("edges + b1degree(1)"), net, [-4, 0.2], seed=0)


@pytest.mark.parametrize(
    "use", [plain, pytest.param(fitted, marks=slow), pytest.param(two_modes, marks=slow)]
)
def test_a_second_network_compiles_nothing(compiled, use):
    def network(n, levels):
        return oracle.random_network(n, 3 * n // 2, n).with_attributes(k=np.arange(n) % levels)

    use(network(90, 3))
    assert compiled
    compiled.clear()
    use(network(117, 4))
    assert not compiled
