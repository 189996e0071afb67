"""Other things that people wait for: a hand-written loop, many models, one prediction, a check."""

import copy

import numpy as np

import tinynet as tn
from benchmarks.peers import Job, jax_step, torch_step
from benchmarks.timing import agree, duration, markdown, repeat, speed_up

X, Y = (a.astype(np.float32).reshape(4, -1) for a in tn.datasets.gate("xor"))


def run(bench):
    rows = []
    for task in (hand_loop, many_models, one_prediction, slopes, gradient_check):
        name, divisor, rivals = task(bench)
        rivals = {key: rival for key, rival in rivals.items() if bench.has(key.split()[0].lower())}
        if not rivals:
            continue
        seconds, results = bench.race(rivals, repeats=3 if task is gradient_check else 5)
        ours = seconds.pop("tinynet")
        for peer, theirs in seconds.items():
            gap = agree(results["tinynet"], results[peer], 1e-4, name)
            times = duration(ours / divisor), peer, duration(theirs / divisor)
            rows.append([name, *times, speed_up(theirs, ours), f"{gap:.0e}"])
            if peer.startswith("torch"):
                bench.ratios[name.replace("`", "").partition(" (")[0]] = theirs / ours
        if not seconds:
            rows.append([name, duration(ours / divisor), "", "", "", ""])
    return markdown(["Task", "tinynet", "Peer", "Its time", "Speed-up", "Results differ by"], rows)


def hand_loop(bench):
    steps = bench.size(2000)
    model = tn.mlp([2, 8, 1], rng=0, dtype=np.float32)
    job = Job(model, X, Y, tn.BCE(from_logits=True), steps, settings={"lr": 0.5})

    def ours():
        model, optimizer = job.fresh()

        def step():
            p, cache = model.forward(X)
            model.backward(job.loss.backward(p, Y), cache)
            optimizer.step()
            return p

        return lambda: job.loss(repeat(step, steps)()(), Y)

    def theirs():
        import torch

        arguments = *job.fresh_torch(), torch.from_numpy(X), torch.from_numpy(Y)
        return lambda: repeat(lambda: torch_step(*arguments), steps)()().item()

    return "Hand-written loop on XOR (per step)", steps, {"tinynet": ours, "torch": theirs}


def many_models(bench):
    steps, rng = bench.size(3000), np.random.default_rng(0)
    models = [tn.mlp([2, 2, 1], rng=rng, dtype=np.float32) for _ in range(bench.size(1000, 20))]
    stacked = [
        np.array([p.value for p in group]) for group in zip(*(m.parameters() for m in models))
    ]

    def ours():
        copies = copy.deepcopy(models)
        loss = tn.BCE(from_logits=True)
        options = {"loss": loss, "optimizer": lambda p: tn.SGD(p, 0.1), "epochs": steps}
        return lambda: float(np.mean([h.loss[-1] for h in tn.fit_many(copies, X, Y, **options)]))

    def in_torch():
        import torch

        weights = [
            torch.tensor(a if a.ndim == 3 else a[:, None], requires_grad=True) for a in stacked
        ]
        x, y = (torch.from_numpy(a).expand(len(models), -1, -1).contiguous() for a in (X, Y))
        optimizer = torch.optim.SGD(weights, 0.1 * len(models), fused=True)
        loss = torch.nn.functional.binary_cross_entropy_with_logits

        def logits(x):
            return weights[3].baddbmm(weights[1].baddbmm(x, weights[0]).tanh(), weights[2])

        return repeat(lambda: torch_step(logits, loss, optimizer, x, y).item(), steps)()

    rivals = {"tinynet": ours, "torch batched by hand": in_torch}
    if bench.has("jax"):
        import jax

        step = jax.vmap(jax_step(jax.numpy.tanh, 0.1), (0, None, None))
        train = jax.jit(lambda w: jax.lax.scan(lambda w, _: step(w, X, Y), w, None, steps)[1])
        rivals["JAX `vmap` + `scan`"] = lambda: lambda: float(np.asarray(train(stacked))[-1].mean())
    return "`fit_many`, 1,000 networks (2-2-1, per step)", steps, rivals


def one_prediction(bench):
    calls = bench.size(10_000)
    job = Job.make([20, 32, 1], tn.ReLU, 1, 1).with_probabilities()

    def theirs():
        import torch

        module, x = tn.interop.to_torch(job.model), torch.from_numpy(job.x)
        return torch.inference_mode()(lambda: repeat(lambda: module(x), calls)()().numpy())

    ours = repeat(lambda: job.model.predict(job.x), calls)
    return "`predict`, one row (20-32-1)", calls, {"tinynet": ours, "torch": theirs}


def slopes(bench):
    calls = bench.size(2000)
    model, x = tn.mlp([6, 16, 16, 3], rng=0), np.linspace(-1, 1, 6)[None]

    def theirs():
        import torch

        module, point = tn.interop.to_torch(model).requires_grad_(False), torch.from_numpy(x[0])
        return repeat(lambda: torch.autograd.functional.jacobian(module, point).numpy(), calls)()

    ours = repeat(lambda: tn.jacobian(model, x)[0], calls)
    return "`jacobian`, one point (6-16-16-3)", calls, {"tinynet": ours, "torch": theirs}


def gradient_check(bench):
    job = Job.make([bench.size(784, 8), 30, 10], tn.Sigmoid, 8, 1, dtype=np.float64)

    def theirs():
        import torch

        module, loss, _ = job.fresh_torch()
        y = torch.from_numpy(job.y)

        def function(x, w1, b1, w2, b2):
            linear = torch.nn.functional.linear
            return loss(linear(linear(x, w1, b1).sigmoid(), w2, b2), y)

        inputs = torch.tensor(job.x, requires_grad=True), *module.parameters()
        return lambda: float(torch.autograd.gradcheck(function, inputs))

    def ours():
        return lambda: float(tn.gradcheck(job.model, job.x, job.y, loss=job.loss).ok)

    return "`gradcheck` (784-30-10, 8 rows)", 1, {"tinynet": ours, "torch": theirs}
