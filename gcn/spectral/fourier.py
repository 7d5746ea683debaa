"""Eigenpairs, and the graph Fourier transform that they define."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from ..errors import InputError
from .laplacians import Signal

MAX_DENSE = 10_000  # nodes, for all eigenpairs
_SMALL = 1_000  # nodes up to which the dense solver is the quicker


class Spectrum(NamedTuple):
    """L = U Λ Uᵀ: the eigenvalues in rising order, and the eigenvectors as columns."""

    values: Signal
    vectors: Signal


def eigenpairs(laplacian: csr_array, k: int | None = None) -> Spectrum:
    """All eigenpairs of a symmetric Laplacian, or the lowest `k`."""
    _require_symmetry(laplacian)
    nodes = laplacian.shape[0]
    if k is None and nodes > MAX_DENSE:
        raise InputError(f"All eigenpairs are limited to {MAX_DENSE:,} nodes. Ask for the lowest k.")
    k = nodes if k is None else min(k, nodes)
    # Lanczos misses copies of a repeated eigenvalue, and every component repeats 0: solve them apart.
    component = connected_components(laplacian, directed=False)[1]
    order, ends = np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))
    grouped = laplacian[order][:, order]
    spans = [slice(begin, end) for begin, end in zip([0, *ends], ends, strict=False)]
    spectra = [_lowest(grouped[span, span], min(k, span.stop - span.start)) for span in spans]
    values = np.concatenate([spectrum.values for spectrum in spectra])
    origins = [(part, at) for part, spectrum in enumerate(spectra) for at in range(len(spectrum.values))]
    chosen = np.argsort(values, kind="stable")[:k]
    vectors = np.zeros((nodes, k))
    for column, (part, at) in enumerate(origins[index] for index in chosen):
        vectors[order[spans[part]], column] = spectra[part].vectors[:, at]
    return Spectrum(values[chosen], vectors)


def lambda_max(laplacian: csr_array) -> float:
    """The largest eigenvalue of a symmetric Laplacian."""
    _require_symmetry(laplacian)
    if not laplacian.count_nonzero():
        return 0.0
    if laplacian.shape[0] <= _SMALL:
        return -float(_lowest(-laplacian, 1).values[0])
    # An eigenvalue's error is about the square of its vector's, which is what the tolerance bounds.
    start = np.random.default_rng(0).standard_normal(laplacian.shape[0])
    return float(eigsh(laplacian, 1, which="LA", v0=start, tol=1e-5, return_eigenvectors=False)[0])


def _lowest(matrix: csr_array, k: int) -> Spectrum:
    nodes = matrix.shape[0]
    if nodes <= max(_SMALL, min(8 * k, MAX_DENSE), k + 1):
        values, vectors = eigh(matrix.toarray(), driver="evd")
        return Spectrum(values[:k], vectors[:, :k])
    # ARPACK's tolerance is relative, which no eigenvalue at 0 can meet: shift them all away from it.
    shift = 2 * abs(matrix).sum(axis=1).max()
    start = np.random.default_rng(0).standard_normal(nodes)
    values, vectors = eigsh(matrix - shift * eye_array(nodes), k, which="SA", v0=start, tol=1e-9)
    return Spectrum(values + shift, vectors)


def _require_symmetry(laplacian: csr_array) -> None:
    if abs(laplacian - laplacian.T).max() > 1e-6 * abs(laplacian).max():
        raise InputError(
            "The matrix is not symmetric. The random-walk Laplacian has the eigenvalues of the symmetric one."
        )


def fourier(spectrum: Spectrum, signal: Signal) -> Signal:
    """x̂ = Uᵀx"""
    return spectrum.vectors.T @ signal


def inverse_fourier(spectrum: Spectrum, coefficients: Signal) -> Signal:
    """x = Ux̂"""
    return spectrum.vectors @ coefficients


def convolve(spectrum: Spectrum, kernel: Signal, signal: Signal) -> Signal:
    """U((Uᵀg) ⊙ (Uᵀx)), for a kernel g over the nodes."""
    return inverse_fourier(spectrum, (fourier(spectrum, kernel) * fourier(spectrum, signal).T).T)
