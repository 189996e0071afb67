"""LBFGS and LevenbergMarquardt, through `fit`."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinynet as tn
from tests.helpers import weights
from tinynet.optimizers.cholesky import solver
from tinynet.optimizers.least_squares import LeastSquares
from tinynet.training.reading import read_examples

LM = tn.LevenbergMarquardt
both = pytest.mark.parametrize("make", [tn.LBFGS, LM])
X = np.random.default_rng(0).uniform(-1, 1, (120, 2))
Y = np.column_stack([np.sin(2 * X[:, 0]) * X[:, 1], np.exp(X[:, 0] - X[:, 1] ** 2)])
ONES = np.column_stack([X, np.ones(len(X))])


def net(**options):
    return tn.mlp([2, 8, 2], rng=0, **options)


def train(model, optimizer, x=X, y=Y, **options):
    if isinstance(optimizer, type):
        optimizer = optimizer(model.parameters())
    options = {"loss": tn.MSE(), "epochs": 20, **options}
    return tn.fit(model, x, y, optimizer=optimizer, **options)


def solution(dense):
    return np.vstack([dense.weight.value, dense.bias.value])


class Sine(tn.Layer):
    """It works in place, and uses up its cache."""

    def forward(self, x):
        slope = np.cos(x)
        return np.sin(x, out=x), slope

    def backward(self, grad, slope):
        slope *= grad
        return slope


class Gain(tn.Layer):
    def __init__(self):
        self.gain = tn.Parameter(1.0)

    def forward(self, x):
        return self.gain.value * x, x

    def backward(self, grad, x):
        self.gain.grad = (grad * x).sum()
        return grad * self.gain.value


class Centre(tn.Layer):
    def forward(self, x):
        return x - x.mean(axis=0), None

    def backward(self, grad, _):
        return grad - grad.mean(axis=0)


class Noise(tn.Layer):
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def forward(self, x):
        return x + self.rng.normal(0, 0.01, x.shape), None

    def backward(self, grad, _):
        return grad


class Scaled(tn.Loss):
    def __init__(self, scale):
        self.scale = scale

    def forward(self, p, t):
        return self.scale * ((p - t) ** 2).mean()

    def backward(self, p, t):
        return self.scale * 2 * (p - t) / p.size


@both
class TestBoth:
    def test_weighted_ridge_regression_converges_to_its_formula(self, make):
        w = np.random.default_rng(1).integers(0, 4, len(X))
        model = tn.Dense(2, 2, rng=0)
        optimizer = make(model.parameters(), weight_decay=[0.3, 0])
        history = train(model, optimizer, sample_weight=w, epochs=500)
        weighted = ONES.T * w / w.sum()  # the loss's 2 cancels against the two outputs
        right = np.linalg.solve(weighted @ ONES + np.diag([0.3, 0.3, 0]), weighted @ Y)
        assert_allclose(solution(model), right, atol=1e-7)
        assert optimizer.converged and len(history.loss) < 30
        squares = np.average((ONES @ right - Y) ** 2, axis=0, weights=w).mean()
        assert history.loss[-1] == pytest.approx(squares + 0.15 * (right[:2] ** 2).sum())

    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    def test_a_smooth_function_is_fitted_closely_and_the_loss_never_rises(self, make, dtype):
        model = net(dtype=dtype)
        start, arrays = tn.MSE()(model(X), Y), [p.value for p in model.parameters()]
        losses = train(model, make, epochs=60 if make is LM else 400).loss
        assert losses[0] == pytest.approx(start) and (np.diff(losses) < 0).all()
        assert tn.MSE()(model(X), Y) < start / 1000
        assert all(p.value is array for p, array in zip(model.parameters(), arrays))

    def test_columns_of_very_different_sizes_do_not_stop_it_early(self, make):
        x, model = X * [1e4, 1e-3], tn.Dense(2, 2, rng=0)
        train(model, make, x, epochs=500)
        assert_allclose(model(x), ONES @ np.linalg.lstsq(ONES, Y)[0], atol=1e-6)

    def test_large_targets_do_not_stop_a_float32_model_early(self, make):
        model = tn.Dense(2, 1, rng=0, dtype=np.float32)
        train(model, make, y=1e9 + 1e8 * X[:, 0], epochs=500)
        assert_allclose(solution(model)[:, 0], [1e8, 0, 1e9], atol=1e3)

    def test_a_start_at_the_minimum_takes_one_epoch(self, make):
        model = tn.Dense(2, 1, init="zeros")
        assert train(model, make, y=np.zeros(len(X))).loss == [0]

    def test_a_saturated_network_that_predicts_a_constant_has_not_converged(self, make):
        model = net()
        optimizer = make(model.parameters())
        model[0].bias.value += 50
        with pytest.warns(RuntimeWarning, match=r"same prediction.*Standardize"):
            train(model, optimizer, epochs=99)
        assert not optimizer.converged

    def test_tol_stops_at_a_small_gradient(self, make):
        model = net()
        optimizer = make(model.parameters(), tol=1e-3)
        train(model, optimizer, epochs=500)
        p, cache = model.forward(X)
        model.backward(tn.MSE().backward(p, Y), cache)
        assert optimizer.converged
        assert 1e-6 < max(abs(p.grad).max() for p in model.parameters()) <= 1e-3

    def test_frozen_parameters_stay_and_the_rest_reach_their_best(self, make):
        model = tn.Sequential(Gain(), tn.Dense(2, 3, rng=0), tn.Tanh(), tn.Dense(3, 2, rng=1))
        before = weights(model[:3])
        train(model, make([model[3].weight]), epochs=200)
        assert_array_equal(weights(model[:3]), before)
        assert_allclose(model[3].weight.value, np.linalg.lstsq(model[:3](X), Y)[0], atol=1e-5)
        assert not model[3].bias.value.any()

    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    def test_a_run_resumed_from_its_declared_state_equals_the_unbroken_one(self, make, dtype):
        whole, model = net(dtype=dtype), net(dtype=dtype)
        unbroken = train(whole, make).loss
        first, second = make(model.parameters()), make(model.parameters())
        losses = train(model, first, epochs=9).loss
        for name in make._declared.state:
            setattr(second, name, copy.deepcopy(getattr(first, name)))
        model, second = pickle.loads(pickle.dumps((model, second)))
        assert losses + train(model, second, epochs=11).loss == unbroken
        assert_array_equal(weights(model), weights(whole))

    @pytest.mark.parametrize("what", ["weights", "decay", "data"])
    def test_on_epoch_may_change_the_problem(self, make, what):
        model, x = tn.Dense(2, 2, bias=False, rng=0), X.copy()
        optimizer, expected = make(model.parameters()), []

        def change(history):
            if len(history.loss) == 2:
                model.weight.value += 5 if what == "weights" else 0
                optimizer.weight_decay = 0.5 if what == "decay" else 0
                x[:] = X[::-1] if what == "data" else X
                penalty = optimizer.weight_decay * (weights(model) ** 2).sum() / 2
                expected.append(tn.MSE()(model(x), Y) + penalty)

        history = train(model, optimizer, x, on_epoch=change, epochs=99)
        assert history.loss[2] == pytest.approx(expected[0])
        matrix = x.T @ x / len(x) + optimizer.weight_decay * np.eye(2)
        assert_allclose(model.weight.value, np.linalg.solve(matrix, x.T @ Y / len(x)), atol=1e-7)

    def test_a_converged_optimizer_trains_on_other_data(self, make):
        model = tn.Dense(2, 2, rng=0)
        optimizer = make(model.parameters())
        train(model, optimizer, epochs=99)
        train(model, optimizer, 1e3 * X, -Y, epochs=1)
        assert not optimizer.converged
        train(model, optimizer, 1e3 * X, -Y, epochs=99)
        assert_allclose(model(1e3 * X), -ONES @ np.linalg.lstsq(ONES, Y)[0], atol=1e-6)

    def test_patience_keeps_the_best_weights(self, make):
        model, y = net(), Y + np.random.default_rng(2).normal(0, 0.3, Y.shape)
        options = {"validation": (X[30:], y[30:]), "patience": 5, "epochs": 500}
        history = train(model, make, X[:30], y[:30], **options)
        assert len(history.loss) == np.argmin(history.val_loss) + 6
        assert tn.MSE()(model(X[30:]), y[30:]) == pytest.approx(min(history.val_loss))

    @pytest.mark.parametrize("passes", range(1, 8))
    def test_ctrl_c_leaves_the_last_accepted_weights(self, make, passes):
        class Fuse(Sine):
            left = -1

            def forward(self, x):
                Fuse.left -= 1
                if Fuse.left == 0:
                    raise KeyboardInterrupt
                return super().forward(x)

        def light(history):
            if len(history.loss) == 3:
                Fuse.left = passes

        model, twin, accepted = net(activation=Fuse), net(activation=Sine), []
        train(twin, make, epochs=8, on_epoch=lambda _: accepted.append(weights(twin)))
        with pytest.raises(KeyboardInterrupt):
            train(model, make, on_epoch=light)
        assert any(np.array_equal(weights(model), good) for good in accepted[2:])

    def test_trial_points_that_are_not_finite_are_passed_over(self, make):
        class Log(tn.Layer):
            misses = 0

            def forward(self, x):
                Log.misses += (x <= 0).any()
                return np.log(x), x

            def backward(self, grad, x):
                return grad / x

        model = tn.Sequential(tn.Dense(1, 1, bias=False), Log(), tn.Dense(1, 1, bias=False))
        model[0].weight.value = model[2].weight.value = [[1.0]]
        x = 2 + X[:, :1]
        train(model, make(model[0].parameters()), x, np.log(1e-3 * x), epochs=200)
        assert Log.misses and model[0].weight.value == pytest.approx(1e-3)

    def test_a_start_that_is_not_finite_is_an_error(self, make):
        with pytest.raises(FloatingPointError, match="epoch 1"):
            train(tn.Dense(2, 2, rng=0), make, 1e200 * X)

    def test_a_layer_that_works_in_place_spoils_nothing(self, make):
        model, x = tn.Sequential(Sine(), tn.Dense(2, 2, rng=0)), X.copy()
        train(model, make, x, np.sin(X), epochs=99)
        assert_array_equal(x, X)
        assert_allclose(solution(model[1]), np.eye(3, 2), atol=1e-9)

    def test_a_layer_that_takes_only_ids_is_not_refused(self, make):
        class OneHot(tn.Layer):
            def forward(self, x):
                if (x % 1).any():
                    raise ValueError("ids must be whole numbers")
                return np.eye(3)[x[:, 0].astype(int)], x

            def backward(self, grad, x):
                return np.zeros_like(x)

        model = tn.Sequential(OneHot(), tn.Dense(3, 1, bias=False))
        train(model, make, [[0], [1], [2]], [5, -1, 2])
        assert_allclose(weights(model), [5, -1, 2])

    @pytest.mark.parametrize("layer", [tn.Dropout(1e-6), Noise()], ids=repr)
    def test_random_layers_are_refused_by_name(self, make, layer):
        with pytest.raises(ValueError, match=f"{type(layer).__name__} at position 1 .*Adam"):
            train(tn.Sequential(tn.Dense(2, 2), layer), make, epochs=0)

    def test_other_misuse_is_refused(self, make):
        model = net()
        with pytest.raises(ValueError, match="all the rows"):
            train(model, make, batch_size=32)
        with pytest.raises(TypeError, match="give it to fit"):
            make(model.parameters()).step()
        with pytest.raises(ValueError, match="has 2 numbers, but there are 4"):
            make(model.parameters(), weight_decay=[1, 0])
        with pytest.raises(ValueError, match="weight_decay"):
            make(model.parameters(), weight_decay=-1)


class TestLBFGS:
    def test_its_matrix_form_is_the_bfgs_update_of_the_last_pairs(self):
        rng = np.random.default_rng(0)
        optimizer = tn.LBFGS([tn.Parameter(np.zeros(6))], memory=4)
        moves = rng.normal(size=(11, 6))
        changes = moves * rng.uniform(0.1, 9, moves.shape)
        for s, y in zip(moves, changes):
            optimizer._learn(s, y)
        h = optimizer.gamma * np.eye(6)
        for s, y in zip(moves[-4:], changes[-4:]):
            v = np.eye(6) - np.outer(y, s) / (s @ y)
            h = v.T @ h @ v + np.outer(s, s) / (s @ y)
        assert_allclose([optimizer._times_h(row) for row in np.eye(6)], h, atol=1e-12)

    @pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
    def test_the_scale_of_the_loss_changes_nothing(self, scale):
        plain, scaled = net(), net()
        train(plain, tn.LBFGS, loss=Scaled(1))
        train(scaled, tn.LBFGS, loss=Scaled(scale))
        assert_array_equal(weights(scaled), weights(plain))

    def test_a_loss_with_kinks_reaches_the_weighted_median(self):
        class Absolute(tn.Loss):
            def forward(self, p, t):
                return abs(p - t).mean()

            def backward(self, p, t):
                return np.sign(p - t) / p.size

        model, x = tn.Dense(2, 1, bias=False, rng=0), np.repeat(np.eye(2), 3, axis=0)
        options = {"loss": Absolute(), "sample_weight": [1, 1, 1, 1, 1, 5], "epochs": 500}
        history = train(model, tn.LBFGS, x, [1, 2, 50, -3, 0, 7], **options)
        assert_allclose(weights(model), [2, 7], atol=1e-9)
        assert len(history.loss) < 500

    @pytest.mark.parametrize("logits", [False, True])
    def test_it_solves_xor_with_relu_and_stops(self, logits):
        x, y = tn.datasets.gate("xor")
        model = tn.mlp([2, 8, 1], activation=tn.ReLU, output=None if logits else tn.Sigmoid, rng=0)
        history = train(model, tn.LBFGS, x, y, loss=tn.BCE(from_logits=logits), epochs=5000)
        assert history.loss[-1] < 1e-9 and len(history.loss) < 1000

    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    @pytest.mark.parametrize("start", [50, 1e4])
    def test_a_saturated_wrong_sigmoid_still_learns(self, start, dtype):
        model = tn.Sequential(tn.Dense(1, 1, bias=False, dtype=dtype), tn.Sigmoid())
        model[0].weight.value = [[start]]
        train(model, tn.LBFGS, np.ones(4), [0, 0, 0, 1], loss=tn.BCE(), epochs=99)
        assert model([1]) == pytest.approx(0.25, abs=1e-3)

    def test_it_trains_a_users_parameters(self):
        model = Gain()
        optimizer = tn.LBFGS(model.parameters())
        history = train(model, optimizer, y=3 * X)
        assert model.gain.value == pytest.approx(3)
        assert optimizer.evaluations >= len(history.loss) - 1 > 0

    def test_batch_norm_ends_with_the_statistics_of_the_final_weights(self):
        model = tn.Sequential(tn.Dense(2, 4, rng=0), tn.BatchNorm(4), tn.Dense(4, 2, rng=1))
        train(model, tn.LBFGS, 10 + X, epochs=3)
        hidden = model[0](10 + X)
        assert_allclose(model[1].running_mean, hidden.mean(axis=0))
        assert_allclose(model[1].running_var, hidden.var(axis=0, ddof=1))
        assert model[1].momentum == 0.1

    def test_it_finds_the_minimum_that_torch_does(self):
        torch = pytest.importorskip("torch")
        model, labels = tn.Dense(2, 3, rng=0), np.digitize(Y[:, 0], [-0.1, 0.1])
        w, b = (torch.tensor(p.value, requires_grad=True) for p in model.parameters())
        options = {"tolerance_grad": 1e-12, "tolerance_change": 0, "line_search_fn": "strong_wolfe"}
        theirs = torch.optim.LBFGS([w, b], max_iter=200, **options)

        def closure():
            theirs.zero_grad()
            loss = torch.nn.functional.cross_entropy(torch.tensor(X) @ w + b, torch.tensor(labels))
            loss = loss + 0.01 * (w.square().sum() + b.square().sum()) / 2
            loss.backward()
            return loss

        theirs.step(closure)
        ours = tn.LBFGS(model.parameters(), weight_decay=0.01)
        train(model, ours, y=labels, loss=tn.CrossEntropy(from_logits=True), epochs=200)
        assert_allclose(solution(model), torch.vstack([w, b]).detach(), atol=1e-6)


class TestLevenbergMarquardt:
    def test_its_gradient_and_curvature_are_those_of_torchs_jacobian(self, monkeypatch):
        torch = pytest.importorskip("torch")
        monkeypatch.setattr("tinynet.optimizers.least_squares.BLOCK_ROWS", 50)
        left = tn.Sequential(tn.Dense(2, 3, rng=0), Sine())
        branches = tn.Concat(left, tn.Dense(2, 1, bias=False, rng=1))
        model = tn.Sequential(branches, tn.Tanh(), tn.Dense(4, 2, rng=2), tn.Softmax())
        w = np.linspace(0, 2, len(X))

        def residuals(flat):
            w1, b1, w2, w3, b3 = flat.split([6, 3, 2, 8, 2])
            x = torch.tensor(X)
            hidden = torch.hstack([(x @ w1.view(2, 3) + b1).sin(), x @ w2.view(2, 1)]).tanh()
            p = (hidden @ w3.view(4, 2) + b3).softmax(1)
            return ((p - torch.tensor(Y)) * torch.tensor(w).sqrt()[:, None]).ravel()

        flat = torch.tensor(weights(model))
        r, j = residuals(flat).numpy(), torch.autograd.functional.jacobian(residuals, flat).numpy()
        data = read_examples(model, tn.MSE(), X, Y, w)
        problem = LeastSquares(LM(model.parameters()), model, data)
        here = problem.measure()
        assert here.loss == pytest.approx((r * r).mean())
        assert_allclose(here.gradient, 2 * j.T @ r / len(r), atol=1e-14)
        assert_allclose(problem.curvature(), 2 * j.T @ j / len(r), atol=1e-14)

    @pytest.mark.parametrize("size", [1, 32, 75])
    def test_the_solver_solves(self, size):
        a = np.random.default_rng(0).normal(size=(size, 2 * size))
        assert_allclose(a @ a.T @ solver(a @ a.T)(a[:, 0]), a[:, 0], atol=1e-10)

    def test_on_epoch_may_change_a_layers_setting(self):
        model = tn.Sequential(tn.Dense(2, 2, rng=0), tn.LeakyReLU(1.0))
        y = np.where(X > 0, X, 0.3 * X)
        train(
            model, LM, y=y, on_epoch=lambda _: setattr(model[1], "negative_slope", 0.3), epochs=40
        )
        assert_allclose(model(X), y, atol=1e-12)

    def test_following_the_valley_beats_plain_steps(self, monkeypatch):
        def final():
            return train(tn.mlp([2, 8, 8, 1], rng=0), LM, y=Y[:, 0], epochs=60).loss[-1]

        curved = final()
        monkeypatch.setattr("tinynet.optimizers.levenberg_marquardt.MOST_ROUNDS", 1)
        assert curved < final() / 100

    def test_memory_does_not_grow_with_the_rows(self):
        def peak(copies):
            x, y = np.tile(X, (copies, 1)), np.tile(Y, (copies, 1))
            optimizer = LM((model := net()).parameters())
            data = read_examples(model, tn.MSE(), x, y, None)
            problem = LeastSquares(optimizer, model, data)
            tracemalloc.start()
            optimizer._improve(problem, problem.measure())
            _, most = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            return most

        assert peak(800) < 1.1 * peak(80)

    @pytest.mark.parametrize("layer", [tn.BatchNorm(2), Gain(), Centre()], ids=repr)
    def test_layers_that_it_cannot_train_are_refused_by_name(self, layer):
        model = tn.Sequential(tn.Dense(2, 2, init="zeros"), tn.Sequential(layer))
        with pytest.raises(ValueError, match=f"{type(layer).__name__} at position 1.0 .*LBFGS"):
            train(model, LM, epochs=0)

    def test_a_frozen_batch_norm_another_loss_and_a_large_model_are_refused(self):
        model = tn.Sequential(tn.BatchNorm(2), tn.Dense(2, 2))
        with pytest.raises(ValueError, match=r"BatchNorm at position 0 mixes .*LBFGS"):
            train(model, LM(model[1].parameters()))
        assert not model[0].running_mean.any()
        with pytest.raises(ValueError, match=r"Scaled.*LBFGS"):
            train(net(), LM, loss=Scaled(1))
        with pytest.raises(ValueError, match=r"5,050 .*5,000 .*LBFGS"):
            LM(tn.Dense(100, 50).parameters())
