"""What jaxnet tells the user while it works. Everything goes to standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

log = logging.getLogger("jaxnet")

Listener = Callable[[str, float | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: str, share: float | None = None) -> None:
    """Name the work under way, and the share of it that is done if that is known."""
    if listener := _listener.get():
        listener(stage, share)


@contextmanager
def showing(enabled: bool | None) -> Iterator[None]:
    """Show reports inside this block. None shows them on a terminal only."""
    on_terminal = sys.stderr.isatty()
    if not (on_terminal if enabled is None else enabled):
        yield
        return
    with _bar() if on_terminal else _lines() as listener:
        token = _listener.set(listener)
        try:
            yield
        finally:
            _listener.reset(token)


@contextmanager
def _bar() -> Iterator[Listener]:
    columns = TimeElapsedColumn(), BarColumn(20), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting")
        # A finished task would stop the clock.
        yield lambda stage, share: bar.update(task, description=stage, completed=99 * (share or 0))


@contextmanager
def _lines() -> Iterator[Listener]:
    began, last = time.perf_counter(), ""

    def listen(stage: str, share: float | None) -> None:
        nonlocal last
        if stage != last:
            print(f"[{time.perf_counter() - began:5.1f} s] {stage}", file=sys.stderr)
        last = stage

    yield listen
