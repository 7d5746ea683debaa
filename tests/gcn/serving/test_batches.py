"""A file of new nodes, as people save it, gives the answers of a clean one or names the cause."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gcn
from gcn.serving import batches

NEW = "id,city,size,share\nx,Zürich,1.234,0.5\n"


@pytest.fixture(scope="module")
def train(served, tmp_path_factory):
    def train(ids=range(60), mark=".", **options):
        folder, rows = tmp_path_factory.mktemp("tables"), pd.RangeIndex(len(ids))
        nodes = pd.DataFrame({"id": ids, "size": rows / 8, "share": rows % 7 / 8, "type": rows % 2})
        nodes["city"] = [("Zürich", "Paris", "Bern")[row % 3] for row in rows]
        nodes.to_csv(folder / "nodes.csv", index=False, decimal=mark, encoding=options.get("encoding"))
        edges = pd.DataFrame({"source": ids[1:], "target": ids[:-1]})
        snapshot = gcn.prepare(edges, folder / "nodes.csv", store=folder, name="g", label="type", **options)
        graph = gcn.load(snapshot)
        fitted, facts = gcn.fit(graph, "gcn", 1, "cpu", epochs=3), {"options": snapshot.manifest()["options"]}
        return served(graph, fitted, encoders=gcn.store.load_encoders(snapshot), facts=facts)

    return train


@pytest.fixture(scope="module")
def model(train):
    return train()


@pytest.fixture
def score(tmp_path):
    def score(model, nodes, edges="source,target\nx,3\n", **options):
        files = tmp_path / "new.csv", tmp_path / "links.csv"
        for file, text in zip(files, (nodes, edges), strict=True):
            file.write_text(text, "utf-8")
        return next(batches.of_files(model, *files, [], 0, False, **options))

    return score


def test_a_row_of_totals_is_refused_unless_the_graph_has_such_a_node(train, model, score):
    with pytest.raises(gcn.InputError, match=r"Row 3 of .*new.csv looks like a row of totals"):
        score(model, NEW + "Total,,1.234,n.a.\n")
    named = train([*map(str, range(59)), "sum"])
    assert list(score(named, NEW + "sum,,1,1\n").id) == ["x", "sum"]


def test_an_id_with_leading_zeros_is_not_the_known_integer(model, score):
    answers = score(model, "id,city,size,share\n007,Zürich,1.234,0.5\n", "source,target\n007,3\n")
    assert_frame_equal(answers, score(model, NEW).assign(id="007"))


@pytest.mark.parametrize(
    ("id_", "edge"), [("7.0", "x,3"), ("1.2E+15", "x,3"), ("70.0", "70,3"), ("y", "x,3.0")]
)
def test_an_id_saved_as_a_decimal_is_named_and_not_taken_for_a_new_node(model, score, id_, edge):
    with pytest.raises(gcn.InputError, match="a whole number saved as a decimal"):
        score(model, NEW + f"{id_},Paris,1,1\n", f"source,target\n{edge}\n")


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_the_files_own_decimal_mark_comes_first_and_then_that_of_training(train, score, options):
    model = train(mark=",", **options)
    row = {"id": "x", "city": "Zürich", "size": 1.234, "share": 1, "neighbors": ["3"]}
    assert_frame_equal(score(model, NEW), model.predict(row | {"share": 0.5}))
    assert_frame_equal(score(model, 'id,city,size,share\nx,Zürich,"1,234",1\n'), model.predict(row))


def test_a_comma_that_could_be_a_decimal_mark_unlike_in_training_is_refused(model, score):
    nodes = "id;city;size;share\nx;Zürich;1,234;1\n"
    with pytest.raises(gcn.InputError, match=r"'size', the mark in '1,234' .* --decimal"):
        score(model, nodes)
    assert_frame_equal(score(model, nodes, decimal=","), score(model, nodes.replace(",", ".")))


def test_a_point_that_could_separate_thousands_as_in_training_is_refused(train, score):
    with pytest.raises(gcn.InputError, match=r"'size', the mark in '1.234' .* --decimal"):
        score(train(mark=",", decimal=","), "id,city,size,share\nx,Zürich,1.234,1\n")


def test_the_encoding_of_the_training_files_does_not_garble_utf_8(train, model, score):
    assert_frame_equal(score(train(encoding="cp1252"), NEW), score(model, NEW))
