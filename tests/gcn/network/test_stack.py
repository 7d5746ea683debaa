"""Our networks against torch_geometric's layers and against their equations, with the same weights."""

import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import issparse
from torch.testing import assert_close
from torch_geometric import nn

import gcn
from gcn.engine import ops
from gcn.engine.hashing import Noise
from gcn.network import Network, freeze
from gcn.training.feed import Feed
from gcn.training.learner import Learner

CPU = torch.device("cpu")


def built(graph, seeds=(0,), **fields):
    recipe = gcn.recipes.Network(name="test", **{"hidden": 8, "scaling": "none"} | fields)
    network = Network(recipe, freeze(recipe, graph), graph.num_classes)
    weights = Learner(network, seeds, CPU).live
    for name, weight in weights.items():
        if name.endswith("bias"):
            weight.data.normal_(generator=torch.Generator().manual_seed(0))
    return network, weights


def logits(network, weights, graph, nodes=None, noise=None, **options):
    batch = Feed(network, graph).exact(nodes, CPU, **options)
    return batch.scored_rows(network(weights, batch, noise)[0])


def dense_features(graph):
    return torch.from_numpy(graph.features.toarray() if issparse(graph.features) else graph.features)


def gradients(output, weights):
    return torch.autograd.grad(output.square().sum(), list(weights))


@given(
    st.fixed_dictionaries({name: st.booleans() for name in ("sparse", "weighted", "directed")}),
    st.integers(1, 3),
    st.sampled_from([2, 20]),
    st.fixed_dictionaries({"cut": st.booleans(), "compiled": st.booleans(), "keep": st.booleans()}),
    st.integers(0, 1000),
)
def test_logits_and_gradients_equal_gcnconvs(planted, kind, layers, hidden, way, seed):
    graph = planted(90, degree=1, seed=seed, **kind)
    network, weights = built(graph, layers=layers, hidden=hidden)
    nodes = np.array([40, 3, 17]) if way["cut"] else None
    with ops.kernels(way["compiled"]):
        ours = logits(network, weights, graph, nodes, keep=way["keep"])[0]

    data, h, theirs = graph.to_pyg(), dense_features(graph), []
    edges = data.edge_index, data.edge_weight
    if graph.directed:  # the mean over a node and its incoming edges, which GCNConv leaves to its caller
        entries = graph.adjacency.tocoo()
        edges = torch.tensor(np.stack([entries.col, entries.row])).long(), torch.tensor(entries.data)
    for layer in network.layers:
        conv = nn.GCNConv(layer.inputs, layer.outputs, normalize=not graph.directed)
        conv.lin.weight.data = weights[f"{layer.name}.weight1"][0].T.detach().clone()
        conv.bias.data = weights[f"{layer.name}.bias"].flatten().detach().clone()
        theirs += [conv.lin.weight, conv.bias]
        h = conv(h, *edges).relu() if layer.rectify else conv(h, *edges)
    expected = h if nodes is None else h[nodes]

    assert_close(ours, expected, atol=1e-5, rtol=1e-4)
    for own, other in zip(gradients(ours, weights.values()), gradients(expected, theirs), strict=True):
        assert_close(own[0].T.flatten(), other.flatten(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("order", [1, 2, 5])
@pytest.mark.parametrize("sparse", [False, True])
def test_chebyshev_equals_chebconv(planted, order, sparse):
    graph = planted(90, degree=0.8, weighted=True, sparse=sparse)
    network, weights = built(graph, filter="chebyshev", order=order, layers=1)
    conv, data, nodes = nn.ChebConv(12, 3, K=order + 1), graph.to_pyg(), np.array([5, 80, 33])
    for k, linear in enumerate(conv.lins):
        linear.weight.data = weights[f"layer0.weight{k}"][0].T
    conv.bias.data = weights["layer0.bias"].flatten()
    largest = network.constants["lambda_max"]
    expected = conv(dense_features(graph), data.edge_index, data.edge_weight, lambda_max=largest)
    assert_close(logits(network, weights, graph)[0], expected, atol=1e-4, rtol=1e-4)
    assert_close(logits(network, weights, graph, nodes)[0], expected[nodes], atol=1e-4, rtol=1e-4)


def test_chebyshev_on_a_star_stays_linear_in_memory():
    leaves = np.arange(1, 10_001)
    star = gcn.Graph.from_edges(
        leaves * 0, leaves, features=np.ones((10_001, 4)), labels=np.arange(10_001) % 2
    )
    network, weights = built(star, filter="chebyshev", order=5)
    logits(network, weights, star)
    tracemalloc.start()
    logits(network, weights, star)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # the square of its Laplacian would take 800 MB


@pytest.mark.parametrize(
    "name",
    [
        "first-order",
        "single-parameter",
        "first-order-only",
        "adjacency",
        "laplacian",
        "polynomial",
        "spectral",
    ],
)
def test_each_filter_is_its_equation(planted, name):
    graph = planted(30, degree=1, weighted=True)
    network, weights = built(graph, filter=name, layers=1, bias=False)
    data, x, eye = graph.to_pyg(), dense_features(graph), torch.eye(30)
    a = torch.zeros(30, 30).index_put(tuple(data.edge_index), data.edge_weight).fill_diagonal_(0)
    root = a.sum(1).rsqrt().nan_to_num(posinf=0)
    s = root[:, None] * a * root
    polynomial = {
        "first-order": {0: eye, 1: s},
        "single-parameter": {1: eye + s},
        "first-order-only": {1: s},
        "adjacency": {1: a},
        "laplacian": {1: eye - s},
        "polynomial": {0: eye, 1: eye - s, 2: (eye - s) @ (eye - s)},
        "spectral": {0: eye - (eye - s) / 2},  # its response starts as 1 − λ/2
    }[name]
    expected = sum(matrix @ x @ weights[f"layer0.weight{k}"][0] for k, matrix in polynomial.items())
    assert_close(logits(network, weights, graph)[0], expected, atol=1e-4, rtol=1e-4)


def test_diffusion_is_a_weighted_mean_of_powers(planted):
    graph = planted(30)
    network, weights = built(graph, (0, 1), filter="none", layers=1, bias=False, diffusion=3, teleport=0.5)
    a = torch.from_numpy(graph.adjacency.toarray())
    mean = sum(0.5**k * a.matrix_power(k) for k in range(4)) / 1.875
    assert_close(logits(network, weights, graph), mean @ dense_features(graph) @ weights["layer0.weight0"])


@pytest.mark.parametrize("nodes", [None, np.array([9, 2])])
@pytest.mark.parametrize("fields", [{}, {"filter": "none"}, {"head": True, "bias": False}, {"layers": 1}])
def test_diffusing_before_many_classes_changes_nothing(planted, monkeypatch, fields, nodes):
    graph = planted(120, classes=40, degree=1)
    network, weights = built(graph, (0, 1), diffusion=2, node_dropout=0.3, **fields)
    assert network.layers[-1].widens

    def outcome():
        output = logits(network, weights, graph, nodes, Noise(torch.tensor([5, 6]), 7))
        return output, gradients(output, weights.values())

    narrow = outcome()
    monkeypatch.setattr("gcn.network.layers.Layer.widens", False)
    assert_close(narrow, outcome(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["SAGEConv", "GATConv"])
def test_a_borrowed_layer_is_torch_geometrics(planted, name):
    graph = planted(60, degree=1)
    network, weights = built(graph, filter=name, layers=1, bias=False)
    conv, prefix = getattr(nn, name)(8, 3), "layer0.borrowed."
    conv.load_state_dict(
        {key.removeprefix(prefix): value[0] for key, value in weights.items() if prefix in key}
    )
    edges = graph.to_pyg().edge_index
    expected = conv(dense_features(graph) @ weights["stem.weight0"][0], edges[:, edges[0] != edges[1]])
    assert_close(logits(network, weights, graph, np.array([9, 2]))[0], expected[[9, 2]])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"layers": 3, "skip": "linear", "norm": "layer", "head": True},
        {"layers": 3, "skip": "residual", "stem": True, "head": True},
        {"filter": "none", "diffusion": 3, "node_dropout": 0.5},
        {"filter": "none", "diffusion": 2, "node_dropout": 0.5, "diffuse": "hidden"},
        {"filter": "chebyshev"},
    ],
    ids=str,
)
def test_a_noisy_gradient_is_the_same_for_any_cut_group_and_backend(planted, fields, sparse):
    graph, nodes = planted(400, degree=0.7, sparse=sparse), np.arange(0, 400, 50)

    def gradient_of_seed_7(seeds, whole, compiled):
        network, weights = built(graph, seeds, input_dropout=0.3, bias=False, **fields)
        with ops.kernels(compiled):
            out = logits(network, weights, graph, nodes, Noise(torch.tensor(seeds), 3), whole=whole)
        return [gradient[seeds.index(7)] for gradient in gradients(out, weights.values())]

    plain = gradient_of_seed_7([7], whole=True, compiled=False)
    assert all(gradient.any() for gradient in plain)
    for way in ([7], False, True), ([1, 7, 2], True, True), ([1, 7], False, False):
        assert_close(gradient_of_seed_7(*way), plain, atol=1e-4, rtol=1e-3)
