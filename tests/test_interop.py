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
    ],
)
def test_unsupported_modules_are_refused_by_name(modules, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tn.interop.from_torch(nn.Sequential(*modules))


def test_unsupported_layers_are_refused_by_name():
    with pytest.raises(TypeError, match="Gain at position 1"):
        tn.interop.to_torch(tn.Sequential(tn.Tanh(), Gain()))
