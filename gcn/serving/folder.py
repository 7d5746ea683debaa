"""A model's files: its weights, its encoders, its graph, and its answer for every node of that graph.

Requests read graph.safetensors through a memory map, so they touch only the rows that they need. Parquet
cannot be read that way; answers.parquet is for whoever would rather join than call.
"""

import json
import mmap
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..encoders import Encoders
from ..errors import InputError
from ..graph import UNLABELLED, Graph, Split
from ..matrices import Matrix, csr
from .answers import Layout, summarised
from .ids import Index

if TYPE_CHECKING:
    from ..fitted import Fitted

FORMAT = 1


def write(
    folder: Path,
    graph: Graph,
    fitted: "Fitted",
    encoders: Encoders | None = None,
    facts: Mapping[str, Any] | None = None,
    trained: pa.Array | None = None,
) -> None:
    """Keep all that `Model` needs. Of the graph's labels, only the training nodes' are kept.

    Args:
        fitted: With its probabilities on `graph`.
        encoders: Those that made the graph's features. Without them, the raw form is one list column.
        facts: More to record in model.json.
        trained: The ids that the weights were trained on, if not the graph's own training nodes.
    """
    from safetensors.numpy import save_file

    sparse, training = isinstance(graph.features, csr_array), graph.split == Split.TRAIN
    encoders = encoders or Encoders.identity(graph.num_features, sparse)
    best, scores = summarised(fitted.predict_proba().numpy())
    index, pattern = Index.of(graph.ids), graph.adjacency
    arrays = {
        "best": best,
        "scores": scores,
        "degree": graph.degree,
        "labels": np.where(training, graph.labels, UNLABELLED).astype(np.int16),
        **index.arrays(),
        **_arrays("weights", csr(graph.weight, pattern.indices, pattern.indptr, graph.num_nodes)),
        **_arrays("features", graph.features),
    }
    fitted.save(folder / "weights", probabilities=False)
    save_file(
        {key: np.ascontiguousarray(array) for key, array in arrays.items()}, folder / "graph.safetensors"
    )
    answers = Layout(fitted.classes).frame(index.ids, best, scores, pd.RangeIndex(len(best)))
    answers.to_parquet(folder / "answers.parquet", index=False, use_dictionary=["label"])
    trained = index.ids.filter(training) if trained is None else trained
    pq.write_table(pa.table({"id": trained}), folder / "trained.parquet")
    (folder / "encoders.json").write_text(encoders.to_json())
    description = {
        "format": FORMAT,
        "recipe": fitted.recipe.name,
        "hops": fitted.hops,
        "classes": fitted.classes,
        "graph_classes": graph.classes,
        "directed": graph.directed,
        "weighted": graph.weighted,
        "integer_ids": pc.match_substring_regex(index.ids, r"^(0|-?[1-9]\d{0,17})$").false_count == 0,
        "requirements": fitted.requirements,
        **(facts or {}),
    }
    (folder / "model.json").write_text(json.dumps(description, indent=1))


class Folder:
    """What `write` made. The arrays are read-only, so no call can leave anything behind for the next."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.facts: dict[str, Any] = json.loads((self.path / "model.json").read_text())
        if self.facts["format"] > FORMAT:
            raise InputError("This model was made by a newer gcnflow. Upgrade gcnflow to use it.")
        self.classes: tuple[str, ...] = tuple(self.facts["classes"])
        self.hops: int | None = self.facts["hops"]
        self.directed: bool = self.facts["directed"]
        self.encoders = Encoders.from_json((self.path / "encoders.json").read_text())
        self.arrays = _mapped(self.path / "graph.safetensors")
        self.index = Index.from_arrays(self.arrays)
        self.num_nodes = len(self.index.ids)

    @cached_property
    def fitted(self) -> "Fitted":
        from ..fitted import Fitted

        return Fitted.load(self.path / "weights")

    @cached_property
    def weights(self) -> csr_array:
        """A, with a stored 0 where a node has no loop of its own."""
        return self._matrix("weights", self.num_nodes)

    @cached_property
    def features(self) -> Matrix:
        return self._matrix("features", self.encoders.width)

    @property
    def trained(self) -> pa.Array:
        return pq.read_table(self.path / "trained.parquet")["id"].combine_chunks()

    def tied(self, what: str) -> InputError:
        return InputError(
            f"This {self.facts['recipe']} model is tied to the graph that it was trained on, and cannot "
            f"score {what}. Train it again on the new graph."
        )

    def _matrix(self, name: str, width: int) -> Matrix:
        if name in self.arrays:
            return self.arrays[name]
        data, indices, indptr = (self.arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
        return csr(data, indices, indptr, width)


def _arrays(name: str, matrix: Matrix) -> dict[str, NDArray[Any]]:
    if isinstance(matrix, np.ndarray):
        return {name: matrix}
    return {f"{name}.{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def _mapped(path: Path) -> dict[str, NDArray[Any]]:
    """The arrays of a safetensors file, in place. Its own library copies them, unless it has torch."""
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = 8 + int.from_bytes(content[:8], "little")
    return {
        name: np.ndarray(
            entry["shape"],
            f"<{entry['dtype'][0].lower()}{int(entry['dtype'][1:]) // 8}",
            content,
            start + entry["data_offsets"][0],
        )
        for name, entry in json.loads(content[8:start]).items()
    }
