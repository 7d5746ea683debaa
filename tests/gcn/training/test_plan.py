import pytest
import torch

import gcn
from gcn.evaluation import evaluate
from gcn.training.plan import Footprint, plan

CPU, GIB = torch.device("cpu"), 2**30


def test_groups_cover_the_seeds_and_share_the_threads_evenly(threads):
    threads(2)
    layout = plan(gcn.recipe("gcn"), Footprint(0, 10 * 2**20), range(21), CPU)
    assert [seed for group in layout.groups for seed in group] == list(range(21))
    assert (layout.lanes, len(layout.groups) % 2, layout.sampled) == (2, 0, False)


def test_seeds_take_turns_where_only_one_fits(threads):
    threads(2)
    layout = plan(gcn.recipe("gcn", memory=0.1), Footprint(0, GIB // 20), range(3), CPU)
    assert (layout.groups, layout.lanes, layout.sampled) == ([[0], [1], [2]], 1, False)


@pytest.mark.parametrize(
    ("recipe", "needs", "message"),
    [
        (gcn.recipe("gcn", memory=1, batching="full"), Footprint(GIB, GIB), r"need about 2\.0 GiB"),
        (gcn.recipe("spectral", memory=1), Footprint(GIB, GIB), "cannot sample"),
        (gcn.recipe("gcn", memory=1), Footprint(0, GIB, GIB), "Lower hidden"),
    ],
)
def test_what_cannot_fit_is_refused_before_training(recipe, needs, message):
    with pytest.raises(gcn.InputError, match=message):
        plan(recipe, needs, [0], CPU)


@pytest.mark.parametrize("recipe", ["gcn", "gmnn"])
def test_a_graph_that_does_not_fit_is_sampled_and_scored_exactly(planted, recipe, monkeypatch):
    for module in "network.inputs", "network.layers", "models.gmnn":
        monkeypatch.setattr(f"gcn.{module}.STRETCH", 700)
    graph = planted(3000, degree=6)
    settings = {"epochs": 15, "batch_size": 256, "fanout": 4} | (
        {"pretrain_epochs": 20} if recipe == "gmnn" else {}
    )
    full, sampled = (gcn.fit(graph, recipe, 1, memory=memory, **settings) for memory in (None, 0.003))
    assert not full.notes
    monkeypatch.undo()
    assert "sampled mini-batches, since full batches need" in sampled.notes[0]
    assert evaluate(sampled, graph).test.mean("accuracy") > evaluate(full, graph).test.mean("accuracy") - 0.02
    torch.testing.assert_close(sampled.predict_proba(graph), sampled.predict_proba(), atol=1e-4, rtol=0)
    assert torch.equal(
        gcn.fit(graph, recipe, 1, memory=0.003, **settings).probabilities, sampled.probabilities
    )
