"""The data report: what a graph looks like, and what became of its input."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blocks import Block
from ..compiled import compiled
from ..graph import UNLABELLED, Split
from ..listing import counted

_CLASSES_SHOWN = 8


def survey(
    blocks: Iterable[Block],
    labels: NDArray[Any],
    split: NDArray[np.int8],
    classes: Sequence[str],
    directed: bool,
) -> dict[str, Any]:
    """Counts from one pass over the blocks, holding one at a time. Only training labels are looked at."""
    nodes = len(labels)
    known = np.where(split == Split.TRAIN, labels, UNLABELLED).astype(np.int16)
    parent, neighbours = np.arange(nodes, dtype=np.int32), np.empty(nodes, np.int32)
    added_loops = alike = pairs = 0
    for block in blocks:
        counts = np.diff(block.indptr)
        neighbours[block.first : block.first + len(counts)] = counts - 1
        added_loops += len(block.weight) - int(np.count_nonzero(block.weight))
        indptr = block.indptr.astype(np.int64, copy=False)
        found = compiled(_join, len(block.cols))(block.first, indptr, block.cols, parent, known, directed)
        alike, pairs = alike + found[0], pairs + found[1]
    while not np.array_equal(parent, above := parent[parent]):
        parent = above
    sizes, degrees = np.bincount(parent), np.bincount(neighbours)
    balance = np.bincount(known[known >= 0], minlength=len(classes))
    starts = [0, *(1 << power for power in range((len(degrees) - 1).bit_length()))]
    return {
        "nodes": nodes,
        "edges": int(neighbours.sum(dtype=np.int64)) // (1 if directed else 2),
        "loops": nodes - added_loops,
        "isolated_nodes": int(np.count_nonzero(sizes == 1)),
        "components": int(np.count_nonzero(sizes)),
        "largest_component": int(sizes.max()),
        "degree": {
            "mean": float(neighbours.mean()),
            "median": int(np.searchsorted(np.cumsum(degrees), nodes / 2)),
            "max": len(degrees) - 1,
            "histogram": [
                [start, int(n)] for start, n in zip(starts, np.add.reduceat(degrees, starts), strict=True)
            ],
        },
        "labelled_nodes": int(np.count_nonzero(labels != UNLABELLED)),
        "split": {part.name.lower(): int(np.count_nonzero(split == part)) for part in list(Split)[1:]},
        "training_nodes_by_class": dict(zip(classes, balance.tolist(), strict=True)),
        "homophily": alike / pairs if pairs else None,
        "homophily_by_chance": float(((balance / balance.sum()) ** 2).sum()) if pairs else None,
    }


def _join(
    first: int,
    indptr: NDArray[Any],
    cols: NDArray[Any],
    parent: NDArray[Any],
    known: NDArray[Any],
    directed: bool,
) -> tuple[int, int]:
    """Union-find over a block's edges. Also counts the edges between training nodes, and those in a class."""
    alike = pairs = 0
    for row in range(first, first + len(indptr) - 1):
        root, label = row, known[row]
        while parent[root] != root:
            root = parent[root]
        for col in cols[indptr[row - first] : indptr[row - first + 1]]:
            if col >= row and not directed:
                break
            if label >= 0 and col != row and known[col] >= 0:
                pairs += 1
                alike += 1 if known[col] == label else 0
            other = parent[col]
            if other != root:
                while parent[other] != other:
                    parent[other] = parent[parent[other]]
                    other = parent[other]
                parent[max(root, other)] = parent[col] = min(root, other)
                root = min(root, other)
    return alike, pairs


def summary(report: dict[str, Any]) -> list[str]:
    """The report as lines for a person to read."""
    degree, split, rows = report["degree"], report["split"], report.get("edge_rows")
    lines = [
        *report["notes"],
        f"{counted(report['nodes'], 'node')}, {counted(report['edges'], 'edge')}, "
        f"{counted(report['loops'], 'loop')}. "
        f"Neighbours: median {degree['median']:,}, most {degree['max']:,}.",
        f"{counted(report['components'], 'component')}, the largest of "
        f"{counted(report['largest_component'], 'node')}; "
        f"{counted(report['isolated_nodes'], 'isolated node')}.",
    ]
    if rows:
        lines.append(
            f"Of {rows['read']:,} edge rows, {rows['merged']:,} were merged as repeats, "
            f"{rows['unknown_node']:,} dropped for an unknown node "
            f"and {rows['zero_weight']:,} for a weight of 0."
        )
    if report["labelled_nodes"]:
        ranked = sorted(report["training_nodes_by_class"].items(), key=lambda item: -item[1])
        shown = ", ".join(f"{name!r} {count:,}" for name, count in ranked[:_CLASSES_SHOWN])
        lines.append(
            f"{report['labelled_nodes']:,} labelled nodes in {len(ranked):,} classes: {split['train']:,} for "
            f"training, {split['validation']:,} for validation, {split['test']:,} for testing."
        )
        lines.append(f"Training nodes by class: {shown}{', …' if len(ranked) > _CLASSES_SHOWN else '.'}")
    if report["homophily"] is not None:
        lines.append(
            f"Homophily: {report['homophily']:.0%} of the edges between training nodes stay within a class "
            f"({report['homophily_by_chance']:.0%} would by chance)."
        )
    return lines + [
        f"Likely label leak: column {column!r} all but gives the label. If so, pass it to --ignore."
        for column in report["leaks"]
    ]
