"""Spatial models, beside one pass of a threaded Numba loop.

The large network is Brightkite if JAXNET_REFERENCE_DATA is set, and a simulated one otherwise.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import jaxnet as jn
from scripts.benchmarks.harness import data_folder, header, in_new_process, row, timed

MATCH, GAP = "nodematch('country')", "absdiff('x')"
THETA = {MATCH: [-4.7, 0.45, -1.4, -0.27], GAP: [-4.2, -0.05, -1.6, -0.2]}


def simulated(n, pb=MATCH, coef=None):
    """Simulated people in cities of very unequal size, each at an address of their own."""
    import pandas as pd

    rng = np.random.default_rng(n)
    cities = rng.uniform([-40, -120], [60, 140], (2000, 2))
    city = rng.zipf(1.2, n) % 2000
    lat, lon = (cities[city] + rng.normal(0, 0.3, (n, 2))).T
    nodes = {"id": range(n), "lat": lat, "lon": lon, "country": city % 100}
    nodes |= {"group": rng.integers(3, size=n), "x": rng.normal(size=n)}
    coef = coef or [-3.4 - np.log(n / 50_000), 0.45, -1.4, 0.0]
    model = jn.Spatial(coords=jn.LatLon(), pb=pb)
    return jn.simulate(model, jn.Network.from_edges([], pd.DataFrame(nodes)), coef, seed=0)[0]


def _read(files):
    net = jn.read(*files)
    return net.with_attributes(x=np.random.default_rng(0).normal(size=net.n_nodes))


def baseline_pass(files, term):
    """Numba needs an older NumPy than jaxnet, so NUMBA_PYTHON names an interpreter that has it."""
    net = _read(files)
    trait = net.nodes.country.factorize()[0] if term == MATCH else net.nodes.x
    columns = np.array([net.nodes.lat, net.nodes.lon, trait], float)
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.npz")
        np.savez(job, columns, net.edge_index, THETA[term], term == MATCH)
        script = Path(__file__).with_name("numba_baseline.py")
        return json.loads(subprocess.check_output([os.environ["NUMBA_PYTHON"], "-P", script, job]))


def bound_pass(began, files, term):
    import jax

    bound = jn.Spatial(coords=jn.LatLon(), pb=term).bind(_read(files))
    both = jax.jit(jax.value_and_grad(lambda coef: bound.log_likelihood(bound.from_coef(coef))))
    theta = np.array(THETA[term], np.float32)
    jax.block_until_ready(both(theta))
    first = time.time() - began
    warm, (value, gradient) = timed(lambda: jax.block_until_ready(both(theta)))
    return {"first": first, "warm": warm, "value": float(value), "gradient": gradient.tolist()}


def engine_pass(began, files, term):
    """The pass that `jn.fit` makes, which also collapses identical nodes where there are any."""
    from jaxnet.dyads.exact import ExactSum
    from jaxnet.dyads.listed import Lists
    from jaxnet.dyads.observed import Observed

    net = _read(files)
    setup, observed = jn.Spatial(coords=jn.LatLon(), pb=term).setup(net), Observed(net)
    total = ExactSum(setup.model, observed, Lists(setup.model, observed.n_pairs))
    total.dtype, theta = np.float32, setup.theta(np.array(THETA[term]))
    total.value_and_gradient(theta)
    first = time.time() - began
    warm, (value, gradient) = timed(lambda: total.value_and_gradient(theta))
    gradient = np.linalg.solve(setup.to_coef.T, gradient)
    return {"first": first, "warm": warm, "value": float(value), "gradient": gradient.tolist()}


def whole_fit(began, files, formulas, options):
    net, model = _read(files), jn.Spatial(coords=jn.LatLon(), **formulas)
    jn.fit(model, net, seed=0, **options)
    first = time.time() - began
    warm, fit = timed(lambda: jn.fit(model, net, seed=1, **options))
    result = {"coef": fit.coef.tolist(), "se": fit.se.tolist(), "loglik": fit.loglik}
    return result | {"first": first, "warm": warm, "method": fit.method, "error": _error(fit)}


def _error(fit):
    return float((fit.mc_error / fit.se).max())


def at_scale(began, n):
    pb, truth = f"nodematch('group') + {GAP}", [-2.17 - np.log(n / 50_000), 0.8, -0.5, -1.4, 0.3]
    simulating, net = timed(lambda: simulated(n, pb, truth))
    fitting, fit = timed(lambda: jn.fit(jn.Spatial(coords=jn.LatLon(), pb=pb), net, seed=0))
    miss = float((abs(fit.coef - truth) / fit.se).max())
    return {
        "edges": net.n_edges,
        "simulate": simulating,
        "fit": fitting,
        "error": _error(fit),
        "miss": miss,
    }


def pass_rate(began, n):
    import jax

    net = simulated(n)
    bound = jn.Spatial(coords=jn.LatLon(), pb=MATCH).bind(net)
    both = jax.jit(jax.value_and_grad(lambda p, b: b.log_likelihood(p)))
    arguments = jax.device_put((bound.from_coef(THETA[MATCH]), bound))
    times = [timed(lambda: jax.block_until_ready(both(*arguments)))[0] for _ in range(2)]
    return {"seconds": times[1], "rate": net.n_dyads / times[1]}


def _command_line(files, *flags):
    """The whole command's time with an empty compilation cache, and again with a warm one."""
    command = [sys.executable, "-m", "jaxnet", "fit", "spatial", files[0], "--nodes", files[1]]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"XDG_CACHE_HOME": cache}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        options = {"env": environment, "capture_output": True, "check": True}
        run = [*command, "--latlon", "lat,lon", *flags]
        return [f"{timed(lambda: subprocess.run(run, **options))[0]:.1f}" for _ in range(2)]


def _written(net, folder, name):
    files = [str(Path(folder) / f"{name}-{table}.csv") for table in ("edges", "nodes")]
    jn.write(net, *files)
    return files


def compare(device):
    # This process only writes files. It must leave the accelerator's memory to the others.
    import jax

    jax.config.update("jax_platforms", "cpu")
    with tempfile.TemporaryDirectory() as folder:
        small = _written(simulated(1_000, coef=[-0.5, 0.45, -1.4, 0.0]), folder, "small")
        if data := data_folder():
            name = "Brightkite"
            large = [str(data / "brightkite" / f"{table}.csv.gz") for table in ("edges", "nodes")]
        else:
            name, large = "50,000 simulated nodes", _written(simulated(50_000), folder, "large")
        _fits(name, large, small, _passes(name, large))
        if device == "gpu":
            _agreement(large)


def scale(device, sizes=(100_000, 300_000, 1_000_000)):
    """Sizes at which no baseline finishes."""
    columns = "nodes", "edges", "simulate, s", "fit, s", "MC error / SE", "largest miss / SE", "GB"
    header("Simulated networks, first calls", *columns)
    for n in sizes:
        r = in_new_process(at_scale, n)
        times = f"{r['simulate']:.1f}", f"{r['fit']:.1f}"
        row(
            f"{n:,}",
            f"{r['edges']:,}",
            *times,
            f"{r['error']:.3f}",
            f"{r['miss']:.1f}",
            f"{r['gb']:.2f}",
        )
    if device == "gpu":
        r = in_new_process(pass_rate, 1_000_000)
        print(f"\nOne exact pass, a million nodes: {r['seconds']:.1f} s, {r['rate']:.1e} dyads/s")


def ten_million(device):
    scale("cpu", [10_000_000])


def _passes(name, files):
    columns = "Numba, s", "first, s", "warm, s", "Numba / warm", "GB", "value differs by"
    header(f"One exact value and gradient, {name}", "covariate of pb", "through", *columns)
    baselines = {}
    for term in (MATCH, GAP):
        theirs = baseline_pass(files, term)
        baseline = baselines[term] = theirs["warm"]
        for label, job in (
            ("the engine of `jn.fit`", engine_pass),
            ("`bind` and `jax.grad`", bound_pass),
        ):
            r = in_new_process(job, files, term)
            tolerance = 1e-5 * abs(theirs["value"])
            np.testing.assert_allclose(r["gradient"], theirs["gradient"], atol=tolerance)
            times = f"{baseline:.1f}", f"{r['first']:.1f}", f"{r['warm']:.2f}"
            checks = f"{r['gb']:.2f}", f"{abs(r['value'] - theirs['value']):.2f}"
            row(f"`{term}`", label, *times, f"{baseline / r['warm']:.1f}", *checks)
    return baselines


def _fits(name, large, small, baselines):
    columns = "first, s", "warm, s", "Numba pass / first", "GB", "MC error / SE"
    header(f"Whole fits, {name}", "model", "method", *columns)
    for label, formulas, options in [
        ("no covariates", {}, {}),
        (f"pb: `{MATCH}`", {"pb": MATCH}, {}),
        (f"pb: `{GAP}`", {"pb": GAP}, {}),
        (f"pb, α, γ: `{MATCH}`", dict.fromkeys(["pb", "alpha", "gamma"], MATCH), {}),
        (f"pb: `{MATCH}`", {"pb": MATCH}, {"method": "sample"}),
        (f"pb: `{MATCH}`", {"pb": MATCH}, {"method": "exact"}),
    ]:
        r = in_new_process(whole_fit, large, formulas, options)
        ratio = baselines[formulas.get("pb", MATCH)] / r["first"]
        numbers = [f"{value:.1f}" for value in (r["first"], r["warm"], ratio)]
        row(
            label, options.get("method", "default"), *numbers, f"{r['gb']:.2f}", f"{r['error']:.4f}"
        )
    columns = (
        "Python first, s",
        "Python warm, s",
        "command, cold cache, s",
        "command, warm cache, s",
    )
    header(f"Each interface, pb: `{MATCH}`", "network", *columns)
    for label, files in (("1,000 simulated nodes", small), (name, large)):
        r = in_new_process(whole_fit, files, {"pb": MATCH}, {})
        row(label, f"{r['first']:.1f}", f"{r['warm']:.2f}", *_command_line(files, "--pb", MATCH))


def _agreement(files):
    cpu, gpu = (
        in_new_process(whole_fit, files, {"pb": MATCH}, {"method": "exact", "device": device})
        for device in ("cpu", "gpu")
    )
    gap = np.max(np.abs(np.subtract(cpu["coef"], gpu["coef"])) / cpu["se"])
    print(
        f"\nExact fits on the GPU and the CPU differ by {gap:.4f} SE and "
        f"{abs(cpu['loglik'] - gpu['loglik']):.2f} in log-likelihood. "
        f"Warm, they take {gpu['warm']:.1f} s and {cpu['warm']:.1f} s."
    )
    if gap > 0.02:
        raise SystemExit("The devices disagree.")
