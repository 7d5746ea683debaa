import os
import time
from pathlib import Path

import pytest

import gcn
from infra import pruning, registry, running, tracking, workspace

DAY = 24 * 3600


def aged(path, days):
    for each in [Path(path), *Path(path).rglob("*")]:
        os.utime(each, (time.time() - days * DAY,) * 2)
    return str(path)


def file(name, days):
    path = Path(workspace.store(), name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("x")
    return aged(path, days)


@pytest.fixture
def snapshots(tmp_path, monkeypatch):
    monkeypatch.setenv("GCNFLOW_HOME", str(tmp_path))
    days = {"registered": 30, "lost": 29, "foreign": 28, "claimed": 27, "unused": 26, "young": 2, "newest": 1}
    made = {}
    for nodes, (role, age) in enumerate(days.items(), 2):
        made[role] = gcn.save(gcn.Graph.from_edges([0], [1], num_nodes=nodes), workspace.store(), "graph")
        aged(made[role].uri, age)
    client = tracking.client()
    for role in ("registered", "lost"):
        run = client.create_run("0", tags={registry.GRAPH_DIGEST: made[role].digest})
    client.create_registered_model("model")
    client.create_model_version(
        "model", run.info.artifact_uri, tags={registry.GRAPH_DIGEST: made["registered"].digest}
    )
    for role in ("registered", "lost", "foreign"):
        file(f"fits/{made[role].digest}/gcn.zip", 20)
    return made


def test_only_what_is_old_and_needed_by_nothing_goes(snapshots):
    checkpoint = file(f"fits/{snapshots['registered'].digest}/gmnn.checkpoints/phase-0", 10)
    expected = {
        snapshots["unused"].uri,
        snapshots["lost"].uri,
        f"{workspace.store()}/fits/{snapshots['lost'].digest}",
        str(Path(checkpoint).parent),
        file("scratch/left.zip", 10),
    }
    recent = file("scratch/recent.zip", 0)
    everything = set(Path(workspace.store()).rglob("*"))
    with running.recorded("a-run"):
        running.claim(snapshots["claimed"].digest)
        assert {entry.uri for entry in pruning.prune(7 * DAY, dry_run=True)} == expected
        assert all(path.exists() for path in everything)
        assert {entry.uri for entry in pruning.prune(7 * DAY)} == expected
    assert all(path.exists() != any(map(path.is_relative_to, expected)) for path in everything)
    assert {entry.uri for entry in pruning.prune(0)} == {snapshots["claimed"].uri, snapshots["young"].uri}
    assert Path(recent).exists()
