"""What ten times the rows, width, depth or epochs costs, beside what the arithmetic calls for."""

import tracemalloc

import numpy as np

import tinynet as tn
from benchmarks.peers import Job
from benchmarks.timing import duration, markdown


def run(bench):
    unit = bench.size(4000, 200)

    def job(rows=unit, width=64, depth=2, epochs=2):
        return Job.make([32, *[width] * depth, 4], tn.ReLU, rows, epochs, batch=100)

    jobs = {
        "base": job(),
        "Rows": job(rows=10 * unit),
        "Width": job(width=640),
        "Depth": job(depth=20),
        "Epochs": job(epochs=20),
    }
    seconds, _ = bench.race({name: job.in_tinynet for name, job in jobs.items()})
    peaks = {name: peak_memory(job.in_tinynet()) for name, job in jobs.items()}
    work = {
        name: job.steps * sum(p.value.size for p in job.model.parameters())
        for name, job in jobs.items()
    }
    rows = [
        [name, *(f"{figure[name] / figure['base']:.1f}×" for figure in (work, seconds, peaks))]
        for name in list(jobs)[1:]
    ]
    table = markdown(["Ten times the", "Arithmetic", "Time", "Memory that `fit` allocates"], rows)
    return f"{table}\n\n{marquardt_by_outputs(bench)}"


def marquardt_by_outputs(bench):
    rng = np.random.default_rng(0)
    x, iterations = rng.uniform(-1, 1, (bench.size(1000, 30), 6)), bench.size(3, 1)

    def rival(outputs):
        y = np.sin(x @ rng.standard_normal((6, outputs)))

        def prepare():
            model = tn.mlp([6, 16, 16, outputs], rng=0)
            options = {"optimizer": tn.LevenbergMarquardt(model.parameters()), "progress": False}
            return lambda: tn.fit(model, x, y, loss=tn.MSE(), epochs=iterations, **options)

        return prepare

    seconds, _ = bench.race({n: rival(n) for n in (1, 10, bench.size(100, 20))}, repeats=3)
    row = [
        "A `LevenbergMarquardt` iteration",
        *(duration(s / iterations) for s in seconds.values()),
    ]
    return markdown(["Outputs of 6-16-16, on 1,000 rows", *map(str, seconds)], [row])


def peak_memory(run):
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
