"""The parameters of `reproduce`, apart from the flow so that its flags load without Prefect."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from gcn.published import TABLES


class Reproduction(BaseModel):
    """Which of the papers' tables to measure again, on Cora, CiteSeer and PubMed."""

    model_config = ConfigDict(extra="forbid")

    tables: list[str] = Field(default=list(TABLES), description="The tables to make.")
    seeds: int = Field(default=20, ge=1, le=1000, description="How many times each row is trained.")
    device: Literal["auto", "cpu", "cuda"] = Field(default="auto", description="Where to train.")

    @field_validator("tables")
    @classmethod
    def _known(cls, tables: list[str]) -> list[str]:
        for table in tables:
            if table not in TABLES:
                raise ValueError(f"Unknown table {table!r}. The tables are: {', '.join(TABLES)}.")
        return list(dict.fromkeys(tables))
