"""Signal processing on graphs, in numpy and scipy. A signal is [nodes] or [nodes, channels]."""

from .filtering import chebyshev_coefficients, filter_chebyshev, filter_exact, filter_polynomial
from .fourier import Spectrum, convolve, eigenpairs, fourier, inverse_fourier, lambda_max
from .laplacians import laplacian, rescaled, total_variation

__all__ = [
    "Spectrum",
    "chebyshev_coefficients",
    "convolve",
    "eigenpairs",
    "filter_chebyshev",
    "filter_exact",
    "filter_polynomial",
    "fourier",
    "inverse_fourier",
    "lambda_max",
    "laplacian",
    "rescaled",
    "total_variation",
]
