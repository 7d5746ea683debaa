"""Builds that are killed, that race, or that run out of room."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gcn
from gcn.tables.workers import Threads

KILLED = """
import os, signal, sys, gcn
from gcn.tables.workers import Threads

renames = 0
def count(event, _):
    global renames
    renames += event == "os.rename"
    if event == "os.rename" and renames == int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)
from gcn.tables.building import prepare
import pandas, filelock
sys.addaudithook(count)
prepare(sys.argv[1], store=sys.argv[2], name="g", workers=Threads(1))
"""
FULL = """
import resource, sys, gcn
from gcn.tables.building import prepare
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    prepare(sys.argv[1], store=sys.argv[2], name="g")
except gcn.InputError as error:
    print(error)
"""


@pytest.fixture
def edges(tmp_path):
    ends = np.random.default_rng(0).integers(500, size=(2, 3000))
    pq.write_table(pa.table(list(ends), ["from", "to"]), tmp_path / "edges.parquet")
    return tmp_path / "edges.parquet"


def test_a_kill_before_any_file_lands_leaves_no_snapshot_and_a_rerun_finishes(edges, tmp_path):
    """Every file, and last the snapshot, lands by a rename. The process is killed before each in turn."""
    store, kills = tmp_path / "store", 0
    while subprocess.run([sys.executable, "-B", "-c", KILLED, edges, store, str(kills + 1)]).returncode == -9:
        kills += 1
        assert not list(store.glob("graphs/*/*"))
    assert kills >= 10
    [folder] = store.glob("graphs/g/*")
    assert (gcn.load(folder).adjacency != gcn.Graph.from_tables(edges).adjacency).nnz == 0
    assert not list(store.glob("drafts/*"))


def test_two_runs_that_build_the_same_snapshot_both_succeed(edges, tmp_path):
    together = threading.Barrier(2, timeout=60)

    class InStep(Threads):
        def run(self, step, calls):
            together.wait()
            return super().run(step, calls)

    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(gcn.prepare, edges, store=tmp_path, name="g", workers=InStep()) for _ in range(2)]
    assert runs[0].result() == runs[1].result()
    assert gcn.load(runs[0].result().uri).num_nodes == 500
    assert not list(tmp_path.glob("drafts/*"))


def test_running_out_of_room_is_a_clear_error(edges, tmp_path):
    output = subprocess.check_output([sys.executable, "-B", "-c", FULL, edges, tmp_path / "store"], text=True)
    assert "no room left" in output
    assert [path.stat().st_size for path in (tmp_path / "store").glob("*/*")] == [0]


def test_a_table_that_changes_during_the_build_is_not_stored(edges, tmp_path):
    class Meddling(Threads):
        def run(self, step, calls):
            if step == "normalise":
                edges.write_text("from,to\n1,2\n")
            return super().run(step, calls)

    with pytest.raises(gcn.InputError, match="changed while"):
        gcn.prepare(edges, store=tmp_path, name="g", workers=Meddling())
    assert not (tmp_path / "graphs").exists()
