"""The few facts about a graph by which recipes are chosen for it."""

from dataclasses import dataclass

import numpy as np

from .graph import Graph, Split

MIN_VALIDATION_NODES = 30
_SAMPLE = 20_000  # labelled nodes whose edges are read


@dataclass(frozen=True)
class Traits:
    """
    Attributes:
        name: The catalogue's, which only the papers' recipes may look at.
        labelled: The share of nodes that are training nodes.
        homophily: How much more often than by chance an edge joins one class: 0 by chance, 1 always.
    """

    name: str
    nodes: int
    features: int
    directed: bool
    labelled: float
    labels_per_class: float
    homophily: float
    validation_nodes: int

    @property
    def validates(self) -> bool:
        return self.validation_nodes >= MIN_VALIDATION_NODES

    @property
    def few_labels(self) -> bool:
        return self.labels_per_class < 100 and self.labelled < 0.25

    @property
    def homophilous(self) -> bool:
        return self.homophily > 0.3

    @property
    def large(self) -> bool:
        return self.nodes > 100_000


def traits(graph: Graph) -> Traits:
    train = len(graph.nodes_in(Split.TRAIN))
    return Traits(
        name=graph.name,
        nodes=graph.num_nodes,
        features=graph.num_features,
        directed=graph.directed,
        labelled=train / graph.num_nodes,
        labels_per_class=train / max(graph.num_classes, 1),
        homophily=_adjusted_homophily(graph),
        validation_nodes=len(graph.nodes_in(Split.VALIDATION)),
    )


def _adjusted_homophily(graph: Graph) -> float:
    """That of Platonov et al. 2023, over edges among training and validation nodes; 1 if too few show."""
    seen = np.isin(graph.split, [Split.TRAIN, Split.VALIDATION])
    nodes = np.flatnonzero(seen)[:: 1 + int(seen.sum()) // _SAMPLE]
    edges = graph.adjacency[nodes].tocoo()
    target, source = nodes[edges.row], edges.col
    between = seen[source] & (source != target)
    ends = graph.labels[np.stack([source[between], target[between]])]
    if ends.shape[1] < 20:
        return 1.0
    chance = ((np.bincount(ends.ravel()) / ends.size) ** 2).sum()
    return float(((ends[0] == ends[1]).mean() - chance) / (1 - chance)) if chance < 1 else 1.0
