"""The dyad-independent terms that only an ERGM has: an effect for each node, and distance."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import numpy as np

from jaxnet.dyads.distances import Distances, distances_on
from jaxnet.network.coordinates import Euclidean, LatLon, Manhattan
from jaxnet.network.padding import padded
from jaxnet.terms.kernels import Array, Entry, Factor, Kernel
from jaxnet.terms.parser import vector
from jaxnet.terms.term import Context, Term, mean_and_sd


def _node_effects(name: str, sends: bool, receives: bool) -> Callable[..., Term]:
    def effects(context: Context, nodes: Any = -1) -> Term:
        """Each node's degree, out-degree or in-degree, but the first node's."""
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


class _Distance(Kernel):
    distances: Distances
    constants: Array  # What is added before the logarithm, then the mean and the sd.
    log: bool = eqx.field(static=True)

    def entries(self, i: Array, j: Array) -> list[Entry]:
        # JAX would compile for each number of dyads that NumPy asks about.
        if all(isinstance(part, np.ndarray) for part in (i, j, self.constants)) and i.ndim == 1:
            value: Any = self.distances.measure(i, j)
        else:
            value = self.distances.between(i, j)
        if self.log:
            value = value.__array_namespace__().log(self.constants[0] + value)
        return [Entry(0, (value - self.constants[1]) / self.constants[2])]

    def node_values(self) -> list[np.ndarray]:
        return list(self.distances.axes)


_METRICS = {"euclidean": Euclidean, "manhattan": Manhattan, "sphere": LatLon}


def distance(
    context: Context, coord: Any, metric: Any = None, log: Any = True, offset: Any = 1
) -> Term:
    """log(offset + d), or d itself, from one or more columns. `metric` is 'euclidean', 'manhattan'
    or 'sphere' (kilometres), which is the default for `c('lat', 'lon')`. This term is not R's.
    """
    columns = [context.name(name) for name in vector(coord)]
    if metric is None:
        is_degrees = len(columns) == 2 and any(c.lower() in ("lat", "latitude") for c in columns)
        metric = "sphere" if is_degrees else "euclidean"
    kind = _METRICS[context.choice("metric", metric, list(_METRICS))]
    if kind is LatLon and len(columns) != 2:
        raise context.error("a sphere needs two columns, as in c('lat', 'lon').")
    if type(offset) not in (int, float) or not 0 < offset < np.inf:
        raise context.error("offset is a positive number, in the unit of distance.")
    log = bool(context.choice("log", log, [True, False]))
    distances = distances_on(kind(*columns), context.net)
    lengths = distances.measure(
        *np.random.default_rng(0).integers(context.net.n_nodes, size=(2, 4096))
    )
    mean, sd = mean_and_sd(np.log(offset + lengths) if log else lengths)
    kernel = _Distance(distances, np.array([offset, mean, sd], float), log)
    return Term([".".join(["log"] * log + ["distance", *columns])], kernel, sd, mean)


BUILDERS: dict[str, Callable[..., Term]] = {
    "distance": distance,
    "sociality": _node_effects("sociality", True, True),
    "sender": _node_effects("sender", True, False),
    "receiver": _node_effects("receiver", False, True),
}
