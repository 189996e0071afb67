"""Solve several systems with one matrix. NumPy can factorise it, but has no way to reuse that."""

from collections.abc import Callable

import numpy as np

from tinynet.inputs.arrays import Array

BLOCK = 32


def solver(matrix: Array) -> Callable[[Array], Array]:
    """The function b → matrix⁻¹ @ b. Raises LinAlgError unless the matrix is positive definite.

    With matrix = C @ Cᵀ and C lower triangular, solve C @ z = b from the top down, and then
    Cᵀ @ result = z from the bottom up, a block of entries at a time.
    """
    c = np.linalg.cholesky(matrix)
    blocks = [(start, start + BLOCK) for start in range(0, len(c), BLOCK)]
    inverses = [np.linalg.inv(c[start:stop, start:stop]) for start, stop in blocks]

    def solve(b: Array) -> Array:
        z = b.copy()
        for (start, stop), inverse in zip(blocks, inverses):
            z[start:stop] = inverse @ (z[start:stop] - c[start:stop, :start] @ z[:start])
        for (start, stop), inverse in zip(blocks[::-1], inverses[::-1]):
            z[start:stop] = (z[start:stop] - z[stop:] @ c[stop:, start:stop]) @ inverse
        return z

    return solve
