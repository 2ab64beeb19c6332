"""The Spatial model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxnet.dyads.observed import Observed
from jaxnet.dyads.simulate import simulate
from jaxnet.errors import InputError, ModelError, alternatives
from jaxnet.inference.independent import Estimate, estimate, require_variation
from jaxnet.models.spatial.bound import BoundSpatial, Params, as_params, as_theta, finite
from jaxnet.models.spatial.functions import ARGUMENTS, BUILT_IN, parts_of
from jaxnet.models.spatial.setup import Setup
from jaxnet.network import coordinates
from jaxnet.network.coordinates import Coordinates, DistanceMatrix
from jaxnet.network.grouped import Data, GroupedNetwork, nodes_of, table_of
from jaxnet.network.network import Network
from jaxnet.results.arguments import in_order
from jaxnet.results.fit import Fit
from jaxnet.results.independent import as_fit, fitted_theta, predicted
from jaxnet.results.model import Check, Model, Options
from jaxnet.terms.design import Formula, formula_terms, require_known
from jaxnet.terms.parser import Call


@dataclass(frozen=True, eq=False)
class Spatial(Model):
    """Ties are independent, with a probability F(d) that depends on distance (Butts 2002).

    `sif` names F, or is an Equinox module. `coords` is a `LatLon`, `Euclidean`, `Manhattan` or
    `DistanceMatrix`. The formulas `pb`, `alpha` and `gamma` give the covariates of logit pb, log α
    and log γ, each of which always has an intercept.
    """

    sif: Any = "power_law"
    coords: Any = None
    pb: Formula = ""
    alpha: Formula = ""
    gamma: Formula = ""

    kind = "spatial"
    methods = ("auto", "exact", "sample")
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
        for terms in self._terms().values():
            for term in terms:
                require_known(term)

    def _function(self) -> Any:
        return BUILT_IN[self.sif] if isinstance(self.sif, str) else self.sif

    def _sif_name(self) -> str:
        return self.sif if isinstance(self.sif, str) else type(self.sif).__name__

    def _terms(self) -> dict[str, list[Any]]:
        parts = parts_of(self._function())
        terms = {part: formula_terms(getattr(self, part) or "") for part in ARGUMENTS}
        for part in terms.keys() - parts:
            if terms[part]:
                raise ModelError(f"The function {self._sif_name()} has no {part}, so drop {part}=.")
        return {part: terms[part] for part in parts}

    def _formulas(self) -> dict[str, str]:
        return {
            part: " + ".join(term.text if isinstance(term, Call) else term.name for term in terms)
            for part, terms in self._terms().items()
            if terms
        }

    def _placed(self, net: Any) -> tuple[Any, Any]:
        """`net` with any matrix of distances attached, and the coordinates that read it there."""
        if isinstance(self.coords, DistanceMatrix):
            return self.coords.attached(net), DistanceMatrix(self.coords.name)
        return net, self.coords

    def _setup(self, net: Data, known: int | None = None) -> Setup:
        if not isinstance(net, Data):
            raise InputError(f"Expected a jn.Network, not {type(net).__name__}.")
        net, coords = self._placed(net)
        setup = Setup.of(self._function(), coords, self._terms(), nodes_of(net), known)
        setup.require_traceable()
        return setup

    def title(self) -> str:
        formulas = "".join(f"; {part} ~ {text}" for part, text in self._formulas().items())
        return f"Spatial {self._sif_name()} on {self.coords}{formulas}"

    def estimate(self, networks: Sequence[Data], options: Options) -> Fit:
        if len(networks) > 1:
            raise ModelError("Spatial fits one network at a time. Fit each on its own.")
        net = self._placed(networks[0])[0]
        setup, observed = self._setup(net), Observed(net)
        require_variation(net)
        setup.require_estimable(nodes_of(net))
        starts = setup.starts(observed)
        setup.require_probabilities(starts[0], observed.rows)
        result = estimate(setup, observed, starts, **vars(options))
        setup.require_probabilities(setup.theta(result.coef), observed.rows)
        return as_fit(self, net, setup.names, result, options, *self._meanings(setup, result))

    def _meanings(self, setup: Setup, result: Estimate) -> Iterator[str]:
        """What an infinite intercept says about the curve."""
        limit = dict(zip(setup.names, result.limits, strict=True))
        pb, alpha, gamma = (limit.get(f"{part}.intercept") for part in ARGUMENTS)
        if pb == np.inf:
            yield "pb is at its boundary of 1: the curve starts from a certain tie at distance 0."
        if gamma == np.inf and self.sif in ("power_law", "logistic"):
            yield "With γ infinite this function is an exponential. Use sif='exponential'."
        elif gamma == np.inf and self.sif == "attenuated_power_law":
            yield "With γ infinite this function is a step at distance 1/α."
        elif -np.inf in (alpha, gamma) and self.sif != "logistic":
            yield "Tie probability does not fall with distance in the way this function needs."

    def bind(self, net: Data) -> BoundSpatial:
        """The model on `net`, as pure functions for jit, grad, vmap and optax."""
        setup = self._setup(net)
        net, coords = self._placed(net)
        return BoundSpatial.of(setup, Observed(net), coords.values(nodes_of(net)))

    def draw(self, net: Data, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        setup = self._setup(net)
        if isinstance(coef, dict) and coef.keys() <= {*ARGUMENTS, "sif"}:
            with jax.enable_x64():
                theta = finite(as_theta(setup.model, coef), setup.names)
        else:
            theta = setup.theta(finite(in_order(coef, setup.names), setup.names))
        setup.require_probabilities(theta, nodes_of(net).n_nodes)
        return simulate(setup.model, theta, net, nsim, seed)

    def _fitted(self, fit: Fit) -> tuple[Setup, np.ndarray]:
        setup = self._setup(fit.network)
        return setup, fitted_theta(fit, setup)

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        setup, theta = self._fitted(fit)
        return simulate(setup.model, theta, fit.network, nsim, seed)

    def draw_observed(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        setup, theta = self._fitted(fit)
        return simulate(setup.model, theta, fit.network, nsim, seed, as_observed=True)

    def params(self, fit: Fit) -> Params:
        setup, theta = self._fitted(fit)
        return as_params(setup.model, theta)

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        if nodes is not None and isinstance(self.coords, DistanceMatrix):
            raise ModelError("New nodes have no place in the model's distance matrix.")
        return predicted(fit, self._setup, pairs, nodes)

    def checks(self, fit: Fit) -> dict[str, Check]:
        distances = self._setup(fit.network).model.distances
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

        return {"tie length": tie_lengths}

    def plot(self, fit: Fit, **options: Any) -> Any:
        from jaxnet.models.spatial.plot import plot

        return plot(fit, *self._fitted(fit), self.coords, **options)

    def to_spec(self) -> dict[str, Any]:
        terms = [term for own in self._terms().values() for term in own]
        return {
            "sif": self._sif_name(),
            "coords": coordinates.to_spec(self.coords),
            "formulas": self._formulas(),
            "own_code": not isinstance(self.sif, str)
            or not all(isinstance(t, Call) for t in terms),
        }

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> "Spatial | None":
        if spec["own_code"]:
            return None
        return cls(spec["sif"], coordinates.from_spec(spec["coords"]), **spec["formulas"])
