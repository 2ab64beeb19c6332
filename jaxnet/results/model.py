"""What `jn.fit` and a `Fit` ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from jaxnet.errors import ModelError
from jaxnet.network.network import Network
lazy from jaxnet.inference.priors import shared_out

if TYPE_CHECKING:
    from jaxnet.results.fit import Fit


@dataclass(frozen=True)
class Options:
    """The arguments of `jn.fit` that a model acts on, already checked."""

    method: str
    seed: int
    prior: Any = None
    optimizer: Any = None
    dtype: np.dtype | None = None

    def for_each(self, models: Sequence[Model], net: Any) -> list[Options]:
        """In a search, a named prior goes to the models that have that name."""
        if len(models) == 1 or not (self.prior and isinstance(self.prior, Mapping)):
            return [self] * len(models)
        names = [model.prior_names(net) or list(self.prior) for model in models]
        priors = shared_out(self.prior, names)
        return [replace(self, prior=prior or None) for prior in priors]


class Model(ABC):
    """A model's specification, apart from any network."""

    kind: ClassVar[str]
    methods: ClassVar[tuple[str, ...]]  # The default comes first.
    takes_groups: ClassVar[bool] = False  # Whether a GroupedNetwork may stand for a Network.
    unit: ClassVar[str] = "dyads"  # What a fit's `n_dyads` counts.

    @abstractmethod
    def title(self) -> str:
        """One line that names the model."""

    @abstractmethod
    def estimate(self, networks: Sequence[Network], options: Options) -> Fit:
        """Fit the model. If that fails, return a Fit that is not `converged` and says why."""

    @abstractmethod
    def bind(self, net: Network) -> Any:
        """The model on one network, as a pytree of pure functions."""

    @abstractmethod
    def draw(self, net: Network, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        """Simulate on `net`'s nodes, from coefficients or from `bind`'s params."""

    @abstractmethod
    def to_spec(self) -> dict[str, Any]:
        """The specification as JSON data."""

    @classmethod
    @abstractmethod
    def from_spec(cls, spec: dict[str, Any]) -> Model | None:
        """The model that `to_spec` gave, or None if it held the user's own code."""

    @abstractmethod
    def params(self, fit: Fit) -> Any:
        """The estimate as `bind`'s params."""

    @abstractmethod
    def plot(self, fit: Fit, **options: Any) -> Any:
        """The figure that best shows the fit."""

    @classmethod
    def estimate_all(cls, models: Sequence[Any], net: Network, options: Options) -> list[Fit]:
        """Fit several models of this class to one network, sharing what work they can."""
        each = zip(models, options.for_each(models, net), strict=True)
        return [model.estimate([net], own) for model, own in each]

    def prior_names(self, net: Network) -> list[str] | None:
        """The keys that a dict of priors may have. Without them, a search passes the whole dict."""
        return None

    def features(self) -> dict[str, Any]:
        """The model's row in the table of a search. True marks a term that it has."""
        return {"model": self.title()}

    def marginal_effects(self, fit: Fit, distances: Any) -> pd.DataFrame:
        raise ModelError("Only a spatial model has marginal effects by distance.")

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        return self.draw(fit.network, fit.coef, nsim, seed)

    def draw_observed(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        """The part of each simulation that was observed of the fit's network."""
        net = fit.network
        for drawn in self.draw_fitted(fit, nsim, seed):
            is_partial = isinstance(net, Network) and net.n_unobserved
            yield drawn.observing(net.missing, net.is_ego) if is_partial else drawn

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        raise ModelError(f"{self.title()} does not predict single ties.")

    def tie_probabilities(self, fit: Fit, pairs: Any) -> np.ndarray:
        return self.predict(fit, pairs, None)

    def tile_scorer(self, fit: Fit) -> Callable[[np.ndarray, np.ndarray], np.ndarray] | None:
        """`tie_probabilities` from some row positions to others, if that is quicker than pairs."""
        return None

    def block_names(self, fit: Fit) -> pd.Index | None:
        """What the fit's blocks are called, if not by their numbers."""
        return None

    def estimate_lines(self, fit: Fit) -> list[str] | None:
        """What the summary shows, if not the table of coefficients."""
        return None

    def checks(self, fit: Fit) -> Mapping[str, Check | None]:
        """Goodness-of-fit statistics beyond those that every model gets. None leaves one out."""
        return {}


Check = Callable[[Network], pd.Series]
