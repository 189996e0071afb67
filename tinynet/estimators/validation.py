"""Split off validation rows, and let them choose how long to train."""

import math

import numpy as np

import tinynet as tn
from tinynet.estimators.network import Network, Rows
from tinynet.estimators.settings import Settings
from tinynet.estimators.training import Record, Training
from tinynet.inputs.arrays import Array
from tinynet.model.state import Snapshot

TOO_FEW_ROWS = 16  # with this many distinct rows or fewer, there is no validation split
RARE_CLASS = 5  # a class with fewer rows than this needs them all for training
TRIAL_EPOCHS = 500  # the most that one trial may take
TRIAL_STEPS = 500  # no new trial starts once the trials have taken this many steps in total


def validation_splits(rows: Rows, fraction: float, network: Network) -> list[Array]:
    """Masks of validation rows, for up to five splits. There are none if the rows are too few."""
    x, target = _fingerprints(rows.x, network), _fingerprints(rows.target, network)
    original = _originals(x, target)
    distinct = np.unique(original)
    # Stratify: sort by target, so that evenly spaced rows cover each class or range in proportion.
    order = distinct[np.lexsort((network.rng.random(len(distinct)), target[distinct]))]
    if network.has_classes:
        sizes = np.unique(target[order], return_counts=True)[1]
        order = order[np.repeat(sizes >= RARE_CLASS, sizes)]
    if len(order) <= TOO_FEW_ROWS or _lists_every_case(rows, len(distinct)):
        return []
    size, folds = max(2, int(fraction * len(order))), int(1 / max(fraction, 0.2))
    places = (np.arange(size * folds) + 0.5) * len(order) / (size * folds)
    held = order[places.astype(int)]
    return [np.isin(original, held[fold::folds]) for fold in range(folds)]


def _fingerprints(table: Array, network: Network) -> Array:
    """A hash of each row of a dense or sparse table: only equal rows get the same number."""
    return np.asarray((table * network.rng.uniform(1, 2, table.shape[1])).sum(axis=1))


def _originals(x: Array, target: Array) -> Array:
    """For each row, the first row that it is a copy of, or else itself.

    A copy on the other side of a split would reward learning by heart. But where one x comes with
    several targets, as in a table of categories, its rows are separate observations.
    """
    _, first, same_x = np.unique(x, return_index=True, return_inverse=True)
    disagree = np.isin(same_x, same_x[target != target[first][same_x]])
    return np.where(disagree, np.arange(len(x)), first[same_x])


def _lists_every_case(rows: Rows, distinct: int) -> bool:
    """Is this a full truth table, or ten copies of each row on average? Then expect no new rows."""
    if distinct == 2 ** rows.x.shape[1]:
        x = rows.x if isinstance(rows.x, np.ndarray) else rows.x.toarray()
        if ((x == x.min(axis=0)) | (x == x.max(axis=0))).all():
            return True
    return len(rows.target) >= 10 * distinct


def choose_epochs(
    settings: Settings,
    network: Network,
    record: Record,
    model: tn.Sequential,
    rows: Rows,
    splits: list[Array],
) -> tuple[int, Array]:
    """Run a trial on each split, to find the epoch with the best validation loss, then undo it.

    Returns the epochs to train on all the rows, and `compare_with_constant` over the splits.
    """
    best_epochs, steps, losses = [], 0, np.zeros(2)
    for held in splits:
        trial = Training(settings, network, Record(record.losses), rows.take(~held), True)
        trial.verbose, validation = False, rows.take(held)
        with Snapshot(*network.parameters):
            history = trial.run(model, min(trial.most_epochs, TRIAL_EPOCHS), validation)
            losses += compare_with_constant(network, model, validation, rows)
        best_epochs.append(np.argmin(history.val_loss) + 1)
        steps += trial.steps * len(history.loss)
        if steps >= TRIAL_STEPS:
            break
    # A trial uses four fifths of the rows. With all of them, training can go on for longer.
    return math.ceil(np.mean(best_epochs) * 5 / 4), losses


def compare_with_constant(network: Network, model: tn.Sequential, rows: Rows, every: Rows) -> Array:
    """The model's loss on `rows`, and the loss of predicting the mean target of `every` row."""
    z = model.predict(rows.x)
    constant = np.broadcast_to(network.output_for_mean(every), z.shape)
    terms = np.array([network.loss.terms(output, rows.target) for output in (z, constant)])
    return np.asarray(np.average(terms.reshape(2, len(z), -1).mean(axis=2), 1, rows.weights))
