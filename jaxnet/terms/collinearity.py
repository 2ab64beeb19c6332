"""Find terms that repeat each other before anything is fitted."""

import numpy as np

from jaxnet.errors import ModelError
from jaxnet.network.network import Network
from jaxnet.terms.design import Covariates
from jaxnet.terms.kernels import Matrix, Mix

_TOLERANCE = 1e-11


def require_independent(covariates: Covariates, net: Network, prefix: str = "") -> None:
    """Raise an error that gives the relation if one statistic is a combination of the others.

    A level, or pair of levels, that no dyad has is let through: the fit marks it as unidentified.
    """
    rng = np.random.default_rng(0)
    some_dyads = rng.integers(net.n_nodes, size=(2, 4096))
    gram = _gram(covariates, net, some_dyads)
    if np.linalg.eigvalsh(gram)[0] > 1e-6:
        return
    gram += sum(_gram(covariates, net, dyads) for dyads in _telling_dyads(covariates, net, rng))
    is_level = np.repeat([w > 1 for w in covariates.design.widths], covariates.design.widths)
    columns = np.flatnonzero(~(is_level & (np.diag(gram) == 0)))
    # Gaussian elimination in the formula's order blames the later of two terms.
    residual = gram[np.ix_(columns, columns)]
    for k, column in enumerate(columns):
        if residual[k, k] <= _TOLERANCE * gram[column, column]:
            raise ModelError(_relation(covariates, gram, columns[:k], int(column), prefix))
        residual[k:, k:] -= np.outer(residual[k:, k], residual[k, k:] / residual[k, k])


def _gram(covariates: Covariates, net: Network, dyads: np.ndarray) -> np.ndarray:
    rows = covariates.rows(*dyads[:, (dyads[0] != dyads[1]) & net.crosses(dyads.T)])
    return (rows.T @ rows).toarray()


def _telling_dyads(
    covariates: Covariates, net: Network, rng: np.random.Generator
) -> list[np.ndarray]:
    """Dyads that show every level, match and pair of levels, however rare."""
    n = net.n_nodes
    if n <= 300:
        return [np.indices((n, n)).reshape(2, -1)]
    dyads = [np.stack([np.arange(n), rng.permutation(n)]) for _ in range(2)]
    dyads.append(net.edge_index[:: 1 + net.n_edges // 1_000_000].T)
    if net.is_second is not None:
        modes = np.flatnonzero(net.is_second), np.flatnonzero(~net.is_second)
        dyads.append(np.stack([np.resize(rng.permutation(mode), n) for mode in modes]))
    for kernel in covariates.design.kernels:
        if isinstance(kernel, Matrix):
            for extreme in (kernel.matrix.argmin(axis=1), kernel.matrix.argmax(axis=1)):
                dyads.append(np.stack([np.arange(n), extreme]))
        for values in kernel.node_values() or []:
            order = np.argsort(values[:n], kind="stable")
            dyads.append(np.stack([order[:-1], order[1:]]))
            if isinstance(kernel, Mix):
                firsts = np.unique(values[:n], return_index=True)[1]
                dyads.append(np.stack(np.meshgrid(firsts, firsts)).reshape(2, -1))
    return dyads + [pairs[::-1] for pairs in dyads if net.directed]


def _relation(
    covariates: Covariates, gram: np.ndarray, earlier: np.ndarray, column: int, prefix: str
) -> str:
    names = [prefix + name for name in covariates.names]
    scale, shift = covariates.scale, covariates.shift
    standard = np.linalg.solve(gram[np.ix_(earlier, earlier)], gram[earlier, column])
    standard[np.abs(standard) < 1e-7] = 0
    weights = standard * scale[column] / scale[earlier]
    constant = shift[column] - weights @ shift[earlier]
    parts = dict(zip((names[k] for k in earlier), weights, strict=True))
    one = next((n for n in parts if n.removeprefix(prefix) in ("intercept", "edges")), "1")
    parts[one] = parts.get(one, 0) + constant
    if abs(parts[one]) < 1e-7 * (scale[column] + abs(shift[column])):
        del parts[one]
    pieces = [
        ("− " if weight < 0 else "+ ") + f"{abs(weight):.6g} × {name}".removeprefix("1 × ")
        for name, weight in parts.items()
        if weight
    ]
    if not pieces:
        return f"{names[column]} is 0 for every dyad, so it cannot be estimated. Remove the term."
    shown = " ".join(pieces[:12]).removeprefix("+ ") + " ..." * (len(pieces) > 12)
    return (
        f"The terms are collinear: for every dyad, {names[column]} = {shown}. "
        "Remove one of them, or leave one level out as the baseline."
    )
