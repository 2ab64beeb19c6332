"""Time jaxnet beside its peers. With no suite, time every feature and write the manual's table."""

import argparse
import os
import platform
from importlib import import_module, metadata

from scripts.benchmarks import table
lazy from scripts.benchmarks import gpu

SUITES = {
    "spatial": ("spatial", "passes"),
    "scale": ("spatial", "scale"),
    "ergm": ("ergm", "main"),
    "latent": ("latent", "compare"),
    "latent-fits": ("latent", "fits"),
    "latent-scale": ("latent", "scale"),
    "blocks": ("blocks", "main"),
    "reading": ("reading", "main"),
    "valued": ("valued", "main"),
}

parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
parser.add_argument("suites", nargs="*", help=f"real and very large networks: {', '.join(SUITES)}")
parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
parser.add_argument("--only", default="", metavar="PATTERN", help="some rows, such as 'ERGM.* 300'")
parser.add_argument("--seed", type=int, default=2027, help="of the simulated inputs")
parser.add_argument("--patience", type=float, default=1, help="give the peers so many times longer")
args = parser.parse_args()
if unknown := set(args.suites) - set(SUITES):
    parser.error(f"unknown suite: {', '.join(unknown)}")
if args.device == "gpu" and args.suites:
    parser.error("--device gpu has one suite of its own")
os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
print(f"{os.cpu_count()} cores, Python {platform.python_version()}, jax {metadata.version('jax')}")
if args.device == "gpu":
    gpu.main()
else:
    os.environ["JAX_PLATFORMS"] = "cpu"
    for suite in args.suites:
        module, function = SUITES[suite]
        getattr(import_module(f"scripts.benchmarks.{module}"), function)()
    if not args.suites:
        table.main(args.only, args.seed, args.patience)
