"""Run fixed-size pieces of work on the current device, from every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxnet.network.padding import padded


@dataclass(frozen=True)
class Sizes:
    """How much one call takes on, and how many pairs of nodes a device visits in a moment."""

    rows: int
    tile: int
    derivative_tile: int
    quick_pairs: float


_CPU = Sizes(rows=2**15, tile=512, derivative_tile=256, quick_pairs=2.5e7)
_ACCELERATOR = Sizes(rows=2**18, tile=8192, derivative_tile=2048, quick_pairs=5e9)


def on_cpu() -> bool:
    device = jax.config.jax_default_device or jax.default_backend()  # type: ignore[attr-defined]
    return getattr(device, "platform", device) == "cpu"


def sizes() -> Sizes:
    return _CPU if on_cpu() else _ACCELERATOR


def compiled(
    function: Callable[..., Any], *static: str, small_steps: bool = False, long_loops: bool = False
) -> Any:
    """`jax.jit` for a function that is only ever called from outside any JAX transformation.

    With `small_steps`, no operation is split among threads: handing it over would cost more.
    With `long_loops`, XLA's own code replaces YNNPACK's, whose memory grows until a call returns.
    """
    # XLA stops at 256-bit vectors unless asked; processors without wider ones ignore the request.
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    if small_steps:
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    if long_loops:
        options["xla_cpu_experimental_ynn_fusion_type"] = ""
    return jax.jit(function, static_argnames=static, compiler_options=options)


def cast(tree: Any, dtype: Any) -> Any:
    """A pytree as JAX arrays, with its floats in `dtype`."""

    def leaf(values: Any) -> jax.Array:
        is_float = np.issubdtype(getattr(values, "dtype", type(values)), np.floating)
        if isinstance(values, np.ndarray):
            return jax.device_put(values.astype(dtype, copy=False) if is_float else values)
        return jax.numpy.asarray(values, dtype if is_float else None)

    return jax.tree.map(leaf, tree)


def in_parallel[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Result]:
    """`work` for each job, in order, with float64 enabled and few results held at once."""
    device = jax.config.jax_default_device  # type: ignore[attr-defined]

    def run(job: Job) -> Result:
        # Both settings are per thread.
        with jax.enable_x64(), jax.default_device(device):
            return work(job)

    jobs = list(jobs)
    if len(jobs) < 2:
        yield from map(run, jobs)
        return
    workers = min(os.process_cpu_count() or 1, 32 if on_cpu() else 8)
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(run, job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_rows(kernel: Callable[..., Any], fixed: tuple[Any, ...], rows: Any, size: int) -> Any:
    """`kernel(*fixed, rows)` over a pytree of equally long arrays, `size` rows at a time."""
    length = len(jax.tree.leaves(rows)[0])

    def piece(start: int) -> Any:
        block = jax.tree.map(lambda values: padded(values[start : start + size], size), rows)
        return jax.tree.map(np.asarray, kernel(*fixed, block))

    pieces = in_parallel(piece, range(0, max(length, 1), size))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:length], *pieces)
