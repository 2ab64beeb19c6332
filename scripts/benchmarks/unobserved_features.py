"""The timed features of fields, link prediction and surveys."""

from functools import partial

import jaxnet as jn
from scripts.benchmarks import judges, peers, simulated, unobserved_peers
from scripts.benchmarks.feature import Feature, at_truth, coefficients
lazy from scripts.benchmarks import simulated_surveys as surveys


def _unobserved():
    def field(method=None):
        return coefficients(lambda: jn.Autologistic("y"), method)

    command = "fit field NET --attribute y --seed 0"
    yield Feature(
        "Field, mple",
        (1_000, 300_000),
        simulated.opinions,
        field("mple"),
        f"{command} --method mple",
        "statsmodels",
        unobserved_peers.field,
        judges.coefficients(None),
    )
    yield Feature(
        "Field, a fifth hidden",
        (1_000, 20_000),
        partial(simulated.opinions, hidden=0.2),
        field(),
        command,
        "NumPy, statsmodels",
        unobserved_peers.hidden_field,
        judges.coefficients(None),
    )
    yield Feature(
        "Cross-validate Adamic-Adar",
        (1_000, 50_000),
        lambda n, seed: jn.watts_strogatz(n, 10, 0.2, seed),
        lambda net: jn.cross_validate("adamic_adar", net, 10, 1, seed=0).scores["auc"],
        "",
        "networkx",
        unobserved_peers.adamic_adar,
        judges.both("AUC"),
    )
    yield Feature(
        "Cross-validate a spatial fit",
        (1_000, 20_000),
        at_truth(simulated.cities, simulated.city_model, simulated.city_coef),
        lambda fit: jn.cross_validate(fit, fit.network, 10, 1, seed=0).scores["auc"],
        "validate fit.jaxnet --rounds 1 --seed 0",
        "Numba, its fit alone",
        peers.spatial,
        lambda drawn, ours, theirs: f"AUC {ours:.3f}",
    )


def _surveys():
    def scale_up(survey, method):
        found = jn.scale_up(*survey, surveys.POPULATION, method=method, seed=0)
        return found.degrees[["low", "high"]].values.tolist()

    for method, large, *peer in (
        ("ratio", 50_000, "SciPy", unobserved_peers.ratio_degrees),
        ("overdispersed", 2_000, "BlackJAX", unobserved_peers.overdispersed_degrees),
    ):
        yield Feature(
            f"Scale-up, {method}",
            (200, large),
            lambda n, seed: surveys.how_many(n, 32, seed),
            partial(scale_up, method=method),
            f"scale-up answers.csv --known known.csv --population 1e7 --method {method} --seed 0",
            *peer,
            judges.degrees,
        )
    population = partial(
        Feature, sizes=(2_000, 200_000), draw=lambda *a: surveys.hidden_population(*a)
    )
    yield population(
        "Sample by snowball",
        call=lambda net: jn.sample_snowball(net, range(10), 2).egos.sum(),
        command="sample snowball NET --waves 2 --out copy.csv --seed 0",
        peer_name="igraph",
        peer=unobserved_peers.snowball,
        judge=judges.same,
    )

    def referred(net):
        sample = jn.sample_referrals(net, net.n_nodes // 10, seed=0)
        return jn.volz_heckathorn(sample, "y").estimate.iloc[-1]

    yield population(
        "Refer a tenth, and estimate 0.3",
        call=referred,
        command="sample referrals NET --size 200 --out copy.csv --seed 0",
        peer_name="igraph",
        peer=unobserved_peers.referrals,
        judge=judges.both("estimate"),
    )


GROUPS = _unobserved, _surveys
