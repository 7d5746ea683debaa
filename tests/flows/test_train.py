import json
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import gcn
from flows.job import Job
from flows.train import train
from infra import archives, digests, registry, tracking

JOB = {"dataset": "digits", "model": ["gcn"], "seeds": 11, "set": {"epochs": 20}}


@pytest.fixture(scope="module")
def outcome(pipeline):
    return train(Job(**JOB))


@pytest.fixture(scope="module")
def model_folder(outcome):
    return Path(tracking.client().get_model_version_download_uri("digits", "1").removeprefix("file://"))


def test_each_recipe_has_a_run_with_parameters_scores_curves_and_digests(outcome):
    client = tracking.client()
    parent = client.get_model_version("digits", "1").run_id
    experiment = client.get_run(parent).info.experiment_id
    runs = {
        run.info.run_name: run
        for run in client.search_runs([experiment], f"tags.mlflow.parentRunId = '{parent}'")
    }
    assert runs.keys() == {"gcn", "mlp", "label-propagation"}
    run = runs["gcn"]
    assert run.info.status == "FINISHED"
    assert {"epochs": "20", "seeds": "11"}.items() <= run.data.params.items()
    assert run.data.tags["gcnflow.graph_digest"] == outcome.snapshot.digest
    assert run.data.tags["gcnflow.code_digest"] == digests.code()
    curve = next(name for name in run.data.metrics if name.startswith("curve/"))
    assert len(client.get_metric_history(run.info.run_id, curve)) > 1
    details = json.loads(Path(run.info.artifact_uri.removeprefix("file://"), "evaluation.json").read_text())
    assert np.shape(details["test"]["confusion"]) == (10, 10)
    assert run.data.metrics["test_accuracy_mean"] == pytest.approx(
        np.mean(details["test"]["seeds"]["accuracy"])
    )


def test_the_model_answers_with_the_mean_of_all_groups_of_seeds(outcome, model_folder):
    groups = []
    for uri in outcome.registered.result.fits:
        with archives.reading(uri) as folder:
            groups.append(gcn.Fitted.load(folder))
    assert [len(group.seeds) for group in groups] == [10, 1]
    nodes = groups[0].kept[[35, 0, 35]].tolist()
    expected = np.concatenate([group.by_seed(nodes) for group in groups]).mean(0)
    model = mlflow.pyfunc.load_model(str(model_folder))
    for ids in (list(map(str, nodes)), nodes):
        answers = model.predict(pd.DataFrame({"id": ids}))
        assert list(answers) == ["id", "label", "confidence", *(f"p_{digit}" for digit in range(10))]
        assert list(answers.id) == list(map(str, nodes))
        assert list(answers.label) == list(map(str, expected.argmax(1)))
        np.testing.assert_allclose(answers.filter(like="p_"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("ids", "words"), [(["0", "z"], "'z'"), (["0", None], "empty"), ([1.0], "whole number")]
)
def test_the_model_refuses_ids_that_it_cannot_answer(model_folder, ids, words):
    with pytest.raises(Exception, match=words):
        mlflow.pyfunc.load_model(str(model_folder)).predict(pd.DataFrame({"id": ids}))


def test_the_model_holds_no_pickle_and_its_library_is_named_by_content(model_folder):
    assert [path.name for path in (model_folder / "code").iterdir()] == [f"gcn_{digests.library()}"]
    suffixes = {path.suffix for path in model_folder.rglob("*")}
    assert ".safetensors" in suffixes
    assert not suffixes & {".pkl", ".pickle", ".pt", ".pth"}


def test_an_unchanged_job_trains_and_registers_nothing_and_a_changed_one_does(outcome, pipeline):
    def fits():
        return {path: path.stat().st_mtime_ns for path in pipeline.glob("store/fits/*/gcn-*")}

    before = fits()
    assert len(before) == 2
    again = train(Job(**JOB, device="cpu")).registered
    assert (again.version, again.new, fits()) == (1, False, before)
    changed = train(Job(**JOB | {"seeds": 10})).registered
    assert (changed.version, changed.new, fits()) == (2, True, before)
    assert registry.aliases("digits")[changed.decision.alias] == 2


def test_test_labels_change_no_selection_and_no_promotion(outcome, pipeline):
    graph = gcn.load(outcome.snapshot.uri)
    labels, test = graph.labels.copy(), graph.nodes_in(gcn.Split.TEST)
    labels[test] = np.random.default_rng(0).permutation(labels[test])
    shuffled = gcn.save(replace(graph, labels=labels), str(pipeline / "store"), "shuffled")
    other = train(Job(**JOB | {"dataset": shuffled.uri}))
    assert [result.validation for result in other.results] == [
        result.validation for result in outcome.results
    ]
    assert other.registered.decision.promoted
    assert other.registered.result.test.ensemble["accuracy"] < 0.2
