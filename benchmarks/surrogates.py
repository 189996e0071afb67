"""The error of solver="lm" at its defaults, beside a Gaussian process, on smooth functions."""

import time
import warnings

import numpy as np

import tinynet as tn
from benchmarks.functions import HELD_OUT, sample
from benchmarks.timing import duration, markdown

ROWS = 100, 500, 2_000
NOISES = 0, 0.02, 0.3  # as shares of the function's standard deviation
KERNEL_ROWS = 500  # the kernel is tuned on this many at most, as tuning on 2,000 takes minutes
TEST_ROWS = 2_000


def run(bench):
    if not bench.has("sklearn"):
        return "Skipped: scikit-learn is not installed."
    table = []
    for rows in [30] if bench.quick else ROWS:
        for noise in NOISES[: bench.size(len(NOISES), 1)]:
            functions = list(HELD_OUT.values())[: bench.size(len(HELD_OUT), 1)]
            cases = [case(function, rows, noise) for function in functions]
            ours, theirs = (
                np.array([measure(fit, *one) for one in cases])
                for fit in (network, gaussian_process)
            )
            ratios = ours[:, 0] / theirs[:, 0]
            our_error, *our_times = np.exp(np.log(ours).mean(axis=0))
            their_error, *their_times = np.exp(np.log(theirs).mean(axis=0))
            errors = f"{our_error:.1e}", f"{their_error:.1e}"
            ratio = f"{our_error / their_error:.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
            times = (" / ".join(map(duration, pair)) for pair in zip(our_times, their_times))
            table.append([f"{rows:,}", f"{noise:.0%}", *errors, ratio, *times])
    header = "Rows", "Noise", "Our error", "Its error", "Ratio (range)", "Fit", "Predict 2,000"
    return markdown(header, table)


def case(function, rows, noise):
    """Noisy rows to fit, and clean ones to test on."""
    x, y = sample(*function, TEST_ROWS + rows)
    x, y = (x - x.mean(axis=0)) / x.std(axis=0), y[:, 0] / y.std()
    noisy = y[TEST_ROWS:] + np.random.default_rng(1).normal(0, noise, rows)
    return x[TEST_ROWS:], noisy, x[:TEST_ROWS], y[:TEST_ROWS]


def measure(fit, x, y, x_test, y_test):
    """The root mean squared error, and the seconds to fit and to predict."""
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        model = fit(x, y)
    fitted = time.perf_counter()
    error = np.sqrt(np.mean((model.predict(x_test) - y_test) ** 2))
    return error, fitted - start, time.perf_counter() - fitted


def network(x, y):
    return tn.estimators.MLPRegressor((12, 12), "tanh", solver="lm", random_state=0).fit(x, y)


def gaussian_process(x, y):
    """A length scale for each input and a noise term, from the likelier of two starts."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    def tuned(length):
        kernel = ConstantKernel() * RBF([length] * x.shape[1]) + WhiteKernel(0.1, (1e-10, 10))
        process = GaussianProcessRegressor(kernel, normalize_y=True)
        return process.fit(x[:KERNEL_ROWS], y[:KERNEL_ROWS])

    best = max(map(tuned, (0.5, 3.0)), key=lambda process: process.log_marginal_likelihood_value_)
    if len(x) <= KERNEL_ROWS:
        return best
    # More rows bring more rounding error, which the kernel's diagonal must outweigh.
    jitter = 1e-15 * len(x) * best.kernel_.diag(x[:1])[0]
    process = GaussianProcessRegressor(best.kernel_, alpha=jitter, optimizer=None, normalize_y=True)
    return process.fit(x, y)
