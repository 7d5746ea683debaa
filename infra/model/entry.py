"""A registered model's code. It runs where gcnflow is not installed, on the library bundled beside it."""

from importlib import import_module
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext


class NodeClassifier(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        library = context.model_config["library"]
        self.model = import_module(f"{library}.serving").Model(context.artifacts["model"])
        self.mistake = import_module(f"{library}.errors").InputError

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        try:
            return self.model.predict(model_input, **(params or {}))
        except self.mistake as error:
            # MLflow's server answers this one with status 400 and the message, and others with a traceback.
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(NodeClassifier())
