"""Run each measurement in a process of its own, so that it pays for import and compilation."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def data_folder() -> Path | None:
    root = os.environ.get("JAXNET_REFERENCE_DATA")
    return Path(root) / "data" if root else None


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def in_new_process(function: Callable[..., dict[str, Any]], *args: Any) -> dict[str, Any]:
    """`function(began, *args)`, where `began` is the process's start by `time.time`.

    The result gains `gb`, the peak memory of the process.
    """
    job = json.dumps([function.__module__, function.__name__, time.time(), *args])
    command = [sys.executable, "-m", __name__, job]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    import logging
    from importlib import import_module

    logging.getLogger("jaxnet").setLevel(logging.ERROR)
    module, name, *arguments = json.loads(sys.argv[1])
    result = getattr(import_module(module), name)(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    print(
        json.dumps(result | {"gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9})
    )
