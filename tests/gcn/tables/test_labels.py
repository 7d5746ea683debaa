import numpy as np
import pyarrow as pa
import pytest

import gcn
from gcn.store import load_encoders

EDGES = "from,to\n0,1\n"


def nodes(labels, **columns):
    return pa.table({"id": range(len(labels)), "y": labels, **columns})


@pytest.mark.parametrize(
    ("written", "classes", "labels"),
    [
        (["y", "x", ""], ("x", "y"), [1, 0, -1]),
        (["10", "-1", "9"], ("-1", "9", "10"), [2, 0, 1]),
        (["1.0", "1", "0.0", "NaN"], ("0", "1"), [1, 1, 0, -1]),
        ([2.0, np.nan, 1.0], ("1", "2"), [1, -1, 0]),
        ([True, False, None], ("false", "true"), [1, 0, -1]),
        (["spam", "NA", "None", "\\N"], ("None", "spam"), [1, -1, 0, -1]),
        (["EU", "NA"], ("EU", "NA"), [0, 1]),
        (["=1+1", "<b>x</b>"], ("<b>x</b>", "=1+1"), [1, 0]),
        (["é", "e\u0301", "Congo, Republic of"], ("Congo, Republic of", "é"), [1, 1, 0]),
        ([["a"], [], ["b"], None], ("a", "b"), [0, -1, 1, -1]),
    ],
)
def test_classes(written, classes, labels, build):
    graph = build(EDGES, nodes(written), label="y", block_size=4)
    assert (graph.classes, graph.labels.tolist()) == (classes, labels)
    assert ((graph.split == gcn.Split.NONE) == (graph.labels < 0)).all()


@pytest.mark.parametrize(
    "written", [[["a", "b"], ["a"]], ["a|b", "a"], ["a, b", "a", "b"], ["['a', 'b']", "c"]]
)
def test_several_labels_for_a_node_are_refused(written, refused):
    assert "Several labels" in refused(EDGES, nodes(written), label="y")


def test_a_split_column(build, refused):
    table = nodes(["a", "b", "a", "b", None], part=["Train", "val", "test", None, "train"])
    graph = build(EDGES, table, label="y", split="part")
    assert (graph.split.tolist(), graph.num_features) == ([1, 2, 3, 0, 0], 0)
    assert "Row 2 of the node table has 'later'" in refused(
        EDGES, nodes(["a", "b"], part=["train", "later"]), label="y", split="part"
    )


def test_the_label_cannot_be_a_feature(refused):
    assert "would leak" in refused(EDGES, nodes(["a", "b"]), label="y", features=["y"])


def test_copies_of_the_label_are_named_as_leaks(prepare):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    columns = {"copy": y, "name": np.array(list("pqr"))[y], "blurred": y + rng.random(200) / 2}
    honest = {"hint": y + rng.normal(size=200), "noise": rng.choice(list("pq"), 200)}
    report = prepare(EDGES, nodes(y, **columns, **honest), label="y").manifest()["report"]
    assert sorted(report["leaks"]) == sorted(columns)


def test_test_labels_change_neither_features_nor_the_report(prepare):
    rng = np.random.default_rng(0)
    y, x = rng.integers(3, size=200), rng.random(200)
    edges = pa.table(list(rng.integers(200, size=(2, 900))), ["from", "to"])
    before = prepare(edges, nodes(y, x=x), label="y")
    test = gcn.load(before).nodes_in(gcn.Split.TEST)
    y[test] = rng.permutation(y[test])
    after = prepare(edges, nodes(y, x=x), label="y")
    assert after.digest != before.digest
    assert (load_encoders(after), after.manifest()["report"]) == (
        load_encoders(before),
        before.manifest()["report"],
    )
