"""Why Caltech's friendships have no estimate under gwesp(0.5), and the nearest model that has one.

    python experiments/caltech_degeneracy.py FOLDER [DECAY]

FOLDER holds edges.csv and nodes.csv of the Facebook100 network Caltech36.

With a decay, the model is fitted and checked against fresh chains.

Without one, this steers each chain's coefficients by feedback, so that its statistics stay at
the observed ones. Only coefficients at which that settles could be the estimate.
It then fixes them, and follows chains from three starts.
"""

import sys
import time
from pathlib import Path

import numpy as np

import jaxnet as jn
from jaxnet.models.ergm.chains.chains import Chains
from jaxnet.models.ergm.specification import Specification

FORMULA = "edges + nodematch('dorm') + nodematch('year') + gwesp({}, fixed=TRUE)"
STEP = 2**14


def describe(chains):
    """Each chain's ties and isolated nodes."""
    n = chains.net.n_nodes
    return "   ".join(
        f"{len(ties):6,} ties {n - len(np.unique(ties)):3} isolated" for ties in chains.ties()[:2]
    )


def steer(chains, coef, rounds):
    """Proportional and integral control, scaled by how the statistics move in one step."""
    centre, gains = np.tile(coef, (chains.n_chains, 1)), chains.position.gains
    spread, recent = np.diag([4e3, 2e3, 2e3, 1e4]), []
    for k in range(rounds):
        push = np.linalg.solve(spread, gains.T).T
        moved = chains.draw(centre - 0.2 * push, 1, STEP)[:, 0] - gains
        spread += 0.02 * (moved.T @ moved / len(moved) - spread)
        gains, centre = gains + moved, centre - 0.01 * push
        recent.append(centre)
        if (k + 1) % (rounds // 8) == 0:
            print(
                f"{(k + 1) * STEP / 1e6:4.0f}M", describe(chains), *centre[:2].round(2), flush=True
            )
    return np.mean(recent[-rounds // 8 :], axis=0)


def follow(title, chains, coef):
    print(f"\nFixed coefficients, from {title}")
    for k in range(1, 5):
        chains.draw(coef, 1, 2**24)
        print(f"{k * 2**24 / 1e6:4.0f}M", describe(chains), flush=True)


def degenerate(net):
    spec, start = Specification.of(FORMULA.format(0.5), [net]), np.array([-14, 1.3, 0.8, 6.2])

    def chains_from(network):
        return Chains(spec.moves(start), network, np.random.SeedSequence(0), "serial")

    print(f"Observed: {net.n_edges:,} ties, none isolated\n\nSteered, by proposals a chain")
    steered = chains_from(net)
    coef = steer(steered, start, 8_000)
    follow("the steered networks", steered, coef)
    follow("the observed network", chains_from(net), coef)
    follow("an empty network", chains_from(net.with_ties([])), coef)


def fit_at(net, decay):
    formula, began = FORMULA.format(decay), time.perf_counter()
    fit = jn.fit(jn.ERGM(formula), net, seed=0)
    print(fit, f"Fitted in {time.perf_counter() - began:.0f} s", sep="\n", flush=True)
    fresh = np.array([jn.statistics(formula, own) for own in fit.simulate(300, seed=1)])
    gaps = (fresh.mean(axis=0) - jn.statistics(formula, net)) / fresh.std(axis=0)
    print(
        "Mean of 300 networks from fresh chains, less the observed, in sd:", gaps.round(2), sep="\n"
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    caltech = jn.read(folder / "edges.csv", nodes=folder / "nodes.csv", directed=False)
    caltech = caltech.with_attributes(**caltech.nodes[["dorm", "year"]].fillna(0))
    if sys.argv[2:]:
        fit_at(caltech, float(sys.argv[2]))
    else:
        degenerate(caltech)
