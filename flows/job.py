"""A training job. The flags, the YAML file and the flow's parameters are all this one model."""

import re
import unicodedata
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from .source import Source

if TYPE_CHECKING:
    from gcn.recipes import Recipe


def _offer_recipes(schema: dict[str, Any]) -> None:
    from gcn.recipes import RECIPES

    schema["items"]["enum"] = list(RECIPES)


class Job(Source):
    """A graph, the recipes to train on it, and the name to register the best under."""

    model: list[str] = Field(
        default=[],
        description="Recipes to train and choose between. By default gcn, gmnn and the baselines.",
        json_schema_extra=_offer_recipes,
    )
    seeds: int = Field(default=5, ge=1, le=1000, description="How many times each recipe is trained.")
    set: dict[str, bool | int | float | str | None] = Field(
        default={}, description="New values for the recipes' fields, such as epochs=50."
    )
    metric: Literal["accuracy", "roc_auc", "macro_f1"] | None = Field(
        default=None,
        description="What stopping, search and promotion maximise. By default the labels' balance decides.",
    )
    budget: float | None = Field(
        default=None, gt=0, description="Seconds for the recipe auto. By default 300."
    )
    name: str | None = Field(
        default=None,
        description="The model's name. By default the dataset's, or <node file's folder>-<label>.",
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="Where to train. auto takes a GPU if a worker has one."
    )

    @field_validator("model", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _fits_in_a_model_uri(cls, name: str | None) -> str | None:
        name = name and unicodedata.normalize("NFC", name)
        if name is not None and not re.fullmatch(r"\w[\w.-]{0,199}", name):
            raise ValueError(
                "use up to 200 letters, digits, '_', '.' and '-', starting with a letter or digit"
            )
        return name

    @model_validator(mode="after")
    def _has_labels(self) -> Self:
        if self.edges and not self.label:
            missing = "--label COLUMN" if self.nodes else "--nodes FILE and --label COLUMN"
            raise ValueError(f"Training needs the column to predict. Add {missing}.")
        return self

    @model_validator(mode="after")
    def _recipes_exist(self) -> Self:
        self.recipes()
        return self

    @property
    def registered_name(self) -> str:
        return self.name or self.default_name

    def recipes(self) -> "list[Recipe]":
        """All that the job trains: those it names, or the defaults, and then the baselines."""
        from gcn.recipes import BASELINES, DEFAULTS, configure

        if self.budget and "auto" not in self.model:
            raise ValueError("--budget is for the search. Add --model auto.")
        overrides = self.set | self.model_dump(include={"metric", "budget"}, exclude_none=True)
        return configure(list(dict.fromkeys([*(self.model or DEFAULTS), *BASELINES])), overrides)

    def may_register(self, recipe: str) -> bool:
        """The baselines compete only where the job names no recipe, or names them."""
        return not self.model or recipe in self.model
