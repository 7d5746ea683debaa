import json
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.sparse import csr_array, random_array
from scipy.sparse.csgraph import connected_components

import gcn
from gcn.store import Snapshot, load_encoders, raw_columns, saving

FEATURES = {
    "none": None,
    "dense": np.random.default_rng(0).random((200, 3)),
    "sparse": random_array((200, 30), density=0.02, rng=0),
}


def make(features=None, edges=150, directed=False):
    rng = np.random.default_rng(0)
    nodes = {"labels": rng.integers(-1, 3, 200), "classes": ["=1+1", "-1", "é"], "features": features}
    ends = rng.integers(200, size=(2, edges))
    return gcn.Graph.from_edges(*ends, weight=rng.random(edges), directed=directed, **nodes)


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("kind", FEATURES)
def test_a_graph_comes_back_exactly_from_many_parts(kind, mapped, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "PART_ENTRIES", 32)
    graph = make(FEATURES[kind])
    snapshot = gcn.save(graph, tmp_path, "g")
    back = gcn.load(snapshot.uri, mapped=mapped)
    assert (back.adjacency != graph.adjacency).nnz == 0
    assert isinstance(back.features, csr_array) == (kind == "sparse")
    assert (back.features != graph.features).sum() == 0
    for field in "weight", "degree", "labels", "split":
        np.testing.assert_array_equal(getattr(back, field), getattr(graph, field), strict=True)
    assert (back.ids, back.classes, back.name) == (graph.ids, graph.classes, "g")
    assert back.adjacency.indices.dtype == back.adjacency.indptr.dtype == np.int32
    assert isinstance(back.weight, np.memmap) == mapped
    if kind != "none":
        [raw] = raw_columns(snapshot)
        assert (load_encoders(snapshot).encode(raw) != graph.features).sum() == 0


def test_other_tools_read_a_snapshot(tmp_path):
    graph = make()
    uri = gcn.save(graph, tmp_path, "g").uri
    entries = duckdb.sql(f"FROM '{uri}/adjacency/*.parquet'").fetchnumpy()
    assert list(entries) == ["row", "col", "value", "weight"]
    np.testing.assert_array_equal(entries["value"], graph.adjacency[entries["row"], entries["col"]])
    assert pq.read_table(f"{uri}/nodes").column_names == ["index", "id", "label", "split", "degree"]


def test_the_digest_follows_the_content(tmp_path):
    first = gcn.save(make(), tmp_path, "g")
    written = Path(first.uri, "manifest.json").stat().st_mtime_ns
    assert gcn.save(make(), tmp_path, "g") == first == Snapshot.open(f"{first.uri}/")
    assert Path(first.uri, "manifest.json").stat().st_mtime_ns == written
    assert gcn.save(replace(make(), classes=("a", "b", "c")), tmp_path, "g").digest != first.digest


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("edges", [0, 90, 400])
def test_the_report_agrees_with_scipy(edges, directed, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "PART_ENTRIES", 64)
    graph = make(edges=edges, directed=directed)
    report = gcn.save(graph, tmp_path, "g").manifest()["report"]
    sizes = np.bincount(connected_components(graph.adjacency, directed=False)[1])
    assert [report[key] for key in ("components", "largest_component", "isolated_nodes")] == [
        len(sizes),
        sizes.max(),
        (sizes == 1).sum(),
    ]
    rows, cols = graph.adjacency.nonzero()
    training = (graph.split[rows] == 1) & (graph.split[cols] == 1) & (rows != cols)
    alike = (graph.labels[rows] == graph.labels[cols])[training]
    assert report["homophily"] == (pytest.approx(alike.mean()) if edges else None)
    assert sum(count for _, count in report["degree"]["histogram"]) == 200
    assert report["degree"]["max"] == np.bincount(rows).max() - 1


def test_a_missing_newer_or_damaged_snapshot_is_named(tmp_path):
    with pytest.raises(gcn.InputError, match="no stored graph"):
        gcn.load(tmp_path)
    folder = Path(gcn.save(make(), tmp_path, "g").uri)
    part = folder / "adjacency" / "part-00000.parquet"
    content = bytearray(part.read_bytes())
    content[1500] ^= 1
    part.write_bytes(content)
    with pytest.raises(gcn.InputError, match="is damaged"):
        gcn.load(folder)
    (folder / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(gcn.InputError, match="Upgrade"):
        gcn.load(folder)


def test_a_name_cannot_leave_the_store(tmp_path):
    with pytest.raises(gcn.InputError, match="cannot name a graph"):
        gcn.save(make(), tmp_path, "../elsewhere")
