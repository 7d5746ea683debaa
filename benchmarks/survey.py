"""Every feature through every interface, on a small graph and on large, awkward ones.

    python -m benchmarks.survey [small] [wide] [text] [classes] [files] [hubs]

It prints seconds and peak GB for each feature, and each stage's share of the first `gcnflow run`. Memory is
summed over the processes involved. Later parts use the model that the part `run` registers.
"""

import argparse
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

import infra  # noqa: F401  (turns telemetry off)

from . import tables
from .processes import apart, measured, undisturbed
from .start_up import GCNFLOW, SERVERS

Rows = dict[str, str]
RUN = ("run", "--edges", "edges", "--nodes", "nodes", "--label", "kind", "--name", "survey", "--seeds", "1")
MODEL = "models:/survey/1"
SMALL_NODES, EPOCHS, BUDGET = 2000, 5, 30


@contextmanager
def row(rows: Rows, name: str) -> Iterator[None]:
    with measured() as figures:
        yield
    rows[name] = f"{figures[0]:.{1 if figures[0] >= 1 else 3}f} s, {figures[1]:.1f} GB"
    print(f"{Path.cwd().name}: {name}: {rows[name]}", file=sys.stderr, flush=True)


def gcnflow(*words: str) -> Any:
    finished = subprocess.run([GCNFLOW, *words, "--json"], capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    return json.loads(finished.stdout)


def run() -> Rows:
    rows: Rows = {}
    started = time.time()
    with row(rows, "`run` with one seed, in a new workspace"):
        outcome = gcnflow(*RUN)
    rows |= shares(started, time.time())
    Path("outcome.json").write_text(json.dumps(outcome))
    with row(rows, "`run` again, unchanged"):
        gcnflow(*RUN)
    return rows


def shares(started: float, ended: float) -> Rows:
    """From Prefect's records. Tasks that overlap each count in full, so the sum may pass 100%."""
    seconds = "(julianday({}_time) - 2440587.5) * 86400"
    query = f"select name, {seconds.format('start')}, {seconds.format('end')} from task_run order by 2"
    with closing(sqlite3.connect(Path(os.environ["GCNFLOW_HOME"], "prefect/prefect.db"))) as database:
        tasks = database.execute(query).fetchall()

    def covered(*stages: str) -> float:
        total, reached = 0.0, started
        for name, first, last in tasks:
            if name.startswith(stages) and last > reached:
                total, reached = total + last - max(first, reached), last
        return total / (ended - started)

    stages = {
        "store": covered("store"),
        "train": covered("train"),
        "evaluate and log": covered("evaluate", "compare"),
        "package and register": covered("register"),
        "report, with t-SNE": covered("diagnose", "report"),
        "imports, servers and the rest": 1 - covered(""),
    }
    rows = {f"… of which {name}": f"{share:.0%}" for name, share in stages.items()}
    print(rows, file=sys.stderr, flush=True)
    return rows


def cli() -> Rows:
    rows: Rows = {}
    for name, words in {
        "`predict` every node to Parquet": "--out all.parquet",
        "`predict` every node to CSV": "--out all.csv",
        "`predict` 1,000 new nodes": "--nodes new-nodes.csv --edges new-edges.csv --out new.csv",
    }.items():
        with row(rows, name):
            gcnflow("predict", MODEL, *words.split())
    return rows


def flows() -> Rows:
    """The new nodes join the tables, and the champion has to compete on the changed graph."""
    from flows.job import Job
    from flows.scoring_job import ScoringJob
    from flows.services import services

    rows: Rows = {}
    for name in "nodes", "edges":
        shutil.rmtree(f"later-{name}", ignore_errors=True)
        shutil.copytree(name, f"later-{name}", copy_function=os.link)
        shutil.copy(f"new-{name}.csv", f"later-{name}")
    with row(rows, "`prepare` the tables with those added"):
        later = gcnflow("prepare", "--edges", "later-edges", "--nodes", "later-nodes", "--label", "kind")
    with services():
        from flows.score import score
        from flows.train import train

        uri = later["graph"]["uri"]
        with row(rows, "Flow `score` on that, with embeddings"):
            score(ScoringJob(model=MODEL, graph=uri, embedding=True, out="later.parquet"))
        with row(rows, f"Flow `train` on that, {EPOCHS} epochs, against the champion"):
            train(Job(dataset=uri, name="survey", model=["gcn"], seeds=1, set={"epochs": EPOCHS}))
    return rows


def python() -> Rows:
    import gcn
    from gcn import Fitted, evaluation, fit, spectral

    rows: Rows = {}
    with row(rows, "`Graph.from_tables`"):
        gcn.Graph.from_tables("edges", "nodes", label="kind")
    with row(rows, "`gcn.load`"):
        graph = gcn.load(_outcome()["graph"]["uri"])
    with row(rows, f"`gcn.fit` of `gcn`, one seed, {EPOCHS} epochs"):
        fitted = fit(graph, "gcn", 1, "cpu", epochs=EPOCHS)
    with row(rows, "`evaluate`, `save`, `load`, `predict_proba`"):
        evaluation.evaluate(fitted, graph)
        fitted.save("fitted")
        Fitted.load("fitted").predict_proba(graph)
    with row(rows, "Laplacian, λmax and a Chebyshev filter"):
        laplacian = spectral.laplacian(graph)
        highest = spectral.lambda_max(laplacian)
        coefficients = spectral.chebyshev_coefficients(lambda x: 2.0**-x, 10, highest)
        spectral.filter_chebyshev(laplacian, coefficients, graph.degree, highest)
    return rows


def recipes() -> Rows:
    import gcn
    from gcn import fit

    rows: Rows = {}
    graph = gcn.load(_outcome()["graph"]["uri"])
    settings: dict[str, tuple[str, dict[str, Any]]] = {
        "`gcn-paper`": ("gcn-paper", {}),
        "`gmnn-paper`": ("gmnn-paper", {"pretrain_epochs": EPOCHS}),
        "`chebnet`": ("chebnet", {}),
        "`spectral` with 16 eigenvectors": ("spectral", {"eigenvectors": 16}),
        "`GATConv`": ("gcn", {"filter": "GATConv"}),
        "`gcn`, sampled": ("gcn", {"batching": "sampled"}),
    }
    for name, (recipe, fields) in settings.items():
        with row(rows, f"`gcn.fit` of {name}, one seed, {EPOCHS} epochs"):
            fit(graph, recipe, 1, "cpu", epochs=EPOCHS, **fields)
    with row(rows, f"`gcn.fit` of `auto`, one seed, {BUDGET} s"):
        fit(graph, "auto", 1, "cpu", budget=BUDGET)
    return rows


def consumers() -> Rows:
    import mlflow.pyfunc
    import pandas as pd

    rows: Rows = {}
    os.environ["MLFLOW_TRACKING_URI"] = _outcome()["tracking_uri"]
    new, links = pd.read_csv("new-nodes.csv").drop(columns="kind"), pd.read_csv("new-edges.csv")
    new = new.join(links.groupby("source")["target"].agg(list).rename("neighbors"), on="id")
    requests = {
        "1,000 known ids": pd.DataFrame({"id": links["target"][:1000]}),
        "one new node": new[:1],
        "100 new nodes": new[:100],
    }
    with row(rows, "pyfunc: `load_model`"):
        model = mlflow.pyfunc.load_model(MODEL)
    model.predict(new[-1:])
    for name, request in requests.items():
        with row(rows, f"pyfunc: {name}"):
            model.predict(request)
    del model

    command = f"mlflow models serve -m {MODEL} --env-manager local --port"
    with _listening(command) as port:

        def post(request: pd.DataFrame) -> None:
            body = f'{{"dataframe_split": {request.to_json(orient="split", index=False)}}}'.encode()
            address, kind = f"http://127.0.0.1:{port}/invocations", {"Content-Type": "application/json"}
            with urllib.request.urlopen(urllib.request.Request(address, body, kind)) as answer:
                assert len(json.load(answer)["predictions"]) == len(request)

        post(new[-1:])
        for name, request in requests.items():
            with row(rows, f"HTTP: {name}"):
                post(request)
    return rows


def operations() -> Rows:
    rows: Rows = {}
    Path("job.yaml").write_text("{edges: edges, nodes: nodes, label: kind, name: survey}")
    gcnflow("promote", "survey", "2")
    for words in "promote survey 1", "rollback survey", "deploy job.yaml", "prune":
        with row(rows, f"`{words.split()[0]}`"):
            gcnflow(*words.split())
    return rows


@contextmanager
def _listening(command: str) -> Iterator[int]:
    """Run a server whose command ends with the option for its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = psutil.Popen([*command.split(), str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield port
    finally:
        # From the leaves up, so that each is reaped by its parent and counts as this benchmark's own time.
        for process in [*reversed(server.children(recursive=True)), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
                process.wait()


def _outcome() -> Any:
    return json.loads(Path("outcome.json").read_text())


PARTS: list[Callable[[], Rows]] = [run, cli, flows, operations, python, recipes, consumers]
# These read little of the tables' shape, so the small graph and one large graph stand for all.
ONCE = {recipes: ("small", "files"), operations: ("small", "files")}


def survey(folder: Path, shape: str, nodes: int, parts: list[str]) -> Rows:
    folder.mkdir(exist_ok=True)
    if not (folder / "nodes").exists():
        apart(tables.write, folder, tables.SHAPES[shape], SMALL_NODES if shape == "small" else nodes)
    os.environ["GCNFLOW_HOME"] = str(folder / "workspace")
    if "run" in parts:
        shutil.rmtree(folder / "workspace", ignore_errors=True)
    rows: Rows = {}
    with chdir(folder):
        for part in PARTS:
            if part.__name__ in parts and shape in ONCE.get(part, [shape]):
                rows |= apart(part)[0]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", default=list(tables.SHAPES))
    parser.add_argument("--nodes", type=int, default=200_000, help="Of the large graphs.")
    parser.add_argument("--parts", default=",".join(part.__name__ for part in PARTS), help="%(default)s")
    parser.add_argument("--keep", type=Path, help="A folder in which tables and workspaces stay.")
    arguments = parser.parse_args()
    for name in SERVERS:
        os.environ.pop(name, None)
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
    os.environ["PATH"] = f"{Path(GCNFLOW).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch, undisturbed():
        root, parts = (arguments.keep or Path(scratch)).resolve(), arguments.parts.split(",")
        columns = {shape: survey(root / shape, shape, arguments.nodes, parts) for shape in arguments.shapes}
        print("| |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
        for name in dict.fromkeys(name for rows in columns.values() for name in rows):
            print(f"| {name} |", " | ".join(rows.get(name, "") for rows in columns.values()), "|")


if __name__ == "__main__":
    main()
