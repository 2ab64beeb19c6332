"""The sizes past which input is refused. docs/limits.md states them."""

from jaxnet.errors import InputError

MOST_NODES = 100_000_000
MOST_EDGES = 200_000_000
MOST_DENSE_NODES = 15_000

# A file's rows cannot be counted before it is read, but its bytes can.
MOST_TABLE_BYTES = 8_000_000_000
# networkx and openpyxl make Python objects of everything in a file.
MOST_DOCUMENT_BYTES = 500_000_000
MOST_SHEET_ROWS = 1_048_575

MOST_FORMULA_CHARACTERS = 20_000
MOST_NESTING = 20
MOST_RANGE_VALUES = 10_000
MOST_STATISTICS = 1_000
MOST_MODELS = 1_000


def require_size(where: str, nodes: int = 0, edges: int = 0) -> None:
    for count, most, what in ((nodes, MOST_NODES, "nodes"), (edges, MOST_EDGES, "edges")):
        if count > most:
            raise InputError(
                f"{where} has {count:,} {what}, and the limit is {most:,}. "
                "Take a part of the network, such as one region or one period."
            )


def require_bytes(where: str, size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"{where} holds more than {most / 1e9:g} GB, the limit for its format. Save just the "
            "two columns of ids as Parquet, with the attributes in a node table."
        )


def require_dense(where: str, nodes: int, instead: str) -> None:
    """Refuse an n × n matrix that is too large. `instead` says what would work."""
    if nodes > MOST_DENSE_NODES:
        raise InputError(
            f"{where} would take {8e-9 * nodes**2:,.1f} GB as a dense matrix. The limit is "
            f"{MOST_DENSE_NODES:,} nodes; past it, {instead}."
        )
