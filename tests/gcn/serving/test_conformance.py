"""Every recipe, once registered, scores new nodes exactly or says that it is tied to its graph."""

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from numpy.testing import assert_allclose

import gcn
from infra import registry, tracking

BRIEF = {"epochs": 15, "pretrain_epochs": 15, "trials": 2}
VARIANTS = [
    ("gcn", {"layers": 3, "hidden": 16, "skip": "linear", "norm": "batch", "stem": True, "head": True}, {}),
    ("gcn", {"filter": "first-order"}, {"weighted": True}),
    ("gcn", {"filter": "adjacency"}, {"weighted": True, "directed": True}),
    ("gcn", {"filter": "GATConv", "heads": 2, "hidden": 16}, {"directed": True}),
    ("gcn", {}, {"directed": True, "sparse": True}),
    ("gcn", {}, {"features": 0}),
    ("gmnn", {"predictor": "both", "p_features": True, "filter": "chebyshev"}, {}),
    ("gmnn", {"predictor": "p", "diffusion": 1}, {"directed": True, "weighted": True}),
    ("label-propagation", {}, {"features": 0}),
]


def fit(graph, name, overrides):
    brief = {key: value for key, value in BRIEF.items() if hasattr(gcn.RECIPES[name], key)}
    return gcn.fit(graph, name, [3, 8], "cpu", **brief | overrides)


def check(predict, fitted, graphs):
    request = pd.DataFrame([{"id": "7"}, *graphs.request, {"id": "2"}])
    known = predict(request.iloc[[0, -1]])
    assert_allclose(known.filter(like="p_"), fitted.predict_proba()[[7, 2]], atol=1e-6)
    assert_allclose(np.stack(known.embedding), fitted.embed(graphs.before)[[7, 2]], atol=1e-4, rtol=1e-4)
    if fitted.hops is None:
        with pytest.raises((gcn.InputError, MlflowException), match="tied to the graph"):
            predict(request)
        return
    answers = predict(request)
    assert_allclose(
        answers.filter(like="p_")[1:-1], fitted.predict_proba(graphs.after)[graphs.new], atol=2e-5
    )
    assert_allclose(
        np.stack(answers.embedding[1:-1]), fitted.embed(graphs.after)[graphs.new], atol=1e-4, rtol=1e-4
    )
    pd.testing.assert_frame_equal(answers.iloc[[0, -1]], known)


@pytest.mark.parametrize("name", gcn.RECIPES)
def test_a_registered_recipe(growth, served, name):
    graphs = growth(weighted=True, sparse=True)
    fitted = fit(graphs.before, name, {})
    with tracking.run("conformance", name, {}, {}) as run:
        version = registry.publish(
            "conformance", name, served(graphs.before, fitted).folder.path, run, {}, ""
        )
    model = mlflow.pyfunc.load_model(tracking.client().get_model_version_download_uri("conformance", version))
    check(lambda request: model.predict(request, {"embedding": True}), fitted, graphs)


@pytest.mark.parametrize(("name", "overrides", "kind"), VARIANTS, ids=str)
def test_a_variant_on_another_kind_of_graph(growth, served, name, overrides, kind):
    graphs = growth(seed=1, **kind)
    fitted = fit(graphs.before, name, overrides)
    model = served(graphs.before, fitted)
    check(lambda request: model.predict(request, embedding=True), fitted, graphs)
