"""`gcnflow predict` and the scoring flow, on a model trained from tables."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gcn
from flows.cli import main
from flows.job import Job
from flows.score import score
from flows.scoring_job import ScoringJob
from flows.train import train
from gcn.serving import Folder
from infra import registry, workspace

CLASSES = ["-1", "<b>x</b>", "=1+1"]
OPTIONS = {"label": "kind", "source": "from", "target": "to", "weight": "strength"}
KNOWN = 300


@pytest.fixture(scope="module")
def files(pipeline, tmp_path_factory):
    """A graph's tables before it grew, the rows that came later, and both together."""
    rng, folder, total = np.random.default_rng(0), tmp_path_factory.mktemp("tables"), KNOWN + 8
    kind, ids = np.arange(total) % 3, np.array(["007", "7", "@home", *(f"n{at}" for at in range(3, total))])
    nodes = pd.DataFrame(
        {
            "key": ids,
            "size": kind + rng.normal(0, 0.5, total) + 9 * (np.arange(total) >= KNOWN),
            "colour": np.where(np.arange(total) < KNOWN, rng.choice(["red", "blue"], total), "new"),
            "kind": np.array(CLASSES)[kind],
        }
    )
    source = np.arange(total).repeat(2)
    target = (source - 3 * rng.integers(1, 9, len(source))) % KNOWN
    edges = pd.DataFrame(
        {"from": ids[source], "to": ids[target], "strength": rng.integers(1, 4, len(source))}
    )
    edges.loc[len(edges)] = ["n297", "n100", 5]  # a new edge between known nodes
    for name, own, links in (
        ("old", nodes[:KNOWN], edges[: 2 * KNOWN]),
        ("new", nodes[KNOWN:][["size", "colour", "key"]], edges[2 * KNOWN :]),
        ("all", nodes, edges),
    ):
        own.to_csv(folder / f"{name}-nodes.csv", index=False)
        links.to_csv(folder / f"{name}-edges.csv", index=False)
    tables = {"edges": folder / "old-edges.csv", "nodes": folder / "old-nodes.csv"}
    job = Job(**tables, **OPTIONS, name="things", model="gcn", seeds=2, set={"epochs": 30})
    assert train(job).registered.decision.promoted
    return folder


@pytest.fixture(scope="module")
def later(files):
    """The grown graph's snapshot, and the model's full forward pass there."""
    tables = files / "all-edges.csv", files / "all-nodes.csv"
    snapshot = gcn.prepare(*tables, store=workspace.store(), name="grown", **OPTIONS)
    with registry.opened("things", 1) as path:
        folder = Folder(path)
        graph = gcn.load(snapshot, encoders=folder.encoders)
        assert folder.encoders != gcn.store.load_encoders(snapshot)
        return snapshot, pd.DataFrame(folder.fitted.predict_proba(graph).numpy(), graph.ids.to_pylist())


@pytest.fixture
def predict(files, capsys, monkeypatch):
    def run(*arguments, status=0):
        capsys.readouterr()
        assert main(["predict", *map(str, arguments)]) == status
        return capsys.readouterr()[bool(status)]

    monkeypatch.chdir(files)
    return run


def agree(answers, expected):
    assert_allclose(answers.filter(regex="^p_"), expected.loc[answers.id], atol=1e-5)


def test_text_is_exact_in_parquet_and_stays_text_in_csv(predict):
    assert "300 answers of models:/things/1" in predict("models:/things@champion", "--out", "all.parquet")
    exact = pd.read_parquet("all.parquet")
    assert list(exact) == [
        "id",
        "label",
        "confidence",
        *(f"p_{name}" for name in CLASSES),
        "model",
        "model_version",
    ]
    assert (set(exact.label), set(exact.model), set(exact.model_version)) == (set(CLASSES), {"things"}, {1})
    shown = pd.read_csv(io.StringIO(predict("things", "--ids", "@home,007,7,@home")), dtype=str)
    assert list(shown.id) == ["'@home", "007", "7", "'@home"]
    assert list(shown.label) == ["'=1+1", "-1", "<b>x</b>", "'=1+1"]


@pytest.mark.parametrize("rows", ["new", "all"])
def test_a_file_of_new_nodes_is_scored_as_in_the_grown_graph(predict, later, rows):
    predict(
        "things/1", "--nodes", f"{rows}-nodes.csv", "--edges", f"{rows}-edges.csv", "--out", "new.parquet"
    )
    answers = pd.read_parquet("new.parquet")
    assert list(answers.id) == list(pd.read_csv(f"{rows}-nodes.csv", dtype=str).key)
    agree(answers[-8:], later[1])


def test_neighbors_may_be_a_column_of_the_node_file(predict, later):
    nodes, edges = pd.read_csv("new-nodes.csv"), pd.read_csv("new-edges.csv")[:-1]
    lists = edges.groupby("from").agg(neighbors=("to", list), weights=("strength", list))
    nodes.join(lists, on="key").to_csv("lists.csv", index=False)
    edges.to_csv("links.csv", index=False)
    assert predict("things", "--nodes", "lists.csv") == predict(
        "things", "--nodes", "new-nodes.csv", "--edges", "links.csv"
    )


def test_the_flow_scores_the_newest_snapshot_with_the_models_own_encoders(files, later):
    scored = score(ScoringJob(model="things", graph="grown", out=files / "out/grown.parquet", embedding=True))
    answers = pd.read_parquet(scored.out)
    assert (scored.version, scored.rows, len(answers)) == (1, KNOWN + 8, KNOWN + 8)
    agree(answers, later[1])
    assert np.stack(answers.embedding).std(0).any()


def test_options_reach_every_kind_of_output(predict, later):
    options = "things", "--graph", later[0].uri, "--ids", "n301,7", "--top-k", "2", "--embedding"
    rows = json.loads(predict(*options, "--json"))["predictions"]
    assert [row["id"] for row in rows] == ["n301", "7"]
    assert rows[0]["confidence_2"] == pytest.approx(sorted(later[1].loc["n301"])[1], abs=1e-5)
    predict(*options, "--out", "wide.csv")
    assert_allclose(pd.read_csv("wide.csv").filter(like="embedding_"), [row["embedding"] for row in rows])


def test_a_job_files_paths_start_from_its_folder(predict, files, tmp_path, monkeypatch):
    (files / "job.yaml").write_text(
        "model: things\nnodes: new-nodes.csv\nedges: new-edges.csv\nout: job.csv\n"
    )
    monkeypatch.chdir(tmp_path)
    predict(files / "job.yaml")
    assert len(pd.read_csv(files / "job.csv")) == 8


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--ids 7,z", "no node with the id 'z'"),
        ("--ids ,", "names no node"),
        ("--nodes new-nodes.csv", "need their edges"),
        ("--nodes new-edges.csv", "new-edges.csv"),
        ("--nodes absent.csv", "absent.csv"),
        ("--nodes few.csv --edges new-edges.csv", "neither in the model's graph"),
        ("--edges new-edges.csv", "goes with --nodes"),
        ("--nodes kept.csv", "would overwrite"),
        ("--graph absent", "no graph named 'absent'"),
        ("--graph grown --ids z", "no node with the id 'z'"),
        ("--top-k 0", "--top-k"),
        ("--out answers.xlsx", ".csv or .parquet"),
        ("--out kept.csv/answers.csv", "Cannot write"),
    ],
)
def test_a_mistake_is_named_and_the_earlier_file_stays(predict, files, later, arguments, words):
    (files / "kept.csv").write_text("earlier")
    pd.read_csv("new-nodes.csv")[:2].to_csv("few.csv", index=False)
    assert words in predict("things", "--out", "kept.csv", *arguments.split(), status=2)
    assert (files / "kept.csv").read_text() == "earlier"


def test_unrelated_jobs_whose_files_have_one_name_keep_their_own_champions(files, tmp_path):
    for folder in "shop", "school":
        (tmp_path / folder).mkdir()
        tables = {kind: tmp_path / folder / f"{kind}.csv" for kind in ("nodes", "edges")}
        for kind, path in tables.items():
            path.write_bytes((files / f"old-{kind}.csv").read_bytes())
        train(Job(**tables, **OPTIONS, model="label-propagation", seeds=1, set={"epochs": 1}))
    assert registry.aliases("shop-kind") == registry.aliases("school-kind") == {"champion": 1}
