"""A team that has only the registry: a new environment with a model's own requirements, and no store."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gcn
from flows.job import Job
from flows.train import train
from gcn.serving import Folder
from gcn.serving.model import MAX_COMPUTED_ROWS, MAX_ROWS
from infra import registry, tracking, workspace

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).resolve().parents[2]
NODES, NEW = 500, 40
CONSUMER = """
import importlib.util, json, sys, mlflow, pandas
assert not any(map(importlib.util.find_spec, ["gcn", "prefect", "dask", "torch_geometric"]))
model = mlflow.pyfunc.load_model("models:/numbers@champion")
answers = [model.predict(pandas.DataFrame({"id": ids})) for ids in (["35", "0"], [35, 0])]
assert "torch" not in sys.modules
answers += [model.predict(pandas.DataFrame([row])) for row in json.load(sys.stdin)]
print(pandas.concat(answers).to_json(orient="records"))
"""


@dataclass
class Truth:
    """Full forward passes: on the graph, and on the graph with each one new node."""

    known: np.ndarray
    rows: list
    new: np.ndarray


@pytest.fixture(scope="module")
def truth(pipeline):
    rng = np.random.default_rng(0)
    labels, source = np.arange(NODES) % 3, rng.integers(NODES, size=1000)
    target = (source + 3 * rng.integers(1, 20, 1000)) % NODES
    x = (np.eye(8)[labels] + rng.standard_normal((NODES, 8))).astype(np.float32)
    for name, ids in ("numbers", None), ("names", ["007", *map(str, range(1, NODES))]):
        graph = gcn.Graph.from_edges(source, target, num_nodes=NODES, features=x, labels=labels, ids=ids)
        train(
            Job(
                dataset=gcn.save(graph, workspace.store(), name).uri, model="gcn", seeds=2, set={"epochs": 20}
            )
        )
    shutil.rmtree(workspace.store())
    with registry.opened("numbers", 1) as folder:
        fitted = Folder(folder).fitted

    def forward(features, neighbors):
        ends = np.r_[source, neighbors], np.r_[target, [NODES] * len(neighbors)].astype(int)
        grown = gcn.Graph.from_edges(*ends, num_nodes=NODES + 1, features=np.vstack([x, features]))
        return fitted.predict_proba(grown).numpy()

    # All have one id, so that anything which a call left behind would show in the next.
    rows = [
        {
            "id": 9000,
            "features": rng.standard_normal(8).tolist(),
            "neighbors": rng.integers(30, size=3).tolist(),
        }
        for _ in range(NEW)
    ]
    new = np.array([forward(row["features"], row["neighbors"])[-1] for row in rows])
    return Truth(forward(x[0], np.empty(0, int))[:-1], rows, new)


@pytest.fixture(scope="module")
def consumer(truth, tmp_path_factory):
    """The options with which its commands run."""
    home = tmp_path_factory.mktemp("consumer")
    venv.create(home / "venv", symlinks=True)
    with registry.opened("numbers", 1) as folder:
        requirements = "-r", folder.parents[1] / "requirements.txt", "-c", CHECKOUT / "constraints.txt"
    pip = sys.executable, "-m", "pip", "-q", "--python", home / "venv/bin/python"
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GCNFLOW"))
    }
    subprocess.run([*pip, "install", "--no-compile", *requirements], check=True, env=variables)
    variables |= {
        "PATH": f"{home / 'venv/bin'}:{os.defpath}",
        "MLFLOW_TRACKING_URI": tracking.uri(),
        "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
        "CUDA_VISIBLE_DEVICES": "",
    }
    yield {"cwd": home, "env": variables}
    shutil.rmtree(home)


@contextmanager
def serving(consumer, name):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = (
        f"mlflow models serve -m models:/{name}@champion --env-manager local --host 127.0.0.1 --port {port}"
    )
    server = subprocess.Popen(command.split(), **consumer, stdout=subprocess.DEVNULL, start_new_session=True)

    def post(body, kind="application/json"):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            text = body if isinstance(body, str) else json.dumps(body)
            connection.request("POST", "/invocations", text, {"Content-Type": kind})
            response = connection.getresponse()
            return response.status, response.read().decode()

    try:
        deadline = time.monotonic() + 180
        while True:
            with suppress(ConnectionRefusedError):
                post({})
                break
            assert server.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.2)
        yield post
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="module")
def post(consumer):
    with serving(consumer, "numbers") as post:
        yield post


def as_text(row):
    return row | {"id": str(row["id"]), "neighbors": list(map(str, row["neighbors"]))}


def probabilities(rows):
    return [[value for name, value in row.items() if name.startswith("p_")] for row in rows]


def answered(response):
    assert response[0] == 200, response[1]
    return json.loads(response[1])["predictions"]


def test_load_model_answers_for_known_and_new_nodes(consumer, truth):
    rows = json.dumps([truth.rows[0], as_text(truth.rows[1])])
    answers = json.loads(
        subprocess.check_output(["python", "-c", CONSUMER], input=rows, text=True, **consumer)
    )
    assert [row["id"] for row in answers] == ["35", "0", "35", "0", "9000", "9000"]
    assert_allclose(probabilities(answers), [*truth.known[[35, 0, 35, 0]], *truth.new[:2]], atol=1e-5)


def test_the_server_answers_in_each_of_its_formats(post, truth):
    for rows in [{"id": 35}, truth.rows[0]], [{"id": "35"}, as_text(truth.rows[0])]:
        split = {"columns": list(rows[1]), "data": [[rows[0]["id"], None, None], list(rows[1].values())]}
        for response in (
            post({"dataframe_records": rows}),
            post({"dataframe_split": split}),
            post({"inputs": rows}),
            post(pd.DataFrame(rows).to_csv(index=False), "text/csv"),
        ):
            assert_allclose(probabilities(answered(response)), [truth.known[35], truth.new[0]], atol=1e-5)
    options = {"top_k": 2, "embedding": True}
    (row,) = answered(post({"inputs": {"id": [35]}, "params": options}))
    assert row["confidence_2"] == pytest.approx(sorted(truth.known[35])[1], abs=1e-5)
    assert len(row["embedding"]) > 1


def test_ids_that_only_look_like_numbers_reach_the_model_as_they_are(consumer, truth):
    with serving(consumer, "names") as post:
        rows = answered(post("id\n007\n7\n", "text/csv"))
        assert [row["id"] for row in rows] == ["007", "7"]
        assert answered(post({"dataframe_records": [{"id": "007"}, {"id": 7}]})) == rows
        assert answered(post({"dataframe_records": [{"id": 7}]})) == rows[1:]
        assert answered(post({"dataframe_records": [{"id": "007"}, truth.rows[0]]}))[1]["id"] == "9000"


def mistakes(truth):
    row = truth.rows[0]
    rows = [
        ([{"id": "nobody"}], "'nobody'"),
        ([{"id": 1}, {"id": None}], "empty id"),
        ([{"id": 1.5}], "whole number"),
        ([{"key": 1}], "column named 'id'"),
        ([row | {"features": [1]}], "1 numbers, where 8"),
        ([row | {"neighbors": ["nobody"]}], "neither in the model's graph"),
        ([row | {"weights": [1, 1, -1]}], "weight -1"),
    ]
    return [
        *(({"dataframe_records": each}, words) for each, words in rows),
        ({"dataframe_records": [row], "params": {"top_k": -1}}, "top_k"),
        ({"dataframe_records": [row], "params": {"top_k": "many"}}, "top_k"),
        ({"dataframe_records": 3}, "list of records"),
        ('{"dataframe_records": [', "valid JSON"),
    ]


def test_a_malformed_or_oversized_request_gets_a_400_with_its_cause(post, truth):
    too_many = [truth.rows[0] | {"id": f"x{at}"} for at in range(MAX_COMPUTED_ROWS + 1)]
    for body, words in [
        *mistakes(truth),
        ({"dataframe_split": {"columns": ["id"], "data": [1] * (MAX_ROWS + 1)}}, "limit is 1,000,000"),
        ({"dataframe_records": too_many}, "limit is 10,000"),
    ]:
        status, text = post(body)
        assert (status, words in text, "Traceback" in text) == (400, True, False), text[-500:]
        assert answered(post({"inputs": {"id": ["1"]}}))[0]["id"] == "1"


def test_ten_thousand_mixed_requests_32_at_a_time_get_no_wrong_answer(post, truth):
    wrong = mistakes(truth)

    def ask(number):
        rng = np.random.default_rng(number)
        if number % 10 == 0:
            body, words = wrong[rng.integers(len(wrong))]
            status, text = post(body)
            assert (status, words in text) == (400, True)
            return
        nodes = rng.integers(NODES, size=rng.integers(1, 6)).tolist()
        rows, expected = (
            [{"id": str(node) if number % 2 else node} for node in nodes],
            list(truth.known[nodes]),
        )
        if number % 10 < 4:
            rows.append(truth.rows[new := rng.integers(NEW)])
            expected.append(truth.new[new])
        answers = answered(post({"dataframe_records": rows, "params": {"embedding": number % 50 == 1}}))
        assert [row["id"] for row in answers] == [str(row["id"]) for row in rows]
        assert [row["label"] for row in answers] == [str(np.argmax(row)) for row in probabilities(answers)]
        assert_allclose(probabilities(answers), expected, atol=1e-5)

    with ThreadPoolExecutor(32) as pool:
        assert len(list(pool.map(ask, range(10_000)))) == 10_000
