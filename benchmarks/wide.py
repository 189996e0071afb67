"""Every layer, loss, optimizer and way in, small and large, in both dtypes, beside torch."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import tinynet as tn
from benchmarks.peers import Job
from benchmarks.timing import agree, duration, markdown, repeat, speed_up

# (sizes, rows, batch, epochs)
SCALES = {"small": ([7, 13, 3], 460, 23, 10), "large": ([190, 410, 17], 6000, 600, 2)}


def run(bench):
    cells = {}
    with tempfile.TemporaryDirectory() as folder:
        for scale, dtype in itertools.product(SCALES.values(), (np.float32, np.float64)):
            sizes, rows, batch, epochs = scale
            job = Job.make(
                sizes, tn.ReLU, bench.size(rows, batch), bench.size(epochs, 1), batch, dtype
            )
            for name, divisor, ours, theirs, comparable in cases(job, Path(folder)):
                rivals = {"ours": ours} | ({"torch": theirs} if bench.has("torch") else {})
                seconds, results = bench.race(rivals, repeats=3)
                if comparable and "torch" in results:
                    agree(results["ours"], results["torch"], 2e-3, name)
                parts = (
                    duration(seconds["ours"] / divisor),
                    speed_up(seconds.get("torch"), seconds["ours"]),
                )
                cells.setdefault(name, []).append(", ".join(filter(None, parts)))
    header = ["", *(f"{s} {d}" for s in SCALES for d in ("float32", "float64"))]
    return markdown(header, [[name, *row] for name, row in cells.items()])


def cases(job, folder):
    """(name, how many calls or steps, our rival, torch's, whether the results must agree)"""
    (inputs, hidden), (_, outputs) = (job.model[i].weight.value.shape for i in (0, 2))
    dtype, steps = job.x.dtype, job.steps

    def training(name, variant, comparable=True):
        return name, steps, variant.in_tinynet, variant.in_torch, comparable

    def around(*middle):
        return replace(job, model=tn.Sequential(job.model[0], *middle, *job.model[2:]))

    for layer in (tn.Sigmoid(), tn.Tanh(), tn.ReLU(), tn.LeakyReLU(), tn.Softmax()):
        yield training(f"`{type(layer).__name__}`", around(layer))
    yield training("`Dropout`", around(tn.ReLU(), tn.Dropout(0.2, rng=0)), comparable=False)
    yield training("`BatchNorm`", around(tn.BatchNorm(hidden, dtype=dtype), tn.ReLU()))
    scaled = tn.Sequential(tn.Standardize.from_data(job.x), *job.model)
    yield training("`Standardize`", replace(job, model=scaled))
    yield concat(job, inputs, hidden)

    one_hot = np.eye(outputs, dtype=dtype)[job.y]
    yield training("`BCE`", replace(job, y=one_hot, loss=tn.BCE(from_logits=True)))
    yield training("`MSE`", replace(job, y=one_hot, loss=tn.MSE()))
    settings = {"lr": 0.01, "momentum": 0.9, "nesterov": True, "weight_decay": 1e-4}
    yield training("`SGD`, every option", replace(job, settings=settings))
    yield training("`Adam`", replace(job, optimizer="Adam", settings={"lr": 1e-3}))

    def fit_with(name, validate=False, **options):
        return name, steps, lambda: job.in_tinynet(**options), lambda: job.in_torch(validate), True

    yield fit_with("`fit`, validation and patience", True, validation=(job.x, job.y), patience=99)
    yield fit_with("`fit`, weights", sample_weight=np.ones(len(job.x)))
    yield fit_with("`fit`, named columns", x={f"c{i}": c.copy() for i, c in enumerate(job.x.T)})
    picks = [rows for order in job.orders() for rows in order.reshape(-1, job.batch)]
    batches = [(job.x[rows], job.y[rows]) for rows in picks]

    def stream():
        model, optimizer = job.fresh()
        options = {"epochs": job.epochs, "steps_per_epoch": steps // job.epochs}
        return lambda: tn.fit_stream(
            model, batches, loss=job.loss, optimizer=optimizer, **options
        ).loss[-1]

    def by_hand():
        model, optimizer = job.fresh()

        def run():
            for x, y in batches:
                p, cache = model.forward(x)
                model.backward(job.loss.backward(p, y), cache)
                optimizer.step()

        return run

    yield "`fit_stream`", steps, stream, job.in_torch, True
    yield "Hand-written loop", steps, by_hand, job.in_torch, False
    alone = replace(job, x=batches[0][0], y=batches[0][1], batch=None, epochs=steps)

    def many():
        models = [job.fresh()[0] for _ in range(6)]
        options = {"loss": job.loss, "optimizer": lambda p: tn.SGD(p, 0.01), "epochs": steps}
        return lambda: tn.fit_many(models, alone.x, alone.y, **options)[-1].loss[-1]

    def one_by_one():
        runs = [alone.in_torch() for _ in range(6)]
        return lambda: [run() for run in runs][-1]

    yield "`fit_many`, 6 models", steps, many, one_by_one, True
    yield from using(job, folder)


def concat(job, inputs, hidden):
    halves = [
        tn.Dense(inputs, hidden // 2 + extra, rng=extra, dtype=job.x.dtype) for extra in (0, 1)
    ]
    rest = tn.Sequential(
        tn.Dense(hidden // 2 * 2 + 1, hidden, rng=2, dtype=job.x.dtype), *job.model[1:]
    )
    ours = replace(job, model=tn.Sequential(tn.Concat(*halves), *rest))

    class Theirs(Job):
        def fresh_torch(self):
            import torch

            tail, loss, _ = super().fresh_torch()
            branches = torch.nn.ModuleList(map(tn.interop.to_torch, halves))
            optimizer = torch.optim.SGD(
                [*branches.parameters(), *tail.parameters()], 0.01, fused=True
            )
            return lambda x: tail(torch.cat([b(x) for b in branches], 1)), loss, optimizer

    theirs = Theirs(**{**vars(job), "model": rest})
    return "`Concat`", job.steps, ours.in_tinynet, theirs.in_torch, True


def using(job, folder):
    calls = job.steps // job.epochs

    def in_torch(action):
        def prepare():
            import torch

            module, x = tn.interop.to_torch(job.model), torch.from_numpy(job.x)
            return torch.inference_mode()(repeat(lambda: action(torch, module, x), calls)())

        return prepare

    def round_trip():
        tn.save(job.model, folder / "model.npz")
        return tn.load(folder / "model.npz")

    def torch_round_trip(torch, module, _):
        torch.save(module.state_dict(), folder / "model.pt")
        return module.load_state_dict(torch.load(folder / "model.pt"))

    predict = repeat(lambda: job.model.predict(job.x), calls)
    yield "`predict`, every row", calls, predict, in_torch(lambda _, m, x: m(x).numpy()), True
    yield "`save` and `load`", calls, repeat(round_trip, calls), in_torch(torch_round_trip), False
