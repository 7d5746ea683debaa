import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

QUICK = ("run", "digits", "--model", "gcn", "--seeds", "2", "--set", "epochs=30")
ENDLESS = ("run", "digits", "--model", "gcn", "--set", "epochs=200000", "--set", "patience=none")
CONSUMER = """
import sys, mlflow, pandas
for name in ("gcn", "infra", "tasks", "flows", "torch"):
    sys.modules[name] = None  # Importing any of them now fails.
model = mlflow.pyfunc.load_model("models:/digits@champion")
print(model.predict(pandas.DataFrame({"id": [str(node) for node in range(1797)]})).to_json(orient="records"))
"""


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_training(terminal):
    ready = (terminal.home / "mlflow/mlflow.db").exists() and any(
        terminal.home.glob("store/graphs/*/*/manifest.json")
    )
    return ready and terminal.rows(
        "prefect", "select 1 from task_run where name like 'train gcn%' and state_type = 'RUNNING'"
    )


def test_one_command_leaves_a_champion_that_mlflow_alone_loads_and_its_whole_history(terminal):
    from sklearn.datasets import load_digits

    report = terminal.json(*QUICK)
    assert {"nodes": 1797, "features": 64, "classes": 10}.items() <= report["graph"].items()
    assert [result["recipe"] for result in report["results"]] == ["gcn", "mlp", "label-propagation"]
    expected = {"name": "digits", "version": 1, "uri": "models:/digits/1", "recipe": "gcn", "promoted": True}
    assert expected.items() <= report["registered"].items()
    assert report["registered"]["test_accuracy"] > 0.8

    assert terminal.rows("prefect", "select name, state_type from flow_run") == [
        ("train digits", "COMPLETED")
    ]
    tasks = dict(terminal.rows("prefect", "select name, state_type from task_run"))
    assert {"train gcn, seeds 0-1", "evaluate mlp", "register digits"} <= tasks.keys()
    assert set(tasks.values()) == {"COMPLETED"}
    assert not any(terminal.folder.iterdir())

    (terminal.home / "store").rename(terminal.home / "gone")
    variables = {
        "MLFLOW_TRACKING_URI": report["tracking_uri"],
        "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
    }
    answers = subprocess.check_output(
        [sys.executable, "-c", CONSUMER], env=os.environ | variables, cwd=terminal.folder
    )
    labels = [int(row["label"]) for row in json.loads(answers)]
    assert (labels == load_digits().target).mean() > 0.8


@pytest.mark.slow
def test_the_same_run_twice_at_once_in_a_new_workspace(terminal):
    processes = [terminal.start(*QUICK, "--json") for _ in range(2)]
    reports = [json.loads(terminal.finish(process))["registered"] for process in processes]
    assert [report["version"] for report in reports] == [1, 1]
    assert sum(report["promoted"] for report in reports) == 1


@pytest.mark.slow
def test_four_different_runs_at_once_leave_four_versions_and_the_best_as_champion(terminal):
    command = "run", "digits", "--model", "mlp", "--seeds", "1", "--json", "--set"
    processes = [terminal.start(*command, f"epochs={epochs}") for epochs in (4, 60, 8, 16)]
    reports = [json.loads(terminal.finish(process)) for process in processes]
    scores = {
        report["registered"]["version"]: report["results"][0]["validation_accuracy_ensemble"]
        for report in reports
    }
    assert sorted(scores) == [1, 2, 3, 4]
    assert len(set(scores.values())) > 2
    aliases = dict(terminal.rows("mlflow", "select alias, version from registered_model_aliases"))
    assert scores[aliases["champion"]] == max(scores.values())


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_in_training_leaves_no_process_no_version_and_no_open_run(terminal, family, how):
    process = terminal.start(*ENDLESS)
    wait_until(lambda: is_training(terminal))
    children = family(process.pid)
    assert children.listening() == {"127.0.0.1"}

    os.killpg(process.pid, how)
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 130, errors
    assert "Traceback" not in errors
    assert not children.survivors(0)
    assert terminal.rows("mlflow", "select status from runs") == [("KILLED",)]
    assert not terminal.rows("mlflow", "select * from registered_models")
    states = terminal.rows("prefect", "select state_type from task_run union select state_type from flow_run")
    assert not {("RUNNING",), ("PENDING",), ("SCHEDULED",)} & set(states)
    assert not any(terminal.home.glob("store/fits/*/gcn-*"))


@pytest.mark.slow
def test_a_run_killed_while_its_databases_are_made_leaves_no_process_and_the_next_succeeds(terminal, family):
    process = terminal.start(*QUICK)
    wait_until((terminal.home / "mlflow/mlflow.db").exists)
    children = family(process.pid)
    process.kill()
    assert len(children.members) >= 2
    assert not children.survivors(180)
    assert terminal.json(*QUICK)["registered"]["promoted"]


@pytest.mark.slow
def test_mistakes_found_in_the_flow_are_one_message(terminal, tmp_path):
    terminal.environment |= {"CUDA_VISIBLE_DEVICES": "", "GCNFLOW_MIRROR": str(tmp_path)}
    assert "--device cuda needs a GPU" in terminal.refusal("run", "digits", "--device", "cuda")
    assert "ind.cora" in terminal.refusal("run", "cora")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        terminal.environment["DASK_SCHEDULER_ADDRESS"] = f"tcp://{address}"
        assert "DASK_SCHEDULER_ADDRESS" in terminal.refusal(*QUICK)
        terminal.environment["PREFECT_API_URL"] = f"http://{address}/api"
        assert "PREFECT_API_URL" in terminal.refusal(*QUICK)


@pytest.mark.slow
def test_a_prepared_graph_trains_from_its_uri_in_a_job_file(terminal):
    graph = terminal.json("prepare", "digits")
    assert list(graph) == ["graph"]
    job = f"dataset: {graph['graph']['uri']}\nname: nightly\nmodel: mlp\nseeds: 1\nset: {{epochs: 30}}\n"
    (terminal.folder / "job.yaml").write_text(job)
    output = terminal.finish(terminal.start("run", "job.yaml"))
    assert "Registered models:/nightly/1 (mlp, 1 seed" in output
    assert [line.split()[0] for line in output.splitlines() if "±" in line] == ["mlp", "label-propagation"]
