import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import gcn
from gcn.serving import Folder, model
from gcn.serving.enlarged import Edges, Enlarged
from gcn.serving.ids import Index

X = [0.5] * 12


@pytest.fixture(scope="module")
def graphs(growth):
    return growth()


@pytest.fixture(scope="module")
def fitted(graphs):
    return gcn.fit(graphs.before, "gcn", 2, "cpu", epochs=10)


@pytest.fixture(scope="module")
def ready(served, graphs, fitted):
    return served(graphs.before, fitted)


def small(served, source, target, nodes=4, ids=None, hops=2, **options):
    labels, split = np.arange(nodes) % 2, np.ones(nodes)
    graph = gcn.Graph.from_edges(
        source, target, num_nodes=nodes, labels=labels, split=split, ids=ids, **options
    )
    return served(graph, gcn.fit(graph, "label-propagation", 1, "cpu", steps=hops))


def entries(enlarged, centres):
    part, places = enlarged.around(np.array(centres))
    return part.adjacency.toarray()[np.ix_(places, places)]


def test_a_new_edge_changes_its_ends_entries_for_one_call_only(served):
    folder = small(served, [0, 1], [1, 2]).folder
    joined = Enlarged.of(folder, None, Edges(np.array([2]), np.array([3])))
    assert entries(joined, range(4))[1, 2] == pytest.approx(1 / 3)
    assert entries(Enlarged.of(folder), range(4))[1, 2] == pytest.approx(0.408248)


def test_a_part_has_the_entries_of_the_whole_graph_and_no_further_nodes(served):
    part, _ = Enlarged.of(small(served, [0, 1, 2], [1, 2, 3]).folder).around(np.array([0]))
    assert part.num_nodes == 3
    assert (part.adjacency @ part.adjacency)[0, 2] == pytest.approx(0.136083, abs=1e-6)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_new_edges_merge_as_if_they_had_been_in_the_graph(served, directed, weighted):
    old = [(0, 1), (1, 2), (3, 3), (4, 2)]
    options = {"weight": [1.0, 2.0, 3.0, 4.0] if weighted else None, "directed": directed}
    folder = small(served, *zip(*old, strict=True), nodes=5, **options).folder

    @given(
        st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(1, 5)), min_size=1, max_size=9)
    )
    def check(new):
        source, target, weight = np.array(new).T
        # Against an edge that the graph has, the larger weight stands.
        sums = pd.Series(weight).groupby([source, target]).sum().to_dict()
        merged = sums | {edge: max(at + 1, sums.get(edge, 0)) for at, edge in enumerate(old)}
        weights = list(merged.values()) if weighted else None
        whole = gcn.Graph.from_edges(
            *zip(*merged, strict=True), num_nodes=7, weight=weights, directed=directed
        )
        edges = Edges(source, target, weight if weighted else None)
        enlarged = Enlarged.of(folder, np.zeros((2, 0), np.float32), edges)
        assert_allclose(entries(enlarged, range(7)), whole.adjacency.toarray(), atol=1e-6)

    check()


def test_an_edge_that_both_of_its_ends_list_counts_once(served):
    ready = small(served, [0, 1], [1, 2], directed=True, weight=[1.0, 2.0])
    first = {"id": "x", "neighbors": ["0", "y"], "directions": ["in", "out"], "weights": [1, 3]}
    second = {"id": "y", "neighbors": ["1", "x"], "weights": [1, 3]}
    alone = {"id": "x", "neighbors": ["0"]}
    assert_frame_equal(ready.predict([first, second]), ready.predict([alone, second]))


def test_rows_come_in_the_requests_order_with_its_index(served):
    ready = small(served, [0, 1], [1, 2], ids=list("abcd"))
    answers = ready.predict(pd.DataFrame({"id": ["c", "a", "c"]}, index=[7, 7, 1]))
    assert list(answers) == ["id", "label", "confidence", "p_0", "p_1"]
    assert (list(answers.id), list(answers.index)) == (["c", "a", "c"], [7, 7, 1])
    assert_frame_equal(answers.iloc[[1]].reset_index(drop=True), ready.predict({"id": "a"}))
    assert ready.predict(pd.DataFrame({"id": []}), top_k=2, embedding=True).empty


def test_ids_that_look_alike_are_different_nodes():
    odd = ["007", "7", "NA", "9007199254740992", "9007199254740993", "é", ""]
    index = Index.of(pa.array(["left out", *odd, *map(str, range(100, 300))])[1:])
    for copies in 1, 50:  # by hash, and by table
        found = Index.from_arrays(index.arrays()).find(
            pa.array([*odd, "07", "e"] * copies, pa.large_string())
        )
        assert list(found) == [*range(7), -1, -1] * copies


def test_every_form_of_a_request_gives_the_same_answer(ready, graphs):
    rows = [{"id": "3"}, *graphs.request]
    expected, frame = ready.predict(rows), pd.DataFrame(rows)
    as_text = frame.map(lambda cell: str(cell) if isinstance(cell, list) else cell)
    mixed = [row | {"neighbors": [str(n) if n % 2 else n for n in row.get("neighbors", [])]} for row in rows]
    for form in (
        frame.astype({"id": int}),
        frame.astype({"id": "category"}),
        frame.assign(id=[3, *frame.id[1:]], note="ignored"),
        pa.Table.from_pandas(frame).to_pandas(),
        frame.to_dict("list"),
        [{name: np.array(cell) for name, cell in row.items()} for row in rows],
        as_text,
        mixed,
    ):
        assert_frame_equal(ready.predict(form), expected)


def test_a_known_id_gets_its_stored_answer_whatever_comes_with_it(ready, graphs):
    rows = [{"id": "1", "features": X, "neighbors": ["nobody"]}, {"id": "x", "features": X, "neighbors": [1]}]
    assert_frame_equal(ready.predict(rows)[:1], ready.predict({"id": "1"}))


def test_calls_share_no_state_in_turn_or_at_once(ready):
    requests = [
        [{"id": "x", "features": X, "neighbors": [node, 2 * node]}, {"id": "1"}] for node in range(24)
    ]
    expected = [ready.predict(request) for request in requests]
    assert len({answers.confidence[0] for answers in expected}) == 24
    scribbled = ready.predict({"id": "1"})
    scribbled.iloc[0] = ["?", "?", *np.zeros(4, np.float32)]
    with ThreadPoolExecutor(8) as pool:
        for answers, wanted in zip(pool.map(ready.predict, requests * 3), expected * 3, strict=True):
            assert_frame_equal(answers, wanted)
    assert_frame_equal(ready.predict({"id": "1"}), expected[0][1:].reset_index(drop=True))


def test_top_k_gives_the_next_best_classes(ready, fitted):
    answers = ready.predict({"id": ["5", "9"]}, top_k=2)
    scores, classes = fitted.predict_proba()[[5, 9]].topk(2)
    assert list(answers) == ["id", "label", "confidence", "label_2", "confidence_2"]
    assert answers[["label", "label_2"]].astype(int).to_numpy().tolist() == classes.tolist()
    assert_allclose(answers[["confidence", "confidence_2"]], scores)
    assert list(ready.predict({"id": "5"}, top_k=99))[-1] == "confidence_3"
    with pytest.raises(gcn.InputError, match="top_k"):
        ready.predict({"id": "5"}, top_k=-1)


NEW = {"id": "x", "features": X, "neighbors": [1, 2]}


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"id": ["0", "z"]}, "no node with the id 'z'"),
        ([NEW, {"id": "typo"}], "no node with the id 'typo'"),
        ({"ids": ["0"]}, "column named 'id'"),
        ("0", "must be a table"),
        (pd.DataFrame([["0", "1"]], columns=["id", "id"]), "more than one column"),
        ({"id": ["0", None]}, "Row 2 .* empty id"),
        ({"id": [1.0]}, "whole number"),
        ({"id": [True]}, "whole number"),
        ({"id": [["0"]]}, "whole number"),
        ([NEW | {"id": ""}], "empty id"),
        ([NEW, NEW], "only once: 'x'"),
        ([{"id": "x", "neighbors": [1]}], "lack feature columns .* 'features'"),
        ([{"id": "x", "features": X}], "need a column 'neighbors'"),
        ([{"id": "x", "features": X, "neighbours": [1]}], "Did you mean 'neighbors'"),
        ([NEW | {"weight": [1, 2]}], "Did you mean 'weights'"),
        ([NEW | {"features": X[1:]}], "'features', a list has 11 numbers"),
        ([NEW | {"features": ["a"] * 12}], "'a' is not a number"),
        ([NEW | {"features": {"a": 1}}], "'features'"),
        ([NEW | {"features": [X]}], "'features'"),
        ([NEW | {"neighbors": [1, "z"]}], "neighbor of 'x' is neither .* 'z'"),
        ([NEW | {"neighbors": [1, None]}], "empty id"),
        ([NEW | {"neighbors": [1.5]}], "text or a whole number"),
        ([NEW | {"neighbors": [[1]]}], "text or a whole number"),
        ([NEW | {"neighbors": 1}], "'1' is not a list"),
        ([NEW, NEW | {"id": "y", "neighbors": 1}], "some cells are lists"),
        ([NEW | {"weights": [1]}], "differ in length"),
        ([NEW | {"weights": [1, -0.5]}], "neighbor of 'x' has the weight -0.5"),
        ([NEW | {"weights": [1, None]}], "has the weight nan"),
        ([NEW | {"directions": ["in", "out"]}], "undirected"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(ready, request_, words):
    with pytest.raises(gcn.InputError, match=words):
        ready.predict(request_)


def test_requests_past_a_limit_are_refused(ready):
    new = pd.DataFrame({"id": np.arange(model.MAX_COMPUTED_ROWS + 1) + 1000}).assign(neighbors="[]")
    for request, options, words in (
        (pd.DataFrame({"id": np.zeros(model.MAX_ROWS + 1, int)}), {}, "1,000,001 rows"),
        (new, {}, "10,001 new nodes"),
        (new.assign(id=0), {"embedding": True}, "10,001 rows"),
        ([NEW | {"neighbors": np.zeros(model.MAX_NEIGHBORS + 1, int)}], {}, "1,000,001 neighbors"),
    ):
        with pytest.raises(gcn.InputError, match=words):
            ready.predict(request, **options)


def test_raw_columns_are_read_by_the_training_encoders(served, tmp_path):
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame(
        {
            "key": [f"n{at}" for at in range(90)],
            "weights": rng.normal(50, 5, 90),
            "kind": rng.choice(["a", "b", "c"], 90),
            "seen": pd.date_range("2024-01-01", periods=90),
            "y": rng.choice(["u", "v"], 90),
        }
    )
    edges = pd.DataFrame({"source": nodes.key, "target": np.roll(nodes.key, 1)})
    snapshot = gcn.prepare(edges, nodes, store=tmp_path, name="g", label="y")
    graph, encoders = gcn.load(snapshot), gcn.store.load_encoders(snapshot)
    fitted = gcn.fit(graph, "gcn", 1, "cpu", epochs=3)
    # The category is new, and the number is far from the training mean.
    nodes.loc[90] = ["n90", 80.0, "unseen", pd.Timestamp("2024-05-01"), None]
    edges.loc[90] = ["n90", "n3"]
    later = gcn.load(gcn.prepare(edges, nodes, store=tmp_path, name="g", label="y"), encoders=encoders)
    row = {"id": "n90", "feature_weights": 80, "kind": "unseen", "seen": "2024-05-01", "neighbors": ["n3"]}
    answers = served(graph, fitted, encoders=encoders).predict(row)
    expected = fitted.predict_proba(later, [later.ids.to_pylist().index("n90")])
    assert_allclose(answers.filter(like="p_"), expected, atol=1e-6)


def test_held_out_labels_stay_out_of_the_model(served, ready, graphs, fitted):
    labels = np.where(graphs.before.split == gcn.Split.TRAIN, graphs.before.labels, 0)
    other = served(replace(graphs.before, labels=labels), fitted).folder.path
    for file in filter(lambda path: path.is_file(), other.rglob("*")):
        assert file.read_bytes() == (ready.folder.path / file.relative_to(other)).read_bytes()


def test_looking_up_imports_no_torch(ready):
    script = (
        "import sys, gcn.serving as s; s.Model(sys.argv[1]).predict({'id': 1}, top_k=2); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, ready.folder.path], text=True).split()
    assert "gcn.serving.model" in modules
    assert not {"torch", "numba"} & set(modules)


def test_a_model_from_a_later_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 99}')
    with pytest.raises(gcn.InputError, match="newer gcnflow"):
        Folder(tmp_path)
