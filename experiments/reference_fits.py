"""Set spatial fits beside independent reference answers, and mc_error beside the spread over seeds.

Run: python experiments/reference_fits.py FOLDER [--method exact] [--seeds 10] [--cases 6 7]
FOLDER holds reference/spatial.json and data/NETWORK/{edges,nodes}.csv.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import jaxnet as jn


def check(folder, case, method, seeds):
    files = [
        next((folder / "data" / case["network"]).glob(f"{t}.csv*")) for t in ("edges", "nodes")
    ]
    net = jn.read(*files, directed=case["directed"])
    formulas = {part: case.get(part, "") for part in ("pb", "alpha", "gamma")}
    model = jn.Spatial(case["sif"], jn.LatLon(), **formulas)
    fits = [jn.fit(model, net, method=method, seed=seed) for seed in range(seeds)]
    coef, se, mc = (
        np.array([getattr(f, name) for f in fits]) for name in ("coef", "se", "mc_error")
    )
    line = (
        f"{case['network']} {case['sif']} ({len(case['coef'])} coefficients), largest gaps: "
        f"coef {np.abs((coef - case['coef']) / case['se']).max():.4f} SE, "
        f"SE {np.abs(se / case['se'] - 1).max():.2%}, "
        f"loglik {max(abs(f.loglik - case['loglik']) for f in fits):.2f}; "
        f"mc_error up to {(mc / se).max():.4f} SE"
    )
    if seeds > 1 and mc.all():
        ratios = coef.std(axis=0, ddof=1) / np.sqrt(np.mean(mc**2, axis=0))
        line += f"; spread / mc_error {ratios.min():.2f} to {ratios.max():.2f}"
    return line


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cases", type=int, nargs="*", help="positions in the file, from 0")
    args = parser.parse_args()
    cases = json.loads((args.folder / "reference" / "spatial.json").read_text())
    for k in args.cases or range(len(cases)):
        print(check(args.folder, cases[k], args.method, args.seeds), flush=True)
