"""Choose the rows to hold out of training, where there are enough to spare."""

from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from tinynet.estimators.network import Rows
from tinynet.inputs.repeats import lists_every_case, row_kinds

Table: TypeAlias = Literal["cases", "few rows", "sample"]


def kind_of_table(x: Any) -> Table:
    """Held-out rows show how well the others were learned only in a "sample"."""
    if x.shape[0] * x.shape[1] > 100_000:  # if its distinct rows are few, it repeats them
        return "sample"
    x = x.toarray() if sparse.issparse(x) else x
    kinds = row_kinds(x)
    if lists_every_case(x, kinds):
        return "cases"
    return "few rows" if kinds.max() < 16 else "sample"


def split(
    rows: Rows, has_classes: bool, fraction: float, rng: "np.random.Generator", folds: int = 1
) -> list[tuple[Rows, Rows]]:
    """Pairs of (training rows, held-out rows). Each class gives its share, but never its all."""
    count = len(rows.target)
    classes = rows.target[:, 0] if has_classes and rows.target.shape[1] == 1 else np.zeros(count)
    order = np.lexsort((rng.random(count), classes))  # class by class, shuffled within each
    spare = order[1:][np.diff(classes[order]) == 0]  # all but the first of each class
    size = min(max(2, round(fraction * count)), len(spare))
    pairs = []
    for fold in range(folds if size else 0):
        places = (np.arange(size) + (fold + 0.5) / folds) * len(spare) / size  # evenly spaced
        held = np.zeros(count, bool)
        held[spare[places.astype(int)]] = True
        pairs.append((rows.take(~held), rows.take(held)))
    return pairs
