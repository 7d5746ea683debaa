"""Storing a graph that is in memory."""

import os
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_128

from ..blocks import Block
from ..encoders import Encoders
from ..graph import Graph
from . import parts
from .draft import draft
from .report import survey
from .snapshot import Snapshot, digest_of

PART_ENTRIES = 1 << 22


def save(
    graph: Graph, store: str | os.PathLike[str], name: str, sources: dict[str, str] | None = None
) -> Snapshot:
    """Stores a graph under store/graphs/name, unless the same one is there.

    `sources` are the digests of the files that the graph was read from. They then stand for its content,
    so that `Snapshot.find(store, name, digest_of(sources, {}))` finds it without reading them.
    """
    sources = sources or {"graph": _content_digest(graph)}
    digest = digest_of(sources, {})
    if found := Snapshot.find(store, name, digest):
        return found
    adjacency, features, sparse = graph.adjacency, graph.features, not isinstance(graph.features, np.ndarray)
    with draft(store) as new:
        written, blocks = [], []
        for number, rows in enumerate(_row_ranges(adjacency.indptr)):
            indptr = adjacency.indptr[rows.start : rows.stop + 1]
            span = slice(indptr[0], indptr[-1])
            cols = adjacency.indices[span].astype(np.int32, copy=False)
            blocks.append(Block(rows.start, indptr - indptr[0], cols, graph.weight[span]))
            written.append(parts.write_adjacency(new.folder, number, blocks[-1], adjacency.data[span]))
            nodes = graph.ids[rows], graph.labels[rows], graph.classes, graph.split[rows], graph.degree[rows]
            written.append(parts.write_nodes(new.folder, number, rows.start, *nodes))
        if graph.num_features:
            dense_indptr = np.arange(graph.num_nodes + 1) * graph.num_features
            for number, rows in enumerate(_row_ranges(getattr(features, "indptr", dense_indptr))):
                written.append(parts.write_features(new.folder, number, rows.start, features[rows]))
        report = survey(blocks, graph.labels, graph.split, graph.classes, graph.directed)
        return new.publish(
            name,
            digest,
            written,
            Encoders.identity(graph.num_features, sparse).to_json(),
            nodes=graph.num_nodes,
            edges=report["edges"],
            features=graph.num_features,
            classes=graph.num_classes,
            class_names=graph.classes,
            label=None,
            directed=graph.directed,
            weighted=graph.weighted,
            options={},
            sources=sources,
            report=report | {"notes": [], "leaks": []},
        )


def _row_ranges(indptr: NDArray[Any]) -> list[slice]:
    cuts = np.searchsorted(indptr, np.arange(PART_ENTRIES, indptr[-1], PART_ENTRIES))
    return [slice(*ends) for ends in pairwise(np.unique([0, *cuts, len(indptr) - 1]).tolist())]


def _content_digest(graph: Graph) -> str:
    digest = xxh3_128(repr((graph.classes, graph.directed, graph.features.shape)).encode())
    ids = graph.ids.cast(pa.large_string())
    digest.update(
        pc.binary_join(pa.LargeListArray.from_arrays([0, len(ids)], ids), pa.scalar("", ids.type))[
            0
        ].as_buffer()
    )
    arrays = [pc.binary_length(ids).to_numpy(), graph.weight, graph.labels, graph.split]
    for matrix in graph.adjacency, graph.features:
        arrays += [matrix] if isinstance(matrix, np.ndarray) else [matrix.indptr, matrix.indices, matrix.data]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).ravel().view(np.uint8).data)
    return digest.hexdigest()
