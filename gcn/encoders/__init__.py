"""From raw columns to features. Applying encoders needs only numpy, scipy, pyarrow and xxhash."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import hstack

from ..errors import InputError
from ..matrices import Matrix, as_matrix
from . import cells
from .columns import KINDS, Encoder, Vector

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Encoders:
    """The fitted encoders of a graph's columns, in the order of its features: dense ones come first."""

    encoders: tuple[Encoder, ...] = ()
    sparse: bool = False

    @classmethod
    def identity(cls, width: int, sparse: bool) -> "Encoders":
        """For features that came as a matrix: their raw form is one list column, `features`."""
        return cls((Vector("features", width),) if width else (), sparse)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Encoders":
        stored = json.loads(text)
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError("These encoders were written by a newer gcnflow. Upgrade it to use them.")
        encoders = []
        for fields in stored["encoders"]:
            fields = {
                key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
            }
            encoders.append(KINDS[fields.pop("kind")](**fields))
        return cls(tuple(encoders), stored["sparse"])

    def to_json(self) -> str:
        encoders = [{"kind": encoder.kind, **asdict(encoder)} for encoder in self.encoders]
        return json.dumps({"format_version": FORMAT_VERSION, "sparse": self.sparse, "encoders": encoders})

    @property
    def width(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @property
    def kinds(self) -> dict[str, str]:
        """Each column's kind: number, boolean, date, vector, category, tags or text."""
        return {encoder.column: encoder.kind for encoder in self.encoders}

    def encode(self, table: pa.Table) -> Matrix:
        """Features for a table's rows. Its columns may be typed or text, and others are passed over."""
        names = set(table.column_names)
        if missing := [column for column in self.kinds if column not in names]:
            raise InputError(f"{len(missing)} feature columns are missing: {', '.join(missing[:10])}.")
        dense: list[Matrix] = [np.zeros((len(table), 0), np.float32)]
        sparse: list[Matrix] = []
        for encoder in self.encoders:
            with naming(encoder.column):
                features = encoder.encode(encoder.typed(cells.plain(table[encoder.column])))
            (sparse if encoder.sparse else dense).append(features)
        matrix = np.hstack(dense) if len(dense) > 2 else dense[-1]
        if sparse:
            matrix = hstack([as_matrix(matrix, sparse=True), *sparse], format="csr")
        return as_matrix(matrix, self.sparse)


@contextmanager
def naming(column: str, way_out: str = "") -> Iterator[None]:
    """Adds the column's name to what is found wrong with its cells."""
    try:
        yield
    except (InputError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"In column {column!r}, {error}. {way_out}".strip()) from None
