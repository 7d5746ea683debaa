import asyncio
import os
import signal

import pytest
from distributed import Client, Scheduler

from infra import worker


def test_gpus_keep_the_names_under_which_they_were_made_visible(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, GPU-8932f937")
    assert worker.visible_gpus() == ["3", "GPU-8932f937"]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert worker.visible_gpus() == ["0", "1"]


def test_cpu_workers_share_the_cores_and_see_no_gpu(monkeypatch):
    monkeypatch.setattr("dask.system.CPU_COUNT", 16)
    processes = worker.layout("host", [], 3, None, {})
    assert [(each.name, each.threads, each.resources) for each in processes] == [
        (f"host-{number}", 5, {}) for number in range(3)
    ]
    assert {each.environment["CUDA_VISIBLE_DEVICES"] for each in processes} == {""}


@pytest.fixture
def environment(monkeypatch):
    for variable in ("CUDA_VISIBLE_DEVICES", "GCNFLOW_CACHE", "PYTHONHASHSEED", *worker._THREAD_COUNTS):
        monkeypatch.setenv(variable, "")  # Dask sets them in this process too.
        monkeypatch.delenv(variable)
    return monkeypatch


def loopback_scheduler():
    return Scheduler(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0")


@pytest.mark.slow
def test_a_signal_during_the_start_ends_it_in_order(environment, capsys):
    async def interrupt():
        async with loopback_scheduler() as scheduler:
            processes = worker.layout("host", [], 2, 1, {})
            serving = asyncio.create_task(worker.serve(scheduler.address, processes, None))
            await asyncio.sleep(0)
            signal.raise_signal(signal.SIGTERM)
            await serving

    asyncio.run(interrupt())
    said = capsys.readouterr().err
    assert "host-0 is ready" in said and "host-1" not in said


@pytest.mark.slow
def test_each_gpu_gets_a_process_that_sees_only_it_and_whose_torch_has_its_threads(environment):
    def describe(dask_worker):
        import torch

        seen = os.environ["CUDA_VISIBLE_DEVICES"]
        return dask_worker.name, seen, dask_worker.state.total_resources, torch.get_num_threads()

    async def ask():
        async with loopback_scheduler() as scheduler, Client(scheduler.address, asynchronous=True) as client:
            processes = worker.layout("host", ["3", "5"], 1, threads, {})
            serving = asyncio.create_task(worker.serve(scheduler.address, processes, None))
            await client.wait_for_workers(2, timeout=200)
            answers = await client.run(describe)
            signal.raise_signal(signal.SIGTERM)
            await serving
            return sorted(answers.values())

    import torch

    threads = min(2, torch.get_num_threads())
    environment.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert asyncio.run(ask()) == [
        ("host-gpu0", "3", {"GPU": 1}, threads),
        ("host-gpu1", "5", {"GPU": 1}, threads),
    ]
