"""What a registered model keeps and how it answers. Looking up known nodes imports no torch."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .errors import InputError

if TYPE_CHECKING:
    from .fitted import Fitted
    from .graph import Graph

FORMAT = 1


def write(folder: Path, graph: "Graph", fitted: "Fitted") -> None:
    """Keep the weights, and their answer for every node of the graph that they were trained on."""
    fitted.save(folder / "weights", probabilities=False)
    probabilities = fitted.predict_proba().numpy()
    columns = {f"p_{name}": probabilities[:, position] for position, name in enumerate(fitted.classes)}
    pq.write_table(pa.table({"id": graph.ids, **columns}), folder / "answers.parquet", use_dictionary=False)
    (folder / "model.json").write_text(json.dumps({"format": FORMAT, "classes": list(fitted.classes)}))


class Model:
    """The folder that `write` made, ready for requests."""

    def __init__(self, folder: str | Path) -> None:
        self.classes = np.array(json.loads(Path(folder, "model.json").read_text())["classes"], dtype=object)
        answers = pd.read_parquet(Path(folder, "answers.parquet"))
        self.ids = pd.Index(answers.pop("id"))
        self.columns = answers.columns
        self.probabilities = answers.to_numpy()

    def predict(self, request: pd.DataFrame) -> pd.DataFrame:
        """One row for each row of the request, in its order: id, label, confidence and p_<class>."""
        ids = _ids(request)
        nodes = self.ids.get_indexer(ids)
        if len(unknown := ids[nodes < 0].unique()):
            examples = ", ".join(map(repr, unknown[:5]))
            raise InputError(
                f"The model's graph has no node with the id {examples} ({len(unknown)} unknown)."
            )
        probabilities = self.probabilities[nodes]
        best: dict[str, Any] = {
            "id": ids,
            "label": self.classes[probabilities.argmax(1)],
            "confidence": probabilities.max(1),
        }
        return pd.DataFrame(best | dict(zip(self.columns, probabilities.T, strict=True)), index=request.index)


def _ids(request: pd.DataFrame) -> pd.Series:
    if "id" not in request:
        raise InputError("The request needs a column named 'id'.")
    ids = request["id"]
    # Floats have lost digits or gained a ".0", so their text could name another node.
    kinds = ("string", "integer", "mixed-integer", "categorical", "empty")
    if ids.isna().any() or (len(ids) and pd.api.types.infer_dtype(ids) not in kinds):
        raise InputError("Every id must be text or a whole number, and none may be empty.")
    return ids.astype(str)
