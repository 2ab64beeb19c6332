"""Time every feature beside its peer, and write the manual's table."""

import os
import re
import shlex
import sys
import tempfile
import time
import traceback
from pathlib import Path
from subprocess import TimeoutExpired

lazy import pandas as pd

import jaxnet as jn
from scripts.benchmarks.harness import in_new_process, row, run, timed
lazy from scripts.benchmarks.features import FEATURES

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
COLUMNS = (
    *("Feature", "Size", "First, s", "Warm, s", "Command, s", "GB"),
    *("Peer", "Peer's first, s", "Peer's warm, s", "First ratio", "Warm ratio", "Accuracy"),
)
# A call that is quicker than this is warmed up again, and its best time kept.
_QUICK, _REPEATS = 0.5, 5
_LEAST_PATIENCE = 15


def write_input(drawn, folder):
    if isinstance(drawn, jn.Fit):
        drawn.save(folder / "fit.jaxnet")
        drawn = drawn.network
    if isinstance(drawn, jn.Network):
        drawn.edges.to_csv(folder / "edges.csv", index=False)
        drawn.nodes.to_csv(folder / "nodes.csv")
    else:
        drawn.answers.to_csv(folder / "answers.csv", index_label="id")
        drawn.known.rename("size").to_csv(folder / "known.csv", index_label="id")


def _read():
    if Path("fit.jaxnet").exists():
        return jn.load("fit.jaxnet")
    if Path("edges.csv").exists():
        return jn.read("edges.csv", "nodes.csv", directed=False)
    answers, known = (pd.read_csv(f"{name}.csv", index_col="id") for name in ("answers", "known"))
    return answers, known["size"]


def _first_and_warm(began, work, is_compiled):
    seconds, result = timed(work)
    first = time.time() - began
    if isinstance(result, dict):  # From a peer that times itself.
        return {"first": first} | result
    if is_compiled or seconds < 5:
        seconds = timed(work)[0]
    if seconds < _QUICK:
        seconds = min(timed(work)[0] for _ in range(_REPEATS))
    return {"first": first, "warm": seconds, "result": result}


def by_jaxnet(began, name, folder):
    feature = FEATURES[name]
    os.chdir(folder)
    data = None if name.startswith("Read") else _read()
    return _first_and_warm(began, lambda: feature.call(data), True)


def by_peer(began, name, folder):
    return _first_and_warm(began, FEATURES[name].peer(Path(folder)), False)


def _seconds(value):
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}" if value >= 1e-3 else f"{value:.4f}"


def _beside_peer(feature, folder, ours, patience):
    """The peer's cells, and its result."""
    if feature.peer is None:
        return ["none", "", "", "", ""], None
    limit = patience * max(_LEAST_PATIENCE, 3 * ours["first"])
    try:
        theirs = in_new_process(by_peer, feature.name, folder, limit=limit)
    except TimeoutExpired:
        ratios = (f"> {_seconds(limit / ours['first'])}", "")
        return [feature.peer_name, f"> {limit:.0f}", "", *ratios], None
    except RuntimeError as error:
        print(str(error)[-500:], file=sys.stderr)
        return [f"{feature.peer_name}: did not run", "", "", "", ""], None
    times = [theirs[call] for call in ("first", "warm")]
    ratios = [theirs[call] / ours[call] for call in ("first", "warm")]
    return [feature.peer_name, *map(_seconds, times + ratios)], theirs["result"]


def measure(feature, n, seed, patience):
    with tempfile.TemporaryDirectory() as folder:
        write_input(drawn := feature.draw(n, seed), Path(folder))
        # The first call fills this cache, and the command finds it warm.
        cache = {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"}
        cache["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        ours, command = in_new_process(by_jaxnet, feature.name, folder, env=cache), ""
        if feature.command:
            words = feature.command.replace("NET", "edges.csv --nodes nodes.csv --undirected")
            program = [sys.executable, "-m", "jaxnet", *shlex.split(words)]
            command = _seconds(run(program, cache, folder).seconds)
        peer, theirs = _beside_peer(feature, folder, ours, patience)
    own = _seconds(ours["first"]), _seconds(ours["warm"]), command, f"{ours['gb']:.1f}"
    return [feature.name, f"{n:,}", *own, *peer, feature.judge(drawn, ours["result"], theirs)]


def _record(cells):
    """Put a row into the manual's table, in the place of any earlier one."""
    text = PAGE.read_text("utf-8")
    table = re.search(r"^\| Feature \|.*\n.*\n((?:\|.*\n)*)", text, re.MULTILINE)
    lines = [line[2:-2].split(" | ") for line in table[1].splitlines()]
    rows = {tuple(own[:2]): own for own in [*lines, cells]}
    keys = [(name, f"{n:,}") for name, feature in FEATURES.items() for n in feature.sizes]
    body = "".join(f"| {' | '.join(rows[key])} |\n" for key in keys if key in rows)
    PAGE.write_text(text[: table.start(1)] + body + text[table.end(1) :], "utf-8")


def main(pattern="", seed=2027, patience=1.0):
    row(*COLUMNS)
    row(*["---"] * len(COLUMNS))
    failed = []
    for feature in FEATURES.values():
        for n in feature.sizes:
            if re.search(pattern, name := f"{feature.name} {n}"):
                try:
                    row(*(cells := measure(feature, n, seed, patience)))
                    _record(cells)
                except Exception:  # The other rows are still worth having.
                    traceback.print_exc()
                    failed.append(name)
    helped = min(run([sys.executable, "-m", "jaxnet", "--help"]).seconds for _ in range(3))
    print(f"\njaxnet --help: {helped:.2f} s")
    if failed:
        raise SystemExit(f"Failed: {'; '.join(failed)}")
