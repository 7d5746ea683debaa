import numpy as np
import pytest
import torch

import gcn


@pytest.fixture(scope="session")
def planted():
    """Makes a graph whose edges and features each say something, but not everything, about the labels."""

    def make(nodes=300, classes=3, features=12, homophily=0.85, degree=3, train=0.2, seed=0, **options):
        rng = np.random.default_rng(seed)
        labels = np.arange(nodes) % classes
        source, target = rng.integers(nodes, size=(2, int(degree * nodes)))
        wanted = np.where(rng.random(len(source)) < homophily, labels[source], (labels[source] + 1) % classes)
        target = (target // classes * classes + wanted) % nodes
        x = rng.standard_normal((nodes, features)).astype(np.float32)
        if features:
            x[np.arange(nodes), labels % features] += 1.5
        if options.pop("sparse", False):
            x = np.where(x > 1.3, x, 0)
        if options.pop("weighted", False):
            options["weight"] = rng.random(len(source)) + 0.1
        split = 1 + np.searchsorted([train, (1 + train) / 2], rng.random(nodes))
        return gcn.Graph.from_edges(
            source, target, num_nodes=nodes, features=x, labels=labels, split=split, **options
        )

    return make


@pytest.fixture
def threads():
    """Sets torch's threads for one test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
