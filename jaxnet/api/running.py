"""Where a fit runs: its devices, the other processes, and its checkpoints."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxnet import __version__
from jaxnet.dyads import devices
from jaxnet.errors import InputError
from jaxnet.io import journal
from jaxnet.io.files import FilePath
from jaxnet.network.coordinates import DistanceMatrix
from jaxnet.network.grouped import Data, table_of
from jaxnet.results.model import Model, Options


@contextmanager
def running(
    models: Sequence[Model],
    networks: Sequence[Data],
    options: Options,
    is_seeded: bool,
    device: Any,
    checkpoint: FilePath | None,
) -> Iterator[Options]:
    """Gives `options` with the seed that all processes, and any earlier run, share."""
    chosen = _devices(device)
    local = next(each for each in chosen if each.process_index == jax.process_index())
    with jax.default_device(local), devices.sharing(chosen):
        number, count = devices.processes()
        if checkpoint is None and count == 1:
            yield options
            return
        job = _job(models, networks, options, is_seeded)
        _require_agreement(job, "models, networks or options. Give all of them the same")
        kept, seed = None, options.seed
        if checkpoint is not None:
            kept = journal.Journal.open(Path(checkpoint).expanduser() / job, writes=number == 0)
            _require_agreement(sorted(kept.saved), "checkpoints. Use a folder that they share")
            seed = seed if is_seeded else kept.seed(seed)
        with journal.keeping(kept):
            yield replace(options, seed=int(devices.from_all(np.array([seed]))[0]))
        if kept is not None:
            devices.from_all(np.zeros(1))  # Others may still be reading.
            kept.remove()


def _devices(device: Any) -> list[Any]:
    device = jax.config.jax_default_device if device is None else device  # type: ignore[attr-defined]
    if isinstance(device, jax.Device):
        return [device]
    try:
        return jax.devices(None if device is None else str(device))
    except RuntimeError:
        raise InputError(
            f"JAX has no {device!r} device here, only {jax.default_backend()!r}. "
            "For an NVIDIA GPU, install jaxnet with its cuda extra."
        ) from None


def _job(
    models: Sequence[Model], networks: Sequence[Data], options: Options, is_seeded: bool
) -> str:
    settings = replace(options, seed=options.seed * is_seeded, optimizer=bool(options.optimizer))
    parts: list[Any] = [__version__, repr(settings), [repr(model.to_spec()) for model in models]]
    given = {id(coords): coords for model in models if (coords := getattr(model, "coords", None))}
    placed = [
        own.attached(networks[0]) for own in given.values() if isinstance(own, DistanceMatrix)
    ]
    for net in map(table_of, [*networks, *placed]):
        as_text = {name: str for name, kind in net.nodes.dtypes.items() if kind == "object"}
        rows = pd.util.hash_pandas_object(net.nodes.astype(as_text), categorize=False).to_numpy()
        parts += [rows, list(net.nodes.columns), net.directed, net.edge_index, net.weights]
        parts += [net.missing, net.is_ego, net.is_second]
        for matrix in net.dyad_covariates.values():
            parts += (
                [matrix] if isinstance(matrix, np.ndarray) else [*matrix.nonzero(), matrix.data]
            )
    return journal.digest(parts)


def _require_agreement(value: Any, problem: str) -> None:
    digests = devices.from_all(np.frombuffer(journal.digest(value).encode(), np.uint8)[None])
    if (digests != digests[0]).any():
        raise InputError(
            f"The processes share one fit, but have different {problem}. For a separate fit in "
            "each, pass device=jax.local_devices()[0]."
        )
