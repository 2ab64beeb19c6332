"""The Autologistic model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import ModelError, some
from jaxnet.graphs.arguments import warn_of_unobserved
from jaxnet.inference.priors import penalty_of
from jaxnet.models.field.bound import BoundField
from jaxnet.models.field.covariates import node_terms, require_full_rank
from jaxnet.models.field.estimate import Outcome, by_chains, by_enumeration, is_enumerable
from jaxnet.models.field.field import Field
from jaxnet.models.field.gibbs import Chains
from jaxnet.network.attributes import label
from jaxnet.network.network import Network
from jaxnet.results.arguments import in_order
from jaxnet.results.figures import new_figure, plain, tidy
from jaxnet.results.fit import Fit
from jaxnet.results.model import Check, Model, Options

_SWEEPS, _CELLS_AT_ONCE = 100, 1_000_000


@dataclass(frozen=True, eq=False)
class Autologistic(Model):
    """A Markov random field on a categorical attribute y of the nodes, given the ties.

    P(y) ∝ exp(Σ_i β[y_i]·x_i + θ Σ_ties w_ij [y_i = y_j]). β is 0 for the first level, and
    `covariates` is the formula of x. Each w is 1, or if `normalised`, 1 / √(degree_i × degree_j).
    Nodes with no value are summed over, and the fit gives their probabilities.
    """

    attribute: str
    covariates: str = ""
    normalised: bool = False

    kind = "autologistic"
    methods = ("auto", "exact", "mple", "mcmle")
    unit = "known values"

    def __post_init__(self) -> None:
        if not isinstance(self.attribute, str):
            raise ModelError(f"Autologistic takes a column's name, not {self.attribute!r:.80}.")
        if not isinstance(self.normalised, bool | np.bool_):
            raise ModelError(f"normalised is True or False, not {self.normalised!r}.")
        node_terms(self.covariates)

    def title(self) -> str:
        formula = " + ".join(term.text for term in node_terms(self.covariates))
        parts = f"Autologistic field of {self.attribute!r}", "normalised" * self.normalised, formula
        return "; ".join(filter(None, parts))

    def _on(self, net: Network) -> Field:
        return Field.of(net, self.attribute, node_terms(self.covariates), self.normalised)

    def estimate(self, networks: Sequence[Network], options: Options) -> Fit:
        if len(networks) > 1:
            raise ModelError("Autologistic fits one network at a time. Fit each on its own.")
        if options.optimizer is not None or options.dtype == np.float32:
            raise ModelError("Autologistic takes no optimizer, and computes in float64.")
        net, field = networks[0], self._on(networks[0])
        warn_of_unobserved(net)
        if not options.prior:
            _require_estimable(field, self.attribute)
        prior, method = penalty_of(options.prior, field.names, field.to_coef), options.method
        if method == "auto":
            method = "exact" if is_enumerable(field) else "mple"
        if method == "exact":
            found = by_enumeration(field, prior)
        else:
            found = by_chains(field, prior, method, np.random.default_rng(options.seed))
        names, root, to_coef = pd.Index(field.names), found.root, field.to_coef
        noise = np.sqrt(np.abs(np.diag(to_coef @ root.noise @ to_coef.T)))
        return Fit(
            model=self,
            title=self.title(),
            networks=(net,),
            method=method,
            seed=options.seed,
            coef=pd.Series(to_coef @ root.theta, names, name="coef"),
            status=pd.Series("estimated", names, name="status"),
            mc_error=pd.Series(noise, names, name="mc_error"),
            cov=pd.DataFrame(to_coef @ root.cov @ to_coef.T, names, names),
            loglik=found.loglik,
            loglik_error=found.loglik_error,
            likelihood=f"{'pseudo-' * (method == 'mple')}likelihood of {self.attribute!r}",
            n_dyads=len(field.known),
            converged=not root.problem,
            notes=tuple(_notes(field, found, method, bool(options.prior))),
            state={
                "labels": found.probabilities.argmax(axis=1) if field.hidden.size else field.seen,
                "memberships": found.probabilities,
            },
        )

    def block_names(self, fit: Fit) -> pd.Index:
        return self._on(fit.network).levels

    def prior_names(self, net: Network) -> list[str]:
        return self._on(net).names

    def bind(self, net: Network) -> BoundField:
        """The model on `net`, as pure functions for jit, grad, vmap and optax."""
        return BoundField.of(self._on(net))

    def params(self, fit: Fit) -> Any:
        return self.bind(fit.network).from_coef(fit.coef)

    def draw(self, net: Network, coef: Any, nsim: int, seed: int) -> Iterator[Network]:
        """The same ties, with the attribute drawn afresh, each time by a chain of its own."""
        field, rng = self._on(net), np.random.default_rng(seed)
        numbers = pd.to_numeric(pd.Series(list(in_order(coef, field.names))), errors="coerce")
        if not np.isfinite(numbers).all():
            raise ModelError(f"The coefficients must be finite numbers, not {coef!r:.200}.")
        theta = np.linalg.solve(field.to_coef, numbers.to_numpy(float))
        column = net.attribute(self.attribute, "Autologistic").name
        (n, levels), everyone = field.shape, np.arange(net.n_nodes)
        batch = max(_CELLS_AT_ONCE // (n * levels), 1)
        for done in range(0, nsim, batch):
            [marks] = Chains(field, everyone, rng, min(batch, nsim - done)).run(theta, 1, _SWEEPS)
            for state in marks.argmax(axis=1).T:
                yield net.with_attributes(**{column: field.levels.take(state).array})

    def draw_observed(self, fit: Fit, nsim: int, seed: int) -> Iterator[Network]:
        seen = fit.network.attribute(self.attribute, "Autologistic")
        for net in self.draw_fitted(fit, nsim, seed):
            yield net.with_attributes(**{seen.name: net.nodes[seen.name].where(seen.notna())})

    def checks(self, fit: Fit) -> dict[str, Check]:
        levels = self.block_names(fit)
        names = [f"{what} {label(level)}" for what in ("nodes", "ties within") for level in levels]

        def counts(net: Network) -> pd.Series:
            own = levels.get_indexer(net.attribute(self.attribute, "Autologistic"))
            source, target = own[net.edge_index.T]
            both = own, source[source == target]
            sums = [np.bincount(each[each >= 0], minlength=len(levels)) for each in both]
            return pd.Series(np.concatenate(sums), names)

        return {"known values": counts}

    def plot(self, fit: Fit, **options: Any) -> Any:
        return _plot(fit, self._on(fit.network), **options)

    def to_spec(self) -> dict[str, Any]:
        return vars(self) | {"normalised": bool(self.normalised)}

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> Autologistic:
        return cls(**spec)


def _require_estimable(field: Field, attribute: str) -> None:
    require_full_rank(field.covariates.take(field.known, axis=0), field.names)
    if not field.among_known.nnz:
        raise ModelError(
            f"No tie joins two nodes whose {attribute!r} is known, so the coupling cannot be "
            "estimated. Give more values, or prior= (--prior-sd)."
        )


def _notes(field: Field, found: Outcome, method: str, has_prior: bool) -> Iterator[str]:
    if found.root.problem == "unbounded":
        size = np.abs(found.root.theta)
        names = [name for name, own in zip(field.names, size, strict=True) if own >= size.max() / 2]
        yield (
            f"No finite estimate exists for {some(names)}: some values follow perfectly from the "
            "neighbours or the covariates. Merge rare levels, or give prior=jn.Normal(0, 5) "
            "(--prior-sd 5)."
        )
    elif found.root.problem:
        other = "method='mple'" if method == "mcmle" else "more known values"
        yield (
            "The chains did not agree on an estimate. There may be no finite one, or the field may "
            f"jump between states that are nearly all of one level. Try {other}, or a prior."
        )
    else:
        if found.disputed:
            yield (
                f"The chains disagree about {found.disputed:,} node(s), whose probabilities are "
                "rough: strongly tied nodes with no value hold each other at one level."
            )
        if has_prior:
            yield "Estimates are posterior modes."
        if method == "mple":
            yield "Standard errors allow for the dependence between neighbours. AIC and BIC do not."
        if field.hidden.size:
            yield (
                f"{field.hidden.size:,} node(s) have no value. `labels` has their likeliest "
                "levels and `memberships` their probabilities, at the estimate."
            )


def _plot(fit: Fit, field: Field) -> Any:
    """The nodes at each level: those known, and those expected among the rest."""
    figure = new_figure(6, 1.5 + 0.25 * len(field.levels))
    axes, places, p = figure.subplots(), np.arange(len(field.levels)), fit.state["memberships"]
    known = p[field.known].sum(axis=0)
    axes.barh(places, known, label="known")
    axes.barh(places, p[field.hidden].sum(axis=0), left=known, alpha=0.5, label="filled in")
    axes.set_yticks(places, [plain(label(level)) for level in field.levels])
    axes.invert_yaxis()
    axes.set_xlabel("nodes")
    axes.legend()
    tidy(axes)
    return figure
