"""Filters U h(Λ) Uᵀ: exactly, as a polynomial, and as a Chebyshev expansion."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .fourier import Spectrum, fourier, inverse_fourier
from .laplacians import Signal, rescaled
from .recurrences import clenshaw, horner

Response = Callable[[Signal], Signal]


def filter_exact(spectrum: Spectrum, response: Response, signal: Signal) -> Signal:
    """U h(Λ) Uᵀ x"""
    return inverse_fourier(spectrum, (response(spectrum.values) * fourier(spectrum, signal).T).T)


def filter_polynomial(laplacian: csr_array, coefficients: ArrayLike, signal: Signal) -> Signal:
    """Σₖ θₖ Lᵏ x"""
    return _apply(horner, laplacian, coefficients, signal)


def filter_chebyshev(
    laplacian: csr_array, coefficients: ArrayLike, signal: Signal, lambda_max: float = 2.0
) -> Signal:
    """Σₖ θₖ Tₖ(L̃) x"""
    return _apply(clenshaw, rescaled(laplacian, lambda_max), coefficients, signal)


def chebyshev_coefficients(response: Response, order: int, lambda_max: float = 2.0) -> Signal:
    """The θ with which `filter_chebyshev` approximates `response` on [0, λmax]."""
    on_unit_interval: Any = lambda t: response((t + 1) * lambda_max / 2)  # noqa: E731
    return np.asarray(chebinterpolate(on_unit_interval, order))


def _apply(
    recurrence: Callable[..., Any], matrix: csr_array, coefficients: ArrayLike, signal: Signal
) -> Signal:
    theta, channels = np.asarray(coefficients), signal.reshape(len(signal), -1)
    operators = [matrix] * (len(theta) - 1)
    total = recurrence(
        operators, len(signal), lambda k, _: theta[k] * channels, lambda m, z, plus: m @ z + plus
    )
    return np.asarray(total).reshape(signal.shape)
