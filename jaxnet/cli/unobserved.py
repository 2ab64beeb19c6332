"""The commands that infer what was not observed."""

import json
from argparse import Namespace
from typing import Any

import pandas as pd

import jaxnet as jn
from jaxnet.cli import tables
from jaxnet.cli.data import read_network
from jaxnet.cli.output import require_writable
from jaxnet.io.files import nodes_beside
from jaxnet.network.attributes import numeric
from jaxnet.results.arguments import checked_seed


def validate(args: Namespace) -> None:
    fits: dict[str, Any] = {name: jn.load(name) for name in args.fits}
    first = fits[args.fits[0]]
    for name, fit in fits.items():
        if len(fit.networks) > 1 or _size(fit.network) != _size(first.network):
            raise jn.InputError(f"{name}: every fit must be of the same, single network.")
    seed = checked_seed(args.seed)
    prior = None if args.prior_sd is None else jn.Normal(0, args.prior_sd)
    options: dict[str, Any] = {"seed": seed, "prior": prior, "progress": not args.quiet}
    entries = fits | {"Adamic-Adar": "adamic_adar"}
    results = jn.cross_validate(entries, first.network, args.folds, args.rounds, **options)
    table = jn.compare(results, args.by).drop(columns="model")
    tables.show(table, args, f"Scores on held-out dyads; seed {seed}")


def _size(net: Any) -> tuple[int, int, bool]:
    return net.n_nodes, net.n_edges, net.directed


def predict(args: Namespace) -> None:
    tables.require_csv([args.fit], args.out)
    fit = jn.load(args.fit)
    ids = args.ids and _as_ids(args.ids, fit.network)
    table = jn.likely_ties(
        fit, args.top, ids, unobserved_only=args.unobserved_only, progress=not args.quiet
    )
    tables.deliver(table, args)


def _as_ids(texts: list[str], net: Any) -> list[Any]:
    ids = getattr(net, "nodes", pd.DataFrame()).index
    by_text = dict(zip(ids.astype(str), ids, strict=True))
    return [by_text.get(text, text) for text in texts]


def fill(args: Namespace) -> None:
    tables.require_csv([args.fit], args.out)
    fit = jn.load(args.fit)
    if not isinstance(fit.model, jn.Autologistic):
        raise jn.InputError(f"{args.fit} is not from `jaxnet fit field`, so it fills in nothing.")
    hidden = fit.network.attribute(fit.model.attribute, "fill").isna()
    table = pd.concat([fit.labels, fit.memberships.add_prefix("p.")], axis=1)[hidden]
    tables.deliver(table.reset_index(), args)


def scale_up(args: Namespace) -> None:
    tables.require_csv([args.answers, args.known], args.out)
    answers, groups = (jn.read(None, path) for path in (args.answers, args.known))
    groups = groups.dropna("size")
    known = dict(zip(map(str, groups.nodes.index), numeric(groups, "size", "--known"), strict=True))
    options = {"method": args.method, "seed": args.seed, "progress": not args.quiet}
    result = jn.scale_up(answers.nodes, known, args.population, **options)
    if args.json:
        found = {name: getattr(result, name) for name in ("sizes", "degrees", "overdispersion")}
        parts = {name: tables.records(table) for name, table in found.items() if table is not None}
        print(json.dumps(parts | {"method": result.method, "seed": result.seed}, indent=2))
    else:
        print(result)
    if args.out:
        tables.write_csv(result.degrees.reset_index(), args.out)


def sample(args: Namespace) -> None:
    require_writable([args.edges, args.nodes or nodes_beside(args.edges)], args.out, None)
    require_writable([args.edges, args.nodes], str(nodes_beside(args.out) or ""), None)
    net, seed = read_network(args), checked_seed(args.seed)
    if args.design == "egos":
        drawn = jn.sample_egos(net, args.size, seed)
    elif args.design == "snowball":
        drawn = jn.sample_snowball(net, args.seeds, args.waves, seed)
    else:
        drawn = jn.sample_referrals(net, args.size, args.seeds, args.coupons, seed=seed)
    # The column `ego` tells `jaxnet fit --egos` what was observed.
    jn.write(drawn.observing(drawn.missing, None), args.out)
    print(f"{args.out}: {drawn.egos.sum():,} respondents, {drawn.n_edges:,} ties (seed {seed})")


def rds(args: Namespace) -> None:
    if args.directed is None:
        args.directed = True
    table = jn.volz_heckathorn(read_network(args), args.attribute, args.degree, shares=args.shares)
    tables.show(table, args, f"Volz-Heckathorn estimates of {args.attribute!r}, with 95% intervals")


COMMANDS = {
    "validate": validate,
    "predict": predict,
    "fill": fill,
    "scale-up": scale_up,
    "sample": sample,
    "rds": rds,
}
