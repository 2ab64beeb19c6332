"""The positions of millions of ids, as (m, columns) arrays in which -1 is an id not found."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxnet.network.parallel import in_threads, spans

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)

Integers = Callable[[pa.Array], np.ndarray]


def integer_positions(
    known: np.ndarray, columns: list[pa.ChunkedArray], as_integers: Integers = np.asarray
) -> np.ndarray:
    """Among `known`, which are distinct. `as_integers` gives a piece of a column as int64."""
    found = np.full((len(columns), len(columns[0])), -1, np.int32)
    if not len(known):
        return found.T
    find = _finder(known)

    def fill(span: slice) -> None:
        for row, column in zip(found, columns, strict=True):
            row[span] = find(np.concatenate([as_integers(part) for part in column[span].chunks]))

    in_threads(fill, spans(found.shape[1]))
    return found.T


def _finder(known: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A hash table waits for memory one id at a time. Looking a whole piece up in a table with one
    id to a slot is several times quicker, and leaves it only the few that lost their slot."""
    bits = min(len(known).bit_length() + 2, 28)
    if is_dense := int(known.max()) - int(known.min()) < 2**bits:
        bits = (int(known.max()) - int(known.min())).bit_length()

    def slots(ids: np.ndarray) -> np.ndarray:
        if is_dense:
            return ids & (2**bits - 1)
        return (ids.view(np.uint64) * _GOLDEN_RATIO >> np.uint64(64 - bits)).view(np.int64)

    table, rows = np.zeros(2**bits, np.int32), np.arange(len(known), dtype=np.int32)
    table[slots(known)] = rows
    displaced = rows[table[slots(known)] != rows]
    others = pd.Index(known[displaced])
    others.get_indexer(known[:1])  # Builds its table before the threads share it.
    displaced = np.append(displaced, np.int32(-1))

    def find(ids: np.ndarray) -> np.ndarray:
        found = table.take(slots(ids))
        missed = np.flatnonzero(known.take(found) != ids)
        found[missed] = displaced[others.get_indexer(ids[missed])]
        return found

    return find


def distinct_integers(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """In order. Sorting is several times quicker than the hashing that `np.unique` does."""

    def distinct(parts: list[np.ndarray]) -> np.ndarray:
        values = np.concatenate([np.zeros(0, np.int64), *parts])
        values.sort()
        return values[is_first(values)]

    def of_column(column: pa.ChunkedArray) -> np.ndarray:
        return distinct([part.to_numpy() for part in column.chunks])

    parts = [part.to_numpy() for column in columns for part in column.chunks if len(part)]
    least = min((int(part.min()) for part in parts), default=0)
    span = max((int(part.max()) for part in parts), default=-1) - least + 1
    if span > sum(map(len, parts)):
        return distinct(in_threads(of_column, columns))
    is_seen = np.zeros(span, bool)  # Ids that are close together need no sorting.
    in_threads(lambda part: is_seen.put(part - least, True), parts)
    return np.flatnonzero(is_seen) + least


def is_first(ordered: np.ndarray) -> np.ndarray:
    """Whether each value differs from the one before."""
    differs = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=differs[1:])
    return differs


def text_positions(known: pa.Array, columns: list[pa.ChunkedArray]) -> np.ndarray:
    found = np.empty((len(columns), len(columns[0])), np.int32)

    def fill(k: int) -> None:
        found[k] = pc.index_in(columns[k], known.cast(columns[k].type)).fill_null(-1).to_numpy()

    in_threads(fill, range(len(columns)))
    return found.T


def encoded_text(
    source: pa.ChunkedArray, target: pa.ChunkedArray
) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The distinct strings in order, and the positions among them. A null is an empty string."""
    found = np.empty((2, len(source)), np.int32)

    def encode(k: int) -> pa.Array:
        coded = pc.dictionary_encode((source, target)[k].fill_null(""))
        if not len(coded):
            return pa.array([], pa.large_string())
        np.concatenate([part.indices.to_numpy() for part in coded.chunks], out=found[k])
        return coded.chunk(0).dictionary.cast(pa.large_string())

    first, second = in_threads(encode, range(2))
    ordered, ranks = _ranked(pa.concat_arrays([first, second]))
    renumber(found[0], ranks[: len(first)])
    renumber(found[1], ranks[len(first) :])
    return ordered, found.T


def _ranked(strings: pa.Array) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The distinct strings in order, and each one's place. Two threads take a half each."""
    sample = sorted(strings[:: len(strings) // 100 + 1].to_pylist()) or [""]
    is_high = pc.greater(strings, sample[len(sample) // 2]).to_numpy(zero_copy_only=False)
    ranks = np.empty(len(strings), np.int32)

    def rank(half: np.ndarray) -> pa.Array:
        coded = pc.dictionary_encode(strings.filter(half))
        order = pc.sort_indices(coded.dictionary).to_numpy()
        places = np.empty(len(order), np.int32)
        places[order] = np.arange(len(order))
        ranks[half] = places[coded.indices.to_numpy()]
        return coded.dictionary.take(order)

    low, high = in_threads(rank, [~is_high, is_high])
    ranks[is_high] += len(low)
    return pa.chunked_array([low, high]), ranks


def renumber(positions: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`new[positions]`, in place."""
    new = new.astype(positions.dtype, copy=False)

    def replace(span: slice) -> None:
        positions[span] = new[positions[span]]

    in_threads(replace, spans(len(positions)))
    return positions
