"""The two kinds of node in a bipartite network."""

import numpy as np
import pandas as pd

from jaxnet.errors import InputError, some
from jaxnet.network.levels import sorted_levels


def by_column(values: pd.Series) -> np.ndarray:
    """Whether each node has the later of the column's two values."""
    if values.nunique() != 2 or values.hasnans:
        raise InputError(
            f"A bipartite network needs one of two values for every node, but column "
            f"{values.name!r} has {some(values.unique())}."
        )
    return (values == sorted_levels(values)[1]).to_numpy(bool)


def by_direction(ids: pd.Index, edge_index: np.ndarray, directed: bool) -> np.ndarray:
    """Whether each node is a target, where every other is a source."""
    advice = "Name a column of the node table that gives each node's mode."
    if not directed:
        raise InputError(
            "An undirected network does not say which end of a tie is which. Read it with "
            f"directed=True, so that sources are the first mode. Or: {advice}"
        )
    is_source, is_target = (np.bincount(end, minlength=len(ids)) > 0 for end in edge_index.T)
    if (both := is_source & is_target).any():
        raise InputError(
            f"Node {some(ids[both])} is both a source and a target. If the two modes are numbered "
            f"apart, give them distinct ids. If ties are listed either way round: {advice}"
        )
    if (neither := ~is_source & ~is_target).any():
        raise InputError(f"Node {some(ids[neither])} has no tie to show its mode. {advice}")
    return is_target


def require_across(ids: pd.Index, is_second: np.ndarray | None, pairs: np.ndarray) -> None:
    """Positions past the end of `is_second` are new nodes, which may be of either mode."""
    if is_second is None:
        return
    pairs = pairs[(pairs < len(is_second)).all(axis=1)]
    if (within := np.equal(*is_second[pairs].T)).any():
        raise InputError(
            f"A bipartite network has no dyads within a mode, but {within.sum():,} pair(s) lie in "
            f"one, such as ({some(ids[pairs[np.argmax(within)]])})."
        )
