"""Gradient checks for your own test suite."""

from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tinynet.backprop.layer import Layer
from tinynet.backprop.losses import Loss
from tinynet.extras import needs
from tinynet.gradients.command import arguments, build, fitting_width
from tinynet.gradients.layers import gradcheck
from tinynet.gradients.pairs import check_backward

__all__ = ["assert_gradients", "check_layer"]


def assert_gradients(subject: Any, *others: Any, **keywords: Any) -> None:
    """Raise AssertionError with the report unless the check passes.

    It takes the arguments of `gradcheck`, or for functions those of `check_backward`.
    """
    __tracebackhide__ = True
    is_function = callable(subject) and not isinstance(subject, Layer | Loss | type)
    check: Any = check_backward if is_function else gradcheck
    report = check(subject, *others, **keywords)
    if not report:
        raise AssertionError(f"the gradient check did not pass\n\n{report}")


def check_layer(factory: Any, *, inputs: int | None = None, max_examples: int = 40) -> None:
    """Let Hypothesis hunt over shapes and values; raise AssertionError at the smallest failure.

    `factory` is a class or function that makes a layer or loss. If it requires arguments, the
    first is the input width and the rest are other widths; one named `rng` gets a Generator.
    `inputs` fixes the input width. The examples are the same on every run.
    """
    __tracebackhide__ = True
    with needs("hypothesis", "check_layer"):
        from hypothesis import HealthCheck, configuration, given, settings
        from hypothesis import strategies as st
        from hypothesis.extra.numpy import arrays

    sizes = st.integers(1, 5)
    reports = []

    @settings(
        max_examples=max_examples,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def hunt(data: st.DataObject) -> None:
        width = inputs or data.draw(sizes, label="inputs")
        rng = np.random.default_rng(data.draw(st.integers(0, 999), label="seed"))
        subject = build(factory, width, data.draw(sizes, label="other widths"), rng)
        shape = data.draw(sizes, label="rows"), inputs or fitting_width(subject, width)
        x = data.draw(arrays(np.float64, shape, elements=st.floats(-10, 10)), label="x")
        reports.append(report := gradcheck(subject, *arguments(subject, x, rng)))
        if report.failures:
            raise AssertionError(f"wrong gradient for x = {x.tolist()}, shape {shape}\n\n{report}")

    home = vars(configuration).get("__hypothesis_home_directory")
    with TemporaryDirectory() as folder:  # for Hypothesis's caches, which would land in ./
        configuration.set_hypothesis_home_dir(folder)
        try:
            hunt()
        finally:
            configuration.set_hypothesis_home_dir(home)
    if not any(reports):  # single examples may lie outside the layer's domain, but not all
        raise AssertionError(f"no example could be verified\n\n{reports[-1]}")
