"""Run the benchmarks, and write their tables and chart into the docs."""

import argparse
import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

from matplotlib import pyplot as plt

from benchmarks import (
    checker,
    defaults,
    estimators,
    growth,
    processes,
    steps,
    surrogates,
    tasks,
    wide,
)
from benchmarks.timing import Bench
from tinynet.plot import COLOURS

DOCS = Path(__file__).parent.parent / "docs"
MODULES = steps, tasks, processes, wide, growth, checker, estimators, defaults, surrogates
SUITES = {module.__name__.partition(".")[2]: module for module in MODULES}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="check results only; write nothing")
    parser.add_argument("--only", choices=SUITES, help="print one suite; write nothing")
    options = parser.parse_args()
    bench = Bench(options.quick)
    for peer in bench.skipped:
        print(f"Skipping {peer}: it is not installed.")
    tables = {"machine": machine(bench)}
    for name in [options.only] if options.only else SUITES:
        tables[name] = SUITES[name].run(bench)
        print(f"{name}: results agree" if options.quick else f"\n{tables[name]}", flush=True)
    if options.quick or options.only:
        return
    for page in (DOCS / f"{name}.md" for name in ("benchmarks", "gradcheck", "estimators")):
        text = page.read_text(encoding="utf-8")
        for name, table in tables.items():
            block = f"<!-- {name} -->\n{table}\n<!-- end -->"
            text = re.sub(f"<!-- {name} -->.*?<!-- end -->", block, text, flags=re.DOTALL)
        page.write_text(text, encoding="utf-8")
    if bench.ratios:
        chart(bench.ratios, DOCS / "pictures" / "speed.png")


def machine(bench):
    wanted = ("numpy", "torch", "jax", "scikit-learn")
    versions = sorted(f"{d.name} {d.version}" for d in distributions() if d.name in wanted)
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    skipped = f" Not installed, so skipped: {', '.join(bench.skipped)}." if bench.skipped else ""
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{platform.system()}; Python {platform.python_version()}, {', '.join(versions)}.{skipped}"
    )


def chart(ratios, path):
    figure, ax = plt.subplots(figsize=(8, 4.6), layout="constrained")
    bars = ax.barh(list(ratios), ratios.values(), color=COLOURS[0])
    ax.bar_label(bars, fmt="%.1f×", padding=3)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xscale="log", xlabel="times as fast as torch eager (log scale; the line is a tie)")
    ax.set_xlim(0.5, 1.5 * max(ratios.values()))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


main()
