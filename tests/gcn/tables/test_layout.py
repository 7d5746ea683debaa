"""Files as people save them give the graph of a clean file, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gcn
from gcn.store import load_encoders
from gcn.tables.additions import read_edges, read_nodes

NODES = "id,type,size\nalice,x,1.5\nbob,y,2.25\nzoé,x,1000.5\n"
EDGES = "source,target,weight\nalice,bob,0.5\nbob,zoé,2\n"


def zipped(*names, content=b""):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


def by_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", " "),
    "aligned": by_line(lambda line: "".join(f" {cell:>9}" for cell in line.split(","))),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
    "thousands": lambda text: text.replace("1000.5", '"$1,000.50"'),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n  \n"),
    "title": lambda text: "Export of 2 May, final\n\n" + text,
    "padded title": lambda text: "Export,,\n,,\n" + text,
    "comments": lambda text: "# one, two, three\n% more\n" + text + "# the end\n",
    "commented header": lambda text: "# " + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "stray spaces": lambda text: text.replace(",", " , ").replace("\n", " \n"),
    "quoted": by_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "quoted with spaces": by_line(lambda line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "trailing commas": by_line(lambda line: line + ","),
    "upper-case header": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "pandas index": lambda text: pd.read_csv(io.StringIO(text)).to_csv(),
    "pandas": lambda text: pd.read_csv(io.StringIO(text)),
    "parquet": lambda text: pd.read_csv(io.StringIO(text), dtype={0: "category"}).to_parquet(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
    "lz4": lambda text: pa.compress(text.encode(), "lz4", asbytes=True),
    "zip": lambda text: zipped("table.csv", content=text),
}


def content(graph):
    return graph.ids.to_pylist(), graph.labels.tolist(), graph.weight.tolist(), graph.features.tolist()


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_way_of_saving_makes_no_difference(way, build):
    clean = build(EDGES, NODES, label="type", weight="weight")
    assert content(clean)[:3] == (["alice", "bob", "zoé"], [0, 1, 0], [0, 0.5, 0.5, 0, 2, 2, 0])
    assert content(build(*map(SAVED_AS[way], (EDGES, NODES)), label="type", weight="weight")) == content(
        clean
    )


@pytest.mark.parametrize(
    ("edges", "nodes", "count"),
    [
        ("alice,bob\ncarol,dave\n", "id\nalice\nbob\ncarol\ndave\n", 2),
        ("fan,idol\ncarol,dave\n", "id\ncarol\ndave\n", 1),
        ("alice,bob\nbob,carol\n", None, 2),
        ("u1,u2\nu3,u4\n", None, 2),
        ("user_a,user_b\nalice,bob\n", None, 1),
        ("citing,cited\n1,2\n", None, 1),
        ("# Directed graph\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1 2\n2 3\n", None, 2),
        ("% sym unweighted\n1 2\n2\t3\n# a remark\n3  4 \n", None, 3),
        ("#python,#java\n#java,#rust\n", None, 2),
        ('"New York" "Boston"\n"Boston" "El Paso"\n', None, 2),
        ("1;2;0,5\n2;3;1,5\n", None, 2),
        ("id,a,b\n0,5,6\n1,5,6\n", None, 1),
        ("1,2\n", None, 1),
    ],
)
def test_the_first_row_is_an_edge_unless_it_is_a_header(edges, nodes, count, prepare):
    assert prepare(edges, nodes).edges == count


def test_an_unclear_first_row_needs_a_flag(prepare, refused):
    assert "--no-edge-header" in refused("alice,bob\ncarol,dave\n")
    assert [prepare("alice,bob\ncarol,dave\n", edge_header=given).edges for given in (False, True)] == [2, 1]


def test_the_columns_that_were_chosen_are_named(prepare):
    notes = " ".join(
        prepare("Export\nfan,idol,since\n1,2,3\n", "key,y\n1,a\n2,b\n", label="y").manifest()["report"][
            "notes"
        ]
    )
    assert all(part in notes for part in ("'key'", "'fan' and 'idol'", "'Export'", "'since', pass --weight"))


def test_cells_may_hold_separators_quotes_and_line_breaks(prepare):
    snapshot = prepare('from,to\n"a,1","b""2"\n', 'id,bio\n"a,1","one,\ntwo"\n"b""2",x\n')
    assert pq.read_table(f"{snapshot.uri}/features/raw")["bio"].to_pylist() == ["one,\ntwo", "x"]
    assert gcn.load(snapshot).ids.to_pylist() == ["a,1", 'b"2']


def test_a_stray_quote_never_swallows_rows(prepare, refused):
    rows = "".join(f"{i}\tplain\n" for i in range(2, 30_000))
    assert prepare("1 2\n", f'id\tbio\n1\t"Hello\n{rows}').nodes == 29_999
    assert "Row 30,000 of" in refused("2 3\n", f'id\tbio\n{rows}1\t"Hello\n0\tthere\n-1\tand "so" on\n')


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ("from,to\na,b\nc\nd,e\n", {}, "Row 3 of"),
        ("from,to\na,b\nc,d,e\nd,e\n", {}, "has 3 cells where the other rows have 2"),
        ("1 2\n3 4\n\n5\n", {}, "Row 4 of"),
        ("from,to\na,b\nc,\n", {}, "has an empty end"),
        ("from,to\n", {}, "no rows"),
        ("", {}, "no rows"),
        ("1\n2\n", {}, "needs two columns"),
        ("from,to\n1,2\n1.0,3\n", {}, "saved as a decimal"),
        ("from,to,w\na,b,1\n", {"weight": "ww"}, "no column 'ww'. Did you mean 'w'?"),
        ("from,to,w,w\na,b,1,2\n", {"weight": "w"}, "several columns named 'w'"),
        ("from,to\na,b\n", {"source": 1, "target": 1}, "both the source and the target"),
        ("from\tto\tw\na\tb\t1,234\n", {"weight": "w"}, "--decimal"),
        ("from,to\na,b\n", {"label": "y"}, "--nodes"),
        ("from,to\nzoé,b\n".encode("cp1252"), {}, "--encoding"),
        ("from,to\na,b\n".encode("utf-16-le"), {}, "--encoding utf-16"),
        (gzip.compress(b"from,to\n" + b"a,b\n" * 999)[:-12], {}, "Cannot read"),
        (b"PAR1 cut short", {}, "Cannot read"),
        (zipped("[Content_Types].xml", "xl/workbook.xml"), {}, "a spreadsheet"),
        ('{"a": ["b"]}', {}, "JSON"),
    ],
)
def test_what_cannot_be_read_is_named(edges, options, message, refused):
    assert message in refused(edges, **options)


def test_a_row_of_totals_is_not_a_node(refused):
    assert "row of totals" in refused(EDGES, NODES + "Total,,1004.25\n", label="type")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_can_be_named(encoding, build):
    assert build(EDGES.encode(encoding), encoding=encoding).ids[2].as_py() == "zoé"


def test_folders_and_globs(tmp_path, build, refused):
    files = {
        "edges/part-0.csv": "from,to\n1,2\n",
        "edges/part-1.csv": "TO;FROM\n3;2\n",
        "edges/part-2.csv": "3,4\n",
        "edges/part-3.csv": "",
        "edges/_SUCCESS": "x",
        "edges/README.md": "x",
        "nodes/type=x/a.csv": "id\n1\n2\n",
        "nodes/type=y/licensees.csv": "id\n3\n4\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    graph = build(tmp_path / "edges", tmp_path / "nodes", label="type", directed=True)
    assert (graph.adjacency.indices.tolist(), graph.labels.tolist()) == ([0, 0, 1, 1, 2, 2, 3], [0, 0, 1, 1])
    assert build(tmp_path / "edges" / "part-[01].csv").num_nodes == 3
    assert "no file at" in refused(tmp_path / "edges" / "*.tsv")
    (tmp_path / "edges" / "part-4.csv").write_text("a,b\n5,6\n")
    assert "part-4.csv lacks columns" in refused(tmp_path / "edges")


def test_small_files_share_a_piece_and_keep_their_own_quoting_and_row_numbers(tmp_path, build, refused):
    (edges := tmp_path / "edges").mkdir()
    parts = ["a,b\n", "'b','c'\n'c','d, e'\n", '"a","f \\"g\\", h"\n"b","a"\n', "# a comment here\nb,d\n"]
    for number, rows in enumerate(parts):
        (edges / f"{number}.csv").write_text(f"source,target\n{rows}")
    for block_size in 1, 1000:
        assert build(edges, block_size=block_size).ids.to_pylist() == ["a", "b", "c", "d", "d, e", 'f "g", h']
    (edges / "2.csv").write_text("source,target\na,b\n\nb,z\n")
    message = refused(edges, 'id\na\nb\nc\nd\n"d, e"\n')
    assert f"Row 4 of {edges / '2.csv'}" in message


def test_a_further_file_is_read_past_its_blank_rows(tmp_path, build):
    (edges := tmp_path / "edges").mkdir()
    (edges / "0.csv").write_text("from,to\n1,2\n")
    (edges / "1.csv").write_text("from,to\n" + ",\n" * 50 + "2,3\n")
    assert build(edges).ids.to_pylist() == ["1", "2", "3"]


def test_commas_after_a_file_with_spaces_are_no_part_of_an_id(tmp_path, build):
    (edges := tmp_path / "edges").mkdir()
    (edges / "0.txt").write_text("1 2\n2 3\n")
    (edges / "1.txt").write_text("3, 4\n4, 1\n")
    assert build(edges).ids.to_pylist() == ["1", "2", "3", "4"]


def test_new_nodes_and_edges_are_read_by_the_same_rules(prepare, tmp_path):
    snapshot = prepare(EDGES, NODES, label="type")
    (tmp_path / "new.csv").write_text("ID;Size\n007;2,25\n")
    new = read_nodes(tmp_path / "new.csv", encoders := load_encoders(snapshot))
    assert new.to_pydict() == {"id": ["007"], "size": [2.25]}
    assert encoders.encode(new).tolist() == gcn.load(snapshot).features[1:2].tolist()
    with pytest.raises(gcn.InputError, match=r"lacks feature columns .* 'size'"):
        read_nodes(pa.table({"id": [1]}), encoders)
    edges = read_edges(pa.table({"src": [7, 8], "dst": ["bob", "bob"], "w": [2, 0]}), weight="w")
    assert edges.to_pydict() == {"source": ["7"], "target": ["bob"], "weight": [2.0]}
