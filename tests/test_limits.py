"""Input past a limit is refused before it takes memory, and the formula parser takes anything."""

import gzip
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxnet as jn
from jaxnet import limits
from jaxnet.io import sheets, splitting
from jaxnet.terms.parser import Call, parse
from tests.models import PLACE, people

BANNER = "%%MatrixMarket matrix"
WIDE = ",".join(["", *map("n{}".format, range(20_000))]) + "\nn0" + ",0" * 20_000 + "\n"


def assert_refused_early(work, message):
    with pytest.raises(jn.JaxnetError, match=message):
        work()  # Imports what it needs.
    tracemalloc.start()
    try:
        with pytest.raises(jn.JaxnetError):
            work()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.net", "*Vertices 9000000000\n*Edges\n", "nodes, and the limit is 100,000,000"),
        ("a.mtx", f"{BANNER} coordinate real general\n9 9 9000000000\n", "edges, and the limit"),
        ("a.mtx", f"{BANNER} array real general\n90000 90000\n", "64.8 GB.*coordinate format"),
        ("a.csv", WIDE, "15,000 nodes; past it, save an edge list"),
        ("a.csv", "x" * 2**24, "line 1 is over 16 MB"),
    ],
    ids=lambda value: value[:12],
)
def test_files_that_promise_too_much(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert_refused_early(lambda: jn.read(tmp_path / name), message)


def test_files_that_hold_too_much(tmp_path, monkeypatch):
    net = people([(0, k) for k in range(1, 2_000)], 2_000)
    for name in ("a.parquet", "a.xlsx", "a.graphml"):
        jn.write(net, tmp_path / name)
    with (tmp_path / "a.graphml").open("ab") as file:
        file.truncate(limits.MOST_DOCUMENT_BYTES + 1)  # A hole, which takes no room.
    assert_refused_early(lambda: jn.read(tmp_path / "a.graphml"), "more than 0.5 GB.*Parquet")

    # These two are within their limits until they are unpacked.
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"from,to\n" + b"1,2\n" * 100_000))
    monkeypatch.setattr(splitting, "MOST_TABLE_BYTES", 100_000)
    monkeypatch.setattr(sheets, "MOST_DOCUMENT_BYTES", (tmp_path / "a.xlsx").stat().st_size)
    for name in ("a.csv.gz", "a.xlsx"):
        with pytest.raises(jn.InputError, match="the limit for its format"):
            jn.read(tmp_path / name)
    monkeypatch.setattr(limits, "MOST_EDGES", 1_000)
    for name in ("a.csv.gz", "a.parquet"):
        with pytest.raises(jn.InputError, match="edges, and the limit is 1,000"):
            jn.read(tmp_path / name)


def test_networks_that_are_too_large():
    assert_refused_early(lambda: jn.Network.from_edges([], 10**10), "the limit is 100,000,000")
    complete = np.broadcast_to(True, (15_000, 15_000))
    assert_refused_early(lambda: jn.Network.from_adjacency(complete), "225,000,000 edges")
    net = people([(0, 1)], 50_000).with_dyad_covariates(kin=scipy.sparse.eye_array(50_000))
    assert_refused_early(lambda: jn.statistics("edgecov('kin')", net), "20.0 GB as a dense matrix")


@pytest.mark.parametrize(
    "model",
    [
        lambda formula: jn.Spatial("exponential", PLACE, pb=formula),
        lambda formula: jn.LatentSpace(covariates=formula),
        jn.ERGM,
    ],
)
def test_too_many_statistics(model):
    columns = {f"g{k}": np.arange(1_000) % (900 + k) for k in range(10)}
    net = people([(0, 1)], 1_000).with_attributes(**columns)
    for formula in ("nodemix('g0')", " + ".join(map("nodefactor('{}')".format, columns))):
        assert_refused_early(lambda f=formula: jn.fit(model(f), net), "1,000.*levels=")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("edges + " * 10**5, "the limit is 20,000"),
        ("a(" * 9_000, "at most 20 levels"),
        ("a(" + "-" * 19_000, "at most 20 levels"),
        ("a" + "(" * 19_000, "at most 20 levels"),
        ("degree(1:1e300)", "at most 10,000 values"),
        ("a(" + "1:9999," * 2_000, "at most 10,000 values"),
        ("\u2018" * 19_000, "expected a term"),
        ("__import__('os').getcwd()", "'\\+' between terms"),
    ],
    ids=lambda value: value[:12],
)
def test_formulas_past_the_limits(formula, message):
    with pytest.raises(jn.ModelError, match=message):
        parse(formula)


def written(value):
    if isinstance(value, tuple):
        return f"c({', '.join(map(written, value))})"
    return str(value).upper() if isinstance(value, bool) else repr(value)


SCALARS = st.one_of(
    st.booleans(),
    st.integers(-(10**9), 10**9),
    st.floats(-1e9, 1e9),
    st.text("ab é+()=,$<"),
)
VALUES = SCALARS | st.lists(SCALARS, max_size=3).map(tuple)
WORDS = st.sampled_from(["edges", "gwesp", "a.b", "größe", "x_1"])
CALLS = st.tuples(WORDS, st.lists(VALUES, max_size=2), st.dictionaries(WORDS, VALUES, max_size=2))
PIECES = [
    *"()+,=:-~'\"\\\0 .\u2018\u201d",
    "",
    "c(",
    "I(",
    "log(",
    "1e999",
    "1:9",
    "T",
    "NULL",
    "²",
]


@settings(max_examples=200)
@given(st.lists(CALLS, min_size=1, max_size=3), st.data())
def test_a_formula_parses_to_what_was_written_and_a_damaged_one_parses_or_is_refused(calls, data):
    terms = []
    for name, args, kwargs in calls:
        parts = [*map(written, args), *(f"{k} = {written(v)}" for k, v in kwargs.items())]
        terms.append(Call(name, tuple(args), kwargs, f"{name}({', '.join(parts)})"))
    formula = " + ".join(term.text for term in terms)
    assert parse(formula) == terms
    edits = st.tuples(st.integers(0, len(formula)), st.integers(0, 3), st.sampled_from(PIECES))
    for at, size, piece in data.draw(st.lists(edits, min_size=1, max_size=6)):
        formula = formula[:at] + piece + formula[at + size :]
        try:
            found = parse(formula)
        except jn.ModelError:
            continue
        assert all(call.text in formula for call in found)
