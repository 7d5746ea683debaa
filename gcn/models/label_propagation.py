"""The graph without its features (Zhou et al. 2004): F = Σₖ (1 − α)ᵏ Âᵏ Y."""

import numpy as np
import torch

from .. import recipes
from ..engine import buffers
from ..engine.field import Nodes, whole_graph
from ..graph import Graph, Split
from ..network import Weights
from ..network.filters import diffuse
from ..training.plan import Footprint
from ..training.session import Session, Stage
from .contract import Inference, Model


class LabelPropagationModel(Model, kind=recipes.LabelPropagation):
    recipe: recipes.LabelPropagation

    @staticmethod
    def freeze(recipe: recipes.LabelPropagation, graph: Graph) -> Weights:
        sizes = np.bincount(graph.labels[graph.nodes_in(Split.TRAIN)], minlength=graph.num_classes) + 0.5
        return {"prior": torch.tensor(sizes / sizes.sum(), dtype=torch.float32)}

    @property
    def hops(self) -> int:
        return self.recipe.steps

    def footprint(self, graph: Graph) -> Footprint:
        return Footprint(
            shared=8 * graph.adjacency.nnz + 20 * graph.num_nodes * graph.num_classes, per_seed=0
        )

    def train(self, session: Session) -> Weights:
        return {}

    def infer(self, weights: Weights, stage: Stage, nodes: Nodes | None) -> Inference:
        graph, prior = stage.graph, self.constants["prior"].to(stage.home)
        known, labels = self.known_labels(graph, stage.home)
        sources = buffers.empty(1, graph.num_nodes, len(prior)).zero_().to(stage.home)
        sources[0, known] = labels
        field = whole_graph(graph.adjacency, self.hops, stage.home, not graph.directed)
        mass = diffuse(field.blocks, sources, self.recipe.restart)
        mass = mass if nodes is None else mass[:, nodes]
        # A trace of the prior answers for nodes that no label reaches, and keeps the logarithm finite.
        shares = mass.div_(mass.sum(2, keepdim=True).clamp_(min=1e-30)).add_(prior, alpha=1e-4)
        logits = shares.log_()
        return Inference(logits, logits)
