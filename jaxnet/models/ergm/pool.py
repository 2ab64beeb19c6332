"""Several networks held as one, with no dyads between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from scipy.sparse import block_diag

from jaxnet.errors import InputError
from jaxnet.network.network import Network


@dataclass(frozen=True, eq=False)
class Pool:
    """`net` has the nodes of every network in turn, and `member` says whose each node is."""

    net: Network
    sizes: np.ndarray
    n_dyads: int
    n_unobserved: int

    @classmethod
    def of(cls, networks: Sequence[Network]) -> Pool:
        sizes = np.array([net.n_nodes for net in networks], np.int32)
        if sizes.min() < 2:
            raise InputError("An ERGM needs at least two nodes in each network.")
        net = networks[0] if len(networks) == 1 else _joined(networks)
        dyads = sum(own.n_dyads for own in networks)
        return cls(net, sizes, dyads, sum(own.n_unobserved for own in networks))

    @property
    def member(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)

    @property
    def is_whole(self) -> bool:
        """Whether this is one network, fully observed."""
        return len(self.sizes) == 1 and not self.n_unobserved


def _joined(networks: Sequence[Network]) -> Network:
    if len({net.directed for net in networks}) > 1:
        raise InputError("Some of the networks are directed and some are not. Make them alike.")
    modes = [net.is_second for net in networks if net.is_second is not None]
    if 0 < len(modes) < len(networks):
        raise InputError("Some of the networks are bipartite and some are not. Make them alike.")
    firsts = np.cumsum([0] + [net.n_nodes for net in networks])
    nodes = pd.concat([net.nodes for net in networks], ignore_index=True)
    nodes.index = pd.Index(
        [f"{id_} of network {k + 1}" for k, net in enumerate(networks) for id_ in net.nodes.index]
    )
    shared = set.intersection(*(set(net.dyad_covariates) for net in networks))
    return Network(
        nodes.rename_axis("id"),
        np.concatenate([net.edge_index + k for net, k in zip(networks, firsts, strict=False)]),
        networks[0].directed,
        dyad_covariates={
            name: block_diag([net.dyad_covariates[name] for net in networks], "csr")
            for name in shared
        },
        missing=np.concatenate([net.missing + k for net, k in zip(networks, firsts, strict=False)]),
        is_ego=np.concatenate([net.egos for net in networks]),
        is_second=np.concatenate(modes) if modes else None,
    )
