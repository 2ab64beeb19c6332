"""Each format as other programs write it, and as jn.write does."""

import bz2
import gzip
import lzma
import re
import zipfile

import igraph
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import jaxnet as jn
from tests.data import ROOT, needs_data, reference

NAMES = ["Ann", "NA", "007", "Zoë Q", "e,f", "alone"]
ARCS = [("Ann", "NA"), ("NA", "Ann"), ("007", "NA"), ("Zoë Q", "e,f"), ("Ann", "e,f")]
WRITTEN = [".csv", ".tsv.gz", ".parquet", ".xlsx", ".graphml", ".gml.bz2", ".gexf", ".net", ".mtx"]


def graph(directed):
    made = nx.DiGraph() if directed else nx.Graph()
    made.add_nodes_from((name, {"age": 20.5 + k}) for k, name in enumerate(NAMES))
    made.add_weighted_edges_from((a, b, len(a + b) / 2) for a, b in ARCS)
    return made


def ties(net):
    """As a dict, of a Network or a networkx graph."""
    made = net.to_networkx() if isinstance(net, jn.Network) else net
    return {(a, b): weight for a, b, weight in made.to_directed().edges(data="weight")}


def through_igraph(made, path):
    converted = igraph.Graph.from_networkx(made, vertex_attr_hashable="name")
    converted.write(str(path), "pajek" if path.suffix == ".net" else None)


def as_matrix(method, **options):
    return lambda made, path: getattr(nx.to_pandas_adjacency(made), method)(path, **options)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.graphml", nx.write_graphml),
        ("a.graphml.gz", nx.write_graphml),
        ("a.gml", nx.write_gml),
        ("a.gml", through_igraph),
        ("a.gexf", nx.write_gexf),
        ("a.gexf", lambda made, path: nx.write_gexf(made, path, version="1.3")),
        ("a.net", nx.write_pajek),
        ("a.net", through_igraph),
        ("a.csv", as_matrix("to_csv")),
        ("a.csv", as_matrix("to_csv", sep=";", decimal=",")),
        ("a.csv", as_matrix("to_csv", index_label=False, quoting=2)),
        ("a.txt", as_matrix("to_csv", index_label=False, quoting=2, sep=" ")),
        ("a.tsv.gz", as_matrix("to_csv", sep="\t", index_label="ID")),
        ("a.xlsx", as_matrix("to_excel", startrow=2, startcol=1)),
        ("a.parquet", as_matrix("to_parquet")),
    ],
)
@pytest.mark.filterwarnings("ignore:Node attribute", "ignore:Edge attribute")
def test_graphs_and_matrices_from_other_programs(tmp_path, name, write, directed):
    write(graph(directed), tmp_path / name)
    net = jn.read(tmp_path / name)
    assert (net.directed, net.nodes.index.tolist()) == (directed, NAMES)
    assert ties(net) == ties(graph(directed))
    if name.startswith("a.g"):
        assert net.nodes.to_dict("index") == dict(graph(directed).nodes(data=True))


@pytest.mark.parametrize(
    ("ending", "method"),
    [
        *((f".csv{packed}", "to_csv") for packed in ("", ".gz", ".bz2", ".xz", ".zip")),
        (".xlsx", "to_excel"),
        (".parquet", "to_parquet"),
    ],
)
def test_edge_lists_with_node_tables(tmp_path, ending, method):
    made = graph(True)
    nodes = pd.DataFrame({"Id": NAMES, "age": range(6)})
    edges = nx.to_pandas_edgelist(made, "From", "To")
    for name, frame in (("edges", edges), ("nodes", nodes)):
        getattr(frame, method)(tmp_path / f"{name}{ending}", index=False)
    net = jn.read(tmp_path / f"edges{ending}", tmp_path / f"nodes{ending}", directed=True)
    assert ties(net) == ties(made)
    assert net.nodes.age.to_dict() == dict(zip(NAMES, range(6), strict=True))


def test_a_workbook_holds_both_tables_or_asks_for_a_sheet(tmp_path):
    path = tmp_path / "a.xlsx"
    sheets = {
        "Read me": pd.DataFrame({"About": ["Who asks whom"]}),
        "Nodes": pd.DataFrame({"id": [1, 2, 3], "x": [0.5, None, 2]}),
        "Advice": pd.DataFrame({"from": [1], "to": [2]}),
        "Friends": pd.DataFrame({"from": [1], "to": [3]}),
    }
    with pd.ExcelWriter(path) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(jn.InputError, match=r"'Advice', 'Friends'. Say which"):
        jn.read(path)
    net = jn.read(path, sheet="Friends")
    assert (net.edges.to_numpy().tolist(), net.nodes.x.sum()) == ([[1, 3]], 2.5)


def test_adjacency_lists(tmp_path):
    made = nx.gnm_random_graph(30, 25, seed=0, directed=True)
    nx.write_adjlist(made, tmp_path / "a.adjlist")
    rows = pd.DataFrame({"source": list(made), "target": [list(made[k]) for k in made]})
    rows.to_parquet(tmp_path / "a.parquet")
    wide = pd.DataFrame(list(map(pd.Series, rows.target)), dtype="Int64").rename_axis("ego")
    wide.add_prefix("friend").to_csv(tmp_path / "a.csv")
    wide.add_prefix("friend").to_excel(tmp_path / "a.xlsx")
    for name in ("a.adjlist", "a.parquet", "a.csv", "a.xlsx"):
        layout = "adjacency_list" if name in ("a.csv", "a.xlsx") else None
        net = jn.read(tmp_path / name, directed=True, layout=layout)
        assert (net.n_nodes, ties(net)) == (30, ties(made))
    with pytest.raises(jn.InputError, match="layout='adjacency_list'"):
        jn.read(tmp_path / "a.csv")


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
def test_matrices_without_labels_are_numbered_from_1(tmp_path, directed, form):
    matrix = nx.to_numpy_array(graph(directed))
    scipy.io.mmwrite(tmp_path / "a.mtx", form(matrix))
    scipy.io.savemat(tmp_path / "a.mat", {"A": form(matrix), "age": np.arange(6)})
    np.savetxt(tmp_path / "a.txt", matrix, "%4.1f")
    for name, layout in (("a.txt", "matrix"), ("a.mtx", None), ("a.mat", None)):
        net = jn.read(tmp_path / name, layout=layout)
        assert (net.directed, net.nodes.index.tolist()) == (directed, [1, 2, 3, 4, 5, 6])
        assert (net.adjacency(weighted=True).toarray() == matrix).all()
    assert net.nodes.age.tolist() == list(range(6))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", ",b,a,c\na,1,,\nb,,,1\nc,,1,\n", {("a", "b"), ("b", "c"), ("c", "a")}),
        ("a.csv", ",a,b,c\na,-,1,0\nb,1,-,0\nc,0,0,-\n", {("a", "b"), ("b", "a")}),
        ("a.net", "*Vertices 3\n*Arcslist\n1 2 3\n*Edges\n", {(1, 2), (1, 3)}),
        ("a.net", '*vertices 2\n1 "x"\n2 "x"\n*matrix\n0 1\n0 0\n', {(1, 2)}),
        ("a.csv", "Source,Target,Type,Id\n1,2,Directed,0\n2,3,,1\n", {(1, 2), (2, 3)}),
    ],
)
def test_small_files(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert set(ties(jn.read(tmp_path / name))) == expected


FROM_R = '"","V1","V2","V3"\n"1",0,1,0\n"2",0,0,1\n"3",1,0,0\n'
MIXED = '<graphml><graph><edge source="a" target="b" directed="true"/></graph></graphml>'


def test_a_matrix_with_the_names_that_r_gives(tmp_path):
    (tmp_path / "a.csv").write_text(FROM_R)
    assert set(ties(jn.read(tmp_path / "a.csv", layout="matrix"))) == {(1, 2), (2, 3), (3, 1)}


def test_long_ids_in_parquet_keep_their_digits(tmp_path):
    ids = 2**62 + np.arange(4)
    pd.DataFrame({"from": ids[:2].astype("uint64"), "to": ids[2:]}).to_parquet(tmp_path / "a.pq")
    assert jn.read(tmp_path / "a.pq").nodes.index.tolist() == ids.tolist()
    pd.DataFrame({"from": ids[:2].astype(float), "to": ids[2:]}).to_parquet(tmp_path / "a.pq")
    with pytest.raises(jn.InputError, match="too large to have kept its last digits"):
        jn.read(tmp_path / "a.pq")


HALF = pd.DataFrame(np.tri(6, k=-1, dtype=int), list("abcdef"), list("abcdef")).to_csv()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", HALF, "half of a symmetric one"),
        ("a.csv", ",a,b,c\na,0,1,0\nb,1,0,0\n", "only one side has 'c'"),
        ("a.csv", ",a,b\na,0,x\nb,1,0\n", "cannot tell|'x'"),
        ("a.csv", ",a,b,c\na,0,NA,0\nb,1,0,0\nc,0,0,0\n", r"\('a', 'b'\)"),
        ("a.csv", ",a,b,Total\na,0,1,1\nb,1,0,1\nTotal,1,1,2\n", "is a total"),
        ("a.csv", "source,target,type\na,b,directed\nb,c,undirected\n", "both directed and"),
        ("a.csv", "source,target,type\na,b,Directed\nb,c,Mutual\n", "both directed and"),
        ("a.csv", ",a,b,c\nA,0,1,0\nb,1,0,0\nc,0,0,0\n", "only one side has 'A', 'a'"),
        ("a.csv", FROM_R, "layout='matrix' or layout='edge_list'"),
        ("a.graphml", MIXED, "another direction than the graph"),
        ("a.net", "*Vertices 3\n*Arcs\n1 2\n*Edges\n2 3\n", "both directed and"),
        ("a.net", "*Vertices 3\n*Arcs\n0 2\n", "line 3.*numbered from 1"),
        ("a.net", "*Vertices 3 1\n*Edges\n1 2\n", "two modes"),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 2\n", "3 columns"),
        ("a.rds", "", "write.csv"),
    ],
)
def test_what_a_file_leaves_open_is_asked(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(jn.InputError, match=f"{re.escape(name)}.*({message})|({message}).*{name}"):
        jn.read(tmp_path / name)


MARKUP = ["=1+1", "'=b", "-x", "@a", "$x$", "[bold]", "<b>", "a&amp;b", "a,b", "x;y", "#tag", "# 1"]
ODD = ["NA", "007", "7", "é", "李 明", "1e5", "TRUE", "O'Neil", "source"]
LABELS = st.sampled_from(MARKUP + ODD) | st.integers(0, 2**60).map("u{}".format)


@pytest.mark.parametrize("ending", WRITTEN)
@settings(max_examples=8, phases=[Phase.generate])
@given(st.lists(LABELS, min_size=2, unique=True), st.data())
def test_what_is_written_comes_back(tmp_path_factory, ending, ids, data):
    ids, folder = [*ids, "last"], tmp_path_factory.mktemp("written")
    pairs = data.draw(st.lists(st.tuples(*[st.sampled_from(ids)] * 2), min_size=1, max_size=8))
    pairs.append((ids[0], "last"))
    edges = pd.DataFrame(pairs, columns=["source", "target"])
    if data.draw(st.booleans()):
        edges["weight"] = np.arange(len(pairs)) + 1 / 8
    kinds = ["=b", *(label.replace("NA", "-") for label in ids[:0:-1])]
    table = pd.DataFrame({"id": ids, "x": np.arange(len(ids)) / 3, "kind": kinds})
    net = jn.Network.from_edges(edges, table, directed=data.draw(st.booleans()))
    nodes = folder / "nodes.csv" if ending in (".net", ".mtx") else None
    jn.write(net, folder / f"a{ending}", nodes)
    back = jn.read(folder / f"a{ending}", nodes)
    if ending == ".mtx":
        assert back.nodes.original_id.fillna("NA").tolist() == ids
    else:
        pd.testing.assert_frame_equal(back.nodes, net.nodes)
    assert back.directed == net.directed
    assert (back.adjacency(weighted=True) != net.adjacency(weighted=True)).nnz == 0


@pytest.mark.parametrize("ending", [".graphml", ".gml", ".net"])
def test_igraph_reads_what_is_written(tmp_path, ending):
    jn.write(jn.Network.from_networkx(graph(True)), tmp_path / f"a{ending}")
    read = igraph.Graph.Read(str(tmp_path / f"a{ending}"))
    assert read.is_directed()
    assert read.get_adjacency(attribute="weight").data == nx.to_numpy_array(graph(True)).tolist()


@pytest.mark.parametrize("directed", [False, True])
def test_igraph_graphs_convert_both_ways(directed):
    original = igraph.Graph.from_networkx(graph(directed), vertex_attr_hashable="name")
    net = jn.Network.from_igraph(original)
    assert (net.directed, ties(net)) == (directed, ties(graph(directed)))
    back = net.to_igraph()
    assert (back.vs["name"], back.vs["age"]) == (NAMES, original.vs["age"])
    assert back.get_adjacency(attribute="weight") == original.get_adjacency(attribute="weight")
    assert jn.Network.from_igraph(igraph.Graph.Ring(4)).nodes.index.tolist() == [0, 1, 2, 3]


def test_a_spreadsheet_gets_no_formula(tmp_path):
    net = jn.Network.from_edges([("=1+1", "@a")]).with_attributes(**{"=x": ["+1+1", "-b"]})
    jn.write(net, tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s"}
    jn.write(net, tmp_path / "a.csv")
    for name in ("a.csv", "a.nodes.csv"):
        assert not re.search(r"(?m)(^|,)[-=+@]", (tmp_path / name).read_text())


def test_a_failed_write_leaves_the_old_files(tmp_path):
    net = jn.Network.from_networkx(graph(True))
    jn.write(net, tmp_path / "a.parquet")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    unwritable = net.subgraph(NAMES[:2]).with_attributes(mixed=[1, "one"])
    with pytest.raises(jn.InputError, match=r"Cannot write .*a.nodes.parquet"):
        jn.write(unwritable, tmp_path / "a.parquet")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("ending", [".mat", *(e for e in WRITTEN if e not in (".csv", ".net"))])
def test_cut_off_and_foreign_files_are_refused(tmp_path, ending):
    net, path = jn.Network.from_networkx(nx.karate_club_graph()), tmp_path / f"a{ending}"
    if ending == ".mat":
        scipy.io.savemat(path, {"A": net.adjacency()})
    else:
        jn.write(net, path)
    whole = path.read_bytes()
    cuts = [whole[: int(share * len(whole))] for share in (0, 0.1, 0.5, 0.9)]
    for content in [*cuts, b"\x89PNG\r\n\x1a\n" + bytes(range(256)), b"<html>Not found</html>"]:
        path.write_bytes(content)
        with pytest.raises(jn.InputError, match=re.escape(path.name)):
            jn.read(path)


@pytest.mark.parametrize(
    ("ending", "pack"), [(".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress)]
)
def test_a_long_compressed_file_that_is_cut_off_is_refused(tmp_path, ending, pack):
    text = "source,target\n" + "".join(f"{k},{k + 1}\n" for k in range(20_000))
    (tmp_path / f"a.csv{ending}").write_bytes(pack(text.encode())[:-50])
    with pytest.raises(jn.InputError, match="cut off"):
        jn.read(tmp_path / f"a.csv{ending}")


def test_an_archive_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("edges.csv", "nodes.csv"):
            archive.writestr(name, "source,target\n1,2\n")
    with pytest.raises(jn.InputError, match=r"'edges.csv', 'nodes.csv'. Unzip"):
        jn.read(tmp_path / "a.zip")


@needs_data
@pytest.mark.parametrize("case", reference("raw_files.json", []), ids=lambda case: case["file"])
def test_published_files_give_their_counts(case, caplog):
    path = ROOT / "data/raw" / case["file"]
    if case["file"] == "airports.dat":
        net = jn.read(None, nodes=path, node_id=0)
        assert net.nodes["4"].isna().sum() == 889
    elif case["file"] == "routes.dat":
        net = jn.read(path, source=2, target=4, directed=True)
    else:
        net = jn.read(path)
    counts = {
        key: sum(int(n.replace(",", "")) for n in re.findall(rf"{verb} ([\d,]+)", caplog.text))
        for key, verb in (("loops", "dropped"), ("duplicates", "merged"))
    }
    counts |= {"n_nodes": net.n_nodes, "n_edges": net.n_edges}
    assert counts == {key: case[key] for key in counts}
    assert net.directed == bool(case["directed"])
