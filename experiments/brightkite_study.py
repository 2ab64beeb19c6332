"""The Facebook study's analysis, on Brightkite's real friendships (Cho, Myers and Leskovec 2011).

Living in the United States or elsewhere stands for public or private, and sharing a country for
prestige. The best model is then refitted with sociality effects, and from samples of egos.

Run: python experiments/brightkite_study.py EDGES NODES [--samples N] [--out FOLDER]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from figures import curves, tie_map

import jaxnet as jn
from jaxnet.api.study import six_models

OPTIONS = {"prior": jn.Normal(0, 10), "seed": 0}  # As in the Facebook study.


def from_egos(fit, samples, share, rng):
    """The full fit beside the fits of samples of egos."""
    ids = fit.network.nodes.index
    drawn = (rng.choice(ids, round(share * len(ids)), replace=False) for _ in range(samples))
    coefs = pd.DataFrame([jn.fit(fit.model, fit.network.sampled(e), **OPTIONS).coef for e in drawn])
    table = pd.DataFrame({"full": fit.coef, "mean": coefs.mean(), "spread": coefs.std()})
    return table.assign(gap_in_spreads=(table["mean"] - table.full) / table.spread)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("edges")
    parser.add_argument("nodes", help="with id, lat, lon and country")
    parser.add_argument("--samples", type=int, default=20, help="of 10%% egos (%(default)s)")
    parser.add_argument("--out", type=Path, default="brightkite-study", help="(%(default)s)")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    net = jn.read(args.edges, args.nodes)
    net = net.with_attributes(home=np.where(net.nodes.country == "US", "US", "elsewhere"))
    args.out.mkdir(parents=True, exist_ok=True)

    with (args.out / "report.txt").open("w", encoding="utf-8") as report:

        def say(title, body):
            for file in (report, None):
                print(f"{title}\n{body}\n", file=file, flush=True)

        found = jn.search(six_models("nodemix('home')", "nodematch('country')"), net, **OPTIONS)
        say("Six models", found)
        say("The best", found.best)
        curves(found.best, "Brightkite friendships").savefig(args.out / "by_kind.png")
        shown = net.edge_index[rng.permutation(net.n_edges)[:20_000]]
        title = f"{len(shown):,} Brightkite friendships, drawn at random"
        tie_map(net.nodes, shown, 0.1, title).savefig(args.out / "map.png", dpi=130)
        say(f"{args.samples} samples of 10% egos", from_egos(found.best, args.samples, 0.1, rng))
        social = replace(found.best.model, effects=["sociality"])
        say("With sociality effects", jn.fit(social, net, seed=0))


if __name__ == "__main__":
    pd.set_option("display.width", 120, "display.max_columns", None, "display.precision", 4)
    main()
