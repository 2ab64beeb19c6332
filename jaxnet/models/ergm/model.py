"""The ERGM model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.dyads.simulate import simulate
from jaxnet.errors import InputError, ModelError, alternatives, some
from jaxnet.inference.independent import Estimate
from jaxnet.models.ergm.bound import BoundERGM, Params
from jaxnet.models.ergm.chains.chains import Chains
from jaxnet.models.ergm.chains.drivers import DRIVERS
from jaxnet.models.ergm.chains.sampling import networks_from
from jaxnet.models.ergm.constraints import degree_bounds
from jaxnet.models.ergm.fitting.estimate import estimate, estimate_from_counts
from jaxnet.models.ergm.fitting.problem import Outcome, Problem
from jaxnet.models.ergm.independent import Logit
from jaxnet.models.ergm.reader import Reader
from jaxnet.models.ergm.rows import MOST_ROWS, has_room
from jaxnet.models.ergm.specification import Specification, written_terms
from jaxnet.models.ergm.statistics import statistics
from jaxnet.network.grouped import Data, GroupedNetwork, nodes_of, table_of
from jaxnet.network.ids import locate, pair_ends
from jaxnet.network.modes import require_across
from jaxnet.network.network import Network
from jaxnet.results.arguments import in_order
from jaxnet.results.fit import Fit
from jaxnet.results.independent import as_fit
from jaxnet.results.model import Check, Model, Options
from jaxnet.terms.parser import Call
lazy from jaxnet.results.plot import plot

_OF_SINGLE_NODES = {"sociality", "sender", "receiver"}


@dataclass(frozen=True, eq=False)
class ERGM(Model):
    """A network's probability is proportional to exp(coefficients · statistics).

    `formula` is in statnet's language, or a list of such text, functions of two nodes and
    `NetworkTerm`s. `offset_coef` has a value for each statistic inside `offset()`. `constraints`
    bounds degree, as in "bd(maxout=5)". `driver` is "serial" or "many"; by default the device
    decides.
    """

    formula: Any
    offset_coef: Any = ()
    constraints: str = ""
    driver: str = "auto"

    kind = "ergm"
    methods = ("mcmle", "mple", "mcmc")
    takes_groups = True

    def __post_init__(self) -> None:
        written_terms(self.formula)
        if not isinstance(self.constraints, str):
            raise ModelError("constraints= takes text, such as 'bd(maxout=5)'.")
        degree_bounds(self.constraints)
        if self.driver not in DRIVERS:
            raise ModelError(
                f"Unknown driver {self.driver!r}. {alternatives(self.driver, DRIVERS)}"
            )
        object.__setattr__(self, "offset_coef", tuple(_numbers(self.offset_coef, "offset_coef")))

    def _text(self) -> str:
        texts = [
            ("offset({})" if is_offset else "{}").format(t.text if isinstance(t, Call) else t.name)
            for t, is_offset in written_terms(self.formula)
        ]
        return " + ".join(texts)

    def _on(self, *networks: Data) -> Specification:
        spec = Specification.of(self.formula, [*map(nodes_of, networks)], self.constraints)
        if isinstance(networks[0], GroupedNetwork) and not spec.is_independent:
            raise ModelError(
                "Counts between groups say nothing of how ties depend on each other. Keep only "
                "dyad-independent terms and no constraint, or fit the ties between single nodes."
            )
        written = (term.name for term, _ in written_terms(self.formula) if isinstance(term, Call))
        if isinstance(networks[0], GroupedNetwork) and {*written} & _OF_SINGLE_NODES:
            raise ModelError(
                "Counts between groups give no effect of a single node. For one of each group, "
                "use nodefactor('id'), nodeofactor('id') or nodeifactor('id')."
            )
        return spec

    def title(self) -> str:
        return f"ERGM ~ {self._text()}" + f"; {self.constraints}" * bool(self.constraints)

    def estimate(self, networks: Sequence[Data], options: Options) -> Fit:
        spec = self._on(*networks)
        if isinstance(networks[0], GroupedNetwork):
            outcome = estimate_from_counts(spec, networks[0], options)
        else:
            outcome = estimate(spec, self.offset_coef, options, self.driver)
        return self._as_fit(spec, tuple(networks), outcome, options)

    def _as_fit(
        self, spec: Specification, networks: tuple[Data, ...], outcome: Outcome, options: Options
    ) -> Fit:
        robust = outcome.cov if outcome.robust_cov is None else outcome.robust_cov
        own = {**vars(outcome), "robust_cov": robust, "draws": 0}
        found = Estimate(**{field.name: own[field.name] for field in fields(Estimate)})
        if outcome.method == "mcmc":  # Its estimates are not posterior modes.
            options = replace(options, prior=None)
        fit = as_fit(self, networks[0], spec.names, found, options)
        notes = [*outcome.notes, *(fit.notes if outcome.converged else ())]
        if spec.size_offset:
            notes.append("The networks differ in size, so log-odds have the offset −log(nodes).")
        coef = fit.coef.copy()
        coef[spec.is_offset] = self.offset_coef
        return replace(
            fit,
            networks=networks,
            coef=coef,
            status=fit.status.mask(spec.is_offset, "fixed"),
            robust_cov=None if outcome.robust_cov is None else fit.robust_cov,
            likelihood=outcome.likelihood,
            n_dyads=sum(net.n_dyads - net.n_unobserved for net in networks),
            degenerate=outcome.degenerate,
            notes=tuple(notes),
            state={"finite_coef": outcome.coef, **outcome.state},
        )

    def prior_names(self, net: Data) -> list[str]:
        return list(self._on(net).names)

    def bind(self, net: Network) -> BoundERGM:
        """The model on `net`, as pure functions for jit, grad, vmap and optax."""
        if isinstance(net, GroupedNetwork):
            raise ModelError("An ERGM's bind and params need the ties between single nodes.")
        spec = self._on(net)
        return BoundERGM.of(Problem.of(spec, self.offset_coef, None, 0, self.driver, MOST_ROWS))

    def params(self, fit: Fit) -> Params:
        return self.bind(fit.network).from_coef(fit.state["finite_coef"])

    def draw(self, net: Network, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        spec = self._on(net)
        if isinstance(coef, dict) and coef.keys() == {"free"}:
            coef = np.asarray(self.bind(net).to_coef(coef))
        coef = spec.finite(_numbers(in_order(coef, spec.names), "coef"))
        if not spec.parameters.allows(coef):
            raise ModelError("A decay must be from 0 to 20.")
        return self._draw(net, *spec.at_fixed_decays(coef), nsim, seed)

    def _draw(
        self, net: Data, spec: Specification, coef: np.ndarray, nsim: int, seed: int
    ) -> Iterator[Network]:
        eta = spec.parameters.natural(coef)
        if spec.is_independent and len(spec.pool.sizes) == 1:
            return simulate(Logit.of(spec), eta, net, nsim, seed)
        chains = Chains(spec.moves(eta), spec.net, np.random.SeedSequence(seed), self.driver)
        return networks_from(chains, eta, nsim)

    def _fitted(self, fit: Fit) -> tuple[Specification, np.ndarray]:
        """Several networks are built together, as they were in the fit, to keep their levels."""
        return self._on(*fit.networks).at_fixed_decays(fit.state["finite_coef"])

    def draw_fitted(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        first = fit.network
        for net in self._draw(first, *self._fitted(fit), nsim, seed):
            if len(fit.networks) > 1:
                net = first.with_ties(net.edge_index[net.edge_index[:, 0] < first.n_nodes])
            yield net

    def predict(self, fit: Fit, pairs: Any, nodes: Any) -> np.ndarray:
        if nodes is not None:
            raise ModelError("An ERGM's ties depend on each other, so it cannot take new nodes.")
        ids = table_of(fit.network).nodes.index
        dyads = locate(ids, *pair_ends(pairs), where="the pairs")
        dyads[:, 1] += len(ids) * isinstance(fit.network, GroupedNetwork)
        if (loops := dyads[:, 0] == dyads[:, 1]).any():
            raise InputError(f"A node has no tie to itself: {some(ids[dyads[loops, 0]])}.")
        require_across(ids, table_of(fit.network).is_second, dyads)
        spec, coef = self._fitted(fit)
        eta, split = spec.parameters.natural(coef), spec.changes.design.width
        log_odds = spec.covariates.rows(*dyads.T) @ eta[:split]
        log_odds += Reader(spec, spec.net).dependent(dyads) @ eta[split:]
        return np.exp(-np.logaddexp(0, -log_odds)) * has_room(spec, spec.net, dyads)

    def checks(self, fit: Fit) -> dict[str, Check]:
        if isinstance(fit.network, GroupedNetwork):
            return {}
        spec = self._fitted(fit)[0]
        if len(fit.networks) == 1:
            return {"model statistics": partial(statistics, spec)}
        others = spec.net.edge_index[fit.network.n_edges :]
        # With several networks, the statistics of all but the first are taken away again.
        rest = statistics(spec, spec.net.with_ties(others))

        def model_statistics(net: Network) -> pd.Series:
            return statistics(spec, spec.net.with_ties(np.vstack([net.edge_index, others]))) - rest

        return {"model statistics": model_statistics}

    def plot(self, fit: Fit, **options: Any) -> Any:
        return plot(fit, **options)

    def to_spec(self) -> dict[str, Any]:
        return {
            "formula": self._text(),
            "offset_coef": [repr(float(value)) for value in self.offset_coef],  # JSON has no inf.
            "constraints": self.constraints,
            "own_code": not all(isinstance(term, Call) for term, _ in written_terms(self.formula)),
        }

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> ERGM | None:
        if spec["own_code"]:
            return None
        return cls(spec["formula"], spec["offset_coef"], spec["constraints"])


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        numbers = np.atleast_1d(np.asarray(values, float))
    except TypeError, ValueError:
        numbers = np.full(1, np.nan)
    if numbers.ndim > 1 or np.isnan(numbers).any():
        raise ModelError(f"{name} must be a list of numbers, not {values!r}.")
    return numbers
