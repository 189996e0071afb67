import numpy as np
import pytest

import tinynet as tn
from tests.helpers import X, Y, hand_step, network, train, weights
from tests.specimens import FormulaLoss, normal


@pytest.mark.parametrize("dtype", [int, np.uint8, bool])
def test_a_flat_target_never_broadcasts(dtype):
    p, y = [[0.1], [0.9]], np.array([0, 1], dtype)
    assert tn.BCE()(p, y) == pytest.approx(0.10536, abs=1e-5)
    assert tn.BCE().backward(p, y).shape == (2, 1)
    assert FormulaLoss(lambda p, y: np.abs(p - y).mean(), None)(p, y) == pytest.approx(0.1)


@pytest.mark.parametrize("y", [[0, 1, 0], [[0, 1]], [[0, 1], [1, 0]], 1])
@pytest.mark.parametrize("loss", [tn.BCE(), tn.MSE()])
def test_any_other_shape_is_an_error(loss, y):
    with pytest.raises(ValueError, match=r"y has shape .* \(2, 1\)"):
        loss([[0.1], [0.9]], y)


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        (tn.BCE(), [-1, 1], "labels -1, 1.*recode"),
        (tn.BCE(), [0, 2], "labels 0, 2"),
        (tn.BCE(), np.array([0, 255], np.uint8), "labels 0, 255"),
        (tn.BCE(), ["cat", "dog"], "'cat', 'dog'.*np.unique"),
        (tn.CrossEntropy(), [1, 2], "labels 1, 2.*0 to 1"),
        (tn.CrossEntropy(), [0, 0.5], "labels 0, 0.5"),
        (tn.CrossEntropy(), [[1, 1], [0, 1]], "row 0 of y sums to 2"),
    ],
)
def test_bad_labels_are_named(loss, y, message):
    with pytest.raises(ValueError, match=message):
        loss(np.full((2, 2 if loss.takes_classes else 1), 0.5), y)


def test_indices_and_one_hot_rows_agree():
    p, loss = [[0.2, 0.5, 0.3], [0.1, 0.1, 0.8]], tn.CrossEntropy()
    for y in ([1, 2], [[1], [2]], [1.0, 2.0], [[0, 1, 0], [0, 0, 1]]):
        assert loss(p, y) == pytest.approx(-np.log(0.5 * 0.8) / 2)


def test_logits_are_exact():
    loss = tn.BCE(from_logits=True)
    assert (loss([[50]], [0]), loss.backward([[50]], [0]), loss.backward([[0]], [0])) == (
        50,
        1,
        0.5,
    )
    assert tn.CrossEntropy(from_logits=True)([[1000, 0]], [1]) == 1000
    tiny = loss(np.full((2000, 1), -30, np.float32), np.zeros(2000))
    assert tiny == pytest.approx(np.exp(-30), rel=1e-5, abs=0)


def test_certain_predictions_are_finite():
    assert tn.BCE()([0, 1], [0, 1]) == pytest.approx(0)
    assert np.isfinite(tn.BCE().backward([0, 1], [1, 0])).all()
    assert tn.CrossEntropy()([[0, 1]], [1]) == pytest.approx(0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("logit", [50, 1000])
@pytest.mark.parametrize(
    ("output", "loss", "signs", "y", "gradient"),
    [
        (tn.Sigmoid, tn.BCE(), [1], [0], [1]),
        (tn.Sigmoid, tn.BCE(), [-1], [1], [-1]),
        (tn.Softmax, tn.CrossEntropy(), [1, 0], [1], [1, -1]),
    ],
)
def test_a_saturated_wrong_output_still_learns(output, loss, signs, y, gradient, logit, dtype):
    model = tn.mlp([1, len(signs)], output=output, dtype=dtype)
    model[0].bias.value = logit * np.array(signs)
    (reported,) = train(model, [[0]], y, loss=loss, lr=0, epochs=1).loss
    assert reported == pytest.approx(loss(model([[0]]), y)) and reported > 16
    assert model[0].bias.grad == pytest.approx(gradient)
    rare = {"sample_weight": [1] + [0] * 999, "batch_size": 1, "lr": 0, "epochs": 1}
    seen = []
    model[0].backward = lambda grad, x: seen.append(grad.sum(axis=0))
    train(model, np.zeros(1000), y * 1000, loss=loss, **rare)
    assert np.sum(seen, axis=0) == pytest.approx(1000 * np.array(gradient))
    del model[0].backward
    hand_step(model, loss, tn.SGD(model.parameters()), [[0]], y)
    assert model[0].bias.grad == pytest.approx(gradient)


@pytest.mark.parametrize(
    ("width", "ending", "loss", "message"),
    [
        (1, [], tn.BCE(), "takes probabilities"),
        (2, [tn.ReLU()], tn.CrossEntropy(), "takes probabilities"),
        (1, [tn.Sigmoid()], tn.BCE(from_logits=True), "applies that itself"),
        (2, [tn.Softmax()], tn.CrossEntropy(from_logits=True), "applies that itself"),
        (1, [tn.Sigmoid(), tn.Sigmoid()], tn.BCE(), "position 2 follows a Sigmoid"),
        (2, [tn.Softmax(), tn.Sequential(tn.Softmax())], tn.CrossEntropy(), "follows a Softmax"),
        (1, [tn.Softmax()], tn.BCE(), "one unit"),
        (1, [], tn.CrossEntropy(from_logits=True), "one output per class"),
        (2, [tn.Sigmoid()], tn.CrossEntropy(), "needs Softmax"),
    ],
)
def test_a_wrong_ending_is_refused_before_training(width, ending, loss, message):
    model = tn.Sequential(tn.Dense(2, width), *ending)
    before = weights(model)
    with pytest.raises(ValueError, match=message):
        train(model, loss=loss)
    np.testing.assert_array_equal(weights(model), before)


def test_the_loss_itself_refuses_logits():
    with pytest.raises(ValueError, match="from_logits=True"):
        tn.BCE().backward(3 * normal(4, 1), Y)
    with pytest.raises(ValueError, match=r"sums to 0\.3"):
        tn.CrossEntropy()([[0.1, 0.2]], [0])


def test_a_users_loss_trains_like_the_built_in_one():
    own = FormulaLoss(lambda p, y: ((p - y) ** 2).mean(), lambda p, y: 2 * (p - y) / p.size)
    options = {"sample_weight": [1, 3, 0, 3], "batch_size": 3, "rng": 0, "validation": (X, Y)}
    ours, theirs = (train(network(), loss=loss, **options) for loss in (tn.MSE(), own))
    np.testing.assert_allclose([theirs.loss, theirs.val_loss], [ours.loss, ours.val_loss])


def test_rounded_probabilities_as_targets_are_renormalised():
    z, loss = normal(1, 3), tn.CrossEntropy(from_logits=True)
    assert loss(z, [[0.33] * 3]) == pytest.approx(loss(z, [[1 / 3] * 3]), rel=1e-12)
    assert loss.backward(z, [[0.33] * 3]).sum() == pytest.approx(0, abs=1e-15)


def test_a_flat_prediction_gets_a_flat_gradient():
    assert tn.MSE().backward([1, 3], [[0], [0]]).tolist() == [1, 3]
    assert tn.CrossEntropy().backward([0.5, 0.25, 0.25], 1).tolist() == [0, -4, 0]
    assert FormulaLoss(None, lambda p, t: p - t).backward([1, 3], [[0], [1]]).tolist() == [1, 2]
