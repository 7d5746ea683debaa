"""The real topology: PostgreSQL, S3, Prefect and MLflow with passwords, and Dask workers behind TLS."""

import os
import shutil
import signal
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, pairwise

import fsspec
import httpx
import pandas as pd
import psycopg
import pytest
from distributed import Client, Security, WorkerPlugin

from infra import digests
from infra.deploy.topology import topology

pytestmark = pytest.mark.slow

FINAL = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}
EPOCHS = count(31)


class Site:
    """The services, as their users see them."""

    def __init__(self, services):
        self.services, given = services, services.environment
        self.prefect = httpx.Client(
            base_url=given["PREFECT_API_URL"], auth=("admin", services.secrets["prefect"]), timeout=60
        )
        self.mlflow = httpx.Client(
            base_url=f"{given['MLFLOW_TRACKING_URI']}/api/2.0/mlflow",
            auth=("admin", services.secrets["mlflow"]),
            timeout=60,
        )
        self.s3 = fsspec.filesystem(
            "s3",
            key="gcnflow",
            secret=services.secrets["s3"],
            endpoint_url=given["AWS_ENDPOINT_URL"],
            use_listings_cache=False,
        )
        certificate, key = (str(services.root / "tls" / name) for name in ("certificate.pem", "key.pem"))
        security = Security(tls_ca_file=certificate, tls_client_cert=certificate, tls_client_key=key)
        self.dask = Client(given["DASK_SCHEDULER_ADDRESS"], security=security, set_as_default=False)

    def read(self, kind, **filters):
        return self.prefect.post(f"/{kind}/filter", json=filters).raise_for_status().json()

    def runs(self, name):
        return self.read("flow_runs", flow_runs={"name": {"any_": [name]}}, sort="START_TIME_ASC")

    def tasks(self, run):
        return self.read("task_runs", flow_runs={"id": {"any_": [run["id"]]}})

    def log(self, run):
        return "\n".join(
            line["message"] for line in self.read("logs", logs={"flow_run_id": {"any_": [run["id"]]}})
        )

    def versions(self, name):
        found = self.mlflow.get("/model-versions/search", params={"filter": f"name = '{name}'"})
        return sorted(
            int(each["version"]) for each in found.raise_for_status().json().get("model_versions", [])
        )

    def champion(self, name):
        found = self.mlflow.get("/registered-models/alias", params={"name": name, "alias": "champion"})
        return int(found.raise_for_status().json()["model_version"]["version"])

    def sql(self, database, query):
        password, port = self.services.secrets["postgres"], self.services.ports["postgres"]
        with psycopg.connect(f"postgresql://gcnflow:{password}@127.0.0.1:{port}/{database}") as connection:
            return connection.execute(query).fetchall()

    def is_at_rest(self):
        states = self.sql("prefect", "select state_type from task_run union select state_type from flow_run")
        open_runs = self.sql("mlflow", "select 1 from runs where status = 'RUNNING'")
        return {state for (state,) in states} <= FINAL and not open_runs

    def fits(self):
        found = self.s3.find("gcnflow/store/fits", detail=True)
        return {path: each["LastModified"] for path, each in found.items() if path.endswith(".zip")}

    def hold_training(self, group):
        """Have a worker's nth group of seeds write a checkpoint after its first epoch, and wait there."""

        def hold(dask_worker):
            from gcn.training.checkpoint import Checkpoints

            usual, folders, dask_worker.released = Checkpoints.save_if_due, [], threading.Event()

            def save_and_wait(self, *state):
                folders.extend({self._path(0).partition(".checkpoints")[0]} - set(folders))
                if len(folders) == group:
                    self._save(*state)
                    dask_worker.held = True
                    dask_worker.released.wait(300)

            Checkpoints.save_if_due, dask_worker.held = save_and_wait, False
            dask_worker.restore = lambda: setattr(Checkpoints, "save_if_due", usual)

        self.dask.run(hold)

    def held_worker(self):
        pids = self.dask.run(lambda dask_worker: getattr(dask_worker, "held", False) and os.getpid())
        return max(pids.values())

    def release_training(self):
        def release(dask_worker):
            if hasattr(dask_worker, "released"):
                dask_worker.restore()
                dask_worker.released.set()
                dask_worker.held = False

        self.dask.run(release, on_error="ignore")


@pytest.fixture(scope="module")
def running_site(family):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with topology() as services:
            site = Site(services)
            started = family(*(each.process.pid for each in services.running.values()))
            assert started.listening() == {"127.0.0.1"}
            yield site
            site.dask.close()
    assert not started.survivors()


@pytest.fixture
def site(running_site, terminal):
    terminal.environment |= running_site.services.environment
    terminal.write_tables()
    running_site.dask.wait_for_workers(2, timeout=300)
    yield running_site
    running_site.release_training()
    terminal.wait_until(running_site.is_at_rest, 90)


@pytest.fixture
def job(site, terminal):
    """A job file that nobody has trained, for a model that has a champion."""

    def write():
        (terminal.folder / "job.yaml").write_text(
            "{edges: edges.csv, nodes: nodes.csv, label: topic, name: faults, model: gcn, seeds: 1, "
            f"set: {{epochs: {next(EPOCHS)}}}}}"
        )

    if not site.versions("faults"):
        write()
        assert terminal.json("run", "job.yaml")["registered"]["promoted"]
    write()
    return "job.yaml"


def assert_one_more_version(site, before):
    assert site.versions("faults") == [*before, len(before) + 1]
    assert site.champion("faults") in site.versions("faults")


def test_a_schedule_trains_on_the_gpu_worker_rests_on_the_same_data_and_retrains_on_new(site, terminal):
    def upload():
        for table in ("edges.csv", "nodes.csv"):
            site.s3.pipe_file(f"gcnflow/tables/{table}", (terminal.folder / table).read_bytes())

    def ended_as(*states):
        runs = site.runs("train topics")
        assert not [site.log(run) for run in runs if run["state_type"] in ("FAILED", "CRASHED")]
        return [run for run in runs if run["state_name"] in states]

    upload()
    (terminal.folder / "train.yaml").write_text(
        "{edges: s3://gcnflow/tables/edges.csv, nodes: s3://gcnflow/tables/nodes.csv, label: topic, "
        "name: topics, model: gcn, seeds: 2, set: {epochs: 30}}"
    )
    terminal.json("deploy", "train.yaml", "--cron", "* * * * * */10")  # A run outlasts these ten seconds.
    [first] = terminal.wait_until(lambda: ended_as("Completed"))
    assert (site.versions("topics"), site.champion("topics")) == ([1], 1)
    terminal.wait_until(lambda: site.log(first).count("Trained on the worker gpu-worker.") == 3, 30)
    trained = site.fits()

    idle = terminal.wait_until(lambda: ended_as("Unchanged"))[0]
    assert "unchanged since models:/topics/1" in idle["state"]["message"]
    terminal.wait_until(lambda: "Nothing to train" in site.log(idle), 30)
    assert (site.fits(), site.versions("topics")) == (trained, [1])

    terminal.write_tables(330)
    # Between two runs, or one of them could read the new edges with the old nodes.
    pool = "/work_pools/gcnflow"
    site.prefect.patch(pool, json={"is_paused": True}).raise_for_status()
    terminal.wait_until(
        lambda: not site.read("flow_runs", flow_runs={"state": {"type": {"any_": ["PENDING", "RUNNING"]}}})
    )
    upload()
    site.prefect.patch(pool, json={"is_paused": False}).raise_for_status()
    terminal.wait_until(lambda: len(ended_as("Completed")) == 2)
    terminal.json("deploy", "train.yaml")
    assert (site.versions("topics"), site.champion("topics")) == ([1, 2], 2)
    assert all(a["end_time"] <= b["start_time"] for a, b in pairwise(ended_as("Completed", "Unchanged")))
    assert site.read("flow_runs", flow_runs={"state": {"type": {"any_": ["CANCELLED"]}}})

    (terminal.folder / "score.yaml").write_text("{model: topics, out: s3://gcnflow/answers.parquet}")
    terminal.json("deploy", "score.yaml", "--cron", "* * * * * */10")
    terminal.wait_until(lambda: site.s3.exists("gcnflow/answers.parquet"))
    terminal.json("deploy", "score.yaml")
    assert len(pd.read_parquet("gcnflow/answers.parquet", filesystem=site.s3)) == 330
    for worker in ("cpu-worker", "gpu-worker"):
        assert not list(site.services.folder(worker).rglob("*.parquet"))


def test_a_worker_killed_in_training_costs_one_retry_from_the_checkpoint(site, terminal, job):
    before = site.versions("faults")
    site.hold_training(1)
    process = terminal.start("run", job)
    os.kill(terminal.wait_until(site.held_worker), signal.SIGKILL)
    terminal.finish(process)
    assert_one_more_version(site, before)
    run = site.runs("train faults")[-1]
    assert "Resuming from a checkpoint." in site.log(run)
    assert not [path for path in site.s3.find("gcnflow/store/fits") if path.endswith(".safetensors")]


@pytest.mark.parametrize("deployed", [False, True])
def test_a_killed_flow_is_closed_and_its_rerun_trains_only_what_is_missing(
    site, terminal, job, family, deployed
):
    def start():
        site.prefect.post(f"/deployments/{deployment}/create_flow_run", json={}).raise_for_status()

    before, untouched = site.versions("faults"), site.fits()
    site.hold_training(2)
    if deployed:
        deployment = terminal.json("deploy", job)["url"].rpartition("/")[2]
        start()
    else:
        victims = [terminal.start("run", job)]
    terminal.wait_until(site.held_worker)
    killed, finished = site.runs("train faults")[-1], site.fits()
    assert finished.keys() > untouched.keys()
    if deployed:
        runners = family(site.services.running["prefect-worker"].process.pid)
        victims = runners.having(lambda each: each.environ().get("PREFECT__FLOW_RUN_ID") == killed["id"])[-1:]
    victims[0].kill()
    terminal.wait_until(lambda: not any(site.dask.processing().values()))
    site.release_training()
    if deployed:
        terminal.wait_until(site.is_at_rest)
        start()
        terminal.wait_until(lambda: site.runs("train faults")[-1]["state_type"] == "COMPLETED")
    else:
        terminal.json("run", job)
    assert_one_more_version(site, before)
    assert finished.items() < site.fits().items()
    assert site.runs("train faults")[-2]["state_type"] == "CRASHED"
    terminal.wait_until(lambda: "Resuming from a checkpoint." in site.log(site.runs("train faults")[-1]), 30)


def test_a_run_cancelled_in_prefect_stops_its_training_and_registers_nothing(site, terminal, job):
    before = site.versions("faults")
    site.hold_training(1)
    deployment = terminal.json("deploy", job)["url"].rpartition("/")[2]
    run = site.prefect.post(f"/deployments/{deployment}/create_flow_run", json={}).json()["id"]
    terminal.wait_until(site.held_worker)
    site.prefect.post(
        f"/flow_runs/{run}/set_state", json={"state": {"type": "CANCELLING"}}
    ).raise_for_status()
    terminal.wait_until(lambda: site.is_at_rest() and not any(site.dask.processing().values()), 120)
    assert (site.runs("train faults")[-1]["state_type"], site.versions("faults")) == ("CANCELLED", before)


def test_a_run_waits_out_thirty_seconds_without_mlflow(site, terminal, job):
    before = site.versions("faults")
    site.hold_training(1)
    process = terminal.start("run", job)
    terminal.wait_until(site.held_worker)
    os.killpg(int(site.services.running["mlflow"].address), signal.SIGKILL)
    site.services.stop("mlflow")
    site.release_training()
    time.sleep(30)
    waited = process.poll() is None
    site.services.start("mlflow")
    site.services.wait_for("mlflow")
    terminal.finish(process)
    assert waited
    assert_one_more_version(site, before)


@pytest.mark.parametrize(("step", "words"), [("train", "died during this step"), ("assess", "in turn died")])
def test_a_task_that_always_kills_its_worker_fails_clearly(site, terminal, job, step, words):
    class Poison(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and str(key).startswith(f"{step}-"):
                os._exit(1)

    before = site.versions("faults"), site.champion("faults")
    site.dask.register_plugin(Poison(), name="poison")
    process = terminal.start("run", job)
    try:
        _, errors = process.communicate(timeout=300)
    finally:
        site.dask.wait_for_workers(2, timeout=300)
        site.dask.unregister_worker_plugin("poison")
    assert process.returncode == 1
    assert words in errors.splitlines()[-1]
    assert "Traceback" not in errors
    assert site.runs("train faults")[-1]["state_type"] == "FAILED"
    assert (site.versions("faults"), site.champion("faults")) == before


def test_a_worker_with_other_code_is_refused_by_name(site, terminal, tmp_path):
    for package in ("gcn", "infra", "tasks", "flows"):
        shutil.copytree(digests.ROOT / package, tmp_path / "older" / package)
    (tmp_path / "older/gcn/since_removed.py").touch()
    usual, terminal.environment = (
        terminal.environment,
        terminal.environment | {"PYTHONPATH": str(tmp_path / "older")},
    )
    worker = terminal.start("worker", "--processes", "1", "--name", "stale")
    terminal.environment = usual
    try:
        site.dask.wait_for_workers(3, timeout=300)
        assert "worker stale at tls://" in terminal.refusal("run", "digits")
    finally:
        worker.terminate()
    terminal.finish(worker)


def test_wrong_passwords_are_named(site, terminal):
    for variable in ("MLFLOW_TRACKING_PASSWORD", "PREFECT_API_AUTH_STRING", "AWS_SECRET_ACCESS_KEY"):
        terminal.environment |= site.services.environment | {variable: "admin:wrong"}
        assert ("GCNFLOW_STORE" if "AWS" in variable else variable) in terminal.refusal("run", "digits")


def test_seeds_spread_over_the_workers_and_no_secret_is_stored(site, terminal):
    handler = partial(SimpleHTTPRequestHandler, directory=terminal.folder)
    secrets = [*site.services.secrets.values(), "a-signature"]
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        tables = [
            f"--{each}=http://127.0.0.1:{server.server_port}/{each}.csv?sig=a-signature"
            for each in ("edges", "nodes")
        ]
        options = "--label topic --name signed --model gcn --seeds 20 --set epochs=10 --device cpu"
        terminal.json("run", *tables, *options.split())
        assert "a-signature" not in terminal.refusal("run", tables[0].replace("edges.csv", "absent.csv"))
        server.shutdown()
    log = site.log(site.runs("train signed")[0])
    assert "on the worker cpu-worker" in log
    assert "on the worker gpu-worker" in log

    # Recovery may remove a failed run's record between the listing and the reading.
    stored = site.s3.cat(site.s3.find("gcnflow"), on_error="omit")
    assert any(path.endswith("manifest.json") for path in stored)
    stored |= {path: path.read_bytes() for path in site.services.root.glob("*-worker/**/*.log")}
    for database in ("prefect", "mlflow"):
        for (table,) in site.sql(database, "select tablename from pg_tables where schemaname = 'public'"):
            stored[table] = repr(site.sql(database, f'select * from "{table}"')).encode()
    assert b"edges.csv?***" in stored["flow_run"]
    assert not [
        place for place, content in stored.items() if any(each.encode() in content for each in secrets)
    ]


def test_prune_removes_from_s3_only_what_nothing_needs(site, terminal, job):
    tables = ("--edges", "edges.csv", "--nodes", "nodes.csv", "--label", "topic")
    unused = terminal.json("prepare", *tables, "--ignore", "x")["graph"]["uri"]
    newest = terminal.json("prepare", *tables, "--ignore", "y")["graph"]["uri"]
    trained = site.fits()
    assert terminal.json("prune", "--older-than", "0")["removed"].count(unused) == 1
    assert not site.s3.glob(f"{unused}/**/*.*")
    assert len(site.s3.glob(f"{newest}/**/*.*")) > 3
    assert site.fits() == trained
