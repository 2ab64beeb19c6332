"""The result of every fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
lazy import arviz

from jaxnet.dyads.effects import KINDS
from jaxnet.errors import ModelError
from jaxnet.inference import diagnostics
from jaxnet.io.files import FilePath
from jaxnet.network.grouped import table_of
from jaxnet.network.network import Network
from jaxnet.results import export, storage, summary
from jaxnet.results.arguments import checked_count, checked_seed
from jaxnet.results.gof import GoodnessOfFit, goodness_of_fit
from jaxnet.results.model import Model
from jaxnet.results.tables import Table, Text

_DRAWS = "draws."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """Estimates, on the user's scale and by name, with the model and data that gave them.

    `status` says of each coefficient whether it is "estimated", "infinite", "not identified" or
    "fixed". `state` holds the arrays that the model needs beyond the coefficients; those
    named "draws.NAME" are posterior draws. Fits with the same `likelihood` can be compared.
    """

    model: Model | None
    title: str
    networks: tuple[Any, ...]  # Networks, or one GroupedNetwork.
    method: str
    seed: int
    coef: pd.Series
    status: pd.Series
    mc_error: pd.Series
    cov: pd.DataFrame | pd.Series  # A Series has the variances alone.
    robust_cov: pd.DataFrame | pd.Series | None = None
    loglik: float
    loglik_error: float = 0.0
    likelihood: str = "likelihood"
    n_dyads: int
    converged: bool
    degenerate: bool = False
    notes: tuple[str, ...] = ()
    state: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def network(self) -> Any:
        """The network, or the first of several."""
        return self.networks[0]

    @property
    def se(self) -> pd.Series:
        """The model's own standard errors."""
        return pd.Series(_deviations(self.cov), self.coef.index, name="se")

    @property
    def robust_se(self) -> pd.Series:
        """Standard errors that allow dyads with a node in common to be correlated.

        A model that itself describes the dependence between dyads gives its own.
        """
        cov = self.cov if self.robust_cov is None else self.robust_cov
        return pd.Series(_deviations(cov), self.coef.index, name="robust_se")

    @property
    def n_parameters(self) -> int:
        return int((self.status != "fixed").sum() + self.state.get("n_hyperparameters", 0))

    @property
    def integrated_loglik(self) -> float:
        """With any values of single nodes integrated out. AIC and BIC are built on this."""
        return float(self.state.get("integrated_loglik", self.loglik))

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.integrated_loglik

    @property
    def bic(self) -> float:
        """The sample size is the observed dyads, or the nodes for a parameter of their law."""
        of_nodes = int(self.state.get("n_hyperparameters", 0))
        penalty = np.log(float(self.n_dyads)) * (self.n_parameters - of_nodes)
        return float(penalty + np.log(self.network.n_nodes) * of_nodes) - 2 * self.integrated_loglik

    @property
    def params(self) -> Any:
        """The estimate as the params of `model.bind(net)`."""
        return self._model().params(self)

    @property
    def draws(self) -> dict[str, np.ndarray]:
        """Posterior draws by name, as (chain, draw, ...): each coefficient, then any arrays."""
        if "draws" not in self.state:
            raise ModelError("Only a fit with method='mcmc' or 'importance' has posterior draws.")
        arrays = {k.removeprefix(_DRAWS): v for k, v in self.state.items() if k.startswith(_DRAWS)}
        return self.chains | arrays

    def to_arviz(self) -> Any:
        """`draws` as ArviZ's posterior group, with the nodes' ids as a coordinate."""
        ids = table_of(self.network).nodes.index.to_numpy()
        dims = {k: ["node"] for k, v in self.draws.items() if v.shape[2:3] == (len(ids),)}
        posterior = arviz.dict_to_dataset(self.draws, coords={"node": ids}, dims=dims)
        return arviz.convert_to_datatree(posterior)

    @property
    def positions(self) -> pd.DataFrame:
        """Each node's place in a latent space, by id."""
        return Table(self._by_node("positions"), self.network.nodes.index)

    @property
    def labels(self) -> pd.Series:
        """Each node's block or cluster, by id."""
        labels, names = self._by_node("labels"), self._block_names()
        labels = labels if names is None else names[labels]
        return pd.Series(labels, self.network.nodes.index, name="label")

    @property
    def memberships(self) -> pd.DataFrame:
        """Each node's share in each block or cluster, by id."""
        shares = self._by_node("memberships")
        return Table(shares, self.network.nodes.index, self._block_names())

    @property
    def block_matrix(self) -> pd.DataFrame:
        """The probability of a tie from each row's block to each column's."""
        names = self._block_names()
        return Table(self._by_node("block_matrix"), names, names)

    @property
    def effects(self) -> pd.DataFrame:
        """The posterior mean of each node's random effects, by id."""
        means = {kind: self.state.get(f"mean.{kind}") for kind in KINDS}
        for kind in KINDS:
            if _DRAWS + kind in self.state:
                means[kind] = self.state[_DRAWS + kind].mean(axis=(0, 1))
        if not (found := {kind: mean for kind, mean in means.items() if mean is not None}):
            raise ModelError(f"A fit of this model has no effects: {self.title}.")
        return Table(found, self.network.nodes.index)

    @property
    def chains(self) -> dict[str, np.ndarray]:
        """By coefficient, the (chain, draw) values behind a Monte Carlo fit, if it has any: the
        posterior draws, or else the simulated statistics less the observed ones."""
        values = self.state.get("draws", self.state.get("statistics"))
        return (
            {}
            if values is None
            else dict(zip(self.coef.index, values.transpose(2, 0, 1), strict=True))
        )

    def diagnostics(self) -> pd.DataFrame:
        """The mean, spread, effective size and split R-hat of each of `chains`."""
        if not self.chains:
            raise ModelError(f"A fit by the method {self.method!r} has no chains to diagnose.")
        draws = np.stack(list(self.chains.values()), axis=-1)
        columns = {
            "mean": draws.mean(axis=(0, 1)),
            "sd": draws.std(axis=(0, 1)),
            "effective_size": diagnostics.effective_size(draws),
            "r_hat": diagnostics.r_hat(draws),
        }
        return Table(columns, self.coef.index)

    def table(self) -> pd.DataFrame:
        """The coefficients with their errors, z and p values, and status."""
        return summary.coefficient_table(self)

    def summary(self) -> Text:
        return summary.summarise(self)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return export.as_html(self)

    def to_markdown(self) -> Text:
        """The summary, with its coefficients as a pipe table."""
        return export.as_markdown(self)

    def to_latex(self) -> Text:
        """The summary, with its coefficients as a tabular for the booktabs package."""
        return export.as_latex(self)

    def predict(self, pairs: Any, nodes: Any = None) -> np.ndarray:
        """Tie probabilities, or mean values, for (k, 2) ids. The table `nodes` brings new nodes."""
        return self._model().predict(self, pairs, nodes)

    def tie_probabilities(self, pairs: Any) -> np.ndarray:
        """As `predict`, but for a model of counts the chance of a count above 0."""
        return self._model().tie_probabilities(self, pairs)

    def marginal_effects(self, distances: Any) -> pd.DataFrame:
        """By term and distance, the mean change in tie probability for a unit or a level."""
        return self._model().marginal_effects(self, distances)

    def simulate(self, nsim: int = 1, seed: int | None = None) -> list[Network]:
        """Networks drawn from the fitted model, on the same nodes."""
        return list(self._model().draw_fitted(self, checked_count(nsim), checked_seed(seed)))

    def gof(self, nsim: int | None = None, seed: int | None = None) -> GoodnessOfFit:
        """Set the network's statistics beside those of simulations from the fit.

        By default there are 100 simulations, or 20 past 50,000 ties, seeded by the fit's seed.
        """
        model = self._model()
        nsim = (100 if self.network.n_edges <= 50_000 else 20) if nsim is None else nsim
        seed = checked_seed(self.seed if seed is None else seed)
        simulated = model.draw_observed(self, checked_count(nsim), seed)
        return goodness_of_fit(self.network, simulated, model.checks(self), seed)

    def plot(self, **options: Any) -> Any:
        """A Matplotlib figure of the fit. Each model's page lists its options."""
        try:
            figure = self._model().plot(self, **options)
        except TypeError as error:
            for name in options:
                if f"unexpected keyword argument {name!r}" in str(error):
                    raise ModelError(
                        f"This model's plot has no option {name!r}; its page in the manual lists "
                        "them. To restyle a plot, change the Matplotlib figure that it returns."
                    ) from None
            raise
        if not self.converged:
            figure.suptitle("NOT CONVERGED", color="red")
        return figure

    def save(self, path: FilePath) -> None:
        """Write the fit, with its network, to one file that `jn.load` opens."""
        storage.save(self, self._model(), path)

    def _block_names(self) -> pd.Index | None:
        return None if self.model is None else self.model.block_names(self)

    def _by_node(self, name: str) -> np.ndarray:
        if name not in self.state:
            raise ModelError(f"A fit of this model has no {name}: {self.title}.")
        return self.state[name]

    def _model(self) -> Model:
        if self.model is None:
            raise ModelError(
                "This fit's model holds your own code, which a file does not keep. "
                "Open it with jn.load(path, model=model)."
            )
        return self.model


def _deviations(cov: pd.DataFrame | pd.Series) -> np.ndarray:
    return np.sqrt(np.diag(cov) if cov.ndim == 2 else cov.to_numpy())
