from dataclasses import replace
from uuid import uuid4

import pytest

from infra import promotion, registry, tracking
from infra.results import Result, Scores


def result(recipe, validation, test=0.5, **changes):
    validation, test = (Scores({}, {}, {"accuracy": score}) for score in (validation, test))
    plain = Result(recipe, {}, 1, (), "accuracy", validation, test, True, True, 2, {}, "{}", ())
    return replace(plain, **changes)


@pytest.fixture
def name():
    """A registered model with two versions and no champion."""
    name = uuid4().hex
    tracking.client().create_registered_model(name)
    for _ in range(2):
        tracking.client().create_model_version(name, "/nowhere")
    return name


def test_selection_follows_validation_scores_and_keeps_the_earlier_on_a_tie():
    candidates = [result("a", 0.7, test=1.0), result("b", 0.8, test=0.1), result("c", 0.8, test=0.9)]
    assert promotion.select(candidates).recipe == "b"


def test_too_few_validation_nodes_decide_nothing():
    candidates = [result("a", 0.5, comparable=False), result("b", 1.0, comparable=False)]
    assert promotion.select(candidates).recipe == "a"


def test_the_champion_is_the_first_version_that_beats_guessing(name):
    assert not promotion.promote(name, 1, result("a", 0.99, beats_guessing=False), exclusive=True).promoted
    assert registry.aliases(name) == {}
    assert promotion.promote(name, 2, result("a", 0.8), exclusive=True).promoted
    assert not promotion.promote(name, 1, result("a", 0.7), exclusive=True).promoted
    assert registry.aliases(name) == {"champion": 2}


def test_nothing_is_promoted_without_a_lock_that_all_writers_share(name, monkeypatch):
    with registry.lock(name) as exclusive:
        assert exclusive
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", "postgresql://user:secret@127.0.0.1/mlflow")
        assert tracking.shown_uri() == "postgresql://127.0.0.1/mlflow"
        with registry.lock(name) as exclusive:
            assert not exclusive
    assert "PREFECT_API_URL" in promotion.promote(name, 1, result("a", 0.8), exclusive).reason
    assert registry.aliases(name) == {}
