"""Where Monte Carlo maximum likelihood starts, and which coefficients it need not look for."""

import re
from typing import NamedTuple

import numpy as np

from jaxnet.errors import ModelError, some
from jaxnet.inference.priors import Penalty
from jaxnet.models.ergm.fitting.problem import Problem
from jaxnet.models.ergm.parameters import FORBIDDING, Subspace
from jaxnet.models.ergm.terms.catalogue import Built

# A chain changes one tie at a time, so it must pass through these to reach what lies beyond them.
# Forbidding them would trap it, so they are only made rare.
_ON_THE_WAY = re.compile(r"([io]|b[12])?degree[1-9]|[edn]sp|triadcensus|asymmetric")
_DISCOURAGING = 6.0


class Start(NamedTuple):
    """`coef` is near the MPLE, and `safe` has dyad-independent effects only. `space` leaves out
    the directions that `limits` marks as infinite or unidentified."""

    coef: np.ndarray
    safe: np.ndarray
    space: Subspace
    limits: np.ndarray


def start_of(problem: Problem) -> Start:
    spec, independent = problem.spec, problem.independent
    limits, safe = independent.limits.copy(), independent.coef.copy()

    # Covariates that separate ties from non-ties do so whatever the other terms are.
    own = problem.space.moving(~spec.is_dependent)
    bounded = own.basis
    if independent.flat.size:
        outward = own.basis @ independent.flat @ independent.flat.T @ own.free(safe)
        safe += np.where(np.isinf(limits), outward, 0)
        bounded = own.basis @ np.linalg.svd(independent.flat)[0][:, independent.flat.shape[1] :]

    # A count of 0 is most likely where its coefficient is −inf.
    is_count = [isinstance(p.built, Built) and p.built.is_count for p in spec.piece_of]
    is_zero = np.abs(problem.observed @ spec.parameters.jacobian(safe)) < 1e-8
    absent = is_count & is_zero & ~spec.is_decay & ~spec.is_offset & ~problem.prior.root.any(axis=0)
    if absent.any() and spec.pool.n_unobserved:
        raise ModelError(
            f"{some(np.array(spec.names)[absent])} is 0 among the observed ties, but unobserved "
            "dyads may hide some, so its estimate may be finite or not. Drop it, or give prior=."
        )
    idle = spec.is_decay & np.roll(absent, 1)
    safe[absent], limits[absent], limits[idle] = -FORBIDDING, -np.inf, np.nan
    safe[absent & [bool(_ON_THE_WAY.match(name)) for name in spec.names]] = -_DISCOURAGING

    dependent = problem.space.moving(spec.is_dependent & ~absent & ~idle).basis
    space = Subspace(safe, np.hstack([bounded, dependent]))
    # The MPLE can be infinite where the MLE is not, so a weak prior holds it.
    root = (
        np.linalg.pinv(dependent) / np.where(dependent[spec.is_decay].any(axis=0), 0.3, 2)[:, None]
    )
    leash = problem.prior.plus(Penalty(root, root @ safe))
    return Start(problem.mple(space, leash, safe).coef, safe, space, limits)
