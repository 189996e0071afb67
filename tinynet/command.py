"""The `tinynet` command."""

import argparse
import importlib
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import tinynet as tn
from tinynet.course.demos import DEMOS
from tinynet.course.exercises.commands import add_commands
from tinynet.text import escaped, table


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="tinynet", description="Small neural networks in NumPy.")
    parser.add_argument("--version", action="version", version=f"tinynet {tn.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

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
        help="a layer, model or loss, or what makes one; or FILE.py:FORWARD,BACKWARD for two "
        "functions; default: every built-in",
    )
    check.add_argument(
        "shapes", nargs="*", metavar="NAME=SHAPE", help="the functions' arrays, as in x=5,4 b=3"
    )
    check.add_argument(
        "--inputs", type=int, metavar="N", help="input width; default: 4, or the model's"
    )

    add_commands(commands)

    options = parser.parse_args(argv)
    try:
        if "run" in options:
            return int(options.run(options))
        if options.command == "demo":
            return run_demo(options.name, options.out)
        from tinynet.gradients.command import run  # only now, so that --help is quick

        return run(options)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        return 130


def run_demo(name: str, folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    picture = folder / f"{name}.png"
    try:
        demo = importlib.import_module(f"tinynet.course.demos.{name}")
        failures = demo.run(picture).get("failures")
        print("\nSaved", escaped(str(picture.resolve())))
    except OSError:
        raise  # about the folder, not the network
    except Exception as error:  # most likely from a formula that the reader has edited
        traceback.print_exc()
        failures = [f"it stopped with the {type(error).__name__} above"]
    if failures:
        sys.stdout.flush()  # so that the verdict comes last in a log too
        print(f"\nThe demo FAILED: {', and '.join(failures)}.", file=sys.stderr)
    return 1 if failures else 0
