import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gcn
from gcn.store import load_encoders
from gcn.tables import building
from gcn.tables.workers import Threads

ABCD = "id\na\nb\nc\nd\n"
X = 0.408248
PATH = [[0.5, X, 0, 0], [X, 1 / 3, X, 0], [0, X, 0.5, 0], [0, 0, 0, 1]]


def test_a_path_and_an_isolated_node(build):
    graph = build("source,target\na,b\nb,c\n", ABCD)
    assert (graph.adjacency.nnz, graph.degree.tolist()) == (8, [2, 3, 2, 1])
    np.testing.assert_allclose(graph.adjacency.toarray(), PATH, atol=1e-6)


def test_repeats_count_once_and_are_reported(prepare):
    snapshot = prepare("a,b\nb,a\na,b\nb,c\n", ABCD)
    np.testing.assert_allclose(gcn.load(snapshot).adjacency.toarray(), PATH, atol=1e-6)
    report = snapshot.manifest()["report"]
    assert report["edge_rows"] == {"read": 4, "merged": 2, "unknown_node": 0, "zero_weight": 0}
    assert (snapshot.edges, report["components"], report["isolated_nodes"]) == (2, 2, 1)


def test_a_loop_gets_no_second_one(build):
    graph = build("from,to\na,a\na,b\n")
    np.testing.assert_allclose(graph.adjacency.data, [0.5] * 4, atol=1e-6)
    assert graph.weight.tolist() == [1, 1, 1, 0]


def test_weights_sum_in_one_direction_and_the_larger_direction_stands(prepare):
    snapshot = prepare("from,to,w\na,b,1\nb,a,2\nb,a,1\nb,c,0\n", weight="w")
    graph = gcn.load(snapshot)
    np.testing.assert_allclose(graph.adjacency.toarray(), [[0.25, 0.75, 0], [0.75, 0.25, 0], [0, 0, 1]])
    assert graph.weight.tolist() == [0, 3, 3, 0, 0]
    assert snapshot.manifest()["report"]["edge_rows"]["zero_weight"] == 1


@pytest.mark.parametrize("weight", ["-0.5", "NaN", "inf", "", "heavy", "1e30"])
def test_a_bad_weight_is_refused_by_its_row(weight, refused):
    message = refused(f"# note\nfrom,to,w\na,b,1\n\n# one more\nb,c,{weight}\n", weight="w")
    assert message.startswith("Row 6 of ")
    assert "weight must be" in message


def test_a_directed_graph_averages_over_incoming_edges(build):
    graph = build("from,to\na,b\n", directed=True)
    assert (graph.adjacency @ np.array([1, 3])).tolist() == [1, 2]


def test_an_unknown_end_is_refused_dropped_or_added(build, refused):
    tables = "from,to\na,b\na,z\n", "id,x\na,1\nb,3\n"
    message = refused(*tables)
    assert all(part in message for part in ("Row 3 ", "'z'", "1 of 2", "--unknown-nodes"))
    assert build(*tables, unknown_nodes="drop").adjacency.nnz == 4
    added = build(*tables, unknown_nodes="add", block_size=16)
    assert (added.ids.to_pylist(), added.features.ravel().tolist()) == (["a", "b", "z"], [-1, 1, 0])


def test_a_repeated_id_is_refused(refused):
    assert "Row 4 " in (message := refused("from,to\na,b\n", "id\na\nb\na\n"))
    assert "repeats the id 'a'" in message


def test_a_star_is_the_same_in_one_block_or_many(prepare):
    star = pa.table({"from": np.zeros(400, int), "to": np.arange(1, 401)})
    one, many = prepare(star), prepare(star, block_size=100)
    assert [len(pq.ParquetDataset(f"{s.uri}/adjacency").files) for s in (one, many)] == [1, 9]
    assert pq.read_table(f"{one.uri}/adjacency") == pq.read_table(f"{many.uri}/adjacency")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    seed=st.integers(0, 999),
    spelling=st.sampled_from([int, lambda i: i * 10**15 - 7, lambda i: f"n{i:02}"]),
    weighted=st.booleans(),
    directed=st.booleans(),
    block_size=st.sampled_from([24, 100, 10_000]),
    threads=st.integers(1, 3),
)
def test_any_blocks_workers_and_row_order_give_the_entries_of_one_block(
    build, seed, spelling, weighted, directed, block_size, threads
):
    rng = np.random.default_rng(seed)
    ends, weight = (rng.random((2, 120)) ** 2 * 30).astype(int), rng.random(120) if weighted else None
    used, positions = np.unique(ends, return_inverse=True)
    expected = gcn.Graph.from_edges(*positions, weight=weight, directed=directed)
    columns = {"from": map(spelling, ends[0].tolist()), "to": map(spelling, ends[1].tolist()), "w": weight}
    edges = pd.DataFrame(columns).sample(frac=1, random_state=seed)
    options = {"weight": "w" if weighted else None, "directed": directed, "block_size": block_size}
    graph = build(edges, workers=Threads(threads), **options)
    assert graph.ids.to_pylist() == [str(spelling(node)) for node in used.tolist()]
    assert (graph.adjacency != expected.adjacency).nnz == 0
    assert (graph.weight.tolist(), graph.degree.tolist()) == (
        expected.weight.tolist(),
        expected.degree.tolist(),
    )


def test_features_do_not_depend_on_blocks_or_row_order(prepare):
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(300), "y": rng.integers(3, size=300), "x": rng.random(300)})
    nodes["kind"], nodes["tags"] = (
        rng.choice(list("abc"), 300),
        [rng.integers(9, size=i % 4) for i in range(300)],
    )
    edges = pd.DataFrame({"from": [0], "to": [1]})
    one = prepare(edges, nodes, label="y")
    many = prepare(edges, nodes.sample(frac=1, random_state=0), label="y", block_size=512)
    assert load_encoders(one) == load_encoders(many)
    assert len(pq.ParquetDataset(f"{many.uri}/features/encoded").files) > 5
    for part in "nodes", "features/encoded", "features/raw":
        assert pq.read_table(f"{one.uri}/{part}") == pq.read_table(f"{many.uri}/{part}")


def test_an_edited_file_is_a_new_snapshot_and_an_untouched_one_is_not_read(prepare, tmp_path):
    (path := tmp_path / "edges.csv").write_text("from,to\na,b\n")
    first = prepare(path)
    assert prepare(path, workers=object()) == first
    assert prepare(path, directed=True).digest != first.digest
    path.write_text("from,to\na,c\n")
    assert prepare(path).digest != first.digest


def test_an_older_models_encoders_encode_a_newer_snapshot(prepare):
    old = prepare("from,to\na,b\n", "id,x,kind,flag\na,1,p,0\nb,3,q,1\nc,2,p,0\n")
    new = prepare("from,to\na,b\n", "id,x,kind,flag\na,1,p,1\nb,103,new,1\nc,2,p,1\n")
    before, after = gcn.load(old).features, gcn.load(new, encoders=load_encoders(old)).features
    before, after = (x if isinstance(x, np.ndarray) else x.toarray() for x in (before, after))
    assert after[0].tolist() == [before[0, 0], 1, 1, 0]
    assert after[1].tolist() == [pytest.approx(101 * before[1, 0]), 1, 0, 0]


def test_the_limits_are_refused(refused, monkeypatch):
    edges = "from,to\n1,2\n"
    assert "limit is 20,000" in refused(edges, ",".join(map(str, range(20_001))) + "\n")
    assert "limit is 1,000" in refused(
        edges, "id,y\n" + "".join(f"{i},c{i}\n" for i in range(1001)), label="y"
    )
    assert "column 'bio' of row 3" in refused(edges, f"id,bio\n1,x\n2,{'long ' * 300_000}\n")
    assert "limit" in refused("x" * 5_000_000)
    monkeypatch.setattr(building, "MAX_NODES", 2)
    assert "3 nodes" in refused(edges, "id\n1\n2\n3\n")


@pytest.mark.slow
def test_a_hub_with_ten_million_neighbours(prepare):
    leaves = np.arange(1, 10_000_001)
    snapshot = prepare(pa.table({"from": np.zeros_like(leaves), "to": leaves}))
    graph = gcn.load(snapshot)
    assert (snapshot.edges, graph.degree[0], snapshot.manifest()["report"]["components"]) == (
        10**7,
        10**7 + 1,
        1,
    )
    np.testing.assert_allclose(graph.adjacency.data[1:10_000_001], (2 * 10_000_001) ** -0.5, rtol=1e-6)
