"""The timed fits of models of ties, and uses of those fits."""

from functools import partial

import numpy as np

import jaxnet as jn
from scripts.benchmarks import judges, peers, simulated
from scripts.benchmarks.feature import (
    Feature,
    at_truth,
    by_node,
    coefficients,
    in_two_modes,
    planted,
)
from scripts.benchmarks.simulated import CITY_TERMS, CLUBS, SCHOOL, SCHOOL_TERMS


def _saved(fit):
    fit.save("copy.jaxnet")
    return jn.load("copy.jaxnet").network.n_edges


def _checked(fit):
    fit.gof(100, 0)


def _predicted(fit):
    n = fit.network.n_nodes
    return fit.predict(simulated.some_pairs(n, 100 * n)).mean()


def _spatial():
    command = f'fit spatial NET --latlon lat,lon --pb "{CITY_TERMS}" --seed 0'
    judge = judges.coefficients(simulated.city_coef)
    numba, nuts = ("Numba, L-BFGS", peers.spatial), ("BlackJAX", peers.spatial_posterior)
    for method, sizes, peer in (
        ("auto", (1_000, 50_000), numba),
        ("exact", (1_000, 20_000), numba),
        ("sample", (1_000, 50_000), numba),
        ("importance", (3_000, 5_000), nuts),
        ("mcmc", (1_000, 5_000), nuts),
    ):
        call, flags = coefficients(simulated.city_model, method), f"{command} --method {method}"
        yield Feature(f"Spatial, {method}", sizes, simulated.cities, call, flags, *peer, judge)
    yield Feature(
        "Spatial, bipartite",
        (1_000, 50_000),
        partial(simulated.cities, is_bipartite=True),
        in_two_modes(coefficients(simulated.city_model)),
        f"{command} --bipartite mode",
        *numba,
        judge,
    )
    for family in ("poisson", "negative_binomial", "normal"):
        yield Feature(
            f"Spatial, {family}",
            (300, 1_500 if family == "normal" else 4_000),
            partial(simulated.flows, family=family),
            coefficients(partial(simulated.flow_model, family)),
            "fit spatial NET --euclidean x,y --sif exponential --pb \"nodematch('group')\" "
            f"--seed 0 --family {family}",
            "SciPy" if family == "normal" else "statsmodels",
            partial(peers.gravity, family=family),
            judges.coefficients(lambda n, family=family: simulated.flow_coef(family)),
        )


def _using_a_spatial_fit():
    fitted = at_truth(simulated.cities, simulated.city_model, simulated.city_coef)
    use = partial(Feature, sizes=(1_000, 20_000), draw=fitted, peer_name="NumPy", judge=judges.same)
    yield use(
        "Simulate, spatial",
        call=lambda fit: fit.simulate(1, 0)[0].n_edges,
        command="simulate fit.jaxnet --out copy.csv --seed 0",
        peer=peers.spatial_draw,
        judge=judges.both("ties"),
    )
    yield use("Predict 100 pairs a node", call=_predicted, peer=peers.spatial_predict)
    yield use(
        "Likely ties, 10 a node",
        call=lambda fit: jn.likely_ties(fit, 10).probability.mean(),
        command="predict fit.jaxnet --out copy.csv",
        peer=peers.likely_ties,
    )
    yield use(
        "Save and load",
        call=_saved,
        command="show fit.jaxnet",
        peer_name="Parquet",
        peer=peers.save,
    )


def _ergm():
    def model(formula=SCHOOL):
        return jn.ERGM(formula)

    beside = partial(Feature, sizes=(300, 5_000), draw=simulated.school, peer_name="ergmx")
    yield beside(
        "ERGM statistics",
        sizes=(300, 50_000),
        call=lambda net: jn.statistics(SCHOOL, net).tolist(),
        peer=peers.statistics,
        judge=judges.same,
    )
    for name, formula, method, large, peer in (
        ("independent", SCHOOL_TERMS, "mcmle", 5_000, peers.independent_ergm),
        ("mple", SCHOOL, "mple", 5_000, partial(peers.ergm, estimate="MPLE")),
        ("mcmle", SCHOOL, "mcmle", 5_000, peers.ergm),
        ("mcmc", SCHOOL, "mcmc", 300, peers.ergm_posterior),
    ):
        yield beside(
            f"ERGM, {name}",
            sizes=(min(300, large // 3), large),
            call=coefficients(partial(model, formula), method),
            command=f'fit ergm NET --formula "{formula}" --method {method} --seed 0',
            peer=peer,
            judge=judges.coefficients(simulated.school_coef if formula == SCHOOL else None),
        )
    yield beside(
        "ERGM, bipartite",
        draw=simulated.clubs,
        call=in_two_modes(coefficients(partial(model, CLUBS))),
        command=f'fit ergm NET --formula "{CLUBS}" --bipartite mode --seed 0',
        peer=partial(peers.ergm, formula=CLUBS, bipartite="mode"),
        judge=judges.coefficients(simulated.club_coef),
    )
    use = partial(beside, draw=at_truth(simulated.school, model, simulated.school_coef))
    yield use(
        "Simulate 10, ERGM",
        call=lambda fit: np.mean([net.n_edges for net in fit.simulate(10, 0)]),
        command="simulate fit.jaxnet --nsim 10 --out copy.csv --seed 0",
        peer=peers.ergm_draw,
        judge=judges.both("ties"),
    )
    yield use("Goodness of fit, ERGM", call=_checked, command="gof fit.jaxnet", peer=peers.ergm_gof)


def _latent():
    dense = "dense JAX, L-BFGS", peers.latent_mode
    counts = "ergmx", partial(peers.latent_posterior, response="weight", family="Poisson")
    normal = {"family": "normal", "fam_par": {"prior_var": 1, "prior_var_df": 2}}
    values = "ergmx", partial(peers.latent_posterior, response="weight", **normal)
    for method, family, sizes, peer in (
        ("mcmc", "bernoulli", (60, 150), ("ergmx", peers.latent_posterior)),
        ("vi", "bernoulli", (500, 3_000), dense),
        ("map", "bernoulli", (500, 3_000), dense),
        ("auto", "poisson", (60, 1_000), counts),
        ("auto", "negative_binomial", (60, 1_000), ("ergmx, as Poisson", counts[1])),
        ("auto", "normal", (60, 1_000), values),
    ):
        yield Feature(
            f"Latent space, {method if family == 'bernoulli' else family}",
            sizes,
            partial(simulated.plane, family=family),
            by_node(lambda family=family: jn.LatentSpace(family=family), "positions", method),
            f"fit latent NET --method {method} --family {family} --seed 0",
            *peer,
            judges.positions,
        )
    yield Feature(
        "Latent space, bipartite",
        (100, 1_000),
        partial(simulated.plane, is_bipartite=True),
        in_two_modes(by_node(lambda: jn.LatentSpace(), "positions")),
        "fit latent NET --bipartite mode --seed 0",
        "ergmx",
        partial(peers.latent_posterior, bipartite="mode"),
        judges.positions,
    )


def _blocks():
    for name, count, family in (
        ("10 blocks", 10, "bernoulli"),
        ("free", None, "bernoulli"),
        *((family, None, family) for family in ("poisson", "negative_binomial", "normal")),
    ):
        yield Feature(
            f"Block model, {name}",
            (1_000, 10_000),
            planted if family == "bernoulli" else simulated.planted_counts,
            by_node(lambda k=count, family=family: jn.BlockModel(k, family=family), "labels"),
            f"fit blocks NET --seed 0 --family {family}" + f" --blocks {count}" * bool(count),
            "graph-tool",
            partial(peers.blocks, count=count or 0),
            judges.labels,
        )
    yield Feature(
        "Block model, bipartite",
        (1_000, 10_000),
        simulated.planted_modes,
        in_two_modes(by_node(lambda: jn.BlockModel(), "labels")),
        "fit blocks NET --bipartite mode --seed 0",
        "graph-tool",
        peers.blocks,
        judges.labels,
    )
    yield Feature(
        "Mixed membership",
        (400, 4_000),
        lambda n, seed: simulated.planted(n, 10, 2, 4, seed),
        by_node(lambda: jn.MixedMembership(4), "labels"),
        "fit blocks NET --mixed --blocks 4 --seed 0",
        "dense NumPy",
        partial(peers.mixed_membership, count=4),
        judges.labels,
    )
    yield Feature(
        "Mixed membership, poisson",
        (400, 4_000),
        partial(simulated.planted_counts, within=10, between=2, count=4),
        by_node(lambda: jn.MixedMembership(4, "poisson"), "labels"),
        "fit blocks NET --mixed --blocks 4 --family poisson --seed 0",
        "sparse NumPy",
        partial(peers.mixed_counts, count=4),
        judges.labels,
    )


GROUPS = _spatial, _using_a_spatial_fit, _ergm, _latent, _blocks
