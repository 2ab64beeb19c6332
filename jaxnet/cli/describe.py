"""The describe command."""

import json
from argparse import Namespace

import pandas as pd

import jaxnet as jn
from jaxnet.cli.data import read_modes
from jaxnet.progress import log, showing
from jaxnet.results.tables import printable


def describe(args: Namespace) -> None:
    if args.top < 0:
        raise jn.InputError(f"--top is a number of nodes, not {args.top}.")
    net = read_modes(args)
    with showing(not args.quiet):
        found = jn.portrait(net, sources=args.sources, seed=args.seed)
        central = _most_central(net, args) if args.top else {}
    if args.json:
        answers = {name: {"answer": a, "reason": why} for name, (a, why) in found.answers.items()}
        ranks = {name: values.rename(str).to_dict() for name, values in central.items()}
        print(json.dumps(found.statistics.to_dict() | {"answers": answers, "top": ranks}, indent=2))
        return
    print(found)
    if central:
        columns = {
            name: [f"{printable(node)} ({value:.4g})" for node, value in values.items()]
            for name, values in central.items()
        }
        print(f"\nThe most central nodes\n{pd.DataFrame(columns).to_string(index=False)}")


def _most_central(net: jn.Network, args: Namespace) -> dict[str, pd.Series]:
    sampling = {"sources": args.sources, "seed": args.seed}
    measures = [jn.betweenness(net, **sampling), jn.closeness(net, **sampling), jn.pagerank(net)]
    try:
        measures.append(jn.eigenvector_centrality(net))
    except jn.JaxnetError as error:
        log.warning("%s", error)
    return {values.name: values.nlargest(args.top) for values in measures}
