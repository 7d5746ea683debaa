"""Where a model runs, and what one group of seeds shares while it trains."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..engine import buffers
from ..engine.field import Nodes
from ..engine.sparse import to_device
from ..evaluation import MIN_VALIDATION_NODES
from ..graph import Graph, Split
from ..memory import page_out
from ..network import Batch, Network, Weights
from ..recipes import Metric
from .checkpoint import Checkpoints
from .feed import Feed

SAMPLED_VALIDATION = 4096  # nodes that steer stopping where the graph does not fit


class Stage:
    """A graph on a device.

    Args:
        sampled: The graph does not fit the device. Only sampled batches go there, and whatever spans all
            nodes stays at `home`, on the host.
        keep: Exact batches will be needed again.
    """

    def __init__(
        self, graph: Graph, device: torch.device, *, sampled: bool = False, keep: bool = False
    ) -> None:
        self.graph, self.device, self.sampled, self.keep = graph, device, sampled, keep and not sampled
        self.home = torch.device("cpu") if sampled else device
        page_out(graph.weight)  # few filters read it
        self._feeds: dict[Network, Feed] = {}
        self._lock = threading.Lock()

    def feed(self, network: Network) -> Feed:
        with self._lock:
            if network not in self._feeds:
                self._feeds[network] = Feed(network, self.graph)
            return self._feeds[network]

    @torch.no_grad()
    def run(
        self, network: Network, weights: Weights, nodes: Nodes | None = None, signal: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The exact logits and embeddings of `nodes`, or of all, one layer at a time."""
        with buffers.spilling(self.sampled):
            feed = self.feed(network)
            batch = (
                feed.streamed()
                if self.sampled and nodes is None
                else feed.exact(nodes, self.home, keep=self.keep)
            )
            batch = batch.with_signal(signal)
            logits, embedding = network(
                {name: weight.to(self.home) for name, weight in weights.items()}, batch
            )
        return batch.scored_rows(logits), batch.scored_rows(embedding)


@dataclass
class Session:
    """One group of seeds in training.

    Attributes:
        report: Takes the group's progress, from 0 to 1.
        phases: Each finished phase's name and its curves, which are [seeds, epochs].
    """

    stage: Stage
    seeds: Sequence[int]
    metric: Metric
    report: Callable[[float], None]
    checkpoints: Checkpoints
    phases: list[tuple[str, dict[str, Tensor]]] = field(default_factory=list)
    _epochs: int = 1

    def expect(self, epochs: int) -> None:
        """Say how many epochs all phases have together."""
        self._epochs = epochs

    def reached(self, epoch: int) -> None:
        self.report((sum(curves["loss"].shape[1] for _, curves in self.phases) + epoch) / self._epochs)

    @cached_property
    def validates(self) -> bool:
        return len(self._validation_nodes) >= MIN_VALIDATION_NODES

    @cached_property
    def _validation_nodes(self) -> Nodes:
        nodes = self.stage.graph.nodes_in(Split.VALIDATION)
        if self.stage.sampled and len(nodes) > SAMPLED_VALIDATION:
            return np.sort(np.random.default_rng(0).choice(nodes, SAMPLED_VALIDATION, replace=False))
        return nodes

    @cached_property
    def validation_labels(self) -> Tensor:
        return to_device(self.stage.graph.labels[self._validation_nodes], self.stage.device)

    @cached_property
    def validation_targets(self) -> Tensor:
        labels = self.validation_labels
        return torch.zeros(len(labels), self.stage.graph.num_classes, device=labels.device).scatter_(
            1, labels[:, None], 1
        )[None]

    def validation_batches(self, network: Network, signal: Tensor | None = None) -> list[Batch]:
        feed, nodes, device = self.stage.feed(network), self._validation_nodes, self.stage.device
        if not self.stage.sampled:
            return [feed.exact(nodes, device, keep=True).with_signal(signal)]
        # The same neighbours every epoch, so that epochs differ by their weights alone.
        rng, size = np.random.default_rng(0), network.recipe.batch_size
        pieces = [nodes[first : first + size] for first in range(0, len(nodes), size)]
        return [feed.sampled(piece, device, rng).with_signal(signal) for piece in pieces]
