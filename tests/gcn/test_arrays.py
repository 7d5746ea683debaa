import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csr_array
from torch_geometric.data import Data
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import coalesce, to_undirected

from gcn import Graph, InputError, Split

edge_lists = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11), st.floats(0.01, 100)), min_size=1)


@given(edge_lists, st.booleans())
def test_entries_equal_gcn_norm(edges, weighted):
    source, target, weight = map(np.array, zip(*edges, strict=True))
    graph = Graph.from_edges(source, target, num_nodes=12, weight=weight if weighted else None)
    index = torch.tensor(np.stack([source, target]))
    if weighted:
        index, value = gcn_norm(*to_undirected(*coalesce(index, torch.tensor(weight), 12), 12, "max"), 12)
    else:
        index, value = gcn_norm(to_undirected(index, num_nodes=12), num_nodes=12)
    expected = coo_array((value.numpy(), (index[1], index[0])), shape=(12, 12))
    assert graph.adjacency.nnz == expected.nnz
    np.testing.assert_allclose(graph.adjacency.toarray(), expected.toarray(), atol=1e-6, rtol=0)
    assert graph.adjacency.has_canonical_format
    assert graph.adjacency.indices.dtype == graph.adjacency.indptr.dtype == np.int32


@given(edge_lists, st.booleans())
def test_pyg_gives_the_graph_back(edges, directed):
    source, target, weight = zip(*edges, strict=True)
    nodes = {"features": np.eye(12), "labels": np.arange(12) % 4 - 1, "classes": "xyz"}
    graph = Graph.from_edges(source, target, weight=weight, directed=directed, **nodes)
    back = Graph.from_pyg(graph.to_pyg())
    assert (back.adjacency != graph.adjacency).nnz == (back.features != graph.features).nnz == 0
    assert (back.classes, back.directed) == (("x", "y", "z"), directed)
    assert (back.labels.tolist(), back.split.tolist()) == (graph.labels.tolist(), graph.split.tolist())


def test_the_first_of_several_splits_is_taken_and_unlabelled_nodes_are_in_none():
    train = torch.tensor([[True, False], [False, True], [True, True]])
    data = Data(edge_index=torch.tensor([[0], [1]]), y=torch.tensor([[0.0], [1.0], [np.nan]]), num_nodes=3)
    data.train_mask, data.test_mask = train, ~train
    assert Graph.from_pyg(data).split.tolist() == [Split.TRAIN, Split.TEST, Split.NONE]


def test_a_scipy_matrix_has_edges_from_its_rows_to_its_columns():
    graph = Graph.from_scipy(csr_array([[0, 3], [0, 0]]), directed=True)
    assert graph.adjacency.toarray().tolist() == [[1, 0], [0.75, 0.25]]


def test_features_are_sparse_only_where_mostly_zero():
    assert isinstance(Graph.from_edges([0], [1], features=np.eye(3)).features, csr_array)
    assert isinstance(Graph.from_edges([0], [1], features=csr_array(np.ones((3, 2)))).features, np.ndarray)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": [1, -0.5]}, "Edge 1 has the weight -0.5"),
        ({"weight": [1]}, "one value for each edge"),
        ({"num_nodes": 2}, "names node 2"),
        ({"num_nodes": 10**9}, "limit is 100,000,000"),
        ({"features": [[1], [np.nan], [3]]}, "NaN"),
        ({"features": np.ones((3, 1)), "labels": [0, 1]}, "labels has 2 rows"),
        ({"labels": ["a", "b", "c"]}, "whole numbers"),
        ({"labels": [0, 1, 5000]}, "limit is 1,000"),
        ({"ids": ["a", "b", "a"]}, "distinct"),
        ({"split": [1, 2, 9]}, "gcn.Split"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Graph.from_edges([0, 1], [1, 2], **options)
