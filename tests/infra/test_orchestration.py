import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context

import httpx
import pytest
from prefect import flow, get_client

from gcn.errors import InputError
from infra import orchestration
from tasks.step import step


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """What is in the database after the server has stopped, the order in which a lock was held, a bar,
    and the status that a client with no password got.
    """
    home, held, shown = tmp_path_factory.mktemp("workspace"), [], []

    @step(name="fine")
    def fine():
        pass

    @step(name="mistake")
    def mistake():
        raise InputError("Retrying cannot help.")

    @step(name="fault", retry_delay_seconds=0)
    def fault():
        raise ConnectionError

    @step(name="long")
    def long():
        with orchestration.progress("training") as report, get_client(sync_client=True) as client:
            report(0.4)
            while not (bars := client.read_artifacts()):
                time.sleep(0.05)
            shown.extend((bar.type, bar.description, bar.data, bool(bar.task_run_id)) for bar in bars)

    @flow
    def many():
        for task in [long, mistake, fault, *[fine] * 100]:
            task(return_state=True)

    def hold():
        with orchestration.lock("shared"):
            held.append("in")
            time.sleep(0.3)
            held.append("out")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GCNFLOW_HOME", str(home))
        patch.setattr(orchestration, "_PROGRESS_EVERY", 0.05)
        with orchestration.server():
            with ThreadPoolExecutor() as pool:
                for future in [pool.submit(copy_context().run, hold) for _ in range(2)]:
                    future.result()
            many()
            stranger = httpx.post(f"{get_client().api_url}flow_runs/filter").status_code
    with closing(sqlite3.connect(home / "prefect/prefect.db")) as database:
        rows = database.execute("select name, state_type, run_count from task_run").fetchall()
        bars = database.execute("select data from artifact").fetchall()
    return [(name.partition("-")[0], *rest) for name, *rest in rows], held, shown + bars, stranger


def test_every_task_run_is_recorded_before_the_server_stops(history):
    assert history[0].count(("fine", "COMPLETED", 1)) == 100


def test_faults_are_retried_and_mistakes_are_not(history):
    assert {("mistake", "FAILED", 1), ("fault", "FAILED", 3)} <= set(history[0])


def test_a_long_task_shows_its_progress_and_ends_at_100(history):
    during, (after,) = history[2]
    assert (during, float(after)) == (("progress", "training", 40, True), 100)


def test_the_lock_is_held_by_one_at_a_time(history):
    assert history[1] == ["in", "out", "in", "out"]


def test_the_embedded_server_refuses_other_clients(history):
    assert history[3] == 401
