"""Tell a sample, from which one generalises, from a list of cases to get right, such as XOR."""

import numpy as np

from tinynet.inputs.arrays import Array


def row_kinds(x: Array) -> Array:
    """For each row, a number from 0 up that it shares with the rows that equal it."""
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(row.tobytes(), len(seen)) for row in x])


def lists_every_case(x: Array, kinds: Array) -> bool:
    """Is this a handful of distinct rows, or a truth table, where no row tells of another?"""
    distinct = int(kinds.max()) + 1
    two_valued = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all()
    is_truth_table = two_valued and (distinct <= 16 or distinct == 2 ** x.shape[1])
    return bool(distinct <= 8 or is_truth_table)
