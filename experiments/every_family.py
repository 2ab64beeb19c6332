"""One network fitted by every model family, with their goodness of fit side by side.

    python experiments/every_family.py EDGES --nodes NODES --directed --euclidean x_mm,y_mm

The spatial model is left out if the nodes have no coordinates. The families' likelihoods are not
all comparable, so each is judged by how near its simulations come to the observed statistics.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnet as jn

STATISTICS = ("degree", "in-degree", "out-degree", "shared partners", "path length")


def families(net, coords, formula, blocks):
    effects = ("sender", "receiver") if net.directed else ("sociality",)
    formula = formula or "edges" + " + mutual" * net.directed + " + gwesp(0.25, fixed=TRUE)"
    return {
        "Bernoulli": jn.BlockModel(1, degree_corrected=False),
        **({"spatial": jn.Spatial("attenuated_power_law", coords)} if coords else {}),
        "ERGM": jn.ERGM(formula),
        "latent space": jn.LatentSpace(2, effects=effects),
        "blocks": jn.BlockModel(),
        "mixed membership": jn.MixedMembership(blocks),
    }


def checked(models, net, nsim, seed):
    """Each family's goodness of fit, less those that have no estimate."""
    checks = {}
    for name, model in models.items():
        began = time.perf_counter()
        try:
            fit = jn.fit(model, net, seed=seed)
        except jn.ConvergenceError as error:
            print(f"{name}: left out. {error}", flush=True)
            continue
        print(f"{name}: {fit.title}, in {time.perf_counter() - began:.1f} s", flush=True)
        tables = fit.gof(nsim, seed)
        checks[name] = {
            statistic: tables[statistic] for statistic in STATISTICS if statistic in tables
        }
    return checks


def gaps_of(checks):
    """The total variation distance between each observed distribution and the simulations' mean."""

    def gap(table):
        seen, simulated = (table[column] / table[column].sum() for column in ("observed", "mean"))
        return (seen - simulated).abs().sum() / 2

    rows = [{statistic: gap(table) for statistic, table in own.items()} for own in checks.values()]
    return pd.DataFrame(rows, list(checks))


def plot(checks, gaps):
    figure = Figure(figsize=(3 * gaps.shape[1], 1.8 * len(gaps)), layout="constrained")
    grid = figure.subplots(*gaps.shape, sharex="col", sharey="col", squeeze=False)
    for row, (family, tables) in zip(grid, checks.items(), strict=True):
        for axes, (statistic, table) in zip(row, tables.items(), strict=True):
            table = table[np.isfinite(table.index)]
            axes.fill_between(table.index, table.low, table.high, alpha=0.4, lw=0)
            seen = table.observed[table.observed > 0]
            axes.plot(seen.index, seen, "k.", ms=4)
            axes.set_yscale("symlog", linthresh=1, linscale=0.3)
            note = f"gap {gaps.loc[family, statistic]:.2f}"
            axes.text(0.97, 0.95, note, ha="right", va="top", transform=axes.transAxes)
        row[0].set_ylabel(family)
    for axes, statistic in zip(grid[-1], gaps, strict=True):
        axes.set(xlabel=statistic, ylim=(0, None))
    figure.suptitle("Observed counts (dots), and 95% of each model's simulations (bands)")
    return figure


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("edges")
    parser.add_argument("--nodes")
    parser.add_argument("--directed", action=argparse.BooleanOptionalAction)
    place = parser.add_mutually_exclusive_group()
    for flag, kind in (("--latlon", jn.LatLon), ("--euclidean", jn.Euclidean)):
        place.add_argument(flag, dest="coords", type=lambda text, kind=kind: kind(*text.split(",")))
    parser.add_argument("--formula", help="the ERGM's (edges, mutual if directed, and gwesp)")
    parser.add_argument("--blocks", type=int, default=5, help="of mixed membership (%(default)s)")
    parser.add_argument("--nsim", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default="every-family", metavar="FOLDER")
    return parser.parse_args()


if __name__ == "__main__":
    args = arguments()
    net = jn.read(args.edges, nodes=args.nodes, directed=args.directed)
    args.out.mkdir(parents=True, exist_ok=True)
    print(net)
    models = families(net, args.coords, args.formula, args.blocks)
    checks = checked(models, net, args.nsim, args.seed)
    gaps = gaps_of(checks)
    print("\nTotal variation distance from the observed distributions (0 is a perfect match)")
    print(gaps.round(2).to_string())
    gaps.to_csv(args.out / "gaps.csv", index_label="family")
    plot(checks, gaps).savefig(args.out / "goodness_of_fit.png", dpi=130)
