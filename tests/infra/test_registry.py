import json
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest

from infra import digests, registry, tracking


def publish(name, identity, folder):
    folder.mkdir()
    answers = pd.DataFrame({"id": ["a", "007"], "p_-1": np.float32([1, 0]), "p_=1+1": np.float32([0, 1])})
    answers.to_parquet(folder / "answers.parquet")
    (folder / "model.json").write_text(json.dumps({"format": 1, "classes": ["-1", "=1+1"]}))
    with tracking.run(name, "test", {}, {}) as run:
        return registry.publish(name, identity, folder, run, {})


def test_versions_with_different_code_each_run_their_own_in_one_process(tmp_path, monkeypatch):
    assert publish("twins", "first", tmp_path / "first") == 1
    shutil.copytree(digests.ROOT / "gcn", tmp_path / "gcn")
    with (tmp_path / "gcn/serving.py").open("a") as file:
        file.write("\nModel.predict = lambda self, request: request.assign(label='changed')\n")
    monkeypatch.setattr(digests, "ROOT", tmp_path)
    monkeypatch.setattr(digests, "library", digests.library.__wrapped__)
    assert publish("twins", "second", tmp_path / "second") == 2

    def labels(version):
        model = mlflow.pyfunc.load_model(tracking.client().get_model_version_download_uri("twins", version))
        return list(model.predict(pd.DataFrame({"id": ["007", "a"]})).label)

    assert [labels(version) for version in "121"] == [["=1+1", "-1"], ["changed"] * 2, ["=1+1", "-1"]]
    assert [registry.find("twins", identity) for identity in ("first", "second", "third")] == [1, 2, None]
    assert registry.find("another", "first") is None


def test_a_model_that_cannot_be_packaged_leaves_nothing_in_the_registry(tmp_path):
    with pytest.raises(FileNotFoundError), tracking.run("broken", "test", {}, {}) as run:
        registry.publish("broken", "identity", tmp_path, run, {})
    assert not tracking.client().search_registered_models("name = 'broken'")
    assert tracking.client().get_run(run.id).info.status == "FAILED"
