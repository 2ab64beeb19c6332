"""The dyad-independent terms that only an ERGM has: an effect for each node, and distance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxnet.network.padding import padded
from jaxnet.terms.kernels import Factor
from jaxnet.terms.term import Context, Term


def _node_effects(name: str, sends: bool, receives: bool) -> Callable[..., Term]:
    def effects(context: Context, nodes: Any = -1) -> Term:
        if sends != receives:
            context.require_directed("sociality")
        elif context.net.directed:
            raise context.error("the network is directed. Use sender and receiver.")
        kept = context.select(context.net.nodes.index.tolist(), nodes)
        context.require_width(len(kept))
        codes = np.full(context.net.n_nodes, -1, np.int32)
        codes[kept] = np.arange(len(kept))
        kernel = Factor(padded(codes), sends, receives)
        return Term([f"{name}{k + 1}" for k in kept], kernel, symmetric=sends == receives)

    return effects


BUILDERS: dict[str, Callable[..., Term]] = {
    "sociality": _node_effects("sociality", True, True),
    "sender": _node_effects("sender", True, False),
    "receiver": _node_effects("receiver", False, True),
}
