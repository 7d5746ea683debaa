import json
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import pytest

import gcn
from gcn import recipes
from gcn.recipes import lookup
from gcn.recipes.shelf import Shelf
from gcn.traits import traits


def test_text_becomes_typed_values():
    recipe = gcn.recipe("gmnn", epochs="50", lr="1e-2", patience="none", p_features="True", skip=None)
    assert (recipe.epochs, recipe.lr, recipe.patience, recipe.p_features, recipe.skip) == (
        50,
        0.01,
        None,
        True,
        "none",
    )


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("gnc", {}, "Unknown recipe 'gnc'. The recipes are: gcn"),
        ("gcn", {"epoch": 3}, "Did you mean epochs"),
        ("gcn", {"epochs": 0}, "epochs must be a whole number of at least 1"),
        ("gcn", {"epochs": 2.5}, "whole number"),
        ("gcn", {"epochs": True}, "whole number"),
        ("gcn", {"dropout": "1"}, "below 1"),
        ("gcn", {"lr": "nan"}, "above 0"),
        ("gcn", {"norm": "group"}, "one of none, layer, batch"),
        ("gcn", {"bias": "maybe"}, "true or false"),
        ("chebnet", {"diffusion": 2}, "diffusion"),
        ("label-propagation", {"lr": 1}, "not a setting of label-propagation"),
    ],
)
def test_mistakes_are_named(name, overrides, message):
    with pytest.raises(gcn.InputError, match=message):
        gcn.recipe(name, **overrides)


def test_an_override_goes_to_the_recipes_that_have_its_field():
    plain, markov = recipes.configure(["gcn", "gmnn"], {"rounds": 3, "hidden": 5})
    assert (plain.hidden, markov.hidden, markov.rounds) == (5, 5, 3)


@pytest.mark.parametrize("recipe", gcn.RECIPES.values(), ids=gcn.RECIPES)
def test_a_recipe_survives_json_and_is_documented(recipe):
    assert recipes.from_dict(json.loads(json.dumps(asdict(recipe)))) == recipe
    manual = (Path(__file__).parents[3] / "docs" / "models.md").read_text()
    names = [recipe.name, *(field.name for field in fields(recipe) if field.name != "name")]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_a_kind_with_only_its_parents_fields_is_told_apart_by_name(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Twin(recipes.Network):
        pass

    monkeypatch.setattr(lookup, "RECIPES", Shelf([Twin(name="twin"), *gcn.RECIPES.values()]))
    for recipe in Twin(name="twin"), gcn.recipe("gcn"), recipes.Network(name="unlisted"):
        assert recipes.from_dict(asdict(recipe)) == recipe


def test_adapting_to_the_graph_never_undoes_an_override(planted):
    pubmed = traits(replace(planted(), name="pubmed"))
    adapted = recipes.adapted(gcn.recipe("gmnn-paper", lr=0.2), pubmed)
    assert (adapted.optimizer, adapted.lr, adapted.adaptive) == ("adam", 0.2, ())
