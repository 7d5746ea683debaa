"""From a graph to a network's batches."""

import threading
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from ..engine.field import Field, Nodes, receptive_field, whole_graph
from ..engine.hashing import mix
from ..engine.sampling import sample_rows
from ..engine.sparse import Sparse, to_device
from ..graph import Graph
from ..network import Batch, Network
from ..network.inputs import Streamed

_WORTH_CUTTING = 0.9  # of the graph
_RING_LIMIT = 2**17  # entries sampled for one hop, beyond which the fanout shrinks


class Feed:
    """Builds batches, and keeps those that every epoch and every group of seeds uses."""

    def __init__(self, network: Network, graph: Graph) -> None:
        self.network, self.graph = network, graph
        self.matrix = network.filter.matrix(graph, network.constants).astype(np.float32, copy=False)
        self._kept: dict[object, Batch] = {}
        self._lock = threading.RLock()

    def exact(
        self, nodes: Nodes | None, device: torch.device, *, whole: bool = False, keep: bool = False
    ) -> Batch:
        """The batch for `nodes`, or for all. With `whole`, every node is computed even if few are scored."""
        if not keep:
            return self._exact(nodes, device, whole, keep)
        key = None if nodes is None else nodes.tobytes(), whole
        with self._lock:
            if key not in self._kept:
                self._kept[key] = replace(self._exact(nodes, device, whole, keep), reused=True)
            return self._kept[key]

    def _exact(self, nodes: Nodes | None, device: torch.device, whole: bool, keep: bool) -> Batch:
        hops, graph = self.network.hops, self.graph
        if nodes is None:
            return self._batch(whole_graph(self.matrix, hops, device, not graph.directed), device)
        if self.network.local and not whole:
            field = receptive_field(self.matrix.__getitem__, graph.num_nodes, nodes, hops, device)
            read = sum(block.shape[1] for block in field.blocks)
            # Cutting off next to nothing is not worth a copy of the graph and its features.
            if not keep or read <= _WORTH_CUTTING * hops * graph.num_nodes:
                return self._batch(field, device)
        return replace(self.exact(None, device, keep=keep), scored=to_device(nodes, device))

    def sampled(self, nodes: Nodes, device: torch.device, rng: np.random.Generator) -> Batch:
        def rows_of(ring: Nodes) -> csr_array:
            fanout = min(self.network.recipe.fanout, max(1, _RING_LIMIT // max(len(ring), 1)))
            return sample_rows(self.matrix, self._diagonal, ring, fanout, rng)

        return self._batch(
            receptive_field(rows_of, self.graph.num_nodes, nodes, self.network.hops, device), device
        )

    @cached_property
    def _diagonal(self) -> NDArray[np.float32]:
        return np.asarray(self.matrix.diagonal())

    def streamed(self) -> Batch:
        """The whole graph on the host, with no copy of its features."""
        graph, host = self.graph, torch.device("cpu")
        field, nodes = (
            whole_graph(self.matrix, self.network.hops, host, not graph.directed),
            np.arange(graph.num_nodes),
        )
        features = Streamed(graph.num_nodes, lambda span: self._features(nodes[span], None, host))
        return Batch(field, to_device(_ids(nodes), host), features if self.network.reads_features else None)

    def _batch(self, field: Field, device: torch.device) -> Batch:
        ids = _ids(np.arange(self.graph.num_nodes) if field.nodes is None else field.nodes)
        features = self._features(field.nodes, ids, device) if self.network.reads_features else None
        return Batch(field, to_device(ids, device), features)

    def _features(
        self, nodes: Nodes | None, ids: NDArray[np.int32] | None, device: torch.device
    ) -> Tensor | Sparse:
        features = self.network.features(self.graph, nodes)
        return (
            Sparse(features, device, ids=ids)
            if isinstance(features, csr_array)
            else to_device(features, device)[None]
        )


def _ids(nodes: Nodes) -> NDArray[np.int32]:
    return mix(nodes.astype(np.int64)).astype(np.int32)
