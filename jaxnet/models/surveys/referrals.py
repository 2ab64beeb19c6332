"""The Volz-Heckathorn estimator, for respondent-driven samples."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, logit, stdtrit

from jaxnet.errors import InputError, some
from jaxnet.graphs.arguments import require_network
from jaxnet.network.attributes import numeric
from jaxnet.network.levels import sorted_levels
from jaxnet.network.network import Network
from jaxnet.progress import log
from jaxnet.results.tables import Table

_MOST_LEVELS = 1000


def volz_heckathorn(
    sample: Network, attribute: str, degree: str = "degree", *, shares: bool = False
) -> pd.DataFrame:
    """A population's mean of `attribute`, weighting each respondent by 1 / `degree`.

    `sample` has the respondents as nodes, and a tie for each referral. A column of text, or any
    with `shares`, gives the share of each level. The 95% interval from `low` to `high` takes the
    seeds' trees to be independent, and allows any dependence within one.
    """
    require_network(sample, 2)
    degrees = numeric(sample, degree, "volz_heckathorn")
    if (bad := degrees <= 0).any():
        raise InputError(
            f"Every respondent knows someone, but {degree!r} is not positive for "
            f"{some(sample.nodes.index[bad])}. Set it to at least their number of referrals."
        )
    count, tree = connected_components(sample.adjacency(), directed=False)
    if sample.n_edges != sample.n_nodes - count or (
        sample.directed and np.bincount(sample.edge_index[:, 1]).max(initial=0) > 1
    ):
        raise InputError(
            "The ties are not referrals: someone has two recruiters, or a chain runs in a circle. "
            "Give one tie from each recruiter to each recruit."
        )
    values = sample.attribute(attribute, "volz_heckathorn")
    if not (answered := values.notna().to_numpy()).any():
        raise InputError(f"No respondent has a value of {attribute!r}.")
    if not answered.all():
        log.warning("%d respondent(s) with no %r are left out.", (~answered).sum(), attribute)
    values, weights = values[answered], 1 / degrees[answered]
    tree = np.unique(tree[answered], return_inverse=True)[1]
    if shares or values.dtype == bool or not pd.api.types.is_numeric_dtype(values):
        if values.nunique() > _MOST_LEVELS:
            raise InputError(f"{attribute!r} has over {_MOST_LEVELS:,} levels. Merge some.")
        names = sorted_levels(values)
        columns = ((values == level).to_numpy(float) for level in names)
    else:
        names = [attribute]
        numbers = numeric(sample.dropna(attribute), attribute, "volz_heckathorn")
        columns = (each for each in [numbers])
    if not tree.any():
        log.warning("All respondents descend from one seed, so there is no interval.")
    rows = [_estimate(column, weights / weights.sum(), tree) for column in columns]
    index = pd.Index(names, tupleize_cols=False)
    return Table(rows, index, ["estimate", "se", "low", "high", "df", "sample_mean"])


def _estimate(y: np.ndarray, weights: np.ndarray, tree: np.ndarray) -> list[float]:
    mean = weights @ y
    if not tree.any() or not np.ptp(y):
        return [mean, *[np.nan] * 4, y.mean()]
    # A heavy tree pulls the mean towards itself, and leaves fewer degrees of freedom.
    heft, pull = np.bincount(tree, weights), np.bincount(tree, weights * (y - mean))
    se, own = np.sqrt((pull**2 / (1 - heft)).sum()), heft**2 / (1 - heft)
    df = 1 / (heft @ heft + own.sum() ** 2 - own @ own)
    reach = stdtrit(df, 0.975) * se * np.array([-1, 1])
    is_share = np.isin(y, (0, 1)).all()
    ends = expit(logit(mean) + reach / (mean * (1 - mean))) if is_share else mean + reach
    return [mean, se, *ends, df, y.mean()]
