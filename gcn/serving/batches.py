"""Scoring in bulk: known nodes, files of new nodes, or a later snapshot. No request limit applies."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from ..listing import listed
from ..store import Snapshot
from . import requests
from .answers import summarised
from .ids import positions
from .model import Model
from .rescoring import rescore

_CELLS_AT_ONCE = 1 << 24


def of_known(model: Model, ids: Sequence[str], top_k: int, embedding: bool) -> Iterator[pd.DataFrame]:
    """The stored answers for some ids, or for all nodes."""
    index = model.folder.index
    wanted = pa.array(ids, pa.large_string()) if ids else index.ids
    nodes = index.find(wanted) if ids else np.arange(len(wanted), dtype=np.int32)
    if (nodes < 0).any():
        raise model.unknown(wanted.filter(nodes < 0))
    # Embeddings take a pass over the graph, which is better made once.
    for rows in [slice(None)] if embedding else _slices(model, len(nodes)):
        yield model.answer(wanted[rows], nodes[rows], None, pd.RangeIndex(len(nodes[rows])), top_k, embedding)


def of_files(
    model: Model, nodes: Any, edges: Any, ids: Sequence[str], top_k: int, embedding: bool, **options: Any
) -> Iterator[pd.DataFrame]:
    """The answers for a node table's rows, and then for `ids`.

    The columns have the roles that they had in training, unless `options` say otherwise.
    """
    from ..tables.additions import read_edges, read_nodes

    def are_known(texts: list[str]) -> NDArray[np.bool_]:
        return folder.index.find(pa.array(texts, pa.large_string())) >= 0

    folder, names = model.folder, requests.sent_as(model.folder.encoders)
    trained = folder.facts.get("options", {})
    # The encoding is not among them: cp1252 and its like read a UTF-8 file with no error, and garble it.
    options = {name: trained.get(name) for name in ("id", "source", "target", "weight")} | options
    lists = [name for name in requests.LISTS if name not in names]
    table = read_nodes(nodes, folder.encoders, lists, lambda texts: list(are_known(texts)), **options)
    table = table.rename_columns(["id", *(names.get(name, name) for name in table.column_names[1:])])
    own = table["id"].cast(pa.large_string()).combine_chunks()
    wanted = pa.concat_arrays([own, pa.array(ids, own.type)])
    found = folder.index.find(wanted)
    if (unknown := found[len(own) :] < 0).any():
        raise model.unknown(wanted[len(own) :].filter(unknown))

    def are_nodes(texts: list[str]) -> list[bool]:
        return list(are_known(texts) | (positions(pa.array(texts, own.type), own) >= 0))

    enlarged, is_new = None, found[: len(own)] < 0
    if is_new.any():
        if edges is None and "neighbors" not in table.column_names and folder.hops:
            raise InputError("New nodes need their edges. Pass --edges FILE, or add a column 'neighbors'.")
        options = {"decimal": trained.get("decimal")} | options  # Weights have no encoder to keep it.
        links = None if edges is None else read_edges(edges, are_nodes, **options)
        _check_spelling(model, own, links)
        enlarged = model.enlarge(own.filter(is_new), table.filter(is_new), links)
    yield model.answer(wanted, found, enlarged, pd.RangeIndex(len(found)), top_k, embedding)


def of_snapshot(
    model: Model, snapshot: Snapshot, ids: Sequence[str], top_k: int, embedding: bool
) -> Iterator[pd.DataFrame]:
    """Fresh answers for some of a snapshot's ids, or for all its nodes."""
    graph, fitted = rescore(model.folder, snapshot)
    wanted = pa.array(ids, pa.large_string()) if ids else graph.ids.cast(pa.large_string())
    nodes = positions(wanted, graph.ids) if ids else np.arange(len(wanted), dtype=np.int32)
    if (nodes < 0).any():
        raise InputError(
            f"The snapshot has no node with the id {listed(wanted.filter(nodes < 0).to_pylist())}."
        )
    vectors = fitted.embed(graph, nodes if ids else None).numpy() if embedding else None
    for rows in _slices(model, len(nodes)):
        best, scores = summarised(fitted.predict_proba(nodes=nodes[rows]).numpy())
        answers = model.layout.frame(wanted[rows], best, scores, pd.RangeIndex(len(best)))
        answers = model.layout.top(answers, top_k) if top_k else answers
        yield answers if vectors is None else answers.assign(embedding=list(vectors[rows]))


def _check_spelling(model: Model, own: pa.Array, links: pa.Table | None) -> None:
    """7.0 would be a new node beside 7."""
    from ..tables.ids import saved_as_decimal

    ends = [] if links is None else [*links["source"].chunks, *links["target"].chunks]
    named, find = (
        pc.unique(pa.chunked_array([ids.cast(own.type) for ids in (own, *ends)])),
        model.folder.index.find,
    )
    new = named.filter(find(named) < 0)
    if decimal := saved_as_decimal(new, lambda whole: (find(whole) >= 0) | (positions(whole, new) >= 0)):
        raise InputError(f"The id {decimal!r} is a whole number saved as a decimal. Save ids as text.")


def _slices(model: Model, rows: int) -> list[slice]:
    step = _CELLS_AT_ONCE // (len(model.folder.classes) + 16)
    return [slice(first, first + step) for first in range(0, rows, step)]
