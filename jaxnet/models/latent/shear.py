"""How far the nodes' effects can stand in for the covariates.

A higher intercept with lower effects gives the same likelihood, and values pin their sum so
tightly that neither could move alone. So the optimiser and the sampler move them together.
"""

import numpy as np
from scipy import sparse

from jaxnet.models.latent.parameters import EFFECTS
from jaxnet.models.latent.setup import Setup

_ROUNDS = 100


def shear(setup: Setup) -> np.ndarray:
    """(node, kind, covariate): a ridge regression of each standardised covariate on the effects.

    It need not be exact: any values leave the posterior and its modes as they are.
    """
    n, kinds = setup.net.n_nodes, len(setup.effects)
    if setup.is_normal:
        dyads = setup.typical_dyads()
        weights = np.full(dyads.shape[1], setup.n_observed / dyads.shape[1])
    else:
        dyads, weights = setup.net.edge_index.T, setup.information(np.zeros(1))
    columns = np.transpose(
        [
            kinds * end + k
            for k, kind in enumerate(setup.effects)
            for end, plays in zip(dyads, EFFECTS[kind], strict=True)
            if plays
        ]
    )
    count, width = columns.shape
    entries = np.ones(columns.size), columns.ravel(), width * np.arange(count + 1)
    roles = sparse.csr_array(entries, shape=(count, n * kinds))
    weighted = (roles * weights[:, None]).T.tocsr()
    gram = weighted @ roles + sparse.eye_array(n * kinds)
    target = (weighted @ setup.covariates.rows(*dyads)).toarray()
    found, step = np.zeros_like(target), 1 / (width * gram.diagonal()[:, None])
    for _ in range(_ROUNDS):  # Jacobi's iteration, damped enough to converge.
        found += step * (target - gram @ found)
    return found.reshape(n, kinds, -1)
