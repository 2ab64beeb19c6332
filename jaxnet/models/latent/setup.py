"""A latent space model laid over one network: its covariates and their names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxnet.dyads.families import BINARY, FAMILIES, Family, Normal, require_values
from jaxnet.errors import InputError, ModelError
from jaxnet.inference.independent import MOST_COEFFICIENTS
from jaxnet.models.latent.tiles import Logit
from jaxnet.network.network import Network
from jaxnet.terms.collinearity import require_independent
from jaxnet.terms.design import Covariates, require_distinct

_PROBED_DYADS = 250_000


@dataclass(frozen=True)
class Setup:
    """The user's coefficients are `to_coef` × the standardised ones."""

    net: Network
    covariates: Covariates
    dim: int
    clusters: int
    effects: tuple[str, ...]
    inner: bool
    family_name: str

    @classmethod
    def of(cls, model: Any, net: Network, known: int | None = None) -> Setup:
        if not isinstance(net, Network):
            raise InputError(f"Expected a jn.Network, not {type(net).__name__}.")
        if not net.n_dyads:
            why = f"{net.n_nodes} node(s)" if net.n_nodes < 2 else "nodes of one mode alone"
            raise InputError(f"The network has {why}, and so no dyads.")
        if not net.directed and {"sender", "receiver"} & set(model.effects):
            raise ModelError(
                "The network is undirected, so it has no senders or receivers. "
                "Use effects=['sociality']."
            )
        covariates = Covariates.with_intercept(model.terms(), net, known)
        require_distinct(covariates.names)
        inner = model.form == "inner"
        return cls(net, covariates, model.dim, model.clusters, model.effects, inner, model.family)

    @property
    def is_valued(self) -> bool:
        return self.family_name != BINARY

    @property
    def is_normal(self) -> bool:
        return self.family_name == "normal"

    def family(self, unit: float = 1.0) -> Family | None:
        if self.is_normal:
            return Normal(np.asarray(unit))
        return FAMILIES[self.family_name]() if self.is_valued else None

    @property
    def spread_names(self) -> list[str]:
        """The family's own coefficient, if it has one."""
        part = FAMILIES[self.family_name].part if self.is_valued else None
        return [] if part is None else [f"{part}.intercept"]

    @property
    def names(self) -> list[str]:
        return self.covariates.names + self.spread_names

    @cached_property
    def values(self) -> np.ndarray:
        """Of the ties."""
        if self.is_valued:
            require_values(self.family_name, self.net)
            if self.net.weights is not None:
                return self.net.weights.astype(float, copy=False)
        return np.ones(self.net.n_edges)

    @cached_property
    def mean_and_sd(self) -> tuple[float, float]:
        """Of the values of all observed dyads."""
        count = max(self.n_observed, 1)
        mean = float(self.values.sum()) / count
        square = np.sum((self.values - mean) ** 2) + (self.n_observed - self.net.n_edges) * mean**2
        return mean, float(square / count) ** 0.5

    @property
    def unit(self) -> float:
        """The change in the linear predictor that counts as large. Real values have their own."""
        return self.mean_and_sd[1] or 1.0 if self.is_normal else 1.0

    @property
    def length(self) -> float:
        """The size of positions that makes one `unit`."""
        return self.unit**0.5 if self.inner else self.unit

    @cached_property
    def backbone(self) -> Network:
        """The ties whose values lie above the mean, since paths say nothing where all are tied."""
        if not self.is_valued:
            return self.net
        strong = self.values > self.mean_and_sd[0]
        return self.net.with_ties(self.net.edge_index[strong]) if strong.any() else self.net

    def information(self, coef: np.ndarray) -> np.ndarray:
        """About how much each tie says of its own linear predictor, in `unit`s."""
        if self.is_normal:
            return np.full(self.net.n_edges, self.unit**2 * np.exp(-2 * coef[-1]))
        return self.values / (1 + self.values * (np.exp(coef[-1]) if self.spread_names else 0))

    def total_information(self, coef: np.ndarray) -> float:
        """Of all dyads. An untied one says as much as any about real values, and little else."""
        each = self.information(coef)
        return float(each[0] * self.n_observed if self.is_normal else each.sum())

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the values that the likelihood reads."""
        n = self.net.n_nodes
        effects = dict.fromkeys(self.effects, (n,))
        return {"coef": (len(self.names),), "positions": (n, self.dim), **effects}

    @property
    def n_observed(self) -> int:
        return self.net.n_dyads - self.net.n_unobserved

    @property
    def to_coef(self) -> np.ndarray:
        shift, scale = self._shift_and_scale
        matrix = np.diag(1 / scale)
        matrix[0] -= shift / scale
        return matrix

    @property
    def _shift_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        ones = np.ones(len(self.spread_names))
        return np.append(self.covariates.shift, 0 * ones), np.append(self.covariates.scale, ones)

    def standardised(self, coef: np.ndarray) -> np.ndarray:
        """For (..., coefficient) values on the user's scale."""
        shift, scale = self._shift_and_scale
        scaled = coef * scale
        scaled[..., 0] += coef @ shift
        return scaled

    @property
    def symmetric(self) -> bool:
        terms = all(term.symmetric for term in self.covariates.terms)
        return not self.net.directed or (terms and set(self.effects) <= {"sociality"})

    def require_estimable(self) -> None:
        if self.net.n_edges == 0:
            raise InputError("The network has no edges, so there is nothing to fit.")
        if self.is_valued and self.mean_and_sd[1] <= 1e-12 * abs(self.mean_and_sd[0]):
            raise InputError("Every observed dyad has the same value, so there is nothing to fit.")
        if not self.is_valued and self.net.n_edges == self.n_observed:
            advice = "" if self.net.weights is None else " To fit the ties' values, give family=."
            raise InputError(f"Every observed dyad is tied, so there is nothing to fit.{advice}")
        if max(self.dim + 1, self.clusters) > self.net.n_nodes:
            raise ModelError(
                f"{self.net.n_nodes} nodes cannot fill dim={self.dim} and "
                f"clusters={self.clusters}. Use fewer."
            )
        if len(self.names) > MOST_COEFFICIENTS:
            raise ModelError(
                f"The model has {len(self.names):,} coefficients, and the limit is "
                f"{MOST_COEFFICIENTS:,}. Merge levels."
            )
        if len(self.covariates.terms) > 1:
            require_independent(self.covariates, self.net)

    def logit(self, basis: np.ndarray | None = None, unit: float = 1.0) -> Logit:
        basis = np.eye(len(self.names)) if basis is None else basis
        design, family = self.covariates.design, self.family(unit)
        return Logit(design, basis, family, self.effects, self.inner, self.symmetric)

    def typical_dyads(self, most: int = _PROBED_DYADS) -> np.ndarray:
        """(2, k): every ordered pair that makes a dyad, or a fixed sample of about `most`."""
        n, is_second, rng = self.net.n_nodes, self.net.is_second, np.random.default_rng(0)
        if n * n <= most:
            pairs = np.indices((n, n)).reshape(2, -1)
        elif is_second is None:
            pairs = rng.integers(n, size=(2, most))
        else:
            modes = np.flatnonzero(~is_second), np.flatnonzero(is_second)
            pairs = np.stack([rng.choice(mode, most) for mode in modes])
        return pairs[:, (pairs[0] != pairs[1]) & self.net.crosses(pairs.T)]

    def typical_ties(self) -> np.ndarray:
        """(2, k): every tie, or evenly spaced ones."""
        return self.net.edge_index[:: 1 + self.net.n_edges // _PROBED_DYADS].T

    def mean_products(self, dyads: np.ndarray) -> np.ndarray:
        """The mean of x xᵀ over `dyads`, for standardised covariates x."""
        rows = self.covariates.rows(*dyads)
        return (rows.T @ rows).toarray() / dyads.shape[1]

    def mean_squares(self, products: np.ndarray) -> np.ndarray:
        """Of each covariate on the user's scale, from `mean_products`. None is quite 0."""
        scale, shift = self.covariates.scale, self.covariates.shift
        squares = scale**2 * np.diag(products) + 2 * scale * shift * products[0] + shift**2
        return np.maximum(squares, scale**2 / min(self.net.n_dyads, _PROBED_DYADS))
