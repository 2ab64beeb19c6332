"""Tie probabilities and networks, averaged or drawn over what a fit leaves uncertain.

A fit's state holds either posterior draws, or "mean.NAME" with "sd.NAME" for independent normals.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.dyads import runtime
from jaxnet.models.latent import priors
from jaxnet.models.latent.parameters import Values
from jaxnet.models.latent.setup import Setup
from jaxnet.models.latent.tiles import Ends, Logit
from jaxnet.network.network import Network
from jaxnet.network.padding import bucket, padded
from jaxnet.results.fit import Fit
from jaxnet.terms.kernels import Array
lazy from jaxnet.dyads.simulate import simulate
lazy from jaxnet.models.latent.dyads import dyads_at

State = Mapping[str, np.ndarray]
_BATCH = 32
# Draws from normals: as many as make this many nodes in all, within the limits.
_NODES_DRAWN = 20_000_000
_DRAWS = 128, 1024


def part(state: State, prefix: str) -> Values:
    start = f"{prefix}."
    return {name.removeprefix(start): v for name, v in state.items() if name.startswith(start)}


def _chains(state: State) -> Values:
    """The posterior draws, with the chains end to end."""
    draws = part(state, "draws") | {"coef": state["draws"]}
    return {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}


def _from_normals(state: State, count: int, rng: np.random.Generator) -> Values:
    """In opposite pairs, whose errors largely cancel."""
    draws = {k: np.broadcast_to(v, (count, *v.shape)) for k, v in part(state, "mean").items()}
    for name, sd in part(state, "sd").items():
        noise = rng.standard_normal((-(-count // 2), *draws[name].shape[1:]), np.float32)
        draws[name] = draws[name] + sd * np.concatenate([noise, -noise])[:count]
    return draws


def one_draw(state: State, rng: np.random.Generator) -> Values:
    draws = _chains(state) if "draws" in state else _from_normals(state, 1, rng)
    chosen = rng.integers(len(draws["coef"]))
    return {name: values[chosen] for name, values in draws.items()}


def batches(state: State, rng: np.random.Generator, strangers: bool = False) -> Iterator[Values]:
    """Enough draws to average over. A single point is repeated only for new nodes' sake."""
    if "draws" in state:
        draws = _chains(state)
        for start in range(0, len(draws["coef"]), _BATCH):
            yield {name: values[start : start + _BATCH] for name, values in draws.items()}
    elif strangers or "sd.positions" in state:
        for _ in range(np.clip(_NODES_DRAWN // len(state["mean.positions"]), *_DRAWS) // _BATCH):
            yield _from_normals(state, _BATCH, rng)
    else:
        yield _from_normals(state, 1, rng)


def _strangers(setup: Setup, law: Values, count: int, rng: np.random.Generator) -> Values:
    """Positions and effects for `count` new nodes, under each draw of the nodes' law."""
    draws = np.arange(len(law["Z.var"]))[:, None]
    noise = rng.normal(size=(len(draws), count, setup.dim))
    if "Z.pK" in law:
        ends = np.cumsum(law["Z.pK"], axis=1)[:, None, :-1]
        own = draws, (rng.random((len(draws), count, 1)) > ends).sum(axis=2)
        positions = law["Z.mean"][own] + np.sqrt(law["Z.var"][own])[..., None] * noise
    else:
        positions = np.sqrt(law["Z.var"])[:, None, None] * noise
    sds = {kind: np.sqrt(law[f"{kind}.var"])[:, None] for kind in setup.effects}
    effects = {kind: sd * rng.normal(size=noise.shape[:2]) for kind, sd in sds.items()}
    return effects | {"positions": positions}


def from_prior(setup: Setup, rng: np.random.Generator) -> Values:
    """Positions and effects whose variances are the default prior's scales."""
    n, clusters = setup.net.n_nodes, setup.clusters
    scales = priors.default_settings(setup, clusters)
    law = {name: np.array([value]) for name, value in scales.items()}
    if clusters:
        law["Z.mean"] = rng.normal(0, np.sqrt(scales["Z.mean.var"]), (1, clusters, setup.dim))
        law["Z.var"] = np.full((1, clusters), scales["Z.var"])
        law["Z.pK"] = rng.dirichlet(np.full(clusters, scales["Z.pK"]), 1)
    return {name: values[0] for name, values in _strangers(setup, law, n, rng).items()}


def networks(setup: Setup, draws: Iterable[Values], rng: np.random.Generator) -> Iterator[Network]:
    """A network for each of `draws`."""
    net, logit = setup.net, setup.logit()
    for values in draws:
        own = {name: padded(np.asarray(values[name], float)) for name in setup.shapes}
        own["coef"] = setup.standardised(values["coef"])
        model, theta = dyads_at(logit, net.directed, own, np)
        yield from simulate(model, theta, net, 1, int(rng.integers(2**62)))


def _summed(logit: Logit, draws: Any, i: Array, j: Array, tied: bool) -> Array:
    def add(total: Array, draw: Any) -> tuple[Array, None]:
        weight, coef, positions, effects = draw
        nodes: Ends = logit.ends(positions, effects)
        return total + weight * logit.expected(coef, nodes.take(i), nodes.take(j), tied), None

    return jax.lax.scan(
        add, jnp.zeros(jnp.broadcast_shapes(i.shape, j.shape), draws[0].dtype), draws
    )[0]


_compiled_sum = runtime.compiled(_summed, "tied")


def means(
    setup: Setup,
    draws: Iterable[Values],
    i: np.ndarray,
    j: np.ndarray,
    dtype: Any,
    tied: bool = False,
) -> np.ndarray:
    """The mean value, or chance of a tie, over batches of draws, for rows that broadcast."""
    with jax.enable_x64():
        logit, ends = runtime.cast((setup.logit(), (i.astype(np.int32), j.astype(np.int32))), dtype)
        total, count = np.zeros(np.broadcast_shapes(i.shape, j.shape)), 0
        for values in draws:
            size, n = values["positions"].shape[:2]
            effects = np.array([values[kind] for kind in setup.effects]).reshape(-1, size, n)
            nodal = values["positions"], effects.transpose(1, 2, 0)
            nodal = [np.pad(own, ((0, 0), (0, bucket(n, 32) - n), (0, 0))) for own in nodal]  # type: ignore[assignment]
            arrays = [
                padded(own.astype(dtype), _BATCH)
                for own in (np.ones(size), setup.standardised(values["coef"]), *nodal)
            ]
            total += np.asarray(_compiled_sum(logit, arrays, *ends, tied))
            count += size
    return total / count


def of_pairs(setup: Setup, fit: Fit, i: np.ndarray, j: np.ndarray, tied: bool) -> np.ndarray:
    """`setup` may have more nodes than the fit. One under an old id keeps its place."""
    ids, rng = fit.network.nodes.index, np.random.default_rng(fit.seed)
    rows = ids.get_indexer(setup.net.nodes.index)
    strangers = int((rows < 0).sum())
    rows[rows < 0] = len(ids) + np.arange(strangers)
    own_rng = rng.spawn(1)[0]

    def extended(values: Values) -> Values:
        new = _strangers(setup, values, strangers, own_rng)
        return values | {k: np.concatenate([values[k], v], axis=1)[:, rows] for k, v in new.items()}

    draws = batches(fit.state, rng, strangers > 0)
    draws = draws if len(rows) == len(ids) else map(extended, draws)
    return means(setup, draws, padded(i), padded(j), np.float64, tied)[: len(i)]
