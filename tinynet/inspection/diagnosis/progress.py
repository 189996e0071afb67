"""Causes that lie in the training, told apart by what more of it would do."""

import numpy as np

from tinynet.inputs.arrays import Array
from tinynet.inspection.diagnosis.case import Case
from tinynet.inspection.diagnosis.report import Problem
from tinynet.inspection.diagnosis.trials import Trials
from tinynet.inspection.diagnosis.verdict import MARGIN, decay_balance, largest_bias


class Progress:
    """How the worst of the `outputs` that have not learned stands, and what would help it."""

    def __init__(self, case: Case, trials: Trials, outputs: Array) -> None:
        self.case, self.trials, self.outputs = case, trials, outputs
        self.output = int(np.where(outputs, case.shares, np.inf).argmin())
        self.share = case.shares[self.output]
        self.standing = f"in {case.output_name(self.output)}, the model {self._says(case.shares)}"

    def cause(self) -> Problem:
        found = self.far_above_chance() or self.too_fast() or self.too_much_decay()
        return found or self.too_slow() or self.flat_spot() or self.unknown()

    def far_above_chance(self) -> Problem | None:
        if self.share > -9 or 1 - self.share < 3 * (1 - self.trials.at_start[self.output]):
            return None
        return Problem(
            "loss far above chance",
            f"{self.standing}, which is far worse than with fresh random weights",
            "start again from the default init, with a lower learning rate",
        )

    def too_fast(self) -> Problem | None:
        """Steps that are too short leave the weights near their start; these have gone far."""
        hidden = self.case.dense[:-1]
        moved = [np.abs(layer.bias.value).max() for layer in hidden if layer.bias is not None]
        # Glorot's weights have a variance of 2 / (inputs + outputs).
        weights = [layer.weight.value for layer in self.case.dense]
        grown = max((np.sqrt((w * w).mean() * sum(w.shape) / 2) for w in weights), default=0)
        worse_for_it = self.share < -MARGIN and max(moved, default=0) > 1
        if not (worse_for_it or grown > 6) or self.case.steepness < 1:
            return None
        return Problem(
            "learning rate too high",
            f"{self.standing}, though its weights are far from their usual start, and the loss is "
            "still steep there",
            "start again from the default init, with a tenth of the learning rate (but if these "
            "are not the rows that it trained on, it may have overfitted)",
        )

    def too_much_decay(self) -> Problem | None:
        if len(self.case.dense) < 2 or not decay_balance(self.case) > 0.999:
            return None
        return Problem(
            "too much weight decay",
            f"{self.standing}, and its gradient is a multiple of its weights, as when decay "
            "cancels it",
            "start again with a tenth of the weight_decay, or less",
        )

    def too_slow(self) -> Problem | None:
        # Near chance, a fresh model's gradient is often small too, and it still learns.
        if self.case.steepness < (0.002 if self.share < 0.1 else 0.05):
            return None
        if largest_bias(self.case) == 0:
            why = "its biases are all still 0, so it has never been trained"
        elif self._helps(self.trials.onward):
            why = f"after a short run of Adam from there, it {self._says(self.trials.onward)}"
        else:
            return None
        return Problem(
            "learning rate too low or too few epochs",
            f"{self.standing}; {why}",
            "train for more epochs, raise the learning rate tenfold, or use Adam (but if the "
            "History's loss jumps up and down, lower the rate; if it has levelled off, use less "
            "weight decay)",
        )

    def flat_spot(self) -> Problem | None:
        if self.case.steepness > 1 or not self._helps(self.trials.afresh):
            return None
        return Problem(
            "flat spot or local minimum",
            f"{self.standing}, and the gradient's norm is {self.case.gradient_norm:.2g}; started "
            f"afresh, the same network {self._says(self.trials.afresh)}",
            "start again from other random weights, add hidden units, or use momentum or Adam",
        )

    def unknown(self) -> Problem:
        evidence = f"{self.standing}, and no known cause fits"
        remedy = "try more hidden units or layers, less dropout, and many more epochs"
        simple = self.trials.simple[self.output]
        if simple < max(self.share, 0) + MARGIN:
            evidence += "; brief training and simple fits find little in x that predicts y"
            remedy = "check that the rows of x and y belong together, or find more telling inputs"
        elif not self.case.is_table:
            evidence += f"; yet a simple fit explains {simple:.0%} of the target's variance"
        return Problem("has not learned", evidence, remedy)

    def _helps(self, trial: Array) -> bool:
        """Does it gain clearly; or, if the model is far behind a constant guess, catch up?"""
        for judged in (self.output, self.outputs):  # the worst alone may be down to luck
            now, reached = self.case.shares[judged].mean(), trial[judged].mean()
            enough = max(now / 2, -0.125) if now < -MARGIN else max(now, 0) + MARGIN
            if reached > max(enough, 1.25 * now):
                return True
        return False

    def _says(self, shares: Array) -> str:
        share = shares[self.output]
        if share < -MARGIN:
            return f"does {'far worse' if share < -1 else 'worse'} than a constant guess"
        if share < 0.005:
            return "does no better than a constant guess"
        return f"does {min(share, 1):.0%} better than a constant guess"
