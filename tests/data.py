"""Real networks and reference answers, where JAXNET_REFERENCE_DATA names a folder of them."""

import json
import os
from pathlib import Path

import pytest

import jaxnet as jn

ROOT = (
    Path(os.environ["JAXNET_REFERENCE_DATA"]) if os.environ.get("JAXNET_REFERENCE_DATA") else None
)
needs_data = pytest.mark.skipif(ROOT is None, reason="JAXNET_REFERENCE_DATA is not set")
SLOW = bool(os.environ.get("JAXNET_SLOW_TESTS"))
slow = pytest.mark.skipif(not SLOW, reason="JAXNET_SLOW_TESTS is not set")


def reference(name, default):
    return default if ROOT is None else json.loads((ROOT / "reference" / name).read_text())


def files(name):
    return [next((ROOT / "data" / name).glob(f"{table}.csv*")) for table in ("edges", "nodes")]


def real_network(name, directed):
    return jn.read(*files(name), directed=directed)
