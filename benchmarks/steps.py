"""Time per training step through `fit`, from XOR size up."""

import numpy as np

import tinynet as tn
from benchmarks.peers import Job
from benchmarks.timing import agree, duration, markdown, speed_up

# name: (sizes, activation, rows, epochs, batch)
JOBS = {
    "2-1, 150 rows": ([2, 1], tn.Tanh, 150, 2000, None),
    "2-3-1, 4 rows": ([2, 3, 1], tn.Tanh, 4, 2000, None),
    "2-8-1, batch 32": ([2, 8, 1], tn.Tanh, 3200, 20, 32),
    "2-8-1, 4,096 rows": ([2, 8, 1], tn.Tanh, 4096, 600, None),
    "30-64-64-1, batch 64": ([30, 64, 64, 1], tn.ReLU, 6400, 10, 64),
    "784-30-10, batch 10": ([784, 30, 10], tn.Sigmoid, 5000, 2, 10),
    "784-256-128-10, batch 128": ([784, 256, 128, 10], tn.ReLU, 12800, 3, 128),
    "1024-1024-1024-10, batch 1,024": ([1024, 1024, 1024, 10], tn.ReLU, 4096, 2, 1024),
}


def run(bench):
    rows, checks = [], []
    for name, (sizes, activation, count, epochs, batch) in JOBS.items():
        count = bench.size(count, 2 * batch) if batch else count
        job, double = (
            Job.make(sizes, activation, count, bench.size(epochs), batch, dtype)
            for dtype in (np.float32, np.float64)
        )
        rivals = {"ours": job.in_tinynet, "double": double.in_tinynet, "inline": job.in_numpy}
        squashed = job.with_probabilities()
        rivals["squashed"] = squashed.in_tinynet
        if bench.has("torch"):
            rivals |= {"torch": job.in_torch, "torch squashed": squashed.in_torch}
        if bench.has("jax"):
            rivals |= job.in_jax()
        seconds, losses = bench.race(rivals)
        each = {rival: total / job.steps for rival, total in seconds.items()}
        ours = each["ours"]
        gaps = {r: agree(losses["ours"], losses[r], 1e-3, name) for r in losses}
        peers = [
            f"{duration(each[peer])}, {speed_up(each[peer], ours)}" if peer in each else ""
            for peer in ("inline", "torch", "jit", "scan")
        ]
        like_for_like = speed_up(each.get("torch squashed"), each["squashed"])
        with_last = ", ".join(filter(None, [duration(each["squashed"]), like_for_like]))
        own = [duration(ours), duration(each["double"])]
        rows.append([name, *own, *peers, with_last])
        if bench.has("torch"):
            bench.ratios[name] = each["torch"] / ours
            differences = [*job.differences_from_torch(), gaps["torch"]]
            agree(max(differences[:2]), 0.0, 1e-4, name)
            checks.append([name, f"{losses['ours']:.5f}", *(f"{d:.0e}" for d in differences)])
    header = ["Network", "tinynet", "in float64", "Inline NumPy", "torch", "JAX `jit`"]
    header += ["JAX `scan`", "On probabilities"]
    text = markdown(header, rows)
    if checks:
        header = ["Largest difference from torch", "Final loss", "Outputs", "Gradients", "Loss"]
        text += "\n\n" + markdown(header, checks)
    return text
