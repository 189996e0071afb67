"""Carry a sequential model to and from torch, with its weights, dtype and settings.

A built-in layer's twin is named in the table of built-ins, and has the same settings and arrays.
torch keeps a weight matrix as (outputs, inputs), so arrays are transposed on the way.
"""

from inspect import signature
from itertools import pairwise
from typing import Any

import numpy as np

import tinynet
from tinynet.backprop.layer import Layer, Parameter
from tinynet.extras import needs
from tinynet.inputs.arrays import FLOAT64, Array, Seed
from tinynet.inputs.settings import check_instance
from tinynet.model.built_ins import BUILT_INS, built_in
from tinynet.model.container import check_dtypes
from tinynet.model.tree import attributes, dtype_of, join, label
from tinynet.saving.building import make_layer

with needs("torch", "tinynet.interop"):
    import torch
    from torch import nn

__all__ = ["from_torch", "to_torch"]

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_TENSOR_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")
_NO_EFFECT = ("inplace", "device", "dtype", "bias")  # no effect, or seen in the tensors
_NOT_CARRIED = ("num_batches_tracked", "like")  # the count is used only if momentum is None


class TorchStandardize(nn.Module):
    """`Standardize`, which torch lacks. It too works in float64 and then rounds."""

    mean: torch.Tensor
    scale: torch.Tensor
    like: torch.Tensor

    def __init__(self, features: int, dtype: torch.dtype = torch.float64) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(features, dtype=torch.float64))
        self.register_buffer("like", torch.empty(0, dtype=dtype))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        mean = self.mean.expand_as(x)  # so that one column is refused, not broadcast to many
        return ((x - mean) / self.scale).to(self.like.dtype)


def to_torch(model: Layer) -> nn.Module:
    """A torch copy of `model`, in eval mode so that calling it matches `predict`."""
    check_instance(model, Layer, "model")
    check_dtypes(model)
    dtype = getattr(torch, (dtype_of(model) or FLOAT64).name)
    with torch.random.fork_rng(devices=[]), torch.no_grad():  # new modules draw their weights
        module: nn.Module = _to_module(model, "", dtype)
    return module.eval()


def from_torch(module: nn.Module, *, rng: Seed = None) -> Layer:
    """An exact copy of a `torch.nn.Sequential` or single module. `rng` seeds its Dropouts."""
    if not isinstance(module, nn.Module):
        raise TypeError(f"module must be a torch.nn.Module, not {type(module).__name__}")
    if any(getattr(nn.modules.module, f"_global{name}") for name in _HOOKS):
        raise ValueError("torch has global module hooks, which would be lost: remove them first")
    parts = list(module.named_modules(remove_duplicate=False))
    for position, part in parts:
        _check_plain(part, label(part, position))
    model: Layer = _to_layer(module, "", module.training, np.random.default_rng(rng))
    _check_independent(parts)
    rounders = [part for _, part in parts if isinstance(part, TorchStandardize)]
    if rounders and not model.parameters():
        model.astype(rounders[-1].like.numpy(force=True).dtype)
    return model


def _twin(cls: Any) -> Any:
    """The torch class that this tinynet class declares, or None."""
    name = cls._declared.torch if cls else ""
    return getattr(nn, name, None) or globals().get(name)


def _arrays(layer: Layer) -> dict[str, Array]:
    held = {n: a.value if isinstance(a, Parameter) else a for n, a in attributes(layer).items()}
    return {name: array for name, array in held.items() if isinstance(array, np.ndarray)}


def _tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    """A module's own parameters, buffers and plain tensors."""
    held = {**module._parameters, **module._buffers, **vars(module)}
    return {n: t for n, t in held.items() if isinstance(t, torch.Tensor) and n not in _NOT_CARRIED}


def _to_module(layer: Any, position: str, dtype: torch.dtype) -> Any:
    twin, declared = _twin(built_in(layer)), layer._declared
    if twin is None:
        raise TypeError(f"{label(layer, position)} has no counterpart in torch.nn")
    if declared.joins:
        return twin(*(_to_module(x, join(position, i), dtype) for i, x in enumerate(layer)))
    arrays = _arrays(layer)
    sizes = arrays[declared.sized_by].shape if declared.sized_by else ()
    offered = {"bias": "bias" in arrays, "dim": -1, "dtype": dtype}
    options = {name: offered[name] for name in offered.keys() & signature(twin).parameters.keys()}
    settings = {name: getattr(layer, name) for name in declared.settings}
    module = twin(*sizes, **options, **settings)
    for name, tensor in _tensors(module).items():
        tensor.copy_(torch.from_numpy(arrays[name].T.copy()))
    return module


def _to_layer(module: Any, position: str, training: bool, rng: "np.random.Generator") -> Any:
    where = label(module, position)
    ours = (getattr(tinynet, name) for name in BUILT_INS)
    cls: Any = next((cls for cls in ours if _twin(cls) is type(module)), None)
    if cls is None:
        raise TypeError(f"{where} has no counterpart in tinynet")
    if cls._declared.joins:
        inner = [(name, part) for name, part in module._modules.items() if not _does_nothing(part)]
        if not inner:
            raise ValueError(f"{where} does nothing, and a tinynet model needs at least one layer")
        layer = cls(*(_to_layer(part, join(position, name), training, rng) for name, part in inner))
        _copy_tensors(module, layer, where)
        return layer
    if cls in (tinynet.Dropout, tinynet.BatchNorm) and module.training != training:
        raise ValueError(
            f"{where} is not in the same mode as the module around it, but tinynet's forward "
            "trains every layer and its predict none: call .train() or .eval() on the whole"
        )
    _check_options(module, cls._declared.settings, where)
    settings = {name: getattr(module, name) for name in cls._declared.settings}
    arrays = {name: tensor.numpy(force=True).T for name, tensor in _tensors(module).items()}
    dtype = next((array.dtype for array in arrays.values()), FLOAT64)
    try:
        layer = make_layer(cls, settings, arrays, dtype, rng)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{where} cannot be carried: {error}") from None
    _copy_tensors(module, layer, where)
    return layer


def _copy_tensors(module: nn.Module, layer: Layer, where: str) -> None:
    ours, theirs = _arrays(layer), _tensors(module)
    children = () if layer._declared.joins else module._modules
    if odd := sorted({*(ours.keys() ^ theirs.keys()), *children}):
        raise ValueError(f"{where} differs from tinynet's layer in having or lacking {odd}")
    for name, array in ours.items():
        new = theirs[name].numpy(force=True).T
        if new.shape != array.shape or not np.can_cast(new.dtype, array.dtype):
            raise ValueError(f"{where} has a {name} whose shape or dtype does not fit the rest")
        array[...] = new


def _does_nothing(module: Any) -> bool:
    """True of Flatten too, as tinynet's input is already flat."""
    if type(module) is nn.Sequential:
        return all(map(_does_nothing, module))
    flattens_rows = type(module) is nn.Flatten and (module.start_dim, module.end_dim) == (1, -1)
    return flattens_rows or type(module) is nn.Identity


def _check_options(module: Any, settings: tuple[str, ...], where: str) -> None:
    """An option that tinynet's layer lacks must be at torch's default."""
    for name, option in signature(type(module)).parameters.items():
        if name in settings or name in _NO_EFFECT or option.default is option.empty:
            continue
        value = getattr(module, name, option.default)
        if name == "dim" and value not in (1, -1, None):
            raise ValueError(f"{where} has dim={value}, but tinynet's works within each row")
        if name != "dim" and value != option.default:
            raise ValueError(f"{where} needs {name}={option.default!a}, not {value!a}")


def _check_plain(module: nn.Module, where: str) -> None:
    """Refuse a module that does more than its class says, or whose numbers cannot be copied."""
    if nn.utils.parametrize.is_parametrized(module):
        raise ValueError(f"{where} is parametrized: call remove_parametrizations on it first")
    tensors = _tensors(module)
    hooks = [getattr(module, name) for name in _HOOKS]
    hooks += [getattr(tensor, name) for tensor in tensors.values() for name in _TENSOR_HOOKS]
    if any(hooks):
        raise ValueError(
            f"{where} has hooks, which would be lost: remove them first (pruning and weight_norm "
            "work by hooks, and have their own remove functions)"
        )
    if patched := [name for name in vars(module) if callable(getattr(type(module), name, None))]:
        raise ValueError(f"{where} has its own {patched[0]}, a hook that would be lost: delete it")
    for name, tensor in tensors.items():
        is_plain = type(tensor) in (torch.Tensor, nn.Parameter) and tensor.layout == torch.strided
        if not is_plain or tensor.is_meta or tensor.grad_fn is not None:
            raise ValueError(
                f"{where} has a {name} that is sparse, lazy or computed from other tensors: make "
                "it a dense nn.Parameter"
            )
        if tensor.is_floating_point() and tensor.dtype not in (torch.float32, torch.float64):
            raise ValueError(f"{where} is {tensor.dtype}: call .float() on the module")


def _check_independent(parts: list[tuple[str, nn.Module]]) -> None:
    """Refuse weights that are tied or partly frozen, since the copy would train differently."""
    spans = sorted(
        (tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes, join(position, name))
        for position, part in parts
        if not isinstance(part, TorchStandardize)  # which never changes
        for name, tensor in _tensors(part).items()
    )
    for (_, end, first), (start, _, second) in pairwise(spans):
        if start < end:
            raise ValueError(f"the module ties weights, {first} and {second}, which tinynet cannot")
    trains = {
        join(position, name): parameter.requires_grad
        for position, part in parts
        for name, parameter in part.named_parameters(recurse=False)
    }
    if any(trains.values()) and not all(trains.values()):
        frozen = [name for name in trains if not trains[name]]
        raise ValueError(
            f"the module has frozen {frozen!a:.100}, but tinynet has no such flag: call "
            ".requires_grad_() on the module, and leave those out of tinynet's optimizer"
        )
