"""The `tinynet` command."""

import argparse
import importlib
import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

import tinynet as tn
from tinynet.checking.factories import arguments, build, input_width
from tinynet.checking.reports import Report
from tinynet.data import count
from tinynet.demos import DEMOS
from tinynet.structure.text import table

BUILT_INS: list[Any] = [
    *(tn.Dense, tn.Sigmoid, tn.Tanh, tn.ReLU, tn.LeakyReLU, tn.Softmax, tn.Dropout, tn.BatchNorm),
    lambda inputs, rng: tn.Standardize.from_data(rng.normal(size=(9, inputs))),
    lambda inputs, rng: tn.mlp([inputs, 3, 2], rng=rng),
    lambda inputs, rng: tn.Concat(tn.Dense(inputs, 2, rng=rng), tn.Tanh()),
    *(tn.MSE, tn.BCE, tn.CrossEntropy),
    lambda: tn.BCE(from_logits=True),
    lambda: tn.CrossEntropy(from_logits=True),
]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="tinynet", description="Small neural networks in NumPy.")
    parser.add_argument("--version", action="version", version=f"tinynet {tn.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="{demo,gradcheck}")

    demo = commands.add_parser(
        "demo",
        help="run an experiment and save its picture; exit 1 if it fails",
        epilog="demos:\n" + table([("", *row) for row in DEMOS.items()]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    demo.add_argument(
        "name", nargs="?", default="xor", choices=DEMOS, metavar="NAME", help="default: xor"
    )
    demo.add_argument(
        "--out", type=Path, default=".", metavar="DIR", help="where to save; default: here"
    )

    check = commands.add_parser("gradcheck", help="check gradients; exit 1 unless they pass")
    check.add_argument(
        "target",
        nargs="?",
        metavar="FILE.py:NAME",
        help="a layer, model or loss, or what makes one; default: every built-in",
    )
    check.add_argument(
        "--inputs", type=int, metavar="N", help="input width; default: 4, or the model's"
    )

    options = parser.parse_args(argv)
    try:
        if options.command == "demo":
            return run_demo(options.name, options.out)
        return run_gradcheck(options.target, options.inputs)
    except (OSError, ValueError) as error:
        parser.error(str(error))


def run_demo(name: str, folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    picture = folder / f"{name}.png"
    try:
        failures = importlib.import_module(f"tinynet.demos.{name}").run(picture).get("failures")
        print("\nSaved", str(picture.resolve()).encode("ascii", "backslashreplace").decode())
    except OSError:
        raise  # about the folder, not the network
    except Exception as error:  # most likely from a formula that the reader has edited
        traceback.print_exc()
        failures = [f"it stopped with the {type(error).__name__} above"]
    if failures:
        sys.stdout.flush()  # so that the verdict comes last in a log too
        print(f"\nThe demo FAILED: {', and '.join(failures)}.", file=sys.stderr)
    return 1 if failures else 0


def run_gradcheck(target: str | None, inputs: int | None) -> int:
    if inputs is not None:
        count(inputs, "--inputs")
    if target is None:  # the last finding of each is about the whole
        reports = [_check(factory, inputs) for factory in BUILT_INS]
        report = Report([f for r in reports for f in (r.findings[-1:] if r else r.findings)])
    else:
        factory = _find(target)
        try:
            report = _check(factory, inputs)
        except Exception as error:
            hint = "if it needs another input width, give --inputs" * isinstance(error, ValueError)
            raise ValueError(f"{target} raised {error!r}{hint and '; '}{hint}") from error
    print(report)
    return 0 if report else 1


def _check(factory: Any, inputs: int | None) -> Report:
    rng = np.random.default_rng(0)
    subject = build(factory, inputs or 4, 3, rng)
    x = rng.standard_normal((5, inputs or input_width(subject, 4)))
    report = tn.gradcheck(subject, *arguments(subject, x, rng))
    if not report and not report.failures:  # perhaps it takes positive input alone, like a log
        return tn.gradcheck(subject, *arguments(subject, rng.uniform(0.1, 0.9, x.shape), rng))
    return report


def _find(target: str) -> Any:
    file, _, name = target.rpartition(":")
    if not file or not name.isidentifier():
        raise ValueError(f"expected FILE.py:NAME, such as my_layers.py:Swish, not {target}")
    if not Path(file).is_file():
        raise ValueError(f"there is no file {file}")
    sys.path.insert(0, str(Path(file).resolve().parent))  # as `python FILE.py` would
    try:
        names = runpy.run_path(file)
    except (Exception, SystemExit) as error:  # an exit with status 0 must not pass as a grade
        raise ValueError(f"running {file} raised {type(error).__name__}: {error}") from error
    if name not in names:
        raise ValueError(f"{file} does not define {name}")
    return names[name]
