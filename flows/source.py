"""Where a graph comes from: the catalogue, the store, or the user's tables."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gcn.tables.options import TableOptions

from .fields import comma_separated, path_as_text

_TABLE_OPTIONS = set(TableOptions.__dataclass_fields__)
_TABLE_FILE = re.compile(r"\.(csv|tsv|txt|parquet|gz|zip|zst|xlsx?)$", re.IGNORECASE)


class Source(BaseModel):
    """A dataset's name, a stored graph's URI, or an edge table with an optional node table."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    dataset: str | None = Field(default=None, description="A dataset such as cora, or a stored graph's URI.")
    edges: str | None = Field(default=None, description="The edge table: a file, folder, glob or URL.")
    nodes: str | None = Field(default=None, description="The node table, with labels and features.")
    label: str | None = Field(
        default=None, description="The column to predict: a name, or a position from 1."
    )
    id: str | None = Field(default=None, description="The column of node ids. By default id, or the first.")
    source: str | None = Field(default=None, description="The column with each edge's start.")
    target: str | None = Field(default=None, description="The column with each edge's end.")
    weight: str | None = Field(
        default=None, description="The column of edge weights. By default there is none."
    )
    split: str | None = Field(
        default=None,
        description="A column of train, validation or test. By default a hash of the id decides.",
    )
    features: list[str] = Field(default=[], description="The columns to learn from. By default all others.")
    ignore: list[str] = Field(default=[], description="Columns not to learn from.")
    categorical: list[str] = Field(default=[], description="Columns whose values are names, even if numbers.")
    directed: bool = Field(default=False, description="Pass messages from source to target only.")
    unknown_nodes: Literal["error", "drop", "add"] = Field(
        default="error", description="What to do with an edge whose end is not in the node table."
    )
    edge_header: bool | None = Field(
        default=None, description="Whether the edge table's first row has names."
    )
    node_header: bool | None = Field(
        default=None, description="Whether the node table's first row has names."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, where 1,234 is unclear."
    )
    day_first: bool | None = Field(default=None, description="Whether 01/02/2024 is the first of February.")
    encoding: str = Field(default="utf-8", description="The encoding of text files.")

    _columns = field_validator("features", "ignore", "categorical", mode="before")(comma_separated)
    _path_as_text = field_validator("dataset", "edges", "nodes", mode="before")(path_as_text)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if not self.dataset and not self.edges:
            raise ValueError("Name a dataset, such as digits, or pass --edges FILE.")
        if self.dataset and _TABLE_FILE.search(self.dataset):
            raise ValueError("Tables are passed as options: --edges FILE --nodes FILE --label COLUMN.")
        given = sorted(self.model_dump(include=_TABLE_OPTIONS | {"edges", "nodes"}, exclude_defaults=True))
        if self.dataset and given:
            raise ValueError(
                f"--{given[0].replace('_', '-')} is for tables, and cannot go with {self.dataset}."
            )
        if self.edges:
            self.table_options().check(has_nodes=bool(self.nodes))
        return self

    @property
    def is_stored(self) -> bool:
        """Whether `dataset` is a stored graph's URI, not a name in the catalogue."""
        return "/" in (self.dataset or "")

    @property
    def default_name(self) -> str:
        """The dataset's or stored graph's name, or <node file's folder>-<label>."""
        if self.dataset:
            name = Path(self.dataset.removesuffix("manifest.json")).parent.name if self.is_stored else ""
            return _as_name(name or self.dataset)
        table = re.sub(r"(?<=://)[^/]*@", "", str(self.nodes or self.edges))  # a password is no name
        before_glob = re.sub(r"[*?][^/]*(/.*)?$", "*", table.partition("?")[0] if "://" in table else table)
        folder = Path(before_glob).expanduser().resolve().parent.name
        return _as_name("-".join(filter(None, (folder, self.label))))

    def table_options(self) -> TableOptions:
        return TableOptions(**self.model_dump(include=_TABLE_OPTIONS))


def _as_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).lstrip(".-").encode()[:200].decode(errors="ignore") or "graph"
