import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness

from infra.report.tsne import tsne


def test_it_keeps_neighbours_as_well_as_scikit_learn():
    images = load_digits().data[:300]
    ours, theirs = tsne(torch.tensor(images)), TSNE(random_state=0, max_iter=500).fit_transform(images)
    assert trustworthiness(images, ours) > trustworthiness(images, theirs) - 0.005


@pytest.mark.parametrize("points", [torch.eye(2), torch.ones(50, 4), torch.arange(9.0)[:, None]])
def test_few_equal_or_flat_points_still_get_places(points):
    places = tsne(points)
    assert places.shape == (len(points), 2)
    assert places.isfinite().all()
