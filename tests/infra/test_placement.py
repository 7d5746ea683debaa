import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import LocalCluster, get_worker

import gcn
from gcn.errors import InputError
from infra import archives, cluster, fits, placement
from infra.faults import Fault, PassingFault


@pytest.fixture
def client(monkeypatch):
    """Of a cluster that the flow did not start, whose worker 1 has the GPU resource."""
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=4, processes=False, **options) as remote:
        monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", remote.scheduler_address)
        cluster.client().sync(remote.workers[1].set_resources, GPU=1)
        yield cluster.client()
        cluster.close()


def appears(file, patience=60):
    """Files are the signals here. Dask's Event can block for ever in a worker that shares this process."""
    deadline = time.monotonic() + patience
    while not file.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return file.exists()


def train(folder, name):
    (folder / f"{name} started").touch()
    appears(folder / f"{name} may end")
    return get_worker().name


def test_a_training_waits_for_whichever_worker_is_free_first(client, tmp_path):
    with ThreadPoolExecutor() as pool:
        calls = {}
        for name in ("long", "short", "next"):
            calls[name] = pool.submit(cluster.run, train, tmp_path, name, alone=True)
            assert appears(tmp_path / f"{name} started", 0.5 if name == "next" else 60) == (name != "next")
        for name in ("short", "next", "long"):
            (tmp_path / f"{name} may end").touch()
            calls[name] = calls[name].result(60)
    assert calls == {"long": 0, "short": 1, "next": 1}


def test_building_stays_off_a_gpu_worker_only_while_it_trains(client, tmp_path):
    assert placement.for_building(client) is None
    with ThreadPoolExecutor() as pool:
        pool.submit(cluster.run, train, tmp_path, "gpu", gpu=True, alone=True)
        assert appears(tmp_path / "gpu started")
        blocks = {f"block-{number}": lambda: time.sleep(0.02) or get_worker().name for number in range(20)}
        used = cluster.run_all(blocks, among=placement.for_building(client))
        (tmp_path / "gpu may end").touch()
    assert set(used) == {0}


@pytest.mark.parametrize("alone", [False, True])
def test_a_call_for_a_gpu_worker_that_is_gone_does_not_wait_for_ever(client, monkeypatch, alone):
    monkeypatch.setattr(placement, "PATIENCE", 0)
    client.retire_workers(list(placement.workers(client, gpu=True)), close_workers=True)
    with pytest.raises(Fault, match="no GPU worker"):
        cluster.run(threading.get_ident, gpu=True, alone=alone)


def test_a_scheduler_that_restarts_costs_only_a_retry(monkeypatch):
    def scheduler(port):
        options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
        return LocalCluster(n_workers=1, processes=False, scheduler_port=port, **options)

    with scheduler(0) as first:
        port = first.scheduler.port
        monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", first.scheduler_address)
        connection = cluster.client()
    deadline = time.monotonic() + 60
    while connection.status == "running":
        assert time.monotonic() < deadline
        time.sleep(0.01)
    with monkeypatch.context() as patch, pytest.raises(PassingFault, match="No Dask scheduler answers"):
        patch.setattr(cluster, "CONNECTING", 1)
        cluster.run(abs, -1)
    with scheduler(port):
        assert cluster.run(abs, -1) == 1
        cluster.close()


def test_a_worker_that_joins_with_other_code_refuses_its_calls(client):
    with pytest.raises(InputError, match=r"worker 1 runs other code"):
        client.submit(placement.with_code, "older", int, resources={"GPU": 1}).result()


def test_a_training_that_is_cut_off_resumes_and_ends_the_same(client, tmp_path, monkeypatch):
    def report(fraction):
        reported.append(fraction)
        if cut and fraction > 0.7:
            raise ConnectionError

    def fit(name):
        uri = str(tmp_path / f"{name}.zip")
        cluster.run(fits.train, snapshot.uri, gcn.recipe("gcn", epochs=10, patience=None), [0], "cpu", uri)
        assert not archives.exists(fits.checkpoints(uri))
        return fits.load([uri]).probabilities

    graph = gcn.Graph.from_edges(
        range(59), range(1, 60), features=[[n % 2, n % 3] for n in range(60)], labels=[0, 1] * 30
    )
    snapshot, reported, cut = gcn.save(graph, tmp_path, "path"), [], True
    monkeypatch.setattr("gcn.training.checkpoint.INTERVAL", 0)
    monkeypatch.setattr(cluster, "reporter", lambda: report)
    with pytest.raises(ConnectionError):
        fit("resumed")
    reported, cut = [], False
    resumed = fit("resumed")
    assert min(filter(None, reported)) > 0.7
    assert resumed.equal(fit("whole"))
