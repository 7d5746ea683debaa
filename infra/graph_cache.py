"""The snapshots that a worker keeps loaded between tasks."""

import os
import threading
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from gcn import store

if TYPE_CHECKING:
    from gcn import Graph

BOUND = "GCNFLOW_CACHE"

_loading = threading.Lock()
_kept: "dict[str, Graph]" = {}  # The one used longest ago comes first.
# Tasks that run side by side share a graph even if it is too large to keep.
_in_use: "WeakValueDictionary[str, Graph]" = WeakValueDictionary()


def graph_at(uri: str) -> "Graph":
    with _loading:
        graph = _in_use[uri] = _in_use.get(uri) or store.load(uri)
        _kept.pop(uri, None)
        if _size(graph) <= bound():
            _kept[uri] = graph
        while sum(map(_size, _kept.values())) > bound():
            del _kept[next(iter(_kept))]
        return graph


def bound(processes: int = 1) -> int:
    """In bytes. By default the workers of a machine together keep a quarter of its memory."""
    from dask.utils import parse_bytes

    from gcn.memory import capacity

    return parse_bytes(os.environ.get(BOUND) or capacity() // (4 * processes))


def _size(graph: "Graph") -> int:
    parts = (graph.adjacency, graph.weight, graph.degree, graph.features, graph.labels, graph.split)
    return int(graph.ids.nbytes) + sum(map(_resident, parts))


def _resident(array: Any) -> int:
    """An array that is mapped onto a file gives its memory back by itself."""
    import mmap

    if hasattr(array, "indptr"):
        return sum(map(_resident, (array.data, array.indices, array.indptr)))
    base = array
    while getattr(base, "base", None) is not None:
        base = base.base
    return 0 if isinstance(base, mmap.mmap) else int(array.nbytes)
