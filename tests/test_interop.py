import numpy as np
import pytest

import tinynet as tn
from tests.specimens import Gain, normal

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_round_trip_keeps_predictions_dtype_and_settings(dtype):
    x = normal(9, 3)
    model = tn.Sequential(
        tn.Standardize.from_data(x),
        tn.Dense(3, 3, bias=False),
        tn.Sequential(tn.BatchNorm(3, momentum=0.3, eps=0.01), tn.LeakyReLU(0.2), tn.Dropout(0.4)),
        *(tn.Dense(3, 2), tn.Tanh(), tn.ReLU(), tn.Sigmoid(), tn.Softmax()),
    ).astype(dtype)
    model.forward(x)
    module = tn.interop.to_torch(model)
    np.testing.assert_allclose(
        module(torch.tensor(x)).detach().numpy(), model(x), atol=1e-6, strict=True
    )
    back = tn.interop.from_torch(module)
    np.testing.assert_array_equal(back(x), model(x), strict=True)
    assert repr(back) == repr(model) and back[2][0].momentum == 0.3
    back[1].weight.value *= 0
    assert module[1].weight.any()


def test_a_torch_model_comes_across():
    module = nn.Sequential(nn.Flatten(), nn.Linear(4, 4), nn.ReLU(inplace=True), nn.Linear(4, 2))
    x = torch.randn(5, 4)
    np.testing.assert_allclose(
        tn.interop.from_torch(module)(x), module(x).detach().numpy(), atol=1e-6
    )


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ([nn.Tanh(), nn.GELU()], "GELU at position 1"),
        ([type("Mine", (nn.Linear,), {})(2, 2)], "Mine at position 0"),
        ([nn.Softmax(dim=0)], "dim=0"),
        ([nn.BatchNorm1d(2, affine=False)], "BatchNorm1d at position 0 needs affine"),
        ([nn.Linear(2, 2).half()], "float16"),
        ([nn.Linear(2, 2)] * 2, "ties weights"),
        ([nn.BatchNorm1d(2, momentum=None)], "BatchNorm1d at position 0.*momentum"),
        ([nn.BatchNorm1d(2, track_running_stats=False)], "needs track_running_stats"),
        ([nn.Linear(2, 2, device="meta")], "Linear at position 0 has a weight"),
        ([nn.LazyLinear(2)], "LazyLinear at position 0"),
        ([nn.Linear(2, 2), nn.Linear(2, 2).double()], "position 1 is float64"),
        ([nn.Tanh(), nn.BatchNorm1d(2).eval()], "position 1 is not in the same mode"),
        ([nn.Linear(2, 2).requires_grad_(False), nn.Linear(2, 2)], "frozen.*0.weight"),
        ([nn.Identity()], "does nothing"),
    ],
)
def test_unsupported_modules_are_refused_by_name(modules, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tn.interop.from_torch(nn.Sequential(*modules))


def test_unsupported_layers_are_refused_by_name():
    with pytest.raises(TypeError, match="Gain at position 1"):
        tn.interop.to_torch(tn.Sequential(tn.Tanh(), Gain()))


def nothing(*_):
    return None


def prune(linear):
    pytest.importorskip("torch.nn.utils.prune").l1_unstructured(linear, "weight", 0.5)


def as_plain_tensor(linear, weight):
    del linear.weight
    linear.weight = weight


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.register_forward_pre_hook(nothing), "Sequential has hooks"),
        (lambda m: m[1].register_forward_hook(nothing), "Identity at position 1 has hooks"),
        (lambda m: m[0].register_full_backward_hook(nothing), "position 0 has hooks"),
        (lambda m: m[0].register_full_backward_pre_hook(nothing), "position 0 has hooks"),
        (lambda m: m[2].bias.register_hook(nothing), "position 2 has hooks"),
        (lambda m: m[2].bias.register_post_accumulate_grad_hook(nothing), "position 2 has hooks"),
        (lambda m: setattr(m[1], "forward", abs), "position 1 has its own forward"),
        (lambda m: prune(m[0]), "position 0 has hooks.*pruning"),
        (lambda m: nn.utils.parametrizations.weight_norm(m[0]), "position 0 is parametrized"),
        (lambda m: setattr(m[2], "weight", nn.Parameter(m[0].weight.T)), "0.weight and 2.weight"),
        (lambda m: as_plain_tensor(m[2], m[0].weight.T), "position 2.*computed from other"),
        (lambda m: setattr(m, "gain", nn.Parameter(torch.ones(1))), "Sequential.*gain"),
        (lambda m: setattr(m[0], "adapter", nn.Linear(2, 2)), "position 0.*adapter"),
        (lambda m: setattr(m[0], "bias", nn.Parameter(torch.ones(1))), "position 0 has a bias"),
    ],
)
def test_whatever_would_be_lost_is_refused_by_name(change, message):
    module = nn.Sequential(nn.Linear(2, 2), nn.Identity(), nn.Linear(2, 2))
    change(module)
    with pytest.raises(ValueError, match=message):
        tn.interop.from_torch(module)


@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward", "full_backward_pre"])
def test_global_hooks_are_refused(kind):
    register = getattr(nn.modules.module, f"register_module_{kind}_hook")
    with register(nothing), pytest.raises(ValueError, match="global module hooks"):
        tn.interop.from_torch(nn.Tanh())


def test_odd_but_plain_modules_come_across_exactly():
    tanh = nn.Tanh()
    module = nn.Sequential(nn.Linear(9, 3), tanh, nn.Sequential(), nn.Linear(3, 2), tanh).double()
    as_plain_tensor(module[0], torch.tensor(normal(3, 4)))  # which in_features no longer describes
    flat = nn.utils.parameters_to_vector(module.parameters())
    nn.utils.vector_to_parameters(flat, module.parameters())  # side by side in one storage
    x = normal(5, 4)
    expected = module.requires_grad_(False)(torch.tensor(x))
    np.testing.assert_allclose(tn.interop.from_torch(module)(x), expected, atol=1e-15)


def test_to_torch_takes_one_flat_example_and_leaves_torchs_generator():
    model = tn.Sequential(tn.Standardize([1, 2], [3, 4]), tn.Dense(2, 3), tn.Softmax())
    before, module = torch.get_rng_state(), tn.interop.to_torch(model)
    assert torch.equal(torch.get_rng_state(), before)
    np.testing.assert_allclose(module(torch.ones(2)).detach(), model([1, 1])[0])
    with pytest.raises(RuntimeError, match="size"):
        module(torch.ones(5, 1))


def test_a_model_without_parameters_keeps_its_dtype():
    layer = tn.Standardize([1], [3]).astype(np.float32)
    back = tn.interop.from_torch(tn.interop.to_torch(layer))
    np.testing.assert_array_equal(back([2.0]), layer([2.0]), strict=True)
