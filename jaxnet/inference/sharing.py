"""Work that the fits of several models to one network can share.

For one compiled program, each is laid inside a model that has the terms of all of them. A mask,
which is data and not code, turns off the terms that it lacks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxnet.dyads.cells import Envelope
from jaxnet.dyads.listed import Lists
from jaxnet.dyads.model import DyadModel
from jaxnet.dyads.observed import Observed
from jaxnet.dyads.sample import Sample
from jaxnet.dyads.slope import replicated_slope, spread
from jaxnet.inference.independent import Estimate, Regression, estimate
from jaxnet.inference.priors import Penalty, penalty_of
from jaxnet.terms.design import Covariates, Design
from jaxnet.terms.kernels import Array, Entry
from jaxnet.terms.term import Term


class MaskedDesign(Design):
    mask: Array  # 1 or 0 for each column.

    def entries(self, i: Array, j: Array) -> list[Entry]:
        return [Entry(k, value * self.mask[k]) for k, value in super().entries(i, j)]


def widened(
    regression: Regression, every: Sequence[Mapping[Any, Term]], own: Sequence[Sequence[Any]]
) -> tuple[Regression, np.ndarray]:
    """`regression` inside the wider model, and where its coefficients lie in that one's.

    For each design, `every` has all the terms by key, and `own` the keys of this model's.
    """
    designs, places, start = [], [], 0
    for terms, keys in zip(every, own, strict=True):
        design = Covariates(list(terms.values())).design
        spans = dict(zip(terms, (span for _, span in design.slices()), strict=True))
        columns = np.concatenate([np.arange(design.width)[spans[key]] for key in keys])
        mask = np.isin(np.arange(design.width), columns).astype(float)
        designs.append(MaskedDesign(design.kernels, design.widths, mask))
        places.append(start + columns)
        start += design.width
    columns, to_coef = np.concatenate(places), np.eye(start)
    to_coef[np.ix_(columns, columns)] = regression.to_coef
    symmetric = all(term.symmetric for terms in every for term in terms.values())
    model = regression.model
    symmetric = model.symmetric and (symmetric or not model.directed)
    model = replace(model, designs=tuple(designs), symmetric=symmetric)
    return Regression(model, [str(k) for k in range(start)], to_coef), columns


def estimate_within(
    wide: Regression,
    columns: np.ndarray,
    regression: Regression,
    observed: Observed,
    starts: np.ndarray,
    *,
    prior: Any,
    **options: Any,
) -> Estimate:
    """`estimate(regression, ...)`, computed on the model that `widened` gave."""
    identity, own = np.eye(len(wide.names)), penalty_of(prior, regression.names, regression.to_coef)
    # A prior holds the masked coefficients at 0. Rows of zeros give every prior one shape.
    root, target = identity.copy(), np.zeros(len(identity))
    root[columns], rows = 0, columns[: len(own.root)]
    root[rows], target[rows] = own.root @ identity[columns], own.target
    found = estimate(
        wide, observed, starts @ identity[columns], prior=Penalty(root, target), **options
    )
    vectors = {name: getattr(found, name)[columns] for name in ("coef", "limits", "mc_error")}
    block = np.ix_(columns, columns)
    return replace(found, cov=found.cov[block], robust_cov=found.robust_cov[block], **vectors)


def gaps_on_common_draws(
    models: Sequence[DyadModel], thetas: Sequence[np.ndarray], observed: Observed, seed: int
) -> list[tuple[float, float]]:
    """Each model's log-likelihood less the first one's, with its Monte Carlo error.

    On the same dyads, most of the error of two similar models cancels.
    """
    with jax.enable_x64():
        envelope = Envelope(models[0], thetas[0], observed.members, certain=False)
        sample = Sample(
            envelope, observed, observed.tied.size + 2**16, 16, [seed], observed.tied.size
        )
        found = [
            replicated_slope(sample, Lists(model, observed.n_pairs), theta, np.float64)
            for model, theta in zip(models, thetas, strict=True)
        ]
    first, parts = found[0][0][0], found[0][1][..., :1]
    return [(total[0] - first, spread(own[..., :1] - parts).item() ** 0.5) for total, own in found]
