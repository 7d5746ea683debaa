from dataclasses import replace
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest

import gcn
from gcn.evaluation import evaluate
from gcn.search.space import families
from gcn.search.study import Study
from gcn.search.trial import attempt as real_attempt
from gcn.traits import Traits, traits

CITATIONS = Traits("", 3000, 1000, False, 0.05, 20, 0.8, 500)


def run(attempt, graph=CITATIONS, lanes=1, **fields):
    study = Study(gcn.recipe("auto", **fields), graph, attempt, 4, lanes)
    return study, study.run(lambda trial: None, lambda done: None, lambda: None)


def test_it_climbs_from_its_starting_points_and_prunes_poor_trials():
    def attempt(recipe, seeds, folds, seconds):
        merit = getattr(recipe, "diffusion", 0) - 10 * abs(getattr(recipe, "dropout", 0) - 0.3)
        return [0.5 + merit / 100]

    study, winner = run(attempt, trials=80)
    starts = study.trials[: len(study.families)]
    assert [trial.family for trial in starts] == list(study.families)
    assert study.best.score > max(trial.score for trial in starts) + 0.02
    assert winner == replace(study.best.recipe, name="auto")
    assert {len(trial.scores) for trial in study.trials if trial.pruned} == {1}


def test_a_family_that_is_behind_beyond_noise_gets_no_second_trial():
    study, _ = run(lambda recipe, *_: [0.7 if isinstance(recipe, gcn.recipes.GMNN) else 0.8], trials=40)
    assert {trial.family for trial in study.trials[len(study.families) :]} == {"far"}


def test_the_budget_leaves_room_for_the_winners_seeds(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("gcn.search.study.time", clock)

    def attempt(recipe, seeds, folds, seconds):
        clock.now += min(2.0 * len(seeds), seconds)
        return [0.5] if 2 * len(seeds) <= seconds else []

    run(attempt, budget=200)
    assert 180 < clock.now + 4 * 2.0 <= 200


def test_with_no_finished_trial_or_too_few_validation_nodes_it_takes_gcn():
    study, winner = run(lambda *_: [], trials=8)
    assert "no trial finished" in study.summary
    assert (winner.filter, winner.adaptive) == ("renormalised", ())
    study, _ = run(lambda *_: pytest.fail("searched"), replace(CITATIONS, validation_nodes=29))
    assert "searched nothing" in study.summary


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("nodes", "labels", "homophily"), [(3000, 20, 0.8), (10**6, 20, 0.8), (3000, 900, 0.8), (10**6, 900, 0)]
)
def test_every_proposal_is_a_recipe_that_applies(nodes, labels, homophily, directed, recwarn):
    graph = replace(
        CITATIONS, nodes=nodes, labels_per_class=labels, homophily=homophily, directed=directed, features=0
    )
    study, _ = run(lambda *_: [0.5], graph, trials=15, metric="macro_f1")
    assert "mlp" not in families(graph)
    assert all(gcn.recipes.applies(trial.recipe, 0, directed) for trial in study.trials)
    assert {trial.recipe.metric for trial in study.trials} == {"macro_f1"}
    assert not recwarn.list  # Optuna warns of a starting value outside its range


def test_two_folds_do_not_credit_a_recipe_with_its_luckiest_epoch(planted):
    graph = planted(600, classes=2, train=0.4)
    graph = replace(graph, labels=np.random.default_rng(0).integers(2, size=600))
    noisy = gcn.recipe("mlp", lr=0.3, epochs=100, patience=None)
    shared, folded = (
        fmean(real_attempt(graph, "cpu", 1, lambda _: None, noisy, list(range(16)), folds, 60))
        for folds in (1, 2)
    )
    assert folded < shared - 0.03


def test_traits_tell_homophily_from_its_opposite(planted):
    assert traits(planted(2000, homophily=0.9)).homophily == pytest.approx(0.85, abs=0.05)
    assert traits(planted(2000, homophily=0.0)).homophily == pytest.approx(-0.5, abs=0.05)


def test_auto_finds_a_baseline_where_the_graph_misleads(planted):
    graph = planted(600, classes=2, homophily=0.5, train=0.4)
    fitted = gcn.fit(graph, "auto", 2, trials=3)
    assert "of 3" in fitted.notes[0]
    baseline = evaluate(gcn.fit(graph, "mlp", 2), graph).validation.mean("accuracy")
    assert evaluate(fitted, graph).validation.mean("accuracy") >= baseline - 0.02
