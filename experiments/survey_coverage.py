"""How often 95% intervals cover simulated truth, with a binomial test against 95%.

Run: python experiments/survey_coverage.py [field] [scale-up] [referrals]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import jaxnet as jn

sys.path.insert(0, str(Path(__file__).parents[1]))
from scripts.benchmarks.simulated_surveys import POPULATION, hidden_population, how_many


def show(title, hits):
    for name, own in pd.DataFrame(hits).items():
        p = binomtest(int(own.sum()), len(own), 0.95).pvalue
        print(f"{title}, {name}: {own.mean():.1%} of {len(own):,}, p = {p:.2f}", flush=True)


def covers(table, truth):
    return (table.low <= truth) & (truth <= table.high)


def field(method, share, degree, count):
    n, rng = 300, np.random.default_rng(0)
    truth = [-0.3, 0.5, {6: 0.3, 40: 0.03}[degree]]
    net = jn.watts_strogatz(n, degree, 0.2, seed=0)
    net = net.with_attributes(x=rng.normal(size=n), y=np.arange(n) % 2)
    model, hits = jn.Autologistic("y", "nodecov('x')"), []
    for seed, each in enumerate(jn.simulate(model, net, truth, count, seed=0)):
        each = each.with_attributes(y=each.nodes.y.mask(rng.random(n) < share))
        try:
            fit = jn.fit(model, each, method=method, seed=seed, progress=False)
        except jn.ConvergenceError:
            continue
        hits.append(abs(fit.coef - truth) < 1.96 * fit.se)
    show(f"{count:,} fields of degree {degree} by {method}, {share:.0%} hidden", hits)


def fields():
    field("mple", 0, 6, 2000)
    field("mple", 0, 40, 2000)
    field("mple", 0.3, 6, 200)
    field("mcmle", 0, 6, 200)
    field("mcmle", 0.3, 6, 100)


def scale_up():
    # One respondent and one hidden group from each survey, so that the trials are independent.
    for method, overdispersed, count in (
        ("ratio", False, 1000),
        ("ratio", True, 1000),
        ("overdispersed", False, 100),
        ("overdispersed", True, 100),
    ):
        hits = []
        for seed in range(count):
            truth = how_many(200, 10, seed, overdispersed)
            options = {"method": method, "seed": seed, "progress": False}
            found = jn.scale_up(truth.answers, truth.known, POPULATION, **options)
            names = ["degrees", "sizes", "overdispersion"][
                : 2 + (method != "ratio") * overdispersed
            ]
            hits.append({k: covers(getattr(found, k), getattr(truth, k)).iloc[-1] for k in names})
        show(f"Scale-up by {method}, {'overdispersed' if overdispersed else 'Poisson'}", hits)


def referrals():
    net = hidden_population(20_000, seed=0)
    truth = net.nodes.y.mean()
    for seeds in (10, 4):
        samples = (jn.sample_referrals(net, 300, seeds, seed=seed) for seed in range(1000))
        found = pd.concat(jn.volz_heckathorn(each, "y") for each in samples)
        means = f"{found.estimate.mean():.3f}, unweighted {found.sample_mean.mean():.3f}"
        show(f"Volz-Heckathorn, {seeds} seeds", {f"{truth} as {means}": covers(found, truth)})


if __name__ == "__main__":
    STUDIES = {"field": fields, "scale-up": scale_up, "referrals": referrals}
    for study in sys.argv[1:] or STUDIES:
        STUDIES[study]()
