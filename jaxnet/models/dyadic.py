"""Any model of independent ties that is one function of some linear predictors."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.simulate import simulate
from jaxnet.errors import InputError, ModelError, some
from jaxnet.inference.independent import Regression, require_variation
from jaxnet.network.grouped import Data, nodes_of
from jaxnet.network.network import Network
from jaxnet.results.arguments import finite, in_order
from jaxnet.results.bound import BoundDyads, theta_of
from jaxnet.results.fit import Fit
from jaxnet.results.independent import fit_regression, fitted_theta, predicted
from jaxnet.results.model import Model, Options
from jaxnet.results.plot import plot
from jaxnet.terms.collinearity import require_independent
from jaxnet.terms.design import Covariates, Formula, formula_terms, formula_text, require_known
from jaxnet.terms.kernels import Array, Interval

_MOST_PREDICTORS = 6


class _Dyads(DyadModel):
    function: Callable[..., Array] = eqx.field(static=True)
    is_monotone: bool = eqx.field(static=True)

    def link(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> jax.Array:
        return self._log_prob(predictors)

    def link_values(self) -> list[np.ndarray]:
        return []

    def link_range(
        self, predictors: Sequence[Interval], own: Array, gaps: Sequence[Interval]
    ) -> Interval:
        corners = jnp.stack([self._log_prob(corner) for corner in product(*predictors)])
        return corners.min(axis=0), corners.max(axis=0)

    @property
    def range_is_certain(self) -> bool:
        return self.is_monotone

    def _log_prob(self, predictors: Sequence[Array]) -> jax.Array:
        return jnp.vectorize(self.function)(*predictors).astype(predictors[0].dtype)


class DyadicModel(Model):
    """Subclass this and write `log_prob`, the log-probability of one tie.

    Each of its arguments is a linear predictor. The constructor takes a formula under each one's
    name, and adds an intercept. Set `is_monotone` if p only rises, or only falls, with each
    predictor: simulation can then skip most dyads.
    """

    kind = "dyadic"
    methods = ("auto", "exact", "sample", "importance", "mcmc")
    takes_groups = True
    is_monotone: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def log_prob(*predictors: Array) -> Array: ...

    def __init__(self, **formulas: Formula) -> None:
        parts = list(inspect.signature(self.log_prob).parameters)
        if not 0 < len(parts) <= _MOST_PREDICTORS:
            raise ModelError(f"log_prob takes 1 to {_MOST_PREDICTORS} predictors.")
        if unknown := formulas.keys() - parts:
            raise ModelError(f"log_prob takes {some(parts)}, but not {some(sorted(unknown))}.")
        self.terms = {part: formula_terms(formulas.get(part) or "") for part in parts}
        for terms in self.terms.values():
            for term in terms:
                require_known(term)

    def title(self) -> str:
        formulas = [f"{part} ~ {formula_text(own)}" for part, own in self.terms.items() if own]
        return "; ".join([type(self).__name__, *formulas])

    def estimate(self, networks: Sequence[Data], options: Options) -> Fit:
        if len(networks) > 1:
            raise ModelError("This model fits one network at a time. Fit each on its own.")
        [net] = networks
        require_variation(net)
        for part, own in self._covariates(net).items():
            if len(own.terms) > 1:
                require_independent(own, nodes_of(net), f"{part}.")
        regression, observed = self._laid_out(net), Observed(net)
        starts = self._starts(regression, observed)
        return fit_regression(self, net, regression, observed, starts, options)

    def prior_names(self, net: Data) -> list[str]:
        return self._laid_out(net).names

    def bind(self, net: Data) -> BoundDyads:
        regression, observed = self._laid_out(net), Observed(net)
        return BoundDyads.of(regression, observed, self._starts(regression, observed)[0])

    def params(self, fit: Fit) -> dict[str, jax.Array]:
        return {"theta": jnp.asarray(fitted_theta(fit, self._laid_out(fit.network)))}

    def draw(self, net: Data, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        regression = self._laid_out(net)
        names = regression.names
        if isinstance(coef, dict) and "theta" in coef:
            theta = finite(theta_of(coef, names), names)
        else:
            theta = regression.theta(finite(in_order(coef, names), names))
        return simulate(regression.model, theta, net, nsim, seed)

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        return self.draw(fit.network, fit.state["finite_coef"], nsim, seed)

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        return predicted(fit, self._laid_out, pairs, nodes)

    def plot(self, fit: Fit, **options: Any) -> Any:
        return plot(fit, **options)

    def to_spec(self) -> dict[str, Any]:
        return {"title": self.title()}

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> None:
        return None

    def _covariates(self, net: Data, known: int | None = None) -> dict[str, Covariates]:
        if not isinstance(net, Data):
            raise InputError(f"Expected a jn.Network, not {type(net).__name__}.")
        nodes = nodes_of(net)
        return {k: Covariates.with_intercept(own, nodes, known) for k, own in self.terms.items()}

    def _laid_out(self, net: Data, known: int | None = None) -> Regression:
        covariates = self._covariates(net, known)
        terms = [term for own in covariates.values() for term in own.terms]
        symmetric = not net.directed or all(term.symmetric for term in terms)
        designs = tuple(own.design for own in covariates.values())
        self._along_diagonal()
        model = _Dyads(designs, net.directed, symmetric, self.log_prob, self.is_monotone)
        return Regression(model, *Regression.layout(covariates))

    def _along_diagonal(self) -> tuple[np.ndarray, np.ndarray]:
        """Some values, and log p with every predictor at each. It shows faults before any work."""
        values = np.linspace(-20, 20, 161)
        try:
            with jax.enable_x64():
                log_p = np.asarray(jnp.vectorize(self.log_prob)(*[values] * len(self.terms)))
        except Exception as error:
            raise ModelError(
                "log_prob must take numbers to one log-probability, using jax.numpy. It raised "
                f"{type(error).__name__}: {str(error).partition('\n')[0]}"
            ) from error
        if not (log_p <= 1e-9).all():
            raise ModelError(
                "log_prob is above 0, or NaN, for some predictors. It must return the logarithm of "
                "a probability for any numbers, as jax.nn.log_sigmoid does."
            )
        return values, log_p

    def _starts(self, regression: Regression, observed: Observed) -> np.ndarray:
        """Equal intercepts that give the observed density, and then unequal ones either side."""
        values, log_p = self._along_diagonal()
        level = values[np.argmin(np.abs(log_p - np.log(max(observed.density, 1e-12))))]
        firsts = np.cumsum([0, *(design.width for design in regression.model.designs)])[:-1]
        starts = np.zeros((3, len(regression.names)))
        starts[:, firsts] = level + np.outer([0, 1, -1], np.linspace(-1, 1, len(firsts)))
        return starts
