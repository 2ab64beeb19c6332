"""How many blocks a network can have."""

from typing import Any

import numpy as np

from jaxnet.errors import ModelError

MOST_BLOCKS = 500
MOST_MEMBERSHIPS = 50_000_000


def most_blocks(n_nodes: int) -> int:
    return max(min(MOST_BLOCKS, MOST_MEMBERSHIPS // max(n_nodes, 1)), 1)


def checked_count(blocks: Any, least: int, most: int, others: str = "") -> int:
    is_whole = isinstance(blocks, int | np.integer) and not isinstance(blocks, bool)
    if not is_whole or not least <= blocks <= most:
        raise ModelError(
            f"blocks is a whole number from {least} to {most}{others}, not {blocks!r:.80}."
        )
    return int(blocks)


def require_room(n_nodes: int, count: int, most: int = MOST_MEMBERSHIPS) -> None:
    if n_nodes * count > most:
        raise ModelError(
            f"{n_nodes:,} nodes in {count} blocks have {n_nodes * count:,} memberships, and the "
            f"limit is {most:,}. Ask for at most {most // n_nodes} blocks, or fit a subgraph."
        )
