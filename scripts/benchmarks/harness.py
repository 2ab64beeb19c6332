"""Run each measurement in a process of its own, so that it pays for import and compilation."""

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
lazy import logging
lazy from importlib import import_module

lazy import jaxnet as jn

_ROOT = Path(__file__).parents[2]


class Ended(NamedTuple):
    output: str
    seconds: float


def data_folder() -> Path | None:
    root = os.environ.get("JAXNET_REFERENCE_DATA")
    return Path(root) / "data" if root else None


def real_network(name: str, directed: bool = False) -> Any:
    if (data := data_folder()) is None:
        raise SystemExit("This suite needs JAXNET_REFERENCE_DATA.")
    files = (next((data / name).glob(f"{table}.csv*")) for table in ("edges", "nodes"))
    return jn.read(*files, directed=directed)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def run(
    command: Sequence[Any],
    env: Mapping[str, str] | None = None,
    folder: str | None = None,
    limit: float = 3600,
) -> Ended:
    """`env` adds to the environment. Past `limit` seconds, the command and its children end."""
    began, env = time.perf_counter(), {**os.environ, "PYTHONPATH": str(_ROOT), **(env or {})}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, env=env, cwd=folder, process_group=0
        )
        try:
            process.wait(limit)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()[-3000:]}")
        return Ended(output.read(), seconds)


def _peak_gb() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    # On Linux, getrusage would start from the parent's peak.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def in_new_process(
    function: Callable[..., dict[str, Any]],
    *args: Any,
    env: Mapping[str, str] | None = None,
    one_core: bool = False,
    limit: float = 3600,
) -> dict[str, Any]:
    """`function(began, *args)`, where `began` is the process's start by `time.time`.

    The result gains `gb`, the peak memory of the process.
    """
    job = json.dumps([one_core, function.__module__, function.__name__, time.time(), *args])
    ended = run([sys.executable, "-m", __name__, job], env, limit=limit)
    return json.loads(ended.output.splitlines()[-1])


def header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    logging.getLogger("jaxnet").setLevel(logging.ERROR)
    one_core, module, name, *arguments = json.loads(sys.argv[1])
    if one_core:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    result = getattr(import_module(module), name)(*arguments)
    print(json.dumps(result | {"gb": _peak_gb()}, default=float))
