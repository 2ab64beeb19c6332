"""How well held-out dyads were predicted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jaxnet.network.network import Network
from jaxnet.results.folds import Fold
from jaxnet.results.tables import Table, printable

SCORES = ("auc", "average_precision", "log_score")
_NEIGHBOURS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """For each fold, the values predicted by a fit that did not see it.

    They are probabilities, unless `ranks_only`.
    """

    title: str
    network: Network
    seed: int
    folds: tuple[Fold, ...]
    values: tuple[np.ndarray, ...]
    ranks_only: bool = False

    @cached_property
    def by_fold(self) -> pd.DataFrame:
        """Each fold's AUC, average precision and log score. Higher is better."""
        least = 0.5 / (self.network.n_dyads - self.network.n_unobserved)
        rows = [
            (*_ranking(fold, p), np.nan if self.ranks_only else _log_score(fold, p, least))
            for fold, p in zip(self.folds, self.values, strict=True)
        ]
        return Table(rows, columns=list(SCORES)).rename_axis("fold")

    @property
    def scores(self) -> pd.Series:
        """The means over the folds."""
        return self.by_fold.mean()

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each held-out dyad, by id. `weight` is how many dyads it stands for."""
        ids = self.network.nodes.index
        parts = [
            pd.DataFrame(
                {
                    "source": ids.take(fold.pairs[:, 0]),
                    "target": ids.take(fold.pairs[:, 1]),
                    "fold": k,
                    "tied": fold.tied,
                    "predicted": values,
                    "weight": _weights(fold),
                }
            )
            for k, (fold, values) in enumerate(zip(self.folds, self.values, strict=True))
        ]
        return Table(pd.concat(parts, ignore_index=True))

    def __repr__(self) -> str:
        table = pd.DataFrame({"mean": self.scores, "se": self.by_fold.sem()})
        held = sum(len(fold.pairs) for fold in self.folds)
        return (
            f"{printable(self.title)}\n{held:,} held-out dyads in {len(self.folds)} fold(s); "
            f"seed {self.seed}\n{table.to_string(float_format='{:.4g}'.format, na_rep='')}"
        )


def _weights(fold: Fold) -> np.ndarray:
    return np.where(fold.tied, 1.0, fold.weight)


def _ranking(fold: Fold, values: np.ndarray) -> tuple[float, float]:
    """The AUC and the average precision. Equal values share one threshold."""
    rank = np.unique(-values, return_inverse=True)[1]
    hits, misses = np.bincount(rank, fold.tied), fold.weight * np.bincount(rank, ~fold.tied)
    auc = misses @ (hits.cumsum() - hits / 2) / (hits.sum() * misses.sum())
    return auc, hits @ (hits.cumsum() / (hits + misses).cumsum()) / hits.sum()


def _log_score(fold: Fold, p: np.ndarray, least: float) -> float:
    # One tie between two blocks that had none would otherwise make the whole score infinite.
    chance = np.maximum(np.where(fold.tied, p, 1 - p), least)
    return float(np.average(np.log(chance), weights=_weights(fold)))


def on_whole_scale(p: np.ndarray, fold: Fold, count: int) -> np.ndarray:
    """Undo the fall in the odds that came of hiding a larger share of ties than of other dyads."""
    ratio = (1 - 1 / (count * fold.weight)) / (1 - 1 / count)
    return p * ratio / (1 + p * (ratio - 1))


def adamic_adar(net: Network, pairs: np.ndarray) -> np.ndarray:
    """For pairs of rows, the sum of 1 / log(degree) over shared neighbours, ignoring direction."""
    ties = net.adjacency()
    ties = (ties + ties.T).astype(bool).astype(float).tocsr()
    degree = np.diff(ties.indptr)
    worth = 1 / np.log(np.maximum(degree, 2))
    pieces = np.cumsum(degree[pairs].sum(axis=1)) // _NEIGHBOURS_AT_ONCE
    parts = np.split(pairs, np.flatnonzero(np.diff(pieces)) + 1)
    return np.concatenate([ties[part[:, 0]].multiply(ties[part[:, 1]]) @ worth for part in parts])
