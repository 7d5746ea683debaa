"""Builds on Dask worker processes that share only the store: a folder, or an S3 server."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem

import gcn
from infra import cluster
from tasks.blocks import DaskWorkers

pytestmark = pytest.mark.slow
OPTIONS = {"name": "g", "label": "y", "weight": "w", "unknown_nodes": "add", "block_size": 4000}


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        patch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
            patch.setenv(name, "testing")
        S3FileSystem.clear_instance_cache()
        filesystem = S3FileSystem(use_listings_cache=False)
        filesystem.mkdir("bucket")
        yield filesystem
    S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.fixture(scope="module")
def workers(s3):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        # By default a worker that takes over 15 seconds to restart is given up.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "5 minutes"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as remote,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("DASK_SCHEDULER_ADDRESS", remote.scheduler_address)
        yield DaskWorkers()
        cluster.close()


@pytest.fixture
def tables(tmp_path):
    rng = np.random.default_rng(0)
    names = np.array([f"n{i}" for i in range(900)])
    edges = pd.DataFrame(
        {"from": rng.choice(names, 5000), "to": rng.choice(names, 5000), "w": rng.random(5000)}
    )
    edges.to_parquet(tmp_path / "edges.parquet", row_group_size=1000)
    nodes = pd.DataFrame({"id": names[:800], "y": rng.integers(3, size=800), "x": rng.random(800)})
    nodes.to_csv(tmp_path / "nodes.csv.gz", index=False)
    return tmp_path / "edges.parquet", tmp_path / "nodes.csv.gz"


def assert_right(snapshot, tables):
    graph, expected = (
        gcn.load(snapshot.uri),
        gcn.Graph.from_tables(*tables, label="y", weight="w", unknown_nodes="add"),
    )
    assert (graph.adjacency != expected.adjacency).nnz == 0
    assert (graph.ids, graph.split.tolist()) == (expected.ids, expected.split.tolist())
    np.testing.assert_array_equal(graph.features, expected.features)


def test_local_files_go_to_s3_and_two_runs_at_once_both_succeed(s3, workers, tables):
    build = partial(gcn.prepare, *tables, store="s3://bucket/first", workers=workers, **OPTIONS)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.submit(build), pool.submit(build)
    assert first.result() == second.result() == build(workers=object())
    assert_right(first.result(), tables)
    assert not s3.find("bucket/first/drafts")


def test_sources_in_s3(s3, workers, tables):
    s3.put(str(tables[0]), "bucket/export/edges/part-0.parquet")
    s3.put(str(tables[1]), "bucket/export/nodes.csv.gz")
    sources = "s3://bucket/export/edges", "s3://bucket/export/nodes*"
    assert_right(gcn.prepare(*sources, store="s3://bucket/second", workers=workers, **OPTIONS), tables)
    with pytest.raises(gcn.InputError, match="no file at s3://bucket/absent"):
        gcn.prepare("s3://bucket/absent", store="s3://bucket/second", name="g")


def test_a_run_that_stops_while_publishing_to_s3_leaves_nothing_readable(s3, tables, monkeypatch):
    copy = S3FileSystem._cp_file

    async def stopping(self, source, target, **options):
        if "/nodes/" in target:
            raise ConnectionError("stopped")
        await copy(self, source, target, **options)

    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(S3FileSystem, "_cp_file", stopping)
        gcn.prepare(*tables, store="s3://bucket/third", **OPTIONS)
    [folder] = s3.ls("bucket/third/graphs/g")
    with pytest.raises(gcn.InputError, match="no stored graph"):
        gcn.load(f"s3://{folder}")
    assert_right(gcn.prepare(*tables, store="s3://bucket/third", **OPTIONS), tables)


def test_a_workers_error_reaches_the_user(workers, tables, tmp_path):
    with pytest.raises(gcn.InputError, match=r"of .*edges.parquet names 'n8"):
        gcn.prepare(*tables, store=tmp_path, name="g", workers=workers)


def test_workers_that_are_killed_cost_only_their_tasks(workers, tables, tmp_path):
    def dying(call, marker):
        result = call()
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    class Unlucky(DaskWorkers):
        def run(self, step, calls):
            *others, last = calls
            doomed = step in ("collect ids", "sort edges", "merge edges", "normalise")
            return super().run(step, [*others, partial(dying, last, tmp_path / step) if doomed else last])

    assert_right(gcn.prepare(*tables, store=tmp_path, workers=Unlucky(), **OPTIONS), tables)
    assert (tmp_path / "normalise").exists()
