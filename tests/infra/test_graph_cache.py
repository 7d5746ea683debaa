import weakref

import numpy as np
import pytest

import gcn
from infra import graph_cache


@pytest.fixture
def uris(tmp_path):
    """Three graphs of a little over 400 kB each."""
    features = np.random.default_rng(0).random((3, 100, 1000), np.float32)
    graphs = (gcn.Graph.from_edges([0], [1], num_nodes=100, features=each) for each in features)
    return [gcn.save(graph, tmp_path, "graph").uri for graph in graphs]


def test_the_graph_used_longest_ago_gives_way(uris, monkeypatch):
    monkeypatch.setenv("GCNFLOW_CACHE", "1MB")
    loaded = {number: weakref.ref(graph_cache.graph_at(uris[number])) for number in (0, 1, 0, 2)}
    assert [number for number, graph in loaded.items() if graph()] == [0, 2]
    assert graph_cache.graph_at(uris[0]) is loaded[0]()


def test_a_graph_over_the_bound_is_shared_while_in_use_and_not_kept(uris, monkeypatch):
    monkeypatch.setenv("GCNFLOW_CACHE", "100kB")
    graph = graph_cache.graph_at(uris[0])
    assert graph_cache.graph_at(uris[0]) is graph
    graph = weakref.ref(graph)
    assert graph() is None


def test_what_is_mapped_onto_files_does_not_count(uris, monkeypatch):
    monkeypatch.setenv("GCNFLOW_CACHE", "100kB")
    monkeypatch.setattr("gcn.memory.capacity", lambda: 1000)
    assert weakref.ref(graph_cache.graph_at(uris[0]))()
