"""Models of three families beside Adamic-Adar, with a tenth of the dyads held out.

Run: python experiments/link_prediction.py EDGES NODES [rounds]
The node table needs the columns `dorm` and `year`, as Facebook100's have.
"""

import sys

import numpy as np

import jaxnet as jn

SHARED = "nodematch('dorm') + nodematch('year')"
MODELS = {
    "Adamic-Adar": "adamic_adar",
    "ERGM": jn.ERGM(f"edges + {SHARED}"),
    "blocks": jn.BlockModel(),
    "latent": jn.LatentSpace(8, SHARED, effects="sociality"),
}


def ranking(net, rounds):
    # A blank becomes a value that nobody else has.
    own = -1.0 - np.arange(net.n_nodes)
    filled = {name: net.nodes[name].mask(net.nodes[name].isna(), own) for name in ("dorm", "year")}
    results = jn.cross_validate(MODELS, net.with_attributes(**filled), 10, rounds, seed=0)
    return jn.compare(results).drop(columns="model")


if __name__ == "__main__":
    rounds = int(sys.argv[3]) if len(sys.argv) > 3 else 1
    print(ranking(jn.read(*sys.argv[1:3], directed=False), rounds).round(4).to_string())
