"""Record torch's numbers in tests/data/torch.npz, so that the tests can check them without torch.

Run it as `python -m benchmarks.record_torch`.
"""

from pathlib import Path

import numpy as np

RECORD = Path(__file__).parent.parent / "tests" / "data" / "torch.npz"
STEPS = 1000

# name: (layers, loss, optimizer, its settings). A pair of widths is a Dense layer.
CASES = {
    "sgd": ([(3, 5), "Tanh", (5, 1), "Sigmoid"], "BCE", "SGD", {"lr": 0.3}),
    "momentum": ([(3, 4), "Sigmoid", (4, 2)], "MSE", "SGD", {"lr": 0.05, "momentum": 0.9}),
    "nesterov": (
        [(3, 4), "LeakyReLU", (4, 2)],
        "BCE logits",
        "SGD",
        {"lr": 0.02, "momentum": 0.8, "nesterov": True, "weight_decay": 0.01},
    ),
    "adam": ([(3, 6), "ReLU", (6, 3), "Softmax"], "CrossEntropy", "Adam", {}),
    "batch norm": (
        [(3, 4), "Tanh", "BatchNorm", (4, 3)],
        "CrossEntropy logits",
        "Adam",
        {"lr": 0.002, "betas": (0.8, 0.99), "eps": 1e-4, "weight_decay": 0.01},
    ),
}


def in_torch(name):
    """The data and starting weights of a case, and what torch makes of them."""
    import torch
    from torch import nn

    layers, loss_name, optimizer_name, settings = CASES[name]
    torch.manual_seed(0)
    special = {"Softmax": lambda: nn.Softmax(dim=1), "BatchNorm": lambda: nn.BatchNorm1d(4)}
    model = nn.Sequential(
        *(
            nn.Linear(*layer)
            if isinstance(layer, tuple)
            else special.get(layer, getattr(nn, layer, None))()
            for layer in layers
        )
    ).double()
    x = torch.randn(16, 3, dtype=torch.float64, requires_grad=True)
    output = model(x)
    y = torch.randint(3, (16,)) if "Cross" in loss_name else torch.randint(2, output.shape).double()
    loss = {
        "BCE": nn.BCELoss(),
        "BCE logits": nn.BCEWithLogitsLoss(),
        "MSE": nn.MSELoss(),
        "CrossEntropy": lambda p, y: nn.functional.nll_loss(p.log(), y),
        "CrossEntropy logits": nn.CrossEntropyLoss(),
    }[loss_name]

    def flat(tensors):
        return torch.cat([(t.T if t.ndim == 2 else t).flatten() for t in tensors])

    loss(output, y).backward()
    found = {"x": x, "y": y, "start": flat(model.parameters()), "output": output}
    found |= {"dx": x.grad.clone(), "grads": flat(p.grad for p in model.parameters())}
    optimizer = getattr(torch.optim, optimizer_name)(model.parameters(), **settings)
    curve = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        curve.append(loss(model(x), y))
        curve[-1].backward()
        optimizer.step()
    found |= {"curve": torch.stack(curve), "prediction": model.eval()(x)}
    return {key: tensor.detach().numpy() for key, tensor in found.items()}


if __name__ == "__main__":
    arrays = {f"{name}/{key}": a for name in CASES for key, a in in_torch(name).items()}
    np.savez_compressed(RECORD, **arrays)
    print(f"Wrote {RECORD}")
