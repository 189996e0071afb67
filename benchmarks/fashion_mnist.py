"""Train 784-256-128-100-10 on Fashion-MNIST in tinynet and in torch, from the same weights.

Run it as `python -m benchmarks.fashion_mnist FOLDER`, where the folder holds the four .gz files.
"""

import argparse
import gzip
import time
from functools import partial
from pathlib import Path

import numpy as np

import tinynet as tn
from benchmarks.peers import Job, torch_step
from benchmarks.timing import Bench, markdown

SCHEDULE = {1e-3: 10, 1e-4: 5}  # learning rate: epochs
BATCH = 128


def read(folder, part):
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8)[
            skip:
        ]
        for name, skip in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return images.reshape(-1, 784) / np.float32(255), labels.astype(np.int64)


def in_tinynet(job, rng):
    model, optimizer = job.fresh()
    for optimizer.lr, epochs in SCHEDULE.items():
        options = {"loss": job.loss, "epochs": epochs, "batch_size": BATCH, "rng": rng}
        tn.fit(model, job.x, job.y, optimizer=optimizer, **options)
    return model


def in_torch(job, rng, fused=True):
    import torch

    module, loss, optimizer = job.fresh_torch(fused)
    x, y = torch.from_numpy(job.x), torch.from_numpy(job.y)
    for optimizer.param_groups[0]["lr"], epochs in SCHEDULE.items():
        for _ in range(epochs):
            for rows in torch.from_numpy(rng.permutation(len(x))).split(BATCH):
                torch_step(module, loss, optimizer, x[rows], y[rows])
    return tn.interop.from_torch(module)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    (x, y), (x_test, y_test) = read(options.folder, "train"), read(options.folder, "t10k")
    trainers = {"tinynet": in_tinynet}
    if Bench(quick=False).has("torch"):
        trainers |= {"torch": partial(in_torch, fused=False), "torch, fused Adam": in_torch}
    else:
        print("Skipping torch: it is not installed.")
    rows = []
    for seed in range(options.seeds):
        sizes = [784, 256, 128, 100, 10]
        model = tn.mlp(sizes, activation=tn.ReLU, rng=seed, dtype=np.float32)
        job = Job(model, x, y, tn.CrossEntropy(from_logits=True), 0, optimizer="Adam", settings={})
        rows.append([seed])
        for name, train in trainers.items():
            if name == "torch":
                job.fresh_torch()  # so that importing it is not timed
            start = time.perf_counter()
            trained = train(job, np.random.default_rng(seed))
            seconds = time.perf_counter() - start
            accuracy = np.mean(trained.predict(x_test).argmax(axis=1) == y_test)
            rows[-1].append(f"{accuracy:.2%} in {seconds:.1f} s")
    print(markdown(["Seed", *trainers], rows))


if __name__ == "__main__":
    main()
