"""Long columns, a piece at a time.

NumPy and pyarrow use one core for a call but let go of the interpreter, and a piece's temporary
arrays stay in the cache.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

PIECE = 2**16


def spans(length: int) -> list[slice]:
    return [slice(start, start + PIECE) for start in range(0, length, PIECE)]


def in_threads[T](function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    if isinstance(items, list) and len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, items))
