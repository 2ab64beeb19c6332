"""All that the optimiser and the sampler need of one model on one network."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from scipy.special import softmax

from jaxnet.dyads import runtime
from jaxnet.inference.priors import Penalty, penalty_of
from jaxnet.models.latent import partners, priors
from jaxnet.models.latent.parameters import Theta, Values
from jaxnet.models.latent.priors import Prior
from jaxnet.models.latent.setup import Setup
from jaxnet.models.latent.shear import shear
from jaxnet.models.latent.sums import STRIP, Dyads, Exact, Sampled
from jaxnet.models.latent.tiles import Logit
from jaxnet.models.latent.valued import Tally
from jaxnet.network.padding import bucket, padded

# Sums are exact up to this many nodes, and always for "mcmc".
EXACT_NODES = 1500
# Networks padded to one size share compiled code.
_SIZES_A_DOUBLING = 4


@dataclass(frozen=True)
class Problem:
    """Its arrays are on the device, and measured in the setup's `unit` and `length`.

    `plain` is the prior of the same model without clusters.
    """

    setup: Setup
    logit: Logit
    dyads: Dyads
    prior: Prior
    plain: Prior
    to_coef: np.ndarray  # From whitened coefficients to the user's.
    dtype: Any

    @classmethod
    def of(cls, setup: Setup, prior: Any, exact: bool, dtype: Any = np.float32) -> Problem:
        net, n = setup.net, setup.net.n_nodes
        normals, values = priors.settings(prior, setup)
        everywhere = setup.mean_products(setup.typical_dyads())
        normals = priors.default_normals(setup, setup.mean_squares(everywhere)) | normals
        k, to_coef = len(everywhere), setup.to_coef
        to_coef[:k] *= setup.unit
        penalty = penalty_of(normals, setup.names, to_coef)
        # About the information in one tie. Whitening by it spares the steps a narrow ridge.
        information = (everywhere + setup.mean_products(setup.typical_ties())) / 2
        information += penalty.precision[:k, :k] / max(net.n_edges, 1) + 1e-3 * np.eye(k)
        curvatures, axes = np.linalg.eigh(information)
        basis = np.eye(len(to_coef))
        basis[:k, :k] = axes / np.sqrt(np.maximum(curvatures, 1e-3)) @ axes.T
        penalty = Penalty(penalty.root @ basis, penalty.target)

        step = STRIP if exact else partners.cell_size(n)
        size = step * bucket(-(-n // step), 1, _SIZES_A_DOUBLING)
        logit = setup.logit(basis, setup.unit)
        if setup.is_valued and setup.effects:
            logit = replace(logit, shear=padded(shear(setup) @ basis[:k], size))
        tally = None if logit.family is None else Tally.of(logit.family, setup.values)
        dyads = (Exact if exact else Sampled).of(net, size, logit.directions, tally)
        present = padded(np.ones(n), size)
        full = plain = priors.build_prior(setup, penalty, values, setup.clusters, present)
        if setup.clusters:
            values |= {k: v for k, v in priors.default_settings(setup, 0).items() if "Z." in k}
            plain = priors.build_prior(setup, penalty, values, 0, present)
        arrays = runtime.cast((logit, dyads, full, plain), dtype)
        return cls(setup, *arrays, to_coef=to_coef @ basis, dtype=np.dtype(dtype))  # type: ignore[misc]

    @property
    def n(self) -> int:
        return self.setup.net.n_nodes

    @property
    def size(self) -> int:
        """The number of nodes, with padding."""
        return len(self.prior.present)

    @property
    def intercept(self) -> np.ndarray:
        """The whitened coefficients of an intercept of one unit."""
        return np.linalg.inv(self.to_coef)[:, 0] * self.setup.unit

    @property
    def exact(self) -> bool:
        return isinstance(self.dyads, Exact)

    @property
    def work(self) -> int:
        """About how many dyads' worth of arithmetic one gradient takes."""
        if self.exact:
            return self.logit.directions * (self.n + -self.n % STRIP) ** 2 + 15_000
        return self.logit.directions * (2 * partners.SLOTS * self.n + 10 * self.setup.net.n_edges)

    def named(self, theta: Theta) -> Values:
        """On the user's scale and without padding. Leading axes are kept."""
        theta = jax.tree.map(np.asarray, theta)
        unit, length = self.setup.unit, self.setup.length
        variances = np.exp(theta.log_variances) * length**2
        values = {
            "coef": theta.coef @ self.to_coef.T,
            "positions": theta.positions[..., : self.n, :] * length,
            "Z.var": variances if self.setup.clusters else variances[..., 0],
        }
        if self.setup.clusters:
            values["Z.mean"] = theta.centres * length
            values["Z.pK"] = softmax(theta.log_weights, axis=-1)
        for k, kind in enumerate(self.setup.effects):
            values[kind] = theta.effects[..., : self.n, k] * unit
            values[f"{kind}.var"] = np.exp(theta.log_effect_variances[..., k]) * unit**2
        return values

    def cast(self, tree: Any) -> Any:
        return runtime.cast(tree, self.dtype)

    def typed(self, tree: Any) -> Any:
        """As `cast`, but left on the host: a kernel fetches small arrays faster by itself."""
        leaves = jax.tree.map(np.asarray, tree)
        return jax.tree.map(lambda v: v.astype(self.dtype) if v.dtype.kind == "f" else v, leaves)

    def dyads_near(self, positions: Any, spread: Any, rng: np.random.Generator) -> Dyads:
        """The dyads, with a fresh sample for nodes at about these positions if they need one."""
        if isinstance(self.dyads, Exact):
            return self.dyads
        setup, n = self.setup, self.n
        if setup.is_normal:  # A dyad with a real value says as much from afar.
            positions, spread = 0 * positions, 0 * spread
        chosen = partners.choose_partners(
            positions[:n], spread[:n], self.size, setup.inner, rng, setup.net.is_second
        )
        return self.cast(self.dyads.meeting(chosen))
