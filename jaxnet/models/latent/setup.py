"""A latent space model laid over one network: its covariates and their names."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxnet.errors import InputError, ModelError, some
from jaxnet.inference.independent import MOST_COEFFICIENTS
from jaxnet.models.latent.tiles import Logit
from jaxnet.network.modes import require_one_mode
from jaxnet.network.network import Network
from jaxnet.terms.collinearity import require_independent
from jaxnet.terms.design import Covariates, build_term
from jaxnet.terms.kernels import Constant
from jaxnet.terms.term import Term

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

    @classmethod
    def of(cls, model: Any, net: Network, known: int | None = None) -> Setup:
        if not isinstance(net, Network):
            raise InputError(f"Expected a jn.Network, not {type(net).__name__}.")
        require_one_mode(net.is_second, "LatentSpace")
        if net.n_nodes < 2:
            raise InputError(f"The network has {net.n_nodes} node(s), and so no dyads.")
        if not net.directed and {"sender", "receiver"} & set(model.effects):
            raise ModelError(
                "The network is undirected, so it has no senders or receivers. "
                "Use effects=['sociality']."
            )
        terms = [build_term(term, net, known) for term in model.terms()]
        covariates = Covariates([Term(["intercept"], Constant()), *terms])
        if repeated := [name for name, count in Counter(covariates.names).items() if count > 1]:
            raise ModelError(
                f"The terms are collinear, or share a name: {some(repeated)} stands twice. "
                "Remove one, or name your functions with jn.PairTerm."
            )
        return cls(net, covariates, model.dim, model.clusters, model.effects, model.form == "inner")

    @property
    def names(self) -> list[str]:
        return self.covariates.names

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
        matrix = np.diag(1 / self.covariates.scale)
        matrix[0] -= self.covariates.shift / self.covariates.scale
        return matrix

    def standardised(self, coef: np.ndarray) -> np.ndarray:
        """For (..., coefficient) values on the user's scale."""
        scaled = coef * self.covariates.scale
        scaled[..., 0] += coef @ self.covariates.shift
        return scaled

    @property
    def symmetric(self) -> bool:
        terms = all(term.symmetric for term in self.covariates.terms)
        return not self.net.directed or (terms and set(self.effects) <= {"sociality"})

    def require_estimable(self) -> None:
        if self.net.n_edges == 0:
            raise InputError("The network has no edges, so there is nothing to fit.")
        if self.net.n_edges == self.n_observed:
            raise InputError("Every observed dyad is tied, so there is nothing to fit.")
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

    def logit(self, basis: np.ndarray | None = None) -> Logit:
        basis = np.eye(len(self.names)) if basis is None else basis
        return Logit(self.covariates.design, basis, self.effects, self.inner, self.symmetric)

    def typical_dyads(self) -> np.ndarray:
        """(2, k): every ordered pair, or a fixed sample of them."""
        n = self.net.n_nodes
        pairs = (
            np.indices((n, n)).reshape(2, -1)
            if n * n <= _PROBED_DYADS
            else np.random.default_rng(0).integers(n, size=(2, _PROBED_DYADS))
        )
        return pairs[:, pairs[0] != pairs[1]]

    def typical_ties(self) -> np.ndarray:
        """(2, k): every tie, or evenly spaced ones."""
        return self.net.edge_index[:: 1 + self.net.n_edges // _PROBED_DYADS].T

    def mean_products(self, dyads: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The mean of x xᵀ over `dyads`, for standardised covariates x."""
        rows = self.covariates.rows(*dyads)
        weighted = rows if weights is None else rows * weights[:, None]
        return (rows.T @ weighted).toarray() / dyads.shape[1]

    def mean_squares(self, products: np.ndarray) -> np.ndarray:
        """Of each covariate on the user's scale, from `mean_products`. None is quite 0."""
        scale, shift = self.covariates.scale, self.covariates.shift
        squares = scale**2 * np.diag(products) + 2 * scale * shift * products[0] + shift**2
        return np.maximum(squares, scale**2 / min(self.net.n_dyads, _PROBED_DYADS))
