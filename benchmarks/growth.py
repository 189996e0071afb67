"""What ten times the rows, width, depth or epochs costs, beside what the arithmetic calls for."""

import tracemalloc

import tinynet as tn
from benchmarks.peers import Job
from benchmarks.timing import markdown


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
    return markdown(["Ten times the", "Arithmetic", "Time", "Memory that `fit` allocates"], rows)


def peak_memory(run):
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
