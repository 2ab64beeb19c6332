"""Checkpoints: the results of a fit's costly steps, so that a second run can skip them.

A fit is a pure function of its seed. Run again, it reaches each step with the same inputs, and a
step is filed under a digest of those inputs. A stale result is therefore never found.
"""

import hashlib
import re
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy import jax

from jaxnet.errors import InputError
from jaxnet.io.files import reason, replacing

# A step is saved if computing it takes several times as long as writing it would.
_SECONDS_A_FILE = 0.02
_BYTES_A_SECOND = 5e7
_OURS = re.compile(r"(\.\w+\.)?([0-9a-f]{32}\.npz|seed)")


def digest(*parts: Any) -> str:
    """Of pytrees of arrays, numbers and text."""
    total = hashlib.blake2b(digest_size=16)
    for leaf in jax.tree.leaves(parts, is_leaf=lambda part: part is None):
        if hasattr(leaf, "dtype"):
            total.update(f"{leaf.dtype}{leaf.shape}".encode())
            total.update(np.ascontiguousarray(leaf).data)
        else:
            total.update(f"{leaf!r},".encode())
    return total.hexdigest()


@dataclass(frozen=True)
class Journal:
    """Only the steps that were `saved` at the start are read, so that processes agree on them."""

    folder: Path
    saved: frozenset[str]
    writes: bool

    @classmethod
    def open(cls, folder: Path, writes: bool) -> Journal:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {reason(error)}.") from None
        return cls(folder, frozenset(path.stem for path in folder.glob("[0-9a-f]*.npz")), writes)

    def seed(self, fresh: int) -> int:
        """The seed that the first run drew."""
        path = self.folder / "seed"
        with suppress(OSError, ValueError):
            return int(path.read_text())
        if self.writes:
            with replacing(path) as draft:
                draft.write_text(str(fresh))
        return fresh

    def remove(self) -> None:
        if self.writes:
            for path in self.folder.iterdir():
                if _OURS.fullmatch(path.name):
                    path.unlink()
            with suppress(OSError):
                self.folder.rmdir()


_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def keeping(journal: Journal | None) -> Iterator[None]:
    token = _journal.set(journal)
    try:
        yield
    finally:
        _journal.reset(token)


def is_kept() -> bool:
    return _journal.get() is not None


def remembered[Result](inputs: Any, compute: Callable[[], Result], like: Any) -> Result:
    """`compute()`, a pytree of NumPy arrays with the structure of `like`.

    With the fit's model and data, `inputs` must determine it.
    """
    if (journal := _journal.get()) is None:
        return compute()
    path = journal.folder / f"{digest(inputs)}.npz"
    if path.stem in journal.saved:
        try:
            with np.load(path, allow_pickle=False) as saved:
                return jax.tree.unflatten(jax.tree.structure(like), list(saved.values()))
        except OSError, ValueError, EOFError, zipfile.BadZipFile:
            raise InputError(f"The checkpoint {path} is damaged. Delete that file.") from None
    began, result = time.perf_counter(), compute()
    leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(result)]
    cost = _SECONDS_A_FILE + sum(leaf.nbytes for leaf in leaves) / _BYTES_A_SECOND
    if journal.writes and time.perf_counter() - began > cost:
        with replacing(path) as draft:
            np.savez(draft, *leaves)
    return result
