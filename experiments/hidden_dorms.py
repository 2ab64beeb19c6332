"""Hide each known value of an attribute once, and fill it in: by the field, and by a vote.

Run: python experiments/hidden_dorms.py EDGES NODES [attribute] [folds]
"""

import sys

import numpy as np
import pandas as pd

import jaxnet as jn


def vote(net, seen):
    """The commonest level among known neighbours. The commonest overall breaks a draw."""
    marks = pd.get_dummies(seen, dtype=float)
    votes = net.adjacency() @ marks.to_numpy() + marks.mean().to_numpy()
    return pd.Series(marks.columns[votes.argmax(axis=1)], seen.index)


def recovered(net, attribute, folds):
    truth = net.nodes[attribute]
    known = np.random.default_rng(0).permutation(truth.dropna().index)
    for hidden in np.array_split(known, folds):
        seen = truth.mask(truth.index.isin(hidden))
        guesses, rest = {"vote": vote(net, seen)}, net.with_attributes(**{attribute: seen})
        for name, normalised in (("field", False), ("normalised field", True)):
            model = jn.Autologistic(attribute, normalised=normalised)
            guesses[name] = jn.fit(model, rest, seed=0, progress=False).labels
        yield pd.DataFrame(guesses).eq(truth, axis=0).loc[hidden]


if __name__ == "__main__":
    column = sys.argv[3] if len(sys.argv) > 3 else "dorm"
    count = int(sys.argv[4]) if len(sys.argv) > 4 else 5
    hits = pd.concat(recovered(jn.read(*sys.argv[1:3], directed=False), column, count))
    print(f"Recovered, of {len(hits):,} known values in {count} folds")
    print(pd.DataFrame({"count": hits.sum(), "share": hits.mean().round(3)}))
