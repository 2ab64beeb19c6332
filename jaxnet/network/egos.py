"""Tell an ego sample of a population from the egos and their alters alone."""

import numpy as np

from jaxnet.errors import InputError


def require_population(edge_index: np.ndarray, is_ego: np.ndarray) -> None:
    """Where many people were named by one ego only, many more were named by none."""
    ends = is_ego[edge_index]
    if is_ego.all() or not ends.any(axis=1).all():
        return
    # A mutual tie names its alter once.
    pairs = np.unique(np.sort(edge_index[~ends.all(axis=1)], axis=1) @ np.array([len(is_ego), 1]))
    named = np.bincount(np.concatenate(np.divmod(pairs, len(is_ego))), minlength=len(is_ego))
    never, once, twice = np.bincount(named[~is_ego], minlength=3)[:3]
    unnamed = once * (once - 1) / (2 * (twice + 1))  # Chao's (1987) lower bound.
    if not never and unnamed > max(10, 0.02 * len(is_ego)):
        raise InputError(
            "Every node is an ego or is tied to one, which suggests that at least "
            f"{unnamed:,.0f} people whom no ego named are left out. Ties would then seem likelier "
            "than they are. Give a node table of the whole population, or the population sizes "
            "with jn.GroupedNetwork.from_network(net, by, groups, egos). If nobody is left out, "
            "pass whole_population=True (--whole-population)."
        )
