"""The LatentSpace model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import jax
import numpy as np

from jaxnet.dyads.families import BINARY, require_family, require_ties
from jaxnet.errors import ModelError, alternatives, some
from jaxnet.models.latent import predictive
from jaxnet.models.latent.estimate import estimate
from jaxnet.models.latent.parameters import EFFECTS
from jaxnet.models.latent.priors import default_settings
from jaxnet.models.latent.setup import Setup
from jaxnet.network.network import Network
from jaxnet.results.arguments import in_order
from jaxnet.results.fit import Fit
from jaxnet.results.gof import value_checks
from jaxnet.results.model import Check, Model, Options
from jaxnet.results.tables import printable
from jaxnet.terms.design import Formula, formula_terms, formula_text, require_known
from jaxnet.terms.parser import Call
lazy from jaxnet.models.latent.bound import BoundLatent, Params, as_params, as_values, finite
lazy from jaxnet.models.latent.plot import plot
lazy from jaxnet.results.independent import located_pairs

_FORMS = ("distance", "inner")
_RANGES = {"dim": (1, 32), "clusters": (0, 100), "chains": (2, 256), "budget": (50, 1_000_000)}


@dataclass(frozen=True, eq=False)
class LatentSpace(Model):
    """logit p(i → j) = intercept + β·x − |z_i − z_j| (Hoff, Raftery and Handcock 2002).

    The positions z have `dim` axes, and are normal or a mixture of `clusters` normals. With
    `form="inner"`, z_i·z_j takes the place of minus the distance. `covariates` is the formula of
    x. `effects` lists random effects of the nodes: "sender", "receiver" or "sociality".

    With the `family` "poisson" or "negative_binomial", the same sum is the log of the mean of the
    ties' weights, and with "normal" it is their mean. A dyad with no tie has the value 0.

    The method "mcmc" runs `chains` chains, for at most `budget` sweeps each after their warm-up.
    """

    dim: int = 2
    covariates: Formula = ""
    clusters: int = 0
    effects: Sequence[str] = ()
    form: str = "distance"
    chains: int = 4
    budget: int | None = None
    family: str = BINARY

    kind = "latent"
    methods = ("auto", "mcmc", "vi", "map")

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if name == "budget" and value is None:
                continue
            whole = isinstance(value, Integral) and not isinstance(value, bool)
            if not (whole and least <= value <= most):
                raise ModelError(
                    f"{name} is a whole number from {least} to {most:,}, not {value!r}."
                )
            object.__setattr__(self, name, int(value))
        if self.form not in _FORMS:
            raise ModelError(f"Unknown form {self.form!r}. {alternatives(self.form, _FORMS)}")
        require_family(self.family)
        given = self.effects or ()
        kinds = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        for kind in kinds:
            if kind not in list(EFFECTS):
                raise ModelError(f"Unknown effect {kind!r}. {alternatives(kind, EFFECTS)}")
        object.__setattr__(self, "effects", tuple(kind for kind in EFFECTS if kind in kinds))
        for term in self.terms():
            require_known(term)

    def terms(self) -> list[Any]:
        return formula_terms(self.covariates or "")

    def _formula(self) -> str:
        return formula_text(self.terms())

    def title(self) -> str:
        form = "distances" if self.form == "distance" else "inner products"
        parts = [f"Latent space of {form} in {self.dim} dimension{'s' * (self.dim > 1)}"]
        parts += [f"{self.clusters} cluster{'s' * (self.clusters > 1)}"] if self.clusters else []
        parts += [f"{' and '.join(self.effects)} effects"] if self.effects else []
        parts += [f"{self.family} values"] * (self.family != BINARY)
        return "; ".join(filter(None, [*parts, self._formula()]))

    def estimate(self, networks: Sequence[Network], options: Options) -> Fit:
        if len(networks) > 1:
            raise ModelError("LatentSpace fits one network at a time. Fit each on its own.")
        setup = Setup.of(self, networks[0])
        setup.require_estimable()
        with jax.enable_x64():
            return estimate(self, setup, options)

    def prior_names(self, net: Network) -> list[str]:
        setup = Setup.of(self, net)
        return [*setup.names, *default_settings(setup, setup.clusters)]

    def bind(self, net: Network) -> BoundLatent:
        """The model on `net`, as pure functions for jit, grad, vmap and optax."""
        return BoundLatent.on(Setup.of(self, net))

    def draw(self, net: Network, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        """From coefficients alone, each network gets positions and effects of its own."""
        setup, rng = Setup.of(self, net), np.random.default_rng(seed)
        if isinstance(coef, dict) and "positions" in coef:
            values = as_values(setup, coef)
            draws = (values for _ in range(nsim))
        else:
            coef = finite(in_order(coef, setup.names), "The coefficients")
            draws = (predictive.from_prior(setup, rng) | {"coef": coef} for _ in range(nsim))
        return predictive.networks(setup, draws, rng)

    def _setup(self, fit: Fit, net: Network | None = None) -> Setup:
        setup = Setup.of(self, net or fit.network, fit.network.n_nodes)
        if setup.names != list(fit.coef.index):
            raise ModelError(
                f"The fit has the coefficients {some(fit.coef.index, 12)}, but its model gives "
                f"{some(setup.names, 12)}."
            )
        return setup

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        rng = np.random.default_rng(seed)
        draws = (predictive.one_draw(fit.state, rng) for _ in range(nsim))
        return predictive.networks(self._setup(fit), draws, rng)

    def params(self, fit: Fit) -> Params:
        point = predictive.part(fit.state, "point") | {"positions": fit.state["positions"]}
        return as_params(self._setup(fit), point)

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        net, i, j = located_pairs(fit.network, pairs, nodes)
        return predictive.of_pairs(self._setup(fit, net), fit, i, j, tied=False)

    def tie_probabilities(self, fit: Fit, pairs: Any) -> np.ndarray:
        require_ties(self.family)
        i, j = located_pairs(fit.network, pairs, None)[1:]
        return predictive.of_pairs(self._setup(fit), fit, i, j, tied=self.family != BINARY)

    def checks(self, fit: Fit) -> Mapping[str, Check | None]:
        return {} if self.family == BINARY else value_checks(fit.network, self.family == "normal")

    def estimate_lines(self, fit: Fit) -> list[str] | None:
        """Only chains give errors to print."""
        if "draws" in fit.state:
            return None
        table = fit.coef.rename(printable).to_frame("Estimate")
        return table.to_string(float_format="{:.5g}".format).split("\n")

    def plot(self, fit: Fit, **options: Any) -> Any:
        return plot(fit, **options)

    def to_spec(self) -> dict[str, Any]:
        own_code = not all(isinstance(term, Call) for term in self.terms())
        spec = vars(self) | {"covariates": self._formula(), "own_code": own_code}
        return {name: value for name, value in spec.items() if (name, value) != ("family", BINARY)}

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> LatentSpace | None:
        arguments = {name: value for name, value in spec.items() if name != "own_code"}
        return None if spec["own_code"] else cls(**arguments)
