"""Graph Markov neural networks (Qu, Bengio and Tang 2019).

q predicts a node's label from features, and p from its neighbourhood's labels. They teach each other by
pseudo-likelihood variational EM.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from .. import recipes
from ..engine.field import Nodes
from ..graph import Graph
from ..network import Network, Weights
from ..network.inputs import STRETCH
from ..training.learner import Learner
from ..training.loop import Lesson, teach, validate
from ..training.plan import Footprint, footprint
from ..training.session import Session, Stage
from ..training.stopping import stopping_rule
from .contract import Inference
from .supervised import SupervisedModel

_WIDE_ENOUGH = 64  # units, for p to tell any number of classes apart


class GMNNModel(SupervisedModel, kind=recipes.GMNN):
    recipe: recipes.GMNN

    def __init__(self, recipe: recipes.GMNN, constants: Weights, classes: tuple[str, ...]) -> None:
        super().__init__(recipe, constants, classes)
        shared = "bias scaling init optimizer lr weight_decay batch_size batches fanout".split()  # noqa: SIM905
        p_recipe = recipes.Network(
            name="p",
            layers=recipe.p_layers,
            hidden=max(recipe.p_hidden, min(len(classes), _WIDE_ENOUGH)),
            input_dropout=recipe.p_input_dropout,
            dropout=0.0,
            **{name: getattr(recipe, name) for name in shared},
        )
        self.q = self.network
        self.p = Network(p_recipe, constants, len(classes), signal=len(classes), features=recipe.p_features)

    @property
    def hops(self) -> int | None:
        if self.q.reach is None or self.recipe.predictor == "q":
            return self.q.reach
        return self.q.reach + self.p.hops

    def footprint(self, graph: Graph) -> Footprint:
        q, p = footprint(self.q, graph), footprint(self.p, graph)
        return replace(q, per_seed=max(q.per_seed, p.per_seed) + 16 * graph.num_nodes * len(self.classes))

    def train(self, session: Session) -> Weights:
        recipe, stage = self.recipe, session.stage
        session.expect(recipe.pretrain_epochs + 2 * recipe.rounds * recipe.epochs)
        q = self.supervise(session, "pre-training", recipe.pretrain_epochs)
        p = Learner(self.p, session.seeds, stage.device, stream=1)
        best_q, best_p = (stopping_rule(learner, session.validates, "best", None) for learner in (q, p))
        if recipe.keep_pretrained and session.validates:
            best_q.observe(*validate(q, session.validation_batches(self.q), session))

        for round_ in range(1, recipe.rounds + 1):
            draws = [np.random.default_rng([seed, 2, round_]) for seed in session.seeds]
            drawn = self._with_truth(stage, self._draw(stage.run(self.q, q.weights())[0], draws))
            teach(p, Lesson(f"M-step {round_}", recipe.epochs, drawn, signal=drawn), best_p, session)
            expected = self._with_truth(
                stage, _softmax_in_place(stage.run(self.p, p.weights(), signal=drawn)[0])
            )
            del drawn  # arrays over all nodes may be large, so few are alive at a time
            teach(q, Lesson(f"E-step {round_}", recipe.epochs, expected), best_q, session)
            del expected

        best_q.restore()
        best_p.restore()
        return q.weights() | {f"p.{name}": weight for name, weight in p.weights().items()}

    def _draw(self, logits: Tensor, draws: list[np.random.Generator] | None) -> Tensor:
        """A label for every node from q. Without generators, a sample gives way to its expectation."""
        if self.recipe.draw == "max":
            return torch.zeros_like(logits).scatter_(2, logits.argmax(2, keepdim=True), 1)
        tempered = _softmax_in_place(logits / self.recipe.tau)
        if self.recipe.draw == "expectation" or draws is None:
            return tempered
        chance = torch.from_numpy(np.stack([rng.random((logits.shape[1], 1), np.float32) for rng in draws]))
        label = torch.searchsorted(tempered.cumsum_(2), chance.to(logits.device), right=True)
        return tempered.zero_().scatter_(2, label.clamp_(max=logits.shape[2] - 1), 1)

    def _with_truth(self, stage: Stage, labels: Tensor) -> Tensor:
        nodes, truth = self.known_labels(stage.graph, labels.device)
        labels[:, nodes] = truth
        return labels

    def infer(self, weights: Weights, stage: Stage, nodes: Nodes | None) -> Inference:
        if nodes is not None and self.recipe.predictor == "q":
            return super().infer(weights, stage, nodes)
        q, embedding = stage.run(self.q, weights)
        p_weights = {name[2:]: weight for name, weight in weights.items() if name.startswith("p.")}
        p = stage.run(self.p, p_weights, nodes, signal=self._with_truth(stage, self._draw(q, None)))[0]
        if nodes is not None:
            q, embedding = q[:, nodes], embedding[:, nodes]
        networks = {"q": q, "p": p}
        if self.recipe.predictor == "both":
            return Inference(torch.logaddexp(q.log_softmax(2), p.log_softmax(2)), embedding, networks)
        return Inference(networks.pop(self.recipe.predictor), embedding, networks)


def _softmax_in_place(logits: Tensor) -> Tensor:
    for piece in logits.split(STRETCH, 1):
        piece.copy_(piece.softmax(2))
    return logits
