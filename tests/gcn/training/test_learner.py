import pytest
import torch
from torch.testing import assert_close

import gcn
from gcn.engine import ops
from gcn.network import Network
from gcn.training.learner import Learner
from gcn.training.stopping import BestEpoch, RisingLoss


def learner(**fields):
    recipe = gcn.recipe("gcn-paper", **fields)
    return Learner(Network(recipe, {"features": torch.tensor(5)}, 3), [0, 1], torch.device("cpu"))


def loss(weights):
    return sum((weight - 0.3).pow(4).sum((1, 2)) for weight in weights)


def descend(learner):
    learner.descend([loss(learner.live.values())], [torch.ones(2)])


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(("name", "kind"), [("adam", torch.optim.Adam), ("rmsprop", torch.optim.RMSprop)])
def test_steps_equal_torchs_with_decay_on_the_first_layer_only(name, kind, compiled):
    ours = learner(optimizer=name, weight_decay=0.1)
    first, second = theirs = [weight.clone().requires_grad_() for weight in ours.weights().values()]
    optimiser = kind([{"params": [first], "weight_decay": 0.1}, {"params": [second]}], lr=0.01)
    for _ in range(20):
        with ops.kernels(compiled):
            descend(ours)
        optimiser.zero_grad()
        loss(theirs).sum().backward()
        optimiser.step()
    assert_close(list(ours.weights().values()), theirs)


def kept_epochs(rule, losses, scores):
    """The optimiser's step count tells which epoch a seed went back to."""
    for epoch_losses, epoch_scores in zip(
        torch.tensor(losses).T, torch.tensor(scores).double().T, strict=True
    ):
        descend(rule.learner)
        rule.observe(epoch_losses, epoch_scores)
    rule.restore()
    return rule.learner.state["steps"].flatten().tolist()


def test_each_seed_keeps_its_best_epoch_until_its_own_patience_ends():
    rule = BestEpoch(learner(), patience=2)
    scores = [[0.5, 0.6, 0.4, 0.4, 0.9], [0.5, 0.4, 0.7, 0.7, 0.6]]
    assert kept_epochs(rule, [[1.0] * 5, [1.0, 1.0, 1.0, 0.5, 0.1]], scores) == [2, 4]
    assert rule.active.tolist() == [False, True]


def test_the_papers_rule_stops_above_the_recent_mean_and_keeps_the_last_weights():
    rule = RisingLoss(learner(), window=2)
    assert kept_epochs(rule, [[1.0, 3.0, 1.5, 2.5, 0.1], [5.0, 3.0, 3.5, 3.0, 3.1]], [[0.0] * 5] * 2) == [
        4,
        5,
    ]
    assert rule.active.tolist() == [False, True]
