"""The models. Each reads like its equations, and leaves speed to the engine."""

from ..recipes import GMNN, LabelPropagation, Network, Recipe
from .contract import Model
from .gmnn import GMNNModel
from .label_propagation import LabelPropagationModel
from .supervised import SupervisedModel

MODELS: dict[type[Recipe], type[Model]] = {
    Network: SupervisedModel,
    GMNN: GMNNModel,
    LabelPropagation: LabelPropagationModel,
}
