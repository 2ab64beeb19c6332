"""A user's own model, beside statsmodels' GLM with the same link."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import statsmodels.api as sm

import jaxnet as jn
from tests.models import AGE, all_pairs, two_towns


class CLogLog(jn.DyadicModel):
    is_monotone = True

    @staticmethod
    def log_prob(rate):
        return jnp.log(-jnp.expm1(-jnp.exp(rate)))


@pytest.fixture(scope="module")
def both():
    net, (i, j) = two_towns(), all_pairs().T
    age = net.nodes.age.to_numpy()
    family = sm.families.Binomial(sm.families.links.CLogLog())
    glm = sm.GLM(net.adjacency().toarray()[i, j], sm.add_constant(abs(age[i] - age[j])), family)
    return jn.fit(CLogLog(rate=AGE), net, seed=0), glm.fit(method="newton")


def test_it_is_the_glm(both):
    fit, glm = both
    assert list(fit.coef.index) == ["rate.intercept", "rate.absdiff.age"]
    np.testing.assert_allclose(fit.coef, glm.params, rtol=1e-5)
    np.testing.assert_allclose(fit.se, glm.bse, rtol=1e-4)
    np.testing.assert_allclose(fit.predict(all_pairs()), glm.fittedvalues, rtol=1e-4)
    bound = fit.model.bind(fit.network)
    assert jax.jit(bound.log_likelihood)(fit.params) == pytest.approx(glm.llf, rel=1e-5)


@pytest.mark.parametrize("is_monotone", [True, False])
def test_simulations_have_its_probabilities(both, is_monotone, monkeypatch):
    fit, glm = both
    monkeypatch.setattr(CLogLog, "is_monotone", is_monotone)
    p, edges = glm.fittedvalues, [net.n_edges for net in fit.simulate(200, seed=0)]
    assert abs(np.mean(edges) - p.sum()) < 4 * np.sqrt(p @ (1 - p) / 200)


def test_params_simulate_as_their_coefficients_do(both):
    fit = both[0]
    one, other = (jn.simulate(fit.model, fit.network, at, seed=0) for at in (fit.coef, fit.params))
    np.testing.assert_array_equal(one[0].edge_index, other[0].edge_index)


def test_a_file_keeps_the_estimates_and_asks_for_the_code(both, tmp_path):
    fit, path = both[0], tmp_path / "fit.jaxnet"
    fit.save(path)
    assert jn.load(path).coef.equals(fit.coef)
    with pytest.raises(jn.ModelError, match="your own code"):
        jn.load(path).simulate()
    with pytest.raises(jn.ModelError, match="another model"):
        jn.load(path, model=CLogLog())
    assert jn.load(path, model=CLogLog(rate=AGE)).predict([(0, 1)]) == fit.predict([(0, 1)])


@pytest.mark.parametrize(
    ("function", "message"), [(jax.nn.sigmoid, "above 0"), (lambda x: -np.exp(x), "jax.numpy")]
)
def test_a_function_that_gives_no_log_probability_is_refused(function, message):
    model = type("Own", (jn.DyadicModel,), {"log_prob": staticmethod(lambda x: function(x))})
    with pytest.raises(jn.ModelError, match=message):
        jn.fit(model(), two_towns())
    with pytest.raises(jn.ModelError, match="but not 'y'"):
        model(y=AGE)
