"""The graphs that the training benchmarks run on."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import random_array

import gcn
from gcn import datasets


def published(name: str) -> gcn.Graph:
    """A catalogue graph, from the same cache and mirror as the command line."""
    home = Path(os.environ.get("GCNFLOW_HOME", "~/.gcnflow"))
    return datasets.load(name, home / "downloads")


def generated(
    nodes: int,
    edges: int,
    features: int,
    classes: int,
    *,
    density: float = 1.0,
    train: float = 0.54,
    validation: float = 0.18,
    weighted: bool = False,
    directed: bool = False,
) -> gcn.Graph:
    """A graph with skewed degrees in no helpful order, whose edges and features both hint at the labels.

    The default split has the shares of ogbn-arxiv's.
    """
    rng = np.random.default_rng(0)
    source = rng.integers(nodes, size=edges, dtype=np.int32)
    target = (rng.random(edges, np.float32) ** 3 * (nodes - classes)).astype(np.int32)
    alike = rng.random(edges, np.float32) < 0.6
    target += alike * ((source - target) % classes)
    name = rng.permutation(nodes).astype(np.int32)
    labels = np.empty(nodes, np.int64)
    labels[name] = np.arange(nodes) % classes
    x: Any
    if density < 1:
        x = random_array((nodes, features), density=density, format="csr", dtype=np.float32, rng=rng)
    else:
        x = rng.standard_normal((nodes, features), np.float32)
        x[np.arange(nodes), labels % features] += 2
    split = 1 + np.searchsorted([train, train + validation], rng.random(nodes))
    weight = rng.random(edges, np.float32) + 0.1 if weighted else None
    return gcn.Graph.from_edges(
        name[source],
        name[target],
        num_nodes=nodes,
        weight=weight,
        directed=directed,
        features=x,
        labels=labels,
        split=split,
    )
