"""A gravity model of the passengers flown between US airports.

An airport's mass is the number of passengers that it sends or receives in all.

Run: python experiments/gravity.py EDGES NODES [--plot FILE]
"""

import argparse

import numpy as np

import jaxnet as jn

MASSES = "nodeocov('log_mass') + nodeicov('log_mass')"

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("edges", help="with source, target and weight")
parser.add_argument("nodes", help="with id, lat and lon")
parser.add_argument("--plot", help="a file for the best model's curves")
args = parser.parse_args()

net = jn.read(args.edges, args.nodes, directed=True).dropna("lat", "lon")
flows = net.adjacency(weighted=True)
net = net.with_attributes(log_mass=np.log1p(flows.sum(axis=0) + flows.sum(axis=1)))
models = [
    jn.Spatial(sif, jn.LatLon(), pb=MASSES, family=family)
    for family in ("poisson", "negative_binomial")
    for sif in ("power_law", "exponential")
]
found = jn.search(models, net, seed=0)
print(found, found.best, sep="\n\n")
if args.plot:
    found.best.plot().savefig(args.plot)
