"""Mini-batch training: its accuracy beside full batches, and its memory on a graph that does not fit.

    python -m benchmarks.sampling accuracy pubmed GRAPH_URI [--seeds 5]
    python -m benchmarks.sampling memory [--recipe gcn] [--folder DIR]

The large graph has 2.4 million nodes, 60 million edges, 100 features and 47 classes. It is stored first,
then loaded, trained and scored in a process of its own, whose peak counts mapped files too.
"""

import argparse
import tempfile
import time
from pathlib import Path

import gcn
from gcn.evaluation import evaluate
from gcn.recipes import configure

from .graphs import generated, published
from .processes import apart, peak_memory


def accuracy(name: str, recipe: str, seeds: int) -> None:
    graph = gcn.load(name) if "/" in name else published(name)
    for batching in "full", "sampled":
        test = evaluate(gcn.fit(graph, recipe, seeds, batching=batching), graph).test
        assert test
        mean, std = test.mean("accuracy"), test.std("accuracy")
        print(f"{name}, {recipe}, {batching}: {100 * mean:.1f} ± {100 * std:.1f}", flush=True)


def _store(folder: str) -> str:
    return gcn.save(
        generated(2_400_000, 60_000_000, 100, 47, train=0.08, validation=0.02), folder, "large"
    ).uri


def _train(uri: str, name: str, settings: dict[str, str]) -> None:
    start = time.perf_counter()
    graph = gcn.load(uri, mapped=True)
    fitted = gcn.fit(graph, configure([name], {"memory": 6} | settings)[0], 1, "cpu")
    test = evaluate(fitted, graph).test
    assert test
    print(*fitted.notes, sep="\n")
    print(
        f"{name}: {fitted.curves['loss'].shape[1]} epochs, {fitted.probabilities.shape[1]:,} nodes scored,",
        f"test accuracy {100 * test.mean('accuracy'):.1f}, {time.perf_counter() - start:.0f} s,",
        f"peak {peak_memory():.2f} GB",
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["accuracy", "memory"])
    parser.add_argument("graphs", nargs="*")
    parser.add_argument("--recipe", default="gcn")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--set", action="append", default=[], metavar="FIELD=VALUE")
    parser.add_argument("--folder", help="keeps the large graph for the next run")
    options = parser.parse_args()
    if options.what == "accuracy":
        for name in options.graphs:
            accuracy(name, options.recipe, options.seeds)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or scratch
        stored = [str(path.parent) for path in Path(folder).glob("graphs/large/*/manifest.json")]
        [uri] = stored or apart(_store, folder)
        apart(_train, uri, options.recipe, dict(setting.split("=") for setting in options.set))


if __name__ == "__main__":
    main()
