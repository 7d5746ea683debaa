"""Graphs from arrays in memory, and to and from torch_geometric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array, issparse

from .blocks import check_weights, merge_runs, normalise, sort_edges
from .errors import InputError
from .graph import UNLABELLED, Graph, Split
from .limits import MAX_CLASSES, MAX_NODES, check_limit
from .matrices import Matrix, as_matrix, csr
from .splits import hash_split

MASKS = {"train_mask": Split.TRAIN, "val_mask": Split.VALIDATION, "test_mask": Split.TEST}


def from_edges(
    source: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None,
    directed: bool,
    num_nodes: int | None,
    *,
    features: Any,
    labels: ArrayLike | None,
    classes: Sequence[str] | None,
    split: ArrayLike | None,
    ids: Any,
) -> Graph:
    source, target = _integers(source, "source"), _integers(target, "target")
    weight = None if weight is None else np.asarray(weight, np.float64)
    if len(source) != len(target) or (weight is not None and weight.shape != source.shape):
        raise InputError("source, target and weight must have one value for each edge.")
    lowest = min(source.min(initial=0), target.min(initial=0))
    highest = int(max(source.max(initial=-1), target.max(initial=-1)))
    per_node = {"features": features, "labels": labels, "split": split, "ids": ids}
    lengths = {name: np.shape(values)[0] for name, values in per_node.items() if values is not None}
    nodes = next(iter(lengths.values()), highest + 1) if num_nodes is None else num_nodes
    check_limit(nodes, MAX_NODES, "nodes", "Graph.from_tables takes ids that are not positions.")
    if nodes < 1:
        raise InputError("The graph has no nodes.")
    if lowest < 0 or highest >= nodes:
        raise InputError(f"An edge names node {lowest or highest}, but the nodes are 0 to {nodes - 1}.")
    for name, length in lengths.items():
        if length != nodes:
            raise InputError(f"{name} has {length:,} rows, but the graph has {nodes:,} nodes.")

    if weight is not None:
        kept = check_weights(weight, lambda edge: f"Edge {edge}")
        source, target, weight = source[kept], target[kept], weight[kept]
    block = merge_runs([sort_edges(source, target, weight, directed)], 0, nodes, weight is not None)
    degree = block.degree
    values = normalise(block.weight, np.repeat(degree, np.diff(block.indptr)), degree[block.cols], directed)

    names = pa.array(np.arange(nodes) if ids is None else ids).cast(pa.string())
    if ids is not None and pc.count_distinct(names).as_py() != nodes:
        raise InputError("ids must be distinct, and none may be missing.")
    codes, classes = _labels(labels, classes, nodes)
    return Graph(
        adjacency=csr(values, block.cols, block.indptr, nodes),
        weight=block.weight.astype(np.float32, copy=False),
        degree=degree,
        features=_features(features, nodes),
        labels=codes,
        classes=classes,
        split=hash_split(names, codes) if split is None else _split(split, codes),
        ids=names,
        directed=directed,
    )


def from_scipy(matrix: Any, **options: Any) -> Graph:
    edges = coo_array(matrix)
    if edges.shape[0] != edges.shape[-1]:
        raise InputError(f"An adjacency matrix must be square, and this one has the shape {edges.shape}.")
    return Graph.from_edges(edges.row, edges.col, num_nodes=edges.shape[0], weight=edges.data, **options)


def from_pyg(data: Any, directed: bool | None = None) -> Graph:
    if hasattr(type(data), "edge_types"):
        raise InputError("A graph with several node types is not supported. Pass data.to_homogeneous().")
    given = {key: _numpy(data[key]) for key in ("x", "y", "edge_weight", *MASKS) if key in data}
    weight = given.get("edge_weight")
    if "edge_index" in data:
        source, target = _numpy(data.edge_index)
    elif "adj_t" in data:
        transposed = coo_array(_numpy(data.adj_t))
        source, target, weight = transposed.col, transposed.row, transposed.data
    else:
        raise InputError("The Data object has neither edge_index nor adj_t.")
    labels = given.get("y")
    if labels is not None and labels.ndim == 2:
        if labels.shape[1] != 1:
            raise InputError("y has several labels for each node, which is not supported.")
        labels = labels[:, 0]
    split = None
    for key in MASKS.keys() & given.keys():
        mask = given[key].reshape(len(given[key]), -1)[:, 0].astype(bool)
        split = np.zeros(len(mask), np.int8) if split is None else split
        if split[mask].any():
            raise InputError("train_mask, val_mask and test_mask overlap. A node may be in only one of them.")
        split[mask] = MASKS[key]
    return Graph.from_edges(
        source,
        target,
        num_nodes=data.num_nodes,
        weight=weight,
        directed=getattr(data, "directed", False) if directed is None else directed,
        features=given.get("x"),
        labels=labels,
        classes=getattr(data, "classes", None),
        split=split,
    )


def to_pyg(graph: Graph) -> Any:
    import torch
    from torch_geometric.data import Data

    entries, real = graph.adjacency.tocoo(), graph.weight > 0
    features = graph.features if isinstance(graph.features, np.ndarray) else graph.features.toarray()
    return Data(
        x=torch.tensor(features) if graph.num_features else None,
        edge_index=torch.from_numpy(np.stack([entries.col[real], entries.row[real]]).astype(np.int64)),
        edge_weight=torch.from_numpy(graph.weight[real]) if graph.weighted else None,
        y=torch.tensor(graph.labels),
        num_nodes=graph.num_nodes,
        classes=list(graph.classes),
        directed=graph.directed,
        **{key: torch.from_numpy(graph.split == part) for key, part in MASKS.items()},
    )


def _numpy(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    if "sparse" not in str(tensor.layout):
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(tensor.shape))


def _integers(values: ArrayLike, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    whole = array.dtype.kind in "iub" or (array.dtype.kind == "f" and (array == np.floor(array)).all())
    if array.ndim != 1 or not whole:
        raise InputError(f"{name} must be a vector of whole numbers. Graph.from_tables takes text.")
    return array if array.dtype == np.int32 else array.astype(np.int64, copy=False)


def _features(features: Any, nodes: int) -> Matrix:
    if features is None:
        return np.zeros((nodes, 0), np.float32)
    matrix = as_matrix(features if issparse(features) else np.asarray(features).reshape(nodes, -1))
    if not np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all():
        raise InputError("features holds NaN or infinity. Graph.from_tables fills in missing values.")
    return matrix


def _labels(
    labels: ArrayLike | None, classes: Sequence[str] | None, nodes: int
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    given = (
        np.full(nodes, UNLABELLED) if labels is None else np.nan_to_num(np.asarray(labels), nan=UNLABELLED)
    )
    codes = np.maximum(_integers(given, "labels"), UNLABELLED).astype(np.int64)
    count = int(codes.max()) + 1
    check_limit(count, MAX_CLASSES, "classes")
    if classes is not None and len(classes) < count:
        raise InputError(f"A node has the label {count - 1}, but only {len(classes)} classes are named.")
    return codes, tuple(map(str, range(count) if classes is None else classes))


def _split(split: ArrayLike, labels: NDArray[np.int64]) -> NDArray[np.int8]:
    parts = _integers(split, "split")
    if not np.isin(parts, list(Split)).all():
        raise InputError(
            "split must hold values of gcn.Split: 0 (none), 1 (train), 2 (validation), 3 (test)."
        )
    return np.where(labels == UNLABELLED, Split.NONE, parts).astype(np.int8)
