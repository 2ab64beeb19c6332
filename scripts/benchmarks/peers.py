"""What each feature is timed beside: another package, or what a skilled user would write.

Each takes the folder of an input, reads it, and gives the work to time. None imports jaxnet.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
lazy import blackjax
lazy import ergmx
lazy import igraph
lazy import jax
lazy import jax.numpy as jnp
lazy import pandas as pd
lazy from scipy.optimize import least_squares, minimize
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import shortest_path
lazy from scipy.special import digamma, expit, softmax
lazy from statsmodels import api as sm

from scripts.benchmarks.simulated import SCHOOL, SCHOOL_TERMS, city_coef, school_coef, some_pairs


def read_tables(folder):
    return [pd.read_csv(folder / f"{name}.csv", engine="pyarrow") for name in ("edges", "nodes")]


def read_graph(folder):
    edges, nodes = read_tables(folder)
    return igraph.Graph.DataFrame(edges, False, nodes.set_index("id"), use_vids=True)


def read_sparse(folder):
    edges, nodes = read_tables(folder)
    values = edges.get("weight", np.ones(len(edges)))
    half = coo_array((values, (edges.source, edges.target)), shape=(len(nodes),) * 2)
    return (half + half.T).tocsr(), nodes


def _own_python(variable, script, folder, *arguments):
    """For a peer that needs another environment. Its script reports its own warm time."""
    command = [os.environ[variable], "-I", "-Wignore", Path(__file__).with_name(script), folder]
    return lambda: json.loads(subprocess.check_output([*command, *arguments], stderr=sys.stderr))


def read(folder):
    return lambda: read_graph(folder).ecount()


def write(folder):
    edges, nodes = read_tables(folder)

    def work():
        edges.to_csv(folder / "copy.csv", index=False)
        nodes.to_csv(folder / "copy.nodes.csv", index=False)

    return work


def describe(folder):
    """The same statistics, with as many random graphs and as many starts of paths in them."""
    graph = read_graph(folder)
    n, m = graph.vcount(), graph.ecount()

    def basics(graph):
        return graph.degree(), graph.connected_components().sizes(), graph.assortativity_degree()

    def work():
        for _ in range(np.clip(200_000 // (n + m), 1, 20)):
            basics(random := igraph.Graph.Erdos_Renyi(n, m=m))
            random.closeness(range(128))
        igraph.power_law_fit([degree for degree in basics(graph)[0] if degree], p_precision=0.5)
        lengths = np.array([(low, count) for low, _, count in graph.path_length_hist(False).bins()])
        clustering = graph.transitivity_avglocal_undirected(mode="zero")
        path_length = np.average(lengths[:, 0], weights=lengths[:, 1])
        return [graph.transitivity_undirected(), clustering, path_length]

    return work


def by_igraph(folder, method):
    return getattr(read_graph(folder), method)


def generate(folder, kind):
    n = len(read_tables(folder)[1])
    draw = {
        "erdos_renyi": lambda: igraph.Graph.Erdos_Renyi(n, 10 / n),
        "watts_strogatz": lambda: igraph.Graph.Watts_Strogatz(1, n, 5, 0.1),
        "barabasi_albert": lambda: igraph.Graph.Barabasi(n, 5),
    }[kind]
    return lambda: draw().ecount()


def spatial(folder, *coef):
    return _own_python("NUMBA_PYTHON", "numba_baseline.py", folder, *coef)


def _city_covariates(nodes, i, j):
    lat, lon = np.radians(nodes[["lat", "lon"]].to_numpy().T)
    x, y, z = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    chord = np.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2)
    group, trait = nodes.group.to_numpy(), nodes.x.to_numpy()
    distance = 2 * 6371.0088 * np.arcsin(np.minimum(chord / 2, 1))
    return group[i] == group[j], abs(trait[i] - trait[j]), distance


def _city_probabilities(nodes, i, j):
    (match, gap, distance), coef = _city_covariates(nodes, i, j), city_coef(len(nodes))
    decay = (1 + np.exp(coef[3]) * distance) ** -np.exp(coef[4])
    return expit(coef[0] + coef[1] * match + coef[2] * gap) * decay


def spatial_posterior(folder):
    """NUTS on the sum over all dyads: 1,000 draws after 300, from the truth."""
    ties, nodes = read_sparse(folder)
    i, j = np.triu_indices(len(nodes), 1)
    (match, gap, distance), tied = _city_covariates(nodes, i, j), ties[i, j] > 0
    jax.config.update("jax_enable_x64", True)

    def density(coef):
        log_p = jax.nn.log_sigmoid(coef[0] + coef[1] * match + coef[2] * gap)
        log_p -= jnp.exp(coef[4]) * jnp.log1p(jnp.exp(coef[3]) * distance)
        return jnp.where(tied, log_p, jnp.log1p(-jnp.exp(log_p))).sum() - coef @ coef / 200

    def work():
        keys, start = jax.random.split(jax.random.key(0), 1001), jnp.array(city_coef(len(nodes)))
        tuning = blackjax.window_adaptation(blackjax.nuts, density, is_mass_matrix_diagonal=False)
        (state, tuned), _ = tuning.run(keys[0], start, 300)
        step = blackjax.nuts(density, **tuned).step
        draws = jax.lax.scan(lambda s, key: (s := step(key, s)[0], s.position), state, keys[1:])[1]
        return draws.mean(axis=0).tolist()

    return work


def gravity(folder, family):
    values, nodes = read_sparse(folder)

    def work():
        i, j = np.triu_indices(len(nodes), 1)
        x, y, group = (nodes[name].to_numpy() for name in ("x", "y", "group"))
        design = np.c_[np.ones(len(i)), group[i] == group[j], -np.hypot(x[i] - x[j], y[i] - y[j])]
        if family == "normal":
            return _least_squares(values[i, j], design)
        model = {"poisson": sm.Poisson, "negative_binomial": sm.NegativeBinomial}[family]
        coef = model(values[i, j], design).fit(disp=0, maxiter=200).params
        return [*coef[:2], *np.log(coef[2:])]

    return work


def _least_squares(values, design):
    """For a mean that is linear in the first two columns, and decays along the third."""

    def slopes(coef):
        decay = np.exp(coef[2] * design[:, 2:])
        return decay * design * np.c_[np.ones((len(decay), 2)), design[:, :2] @ coef[:2]]

    def misses(coef):
        return design[:, :2] @ coef[:2] * np.exp(coef[2] * design[:, 2]) - values

    found = least_squares(misses, np.ones(3), slopes, method="lm")
    return [*found.x[:2], np.log(found.x[2]), np.log(np.mean(found.fun**2)) / 2]


def spatial_draw(folder):
    nodes, rng = read_tables(folder)[1], np.random.default_rng(0)

    def work():
        count = 0
        for top in range(0, len(nodes), 64):
            i, j = np.ogrid[top : min(top + 64, len(nodes)), top : len(nodes)]
            p = _city_probabilities(nodes, i, j)
            count += len(np.argwhere((rng.random(p.shape) < p) & (i < j)))
        return count

    return work


def spatial_predict(folder):
    """With pandas to look the ids up, as jaxnet must."""
    nodes = read_tables(folder)[1].set_index("id")
    pairs = some_pairs(len(nodes), 100 * len(nodes))
    return lambda: _city_probabilities(nodes, *map(nodes.index.get_indexer, pairs.T)).mean()


def likely_ties(folder):
    ties, nodes = read_sparse(folder)

    def work():
        best = []
        for top in range(0, len(nodes), 64):
            i, j = np.ogrid[top : min(top + 64, len(nodes)), : len(nodes)]
            p = _city_probabilities(nodes, i, j) * (ties[top : top + 64].toarray() == 0) * (i != j)
            best.append(np.take_along_axis(p, np.argpartition(p, -10)[:, -10:], axis=1))
        return np.concatenate(best).mean()

    return work


def save(folder):
    """Only the network's tables."""
    tables = read_tables(folder)

    def work():
        for k, table in enumerate(tables):
            table.to_parquet(folder / f"{k}.parquet")
        edges, _ = (pd.read_parquet(folder / f"{k}.parquet") for k in range(2))
        return len(edges)

    return work


def ergm(folder, formula=SCHOOL, **options):
    graph = read_graph(folder)
    return lambda: list(ergmx.ergm(graph, formula, seed=0, **options).params)


def independent_ergm(folder):
    return ergm(folder, SCHOOL_TERMS)


def ergm_posterior(folder):
    graph = read_graph(folder)
    return lambda: list(ergmx.bergm(graph, SCHOOL, seed=0).params)


def statistics(folder):
    graph = read_graph(folder)
    return lambda: list(ergmx.summary_stats(graph, SCHOOL).values())


def _mixed(graph):
    """Eight and two autocorrelation times, like jaxnet's. One is about 25 proposals a node."""
    return {"burnin": 200 * graph.vcount(), "interval": 50 * graph.vcount(), "seed": 0}


def ergm_draw(folder):
    graph = read_graph(folder)
    given = graph, SCHOOL, school_coef(graph.vcount())
    return lambda: np.mean([g.ecount() for g in ergmx.simulate(*given, 10, **_mixed(graph))])


def ergm_gof(folder):
    graph = read_graph(folder)

    def work():
        ergmx.gof(graph, SCHOOL, school_coef(graph.vcount()), nsim=100, **_mixed(graph))

    return work


def latent_posterior(folder, **options):
    graph = read_graph(folder)
    return lambda: ergmx.ergmm(graph, "euclidean(d=2)", seed=0, **options).mkl["Z"].tolist()


def latent_mode(folder):
    """L-BFGS on dense matrices in JAX, from classical scaling of path lengths."""
    ties = read_sparse(folder)[0]
    n = ties.shape[0]

    @jax.jit
    @jax.value_and_grad
    def loss(theta, tied):
        x, y = theta[1:].reshape(n, 2).T
        logit = theta[0] - jnp.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 + 1e-9)
        each = (1 - jnp.eye(n)) * (tied * logit - jax.nn.softplus(logit))
        return 4 * (x @ x + y @ y) / n - each.sum() / 2

    def work():
        steps = shortest_path(ties, unweighted=True)
        squares = np.minimum(steps, steps[np.isfinite(steps)].max() + 1) ** 2
        squares -= squares.mean(axis=0)
        sizes, axes = np.linalg.eigh((squares.mean(axis=1, keepdims=True) - squares) / 2)
        start, tied = np.append(0, axes[:, -2:] * sizes[-2:] ** 0.5), jnp.asarray(ties.toarray())

        def objective(theta):
            return tuple(np.asarray(part, float) for part in loss(theta, tied))

        return minimize(objective, start, jac=True, method="L-BFGS-B").x[1:].reshape(n, 2).tolist()

    return work


def blocks(folder, count=0):
    return _own_python("JAXNET_GRAPH_TOOL", "graph_tool_peer.py", folder, str(count))


def mixed_membership(folder, count):
    """Variational EM over all dyads (Airoldi and others 2008), from the leading eigenvectors."""
    ties = read_sparse(folder)[0].toarray()

    def work():
        axes = np.linalg.eigh(ties)[1][:, -count:]
        seeds = [0]
        for _ in range(count - 1):
            seeds.append(np.argmin((axes @ axes[seeds].T).max(axis=1)))
        gamma = len(ties) * softmax(axes @ axes[seeds].T * len(ties), axis=1) + 0.1
        rates, others = ties.mean() * (0.5 + 2 * np.eye(count)), 1 - np.eye(len(ties)) - ties
        for _ in range(500):
            w, before = np.exp(digamma(gamma) - digamma(gamma.sum(axis=1, keepdims=True))), gamma
            tied, untied = ties / (w @ rates @ w.T), others / (w @ (1 - rates) @ w.T)
            gamma = 0.1 + w * (tied @ w @ rates + untied @ w @ (1 - rates))
            seen, unseen = rates * (w.T @ tied @ w), (1 - rates) * (w.T @ untied @ w)
            rates = seen / (seen + unseen)
            if abs(gamma - before).max() < 1e-4 * len(ties):
                break
        return gamma.argmax(axis=1).tolist()

    return work


def mixed_counts(folder, count):
    """EM for Poisson counts whose means are a product of factors, from random ones."""
    values = read_sparse(folder)[0].tocoo()
    (i, j), counts = values.coords, values.data

    def work():
        factors, last = np.random.default_rng(0).random((values.shape[0], count)), -np.inf
        for _ in range(2000):
            means = np.einsum("dk,dk->d", factors[i], factors[j])
            value = counts @ np.log(means) - (factors.sum(axis=0) ** 2).sum()
            if value - last < 1e-7 * abs(value):
                break
            roles = factors * (coo_array((counts / means, (i, j)), values.shape) @ factors)
            factors, last = roles / np.sqrt(roles.sum(axis=0)), value
        return factors.argmax(axis=1).tolist()

    return work
