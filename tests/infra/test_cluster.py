import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import psutil
import pytest
from distributed import Client, Security

from gcn.errors import InputError
from infra import cluster


@pytest.fixture(scope="module", autouse=True)
def local_cluster():
    cluster.start(modules=())
    yield
    cluster.close()


def test_work_runs_in_another_process_that_listens_on_loopback_only():
    worker = psutil.Process(cluster.run(os.getpid))
    assert worker.pid != os.getpid()
    assert {each.laddr.ip for each in worker.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("security", [None, Security.temporary()])
def test_a_client_without_the_key_cannot_connect(security):
    port = cluster.client().scheduler.address.rpartition(":")[2]
    with pytest.raises(OSError):
        Client(f"{'tls' if security else 'tcp'}://127.0.0.1:{port}", security=security, timeout=1)
    assert cluster.run(os.getpid)


def test_a_users_mistake_on_a_worker_stays_one():
    def refuse():
        raise InputError("No such column.")

    with pytest.raises(InputError, match="No such column"):
        cluster.run(refuse)


def test_an_abandoned_call_stops_on_both_sides(tmp_path):
    def endless():
        report = cluster.reporter()
        try:
            while True:
                report(0.5)
                time.sleep(0.01)
        finally:
            (tmp_path / "stopped").touch()

    reported = threading.Event()
    with ThreadPoolExecutor() as pool:
        with pytest.raises(KeyboardInterrupt), cluster.abandoning_on_error():
            call = pool.submit(
                copy_context().run, cluster.run, endless, progress=lambda done: done == 0.5 and reported.set()
            )
            assert reported.wait(60)
            raise KeyboardInterrupt
        assert isinstance(call.exception(60), cluster.AbandonedError)
    deadline = time.monotonic() + 60
    while not (tmp_path / "stopped").exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert cluster.run(lambda: time.sleep(0.3) or "later calls are not affected")


def test_a_local_cluster_that_dies_fails_the_call_and_is_replaced():
    first = cluster.run(os.getpid)
    with pytest.raises(RuntimeError, match="local Dask worker"):
        cluster.run(os._exit, 1)
    assert cluster.run(os.getpid) != first


def test_it_is_replaced_also_when_dask_trips_over_reconnecting(monkeypatch):
    async def reset_before_tls(*arguments, **keywords):
        raise ValueError("IOStream is not idle; cannot convert to SSL")

    first = cluster.run(os.getpid)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="local Dask worker"):
        patch.setattr("distributed.client.connect", reset_before_tls)  # A race that cannot be staged.
        cluster.run(os._exit, 1)
    assert cluster.run(os.getpid) != first
