"""What every recipe promises."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from torch.testing import assert_close

import gcn
from gcn.evaluation import evaluate

BRIEF = {"epochs": 25, "pretrain_epochs": 25, "trials": 2}
VARIANTS = [(name, {}) for name in gcn.RECIPES] + [
    ("gcn", {"layers": 3, "hidden": 16, "skip": "linear", "norm": "batch", "stem": True, "head": True}),
    ("gcn", {"layers": 3, "hidden": 16, "skip": "residual", "norm": "layer", "stem": True, "head": True}),
    ("gcn", {"filter": "none", "diffusion": 3, "consistency": 1, "node_dropout": 0.3}),
    ("gcn", {"filter": "first-order"}),
    ("gcn", {"filter": "GATConv", "heads": 2, "hidden": 16}),
    ("gcn", {"batching": "sampled", "consistency": 0.5, "batch_size": 64}),
    ("gmnn", {"filter": "renormalised", "consistency": 0, "skip": "linear", "norm": "batch", "hidden": 16}),
    ("gmnn", {"filter": "SAGEConv", "draw": "max", "hidden": 16}),
    ("gmnn", {"predictor": "both", "p_features": True, "rounds": 2, "filter": "chebyshev"}),
    ("gmnn", {"predictor": "p", "draw": "expectation", "diffusion": 1}),
]


@pytest.fixture(scope="module")
def graph(planted):
    return planted(900, degree=1.2, homophily=0.95, train=0.4, weighted=True, sparse=True)


@pytest.fixture(scope="module", params=VARIANTS, ids=lambda variant: f"{variant[0]} {variant[1]}")
def recipe(request):
    name, overrides = request.param
    return gcn.recipe(
        name, **{key: value for key, value in BRIEF.items() if hasattr(gcn.RECIPES[name], key)} | overrides
    )


@pytest.fixture(scope="module")
def fitted(graph, recipe):
    return gcn.fit(graph, recipe, [3, 8], "cpu")


def test_it_fits(graph, fitted):
    assert_close(fitted.predict_proba().sum(1), torch.ones(graph.num_nodes))
    assert evaluate(fitted, graph).test.ensemble["accuracy"] > 0.55


def test_a_seed_repeats_in_any_company_and_ignores_test_labels(graph, recipe, fitted):
    labels, test = graph.labels.copy(), graph.nodes_in(gcn.Split.TEST)
    labels[test] = np.random.default_rng(0).permutation(labels[test])
    again = gcn.fit(replace(graph, labels=labels), recipe, [3, 8], "cpu")
    assert all(torch.equal(again.weights[name], weight) for name, weight in fitted.weights.items())
    assert torch.equal(again.probabilities, fitted.probabilities)
    assert_close(
        gcn.fit(graph, fitted.recipe, [8], "cpu").probabilities[0], fitted.probabilities[1], atol=0.02, rtol=0
    )


def test_it_saves_and_loads(graph, fitted, tmp_path):
    fitted.save(tmp_path / "whole")
    fitted.save(tmp_path / "weights", probabilities=False)
    whole, weights = gcn.Fitted.load(tmp_path / "whole"), gcn.Fitted.load(tmp_path / "weights")
    assert (whole.recipe, whole.seeds, whole.phases) == (fitted.recipe, fitted.seeds, fitted.phases)
    assert evaluate(whole, graph) == evaluate(fitted, graph)
    np.testing.assert_equal(whole.curves, fitted.curves)
    assert_close(weights.predict_proba(graph), fitted.predict_proba(), atol=1e-4, rtol=0)
    assert_close(
        weights.predict_proba(graph, [5, 2, 5]), fitted.predict_proba()[[5, 2, 5]], atol=1e-4, rtol=0
    )
    assert_close(weights.embed(graph, [5, 2]), fitted.embed(graph)[[5, 2]], atol=1e-4, rtol=1e-4)


def test_it_reads_no_further_than_its_hops_or_says_that_it_is_tied(planted, graph, fitted):
    other = planted(600, degree=1.2, weighted=True, sparse=True, seed=1)
    if fitted.hops is None:
        with pytest.raises(gcn.InputError, match="tied to the graph"):
            fitted.predict_proba(other)
        return
    pattern, centre = other.adjacency, int(other.degree.argmax())
    near = np.flatnonzero(dijkstra(pattern, indices=centre, unweighted=True) <= fitted.hops)
    entries = csr_array((np.arange(1, pattern.nnz + 1), pattern.indices, pattern.indptr))[near][:, near]
    at = entries.data - 1
    piece = replace(
        other,
        adjacency=csr_array((pattern.data[at], entries.indices, entries.indptr), entries.shape),
        weight=other.weight[at],
        **{name: getattr(other, name)[near] for name in ("degree", "features", "labels", "split")},
    )
    answer = fitted.predict_proba(piece, [near.searchsorted(centre)])
    assert_close(answer[0], fitted.predict_proba(other)[centre], atol=1e-4, rtol=0)
