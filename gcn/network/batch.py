"""What a network reads in one pass."""

import dataclasses
from dataclasses import dataclass, replace
from functools import cached_property

from torch import Tensor

from ..engine import ops
from ..engine.field import Field
from ..engine.sparse import Sparse
from .inputs import Streamed


@dataclass(frozen=True)
class Batch:
    """A receptive field and its nodes' inputs.

    Attributes:
        ids: The name under which dropout knows each of the field's nodes.
        features: [1, nodes, features], sparse or streamed; None for a network that reads only a signal.
        signal: [seeds, nodes, width] of further inputs, such as the labels that GMNN's p reads.
        scored: Which rows of the output were asked for, where the field yields more than those.
        reused: Whether the batch serves every epoch, so that work on its constants is worth keeping.
    """

    field: Field
    ids: Tensor
    features: Tensor | Sparse | Streamed | None
    signal: Tensor | None = None
    scored: Tensor | None = None
    reused: bool = False
    _propagated: list[Tensor] = dataclasses.field(default_factory=list)

    def with_signal(self, signal: Tensor | None) -> "Batch":
        """This batch, with its own nodes' rows of a signal over the whole graph."""
        if signal is None:
            return self
        rows = signal if self.field.nodes is None else signal[:, self.field.nodes]
        return replace(self, signal=rows.to(self.ids.device), _propagated=[])

    def scored_rows(self, output: Tensor) -> Tensor:
        return output if self.scored is None else output.index_select(1, self.scored)

    @cached_property
    def dense_input(self) -> Tensor | None:
        """The input, if it is one dense tensor."""
        if self.features is None:
            return self.signal
        return self.features if self.signal is None and isinstance(self.features, Tensor) else None

    @property
    def propagated_input(self) -> Tensor:
        """ÂX, computed once for all the batches that differ only in what they score."""
        assert self.dense_input is not None
        if not self._propagated:
            self._propagated.append(ops.sparse_product(self.field.blocks[0], self.dense_input))
        return self._propagated[0]
