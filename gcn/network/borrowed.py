"""torch_geometric's layers, run with stacked weights on a receptive field."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor
from torch.func import functional_call

from ..engine.sparse import Sparse

_ATTENTION = ("GATConv", "GATv2Conv", "TransformerConv")


class BorrowedLayer:
    def __init__(self, name: str, inputs: int, outputs: int, heads: int) -> None:
        import torch_geometric.nn

        options: dict[str, object] = {}
        if name in _ATTENTION:
            # Heads share the width where it divides among them, and are averaged where it does not.
            options = {"heads": heads, "concat": outputs % heads == 0}
            outputs = outputs // heads if options["concat"] else outputs
        with torch.device("meta"):
            self._module = getattr(torch_geometric.nn, name)(inputs, outputs, **options)
        self.shapes = {key: tuple(weight.shape) for key, weight in self._module.named_parameters()}
        self._lock = threading.Lock()  # functional_call swaps the weights of the one module

    def __call__(self, weight: Callable[[str], Tensor], x: Tensor, block: Sparse) -> Tensor:
        edges = block.edge_index  # has no loops: each layer treats a node's own features in its own way
        weights = {key: weight(key) for key in self.shapes}
        outputs = []
        for seed in range(len(next(iter(weights.values())))):
            own, pair = {key: stacked[seed] for key, stacked in weights.items()}, x[seed % len(x)]
            with self._lock:
                outputs.append(functional_call(self._module, own, ((pair, pair[: block.shape[0]]), edges)))
        return torch.stack(outputs)
