"""Hide some known values of an attribute, and fill them in: by the field, and by a vote.

Run: python experiments/hidden_dorms.py EDGES NODES [attribute] [repeats]
"""

import sys

import numpy as np
import pandas as pd

import jaxnet as jn


def vote_accuracy(net, seen, hidden, truth):
    """The commonest level among known neighbours. The commonest overall breaks a draw."""
    marks = pd.get_dummies(seen, dtype=float)
    votes = net.adjacency() @ marks.to_numpy() + marks.mean().to_numpy()
    return (marks.columns[votes.argmax(axis=1)][hidden] == truth.iloc[hidden]).mean()


def accuracies(net, attribute, share, seed):
    truth, rng = net.nodes[attribute], np.random.default_rng(seed)
    known = np.flatnonzero(truth.notna())
    hidden = rng.choice(known, round(share * len(known)), replace=False)
    seen = truth.mask(np.isin(np.arange(net.n_nodes), hidden))
    found = {"vote": vote_accuracy(net, seen, hidden, truth)}
    for name, normalised in (("field", False), ("normalised field", True)):
        model = jn.Autologistic(attribute, normalised=normalised)
        try:
            fit = jn.fit(model, net.with_attributes(**{attribute: seen}), seed=seed, progress=False)
            found[name] = (fit.labels == truth).iloc[hidden].mean()
        except jn.ConvergenceError:
            found[name] = np.nan
    return found


if __name__ == "__main__":
    network = jn.read(*sys.argv[1:3], directed=False)
    column = sys.argv[3] if len(sys.argv) > 3 else "dorm"
    repeats = int(sys.argv[4]) if len(sys.argv) > 4 else 10
    print(f"Share of hidden values recovered, over {repeats} repeats")
    for part in (0.1, 0.3, 0.5):
        table = pd.DataFrame([accuracies(network, column, part, k) for k in range(repeats)])
        means = ", ".join(f"{name} {value:.3f}" for name, value in table.mean().items())
        print(f"{part:.0%} hidden: {means}; {table.isna().sum().sum()} fit(s) failed", flush=True)
