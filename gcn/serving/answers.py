"""The columns of an answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.internals import create_dataframe_from_blocks

from ..errors import InputError

TEXT = pd.StringDtype("pyarrow", np.nan)
_ID, _LABEL = np.array([0]), np.array([1])


class Layout:
    """id, label, confidence, and p_<class> for each class."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = pa.array(classes, pa.large_string())
        self.columns = pd.Index(["id", "label", "confidence", *(f"p_{name}" for name in classes)])
        self._scores = np.arange(2, len(self.columns))
        self._each = [pa.chunked_array([self.classes[at : at + 1]]) for at in range(len(classes))]

    def frame(
        self, ids: Any, best: NDArray[Any], scores: NDArray[np.float32], index: pd.Index
    ) -> pd.DataFrame:
        """From `summarised` probabilities. DataFrame's own constructor takes longer than a whole lookup."""
        labels = self._each[best[0]] if len(best) == 1 else self.classes.take(best)
        blocks = [(_text(ids), _ID), (_text(labels), _LABEL), (scores.T, self._scores)]
        return create_dataframe_from_blocks(blocks, index, self.columns.view())

    def top(self, answers: pd.DataFrame, k: int) -> pd.DataFrame:
        """The answers with label_2, confidence_2, … up to the k-th class in place of p_<class>."""
        if not isinstance(k, int | np.integer) or k < 0:
            raise InputError(f"top_k must be a positive whole number, or 0 for all classes, not {k!r}.")
        probabilities = answers.iloc[:, 3:].to_numpy()
        ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, 1:k]
        columns = {}
        for rank, classes in enumerate(ranked.T, 2):
            columns[f"label_{rank}"] = _text(self.classes.take(classes))
            columns[f"confidence_{rank}"] = probabilities[np.arange(len(classes)), classes]
        return pd.DataFrame(
            {name: answers[name].array for name in answers.columns[:3]} | columns, answers.index
        )


def summarised(probabilities: NDArray[np.float32]) -> tuple[NDArray[np.int16], NDArray[np.float32]]:
    """Each row's likeliest class, and its scores: that class's probability, then every class's."""
    return probabilities.argmax(1).astype(np.int16), np.column_stack([probabilities.max(1), probabilities])


def _text(array: pa.Array | pa.ChunkedArray) -> Any:
    return pd.arrays.ArrowStringArray(array, dtype=TEXT)
