"""Time jaxnet beside its baselines, and print Markdown tables."""

import argparse
import os
import platform
from importlib import import_module, metadata

SUITES = {
    "spatial": ("spatial", "compare"),
    "scale": ("spatial", "scale"),
    "ergm": ("ergm", "main"),
    "latent": ("latent", "compare"),
    "latent-fits": ("latent", "fits"),
    "latent-scale": ("latent", "scale"),
    "blocks": ("blocks", "main"),
    "graphs": ("graphs", "main"),
    "reading": ("reading", "main"),
    "links": ("unobserved", "links"),
    "field": ("unobserved", "fields"),
    "surveys": ("unobserved", "surveys"),
    "valued": ("valued", "main"),
    "ten-million": ("spatial", "ten_million"),
}

parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
parser.add_argument(
    "suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all but the last)"
)
parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
args = parser.parse_args()
if unknown := set(args.suites) - set(SUITES):
    parser.error(f"unknown suite: {', '.join(unknown)}")
if args.device == "cpu":
    os.environ["JAX_PLATFORMS"] = "cpu"
print(f"{os.cpu_count()} cores, Python {platform.python_version()}, jax {metadata.version('jax')}")
for suite in args.suites or list(SUITES)[:-1]:
    module, function = SUITES[suite]
    getattr(import_module(f"scripts.benchmarks.{module}"), function)(args.device)
