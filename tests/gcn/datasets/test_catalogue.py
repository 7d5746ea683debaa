import gzip
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from gcn import InputError, Split, datasets


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("cora", (2708, 5278, 1433, 7, 2708, 140)),
        ("citeseer", (3327, 4552, 3703, 6, 3312, 120)),
        ("pubmed", (19717, 44324, 500, 3, 19717, 60)),
        ("minesweeper", (10000, 39402, 7, 2, 10000, 5000)),
        ("tolokers", (11758, 519000, 10, 2, 11758, 5879)),
        ("photo", (7650, 119081, 745, 8, 7650, 4686)),
        pytest.param("coauthor-cs", (18333, 81894, 6805, 15, 18333, 11063), marks=pytest.mark.slow),
    ],
)
def test_published_counts(name, counts, shared_data, tmp_path):
    graph = datasets.load(name, tmp_path, shared_data / "mirror")
    edges, train = (graph.adjacency.nnz - graph.num_nodes) // 2, len(graph.nodes_in(Split.TRAIN))
    labelled = (graph.labels >= 0).sum()
    assert (graph.num_nodes, edges, graph.num_features, graph.num_classes, labelled, train) == counts
    assert graph.name == name


def test_digits_has_five_training_labels_a_class(tmp_path):
    graph = datasets.load("digits", tmp_path)
    assert np.bincount(graph.labels[graph.nodes_in(Split.TRAIN)]).tolist() == [5] * 10
    assert (graph.num_nodes, np.diff(graph.adjacency.indptr).min()) == (1797, 11)


def test_an_unknown_name_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match="Did you mean citeseer"):
        datasets.load("CiteSeeer", tmp_path)


def test_the_library_follows_the_variable_that_its_messages_name(shared_data, tmp_path, monkeypatch):
    monkeypatch.setenv("GCNFLOW_MIRROR", str(tmp_path / "mirror"))
    with pytest.raises(InputError, match="mirror/cora"):
        datasets.fetch("cora", tmp_path)
    monkeypatch.setenv("GCNFLOW_MIRROR", str(shared_data / "mirror"))
    assert (datasets.fetch("cora", tmp_path) / "ind.cora.x").exists()


def test_every_pickle_is_pinned():
    files = [file for dataset in datasets.CATALOGUE.values() for file in dataset.files]
    assert sum(bool(file.sha256) for file in files if file.name.startswith("ind.")) == 24


def test_a_stored_dataset_is_found_without_torch(shared_data, tmp_path):
    folder = datasets.fetch("cora", tmp_path, shared_data / "mirror")
    assert datasets.stored("cora", folder, str(tmp_path)) is None
    snapshot = datasets.store("cora", folder, str(tmp_path))
    script = (
        "import sys; from gcn import datasets as d; home = sys.argv[1];"
        "print(d.stored('cora', d.fetch('cora', home, home), home).uri, 'torch' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
        == f"{snapshot.uri} False\n"
    )


def test_the_ogb_layout(tmp_path):
    tables = {"raw/edge": "0,1\n2,1", "raw/node-feat": "1,2\n3,4\n5,6", "raw/node-label": "1\n0\n1"}
    tables |= {"split/time/train": "2", "split/time/valid": "0", "split/time/test": "1"}
    (tmp_path / "ogbn-arxiv").mkdir()
    with zipfile.ZipFile(tmp_path / "ogbn-arxiv" / "arxiv.zip", "w") as archive:
        for name, text in tables.items():
            archive.writestr(f"arxiv/{name}.csv.gz", gzip.compress(text.encode()))
    graph = datasets.load("ogbn-arxiv", tmp_path / "cache", tmp_path)
    assert (graph.adjacency.nnz, graph.split.tolist(), graph.features[2, 1]) == (7, [2, 3, 1], 6)


@pytest.mark.parametrize(("name", "stem"), [("texas", "texas"), ("actor", "film")])
def test_the_geom_gcn_layout(name, stem, tmp_path):
    folder = tmp_path / name
    folder.mkdir()
    (folder / "out1_node_feature_label.txt").write_text("id\tx\ty\n0\t1,0\t0\n1\t0,1\t1\n2\t1,1\t1\n")
    (folder / "out1_graph_edges.txt").write_text("a\tb\n0\t1\n")
    for split in range(10):
        masks = zip(["train_mask", "val_mask", "test_mask"], np.roll(np.eye(3), split, 0), strict=True)
        np.savez(folder / f"{stem}_split_0.6_0.2_{split}.npz", **dict(masks))
    graph = datasets.load(name, tmp_path / "cache", tmp_path)
    assert (graph.adjacency.nnz, graph.split.tolist(), graph.labels.tolist()) == (5, [1, 2, 3], [0, 1, 1])


def test_the_wiki_cs_layout(tmp_path):
    masks = {
        f"{part}_masks": [[node == at for node in range(3)]] * 2 for at, part in enumerate(["train", "val"])
    }
    content = {"features": [[0.5]] * 3, "labels": [0, 1, 1], "links": [[1], [], [1]], **masks}
    content |= {"stopping_masks": [[False] * 3] * 2, "test_mask": [False, False, True]}
    (tmp_path / "wiki-cs").mkdir()
    (tmp_path / "wiki-cs" / "data.json").write_text(json.dumps(content))
    graph = datasets.load("wiki-cs", tmp_path / "cache", tmp_path)
    assert (graph.adjacency.nnz, graph.split.tolist()) == (7, [1, 2, 3])
