"""Change statistics at chosen dyads of a fixed network, and its statistics, in float64."""

from dataclasses import replace

import jax
import numpy as np

from jaxnet.models.ergm import store
from jaxnet.models.ergm.chains.drivers import cpu_device
from jaxnet.models.ergm.chains.serial import visit
from jaxnet.models.ergm.specification import Specification
from jaxnet.network.network import Network
from jaxnet.network.padding import padded
from jaxnet.terms.design import Design

_BLOCK = 2**14
_NO_COVARIATES = Design((), ())  # So that all formulas with these terms share compiled code.
# Up to this many nodes, rows are either short or full, so there is little to compile.
_MOST_NODES_WITH_FULL_ROWS = 512


class Reader:
    """Reads `net`, which has the specification's nodes.

    With `twin`, node n + v is a copy of node v in a copy of the network, and so far from them all.
    """

    def __init__(self, spec: Specification, net: Network, twin: bool = False) -> None:
        self.spec, self.net = spec, net
        n, self._ties = net.n_nodes, net.edge_index
        room = store.ample(n, store.longest_row(self._ties, n, net.directed) + 2)
        if n <= _MOST_NODES_WITH_FULL_ROWS and room > store.ample(n, 0):
            room = _MOST_NODES_WITH_FULL_ROWS
        if twin:
            self._ties = np.concatenate([self._ties, self._ties + n])
        # Dyad-independent terms read no neighbours, so a hub costs them nothing.
        if spec.changes.widths:
            self._layout = store.layout_for(store.capacity(n * (1 + twin)), net.directed, room)

    def dependent(self, dyads: np.ndarray) -> np.ndarray:
        """The terms' change statistics at (k, 2) positions."""
        return self._visit(self._ties, dyads, toggling=False)

    def totals(self) -> np.ndarray:
        """Every column's statistic, found by adding the ties one by one to an empty network."""
        ties = self.net.edge_index
        gained = self._visit(ties[:0], ties, toggling=True).sum(axis=0)
        covariates = self.spec.covariates.rows(*ties.T).sum(axis=0)
        return np.concatenate([covariates, self.spec.when_empty + gained])

    def _visit(self, ties: np.ndarray, dyads: np.ndarray, toggling: bool) -> np.ndarray:
        found = np.zeros((len(dyads), sum(self.spec.changes.widths)))
        if not found.size:
            return found
        with jax.enable_x64(), jax.default_device(cpu_device()):
            changes = replace(self.spec.changes, design=_NO_COVARIATES)
            table = store.pack(ties, self._layout)
            if len(dyads) > _BLOCK:
                changes = jax.device_put(changes)
            for start in range(0, len(dyads), _BLOCK):
                block = dyads[start : start + _BLOCK].astype(np.int32, "C")
                table, rows = visit(
                    table,
                    changes,
                    self._layout,
                    padded(block, _BLOCK),
                    np.int32(len(block)),
                    toggling,
                )
                found[start : start + _BLOCK] = np.asarray(rows)[: len(block)]
        return found
