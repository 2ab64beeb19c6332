"""The network that a command's flags name."""

from argparse import Namespace

import numpy as np

import jaxnet as jn
from jaxnet.network.attributes import numeric
from jaxnet.network.grouped import Data

_OPTIONS = ("source", "target", "weight", "header", "layout", "sheet", "node_id", "node_header")


def read_network(args: Namespace) -> jn.Network:
    options = {name: getattr(args, name) for name in _OPTIONS}
    return jn.read(args.edges, args.nodes, args.directed, **options)


def read_modes(args: Namespace) -> jn.Network:
    if args.bipartite == "":  # The order of the columns then gives the modes.
        args.directed = True
    net = read_network(args)
    return net if args.bipartite is None else net.bipartite(args.bipartite or None)


def read_sample(args: Namespace) -> Data:
    """As much of the network as the flags say was observed."""
    if args.counts:
        if args.bipartite is not None:
            raise jn.InputError("Counts between groups cannot be bipartite. Drop one of the flags.")
        options = {name: getattr(args, name) for name in _OPTIONS}
        return jn.read_groups(args.edges, args.nodes, args.directed, **options)
    net = read_modes(args)
    if args.egos is None:
        return net
    flags = numeric(net, args.egos, "--egos")
    if not np.isin(flags, (0, 1)).all():
        raise jn.InputError(f"--egos: the column {args.egos!r} must hold 1 for an ego, or else 0.")
    return net.sampled(net.nodes.index[flags == 1], args.whole_population)
