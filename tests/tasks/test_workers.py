"""The flow on a cluster that it did not start."""

from contextlib import contextmanager

import dask
import pytest
from distributed import LocalCluster

from flows.job import Job
from flows.train import train
from gcn.errors import InputError
from infra import cluster
from infra.child import Child
from tasks.workers import check_workers


@pytest.fixture
def connected(monkeypatch):
    @contextmanager
    def connect(address):
        monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", address)
        try:
            yield cluster.client()
        finally:
            cluster.close()

    return connect


@pytest.mark.slow
def test_training_goes_to_the_worker_with_the_gpu_resource(pipeline, connected):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as remote:
        plain, gpu = remote.workers.values()
        with connected(remote.scheduler_address) as client:
            assert check_workers.fn("auto") == "cpu"
            client.sync(gpu.set_resources, GPU=1)
            assert check_workers.fn("cpu") == "cpu"
            train(Job(dataset="digits", model=["gcn"], seeds=1, set={"epochs": 5}))

        def trained(worker):
            return {entry[0] for entry in worker.state.log if str(entry[0]).startswith("train-")}

        assert (len(trained(plain)), len(trained(gpu))) == (0, 3)


def test_a_missing_gpu_and_an_unshared_store_are_refused_before_any_work(connected, monkeypatch, tmp_path):
    key = str(tmp_path / "key.pem")
    remote = Child("infra.local_cluster", key, environment={})
    tls = {f"distributed.comm.tls.{name}": key for name in ("ca-file", "client.cert", "client.key")}
    try:
        with dask.config.set(tls), connected(remote.wait_until_ready()):
            with pytest.raises(InputError, match="no Dask worker has the resource GPU"):
                check_workers.fn("cuda")
            assert check_workers.fn("auto") == "cpu"
            monkeypatch.setenv("GCNFLOW_STORE", "memory://only-in-this-process")
            with pytest.raises(InputError, match="cannot read the store"):
                check_workers.fn("auto")
    finally:
        remote.stop()
