"""The loss of each epoch."""

from dataclasses import dataclass, field


@dataclass(repr=False)
class History:
    """One entry per epoch. `loss` is the mean over the epoch's rows, each before its own update.

    `val_loss` is taken after the epoch, and is empty without validation data.
    """

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)

    def __repr__(self) -> str:
        curves = (("loss", self.loss), ("val_loss", self.val_loss))
        ends = [f", {name} {curve[0]:.4g} to {curve[-1]:.4g}" for name, curve in curves if curve]
        return f"History({len(self.loss)} epochs{''.join(ends)})"
