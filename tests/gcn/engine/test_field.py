import numpy as np
import pytest
import torch

import gcn
from gcn.engine import ops
from gcn.engine.field import receptive_field, whole_graph
from gcn.engine.sampling import sample_rows

CPU = torch.device("cpu")


def test_a_field_keeps_the_whole_graphs_normalisation():
    path = gcn.Graph.from_edges([0, 1, 2], [1, 2, 3])
    field = receptive_field(path.adjacency.__getitem__, 4, np.array([0]), 2, CPU)
    outer, inner = (block.matrix.toarray() for block in field.blocks)
    assert field.nodes.tolist() == [0, 1, 2]
    assert (inner @ outer)[0, 2] == pytest.approx(0.136083, abs=1e-6)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_directed_edge_passes_messages_one_way_and_gradients_the_other(compiled):
    graph = gcn.Graph.from_edges([0], [1], directed=True)
    x = torch.tensor([[[1.0], [3.0]]], requires_grad=True)
    with ops.kernels(compiled):
        out = ops.sparse_product(whole_graph(graph.adjacency, 1, CPU, symmetric=False).blocks[0], x)
    out.sum().backward()
    assert out.flatten().tolist() == [1, 2]
    assert x.grad.flatten().tolist() == [1.5, 0.5]


@pytest.mark.parametrize(("fanout", "draws", "tolerance"), [(1000, 1, 1e-7), (2, 3000, 0.03)])
def test_sampled_rows_are_right_on_average(planted, fanout, draws, tolerance):
    matrix, nodes, rng = (
        planted(30, weighted=True).adjacency,
        np.array([7, 0, 29, 3]),
        np.random.default_rng(0),
    )
    samples = [sample_rows(matrix, matrix.diagonal(), nodes, fanout, rng) for _ in range(draws)]
    assert max(np.diff(sample.indptr).max() for sample in samples) <= fanout + 1
    mean = np.mean([sample.toarray() for sample in samples], axis=0)
    np.testing.assert_allclose(mean, matrix[nodes].toarray(), atol=tolerance)
