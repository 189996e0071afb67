"""Whole programs, from start to exit: their time and their peak memory."""

import compileall
import subprocess
import sys

import tinynet
from benchmarks.timing import agree, duration, markdown, speed_up

DATA = """
import numpy as np
x = np.random.default_rng(0).random((150, 2), np.float32)
y = (x.sum(axis=1, keepdims=True) > 1).astype(np.float32)
"""
TRAINING = {
    "tinynet": """
import tinynet as tn
model = tn.mlp([2, 1], init="zeros", dtype=np.float32)
optimizer = tn.SGD(model.parameters(), 0.01)
loss = tn.BCE(from_logits=True)
result = tn.fit(model, x, y, loss=loss, optimizer=optimizer, epochs=STEPS).loss[-1]
""",
    "torch": """
import torch
x, y, model = torch.from_numpy(x), torch.from_numpy(y), torch.nn.Linear(2, 1)
for parameter in model.parameters():
    torch.nn.init.zeros_(parameter)
optimizer = torch.optim.SGD(model.parameters(), 0.01, fused=True)
for _ in range(STEPS):
    optimizer.zero_grad()
    loss = torch.nn.functional.binary_cross_entropy_with_logits(model(x), y)
    loss.backward()
    optimizer.step()
result = loss.item()
""",
    "jax": """
import jax
def loss(weights):
    z = x @ weights[0] + weights[1]
    return (jax.nn.softplus(z) - y * z).mean()
def step(weights, _):
    value, grads = jax.value_and_grad(loss)(weights)
    return [w - 0.01 * g for w, g in zip(weights, grads)], value
start = [np.zeros((2, 1), np.float32), np.zeros(1, np.float32)]
result = np.asarray(jax.lax.scan(step, start, None, STEPS)[1])[-1]
""",
}
# VmHWM, unlike getrusage, does not count the memory of the process that started this one.
REPORT = """
import pathlib, re
status = pathlib.Path("/proc/self/status")
print(result, re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else "nan")
"""


def python(*arguments):
    def run():
        command = [sys.executable, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    return lambda: run


def run(bench):
    compileall.compile_dir(tinynet.__path__[0], quiet=1)  # as pip did for the peers
    steps = str(bench.size(50_000))
    programs = {
        "Start, import, 50,000 steps of 2-1": {
            name: DATA + code.replace("STEPS", steps) for name, code in TRAINING.items()
        },
        "Start and import": {
            name: f"import {name}; result = 0" for name in ("tinynet", "numpy", "torch", "jax")
        },
    }
    rows = []
    for title, codes in programs.items():
        rivals = {
            name: python("-c", code + REPORT) for name, code in codes.items() if bench.has(name)
        }
        seconds, outputs = bench.race(rivals, repeats=3)
        figures = {name: list(map(float, output.split())) for name, output in outputs.items()}
        for name, (result, kibibytes) in figures.items():
            agree(figures["tinynet"][0], result, 1e-4, title)
            ratio = speed_up(seconds[name], seconds["tinynet"]) if name != "tinynet" else ""
            rows.append(
                [title, name, duration(seconds[name]), ratio, f"{kibibytes / 1024:.0f} MiB"]
            )
    commands = {text: python("-m", "tinynet", text) for text in ("--version", "gradcheck")}
    for text, seconds in bench.race(commands, repeats=3)[0].items():
        rows.append([f"`tinynet {text}`", "tinynet", duration(seconds), "", ""])
    return markdown(["Program", "Library", "Time", "Speed-up", "Peak memory"], rows)
