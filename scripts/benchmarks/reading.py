"""Reading 10 million simulated edges, beside pyarrow reading the same file and joining its ids."""

import gzip
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from scripts.benchmarks.harness import header, in_new_process, row, timed
lazy from jaxnet import read

NODES, EDGES = 1_000_000, 10_000_000
CASES = ((".csv", False), (".csv", True), (".csv.gz", True), (".parquet", True))
RUNS = 2


def write_files(began: float, folder: str, kind: str) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    # Long ids are scattered over a wide range, as a website's are.
    ids = pa.array(rng.choice(10**12 if kind == "long" else NODES, NODES, replace=False))
    if kind == "text":
        ids = pc.binary_join_element_wise("user", ids.cast(pa.string()), "")
    edges = pa.table({end: ids.take(rng.integers(NODES, size=EDGES)) for end in ("from", "to")})
    pyarrow.parquet.write_table(pa.table({"id": ids}), f"{folder}/nodes.parquet")
    pyarrow.parquet.write_table(edges, f"{folder}/edges.parquet")
    options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(edges, f"{folder}/edges.csv", options)
    with gzip.open(f"{folder}/edges.csv.gz", "wb", compresslevel=1) as file:
        file.write(Path(folder, "edges.csv").read_bytes())
    return {}


def by_pyarrow(began: float, edges: str, nodes: str | None) -> dict[str, Any]:
    read = pyarrow.parquet.read_table if edges.endswith(".parquet") else pyarrow.csv.read_csv
    both = pa.chunked_array([chunk for column in read(edges).columns for chunk in column.chunks])
    join = pc.dictionary_encode
    if nodes:
        join = partial(pc.index_in, value_set=pyarrow.parquet.read_table(nodes)["id"])
    return {
        "read": min(timed(lambda: read(edges).num_rows)[0] for _ in range(RUNS)),
        "join": min(timed(lambda: len(join(both)))[0] for _ in range(RUNS)),
    }


def by_jaxnet(began: float, edges: str, nodes: str | None) -> dict[str, Any]:
    runs = [timed(lambda: read(edges, nodes, directed=False).n_edges) for _ in range(RUNS)]
    assert 0.999 * EDGES < runs[0][1] <= EDGES
    return {"first": runs[0][0], "best": min(seconds for seconds, _ in runs)}


def main() -> None:
    times = "pyarrow read, s", "pyarrow join, s", "jn.read first, s", "jn.read best, s"
    columns = "ids", "file", "node table", *times, "best / (2 × read + join)", "GB"
    header(f"Reading {EDGES:,} edges", *columns)
    for kind in ("short", "long", "text"):
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write_files, folder, kind)
            for ending, has_nodes in CASES:
                files = f"{folder}/edges{ending}", f"{folder}/nodes.parquet" if has_nodes else None
                theirs, ours = in_new_process(by_pyarrow, *files), in_new_process(by_jaxnet, *files)
                share = ours["best"] / (2 * theirs["read"] + theirs["join"])
                figures = theirs["read"], theirs["join"], ours["first"], ours["best"], share
                cells = (f"{figure:.2f}" for figure in (*figures, ours["gb"]))
                row(kind, ending, "yes" if has_nodes else "no", *cells)
