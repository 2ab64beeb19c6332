"""What a reader is asked, and what it finds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxnet.io.cells import Column


@dataclass(frozen=True)
class Request:
    """The arguments of `jn.read` that concern the ties."""

    directed: bool | None
    source: Column | None
    target: Column | None
    weight: Column | None
    header: bool | None
    layout: str | None
    sheet: str | None


@dataclass(frozen=True)
class Contents:
    """A file's nodes, and its rows as (m, 2) positions among them, before any are merged.

    `directed` is None where neither the user nor the file has said.
    """

    nodes: pd.DataFrame
    index: np.ndarray
    weights: np.ndarray | None
    directed: bool | None

    @classmethod
    def stating(
        cls,
        nodes: pd.DataFrame,
        index: np.ndarray,
        weights: np.ndarray | None,
        is_arc: np.ndarray,
        directed: bool,
    ) -> Contents:
        """Of rows that state their direction. Read as directed, an undirected one is two arcs."""
        if directed:
            twice = ~is_arc & (index[:, 0] != index[:, 1])
            index = np.concatenate([index, index[twice, ::-1]])
            weights = None if weights is None else np.concatenate([weights, weights[twice]])
        return cls(nodes, index, weights, directed)
