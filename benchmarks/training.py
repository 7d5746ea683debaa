"""`gcn.fit` beside tuned torch_geometric, with the same threads, epochs and precision.

    python -m benchmarks.training [citations] [large] [untuned] [--threads N] [--no-compile]

Each side runs in a process of its own, so that it has its own peak memory. Ours is timed from the call to
the probabilities, set-up included. With several threads the peer takes the faster of using them all and
running a process on each. It trains seeds one after another, so one seed gives its rate.
"""

import argparse
import gc
import multiprocessing
import pickle
import tempfile
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch

import gcn
from gcn.published import DATASETS
from gcn.recipes import Network, adapted
from gcn.traits import traits

from .graphs import generated, published
from .processes import apart, peak_memory, undisturbed


@dataclass(frozen=True)
class Case:
    name: str
    graph: Callable[[], gcn.Graph]
    recipe: str = "gcn-paper"
    overrides: dict[str, Any] = field(default_factory=dict)
    seeds: tuple[int, ...] = (1,)
    probe: int = 2  # epochs by which the peer's tunings are compared


def _wide(layers: int, hidden: int, epochs: int, input_dropout: float = 0.0) -> dict[str, Any]:
    fixed = {"bias": True, "scaling": "none", "decay": "all"}
    return fixed | {"layers": layers, "hidden": hidden, "epochs": epochs, "input_dropout": input_dropout}


LARGE = Case(
    "169,343 nodes, 128-256-256-40",
    partial(generated, 169_343, 1_170_000, 128, 40),
    overrides=_wide(3, 256, 8),
    probe=1,
)
SUITES = {
    "citations": [
        Case(name, partial(published, name), recipe, seeds=(1, 20), probe=10)
        for recipe in ("gcn-paper", "gmnn-paper")
        for name in DATASETS
    ],
    "large": [LARGE],
    "untuned": [
        Case("photo, 2 × 64", partial(published, "photo"), overrides=_wide(2, 64, 30, 0.5)),
        Case("coauthor-cs, 2 × 512", partial(published, "coauthor-cs"), overrides=_wide(2, 512, 10)),
        Case("tolokers, 3 × 128", partial(published, "tolokers"), overrides=_wide(3, 128, 30)),
        Case("minesweeper, 12 × 64", partial(published, "minesweeper"), overrides=_wide(12, 64, 30)),
        Case(
            "weighted, 1% labelled, 2 × 100",
            partial(generated, 50_000, 400_000, 300, 12, train=0.01, validation=0.01, weighted=True),
            overrides=_wide(2, 100, 20, 0.2),
        ),
        Case(
            "directed, sparse, 4 × 48",
            partial(generated, 40_000, 300_000, 5_000, 100, density=0.004, directed=True),
            overrides=_wide(4, 48, 20, 0.5),
        ),
    ],
}


def _opened(path: Path, threads: int) -> tuple[gcn.Graph, Network]:
    torch.set_num_threads(threads)
    return pickle.loads(path.read_bytes())  # type: ignore[no-any-return]


def _best_of_several(work: Callable[[], object]) -> float:
    """The quickest of as many runs as start within four seconds, since a shared host only ever adds time."""
    times: list[float] = []
    while sum(times) < 4:
        times.append(timeit.timeit(work, "gc.enable()", number=1, globals={"gc": gc}))
    return min(times)


def _ours(path: Path, threads: int, seed_counts: tuple[int, ...]) -> tuple[list[float], float]:
    graph, recipe = _opened(path, threads)
    brief = {name: 1 for name in ("epochs", "pretrain_epochs") if hasattr(recipe, name)}
    each = []
    for seeds in seed_counts:
        gcn.fit(graph, recipe, seeds, "cpu", **brief)  # loads the kernels
        each.append(
            _best_of_several(lambda n=seeds: gcn.fit(graph, recipe, n, "cpu").predict_proba()) / seeds
        )
    return each, peak_memory()


def _tune(path: Path, threads: int, epochs: int, compile_: bool) -> Any:
    from .peer import fastest

    return fastest(*_opened(path, threads), "cpu", epochs, compile_)


def _theirs(path: Path, threads: int, tuning: Any, together: Any) -> tuple[float, float]:
    from .peer import Peer

    peer = Peer(*_opened(path, threads), tuning)
    peer.fit(0, 1)
    together.wait()
    return _best_of_several(lambda: peer.fit(0)), peak_memory()


def compare(case: Case, threads: int, compile_: bool) -> None:
    graph = case.graph()
    recipe = adapted(gcn.recipe(case.recipe, patience=None, **case.overrides), traits(graph))
    with tempfile.TemporaryDirectory() as folder, multiprocessing.Manager() as manager:
        path = Path(folder) / "case.pickle"
        path.write_bytes(pickle.dumps((graph, recipe)))
        [(ours, our_peak)] = apart(_ours, path, threads, case.seeds)
        [tuning] = apart(_tune, path, threads, case.probe, compile_)
        [(alone, peak)] = apart(_theirs, path, threads, tuning, manager.Barrier(1))
        side_by_side = alone
        if threads > 1 and max(case.seeds) > 1:
            runs = apart(_theirs, path, 1, tuning, manager.Barrier(threads), copies=threads)
            side_by_side = min(alone, 1 / sum(1 / seconds for seconds, _ in runs))
    for seeds, seconds in zip(case.seeds, ours, strict=True):
        theirs = side_by_side if seeds > 1 else alone
        cells = case.name, case.recipe, seeds, f"{seconds:.3f}", f"{theirs:.2f}", f"{theirs / seconds:.1f}×"
        print("", *cells, f"{our_peak:.2f}", f"{peak:.2f}", tuning, "", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=", ".join(SUITES))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", default="", help="the cases whose name and recipe contain this")
    parser.add_argument(
        "--compile",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="let the peer try torch.compile",
    )
    options = parser.parse_args()
    print(" | Graph | Recipe | Seeds | Ours, s a seed | PyG, s a seed | Ratio | Our GB | PyG's GB | Tuning |")
    for suite in options.suites:
        for case in SUITES[suite]:
            if options.only in f"{case.name} {case.recipe}":
                with undisturbed():
                    compare(case, options.threads, options.compile)


if __name__ == "__main__":
    main()
