"""A gravity model of the passengers flown between US airports.

An airport's mass is the number of passengers that it sends or receives in all. In the plain
gravity model, flows fall with distance alike for all airports. In fact small airports serve only
their neighbours, so the other models let the masses set the range too.

Run: python experiments/gravity.py EDGES NODES [--plot FILE]
"""

import argparse

import numpy as np

import jaxnet as jn

MASSES = "nodeocov('log_mass') + nodeicov('log_mass')"

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("edges", help="with source, target and weight")
parser.add_argument("nodes", help="with id, lat and lon")
parser.add_argument("--plot", help="a file for the curves of the best Poisson model")
args = parser.parse_args()

net = jn.read(args.edges, args.nodes, directed=True).dropna("lat", "lon")
flows = net.adjacency(weighted=True)
net = net.with_attributes(log_mass=np.log1p(flows.sum(axis=0) + flows.sum(axis=1)))
models = [
    jn.Spatial("power_law", jn.LatLon(), pb=MASSES, alpha=reach, family=family)
    for family in ("poisson", "negative_binomial")
    for reach in ("", "nodecov('log_mass')")
]
found = jn.search(models, net, seed=0)
# BIC prefers the negative binomial, for its variance. But that counts a flow of ten about as much
# as one of a million, and so only the Poisson fit follows the mean flows.
best = min((found.fits[k] for k in (1, 2)), key=lambda fit: fit.bic)
print(found, found.best, best, sep="\n\n")
if args.plot:
    best.plot().savefig(args.plot)
