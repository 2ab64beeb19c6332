"""Personal network size, and the size of hidden groups, from "How many X do you know?"."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, stdtrit

from jaxnet.errors import ConvergenceError, InputError, ModelError, alternatives
from jaxnet.models.surveys.answers import Answers
from jaxnet.progress import showing
from jaxnet.results.arguments import checked_seed
from jaxnet.results.tables import Table, printable
lazy from jaxnet.models.surveys import overdispersed

METHODS = ("overdispersed", "ratio")
MOST_RESPONDENTS, MOST_ANSWERS = 50_000, 2_000_000
_SHRINKAGE = 4  # In respondents.
_COLUMNS = ["estimate", "low", "high"]
_QUANTILES = np.array([0.5, 0.025, 0.975])


@dataclass(frozen=True, eq=False, repr=False)
class ScaleUp:
    """Tables of `estimate`, with a 95% interval from `low` to `high`.

    `degrees` is by respondent, and `sizes` and `overdispersion` by group. `draws` has the same
    three as arrays of (chain, draw, ...).
    """

    method: str
    degrees: pd.DataFrame
    sizes: pd.DataFrame
    overdispersion: pd.DataFrame | None = None
    draws: dict[str, np.ndarray] = field(default_factory=dict)
    seed: int | None = None
    converged: bool = True
    note: str = ""

    def __repr__(self) -> str:
        table = self.sizes.map("{:,.0f}".format, na_action="ignore")
        if self.overdispersion is not None:
            table["overdispersion"] = self.overdispersion.estimate.map("{:.2f}".format)
        low, middle, high = self.degrees.estimate.quantile([0.25, 0.5, 0.75])
        lines = [
            *([] if self.converged else ["NOT CONVERGED: these values are not estimates.", ""]),
            f"Scale-up by the {self.method} method, from {len(self.degrees):,} respondents",
            f"Median degree {middle:,.0f}; the middle half lie from {low:,.0f} to {high:,.0f}",
            "\nSizes of the groups, with 95% intervals:",
            table.rename(index=printable).to_string(na_rep=""),
            f"\n{self.note}",
        ]
        return "\n".join(lines)


def scale_up(
    answers: pd.DataFrame,
    known: Any,
    population: float,
    *,
    method: str = "overdispersed",
    seed: int | None = None,
    progress: bool | None = None,
) -> ScaleUp:
    """Estimate each respondent's degree, and each group's size.

    `answers` has a row for each respondent and a column for each group, blank where there was no
    answer. `known` gives the sizes of some groups, among `population` people. The `method` is
    "overdispersed" (Zheng, Salganik and Gelman 2006) or "ratio", the scale-up estimator.
    """
    if method not in METHODS:
        raise ModelError(f"Unknown method {method!r}. {alternatives(method, METHODS)}")
    checked, seed = Answers.of(answers, known, population), checked_seed(seed)
    if method == "ratio":
        return _by_ratio(checked)
    if len(checked.ids) > MOST_RESPONDENTS or checked.counts.size > MOST_ANSWERS:
        raise InputError(
            f"The overdispersed model takes {MOST_RESPONDENTS:,} respondents and "
            f"{MOST_ANSWERS:,} answers, not {len(checked.ids):,} and {checked.counts.size:,}. "
            "Use method='ratio', or a sample of the respondents."
        )
    if len(checked.groups) < 2:
        raise InputError("One group cannot tell degree from overdispersion. Use method='ratio'.")
    with showing(progress):
        result = _by_model(checked, seed)
    if not result.converged:
        raise ConvergenceError(
            f"The chains did not agree. {result.note} Ask about more groups, or use "
            "method='ratio'.",
            result,
        )
    return result


def _by_ratio(answers: Answers) -> ScaleUp:
    shares = np.nan_to_num(answers.sizes) / answers.population
    named, asked = answers.counts @ answers.known, answers.given @ shares
    rows = []
    for k, share in enumerate(shares):
        # A known group is estimated from the others, as a hidden one would be.
        others = answers.given @ np.where(np.arange(len(shares)) == k, 0, shares)
        used, y = answers.given[:, k] & (others > 0), answers.counts[:, k]
        rows.append(_ratio(y[used], (named - y * (share > 0))[used] / others[used]))
    sizes = Table(answers.population * np.array(rows), answers.groups, _COLUMNS)
    sizes["known"] = answers.sizes
    omega = _overdispersion(answers, np.where(answers.known, shares, np.array(rows)[:, 0]))
    asked = np.where(asked > 0, asked, np.nan)
    excess = np.fmax(answers.given @ (shares * np.nan_to_num(omega)) / asked, 1)
    # Divided by its overdispersion, a count is about Poisson. This is Jeffreys' posterior for one.
    ends = excess[:, None] * gammaincinv((named / excess)[:, None] + 0.5, _QUANTILES[1:])
    ends[named == 0, 0] = 0
    degrees = np.column_stack([named, ends]) / asked[:, None]
    note = "Each known group is estimated from the others. " + (
        "The intervals of degrees are too narrow if answers are overdispersed, which cannot be "
        "seen from one answer a respondent."
        if np.isnan(omega).all()
        else f"The intervals of degrees allow for {excess.mean():.2f} times Poisson's variance."
    )
    return ScaleUp("ratio", Table(degrees, answers.ids, _COLUMNS), sizes, note=note)


def _overdispersion(answers: Answers, shares: np.ndarray) -> np.ndarray:
    """Each group's variance over its mean, by moments. NaN if nobody answered about two groups.

    A residual is from the respondent's own total, and so holds a part of every group's variance.
    That makes a linear system, which is shrunk to one value for all where it says little.
    """
    exposure = answers.given * np.nan_to_num(shares)
    rows = np.count_nonzero(exposure, axis=1) > 1
    exposure, counts = exposure[rows], answers.counts[rows] * (exposure[rows] > 0)
    part, totals = exposure / exposure.sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True)
    means = totals * part
    mixing = np.diag((means * (1 - 2 * part)).sum(axis=0)) + (part**2).T @ means
    poisson = mixing.sum(axis=1)
    if not (seen := poisson > 0).any():
        return np.full(len(shares), np.nan)
    ratios = ((counts - means) ** 2).sum(axis=0)[seen] / poisson[seen]
    mixing, common = mixing[seen] / poisson[seen, None], ratios.mean()
    normal = mixing.T @ mixing + _SHRINKAGE / len(counts) * np.eye(len(shares))
    return common + np.linalg.solve(normal, mixing.T @ (ratios - common))


def _ratio(y: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Σ y / Σ degree. The interval is from the spread between respondents, on the log scale."""
    n, total = len(y), degrees.sum()
    if n < 2 or not total:
        return np.full(3, np.nan)
    if not y.any():
        return np.array([0, 0, -np.log(0.025) / total])
    ratio = y.sum() / total
    error = np.sqrt(((y - ratio * degrees) ** 2).sum() * n / (n - 1)) / y.sum()
    return ratio * np.exp(stdtrit(n - 1, _QUANTILES) * error)


def _by_model(answers: Answers, seed: int) -> ScaleUp:
    found = overdispersed.sample(answers, seed)
    degrees, shares, excess = map(np.exp, found.draws)
    draws = {"degrees": degrees, "sizes": answers.population * shares, "overdispersion": 1 + excess}

    def table(name: str, index: pd.Index) -> pd.DataFrame:
        return Table(np.quantile(draws[name], _QUANTILES, axis=(0, 1)).T, index, _COLUMNS)

    sizes = table("sizes", answers.groups)
    sizes["known"] = answers.sizes
    return ScaleUp(
        "overdispersed",
        table("degrees", answers.ids),
        sizes,
        table("overdispersion", answers.groups),
        draws,
        seed,
        found.converged,
        f"R-hat is at most {found.r_hat:.3f}, and the effective sample size at least "
        f"{found.effective_size:,.0f}; seed {seed}.",
    )
