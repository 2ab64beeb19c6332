"""An ERGM's dyad-independent part, as a model for the dyad engine."""

from collections.abc import Sequence

import jax

from jaxnet.dyads.model import DyadModel
from jaxnet.models.ergm.specification import Specification
from jaxnet.terms.kernels import Array, Interval


class Logit(DyadModel):
    """Its `theta` is the natural parameters of the covariates' columns."""

    @classmethod
    def of(cls, spec: Specification) -> Logit:
        symmetric = all(term.symmetric for term in spec.covariates.terms)
        return cls((spec.covariates.design,), spec.net.directed, symmetric)

    def link(self, predictors: Sequence[Array], own: Array, i: Array, j: Array) -> jax.Array:
        return jax.nn.log_sigmoid(predictors[0])

    def link_values(self) -> list:
        return []

    def link_range(
        self, predictors: Sequence[Interval], own: Array, gaps: Sequence[Interval]
    ) -> Interval:
        low, high = predictors[0]
        return jax.nn.log_sigmoid(low), jax.nn.log_sigmoid(high)
