"""The network that a command's flags name."""

from argparse import Namespace

import jaxnet as jn

_OPTIONS = ("source", "target", "weight", "header", "layout", "sheet", "node_id", "node_header")


def read_network(args: Namespace) -> jn.Network:
    options = {name: getattr(args, name) for name in _OPTIONS}
    return jn.read(args.edges, args.nodes, args.directed, **options)
