"""One step of training, top to bottom. `fit` repeats it for every batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tinynet.support.arrays import Array


@dataclass
class Step:
    forwards: list[Callable[[Array], tuple[Array, Any]]]  # each layer's forward, first to last
    loss_backward: Callable[[Array, Array], Array]
    backwards: list[Callable[[Array, Any], Any]]  # each layer's backward, last to first
    update: Callable[[], None]  # the optimizer's step
    record: Callable[[Array, Array, Array | None], None]  # notes the loss, for the History

    def run(self, x: Array, y: Array, row_weights: Array | None) -> None:
        # 1. Forward: turn the input into a prediction, keeping what each layer will need.
        caches = []
        for forward in self.forwards:
            x, cache = forward(x)
            caches.append(cache)
        prediction = x
        self.record(prediction, y, row_weights)

        # 2. The loss says how it changes with the prediction.
        grad = self.loss_backward(prediction, y)
        if row_weights is not None:
            grad = grad * row_weights

        # 3. Backward: each layer fills in its parameters' gradients and passes the rest on.
        for backward in self.backwards:
            grad = backward(grad, caches.pop())

        # 4. Move every parameter against its gradient.
        self.update()
