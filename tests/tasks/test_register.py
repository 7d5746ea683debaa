"""Promotion, through the task and a real registry."""

import shutil
from pathlib import Path
from uuid import uuid4

import mlflow
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gcn
from gcn.serving import Model
from infra import archives, cluster, exports, fits, promotion, registry, tracking, workspace
from tasks.register import register

GOOD = {"epochs": 60}


@pytest.fixture(scope="module", autouse=True)
def _close_cluster():
    yield
    cluster.close()


def tables(count=600, seed=0, noise=0.0):
    """The first `count` nodes of a graph that grows. Ids are text, and `noise` spoils the training labels."""
    rng, total = np.random.default_rng(seed), 900
    kind = rng.integers(3, size=total)
    nodes = pd.DataFrame(
        {
            "id": [f"n{at}" for at in range(total)],
            "size": kind + rng.normal(0, 0.8, total),
            "colour": np.array(list("rgb"))[
                np.where(rng.random(total) < 0.6, kind, rng.integers(3, size=total))
            ],
            "y": np.array(["a", "b", "c"])[kind],
            "part": rng.choice(["train", "validation", "test"], total),
        }
    )
    source, target = rng.integers(total, size=(2, 6000))
    kept = ((kind[source] == kind[target]) | (rng.random(6000) < 0.1)) & (np.maximum(source, target) < count)
    spoilt = (nodes.part == "train") & (rng.random(total) < noise)
    nodes.loc[spoilt, "y"] = rng.choice(["a", "b", "c"], spoilt.sum())
    return pd.DataFrame({"source": source[kept], "target": target[kept]}).map("n{}".format), nodes[
        :count
    ].copy()


def stored(edges, nodes, label="y", **options):
    return gcn.prepare(edges, nodes, store=workspace.store(), name="g", label=label, split="part", **options)


def trained(snapshot, recipe="gcn", **overrides):
    uri = f"{workspace.store()}/fits/{uuid4().hex}.zip"
    with archives.writing(uri) as folder:
        gcn.fit(gcn.load(snapshot), recipe, 2, "cpu", **overrides).save(folder)
    return fits.assess(snapshot.uri, [uri])


class Line:
    """One registered model's versions."""

    def __init__(self):
        self.name = uuid4().hex

    def add(self, snapshot, result, identity=None):
        with tracking.run(self.name, "test", {}, {}) as run:
            return register.fn(self.name, identity or uuid4().hex, snapshot, result, run)

    def model(self, version):
        with registry.opened(self.name, version) as folder:
            return Model(folder)

    def version(self, version):
        return tracking.client().get_model_version(self.name, str(version))

    @property
    def aliases(self):
        return registry.aliases(self.name)


@pytest.fixture(scope="module")
def first():
    snapshot = stored(*tables())
    return snapshot, trained(snapshot, **GOOD)


@pytest.fixture
def line(first):
    line = Line()
    assert line.add(*first).decision.promoted
    return line


def test_a_model_that_always_says_the_commonest_class_is_not_promoted():
    labels, split = np.array([0] * 200 + [1] + [0] * 400 + [1]), np.array([1] * 201 + [2] * 401)
    graph = gcn.Graph.from_edges(
        [0], [1], num_nodes=602, features=np.ones((602, 2)), labels=labels, split=split
    )
    snapshot = gcn.save(graph, workspace.store(), "skewed")
    result, line = trained(snapshot, "mlp", metric="accuracy"), Line()
    assert result.validation.ensemble["accuracy"] == pytest.approx(0.9975, abs=1e-4)
    assert result.validation.ensemble["macro_f1"] == pytest.approx(0.4994, abs=1e-4)
    assert "commonest class" in line.add(snapshot, result).decision.reason
    assert line.aliases == {}


def test_on_an_unchanged_graph_a_loser_is_the_challenger_and_a_tie_wins(line, first):
    snapshot, result = first
    decision = line.add(snapshot, trained(snapshot, "mlp", **GOOD)).decision
    assert decision.score < decision.champion_score == pytest.approx(result.validation.ensemble["accuracy"])
    assert line.aliases == {"champion": 1, "challenger": 2}
    assert promotion.Decision.from_tags(line.version(2).tags) == decision
    assert line.add(snapshot, result).decision.promoted
    assert line.aliases["champion"] == 3


def test_a_champion_that_wins_is_registered_over_the_new_snapshot_with_its_own_encoders(line, first):
    edges, nodes = tables(800, noise=1)
    nodes.loc[600:, "colour"] = nodes.colour[600:].replace("r", "crimson")
    nodes.loc[790:, "size"] += 30
    nodes.loc[795:, "y"] = "a new class"
    snapshot = stored(edges, nodes)
    result = trained(snapshot, "mlp", **GOOD)
    registered = line.add(snapshot, result, "carried")
    assert (registered.decision.carried, registered.result.recipe, line.aliases) == (
        True,
        "gcn",
        {"champion": 2},
    )
    assert line.version(2).tags[registry.GRAPH_DIGEST] == snapshot.digest

    old, carried = line.model(1), line.model(2)
    assert carried.folder.encoders == old.folder.encoders != gcn.store.load_encoders(snapshot)
    graph = gcn.load(snapshot, encoders=old.folder.encoders)
    answers = carried.predict({"id": graph.ids.to_pylist()})
    assert_allclose(answers.filter(like="p_"), old.folder.fitted.predict_proba(graph), atol=1e-6)
    test = nodes[nodes.part == "test"]
    accuracy = (carried.predict(test[["id"]]).label == test.y).mean()
    assert registered.result.test.ensemble["accuracy"] == pytest.approx(accuracy)
    assert carried.folder.trained == old.folder.trained

    again = line.add(snapshot, result, "carried")
    assert (again.new, again.result.recipe, again.result.test) == (False, "gcn", registered.result.test)


def test_a_better_model_on_a_new_snapshot_wins_when_the_old_one_is_gone():
    line, before = Line(), stored(*tables(500))
    line.add(before, trained(before, "mlp", **GOOD))
    shutil.rmtree(before.uri)
    snapshot = stored(*tables(800))
    registered = line.add(snapshot, trained(snapshot, **GOOD))
    assert (registered.decision.carried, registered.result.recipe, line.aliases) == (
        False,
        "gcn",
        {"champion": 2},
    )


def test_the_champion_is_not_compared_on_nodes_that_it_trained_on(line):
    edges, nodes = tables()
    before = (nodes.part == "validation").sum()
    nodes.loc[nodes.index[nodes.part == "train"][:50], "part"] = "validation"
    snapshot = stored(edges, nodes)
    assert line.add(snapshot, trained(snapshot, **GOOD)).decision.nodes == before


def test_test_labels_change_no_decision(first):
    decisions = []
    for shuffled in False, True:
        (edges, nodes), line = tables(700), Line()
        if shuffled:
            nodes.loc[nodes.part == "test", "y"] = np.roll(nodes.y[nodes.part == "test"], 1)
        line.add(*first)
        snapshot = stored(edges, nodes)
        decisions.append(line.add(snapshot, trained(snapshot, **GOOD)).decision)
    assert decisions[0] == decisions[1]


@pytest.mark.parametrize("change", ["label column", "lacks the classes 'c'", "in common", "other edges"])
def test_a_model_of_something_else_does_not_replace_the_champion(line, change):
    (edges, nodes), label = tables(seed=int(change == "other edges")), "y"
    if change == "label column":
        nodes, label = nodes.rename(columns={"y": "z"}), "z"
    elif change == "in common":
        edges, nodes = "other " + edges, nodes.assign(id="other " + nodes.id)
    elif change != "other edges":
        nodes["y"] = nodes.y.replace("c", "b")
    snapshot = stored(edges, nodes, label)
    assert change in line.add(snapshot, trained(snapshot, **GOOD)).decision.reason
    assert line.aliases == {"champion": 1, "challenger": 2}


def test_a_champion_whose_columns_are_gone_gives_way_unless_the_new_model_is_clearly_worse(line):
    edges, nodes = tables()
    snapshot = stored(edges, nodes.rename(columns={"colour": "hue"}))
    assert "cannot read" in line.add(snapshot, trained(snapshot, "mlp", **GOOD)).decision.reason
    assert line.aliases == {"champion": 1, "challenger": 2}
    assert line.add(snapshot, trained(snapshot, **GOOD)).decision.promoted


def test_a_tied_model_needs_more_than_noise_to_win_and_a_tied_champion_to_stay(first):
    snapshot, portable = first[0], trained(first[0], "mlp", **GOOD)
    featureless = stored(*tables(), ignore=["size", "colour"])
    tied, weak = trained(featureless, **GOOD), trained(featureless, "label-propagation", steps=1)
    assert (tied.hops, exports.outranks(featureless.uri, tied, weak)) == (None, True)
    assert not exports.outranks(featureless.uri, tied, tied)

    line = Line()
    line.add(featureless, tied)
    assert "is worse beyond noise" in line.add(snapshot, portable).decision.reason
    assert (
        "not worse beyond noise"
        in line.add(featureless, trained(featureless, "label-propagation")).decision.reason
    )
    assert "not better beyond noise" in line.add(featureless, tied).decision.reason
    assert line.aliases == {"champion": 3, "challenger": 4}


def test_a_run_that_was_killed_before_its_alias_is_completed_but_a_rollback_stands(line, first, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(promotion, "settle", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        line.add(*first, "killed")
    assert line.aliases == {"champion": 1}
    again = line.add(*first, "killed")
    assert (again.new, again.decision.promoted, line.aliases) == (False, True, {"champion": 2})
    promotion.rollback(line.name)
    assert not line.add(*first, "killed").decision.promoted
    assert line.aliases == {"champion": 1}


def test_nothing_is_promoted_without_a_lock_that_all_writers_share(first, monkeypatch):
    line = Line()
    monkeypatch.setattr(tracking, "sqlite_file", lambda address: None)
    assert "PREFECT_API_URL" in line.add(*first).decision.reason
    assert line.aliases == {}


def test_a_champion_from_elsewhere_is_left_alone(first):
    line = Line()
    tracking.client().create_registered_model(line.name)
    tracking.client().create_model_version(line.name, "/nowhere")
    promotion.promote(line.name, 1)
    assert "not made by gcnflow" in line.add(*first).decision.reason
    assert line.aliases == {"champion": 1, "challenger": 2}


def test_remote_workers_get_the_champion_through_the_store(line, first, monkeypatch):
    cluster.client()
    monkeypatch.setattr(cluster, "is_local", lambda: False)
    assert line.add(*first).decision.nodes
    assert not list(Path(workspace.store(), "scratch").glob("model-*"))


def test_the_card_gives_data_recipe_scores_and_input_and_users_text_stays_text():
    edges, nodes = tables()
    nodes = nodes.assign(y=nodes.y.replace({"a": "<b>x</b>", "b": "`[x](y)"}))
    line, snapshot = Line(), stored(edges, nodes)
    result = trained(snapshot, **GOOD)
    line.add(snapshot, result)
    card, folder = line.version(1).description, line.model(1).folder.path.parents[1]
    assert card == (folder / "README.md").read_text("utf-8")
    accuracy = f"{result.test.ensemble['accuracy']:.4f}"
    for words in snapshot.digest, "`gcn`", accuracy, "`colour` (category)", "`<b>x</b>`", "`` `[x](y) ``":
        assert words in card
    inputs = mlflow.models.Model.load(folder).signature.inputs
    assert inputs.input_names() == ["id", "neighbors", "weights", "directions", "size", "colour"]
