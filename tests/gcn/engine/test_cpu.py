"""Each compiled kernel computes what plain torch does."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array
from torch.testing import assert_close

from gcn.engine import cpu, plain
from gcn.engine.hashing import Mask, mix
from gcn.engine.sparse import Sparse

sizes, stacks, draws = st.integers(1, 150), st.sampled_from([1, 3]), st.integers(0, 2**31)


def normal(draw, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(draw))


def sparse(rows, columns, draw, density=0.1):
    matrix = random_array((rows, columns), density=density, format="csr", dtype=np.float32, rng=draw)
    return Sparse(matrix, torch.device("cpu"), ids=ids(rows).numpy())


def ids(rows):
    return mix(torch.arange(rows)).int()


def mask(draw, rate=0.3):
    return Mask(torch.tensor([5, 2**32 - 1, 0]), draw, rate)


@given(sizes, sizes, sizes, stacks, st.booleans(), st.sampled_from(["none", "bias", "full"]), draws)
def test_sparse_product(rows, columns, width, seeds, dropped, addend, draw):
    matrix, x = sparse(rows, columns, draw), normal(draw, seeds, columns, width)
    values = cpu.drop_entries(matrix, mask(draw)) if dropped else matrix.values
    plus = {"none": None, "bias": normal(1, 3, 1, width), "full": normal(2, 3, rows + 2, width)[:, :rows]}[
        addend
    ]
    expected = plain.sparse_product(matrix, values, x, plus, 0.25)
    assert_close(cpu.sparse_product(matrix, values, x, plus, 0.25), expected, atol=1e-5, rtol=1e-5)


@given(sizes, st.integers(1, 600), sizes, stacks, st.booleans(), st.sampled_from([0, 1, None]), draws)
def test_dense_product(rows, inner, width, seeds, transposed, addend, draw):
    a = normal(draw, seeds, inner, rows).mT if transposed else normal(draw, seeds, rows, inner)
    b = normal(draw + 1, 3, inner, width) if transposed else normal(draw + 1, 3, width, inner).mT
    plus = None if addend == 0 else normal(2, 3, addend or rows, width)
    assert_close(cpu.dense_product(a, b, plus), plain.dense_product(a, b, plus), atol=2e-4, rtol=1e-5)


@given(sizes, sizes, stacks, st.booleans(), st.booleans(), draws)
def test_dropout(rows, width, seeds, dropped, rectify, draw):
    x, own = normal(draw, seeds, rows, width), mask(draw) if dropped else None
    expected = plain.dropout(x, ids(rows), own, rectify, False)
    assert_close(cpu.dropout(x, ids(rows), own, rectify, False), expected)
    if seeds == 3:
        assert_close(cpu.dropout(x, ids(rows), own, rectify, True), expected)
    gradient = normal(0, *expected.shape)
    back = plain.rectified_gradient(gradient, expected, 2.0, False)
    assert_close(cpu.rectified_gradient(gradient, expected, 2.0, True), back)


@given(sizes, sizes, stacks, st.sampled_from([0.1, 3, 100]), draws)
def test_cross_entropy(rows, classes, seeds, size, draw):
    logits = (size * normal(draw, 3, rows, classes)).requires_grad_()
    targets = (3 * normal(draw + 1, seeds, rows, classes)).softmax(2)
    expected = torch.nn.functional.cross_entropy(
        logits.mT, targets.expand_as(logits).mT, reduction="none"
    ).mean(1)
    expected.sum().backward()
    for engine in cpu, plain:
        assert_close(
            engine.cross_entropy(logits.detach(), targets, True),
            (expected, logits.grad),
            atol=2e-6,
            rtol=1e-4,
        )
        assert_close(engine.cross_entropy(logits.detach(), targets, False)[0], expected, atol=2e-6, rtol=1e-4)


@given(sizes, sizes, draws)
def test_a_matrix_has_one_mask_whether_sparse_dense_or_transposed(rows, columns, draw):
    matrix, own = sparse(rows, columns, draw), mask(draw)
    dense = plain.dropout(torch.from_numpy(matrix.matrix.toarray())[None], ids(rows), own, False, False)
    for engine in cpu, plain:
        for side, expected in (matrix, dense), (matrix.T, dense.mT):
            identity = torch.eye(side.shape[1])[None]
            assert_close(
                engine.sparse_product(side, engine.drop_entries(side, own), identity, None, 1), expected
            )


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_masks_have_their_rate_and_are_independent(rate):
    ones = torch.ones(1, 2000, 50)
    kept = torch.cat([cpu.dropout(ones, ids(2000), mask(salt, rate), False, False) for salt in (1, 2)]) > 0
    assert_close(kept.float().mean((1, 2)), torch.full((6,), 1 - rate), atol=0.006, rtol=0)
    shifted = torch.stack([kept[0].roll(1, 0), kept[0].roll(1, 1)])
    assert_close(torch.cat([kept, shifted]).flatten(1).float().corrcoef(), torch.eye(8), atol=0.015, rtol=0)


def test_threads_change_no_bit_even_outside_the_cache(threads):
    matrix, x, weight = sparse(20_000, 20_000, 0, 5e-4), normal(0, 1, 20_000, 70), normal(1, 1, 70, 70)

    def results():
        product = cpu.sparse_product(matrix, matrix.values, x, None, 1)
        return product, cpu.dense_product(x, weight, None), cpu.dense_product(x.mT, product, None)

    threads(1)
    alone = results()
    threads(3)
    assert all(map(torch.equal, alone, results()))
    assert_close(alone[0], plain.sparse_product(matrix, matrix.values, x, None, 1), atol=1e-5, rtol=1e-5)
