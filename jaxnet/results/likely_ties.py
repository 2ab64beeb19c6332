"""Each node's most probable missing ties, from one tile of dyads at a time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from jaxnet.errors import InputError, ModelError
from jaxnet.graphs.arguments import whole
from jaxnet.network.ids import locate
from jaxnet.network.network import Network
from jaxnet.progress import report, showing
from jaxnet.results.fit import Fit
from jaxnet.results.tables import Table

TILE = 1024
MOST_DYADS, MOST_ROWS = 2_000_000_000, 50_000_000
_EXCLUDED = -1.0


def likely_ties(
    fit: Fit,
    k: int = 10,
    nodes: Any = None,
    *,
    unobserved_only: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """For each of the ids `nodes`, by default all, the `k` likeliest ties that were not seen.

    The columns are `source`, `target`, `probability` and `rank`. With `unobserved_only`, dyads
    that were seen to have no tie are left out too. Memory is proportional to nodes × k.
    """
    if not isinstance(fit, Fit) or not isinstance(fit.network, Network):
        raise ModelError("likely_ties takes a fit to the ties between single nodes.")
    if not fit.converged:
        raise ModelError("This fit did not converge, so its probabilities rank nothing.")
    net, n = fit.network, fit.network.n_nodes
    ids = net.nodes.index
    rows = np.arange(n) if nodes is None else pd.unique(locate(ids, nodes, where="nodes")[:, 0])
    k = min(whole("k", k, 1, MOST_ROWS), n - 1)
    mirrored = nodes is None and not net.directed
    _require_room(len(rows) * (n - 1) // (1 + mirrored), len(rows) * k)
    ties, missing = net.adjacency(), net.with_ties(net.missing).adjacency()
    best, width = _Best(len(rows), k), TILE * max(TILE // max(len(rows), 1), 1)
    scorer = fit.model and fit.model.tile_scorer(fit)
    with showing(progress):
        for top in range(0, len(rows), TILE):
            report("Ranking dyads", top / len(rows))
            i = rows[top : top + TILE]
            for left in range(top * mirrored, n, width):
                j = np.arange(left, min(left + width, n))
                wanted = (i[:, None] < j if mirrored else i[:, None] != j) & ~_tile(ties, i, j)
                if net.is_second is not None:
                    wanted &= net.is_second[i, None] != net.is_second[j]
                if unobserved_only:
                    wanted &= _tile(missing, i, j) | ~(net.egos[i, None] | net.egos[j])
                p = (
                    np.where(wanted, scorer(i, j), _EXCLUDED)
                    if scorer
                    else _by_pairs(fit, i, j, wanted)
                )
                best.offer(top, j, p)
                if mirrored:
                    best.offer(left, i, p.T)
    return best.table(ids, rows)


def _require_room(dyads: int, rows: int) -> None:
    if dyads > MOST_DYADS or rows > MOST_ROWS:
        raise InputError(
            f"This would rank {dyads:,} dyads and list {rows:,}; the limits are {MOST_DYADS:,} "
            f"and {MOST_ROWS:,}. Ask about some of the nodes with nodes= (--ids), or lower k."
        )


def _tile(matrix: csr_array, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    return matrix[i][:, j[0] : j[-1] + 1].astype(bool).toarray()


def _by_pairs(fit: Fit, i: np.ndarray, j: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    p, ids = np.full(wanted.shape, _EXCLUDED), fit.network.nodes.index
    row, column = np.nonzero(wanted)
    if len(row):
        pairs = {"source": ids.take(i[row]), "target": ids.take(j[column])}
        p[wanted] = fit.tie_probabilities(pd.DataFrame(pairs, copy=False))
    return p


class _Best:
    """The k highest probabilities that each row has been offered, in no order."""

    def __init__(self, rows: int, k: int) -> None:
        self.p, self.partners = np.full((rows, k), _EXCLUDED), np.zeros((rows, k), np.int64)

    def offer(self, first: int, partners: np.ndarray, p: np.ndarray) -> None:
        own, k = slice(first, first + len(p)), self.p.shape[1]
        # After the first few tiles, hardly any beats a row's worst.
        row, column = np.nonzero(p > self.p[own].min(axis=1, keepdims=True))
        counts = np.bincount(row, minlength=len(p))
        slot, room = k + np.arange(len(row)) - (np.cumsum(counts) - counts)[row], counts.max()
        values = np.pad(self.p[own], ((0, 0), (0, room)), constant_values=_EXCLUDED)
        others = np.pad(self.partners[own], ((0, 0), (0, room)))
        values[row, slot], others[row, slot] = p[row, column], partners[column]
        kept = np.argpartition(values, -k, axis=1)[:, -k:]
        self.p[own], self.partners[own] = (np.take_along_axis(v, kept, 1) for v in (values, others))

    def table(self, ids: pd.Index, rows: np.ndarray) -> pd.DataFrame:
        order = np.lexsort((self.partners, -self.p), axis=1)
        p, partners = (np.take_along_axis(own, order, axis=1) for own in (self.p, self.partners))
        row, rank = np.nonzero(p > _EXCLUDED)
        ends = {"source": ids.take(rows[row]), "target": ids.take(partners[row, rank])}
        return Table(ends | {"probability": p[row, rank], "rank": rank + 1})
