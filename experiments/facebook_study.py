"""The analysis of Spiro, Almquist and Butts (2012), on real universities at their real sizes.

The study's friendships are not public. Without --ties they are SIMULATED from its estimates.

Run: python experiments/facebook_study.py UNIVERSITIES [--ties COUNTS] [--out FOLDER]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from figures import curves, tie_map

import jaxnet as jn
from jaxnet.api.study import PUBLISHED, TRUE_MODEL, six_models

PUBLISHED_SD = pd.Series(
    [0.0061, 0.0200, 0.0063, 0.0000, 0.0259, 0.0493, 0.0269, 0.0001, 0.0016, 0.0026, 0.0023],
    PUBLISHED.index,
)
MODELS = six_models("nodemix('control')", "absdiff('prestige')")


def prestige(universities):
    """The first principal component of rank and admission rate, with rank's spread."""
    columns = universities[["rank", "admission_rate"]]
    scores = ((columns - columns.mean()) / columns.std()).to_numpy()
    axis = np.linalg.svd(scores, full_matrices=False)[2][0]
    component = scores @ axis * -np.sign(axis[0])  # A small rank is a high prestige.
    return component / component.std(ddof=1) * columns["rank"].std()


def read_universities(path):
    table = jn.read(None, nodes=path)
    needed = ["prestige"] if "prestige" in table.nodes else ["rank", "admission_rate"]
    table = table.dropna(*needed)
    sizes = table.attribute("size" if "size" in table.nodes else "enrollment", str(path))
    nodes = table.nodes.assign(size=sizes)
    return nodes if "prestige" in nodes else nodes.assign(prestige=prestige(nodes))


def simulated_survey(universities, egos, seed):
    """Egos drawn at random from all students, and their simulated friendships."""
    drawn = np.random.default_rng(seed).multivariate_hypergeometric(
        universities["size"].astype(int), egos
    )
    nothing = pd.DataFrame(columns=["source", "target", "ties"])
    unsurveyed = jn.GroupedNetwork(universities.assign(egos=drawn), nothing)
    return jn.simulate(TRUE_MODEL, unsurveyed, PUBLISHED, seed=seed)[0]


def beside_published(fit):
    table = fit.table()[["coef", "se", "robust_se"]].set_axis(["mode", "sd", "robust_sd"], axis=1)
    table = table.assign(published=PUBLISHED, published_sd=PUBLISHED_SD)
    return table.assign(gap_in_sd=(table["mode"] - table.published) / table.sd)


def analyse(net, origin, out, seed):
    began, prior = time.perf_counter(), jn.Normal(0, 10)
    found = jn.search(MODELS, net, prior=prior, seed=seed)
    seconds, fit = time.perf_counter() - began, found[1]
    coefficients = beside_published(fit)
    posterior = jn.fit(MODELS[0], net, prior=prior, method="importance", seed=seed)
    effects = fit.marginal_effects([1, 10, 100, 1000])
    report = "\n\n".join(
        [
            f"{origin}\n{net}, {net.n_egos.sum():,.0f} egos",
            f"Six models, fitted in {seconds:.1f} s with compilation\n{found}",
            f"Model 1: posterior modes and standard deviations\n{coefficients.round(4)}",
            f"Model 1: importance sampling\n{posterior.summary()}",
            f"Model 1: marginal effects\n{effects.to_string(float_format='{:.3g}'.format)}",
        ]
    )
    out.mkdir(parents=True, exist_ok=True)
    (out / "report.txt").write_text(report + "\n", "utf-8")
    found.table.assign(data=origin).to_csv(out / "models.csv", index_label="model")
    coefficients.assign(data=origin).to_csv(out / "coefficients.csv", index_label="coefficient")
    curves(fit, origin).savefig(out / "by_kind.png")
    curves(fit, origin, by="absdiff.prestige").savefig(out / "by_prestige.png")
    ends = net.table.edge_index
    between = np.flatnonzero(ends[:, 0] != ends[:, 1])
    most = between[np.argsort(net.counts[between])[-1500:]]
    widths = 4 * np.sqrt(net.counts[most] / net.counts[most].max())
    title = f"{origin}\nThe {len(most):,} pairs of universities with the most ties"
    tie_map(net.groups, ends[most], widths, title, "control").savefig(out / "map.png", dpi=130)
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "universities",
        help="a table with id, lat, lon, control, enrollment or size, and either prestige or "
        "rank and admission_rate; with --ties, also egos",
    )
    parser.add_argument("--ties", help="your own counts: source, target, ties")
    parser.add_argument("--egos", type=int, default=40_000, help="to simulate (%(default)s)")
    parser.add_argument("--out", type=Path, default="facebook-study", help="(%(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    try:
        universities = read_universities(args.universities)
        if args.ties and "egos" not in universities:
            parser.error("With --ties, the table needs `egos`: the number sampled at each.")
        if args.ties:
            net, origin = jn.read_groups(args.ties, universities), "Observed friendships"
        else:
            net = simulated_survey(universities, args.egos, args.seed)
            origin = "SIMULATED friendships between real universities"
        print(analyse(net, origin, args.out, args.seed))
    except jn.JaxnetError as error:
        parser.error(str(error))


if __name__ == "__main__":
    pd.set_option("display.width", 120, "display.max_columns", None)
    main()
