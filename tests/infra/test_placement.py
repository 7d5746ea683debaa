import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Event, LocalCluster, get_worker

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


def train(name):
    Event(f"{name} started").set()
    Event(f"{name} may end").wait(60)
    return get_worker().name


def test_a_training_waits_for_whichever_worker_is_free_first(client):
    with ThreadPoolExecutor() as pool:
        calls = {}
        for name in ("long", "short", "next"):
            calls[name] = pool.submit(cluster.run, train, name, alone=True)
            assert Event(f"{name} started", client).wait(0.5 if name == "next" else 60) == (name != "next")
        for name in ("short", "next", "long"):
            Event(f"{name} may end", client).set()
            calls[name] = calls[name].result(60)
    assert calls == {"long": 0, "short": 1, "next": 1}


def test_building_stays_off_a_gpu_worker_only_while_it_trains(client):
    assert placement.for_building(client) is None
    with ThreadPoolExecutor() as pool:
        pool.submit(cluster.run, train, "gpu", gpu=True, alone=True)
        assert Event("gpu started", client).wait(60)
        blocks = {f"block-{number}": lambda: time.sleep(0.02) or get_worker().name for number in range(20)}
        used = cluster.run_all(blocks, among=placement.for_building(client))
        Event("gpu may end", client).set()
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
