"""Grade a copy of starter.py: layers and losses by gradcheck, optimizers by recorded values."""

import argparse
import inspect
import runpy
import sys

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
    values = np.concatenate([parameter.value for parameter in parameters])
    if np.allclose(values, RECORDED[name], rtol=0, atol=1e-6):
        return ""
    return (
        f"After 5 steps the values are {values}, but should be {np.array(RECORDED[name])}.\n"
        "Check that s is updated before the value, and that it is kept for the next step."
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
        except Exception as error:
            if options.name:
                raise
            found = repr(error)
        passed += found == ""
        print(f"{name:16} {'to do' if found is None else 'WRONG' if found else 'passed'}")
        if found and options.name:
            print(f"\n{found}")
    if not options.name:
        print(f"\n{passed} of {len(names)} passed. Add an exercise's name to see its report.")
    return int(passed < len(names))


if __name__ == "__main__":
    sys.exit(main())
