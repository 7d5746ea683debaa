from dataclasses import replace
from uuid import uuid4

import pytest

from flows.cli import main
from infra import promotion, registry, tracking
from infra.results import Result, Scores


def result(recipe, validation, test=0.5, **changes):
    validation, test = (Scores({}, {}, {"accuracy": score}) for score in (validation, test))
    plain = Result(recipe, {}, 1, (), "accuracy", validation, test, True, True, 2, {}, "{}", ())
    return replace(plain, **changes)


def select(*candidates, outranks=False):
    return promotion.select(candidates, lambda better, worse: outranks).recipe


@pytest.fixture
def name():
    """A registered model with three versions and no champion."""
    name = uuid4().hex
    tracking.client().create_registered_model(name)
    for _ in range(3):
        tracking.client().create_model_version(name, "/nowhere")
    return name


def test_selection_follows_validation_scores_and_keeps_the_earlier_on_a_tie():
    assert select(result("a", 0.7, test=1.0), result("b", 0.8, test=0.1), result("c", 0.8, test=0.9)) == "b"


def test_too_few_validation_nodes_decide_nothing():
    assert select(result("a", 0.5, comparable=False), result("b", 1.0, comparable=False)) == "a"


def test_a_tied_recipe_is_chosen_only_if_it_is_better_beyond_noise():
    tied, portable = result("tied", 0.9, hops=None), result("portable", 0.8)
    assert select(tied, result("worse", 0.7), portable) == "portable"
    assert select(portable, tied, outranks=True) == "tied"
    assert select(tied, replace(portable, beats_guessing=False)) == select(tied) == "tied"


def test_rollback_walks_back_through_the_champions_that_still_exist(name, capsys):
    tracking.client().set_registered_model_alias(name, "challenger", "3")
    for version in "12233":
        assert main(["promote", name, version]) == 0
    assert registry.aliases(name) == {"champion": 3}
    main(["promote", name, "1"])
    tracking.client().delete_model_version(name, "2")
    for champion in 3, 1:
        assert main(["rollback", name]) == 0
        assert registry.aliases(name) == {"champion": champion}
    assert capsys.readouterr().out.endswith("is version 1, in place of version 3.\n")
    assert main(["rollback", name]) == 2
    assert "no earlier champion" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("promote {} 4", "has no version 4"),
        ("promote {} -1", "no version -1"),
        ("promote {} one", "invalid int"),
        ("promote absent 1", "no model named 'absent'"),
        ("rollback absent", "no model named 'absent'"),
        ("predict {}", "has the alias 'champion'"),
        ("predict models:/{}/latest", "Version 3 of"),
        ("predict runs:/1/model", "names no model"),
        ("predict", "Name the model"),
    ],
)
def test_a_mistake_changes_no_alias(name, capsys, command, words):
    assert main(command.format(name).split()) == 2
    assert words in capsys.readouterr().err
    assert registry.aliases(name) == {}
