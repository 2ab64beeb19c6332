"""Every feature that is timed: its input, its call, its command, its peer and its check."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
lazy import pandas as pd

import jaxnet as jn
from scripts.benchmarks import judges, peers, simulated, unobserved_peers
from scripts.benchmarks.simulated import CITY_TERMS, CLUBS, SCHOOL, SCHOOL_TERMS
lazy from scripts.benchmarks import simulated_surveys as surveys


@dataclass(frozen=True)
class Feature:
    """`draw(n, seed)` gives a network, a fit or a survey. `call` takes it, once read from a file.

    `command` follows `jaxnet`, with NET for the network's flags. `judge` takes what was drawn, and
    what `call` and the peer's work returned.
    """

    name: str
    sizes: tuple[int, int]
    draw: Callable
    call: Callable
    command: str = ""
    peer_name: str = ""
    peer: Callable | None = None
    judge: Callable = lambda *results: ""


def _coefficients(model, method=None):
    def call(net):
        fit = jn.fit(model(), net, method=method, seed=0)
        return [fit.coef.tolist(), fit.se.tolist()]

    return call


def _by_node(model, name, method=None):
    return lambda net: getattr(jn.fit(model(), net, method=method, seed=0), name).values.tolist()


def _in_two_modes(call):
    return lambda net: call(net.bipartite("mode"))


def _at_truth(draw, model, coef):
    """A fit that holds the true coefficients, which the peer is given too."""

    def fitted(n, seed):
        fit = jn.fit(model(), draw(n, seed), method="mple" if draw is simulated.school else None)
        state = {**fit.state, "finite_coef": np.array(coef(n))}
        return replace(fit, coef=pd.Series(coef(n), fit.coef.index), state=state)

    return fitted


def _planted(n, seed):
    return simulated.planted(n, seed=seed)


def _empty(n, seed):
    return jn.Network.from_edges([], n)


def _saved(fit):
    fit.save("copy.jaxnet")
    return jn.load("copy.jaxnet").network.n_edges


def _checked(fit):
    fit.gof(100, 0)


def _predicted(fit):
    n = fit.network.n_nodes
    return fit.predict(simulated.some_pairs(n, 100 * n)).mean()


def _reading():
    city = partial(Feature, sizes=(1_000, 500_000), draw=simulated.cities, judge=judges.same)

    def reread(net):
        return jn.read("edges.csv", "nodes.csv", directed=False).n_edges

    yield city("Read CSV", call=reread, peer_name="pandas, igraph", peer=peers.read)
    write = partial(jn.write, path="copy.csv")
    yield city("Write CSV", call=write, peer_name="pandas", peer=peers.write)


def _describing():
    def described(net):
        return jn.describe(net)[["transitivity", "clustering", "path_length"]].tolist()

    beside = partial(Feature, draw=_planted, peer_name="igraph", judge=judges.same)
    yield beside(
        "Describe", (1_000, 15_000), call=described, command="describe NET", peer=peers.describe
    )
    for name, large in (("betweenness", 5_000), ("closeness", 15_000), ("pagerank", 300_000)):
        yield beside(
            name.capitalize(),
            (1_000, large),
            call=lambda net, name=name: getattr(jn, name)(net).tolist(),
            peer=partial(peers.by_igraph, method=name),
        )
    for name, kind, arguments in (
        ("Erdős-Rényi", "erdos_renyi", lambda n: (10 / n,)),
        ("Watts-Strogatz", "watts_strogatz", lambda n: (10, 0.1)),
        ("Barabási-Albert", "barabasi_albert", lambda n: (5,)),
    ):
        yield beside(
            f"Generate {name}",
            (1_000, 1_000_000),
            draw=_empty,
            call=lambda net, k=kind, a=arguments: (
                getattr(jn, k)(net.n_nodes, *a(net.n_nodes)).n_edges
            ),
            peer=partial(peers.generate, kind=kind),
            judge=judges.both("ties"),
        )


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
        call, flags = _coefficients(simulated.city_model, method), f"{command} --method {method}"
        yield Feature(f"Spatial, {method}", sizes, simulated.cities, call, flags, *peer, judge)
    yield Feature(
        "Spatial, bipartite",
        (1_000, 50_000),
        partial(simulated.cities, is_bipartite=True),
        _in_two_modes(_coefficients(simulated.city_model)),
        f"{command} --bipartite mode",
        *numba,
        judge,
    )
    for family in ("poisson", "negative_binomial", "normal"):
        yield Feature(
            f"Spatial, {family}",
            (300, 1_500 if family == "normal" else 4_000),
            partial(simulated.flows, family=family),
            _coefficients(partial(simulated.flow_model, family)),
            "fit spatial NET --euclidean x,y --sif exponential --pb \"nodematch('group')\" "
            f"--seed 0 --family {family}",
            "SciPy" if family == "normal" else "statsmodels",
            partial(peers.gravity, family=family),
            judges.coefficients(lambda n, family=family: simulated.flow_coef(family)),
        )


def _using_a_spatial_fit():
    fitted = _at_truth(simulated.cities, simulated.city_model, simulated.city_coef)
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
            call=_coefficients(partial(model, formula), method),
            command=f'fit ergm NET --formula "{formula}" --method {method} --seed 0',
            peer=peer,
            judge=judges.coefficients(simulated.school_coef if formula == SCHOOL else None),
        )
    yield beside(
        "ERGM, bipartite",
        draw=simulated.clubs,
        call=_in_two_modes(_coefficients(partial(model, CLUBS))),
        command=f'fit ergm NET --formula "{CLUBS}" --bipartite mode --seed 0',
        peer=partial(peers.ergm, formula=CLUBS, bipartite="mode"),
        judge=judges.coefficients(simulated.club_coef),
    )
    use = partial(beside, draw=_at_truth(simulated.school, model, simulated.school_coef))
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
            _by_node(lambda family=family: jn.LatentSpace(family=family), "positions", method),
            f"fit latent NET --method {method} --family {family} --seed 0",
            *peer,
            judges.positions,
        )
    yield Feature(
        "Latent space, bipartite",
        (100, 1_000),
        partial(simulated.plane, is_bipartite=True),
        _in_two_modes(_by_node(lambda: jn.LatentSpace(), "positions")),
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
            _planted if family == "bernoulli" else simulated.planted_counts,
            _by_node(lambda k=count, family=family: jn.BlockModel(k, family=family), "labels"),
            f"fit blocks NET --seed 0 --family {family}" + f" --blocks {count}" * bool(count),
            "graph-tool",
            partial(peers.blocks, count=count or 0),
            judges.labels,
        )
    yield Feature(
        "Block model, bipartite",
        (1_000, 10_000),
        simulated.planted_modes,
        _in_two_modes(_by_node(lambda: jn.BlockModel(), "labels")),
        "fit blocks NET --bipartite mode --seed 0",
        "graph-tool",
        peers.blocks,
        judges.labels,
    )
    yield Feature(
        "Mixed membership",
        (400, 4_000),
        lambda n, seed: simulated.planted(n, 10, 2, 4, seed),
        _by_node(lambda: jn.MixedMembership(4), "labels"),
        "fit blocks NET --mixed --blocks 4 --seed 0",
        "dense NumPy",
        partial(peers.mixed_membership, count=4),
        judges.labels,
    )
    yield Feature(
        "Mixed membership, poisson",
        (400, 4_000),
        partial(simulated.planted_counts, within=10, between=2, count=4),
        _by_node(lambda: jn.MixedMembership(4, "poisson"), "labels"),
        "fit blocks NET --mixed --blocks 4 --family poisson --seed 0",
        "sparse NumPy",
        partial(peers.mixed_counts, count=4),
        judges.labels,
    )


def _unobserved():
    def field(method=None):
        return _coefficients(lambda: jn.Autologistic("y"), method)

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
        _at_truth(simulated.cities, simulated.city_model, simulated.city_coef),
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


_GROUPS = _reading, _describing, _spatial, _using_a_spatial_fit, _ergm, _latent, _blocks
FEATURES = {each.name: each for group in (*_GROUPS, _unobserved, _surveys) for each in group()}
