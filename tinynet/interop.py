"""Carry a sequential model to and from torch, with its weights, dtype and settings."""

from typing import Any

import numpy as np

import tinynet as tn
from tinynet.data import FLOAT64, Array, DType, Seed
from tinynet.extras import needs
from tinynet.saving.blueprints import SETTINGS
from tinynet.structure import InputSpec, built_in_class, check_instance, join, label

with needs("torch", "tinynet.interop"):
    import torch
    from torch import nn

__all__ = ["from_torch", "to_torch"]


class TorchStandardize(nn.Module):
    """`Standardize`, which torch lacks. It too works in float64 and then rounds."""

    mean: torch.Tensor
    scale: torch.Tensor
    like: torch.Tensor

    def __init__(self, mean: Array, scale: Array, dtype: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean))
        self.register_buffer("scale", torch.tensor(scale))
        self.register_buffer("like", torch.empty(0, dtype=dtype))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ((x - self.mean) / self.scale).to(self.like.dtype)


# Each pair has the same settings and arrays under the same names.
_TWINS: dict[Any, Any] = {
    tn.Sigmoid: nn.Sigmoid,
    tn.Tanh: nn.Tanh,
    tn.ReLU: nn.ReLU,
    tn.LeakyReLU: nn.LeakyReLU,
    tn.Dropout: nn.Dropout,
    tn.BatchNorm: nn.BatchNorm1d,
}


def to_torch(model: tn.Layer) -> nn.Module:
    """A torch copy of `model`, in eval mode so that calling it matches `predict`."""
    check_instance(model, tn.Layer, "model")
    return _module(model, "", InputSpec(model).dtype or FLOAT64).eval()


def from_torch(module: nn.Module, *, rng: Seed = None) -> tn.Layer:
    """A tinynet copy of a `torch.nn.Sequential` or single module. `rng` seeds its Dropouts."""
    if not isinstance(module, nn.Module):
        raise TypeError(f"module must be a torch.nn.Module, not {type(module).__name__}")
    if len(list(module.named_parameters(remove_duplicate=False))) > len(list(module.parameters())):
        raise ValueError("the module ties weights between layers, which tinynet cannot express")
    return _layer(module, "", np.random.default_rng(rng))


def _module(layer: Any, position: str, dtype: DType) -> nn.Module:
    cls, torch_dtype = built_in_class(layer), getattr(torch, dtype.name)
    if cls is tn.Sequential:
        return nn.Sequential(*(_module(x, join(position, i), dtype) for i, x in enumerate(layer)))
    if cls is tn.Standardize:
        return TorchStandardize(layer.mean, layer.scale, torch_dtype)
    if cls is tn.Softmax:
        return nn.Softmax(dim=1)
    module: nn.Module
    if cls is tn.Dense:
        with torch.random.fork_rng(devices=[]):  # leave torch's global generator as it was
            inputs, outputs = layer.weight.value.shape
            module = nn.Linear(inputs, outputs, layer.bias is not None, dtype=torch_dtype)
    elif cls and cls in _TWINS:
        settings = {name: getattr(layer, name) for name in SETTINGS[cls]}
        module = _TWINS[cls](*(layer.built_in.widths(layer) or ())[:1], **settings).to(torch_dtype)
    else:
        raise TypeError(f"{label(layer, position)} has no counterpart in torch.nn")
    for ours, theirs in _paired_arrays(layer, module):
        theirs.copy_(torch.tensor(ours))
    return module


def _layer(module: Any, position: str, rng: "np.random.Generator") -> tn.Layer:
    kind, where = type(module), label(module, position)
    if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
        raise ValueError(f"{where} has hooks, which would be lost: remove them first")
    if kind is nn.Sequential:
        inner = [(i, part) for i, part in enumerate(module) if not _does_nothing(part)]
        return tn.Sequential(*(_layer(part, join(position, i), rng) for i, part in inner))
    if kind is TorchStandardize:
        return tn.Standardize(module.mean.numpy(force=True), module.scale.numpy(force=True))
    if kind is nn.Softmax:
        if module.dim not in (1, -1, None):
            raise ValueError(f"{where} has dim={module.dim}, but tinynet's works within each row")
        return tn.Softmax()
    cls = next((ours for ours, theirs in _TWINS.items() if theirs is kind), None)
    if cls is None and kind is not nn.Linear:
        raise TypeError(f"{where} has no counterpart in tinynet")
    settings = {name: getattr(module, name) for name in SETTINGS.get(cls or tn.Dense, ())}
    if kind is nn.BatchNorm1d and not (
        module.affine and module.track_running_stats and module.momentum is not None
    ):
        raise ValueError(f"{where} needs affine=True, track_running_stats=True and a momentum")
    if hasattr(module, "weight"):
        if module.weight.dtype not in (torch.float32, torch.float64):
            raise ValueError(f"{where} is {module.weight.dtype}: call .float() on the module")
        settings["dtype"] = str(module.weight.dtype).removeprefix("torch.")
    layer: tn.Layer
    if cls is None:
        shape, bias = (module.in_features, module.out_features), module.bias is not None
        layer = tn.Dense(*shape, bias=bias, init="zeros", **settings)
    elif cls is tn.BatchNorm:
        layer = tn.BatchNorm(module.num_features, **settings)
    else:
        layer = tn.Dropout(**settings, rng=rng) if cls is tn.Dropout else cls(**settings)
    for ours, theirs in _paired_arrays(layer, module):
        ours[...] = theirs.numpy(force=True)
    return layer


def _does_nothing(module: nn.Module) -> bool:
    """True of Flatten too, as tinynet's input is already flat."""
    flattens_rows = type(module) is nn.Flatten and (module.start_dim, module.end_dim) == (1, -1)
    return flattens_rows or type(module) is nn.Identity


def _paired_arrays(layer: tn.Layer, module: nn.Module) -> list[tuple[Array, torch.Tensor]]:
    """Views of both sides' arrays. torch keeps a weight matrix as (outputs, inputs)."""
    pairs = []
    for name, tensor in module.state_dict().items():
        if (ours := getattr(layer, name, None)) is not None:
            pairs.append(((ours.value if isinstance(ours, tn.Parameter) else ours).T, tensor))
    return pairs
