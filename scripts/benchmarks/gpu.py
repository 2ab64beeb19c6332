"""A GPU beside the CPU: the same answers, and how much sooner. Every network is simulated."""

import time

import jax
import numpy as np

import jaxnet as jn
from jaxnet.inference.diagnostics import effective_size
from jaxnet.models.ergm.chains.chains import Chains
from jaxnet.models.ergm.specification import Specification
from jaxnet.models.latent import search
from jaxnet.models.latent.chains import BLOCK, Sampler
from jaxnet.models.latent.problem import Problem
from jaxnet.models.latent.setup import Setup
from scripts.benchmarks import simulated
from scripts.benchmarks.harness import header, in_new_process, row, timed

_ON = {"cpu": {"JAX_PLATFORMS": "cpu"}, "gpu": {}}
# Each gives a model, a network and a method. Monte Carlo fits may differ by 4 of their errors more.
FITS = {
    "Spatial, exact": lambda: (simulated.city_model(), simulated.cities(20_000), "exact"),
    "Spatial, default": lambda: (simulated.city_model(), simulated.cities(100_000), None),
    "Spatial, Poisson": lambda: (
        simulated.city_model("poisson"),
        simulated.cities(10_000, family="poisson"),
        "exact",
    ),
    "ERGM": lambda: (jn.ERGM(simulated.SCHOOL), simulated.school(10_000), None),
    "Latent space, mcmc": lambda: (jn.LatentSpace(), simulated.plane(100), "mcmc"),
    "Latent space, vi": lambda: (jn.LatentSpace(), simulated.plane(20_000), "vi"),
    "Blocks": lambda: (jn.BlockModel(), simulated.planted(20_000), None),
    "Mixed membership": lambda: (jn.MixedMembership(4), simulated.planted(4000, count=4), None),
}
_MOST_GAP = 0.02  # In standard errors.
_MOST_LOGLIK_GAP = 0.01  # As a share, for fits that have no standard errors.


def fitted(began, name):
    imported = time.time() - began
    model, net, method = FITS[name]()
    (first, fit), (warm, _) = (
        timed(lambda: jn.fit(model, net, method=method, seed=0)) for _ in range(2)
    )
    estimates = {key: getattr(fit, key).tolist() for key in ("coef", "se", "mc_error")}
    times = {"first": imported + first, "warm": warm}
    return estimates | times | {"loglik": fit.loglik, "nodes": net.n_nodes}


def agreement(cpu, gpu):
    """How far two fits differ, and whether that is within their own errors."""
    coef, se, error = (np.array([cpu[key], gpu[key]]) for key in ("coef", "se", "mc_error"))
    if not np.isfinite(se).all():
        gap = abs(gpu["loglik"] / cpu["loglik"] - 1)
        return f"{gap:.2%} of the log-likelihood", gap < _MOST_LOGLIK_GAP
    gap = abs(coef[0] - coef[1])
    return f"{max(gap / se[0]):.2g} SE", all(gap < _MOST_GAP * se[0] + 4 * np.hypot(*error))


def spatial_rate(began, n):
    """Dyads a second in the exact value and gradient."""
    net = simulated.cities(n)
    bound = simulated.city_model().bind(net)
    arguments = jax.device_put((bound.from_coef(simulated.city_coef(n)), bound))
    both = jax.jit(jax.value_and_grad(lambda p, b: b.log_likelihood(p))).lower(*arguments).compile()
    return {"rate": net.n_dyads / timed(lambda: jax.block_until_ready(both(*arguments)))[0]}


def latent_rate(began, n, chains):
    """Sweeps a second, over all chains, from one layout and with the same tuned step."""
    net, rng = simulated.plane(n), np.random.default_rng(0)
    with jax.enable_x64():
        problem = Problem.of(Setup.of(jn.LatentSpace(), net), None, exact=True)
        start = search.first_guess(problem, 0, rng).mean
        positions = np.zeros_like(start.positions)
        positions[:n] = net.nodes[["x", "y"]] - net.nodes[["x", "y"]].mean()
        start = start._replace(coef=0 * start.coef, positions=positions)
        sampler = Sampler(problem, [start] * chains, rng)
        sampler.advance()
        return {"rate": chains * BLOCK / timed(sampler.advance)[0]}


def ergm_rate(began, n, draws):
    """Effective draws a second, of the statistic that mixes slowest."""
    net = simulated.school(n)
    spec = Specification.of(simulated.SCHOOL, [net])
    eta = spec.parameters.natural(np.array(simulated.school_coef(n)))
    chains = Chains(spec.moves(eta), net, np.random.SeedSequence(0))
    chains.draw(eta, 1, 60 * net.n_edges)
    seconds, found = timed(lambda: chains.draw(eta, draws, 4 * n))
    return {"rate": effective_size(found @ spec.parameters.linear).min() / seconds}


# The function, and its arguments on one core and on the GPU.
RATES = {
    "Spatial value and gradient, dyads": (spatial_rate, [30_000], [1_000_000]),
    "Latent space of 4,000 nodes, sweeps": (latent_rate, [4000, 1], [4000, 4]),
    "ERGM of 10,000 nodes, effective draws": (ergm_rate, [10_000, 500], [10_000, 200]),
}


def device_kind(began):
    return {"kind": jax.devices("gpu")[0].device_kind}


def main():
    kind, disagree = in_new_process(device_kind)["kind"], []
    header("Rates, a second", "work", "one CPU core", kind, "ratio")
    for name, (function, on_cpu, on_gpu) in RATES.items():
        cpu = in_new_process(function, *on_cpu, env=_ON["cpu"], one_core=True)["rate"]
        gpu = in_new_process(function, *on_gpu)["rate"]
        row(name, f"{cpu:.3g}", f"{gpu:.3g}", f"{gpu / cpu:.0f}")
    times = [f"{device}, {call}, s" for device in ("CPU", kind) for call in ("first", "warm")]
    header("Whole fits", "model", "nodes", *times, "the fits differ by")
    for name in FITS:
        cpu, gpu = (in_new_process(fitted, name, env=env) for env in _ON.values())
        gap, agrees = agreement(cpu, gpu)
        disagree += [name] * (not agrees)
        seconds = (f"{own[call]:.1f}" for own in (cpu, gpu) for call in ("first", "warm"))
        row(name, f"{cpu['nodes']:,}", *seconds, gap)
    if disagree:
        raise SystemExit(f"The devices disagree on: {', '.join(disagree)}")
