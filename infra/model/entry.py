"""A registered model's code. It runs where gcnflow is not installed, on the library bundled beside it."""

from importlib import import_module
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext


class NodeClassifier(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        serving = import_module(f"{context.model_config['library']}.serving")
        self.model = serving.Model(context.artifacts["model"])

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        return self.model.predict(model_input)


set_model(NodeClassifier())
