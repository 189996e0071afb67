"""The rivals in `benchmarks.accuracy`.

Each starts from the weights of `model`, and trains until `clock.is_up(predict)` or it converges.
It returns its `predict`.
"""

import math
import warnings
from functools import partial

import torch
import torch_levenberg_marquardt as tlm
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

import tinynet as tn

ENDLESS = 10**9


def full_batch(make, model, x, y, clock):
    options = {"epochs": ENDLESS, "on_epoch": lambda _: clock.is_up(model), "progress": False}
    tn.fit(model, x, y, loss=tn.MSE(), optimizer=make(model.parameters()), **options)
    return model


def adam(model, x, y, clock):
    optimizer = tn.Adam(model.parameters(), lr=0.01)

    def anneal(_):
        optimizer.lr = 0.01 * (1 + math.cos(math.pi * clock.seconds() / clock.limit)) / 2
        return clock.is_up(model)

    options = {"epochs": ENDLESS, "batch_size": 64, "rng": 0, "progress": False}
    tn.fit(model, x, y, loss=tn.MSE(), optimizer=optimizer, on_epoch=anneal, **options)
    return model


def in_torch(model, x, y):
    net = tn.interop.to_torch(model)
    return net, torch.tensor(x), torch.tensor(y), lambda x: net(torch.tensor(x)).detach().numpy()


def torch_lbfgs(model, x, y, clock):
    net, x, y, predict = in_torch(model, x, y)
    tolerances = {"tolerance_grad": 0, "tolerance_change": 0, "max_eval": 200}
    optimizer = torch.optim.LBFGS(net.parameters(), line_search_fn="strong_wolfe", **tolerances)

    def closure():
        optimizer.zero_grad()
        loss = 1e4 * torch.nn.functional.mse_loss(net(x), y)  # it stops learning from small losses
        loss.backward()
        return loss

    while not clock.is_up(predict):
        optimizer.step(closure)
    return predict


def torch_marquardt(model, x, y, clock):
    net, x, y, predict = in_torch(model, x, y)
    # Its default damping has a floor that stops it early on clean data.
    damping = tlm.damping.StandardDampingStrategy(min_value=1e-16, dec_factor=1 / 3, inc_factor=2)
    module = tlm.training.LevenbergMarquardtModule(
        net, damping_strategy=damping, solve_method="cholesky"
    )
    while not clock.is_up(predict):
        module.training_step(x, y)
    return predict


def sklearn_lbfgs(model, x, y, clock):
    """It has no callback, so it runs until it stops itself, or has had a fair count of passes."""
    dense = [layer for layer in model if isinstance(layer, tn.Dense)]
    widths = [layer.bias.value.size for layer in dense[:-1]]
    net = MLPRegressor(hidden_layer_sizes=widths, activation="tanh", solver="lbfgs", alpha=0, tol=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        net.set_params(max_iter=1, warm_start=True).fit(x, y[:, 0])  # makes weights to replace
        net.coefs_ = [layer.weight.value for layer in dense]
        net.intercepts_ = [layer.bias.value for layer in dense]
        net.set_params(max_iter=ENDLESS, max_fun=int(3000 * clock.limit)).fit(x, y[:, 0])
    return lambda x: net.predict(x)[:, None]


TRAINERS = {
    "LevenbergMarquardt": partial(full_batch, tn.LevenbergMarquardt),
    "LBFGS": partial(full_batch, tn.LBFGS),
    "Adam": adam,
    "torch LBFGS": torch_lbfgs,
    "torch-levenberg-marquardt": torch_marquardt,
    "scikit-learn lbfgs": sklearn_lbfgs,
}
