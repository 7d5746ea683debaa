"""A registered model against an empty pyfunc, a pandas join and torch_geometric's full forward pass.

    python -m benchmarks.serving [cora] [large] [--keep FOLDER]

Every call goes through `mlflow.pyfunc.load_model(...).predict`.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow.compute as pc

import gcn
import infra  # noqa: F401  (turns MLflow's telemetry off)

from .processes import apart

# The same network on both sides: two GCN layers, one seed. Its weights do not change the time.
PLAIN: dict[str, Any] = {
    "hidden": 64,
    "epochs": 2,
    "patience": None,
    "input_dropout": 0.0,
    "scaling": "auto",
    "bias": True,
}
LARGE: dict[str, Any] = {
    "nodes": 2_000_000,
    "edges": 10_000_000,
    "features": 64,
    "classes": 10,
    "train": 0.01,
    "validation": 0.01,
}
NEW_NODES = 200


def build(name: str, folder: Path) -> None:
    """Save the plain GCN and others as models, with new nodes for them and the graph for the peer."""
    from mlflow.models import Model

    from gcn import serving
    from infra.model import packaging

    from . import graphs

    graph = graphs.published(name) if name == "cora" else graphs.generated(**LARGE)
    plain = gcn.fit(graph, "gcn-paper", 1, "cpu", **PLAIN)
    named = replace(graph, ids=pc.utf8_replace_slice(graph.ids, 0, 0, "node "))
    models = {
        "plain": (graph, plain),
        "text": (named, plain),
        "default": (graph, gcn.fit(graph, "gcn", 1, "cpu", epochs=1)),
        "diffusing": (graph, gcn.fit(graph, plain.recipe, 1, "cpu", epochs=1, diffusion=4)),
    }
    for kind, (own, fitted) in models.items():
        with tempfile.TemporaryDirectory() as scratch:
            serving.write(Path(scratch, "model"), own, fitted)
            packaging.save(Path(scratch, "model"), folder / kind, Model(), "")
    # Each new node copies a random node, so it meets hubs as often as the graph's own nodes do.
    copied = np.random.default_rng(0).integers(graph.num_nodes, size=NEW_NODES)
    rows, features = graph.adjacency[copied], graph.features[copied]
    new = {
        "id": [f"new {node}" for node in copied],
        "features": list(features if isinstance(features, np.ndarray) else features.toarray()),
        "neighbors": np.split(rows.indices, rows.indptr[1:-1]),
    }
    pd.DataFrame(new).to_parquet(folder / "new.parquet")
    gcn.save(graph, folder, "graph")


def full_forward(folder: Path) -> float:
    """PyG's seconds, in its fastest layout. Its normalisation is cached, though a new node changes it."""
    import torch

    from . import peer

    graph, seconds = gcn.load(next(folder.glob("graphs/graph/*"))), []
    recipe: Any = gcn.recipe("gcn-paper", **PLAIN)
    for features in ["dense"] if isinstance(graph.features, np.ndarray) else ["dense", "csr"]:
        rival = peer.Peer(graph, recipe, peer.Tuning("csr", features))
        with torch.no_grad():
            seconds += timed(lambda each: each.q.eval()(each.x, *each.edges), [rival] * 4)
    return min(seconds)


def timed(call: Callable[..., Any], arguments: Sequence[Any]) -> list[float]:
    seconds = []
    for argument in arguments:
        started = time.perf_counter()
        call(argument)
        seconds.append(time.perf_counter() - started)
    return seconds


def in_turn(calls: Sequence[Callable[[Any], Any]], arguments: Sequence[Any], rounds: int) -> list[float]:
    """Each call's median time, in its best round."""
    medians = [[np.median(timed(call, arguments)) for call in calls] for _ in range(rounds)]
    return list(np.min(medians, axis=0))


def empty_model(signature: Any) -> Any:
    import mlflow.pyfunc

    class Empty(mlflow.pyfunc.PythonModel):  # type: ignore[name-defined, misc]
        def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
            return model_input

    with tempfile.TemporaryDirectory() as scratch:
        mlflow.pyfunc.save_model(
            f"{scratch}/empty", python_model=Empty(), signature=signature, pip_requirements=[]
        )
        return mlflow.pyfunc.load_model(f"{scratch}/empty")


def lookups(path: Path, kind: str) -> list[str]:
    import mlflow.pyfunc
    from mlflow.models import infer_signature

    model, answers = (
        mlflow.pyfunc.load_model(str(path)),
        pd.read_parquet(path / "artifacts/model/answers.parquet"),
    )
    drawn = np.random.default_rng(0).integers(len(answers), size=1_000_000)
    many = pd.DataFrame({"id": answers["id"].array.take(drawn)})
    singles = [pd.DataFrame({"id": [id_]}) for id_ in many["id"][:2000]]
    # Most of an empty call is MLflow's check of the input columns, which models with integer ids leave out.
    empty = [
        empty_model(signature).predict
        for signature in (infer_signature(singles[0]), model.metadata.signature)
    ]
    ours, usual, same = (1e6 * seconds for seconds in in_turn([model.predict, *empty], singles, 5))
    indexed = answers.set_index("id")
    joins = [lambda ids: ids.join(indexed, on="id"), lambda ids: ids.merge(answers, how="left", on="id")]
    bulk, *theirs = in_turn([model.predict, *joins], [many], 3)
    return [
        f"one {kind} id: {ours:.0f} µs; an empty pyfunc that takes a column id {usual:.0f} µs "
        f"({ours / usual:.2f}×), one with this model's signature {same:.0f} µs ({ours / same:.2f}×)",
        f"a million {kind} ids: {bulk:.3f} s; pandas {min(theirs):.3f} s ({bulk / min(theirs):.2f}×)",
    ]


def measure(folder: Path, forward: float) -> list[str]:
    import mlflow.pyfunc
    import scipy.sparse  # noqa: F401  (so that the load's memory is the model's own)

    before, started = psutil.Process().memory_info().rss, time.perf_counter()
    model = mlflow.pyfunc.load_model(str(folder / "plain"))
    model.predict(model.input_example)
    loading, memory = time.perf_counter() - started, psutil.Process().memory_info().rss - before
    size = sum(file.stat().st_size for file in (folder / "plain").rglob("*"))
    lines = [
        f"load and answer: {loading:.2f} s, {memory / 1e6:.0f} MB in memory, {size / 1e6:.0f} MB on disk",
        *lookups(folder / "plain", "integer"),
        *lookups(folder / "text", "text"),
    ]

    new = pd.read_parquet(folder / "new.parquet")
    requests = [new[at : at + 1] for at in range(len(new))]
    lines.append(f"first new node, with torch's import: {timed(model.predict, requests[:1])[0]:.1f} s")
    lines.append(f"PyG's full forward pass of the plain GCN: {1e3 * forward:.1f} ms")
    for kind in "plain", "default", "diffusing":
        model = mlflow.pyfunc.load_model(str(folder / kind))
        model.predict(requests[0])
        seconds = np.array(timed(model.predict, requests[:5] if kind == "diffusing" else requests))
        figures = {"median": np.median(seconds), "mean": seconds.mean(), "slowest": seconds.max()}
        shown = [
            f"{name} {1e3 * value:.1f} ms" + f" ({forward / value:.1f}× as fast)" * (kind == "plain")
            for name, value in figures.items()
        ]
        hops = model.unwrap_python_model().model.folder.hops
        lines.append(f"one new node, {kind} GCN of {hops} hops: {', '.join(shown)}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["cora", "large"])
    parser.add_argument("--keep", type=Path, help="A folder in which the models stay for the next run.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.graphs:
            folder = (arguments.keep or Path(scratch)) / name
            if not (folder / "graphs").exists():
                apart(build, name, folder)
            print(name, *apart(measure, folder, *apart(full_forward, folder))[0], sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
