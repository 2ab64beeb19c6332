"""The simulated networks that are timed, with the models and coefficients that drew them."""

from dataclasses import replace
from functools import cache

import numpy as np
lazy import pandas as pd

import jaxnet as jn

SCHOOL_TERMS = "edges + nodematch('Grade') + nodematch('Race') + nodematch('Sex')"
SCHOOL = f"{SCHOOL_TERMS} + gwesp(0.25, fixed=TRUE)"
CLUBS = "edges + nodematch('town') + gwb1degree(0.5, fixed=TRUE)"
CITY_TERMS = "nodematch('group') + absdiff('x')"


def _people(**columns):
    return jn.Network.from_edges([], pd.DataFrame(columns).rename_axis("id"))


def city_model(family="bernoulli"):
    return jn.Spatial(coords=jn.LatLon(), pb=CITY_TERMS, family=family)


def city_coef(n):
    """The mean degree is about 10 in a large network, and 2 among 1,000 nodes."""
    return [-2.17 - np.log(n / 50_000), 0.8, -0.5, -1.4, 0.3]


def cities(n, seed=0, family="bernoulli", coef=None, is_bipartite=False):
    """People in cities of very unequal size, each at an address of their own."""
    rng = np.random.default_rng([n, seed])
    centres = rng.uniform([-40, -120], [60, 140], (2000, 2))
    city = rng.zipf(1.2, n) % 2000
    lat, lon = (centres[city] + rng.normal(0, 0.3, (n, 2))).T
    net = _people(lat=lat, lon=lon, group=rng.integers(3, size=n), x=rng.normal(size=n))
    if is_bipartite:
        net = net.with_attributes(mode=rng.integers(2, size=n)).bipartite("mode")
    coef = city_coef(n) if coef is None else coef
    return jn.simulate(city_model(family), net, coef, seed=seed)[0]


def flow_model(family):
    return jn.Spatial("exponential", jn.Euclidean("x", "y"), "nodematch('group')", family=family)


def flow_coef(family):
    return [0.8, 0.7, 0.2, *[-0.5] * (family in ("negative_binomial", "normal"))]


def flows(n, seed=0, family="poisson"):
    rng = np.random.default_rng([n, seed])
    x, y = rng.uniform(0, n**0.5, (2, n))
    towns = _people(x=x, y=y, group=rng.integers(4, size=n))
    return jn.simulate(flow_model(family), towns, flow_coef(family), seed=seed)[0]


def school_coef(n):
    """The mean degree is about 1.3 at any size: in a smaller school, triads close more readily."""
    scale = np.log(n / 10_000)
    return [-11.371 - scale, 2.746, 0.908, 0.764, 1.8 + min(scale, 0) / 3]


def school(n, seed=0):
    rng = np.random.default_rng(seed)
    pupils = _people(
        Grade=rng.integers(7, 13, n),
        Race=rng.choice(list("ABCDE"), n, p=[0.72, 0.18, 0.05, 0.03, 0.02]),
        Sex=rng.choice(["F", "M"], n),
    )
    return jn.simulate(jn.ERGM(SCHOOL, driver="serial"), pupils, school_coef(n), seed=seed)[0]


def club_coef(n):
    return [1.4 - np.log(n), 1.5, 0.8]


def clubs(n, seed=0):
    """Three people for each club."""
    towns = np.random.default_rng(seed).integers(5, size=n)
    net = _people(town=towns, mode=(np.arange(n) % 4 == 0) * 1).bipartite("mode")
    return jn.simulate(jn.ERGM(CLUBS, driver="serial"), net, club_coef(n), seed=seed)[0]


def plane(n, seed=0, is_bipartite=False, **model):
    """Latent positions `x` and `y` are uniform on a square, and the mean degree is about 16."""
    x, y = np.random.default_rng(seed).uniform(0, 0.6 * np.sqrt(n), (2, n))
    has_spread = model.get("family") in ("negative_binomial", "normal")
    params, net = (
        {"coef": [0.0, -0.5][: 1 + has_spread], "positions": np.c_[x, y]},
        _people(x=x, y=y),
    )
    if is_bipartite:
        net = net.with_attributes(mode=np.arange(n) % 2).bipartite("mode")
    return jn.simulate(jn.LatentSpace(**model), net, params, seed=seed)[0]


def planted(n, within=7, between=3, count=10, seed=0):
    """Equal blocks, in shuffled order, with about `within` × n ties inside them."""
    size = n // count
    inside, outside = 2 * within / (size - 1), 2 * between / (n - size)
    net = jn.block_graph([size] * count, np.where(np.eye(count), inside, outside), seed)
    place = np.random.default_rng(seed).permutation(net.n_nodes)
    return net.with_ties(place[net.edge_index]).with_attributes(block=np.argsort(place) // size)


def planted_modes(n, seed=0):
    """Five blocks in each mode, with about 7 × n ties between those that match."""
    p = np.kron([[0, 1], [1, 0]], np.where(np.eye(5), 140, 15) / n)
    net = jn.block_graph([n // 10] * 10, p, seed)
    return net.with_attributes(mode=net.nodes.block // 5)


def planted_counts(n, seed=0, **shape):
    net = planted(n, seed=seed, **shape)
    return replace(net, weights=1.0 + np.random.default_rng(seed).poisson(0.1, net.n_edges))


def opinions(n, seed=0, hidden=0.0):
    """Most nodes hold the `y` of their block."""
    net, rng = planted(n, seed=seed), np.random.default_rng(seed)
    y = (net.nodes.block % 2).mask(rng.random(n) < 0.3, rng.integers(2, size=n))
    return net.with_attributes(y=y.mask(rng.random(n) < hidden))


@cache
def some_pairs(n, count):
    rng = np.random.default_rng(0)
    i = rng.integers(n, size=count)
    return np.c_[i, (i + rng.integers(1, n, count)) % n]


def distances(positions, count):
    """Of the same `count` pairs of nodes every time."""
    i, j = some_pairs(positions.shape[-2], count).T
    return np.linalg.norm(positions[..., i, :] - positions[..., j, :], axis=-1)
