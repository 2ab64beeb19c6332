"""Dyad-dependent bipartite ERGMs of the Southern Women (Davis, Gardner and Gardner 1941), as
jaxnet and ergmx fit them.

Run, with ergmx installed: python experiments/women_beside_ergmx.py [FORMULA ...]
"""

import sys

import ergmx
import networkx as nx
import numpy as np
import pandas as pd

import jaxnet as jn

FORMULAS = (
    "edges + b1star(2)",
    "edges + b2star(2)",
    "edges + gwb1degree(1, fixed=TRUE) + gwb2degree(1, fixed=TRUE)",
)

graph = nx.davis_southern_women_graph()
net = jn.Network.from_networkx(graph).bipartite("bipartite")
for formula in sys.argv[1:] or FORMULAS:
    ours = jn.fit(jn.ERGM(formula), net, seed=0)
    theirs = ergmx.ergm(graph, formula, bipartite=True, seed=0)
    table = pd.DataFrame({"coef": ours.coef, "se": ours.se})
    table["ergmx"], table["ergmx se"] = np.asarray(theirs.params), np.sqrt(np.diag(theirs.cov))
    table["gap in se"] = (table.coef - table.ergmx) / table.se
    logliks = f"Log-likelihood {ours.loglik:.2f}, and by ergmx {theirs.loglik:.2f}\n"
    print(table.round(4), logliks, sep="\n", flush=True)
