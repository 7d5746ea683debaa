"""Polynomials of a matrix, applied to features by one product per degree. No power is ever formed.

`operators` holds the matrix once per degree, outermost hop first; each may have fewer rows than the last.
`term(k, rows)` is the first `rows` rows of what the k-th basis polynomial multiplies, and
`product(M, z, plus)` is Mz + plus. The models and the toolkit pass their own kinds of array.
"""

from collections.abc import Callable, Sequence
from typing import Any

Term = Callable[[int, int], Any]
Product = Callable[[Any, Any, Any], Any]


def horner(operators: Sequence[Any], nodes: int, term: Term, product: Product) -> Any:
    """Σₖ Mᵏ term(k)"""
    total = term(len(operators), nodes)
    for k, operator in zip(reversed(range(len(operators))), operators, strict=True):
        total = product(operator, total, term(k, operator.shape[0]))
    return total


def clenshaw(operators: Sequence[Any], nodes: int, term: Term, product: Product) -> Any:
    """Σₖ Tₖ(M) term(k), where T₀ = I, T₁ = M and Tₖ = 2M Tₖ₋₁ − Tₖ₋₂."""
    total, before = term(len(operators), nodes), None
    for k, operator in zip(reversed(range(len(operators))), operators, strict=True):
        rows = operator.shape[0]
        plus = term(k, rows) if before is None else term(k, rows) - before[..., :rows, :]
        total, before = product(operator, 2 * total if k else total, plus), total
    return total
