"""Share pieces of work among several devices, on one machine or on many.

Every process runs the same program and receives every result, so all of them take the same steps.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxnet.dyads import runtime

AXIS = "devices"
SPLIT, WHOLE = PartitionSpec(AXIS), PartitionSpec()

# Worker threads do not inherit it, which keeps them from starting a collective out of turn.
_mesh: ContextVar[Mesh | None] = ContextVar("mesh", default=None)


@contextmanager
def sharing(devices: Sequence[Any]) -> Iterator[None]:
    """Inside this block, work that can be split goes to all of `devices`."""
    token = _mesh.set(Mesh(np.array(devices), (AXIS,)) if len(devices) > 1 else None)
    try:
        yield
    finally:
        _mesh.reset(token)


def mesh() -> Mesh | None:
    """None if work stays on one device."""
    return _mesh.get()


def processes() -> tuple[int, int]:
    """This process's number among those that share the work, and how many they are."""
    shared = mesh()
    return (
        (jax.process_index(), jax.process_count()) if shared and shared.is_multi_process else (0, 1)
    )


def from_all(tree: Any) -> Any:
    """Each process's arrays, joined along their first axis."""
    if processes()[1] == 1:
        return tree
    with jax.enable_x64():
        return multihost_utils.process_allgather(tree, tiled=True)


def put(tree: Any, shared: Mesh, spec: PartitionSpec) -> Any:
    """Arrays that every process has in full, on the mesh."""

    def leaf(values: Any) -> jax.Array:
        values = np.asarray(values)
        sharding = NamedSharding(shared, spec)
        return jax.make_array_from_callback(values.shape, sharding, lambda part: values[part])

    return jax.tree.map(leaf, tree)


def fetch(tree: Any) -> Any:
    """Arrays on any devices, in full, as NumPy arrays."""

    def leaf(values: Any) -> np.ndarray:
        is_here = not isinstance(values, jax.Array) or values.is_fully_addressable
        return np.asarray(values) if is_here else multihost_utils.process_allgather(values, True)

    return jax.tree.map(leaf, tree)


def _whole(result: Any) -> Any:
    return result


def mapped(
    kernel: Any,
    fixed: tuple[Any, ...],
    pieces_of: Callable[[Any], Any],
    jobs: Sequence[Any],
    keep: Callable[[Any], Any] = _whole,
) -> Iterator[list[Any]]:
    """For each job in order, `keep(kernel(*fixed, piece))` for each of its pieces.

    Every job has as many pieces, of one shape. The results do not depend on the devices.
    """
    shared = mesh()
    if shared is not None and len(jobs) > 1:
        return _on_mesh(_sharded(kernel, keep, shared), fixed, pieces_of, jobs, shared)
    return runtime.in_parallel(
        lambda job: [fetch(keep(kernel(*fixed, piece))) for piece in pieces_of(job)], jobs
    )


@cache
def _sharded(kernel: Any, keep: Callable[[Any], Any], shared: Mesh) -> Any:
    def on_one(fixed: tuple[Any, ...], stacked: Any) -> Any:
        piece = jax.tree.map(lambda values: values[0], stacked)
        return jax.lax.all_gather(keep(kernel.__wrapped__(*fixed, piece)), AXIS)

    specs: Any = {"in_specs": (WHOLE, SPLIT), "out_specs": WHOLE}
    return runtime.compiled(jax.shard_map(on_one, mesh=shared, check_vma=False, **specs))


def _on_mesh(
    kernel: Any, fixed: Any, pieces_of: Callable[[Any], Any], jobs: Sequence[Any], shared: Mesh
) -> Iterator[list[Any]]:
    split, starts = NamedSharding(shared, SPLIT), range(0, len(jobs), shared.size)
    local = [k for k, device in enumerate(shared.devices) if device in shared.local_devices]
    # In the last round, idle devices repeat the last job.
    own = [jobs[min(start + k, len(jobs) - 1)] for start in starts for k in local]
    prepared = runtime.in_parallel(lambda job: list(pieces_of(job)), own)

    def stacked(*parts: Any) -> jax.Array:
        return jax.make_array_from_process_local_data(split, np.stack(parts))

    with jax.enable_x64():
        fixed = put(fixed, shared, WHOLE)
    for start in starts:
        with jax.enable_x64():
            results = [
                jax.tree.map(np.asarray, kernel(fixed, jax.tree.map(stacked, *pieces)))
                for pieces in zip(*islice(prepared, len(local)), strict=True)
            ]
        for k in range(min(shared.size, len(jobs) - start)):
            yield jax.tree.map(lambda values, k=k: values[k], results)
