import numpy as np
import pytest

import gcn
from gcn import serving


class Growth:
    """A graph in which the last nodes arrive after training, as `before`, `after` and the `request`."""

    def __init__(self, known=400, new=6, directed=False, weighted=False, sparse=False, features=12, seed=0):
        rng, total = np.random.default_rng(seed), known + new
        labels = np.arange(total) % 3
        source = rng.integers(known, size=known)
        target = (source + 3 * rng.integers(4, size=known)) % known  # long paths, and some loops
        # The new nodes list known nodes, each other and themselves, and the last lists none.
        own = np.repeat(np.arange(known, total - 1), 4)
        other = np.where(
            rng.random(len(own)) < 0.3, rng.choice(own, len(own)), rng.integers(30, size=len(own))
        )
        outward = (rng.random(len(own)) < 0.4) & directed & (other < known)
        weight = rng.random(known + len(own)) + 0.1 if weighted else None
        x = rng.standard_normal((total, features)).astype(np.float32)
        if features:
            x[np.arange(total), labels] += 1.5
        x = np.where(x > 1.2, x, 0) if sparse else x
        split = np.where(np.arange(total) < known, rng.integers(1, 4, total), 0)
        source = np.concatenate([source, np.where(outward, own, other)])
        target = np.concatenate([target, np.where(outward, other, own)])

        def graph(nodes, edges):
            return gcn.Graph.from_edges(
                source[:edges],
                target[:edges],
                num_nodes=nodes,
                weight=weight[:edges] if weighted else None,
                directed=directed,
                features=x[:nodes],
                labels=np.where(split, labels, -1)[:nodes],
                split=split[:nodes],
            )

        self.before, self.after = graph(known, known), graph(total, len(source))
        self.new = np.arange(known, total)
        self.request = [
            {"id": str(node), "features": x[node].tolist(), "neighbors": other[own == node].tolist()}
            | ({"weights": weight[known:][own == node].tolist()} if weighted else {})
            | ({"directions": np.where(outward[own == node], "out", "in").tolist()} if directed else {})
            for node in self.new
        ]


@pytest.fixture(scope="session")
def growth():
    return Growth


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """Makes the model of a graph and what was fitted to it."""

    def make(graph, fitted, **options):
        folder = tmp_path_factory.mktemp("served") / "model"
        serving.write(folder, graph, fitted, **options)
        return serving.Model(folder)

    return make
