import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch

import gcn
from gcn.engine import ops
from gcn.evaluation import evaluate
from gcn.training import checkpoint

SHORT_GMNN = {"pretrain_epochs": 30, "epochs": 10, "rounds": 2}


class Cut(Exception):
    pass


def cut_at(share):
    def progress(done):
        if done >= share:
            raise Cut

    return progress


def accuracy(fitted, graph):
    return evaluate(fitted, graph).test.mean("accuracy")


def test_patience_none_runs_every_epoch_and_a_stopped_seeds_curve_ends(planted):
    graph = planted()
    assert np.isfinite(gcn.fit(graph, "gcn-paper", 2, epochs=70, patience=None).curves["loss"]).sum() == 140
    lengths = np.isfinite(gcn.fit(graph, "gcn", 4, epochs=500, patience=5).curves["validation_loss"]).sum(1)
    assert len(set(lengths)) > 1
    assert lengths.max() < 500


def test_the_kept_weights_are_those_of_the_best_validation_epoch(planted):
    graph = planted(homophily=0.6)
    fitted = gcn.fit(graph, "gcn", 3, epochs=60)
    best = np.nanmax(fitted.curves["validation_accuracy"], axis=1)
    assert evaluate(fitted, graph).validation.seeds["accuracy"] == pytest.approx(best.tolist())


def test_plain_torch_trains_as_the_kernels_do(planted):
    graph, settings = (
        planted(sparse=True),
        {"pretrain_epochs": 8, "epochs": 4, "optimizer": "adam", "draw": "expectation"},
    )
    with ops.kernels(False):
        plain = gcn.fit(graph, "gmnn-paper", 2, **settings)
    compiled = gcn.fit(graph, "gmnn-paper", 2, **settings)
    np.testing.assert_allclose(plain.curves["loss"], compiled.curves["loss"], rtol=1e-3)


def test_a_cut_training_resumes_to_the_same_result(planted, tmp_path, monkeypatch, threads):
    threads(1)
    monkeypatch.setattr(checkpoint, "INTERVAL", 0.0)
    graph, reports = planted(), []
    with pytest.raises(Cut):
        gcn.fit(graph, "gmnn", 2, checkpoint=str(tmp_path), progress=cut_at(0.65), **SHORT_GMNN)
    resumed = gcn.fit(graph, "gmnn", 2, checkpoint=str(tmp_path), progress=reports.append, **SHORT_GMNN)
    whole = gcn.fit(graph, "gmnn", 2, **SHORT_GMNN)
    assert min(done for done in reports if done) > 0.65
    assert torch.equal(resumed.probabilities, whole.probabilities)
    np.testing.assert_array_equal(resumed.curves["loss"], whole.curves["loss"])


def test_an_error_in_one_lane_stops_the_others_and_leaves_the_threads_as_they_were(planted, threads):
    threads(2)
    with pytest.raises(Cut):
        gcn.fit(planted(), "gcn", 4, epochs=10**6, patience=None, progress=cut_at(1e-5))
    seen = []
    later = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert seen == [2]


def test_few_validation_nodes_mean_fixed_epochs(planted):
    fitted = gcn.fit(planted(60), "gcn", 1, epochs=40, patience=1)
    assert list(fitted.curves) == ["loss"]
    assert np.isfinite(fitted.curves["loss"]).sum() == 40
    assert "fixed epochs" in fitted.notes[0]


@pytest.mark.parametrize("recipe", ["gcn", "gmnn"])
def test_a_graph_without_features_trains_and_ties_its_model(planted, recipe):
    graph = planted(600, features=0, degree=5)
    fitted = gcn.fit(graph, recipe, 1)
    assert accuracy(fitted, graph) > 0.9
    assert fitted.hops is None


@pytest.mark.parametrize("recipe", ["gcn", "gmnn"])
def test_the_defaults_learn_where_neighbours_mostly_differ(planted, recipe):
    graph = planted(1500, classes=4, homophily=0.05, degree=1.5, train=0.5)
    assert accuracy(gcn.fit(graph, recipe, 1), graph) > accuracy(gcn.fit(graph, "mlp", 1), graph) + 0.03


def test_gmnn_keeps_up_with_gcn_where_labels_and_words_are_many(planted):
    graph, rng = planted(2000, classes=10, homophily=0.6, degree=2, train=0.6), np.random.default_rng(0)
    topical = np.arange(500) % 10 == graph.labels[:, None]
    graph = replace(graph, features=(rng.random(topical.shape) < 0.15 + 0.2 * topical).astype(np.float32))
    assert accuracy(gcn.fit(graph, "gmnn", 1), graph) > accuracy(gcn.fit(graph, "gcn", 1), graph) - 0.03


def test_a_signal_in_large_units_trains_as_well(planted):
    graph = planted()
    skewed = replace(graph, features=graph.features * np.logspace(0, 6, 12, dtype=np.float32) + 1000)
    assert accuracy(gcn.fit(skewed, "gcn", 2), skewed) > accuracy(gcn.fit(graph, "gcn", 2), graph) - 0.03


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ({}, {"seeds": []}, "at least one seed"),
        ({}, {"seeds": [1, 1]}, "distinct"),
        ({}, {"device": "cuda:99"}, "no such GPU"),
        ({}, {"device": "gpu"}, "Unknown device"),
        ({}, {"metric": "roc_auc"}, "two classes"),
        ({}, {"recipe": "gcn-paper", "lr": 1e38, "patience": None}, "diverged"),
        ({"classes": 1}, {}, "at least two classes"),
        ({"features": 0}, {"recipe": "mlp"}, "has none"),
        ({"directed": True}, {"recipe": "chebnet"}, "symmetric Laplacian"),
    ],
)
def test_mistakes_are_named(planted, kind, options, message):
    with pytest.raises(gcn.InputError, match=message):
        gcn.fit(planted(**kind), **options)


def test_naming_a_recipe_imports_nothing_heavy():
    code = "import gcn, sys; gcn.recipe('gcn'); print({'torch', 'numpy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("recipe", "published"), [("gcn-paper", 0.815), ("gmnn-paper", 0.834)])
def test_the_papers_accuracy_on_cora(shared_data, tmp_path, recipe, published):
    from gcn import datasets

    cora = datasets.load("cora", tmp_path, shared_data / "mirror")
    assert accuracy(gcn.fit(cora, recipe, 10), cora) == pytest.approx(published, abs=0.01)


def test_it_keeps_the_answers_of_some_nodes_and_still_scores_all(planted, tmp_path):
    graph, settings = planted(120), {"pretrain_epochs": 5, "epochs": 2}
    whole = gcn.fit(graph, "gmnn", 2, **settings)
    gcn.fit(graph, "gmnn", 2, keep=[7, 3, 50], **settings).save(tmp_path)
    some = gcn.Fitted.load(tmp_path)
    assert some.probabilities.shape == (2, 3, 3)
    for network in "q", "p":
        torch.testing.assert_close(some.by_seed([50, 3], network), whole.by_seed([50, 3], network))
    torch.testing.assert_close(some.predict_proba(graph), whole.predict_proba())
    for nodes in None, [4], [51]:
        with pytest.raises(gcn.InputError, match="Pass the graph"):
            some.predict_proba(nodes=nodes)
