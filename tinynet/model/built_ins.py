"""What `save`, `fit_many` and interop need to know about each of tinynet's own classes."""

from typing import Any, ClassVar, Literal, NamedTuple


class BuiltIn(NamedTuple):
    settings: tuple[str, ...] = ()  # attributes that the constructor takes under the same names
    state: tuple[str, ...] = ()  # the attributes that an optimizer's steps change
    sized_by: str = ""  # a layer's array whose first and last lengths are its widths in and out
    joins: Literal["", "chain", "branches"] = ""  # how a container joins its layers
    float64: bool = False  # the layer's input and arrays are never rounded to float32
    probabilities: bool = False  # the loss takes probabilities, unless from_logits is set
    stacks: bool = False  # fit_many can batch it: it treats each row, or each weight, separately
    torch: str = ""  # the layer's counterpart in torch.nn, or in tinynet.interop if torch has none


BUILT_INS = {
    "Dense": BuiltIn(sized_by="weight", stacks=True, torch="Linear"),
    "Sigmoid": BuiltIn(stacks=True, torch="Sigmoid"),
    "Tanh": BuiltIn(stacks=True, torch="Tanh"),
    "ReLU": BuiltIn(stacks=True, torch="ReLU"),
    "LeakyReLU": BuiltIn(("negative_slope",), stacks=True, torch="LeakyReLU"),
    "Softmax": BuiltIn(stacks=True, torch="Softmax"),
    "Exp": BuiltIn(stacks=True),
    "Dropout": BuiltIn(("p",), torch="Dropout"),
    "BatchNorm": BuiltIn(("momentum", "eps"), sized_by="weight", torch="BatchNorm1d"),
    "Standardize": BuiltIn(sized_by="mean", float64=True, torch="TorchStandardize"),
    "Sequential": BuiltIn(joins="chain", stacks=True, torch="Sequential"),
    "Concat": BuiltIn(joins="branches"),
    "MSE": BuiltIn(),
    "BCE": BuiltIn(probabilities=True),
    "CrossEntropy": BuiltIn(probabilities=True),
    "SGD": BuiltIn(("lr", "momentum", "nesterov", "weight_decay"), ("velocities",), stacks=True),
    "Adam": BuiltIn(
        ("lr", "betas", "eps", "weight_decay"), ("steps", "sums", "squares"), stacks=True
    ),
    "LBFGS": BuiltIn(
        ("memory", "weight_decay", "tol"),
        ("moves", "changes", "r_inverse", "gamma", "pairs", "last_loss", "evaluations"),
    ),
    "LevenbergMarquardt": BuiltIn(("weight_decay", "tol"), ("damping",)),
}
_METHODS = frozenset(("forward", "backward", "predict", "terms", "prepare_target", "step"))


class Declared:
    """A layer, loss or optimizer. A subclass inherits its parent's row of the table."""

    _declared: ClassVar[BuiltIn] = BuiltIn()
    _runs_as: ClassVar[type | None] = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith("tinynet.") and cls.__name__ in BUILT_INS:
            cls._declared, cls._runs_as = BUILT_INS[cls.__name__], cls
        elif cls._runs_as is not None:
            ahead = cls.__mro__[: cls.__mro__.index(cls._runs_as)]
            if any(_METHODS & vars(owner).keys() for owner in ahead):
                cls._runs_as = None


def built_in(thing: Any) -> type | None:
    """The built-in class that `thing` behaves as, or None if it has methods written by a user."""
    cls: type | None = getattr(thing, "_runs_as", None)
    return cls if cls and _METHODS.isdisjoint(thing.__dict__) else None


def widths(layer: Any) -> tuple[int, int] | None:
    """The number of columns that the layer takes and gives; None if it works on any number."""
    if not layer._declared.sized_by:
        return None
    held = getattr(layer, layer._declared.sized_by)
    shape = getattr(held, "value", held).shape
    return shape[0], shape[-1]
