import pytest

from flows.job import Job
from flows.reproduce import reproduce
from flows.reproduction import Reproduction
from flows.train import train
from gcn.published import TABLES, markdown
from infra import tracking


def test_auto_records_its_trials_and_registers_the_winner(pipeline):
    job = Job(
        dataset="digits", model=["auto"], seeds=2, set={"trials": 4}, metric="macro_f1", name="searched"
    )
    outcome = train(job)
    winner = outcome.registered.result
    assert (winner.recipe, winner.metric) == ("auto", "macro_f1")
    assert winner.validation.ensemble["macro_f1"] > 0.9

    def runs(name):
        experiment = tracking.client().get_experiment_by_name("searched").experiment_id
        return tracking.client().search_runs([experiment], f"attributes.run_name LIKE '{name}'")

    [search] = runs("search")
    assert [run.data.tags["mlflow.parentRunId"] for run in runs("trial %")] == [search.info.run_id] * 4
    assert train(job).registered.version == outcome.registered.version
    assert len(runs("search")) == 1


def test_a_budget_needs_a_search():
    with pytest.raises(ValueError, match="--model auto"):
        Job(dataset="digits", budget=10)


@pytest.mark.slow
def test_reproduce_measures_each_row_on_each_dataset(pipeline, shared_data, monkeypatch):
    monkeypatch.setenv("GCNFLOW_MIRROR", str(shared_data / "mirror"))
    scores = reproduce(Reproduction(tables=["papers"], seeds=2))["papers"]
    for row, measured in zip(TABLES["papers"], scores, strict=True):
        for published, own in zip(row.published, measured, strict=True):
            assert 100 * own.mean["accuracy"] > published - 2
    assert "| 81.5 / 70.3 / 79.0 |" in markdown(TABLES["papers"], scores)
