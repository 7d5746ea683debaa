"""Answering: known nodes from their stored answers, new ones from the part of the graph around them."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from ..graph import Graph
from ..limits import check_limit
from ..listing import listed
from . import requests
from .answers import Layout, summarised
from .enlarged import Edges, Enlarged, Nodes
from .folder import Folder
from .ids import positions

MAX_ROWS = 1_000_000
MAX_PROBABILITIES = 100_000_000
MAX_COMPUTED_ROWS = 10_000
MAX_NEIGHBORS = 1_000_000
_WORTH_THREADS = 1 << 21  # entries of the adjacency
_SPLIT = "Send several smaller requests."


def most_rows(folder: Folder) -> int:
    return min(MAX_ROWS, MAX_PROBABILITIES // len(folder.classes))


class Model:
    """The folder that `write` made, ready for any number of threads' requests."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Folder(folder)
        self.layout = Layout(self.folder.classes)
        self.max_rows = most_rows(self.folder)

    def predict(self, request: Any, top_k: int = 0, embedding: bool = False) -> pd.DataFrame:
        """One row for each row of the request, in its order."""
        request = requests.as_frame(request)
        ids = requests.ids_of(request)
        check_limit(
            len(ids), MAX_COMPUTED_ROWS if embedding else self.max_rows, "rows in the request", _SPLIT
        )
        nodes, enlarged = self.folder.index.find(ids), None
        if -1 in nodes:
            is_new = nodes < 0
            new_ids = ids.filter(is_new).combine_chunks()
            enlarged = self.enlarge(new_ids, self._new_rows(request[is_new], new_ids), limit=MAX_NEIGHBORS)
        return self.answer(ids, nodes, enlarged, request.index, top_k, embedding)

    def _new_rows(self, rows: pd.DataFrame, ids: pa.Array) -> pa.Table:
        encoders = self.folder.encoders
        needed = [*requests.sent_as(encoders).values(), "neighbors"]
        described = rows.loc[:, rows.columns.astype(str).isin(needed)].notna().to_numpy().any(axis=1)
        if not described.all():
            raise self.unknown(ids.filter(~described))
        check_limit(len(ids), MAX_COMPUTED_ROWS, "new nodes in the request", _SPLIT)
        table = requests.new_rows(rows, encoders)
        if "neighbors" not in rows and self.folder.hops:
            raise InputError("New nodes need a column 'neighbors' with lists of ids. A list may be empty.")
        return table

    def unknown(self, ids: pa.Array) -> InputError:
        way_out = (
            "A new node needs its feature columns and 'neighbors'." if self.folder.hops is not None else ""
        )
        names = listed(pc.unique(ids).to_pylist(), 5)
        return InputError(f"The model's graph has no node with the id {names}. {way_out}".strip())

    def enlarge(
        self, ids: pa.Array, rows: pa.Table, edges: pa.Table | None = None, limit: int = 2**31
    ) -> Enlarged:
        """The graph with new nodes, the edges in their rows' lists, and those of a table of `edges`."""
        folder = self.folder
        if folder.hops is None:
            raise folder.tied(f"new nodes such as {listed(ids[:1].to_pylist())}")
        if pc.min(pc.binary_length(ids)).as_py() == 0:
            raise InputError("A new node has an empty id.")
        if len(repeated := ids.filter(positions(ids, ids) != np.arange(len(ids)))):
            raise InputError(
                f"A new node may be described only once: {listed(pc.unique(repeated).to_pylist())}."
            )

        def locate(others: pa.Array) -> NDArray[np.int32]:
            new = positions(others, ids)
            return np.where(new < 0, folder.index.find(others), folder.num_nodes + new)

        names, columns = requests.sent_as(folder.encoders), set(rows.column_names)
        if missing := [name for name in names.values() if name not in columns]:
            raise InputError(f"New nodes lack feature columns that the model needs: {listed(missing)}.")
        features = folder.encoders.encode(
            rows.select(list(names.values())).rename_columns(list(names)) if names else rows
        )
        added = requests.edges_of(rows, ids, folder.num_nodes, locate, folder.directed, limit)
        return Enlarged.of(folder, features, added if edges is None else _joined(added, edges, locate))

    def answer(
        self,
        ids: pa.Array | pa.ChunkedArray,
        nodes: Nodes,
        enlarged: Enlarged | None,
        index: pd.Index,
        top_k: int,
        embedding: bool,
    ) -> pd.DataFrame:
        """`nodes` is −1 for the new nodes, which come in their order in `enlarged`."""
        folder = self.folder
        best, scores = folder.arrays["best"].take(nodes), folder.arrays["scores"].take(nodes, axis=0)
        if enlarged:
            new = enlarged.around(np.arange(enlarged.features.shape[0], dtype=np.int32) + folder.num_nodes)
            best[nodes < 0], scores[nodes < 0] = summarised(_run(folder.fitted.predict_proba, *new))
        answers = self.layout.frame(ids, best, scores, index)
        if top_k:
            answers = self.layout.top(answers, top_k)
        if embedding:
            vectors = np.empty(len(nodes), object)
            if len(known := nodes[nodes >= 0]):  # Like its answer, this is the same in any request.
                around = Enlarged.of(folder).around(known)
                vectors[nodes >= 0] = np.fromiter(_run(folder.fitted.embed, *around), object)
            if enlarged:
                vectors[nodes < 0] = np.fromiter(_run(folder.fitted.embed, *new), object)
            answers["embedding"] = vectors
        return answers


def _run(method: Callable[[Graph, Nodes], Any], part: Graph, nodes: Nodes) -> NDArray[np.float32]:
    """On a small part torch's threads gain nothing, and on a busy server they cost tenfold."""
    from ..engine.threads import thread_limit

    with thread_limit(1) if part.adjacency.nnz < _WORTH_THREADS else nullcontext():
        return np.asarray(method(part, nodes))


def _joined(own: Edges, table: pa.Table, locate: requests.Locate) -> Edges:
    ids = pa.chunked_array([*table["source"].chunks, *table["target"].chunks]).cast(pa.large_string())
    ends = locate(ids)
    if (ends < 0).any():
        raise InputError(
            "The new edges name nodes that are neither in the model's graph nor among the new nodes: "
            f"{listed(pc.unique(ids.filter(ends < 0)).to_pylist())}."
        )
    weights = [own.weight, table["weight"].to_numpy() if "weight" in table.column_names else None]
    filled = [
        np.ones(count) if weight is None else weight
        for weight, count in zip(weights, (len(own.source), len(table)), strict=True)
    ]
    return Edges(
        np.concatenate([own.source, ends[: len(table)]]),
        np.concatenate([own.target, ends[len(table) :]]),
        None if all(weight is None for weight in weights) else np.concatenate(filled),
    )
