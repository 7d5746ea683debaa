from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import gcn
from gcn.calibration import fit_temperature
from gcn.evaluation import beats_guessing, beyond_noise, evaluate, selection_metric
from gcn.metrics import calibration_error, score


@given(st.integers(2, 6), st.integers(10, 200), st.booleans(), st.integers(0, 1000))
def test_scores_equal_scikit_learns(classes, nodes, counted, seed):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([[0, 1], rng.integers(classes, size=nodes)])
    raw = rng.integers(1, 4, (2, len(labels), classes))  # full of ties
    probabilities, counts = (
        raw / raw.sum(2, keepdims=True),
        rng.integers(1, 4, len(labels)) if counted else None,
    )
    for at, own in enumerate(probabilities):
        expected = {
            "accuracy": reference.accuracy_score(labels, own.argmax(1), sample_weight=counts),
            "macro_f1": reference.f1_score(labels, own.argmax(1), average="macro", sample_weight=counts),
        }
        if classes == 2:
            expected["roc_auc"] = reference.roc_auc_score(labels, own[:, 1], sample_weight=counts)
        arguments = [
            None if array is None else torch.tensor(array) for array in (probabilities, labels, counts)
        ]
        assert {metric: score(metric, *arguments)[at].item() for metric in expected} == pytest.approx(
            expected
        )


def test_an_evaluation_has_each_class_each_seed_and_both_networks(planted):
    graph = planted(classes=2, homophily=0.6)
    fitted = gcn.fit(graph, "gmnn", 3, epochs=5, pretrain_epochs=10)
    scores, nodes = evaluate(fitted, graph).test, graph.nodes_in(gcn.Split.TEST)
    truth, said = graph.labels[nodes], fitted.predict_proba()[nodes].argmax(1)
    assert scores.confusion == reference.confusion_matrix(truth, said).tolist()
    figures = [list(scores.per_class[name].values()) for name in graph.classes]
    np.testing.assert_allclose(figures, np.transpose(reference.precision_recall_fscore_support(truth, said)))
    assert {"roc_auc", "calibration_error", "q_accuracy", "p_accuracy"} < set(scores.seeds)
    assert scores.std("accuracy") == pytest.approx(np.std(scores.seeds["accuracy"]))


@pytest.mark.parametrize(
    ("shares", "metric"),
    [([5, 4], "accuracy"), ([4, 1], "roc_auc"), ([3, 2, 1], "accuracy"), ([12, 9, 1, 1, 1], "macro_f1")],
)
def test_the_selection_metric_follows_the_balance(planted, shares, metric):
    labels = np.resize(np.repeat(np.arange(len(shares)), shares), 3000)
    assert selection_metric(replace(planted(3000, classes=len(shares)), labels=labels)) == metric


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc"])
def test_always_saying_the_commonest_class_does_not_beat_guessing(metric):
    labels, always = np.array([0] * 400 + [1]), np.tile([0.9, 0.1], (401, 1))
    always[-1] = 0.8, 0.2
    assert score("accuracy", torch.tensor(always), torch.tensor(labels)) == pytest.approx(0.9975, abs=1e-4)
    assert score("macro_f1", torch.tensor(always), torch.tensor(labels)) == pytest.approx(0.4994, abs=1e-4)
    assert not beats_guessing(metric, always, labels, 0)
    assert beats_guessing(metric, np.eye(2)[labels], labels, 0)


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc"])
def test_beyond_noise_needs_more_than_a_few_nodes(metric):
    labels = np.arange(500) % 2

    def wrong_on(first, last):
        return np.eye(2)[labels ^ ((first <= np.arange(500)) & (np.arange(500) < last))]

    assert beyond_noise(metric, wrong_on(0, 50), wrong_on(0, 62), labels)  # paired: never worse on any node
    assert not beyond_noise(metric, wrong_on(0, 50), wrong_on(50, 112), labels)
    assert not beyond_noise(metric, wrong_on(0, 62), wrong_on(0, 50), labels)


def test_the_temperature_undoes_a_known_distortion():
    generator = torch.Generator().manual_seed(0)
    true = 2 * torch.randn(20_000, 4, generator=generator)
    labels = torch.multinomial(true.softmax(1), 1, generator=generator)[:, 0]
    logits = torch.stack([true * 3, true / 5])
    temperature = fit_temperature(logits, labels)
    assert temperature.tolist() == pytest.approx([3, 0.2], rel=0.03)
    assert calibration_error(logits.softmax(2), labels).min() > 0.15
    assert calibration_error((logits / temperature[:, None, None]).softmax(2), labels).max() < 0.02


def test_faultless_validation_nodes_do_not_give_certainty():
    labels = torch.arange(40) % 2
    logits = torch.eye(2)[labels][None]
    assert 0.95 < (logits / fit_temperature(logits, labels)).softmax(2).max() < 0.995
