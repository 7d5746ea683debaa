"""The identities of graph signal processing, on graphs with isolated nodes and several components."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components, dijkstra

import gcn
from gcn import spectral


@st.composite
def cases(draw):
    rng, nodes = np.random.default_rng(draw(st.integers(0, 1000))), draw(st.integers(2, 40))
    source, target = rng.integers(nodes, size=(2, draw(st.integers(1, 2 * nodes))))
    graph = gcn.Graph.from_edges(source, target, num_nodes=nodes + 1, weight=rng.random(len(source)) + 0.1)
    laplacian = spectral.laplacian(graph, draw(st.sampled_from(["symmetric", "combinatorial"])))
    signal = rng.standard_normal((nodes + 1, *draw(st.sampled_from([(), (3,)]))))
    return graph, laplacian, spectral.eigenpairs(laplacian), signal


@given(cases())
def test_parseval_and_the_inverse(case):
    _, _, spectrum, x = case
    coefficients = spectral.fourier(spectrum, x)
    assert_allclose((coefficients**2).sum(0), (x**2).sum(0))
    assert_allclose(spectral.inverse_fourier(spectrum, coefficients), x, atol=1e-9)


@given(cases())
def test_variation_is_the_same_in_both_domains(case):
    _, laplacian, spectrum, x = case
    energy = spectrum.values @ spectral.fourier(spectrum, x) ** 2
    assert_allclose(spectral.total_variation(laplacian, x), energy, atol=1e-9)
    assert spectral.lambda_max(laplacian) == pytest.approx(spectrum.values[-1])


@given(cases())
def test_convolving_with_a_polynomials_kernel_is_applying_the_polynomial(case):
    _, laplacian, spectrum, x = case
    response = np.polynomial.Polynomial([0.5, -1, 0.25])
    filtered = spectral.filter_polynomial(laplacian, response.coef, x)
    kernel = spectral.inverse_fourier(spectrum, response(spectrum.values))
    assert_allclose(spectral.convolve(spectrum, kernel, x), filtered, atol=1e-8)
    assert_allclose(spectral.filter_exact(spectrum, response, x), filtered, atol=1e-8)


@given(cases(), st.integers(0, 3))
def test_order_k_reaches_k_hops(case, order):
    graph, laplacian, _, _ = case
    far = dijkstra(graph.adjacency, indices=0, unweighted=True) > order
    for apply in spectral.filter_polynomial, spectral.filter_chebyshev:
        assert not apply(laplacian, np.ones(order + 1), np.eye(graph.num_nodes)[0])[far].any()


@given(cases())
def test_chebyshev_converges_to_the_exact_filter(case):
    _, laplacian, spectrum, x = case
    largest = max(spectrum.values[-1], 1)

    def heat(frequency):
        return np.exp(-4 * frequency / largest)

    exact, errors = spectral.filter_exact(spectrum, heat, x), []
    for order in 2, 6, 14:
        theta = spectral.chebyshev_coefficients(heat, order, largest)
        errors.append(abs(spectral.filter_chebyshev(laplacian, theta, x, largest) - exact).max())
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-9


@given(cases())
def test_the_three_laplacians_are_related(case):
    graph = case[0]
    plain, symmetric, walk = (
        spectral.laplacian(graph, kind).toarray() for kind in ("combinatorial", "symmetric", "random-walk")
    )
    degree = plain.diagonal()
    assert_allclose(degree[:, None] * walk, plain, atol=1e-12)
    assert_allclose(np.sqrt(np.outer(degree, degree)) * symmetric, plain, atol=1e-12)
    assert (np.linalg.eigvalsh(plain) < 1e-9).sum() == connected_components(graph.adjacency)[0]


@pytest.mark.parametrize("kind", ["symmetric", "combinatorial"])
def test_the_sparse_solver_finds_the_lowest_pairs_with_their_multiplicity(planted, kind):
    laplacian = spectral.laplacian(planted(1500, degree=1.5), kind)
    expected = np.linalg.eigvalsh(laplacian.toarray())
    values, vectors = spectral.eigenpairs(laplacian, 110)
    assert_allclose(values, expected[:110], atol=1e-6)
    assert_allclose(laplacian @ vectors, vectors * values, atol=1e-5)
    assert spectral.lambda_max(laplacian) == pytest.approx(expected[-1])


def test_a_triangles_rescaled_laplacian():
    laplacian = spectral.laplacian(gcn.Graph.from_edges([0, 1, 2], [1, 2, 0]))
    assert_allclose(spectral.rescaled(laplacian, 2).toarray()[0], [0, -0.5, -0.5], atol=1e-12)
    assert_allclose(
        spectral.rescaled(laplacian, spectral.lambda_max(laplacian)).toarray()[0], [1 / 3, -2 / 3, -2 / 3]
    )


def test_what_is_not_symmetric_is_refused(planted):
    with pytest.raises(gcn.InputError, match="undirected"):
        spectral.laplacian(planted(directed=True))
    with pytest.raises(gcn.InputError, match="not symmetric"):
        spectral.eigenpairs(spectral.laplacian(planted(), "random-walk"))


def test_the_worked_page_prints_what_it_says(capsys):
    page = (Path(__file__).parents[3] / "docs" / "spectral.md").read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)
