"""Normal values, by least squares."""

import numpy as np
lazy from scipy.sparse.linalg import LinearOperator, cg

from jaxnet.models.blocks.rates import Estimate, Rates
from jaxnet.models.blocks.valued.cells import Packing, Table, Totals

_LEAST_SIGMA = 1e-9  # As a share of the largest value.
_MOST_STEPS = 1000
_EXACT = "The model fits every value exactly, so sigma is 0 and the likelihood has no peak."


def normal_estimate(table: Table) -> Estimate:
    """Sigma allows for the nodes' fitted effects, and the errors for the blocks' too."""
    rates, converged = least_squares(table)
    error, n = table.squared_error(rates), table.n_dyads
    least = n * (_LEAST_SIGMA * (np.abs(table.values).max(initial=0) or 1)) ** 2
    error, left = max(error, least), max(n - table.node_parameters, 1)
    variance = error / left
    information = table.information(table.sizes, np.ones_like(table.sizes.nodes))
    return Estimate(
        rates._replace(spread=np.log(variance) / 2),
        -(n * np.log(2 * np.pi * variance) + left) / 2,
        information * table.freedom / error,
        table.node_parameters,
        converged,
        1 / (2 * left),
        (_EXACT,) if error == least else (),
    )


def least_squares(table: Table) -> tuple[Rates, bool]:
    """In each block, the effects have a mean of 0."""
    labels, start = table.labels, Totals(table.counts.density, 0.0 * table.seen.nodes)
    if not table.sides:
        return Rates(labels, start.cells, table.both_sides(start.nodes), "normal"), True
    packing = Packing(table, Totals(*(part > 0 for part in table.sizes)))
    sizes, one = packing.flat(table.sizes), np.ones(len(labels))

    def expected(vector: np.ndarray) -> np.ndarray:
        levels, effects = packing.filled(vector, start)
        (a, b), every = table.both_sides(effects), np.ones_like(levels)
        parts = (levels, one, one), (every, a, one), (every, one, b)
        return sum(packing.flat(table.products(*part)) for part in parts)

    # Scaled so that each unknown's own curvature is 1.
    seen, root = packing.flat(table.seen), np.sqrt(sizes)
    operator = LinearOperator((len(seen),) * 2, lambda v: expected(v / root) / root, dtype=float)
    wanted, rounding = (seen - expected(packing.flat(start))) / root, np.linalg.norm(seen / root)
    steps, failed = cg(operator, wanted, rtol=1e-8, atol=1e-12 * rounding, maxiter=_MOST_STEPS)
    levels, effects = packing.filled(packing.flat(start) + steps / root, start)
    effects, known = table.both_sides(effects), table.both_sides(packing.nodes)
    totals, members = (np.array([np.bincount(labels, own) for own in v]) for v in (effects, known))
    centres = totals / np.maximum(members, 1)
    levels += (centres[0][:, None] + centres[1]) * (table.sizes.cells > 0)
    return Rates(labels, levels, (effects - centres[:, labels]) * known, "normal"), not failed
