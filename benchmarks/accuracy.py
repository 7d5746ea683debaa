"""The papers' tables through the library alone. `gcnflow reproduce` makes the same ones on a cluster.

python -m benchmarks.accuracy [papers] [propagation] [defaults] [--seeds 100] [--device cpu]
"""

import argparse
from types import SimpleNamespace

import gcn
from gcn.evaluation import evaluate
from gcn.published import DATASETS, TABLES, Measured, Row, markdown

from .graphs import published


def measure(row: Row, graph: gcn.Graph, seeds: int, device: str) -> Measured:
    test = evaluate(gcn.fit(graph, row.recipe, seeds, device), graph).test
    assert test
    mean, std = ({name: figure(name) for name in test.seeds} for figure in (test.mean, test.std))
    return SimpleNamespace(mean=mean, std=std, ensemble=test.ensemble)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", default=["papers"], help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    graphs = [published(name) for name in DATASETS]
    for name in options.tables:
        scores = [
            [measure(row, graph, options.seeds, options.device) for graph in graphs] for row in TABLES[name]
        ]
        print(markdown(TABLES[name], scores), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
