"""A GPU's results against the CPU's, then its timings beside tuned torch_geometric.

    python -m benchmarks.gpu [--device cuda]

It needs only gcn/ and torch_geometric, and no download: the small graph is generated in Cora's shape.
The status is 1 if a check fails. `--device cpu` rehearses it on the plain torch path that a GPU takes.
"""

import argparse
import sys
import time
from typing import Any

import numpy as np
import torch

import gcn
from gcn.engine import ops

from .graphs import generated
from .peer import Peer, fastest
from .training import LARGE

# Few epochs, and no choices among near ties, so that rounding cannot send two runs different ways.
BRIEF = {
    "epochs": 5,
    "pretrain_epochs": 5,
    "patience": None,
    "stopping": "rising-loss",
    "draw": "expectation",
    "tau": 1,
}
CHECKS: list[tuple[str, dict[str, Any]]] = [
    ("gcn-paper", {}),
    ("gmnn-paper", {"optimizer": "adam", "lr": 0.01, "p_features": True}),
    ("gmnn", {}),
    ("gcn", {"layers": 3, "skip": "linear", "norm": "layer", "head": True}),
    ("gcn", {"skip": "residual", "norm": "batch", "stem": True, "bias": False, "metric": "macro_f1"}),
    ("gcn", {"filter": "SAGEConv"}),
    ("gcn", {"batching": "sampled"}),
    ("chebnet", {}),
    ("spectral", {"eigenvectors": 16}),
    ("label-propagation", {}),
]


def on_device(graph: gcn.Graph, recipe: gcn.Recipe, seeds: int, device: str) -> gcn.Fitted:
    with ops.kernels(False):
        return gcn.fit(graph, recipe, seeds, device)


def check(graph: gcn.Graph, name: str, fields: dict[str, Any], device: str) -> bool:
    recipe = gcn.recipe(
        name, **{key: value for key, value in BRIEF.items() if hasattr(gcn.RECIPES[name], key)} | fields
    )
    reference = gcn.fit(graph, recipe, 3, "cpu")
    first, second = (on_device(graph, recipe, 3, device) for _ in range(2))
    gaps = [abs(first.curves[key] - reference.curves[key]).max() for key in reference.curves if "loss" in key]
    gap = float(np.max(gaps or (first.probabilities - reference.probabilities).abs().max().item()))
    repeats = torch.equal(first.probabilities, second.probabilities)
    portable = torch.allclose(first.predict_proba(graph), first.predict_proba(), atol=1e-3)
    passed = gap < 2e-3 and repeats and portable
    print(
        "ok    " if passed else "FAILED", name, fields, f"gap {gap:.1e}, {repeats=}, {portable=}", flush=True
    )
    return passed


def race(label: str, graph: gcn.Graph, recipe: Any, seeds: int, device: str, compile_: bool) -> None:
    on_device(graph, gcn.recipe(recipe, epochs=2), seeds, device)
    start = time.perf_counter()
    on_device(graph, recipe, seeds, device)
    ours = (time.perf_counter() - start) / seeds
    peer = Peer(graph, recipe, fastest(graph, recipe, device, min(10, recipe.epochs), compile_), device)
    peer.fit(0, 2)
    theirs = peer.seconds(range(min(seeds, 3))) / min(seeds, 3)
    print(
        f"{label}: {ours:.4f} s a seed, PyG {theirs:.4f} s ({peer.tuning}): {theirs / ours:.1f}×", flush=True
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    small = generated(2708, 5278, 1433, 7, density=0.0127, train=0.052, validation=0.185)
    dense = generated(2000, 10_000, 32, 5, directed=True, weighted=True)
    passed = [check(small, name, fields, device) for name, fields in CHECKS] + [
        check(dense, "gcn", {}, device)
    ]
    if device == "cpu":
        race(
            "Cora's shape, rehearsed",
            small,
            gcn.recipe("gcn-paper", patience=None, epochs=5),
            4,
            device,
            False,
        )
    else:
        race("Cora's shape, 100 seeds", small, gcn.recipe("gcn-paper", patience=None), 100, device, True)
        recipe = gcn.recipe("gcn-paper", patience=None, **LARGE.overrides | {"epochs": 200})
        race(LARGE.name, LARGE.graph(), recipe, 1, device, True)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
