import gzip
import itertools
import re
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import jaxnet as jn
from tests.data import ROOT, needs_data, real_network
from tests.models import MODELS, two_towns

EDGES = "source,target\na,b\nb,é\n"
RING = "".join(f"{k},{k + 1}\n" for k in range(60))
QUICK_GZIP = {"method": "gzip", "compresslevel": 1}
NODES = "id,lat,country\na,1.5,NA\nb,-2.25,US\né,3,US\nd,4,\n"


@pytest.fixture
def read(tmp_path):
    def read(edges, nodes=None, **options):
        paths = []
        for name, text in (("edges.csv", edges), ("nodes.csv", nodes)):
            paths.append(None if text is None else tmp_path / name)
            if text is not None:
                paths[-1].write_bytes(text if isinstance(text, bytes) else text.encode())
        return jn.read(*paths, **options)

    return read


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("\n", "\n\n,\n  \n"),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: "Friends, 2011\n\n" + text,
        lambda text: "# a comment\n" + text,
        lambda text: "# a long preface\n" * 80 + text,
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text + "# wave 2, spring\n" + text.splitlines()[0],
        lambda text: text + "\ufeff" + text.splitlines()[0].upper(),
        lambda text: re.sub("[^,\n]+", r'"\g<0>"', text),
        lambda text: text.replace("é", "e\u0301") if "source" in text else text,
        lambda text: text.replace("id,lat", "ID,Lat").replace("source,target", "From,To"),
    ],
)
def test_files_as_people_save_them(read, change):
    net = read(change(EDGES), change(NODES))
    assert net.edges.to_numpy().tolist() == [["a", "b"], ["b", "é"]]
    assert net.attribute("lat", "").to_dict() == {"a": 1.5, "b": -2.25, "é": 3, "d": 4}
    assert net.nodes.country.fillna("?").tolist() == ["NA", "US", "US", "?"]


def test_a_european_export_gives_the_same_fit(read):
    net, case = two_towns(), MODELS["ergm exact"]

    def exported(table):
        text = table.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
        rows = [row.replace(";", " ; ") for row in text.splitlines()]
        return "\r\n".join(["\ufeffAmitiés, été 2011", "", *rows[:5], ";", *rows[5:], ""])

    named = net.nodes.rename(index="Zoë {}".format).reset_index()
    messy = read(exported(net.edges.map("Zoë {}".format)), exported(named))
    pd.testing.assert_frame_equal(case.fit(messy).table(), case.fit(net).table())


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_damaged_table_is_read_or_refused(read, data):
    texts = [EDGES, NODES, ",a,b\na,0,1\nb,1,0\n", "1 2\n2 3\n"]
    pieces = st.sampled_from([*',;"\n\r\t #0\0', "", "NA", "id", "1.5", "\ufeff", "Total"])

    def damaged(text):
        for _ in range(data.draw(st.integers(0, 3))):
            at = data.draw(st.integers(0, len(text)))
            text = text[:at] + data.draw(pieces) + text[at + data.draw(st.integers(0, 9)) :]
        return text

    edges = damaged(data.draw(st.sampled_from(texts)))
    nodes = damaged(NODES) if data.draw(st.booleans()) else None
    layout = data.draw(st.sampled_from([None, None, "matrix", "adjacency_list"]))
    try:
        net = read(edges, nodes, layout=layout)
    except jn.InputError as error:
        message = str(error)
    else:
        assert net.nodes.index.is_unique
        assert all(str(name) in edges.replace('"', "") for name in net.edges.source) or layout
        return
    assert re.search(r"(edges|nodes)\.csv", message)


@pytest.mark.parametrize("ending", [".csv.gz", ".parquet"])
@pytest.mark.parametrize("name", [lambda k: k, lambda k: k**4 // 2 + k, "u{}".format])
def test_a_file_of_many_blocks_gives_the_ties_that_pandas_finds(tmp_path, ending, name):
    rng = np.random.default_rng(0)
    ids = pd.Index([name(k) for k in rng.permutation(20_000).tolist()], name="id")
    rows = pd.DataFrame({end: ids[rng.integers(19_000, size=200_000)] for end in ("from", "to")})
    if ending == ".parquet":
        rows.to_parquet(tmp_path / f"a{ending}", row_group_size=50_000)
    else:
        rows.to_csv(tmp_path / f"a{ending}", index=False, compression=QUICK_GZIP)
    expected = rows[rows["from"] != rows.to].drop_duplicates().sort_values(["from", "to"])
    for nodes, count in ((None, 19_000), (pd.DataFrame(index=ids), 20_000)):
        net = jn.read(tmp_path / f"a{ending}", nodes, directed=True)
        assert net.n_nodes == count
        assert np.array_equal(net.edges.sort_values(["source", "target"]), expected)


@pytest.mark.parametrize("ending", [".csv.gz", ".parquet"])
@pytest.mark.parametrize("name", [int, lambda k: f"u{k}" if k else "é"])
def test_no_python_object_is_made_for_a_row(tmp_path, ending, name):
    path, n, rng = tmp_path / f"a{ending}", 100_000, np.random.default_rng(0)
    ids = pd.Index(list(map(name, range(n))), name="id")
    rows = pd.DataFrame({"from": ids, "to": rng.permutation(ids), "type": "Directed"})
    rows["weight"] = rng.random(n).round(7)
    if ending == ".parquet":
        rows.to_parquet(path)
    else:
        rows.to_csv(path, index=False, compression=QUICK_GZIP)
    events, blocks = itertools.count(), []

    def watch(*_):
        """At calls and returns in any thread, count the blocks of Python's own allocator."""
        if next(events) % 16 == 0:
            blocks.append(sys.getallocatedblocks())

    for nodes in (None, pd.DataFrame(index=ids)):
        jn.read(path, nodes)  # Imports what it needs.
        blocks.clear()
        threading.setprofile_all_threads(watch)
        try:
            net = jn.read(path, nodes)
        finally:
            threading.setprofile_all_threads(None)
        assert net.n_edges == (rows["from"] != rows.to).sum()
        assert 16 * len(blocks) < n / 2
        assert max(blocks) - blocks[0] < n / 10


@pytest.mark.parametrize(
    ("edges", "remark"),
    [
        ("from,to\nann,bob\nbob,NA\ncy,NA\n", "read 'NA' as nodes"),
        ("from,to\n" + RING + "7,refused\n" + RING, "read 'refused' as nodes"),
        ("from,to\na,b\n# 1,b\n", "passed over '# 1' as comments"),
        ("0,1\nann,bob\nbob,cy\n", "the header that pandas writes"),
    ],
    ids=range(4),
)
def test_a_doubtful_row_is_named(read, caplog, edges, remark):
    read(edges)
    assert remark in caplog.text


def test_na_is_namibia_among_codes(read, caplog):
    for header in ("from,to", '"from","to"'):
        assert read(f"{header}\nNA,US\nUS,DE\n").nodes.index.tolist() == ["DE", "NA", "US"]
    assert read("DE,NA,US\nUS,DE\n", layout="adjacency_list", directed=True).n_nodes == 3
    assert "'NA'" not in caplog.text
    assert read(EDGES, "id,land\na,NA\nb,US\né,DE\nd,Kosovo\n").nodes.land["a"] == "NA"


def test_na_pads_an_adjacency_list_of_names(read):
    net = read('"ego","f1","f2"\n"ann","bob","cy"\n"bob","cy",NA\n', layout="adjacency_list")
    assert (net.nodes.index.tolist(), net.n_edges) == (["ann", "bob", "cy"], 3)


@pytest.mark.parametrize(("group", "mark"), [",.", ".,", "\u00a0,", "\u2019."])
def test_thousands_are_read_where_one_number_settles_them(read, group, mark):
    net = read(EDGES, f"id;x\na;25{group}000\nb;-1{group}250{mark}5\né;7\n")
    assert net.nodes.x.tolist() == [25_000, -1_250.5, 7]


def test_a_cell_may_have_several_lines(read):
    net = read(EDGES, 'id,address\na,"1 High St\nBath"\nb,"2 Low St\nWells, UK"\né,\n')
    assert net.nodes.address["b"] == "2 Low St\nWells, UK"


def test_what_is_assumed_is_said(read, caplog):
    net = read("user,friend\n1,2\n", "Wave 1\n\nid;x\n1;1,500\n2;2\n")
    assert net.nodes.x.tolist() == [1.5, 2]
    for remark in ("from column 'user' to 'friend'", "passed over 'Wave 1'", "',' as the decimal"):
        assert remark in caplog.text
    assert read("from,to\né,a\ne\u0301,b\n").n_nodes == 3
    assert "joined two Unicode spellings of 'é'" in caplog.text


def test_a_node_may_be_called_total(read):
    assert read("from,to\nShell,Total\nTotal,BP\n").n_edges == 2
    assert read("from,to\nBP,Total\n", "id\nBP\nTotal\n").n_edges == 1


def test_ids_are_kept_as_written(read):
    net = read("source,target\n007,07\n07,7\n")
    assert (sorted(net.nodes.index), net.n_edges) == (["007", "07", "7"], 2)
    assert read(f"from,to\n{2**63 - 1},1\n", f"id\n1\n{2**63 - 1}\n").nodes.index.dtype == int
    assert read(f"from,to\n{2**63},1\n").nodes.index.tolist() == ["1", str(2**63)]
    for low in (-3, 2**63 - 3):
        close = jn.Network.from_edges([(low + 2, low), (low, low + 1)])
        assert close.edges.to_numpy().tolist() == [[low, low + 1], [low, low + 2]]
    assert read("source,target\n7,-8\n").nodes.index.tolist() == [-8, 7]
    with pytest.raises(jn.InputError, match=r"edges.csv: '007', '07'"):
        read("source,target\n007,07\n07,7\n", "id\n7\n")


def test_repeats_and_loops_are_counted(read, caplog):
    rows = "source,target\na,b\nb,a\na,b\nb,c\nc,c\n"
    assert read(rows, directed=False).n_edges == 2
    assert "1 loop(s); merged 1 repeated row(s); merged 1 reversed row(s)" in caplog.text
    directed = read(rows, directed=True)
    assert (directed.n_edges, directed.adjacency().max()) == (3, 1)
    with pytest.raises(jn.InputError, match="--directed or --undirected"):
        read(rows)


def test_direction_is_inferred_aloud(read, caplog):
    assert not read("source,target\na,b\nb,a\n").directed
    assert "undirected, since every pair" in caplog.text


def test_a_file_without_a_header_keeps_its_first_tie(read):
    assert read("# from SNAP\n1\t2\n2  3\n").n_edges == 2
    assert read("#made in 2011\n1 2\n2 3\n").n_edges == 2
    assert read("v1,v2\nv2,v3\n", header=False).n_edges == 2
    assert read("a,b\nb,c\n").n_edges == read("#a #b\n#b c\n").n_edges == 2
    assert read("u,v,w\na,b,c\n", source="u", target="w").edges.to_numpy().tolist() == [["a", "c"]]


def test_na_is_missing_where_r_wrote_it(read):
    nodes = (
        '"","id","sex","age","country"\n"1","a","F",NA,"NA"\n"2","b",NA,3,"US"\n"3","é","M",4,NA\n'
    )
    table = read(EDGES, nodes).nodes
    assert table.isna().to_numpy().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert read(EDGES, "id,sex\na,F\nb,NA\né,M\n").nodes.sex.isna().sum() == 1
    assert read(EDGES, "id,dorm\na,N/A\nb,null\né,Ricketts\n").nodes.dorm.isna().sum() == 2


@pytest.mark.parametrize(
    "nodes", ['id,x\na,"1,234"\nb,12\né,5\n', "id;x;y\na;1.234;0,5\nb;12;1\né;5;1\n"]
)
def test_a_possible_thousands_separator_is_not_guessed(read, nodes):
    with pytest.raises(jn.InputError, match=r"node 'a' has '1.234'"):
        jn.statistics("nodecov('x')", read(EDGES, nodes))


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        ("", None, "edges.csv is empty"),
        ("u,v\na,b\n", None, "cannot tell which columns"),
        ("source,target\na,b,c\n", None, "the row 'a,b,c'"),
        ("source,target\na,\n", None, "Row 1 of .*edges.csv lacks an id"),
        ("source,target,weight\na,b,many\n", None, "weight 'many'"),
        (EDGES.encode("latin-1"), None, "not UTF-8"),
        (EDGES.encode("utf-16"), None, "not UTF-8"),
        ('source,target\na,"b\nb,c\n', None, "Close its quotation mark"),
        ('from,to,note\na,b,"x\nb,c,y\nc,d,"z\nd,e,w\n', None, "seems to hold the rows below"),
        (EDGES, 'id,name\na,A\nb,B\né,"E\nd,D\n', "nodes.csv.*seems to hold the rows below"),
        (EDGES + "From,To\nb,d\n", None, "'From', 'To' looks like a second header"),
        (EDGES + RING + "a,b\0\n", None, "has a NUL character"),
        ("from;to;weight\na;b;1,5\nb;c;ca. 2\n", None, "Row 2 .* the weight 'ca. 2'"),
        ("source,target\n1,2.0\n2,3.0\n", None, "the id '2' also appears"),
        ("source,target\n1,NA\n2,1\n", None, "missing value"),
        (EDGES + "Total,\n", None, "'Total' at its end looks like a total"),
        (EDGES + "Total,2\n", NODES, "'Total' at its end looks like a total"),
        ("year,from,to\n2011,1,2\nTOTAL (n=1),1,2\n", None, "looks like a total"),
        ("from,to\n1,2\n2,3\n3,4\nAll rows,9\n", None, "last row has 'All rows'"),
        (EDGES, NODES + "Total,6.25,\n", "nodes.csv: the last row, 'Total', has no ties"),
        (EDGES, NODES + "Source: a survey,,\n", "looks like a total or a note"),
        ("v1,v2\nv2,v3\n", None, "cannot tell whether 'v1', 'v2' is the header"),
        ("a,b\nfrom,to\nb,a\n", None, "'a', 'b' looks like a tie"),
        ("from,to\na,b;c\nb,c\n", None, "'b;c' is a list of other ids"),
        ("from,to\n1.23457E+17,2\n", None, "a spreadsheet has rounded"),
        ("from,to\nA,b\n", NODES, "Unknown id.*'A'.*The nodes have 'a'"),
        (EDGES, "name,state,x\na,ID,1\nb,OR,2\n", "needs a column called 'id'"),
        (EDGES, "id\na\nb\né\ne\u0301\n", "repeats the id 'é'"),
        (EDGES, "name\na\n", "nodes.csv needs a column called 'id'"),
        (EDGES, "id\na\na\n", "nodes.csv.*repeats the id 'a'"),
        (EDGES, "id,x,x\na,1,2\n", "two columns called 'x'"),
    ],
)
def test_bad_files_are_named(read, edges, nodes, message):
    with pytest.raises(jn.InputError, match=message):
        read(edges, nodes)


def test_missing_and_cut_off_files(tmp_path):
    with pytest.raises(jn.InputError, match="No such file"):
        jn.read(tmp_path / "absent.csv")
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(EDGES.encode() * 99)[:-12])
    with pytest.raises(jn.InputError, match=r"cut.csv.gz"):
        jn.read(tmp_path / "cut.csv.gz")


@pytest.mark.parametrize("name", ["net.csv", "net.tsv.gz"])
def test_writing_keeps_isolates_direction_and_labels(tmp_path, name):
    table = pd.DataFrame({"id": ["=1+1", "'=b", "c,d", "# e", "f"], "x": [-1.5, 2, 3, 4, 1 / 3]})
    edges = pd.DataFrame({"source": ["=1+1", "'=b"], "target": ["'=b", "c,d"], "weight": [2, 0.5]})
    net = jn.Network.from_edges(edges, table, directed=True)
    jn.write(net, tmp_path / name)
    back = jn.read(tmp_path / name)
    assert back.directed
    pd.testing.assert_frame_equal(back.nodes, net.nodes)
    pd.testing.assert_frame_equal(back.edges, net.edges)
    written = pd.read_csv(tmp_path / name, sep=None, engine="python")
    assert not written.source.str.startswith("=").any()


@needs_data
def test_real_files():
    net = real_network("brightkite", None)
    assert (net.n_nodes, net.n_edges, (net.nodes.country == "NA").sum()) == (50_502, 192_965, 2)
    snap = jn.read(ROOT / "data/raw/CA-GrQc.txt")
    assert (snap.n_nodes, snap.n_edges, snap.directed) == (5_242, 14_484, False)


def test_floats_of_any_kind_come_back_as_floats(tmp_path):
    net = jn.Network.from_edges([(1.0, 1.5), (2.0, 2.5)]).with_attributes(
        whole=[1.0, 2.0, np.nan, 4.0], arrow=pd.array([0.5, 1, 2, 3], dtype="double[pyarrow]")
    )
    jn.write(net, tmp_path / "ties.csv")
    back = jn.read(tmp_path / "ties.csv")
    np.testing.assert_array_equal(back.edge_index, net.edge_index)
    np.testing.assert_array_equal(back.nodes.to_numpy(), net.nodes.to_numpy(float))
