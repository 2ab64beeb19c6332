"""The Spatial model."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxnet.dyads.effects import mean_probabilities
from jaxnet.dyads.families import BINARY, FAMILIES, require_family, require_ties, require_values
from jaxnet.dyads.model import probabilities, tile_probabilities
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.simulate import simulate
from jaxnet.errors import InputError, ModelError, alternatives
from jaxnet.models.spatial.bound import BoundSpatial, Params, as_params, as_theta, parted
from jaxnet.models.spatial.effects import (
    Scores,
    checked_kinds,
    fitted_effects,
    fitted_scores,
    require_suitable,
)
from jaxnet.models.spatial.fitting import fit_all
from jaxnet.models.spatial.functions import ARGUMENTS, BUILT_IN, parts_of
from jaxnet.models.spatial.marginal import marginal_effects
from jaxnet.models.spatial.setup import Setup
from jaxnet.network import coordinates
from jaxnet.network.coordinates import Coordinates, DistanceMatrix
from jaxnet.network.grouped import Data, GroupedNetwork, nodes_of, table_of
from jaxnet.network.network import Network
from jaxnet.results.arguments import finite, in_order, require_searchable
from jaxnet.results.fit import Fit
from jaxnet.results.gof import value_checks
from jaxnet.results.independent import fitted_theta, located_pairs, predicted
from jaxnet.results.model import Check, Model, Options
from jaxnet.terms.design import Formula, formula_terms, formula_text, require_known
from jaxnet.terms.parser import Call
lazy from jaxnet.models.spatial.plot import plot

_PARAMS = (*ARGUMENTS, "sif", *(family.part for family in FAMILIES.values()))


@dataclass(frozen=True, eq=False)
class Spatial(Model):
    """Ties are independent, with a probability F(d) that depends on distance (Butts 2002).

    `sif` names F, or is an Equinox module. `coords` is a `LatLon`, `Euclidean`, `Manhattan` or
    `DistanceMatrix`. The formulas `pb`, `alpha` and `gamma` give the covariates of logit pb, log α
    and log γ, each of which always has an intercept. `effects` lists random effects of the nodes
    on logit pb: "sociality", or "sender" and "receiver".

    With the `family` "poisson" or "negative_binomial", F is the mean of the ties' weights, and pb
    is exp of its predictor. With "normal", pb is the predictor itself.
    """

    sif: Any = "power_law"
    coords: Any = None
    pb: Formula = ""
    alpha: Formula = ""
    gamma: Formula = ""
    effects: Sequence[str] = ()
    family: str = BINARY

    kind = "spatial"
    methods = ("auto", "exact", "sample", "importance", "mcmc")
    takes_groups = True

    def __post_init__(self) -> None:
        if isinstance(self.sif, str) and self.sif not in BUILT_IN:
            raise ModelError(f"Unknown sif {self.sif!r}. {alternatives(self.sif, BUILT_IN)}")
        if getattr(self.coords, "ndim", None) == 2:
            object.__setattr__(self, "coords", DistanceMatrix(self.coords))
        if not isinstance(self.coords, Coordinates | DistanceMatrix):
            raise ModelError(
                "Spatial needs coords=: jn.LatLon('lat', 'lon'), jn.Euclidean('x', 'y'), "
                "jn.Manhattan('x', 'y') or jn.DistanceMatrix(matrix)."
            )
        object.__setattr__(self, "effects", checked_kinds(self.effects))
        if self.effects and "pb" not in self.terms():
            raise ModelError(f"The function {self._sif_name()} has no pb for effects= to act on.")
        require_family(self.family)
        if self.is_valued and (self.effects or "pb" not in self.terms()):
            raise ModelError(
                f"family={self.family!r} needs a function with pb, and takes no effects=. Give "
                "pb covariates of the nodes instead, such as nodecov('log_mass')."
            )
        for terms in self.terms().values():
            for term in terms:
                require_known(term)

    @property
    def is_valued(self) -> bool:
        return self.family != BINARY

    @property
    def likelihood(self) -> str:
        return FAMILIES[self.family].likelihood if self.is_valued else "likelihood"

    def observed(self, net: Any) -> Observed:
        if self.is_valued:
            require_values(self.family, net)
        return Observed(net, self.is_valued)

    def _function(self) -> Any:
        return BUILT_IN[self.sif] if isinstance(self.sif, str) else self.sif

    def _sif_name(self) -> str:
        return self.sif if isinstance(self.sif, str) else type(self.sif).__name__

    def terms(self) -> dict[str, list[Any]]:
        parts = parts_of(self._function())
        terms = {part: formula_terms(getattr(self, part) or "") for part in ARGUMENTS}
        for part in terms.keys() - parts:
            if terms[part]:
                raise ModelError(f"The function {self._sif_name()} has no {part}, so drop {part}=.")
        return {part: terms[part] for part in parts}

    def _formulas(self) -> dict[str, str]:
        return {part: formula_text(terms) for part, terms in self.terms().items() if terms}

    def placed(self, net: Any) -> tuple[Any, Any]:
        """`net` with any matrix of distances attached, and the coordinates that read it there."""
        if isinstance(self.coords, DistanceMatrix):
            return self.coords.attached(net), DistanceMatrix(self.coords.name)
        return net, self.coords

    def setup(self, net: Data, known: int | None = None, scores: Scores | None = None) -> Setup:
        """The model laid over `net`. It has the nodes' effects only if their `scores` are given."""
        if not isinstance(net, Data):
            raise InputError(f"Expected a jn.Network, not {type(net).__name__}.")
        require_suitable(self.effects, net)
        if self.is_valued and isinstance(net, GroupedNetwork):
            raise ModelError(
                "A GroupedNetwork counts ties that are present or absent, so drop family=. To "
                "model the counts themselves, read them with jn.read."
            )
        net, coords = self.placed(net)
        nodes = nodes_of(net)
        family = FAMILIES[self.family].on(nodes) if self.is_valued else None
        setup = Setup.of(self._function(), coords, self.terms(), nodes, known, scores or {}, family)
        setup.require_traceable()
        return setup

    def title(self) -> str:
        parts = [f"Spatial {self._sif_name()} on {self.coords}"]
        parts += [f"{self.family} values"] * self.is_valued
        parts += [f"{part} ~ {text}" for part, text in self._formulas().items()]
        return "; ".join(parts + [f"{' and '.join(self.effects)} effects"] * bool(self.effects))

    def features(self) -> dict[str, Any]:
        ticks = [
            f"{part}: {formula_text([term])}" for part, own in self.terms().items() for term in own
        ]
        ticks += [f"effects: {kind}" for kind in self.effects]
        family = {"family": self.family} if self.is_valued else {}
        return dict.fromkeys(ticks, True) | {"sif": self._sif_name()} | family

    @classmethod
    def grid(
        cls,
        coords: Any,
        sif: Any = "power_law",
        pb: Any = "",
        alpha: Any = "",
        gamma: Any = "",
        effects: Any = (),
        family: str = BINARY,
    ) -> list[Spatial]:
        """A model for each combination, for `jn.search`. Here a list holds alternatives."""
        given = [each if isinstance(each, list) else [each] for each in (sif, pb, alpha, gamma)]
        require_searchable(math.prod(map(len, given)))
        models = []
        for function, *formulas in product(*given):
            parts = cls(function, coords).terms()
            taken = {
                part: text for part, text in zip(ARGUMENTS, formulas, strict=True) if part in parts
            }
            models.append((function, taken))
        # A function without γ makes some of them the same.
        distinct = {repr((id(function), taken)): (function, taken) for function, taken in models}
        return [
            cls(f, coords, **own, effects=effects, family=family) for f, own in distinct.values()
        ]

    def estimate(self, networks: Sequence[Data], options: Options) -> Fit:
        if len(networks) > 1:
            raise ModelError("Spatial fits one network at a time. Fit each on its own.")
        return fit_all([self], networks[0], options)[0]

    @classmethod
    def estimate_all(cls, models: Sequence[Spatial], net: Data, options: Options) -> list[Fit]:
        return fit_all(models, net, options)

    def prior_names(self, net: Data) -> list[str]:
        return self.setup(self.placed(net)[0]).names

    def bind(self, net: Data) -> BoundSpatial:
        """The model on `net`, as pure functions for jit, grad, vmap and optax."""
        setup = self.setup(net, scores={kind: np.zeros(net.n_nodes) for kind in self.effects})
        net, coords = self.placed(net)
        observed, own = self.observed(net), (coords.values(nodes_of(net)), tuple(self.effects))
        return BoundSpatial.of(setup, observed, setup.starts(observed)[0], *own)

    def draw(self, net: Data, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        """From coefficients alone, each network's nodes get new effects."""
        if isinstance(coef, dict) and coef.keys() <= {*_PARAMS, *self.effects}:
            params, scores = parted(coef, self.effects, net.n_nodes)
            setup = self.setup(net, scores={k: np.asarray(v, float) for k, v in scores.items()})
            with jax.enable_x64():
                theta = finite(as_theta(setup.model, params), setup.names)
            setup.require_probabilities(theta, nodes_of(net).n_nodes)
            return simulate(setup.model, theta, net, nsim, seed)

        def laid_out(rng: np.random.Generator) -> tuple[Setup, np.ndarray]:
            setup = self.setup(net, scores={k: rng.normal(size=net.n_nodes) for k in self.effects})
            theta = setup.theta(finite(in_order(coef, setup.names), setup.names))
            setup.require_probabilities(theta, nodes_of(net).n_nodes)
            return setup, theta

        return self._draws(laid_out, net, nsim, seed)

    def _draws(
        self, laid_out: Any, net: Data, nsim: int, seed: int, as_observed: bool = False
    ) -> Iterator[Network]:
        """`laid_out(rng)` gives a setup, with effects drawn anew, and its theta."""
        rng = np.random.default_rng([seed, 1])
        for _ in range(nsim if self.effects else 1):
            setup, theta = laid_out(rng)
            draws = (1, int(rng.integers(2**62))) if self.effects else (nsim, seed)
            yield from simulate(setup.model, theta, net, *draws, as_observed)

    def _fitted(self, fit: Fit, rng: np.random.Generator | None = None) -> tuple[Setup, np.ndarray]:
        """With one draw of any effects: averages over dyads at their means would be too low."""
        scores = fitted_scores(fit, self.effects, rng or np.random.default_rng(0))
        setup = self.setup(fit.network, scores=scores)
        return setup, fitted_theta(fit, setup)

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        return self._draws(partial(self._fitted, fit), fit.network, nsim, seed)

    def draw_observed(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        return self._draws(partial(self._fitted, fit), fit.network, nsim, seed, as_observed=True)

    def params(self, fit: Fit) -> Params:
        setup, theta = self._fitted(fit)
        scores = {
            k: jax.numpy.asarray(v) for k, v in fitted_scores(fit, self.effects, None).items()
        }
        return as_params(setup.model, theta) | scores

    def marginal_effects(self, fit: Fit, distances: Any) -> pd.DataFrame:
        return marginal_effects(fit, *self._fitted(fit), distances, len(self.effects))

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        if nodes is not None and isinstance(self.coords, DistanceMatrix):
            raise ModelError("New nodes have no place in the model's distance matrix.")
        if not self.effects:
            return predicted(fit, self.setup, pairs, nodes)
        net, *ends = located_pairs(fit.network, pairs, nodes)
        setup, effects = (
            self.setup(net, fit.network.n_nodes),
            fitted_effects(fit, self.effects, net.n_nodes),
        )
        theta = setup.theta(fit.coef[setup.names].to_numpy())
        return mean_probabilities(setup.model, theta, self.effects, effects, ends)

    def tie_probabilities(self, fit: Fit, pairs: Any) -> np.ndarray:
        if not self.is_valued:
            return self.predict(fit, pairs, None)
        require_ties(self.family)
        return probabilities(*self._model_at(fit), *located_pairs(fit.network, pairs, None)[1:])

    def tile_scorer(self, fit: Fit) -> Callable[..., np.ndarray] | None:
        require_ties(self.family)
        return None if self.effects else tile_probabilities(*self._model_at(fit))

    def _model_at(self, fit: Fit) -> tuple[Any, np.ndarray]:
        setup, theta = self._fitted(fit)
        return setup.model, theta

    def checks(self, fit: Fit) -> Mapping[str, Check | None]:
        distances = self.setup(fit.network).model.distances
        twin = len(fit.network.groups) if isinstance(fit.network, GroupedNetwork) else 0

        def lengths(net: Data) -> np.ndarray:
            source, target = table_of(net).edge_index.T
            return distances.measure(source, target + twin)

        seen = lengths(fit.network)
        seen = seen[seen > 0] if seen.any() else np.ones(1)
        lows = np.unique(np.append(0, np.geomspace(np.quantile(seen, 0.01), seen.max(), 20)[:-1]))

        def tie_lengths(net: Any) -> pd.Series:
            bins = np.searchsorted(lows, lengths(net), side="right") - 1
            counts = np.bincount(bins, net.counts if twin else None, len(lows))
            return pd.Series(counts, lows, dtype=float)

        if self.is_valued:
            own = value_checks(fit.network, self.family == "normal")
            return {"tie length": tie_lengths} | own
        return {"tie length": tie_lengths}

    def plot(self, fit: Fit, **options: Any) -> Any:
        return plot(fit, *self._fitted(fit), self.coords, **options)

    def to_spec(self) -> dict[str, Any]:
        terms = [term for own in self.terms().values() for term in own]
        return {
            "sif": self._sif_name(),
            "coords": coordinates.to_spec(self.coords),
            "formulas": self._formulas(),
            **({"effects": list(self.effects)} if self.effects else {}),
            **({"family": self.family} if self.is_valued else {}),
            "own_code": not isinstance(self.sif, str)
            or not all(isinstance(t, Call) for t in terms),
        }

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> Spatial | None:
        if spec["own_code"]:
            return None
        coords = coordinates.from_spec(spec["coords"])
        options = {name: spec[name] for name in ("effects", "family") if name in spec}
        return cls(spec["sif"], coords, **spec["formulas"], **options)
