"""One network, trained on the labelled nodes: the GCN, its precursors and its deep variants."""

from .. import recipes
from ..engine.field import Nodes
from ..graph import Graph
from ..network import Network, Weights, freeze
from ..training.learner import Learner
from ..training.loop import Lesson, teach
from ..training.plan import Footprint, footprint
from ..training.session import Session, Stage
from ..training.stopping import stopping_rule
from .contract import Inference, Model


class SupervisedModel(Model, kind=recipes.Network):
    recipe: recipes.Network

    def __init__(self, recipe: recipes.Network, constants: Weights, classes: tuple[str, ...]) -> None:
        super().__init__(recipe, constants, classes)
        self.network = Network(recipe, constants, len(classes))

    @staticmethod
    def freeze(recipe: recipes.Network, graph: Graph) -> Weights:
        return freeze(recipe, graph)

    @property
    def hops(self) -> int | None:
        return self.network.reach

    def footprint(self, graph: Graph) -> Footprint:
        return footprint(self.network, graph)

    def train(self, session: Session) -> Weights:
        session.expect(self.recipe.epochs)
        return self.supervise(session, "training", self.recipe.epochs).weights()

    def supervise(self, session: Session, phase: str, epochs: int) -> Learner:
        """A new learner, trained on the labelled nodes and left where its stopping rule wants it."""
        learner = Learner(self.network, session.seeds, session.stage.device)
        rule = stopping_rule(learner, session.validates, self.recipe.stopping, self.recipe.patience)
        nodes, labels = self.known_labels(session.stage.graph, session.stage.home)
        teach(learner, Lesson(phase, epochs, labels[None], nodes.cpu().numpy()), rule, session)
        rule.restore()
        return learner

    def infer(self, weights: Weights, stage: Stage, nodes: Nodes | None) -> Inference:
        return Inference(*stage.run(self.network, weights, nodes))
