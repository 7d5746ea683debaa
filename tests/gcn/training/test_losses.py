import pytest
import torch
from torch.testing import assert_close

import gcn
from gcn.training.losses import inconsistency


@pytest.mark.parametrize(("classes", "confidence"), [(3, 0.0), (3, 0.6), (40, 0.2), (3, 0.9999)])
def test_the_consistency_loss_and_its_gradient_are_those_of_its_equation(classes, confidence):
    logits = (2 * torch.randn(3, 2, 50, classes, generator=torch.Generator().manual_seed(0))).requires_grad_()
    each = logits.softmax(3)
    mean = each.mean(0).detach()
    agreed = mean**2.5 / (mean**2.5).sum(2, keepdim=True)
    sure = mean.amax(2) >= confidence
    expected = 0.7 * ((each - agreed).square().sum(3).mean(0) * sure).sum(1) / sure.sum(1).clamp(min=1)
    expected.sum().backward()

    recipe = gcn.recipe("gcn", sharpening=0.4, confidence=confidence)
    loss, slopes = inconsistency(list(logits), recipe, 0.7)
    assert_close(loss, expected)
    assert_close(torch.stack(slopes), logits.grad, atol=1e-7, rtol=1e-4)
