"""A scoring job. The flags, the YAML file and the flow's parameters are all this one model."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from .fields import comma_separated, path_as_text

if TYPE_CHECKING:
    from infra.scoring import Query

_READING = {"id", "source", "target", "weight", "node_header", "edge_header", "decimal", "encoding"}
_AS_IN_TRAINING = "By default as in training."


class ScoringJob(BaseModel):
    """A registered model, the nodes to score with it, and the file for the answers."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    model: str = Field(
        description="models:/NAME@ALIAS or models:/NAME/VERSION. A bare name means its champion."
    )
    ids: list[str] = Field(
        default=[], description="The ids to score. By default all, or the rows of --nodes."
    )
    nodes: str | None = Field(default=None, description="A table of new nodes, with the training columns.")
    edges: str | None = Field(default=None, description="A table of the edges that come with them.")
    graph: str | None = Field(
        default=None,
        description="A snapshot to score afresh: its URI, or a stored graph's name for its newest.",
    )
    out: str | None = Field(
        default=None, description="A .csv or .parquet file or URL. By default CSV is printed."
    )
    top_k: int | None = Field(
        default=None, ge=1, description="Give the k best classes, not every probability."
    )
    embedding: bool = Field(default=False, description="Add each node's embedding.")

    id: str | None = Field(default=None, description=f"The column of node ids. {_AS_IN_TRAINING}")
    source: str | None = Field(default=None, description=f"The column of edges' starts. {_AS_IN_TRAINING}")
    target: str | None = Field(default=None, description=f"The column of edges' ends. {_AS_IN_TRAINING}")
    weight: str | None = Field(default=None, description=f"The column of edge weights. {_AS_IN_TRAINING}")
    node_header: bool | None = Field(
        default=None, description="Whether the node table's first row has names."
    )
    edge_header: bool | None = Field(
        default=None, description="Whether the edge table's first row has names."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None,
        description="The decimal mark. By default the one that the file shows, or else training's.",
    )
    encoding: str | None = Field(default=None, description="The encoding of text files. By default UTF-8.")

    _one_or_many = field_validator("ids", mode="before")(comma_separated)
    _path_as_text = field_validator("nodes", "edges", "graph", "out", mode="before")(path_as_text)

    @field_validator("out")
    @classmethod
    def _has_a_format(cls, out: str | None) -> str | None:
        if out is not None and not out.lower().endswith((".csv", ".parquet")):
            raise ValueError("The file's name must end in .csv or .parquet.")
        return out

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.graph and self.nodes:
            raise ValueError("Pass either --graph or --nodes.")
        if self.edges and not self.nodes:
            raise ValueError(
                "--edges goes with --nodes, the table of new nodes. For fresh answers on known nodes, "
                "prepare the whole graph and pass it as --graph."
            )
        inputs = [Path(table).expanduser().resolve() for table in (self.nodes, self.edges) if table]
        if self.out and Path(self.out).expanduser().resolve() in inputs:
            raise ValueError(f"--out would overwrite the input {self.out}. Choose another file.")
        return self

    @property
    def model_name(self) -> str:
        return re.split("[@/]", self.model.removeprefix("models:").lstrip("/"))[0]

    def query(self) -> "Query":
        from infra.scoring import Query

        options = self.model_dump(include=_READING, exclude_none=True)
        return Query(self.ids, self.nodes, self.edges, self.graph, self.top_k or 0, self.embedding, options)
