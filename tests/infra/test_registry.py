import shutil
import sys

import mlflow
import pandas as pd
import pytest

import gcn
from gcn import serving
from infra import digests, registry, tracking


def publish(name, identity, folder):
    nodes = {"labels": [0, 1], "classes": ["-1", "=1+1"], "split": [1, 1], "ids": ["a", "007"]}
    graph = gcn.Graph.from_edges([0], [0], num_nodes=2, **nodes)
    serving.write(folder / "model", graph, gcn.fit(graph, "label-propagation", 1, "cpu"))
    with tracking.run(name, "test", {}, {}) as run:
        return registry.publish(name, identity, folder / "model", run, {}, "")


def test_versions_with_different_code_each_run_their_own_in_one_process(tmp_path, monkeypatch):
    assert publish("twins", "first", tmp_path / "first") == 1
    shutil.copytree(digests.ROOT / "gcn", tmp_path / "gcn")
    with (tmp_path / "gcn/serving/model.py").open("a") as file:
        file.write("\nModel.predict = lambda self, request, **_: request.assign(label='changed')\n")
    monkeypatch.setattr(digests, "ROOT", tmp_path)
    monkeypatch.setattr(digests, "library", digests.library.__wrapped__)
    assert publish("twins", "second", tmp_path / "second") == 2

    def labels(version):
        model = mlflow.pyfunc.load_model(tracking.client().get_model_version_download_uri("twins", version))
        return list(model.predict(pd.DataFrame({"id": ["007", "a"]})).label)

    for order in "121", "212":
        for module in [module for module in sys.modules if module.startswith("gcn_")]:
            monkeypatch.delitem(sys.modules, module)
        assert list(map(labels, order)) == [
            ["=1+1", "-1"] if each == "1" else ["changed"] * 2 for each in order
        ]
    assert [registry.find("twins", identity) for identity in ("first", "second", "third")] == [1, 2, None]
    assert registry.find("another", "first") is None


def test_a_model_that_cannot_be_packaged_leaves_nothing_in_the_registry(tmp_path):
    with pytest.raises(FileNotFoundError), tracking.run("broken", "test", {}, {}) as run:
        registry.publish("broken", "identity", tmp_path / "model", run, {}, "")
    assert not tracking.client().search_registered_models("name = 'broken'")
    assert tracking.client().get_run(run.id).info.status == "FAILED"
