"""A spatial model laid over one network: its covariates, names and starting values."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.dyads.distances import distances_on
from jaxnet.dyads.families import Family, Normal
from jaxnet.dyads.model import probabilities
from jaxnet.dyads.observed import Observed
from jaxnet.errors import InputError, ModelError
from jaxnet.inference.independent import Regression
from jaxnet.models.spatial.dyads import (
    Interaction,
    SpatialDyads,
    ValuedSpatialDyads,
    weight_names,
    weights_of,
)
from jaxnet.models.spatial.effects import Scores, effect_terms
from jaxnet.network.coordinates import Coordinates, DistanceMatrix
from jaxnet.network.network import Network
from jaxnet.terms.collinearity import require_independent
from jaxnet.terms.design import Covariates


@dataclass(frozen=True)
class Setup(Regression):
    model: SpatialDyads
    covariates: dict[str, Covariates]
    own_start: np.ndarray

    @classmethod
    def of(
        cls,
        function: Any,
        coords: Coordinates | DistanceMatrix,
        terms: dict[str, list[Any]],
        net: Network,
        known: int | None,
        scores: Scores,
        family: Family | None = None,
    ) -> Setup:
        if net.n_nodes < 2:
            raise InputError(f"The network has {net.n_nodes} node(s), and so no dyads.")
        distances = distances_on(coords, net)
        covariates = {
            part: Covariates.with_intercept(own, net, known) for part, own in terms.items()
        }
        if family is not None and family.part is not None:
            covariates[family.part] = Covariates.with_intercept([], net)
        if scores:
            covariates["pb"] = Covariates([*covariates["pb"].terms, *effect_terms(scores)])
        symmetric = not net.directed or (
            bool(distances.axes) and all(t.symmetric for c in covariates.values() for t in c.terms)
        )
        interaction = Interaction.of(function, tuple(terms))
        designs = tuple(own.design for own in covariates.values())
        fields: dict[str, Any] = {"distances": distances, "interaction": interaction}
        fields |= {} if family is None else {"family": family}
        kind: Any = SpatialDyads if family is None else ValuedSpatialDyads
        model = kind(designs, net.directed, symmetric, **fields)
        names, to_coef = cls.layout(covariates, weight_names(function), interaction.scale)
        if not names:
            raise ModelError("The interaction function has no parameters: give it float arrays.")
        own_start = weights_of(function, np) / interaction.scale
        if isinstance(family, Normal):
            to_coef[[name.startswith("pb.") for name in names]] *= family.unit
        return cls(model, names, to_coef, covariates, own_start)

    def require_estimable(self, net: Network) -> None:
        for part, covariates in self.covariates.items():
            if len(covariates.terms) > 1:
                require_independent(covariates, net, f"{part}.")
        extents = [(np.zeros(1), np.ptp(axis[: net.n_nodes])[None]) for axis in self.model.places()]
        varies = any(extent > 0 for _, extent in extents)
        if not (varies if extents else np.ptp(self.model.distances.range(())) > 0):
            raise ModelError(
                "Every pair of nodes is the same distance apart, so the effect of distance cannot "
                "be estimated. Check the coordinates."
            )

    def require_traceable(self) -> None:
        """Run a user's function on abstract values, so that its faults show before any work."""
        if self.model.interaction.is_built_in:
            return
        try:
            with jax.enable_x64():
                model = runtime.cast(self.model, np.float64)
                jax.eval_shape(SpatialDyads.log_prob, model, np.zeros(len(self.names)), 0, 1)
        except Exception as error:
            raise ModelError(
                "The interaction function must take one distance to one log-probability, using "
                f"jax.numpy. It raised {type(error).__name__}: {str(error).splitlines()[0]}"
            ) from error

    def require_probabilities(self, theta: np.ndarray, n: int) -> None:
        if self.model.interaction.is_built_in:
            return
        i, j = np.random.default_rng(0).integers(n, size=(2, 1024))
        if (probabilities(self.model, theta, i, j)[i != j] > 1 + 1e-6).any():
            raise ModelError(
                "The interaction function's log_prob is above 0 for some dyads. It must return the "
                "logarithm of a probability, as jax.nn.log_sigmoid does."
            )

    def starts(self, observed: Observed) -> np.ndarray:
        """Curves that bend near the typical, the shortest and the longest ties."""
        pairs = observed.some_pairs(np.random.default_rng(0), 8192)
        lengths = self.model.distances.measure(*np.hstack([pairs, observed.some_ties(8192)]))
        anywhere, tied = np.split(lengths, [pairs.shape[1]])
        scales = next((d[d > 0] for d in (tied, anywhere) if (d > 0).any()), np.ones(1))
        starts = []
        for quantile, gamma in ((0.3, 1.2), (0.03, 0.7), (0.8, 3.0)):
            alpha = 1 / np.quantile(scales, quantile)
            decay = np.mean((1 + alpha * anywhere) ** -gamma)
            pb = np.clip(observed.density / decay, 1e-12, 0.5)
            intercepts = {
                "pb": np.log(pb / (1 - pb)),
                "alpha": np.log(alpha),
                "gamma": np.log(gamma),
            }
            if isinstance(self.model, ValuedSpatialDyads):
                family = self.model.family
                level, spread = family.start(*observed.mean_and_sd, decay)
                intercepts |= {"pb": level, family.part or "": spread}
            blocks = [
                np.eye(1, own.design.width)[0] * intercepts[part]
                for part, own in self.covariates.items()
            ]
            starts.append(np.concatenate([*blocks, self.own_start]))
        return np.array(starts if self.covariates else starts[:1])
