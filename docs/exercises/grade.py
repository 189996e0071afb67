"""Grade a copy of starter.py: layers and losses by gradcheck, optimizers by recorded values."""

import argparse
import inspect
import runpy
import sys
import traceback

import numpy as np
import starter

import tinynet as tn

EXERCISES = {name: item for name, item in vars(starter).items() if inspect.isclass(item)}
START = [1.0, -2.0], [0.5]
# Where torch's optimizers take START at lr 0.1, given grad = value + t for t = 0, 1, 2, 3, 4.
RECORDED = {
    "Adagrad": [0.5923106449, -1.9757767518, 0.0756623177],
    "RMSprop": [-2.6552644244, -2.6180874306, -3.3333178352],
}
FIRST_MOVE = {"Adagrad": 0.1, "RMSprop": 1.0}


def mistake(name, answer):
    """What is wrong with an answer: "" if nothing, and None if it is not written yet."""
    if name in RECORDED:
        return None if answer.step is tn.Optimizer.step else optimizer_mistake(name, answer)
    if answer.backward in (tn.Layer.backward, tn.Loss.backward):
        return None
    x = np.random.default_rng(0).normal(size=(5, 4))
    data = (x, x[::-1] > 0) if issubclass(answer, tn.Loss) else (x,)
    given, original = make(answer), make(EXERCISES[name])
    if not np.allclose(given(*data), original(*data)):
        return "forward no longer gives the output that it has in starter.py."
    report = tn.gradcheck(given, *data)
    return "" if report else str(report)


def make(cls):
    wanted = inspect.signature(cls).parameters
    return cls(**{key: value for key, value in (("features", 4), ("rng", 0)) if key in wanted})


def optimizer_mistake(name, answer):
    parameters = [tn.Parameter(value) for value in START]
    optimizer = answer(parameters, lr=0.1)
    for t in range(5):
        for parameter in parameters:
            parameter.grad = parameter.value + t
        optimizer.step()
        if t == 0 and not np.isclose(moved := 1 - parameters[0].value[0], FIRST_MOVE[name]):
            return (
                f"With value 1, grad 1 and lr 0.1, the first step should subtract "
                f"{FIRST_MOVE[name]}, but it subtracted {moved:.6g}."
            )
    values = np.concatenate([parameter.value for parameter in parameters])
    if np.allclose(values, RECORDED[name], rtol=0, atol=1e-6):
        return ""
    return (
        f"The first step is right, but after five the values are {values.round(4).tolist()},\n"
        f"not {np.round(RECORDED[name], 4).tolist()}. Check that each parameter is updated, and\n"
        "that its s is kept for the next step."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="your copy of starter.py")
    parser.add_argument("name", nargs="?", choices=EXERCISES, metavar="NAME", help="one exercise")
    options = parser.parse_args()
    answers = runpy.run_path(options.file)
    names, passed = [options.name] if options.name else EXERCISES, 0
    for name in names:
        try:
            found = mistake(name, answers[name])
        except Exception:
            found = "Your code raised an error:\n" + traceback.format_exc(limit=-1)
        passed += found == ""
        print(f"{name:16} {'to do' if found is None else 'WRONG' if found else 'passed'}")
        if found != "" and options.name:
            print(f"\n{found or 'The method is not in the class yet: mind its indentation.'}")
    if not options.name:
        advice = " Add an exercise's name to see its report." if passed < len(names) else ""
        print(f"\n{passed} of {len(names)} passed.{advice}")
    return int(passed < len(names))


if __name__ == "__main__":
    sys.exit(main())
