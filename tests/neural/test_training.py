"""The training loop, against plain Keras and the formulas."""

import _thread
import gc
import signal
import threading
import weakref

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight

from skmlx import NeuralClassifier
from tests.neural.networks import small

keras = pytest.importorskip("keras")

STILL = {"learning_rate": 1e-12, "epochs": 1}


def counter():
    seen = []
    return seen, keras.callbacks.LambdaCallback(on_train_batch_end=lambda i, logs: seen.append(i))


@pytest.mark.parametrize(
    ("optimizer", "form"), [("adam", "labels"), ("adam", "sparse"), ("sgd", "classes")]
)
def test_full_batch_steps_are_those_of_model_fit(data, optimizer, form):
    X, Y = data
    if form == "sparse":
        X = X * (np.abs(X) > 1.8)
    y, loss = Y, "binary_crossentropy"
    if form == "classes":
        y, loss = Y.sum(axis=1), "sparse_categorical_crossentropy"
    weight = np.linspace(0.5, 1.5, len(X))
    shared = {"batch_size": len(X), "optimizer": optimizer, "scale_features": False}
    # At the kink of relu, where empty rows start, rounding decides the gradient.
    shared["activation"] = "tanh"
    plain = small(**shared, **STILL).fit(X, y, weight).model_
    plain.compile(type(keras.optimizers.get(optimizer))(0.01), loss)
    history = plain.fit(X, y, len(X), 5, sample_weight=weight, verbose=0).history
    ours = small(**shared, learning_rate=0.01).fit(X, y, weight)
    np.testing.assert_allclose(ours.history_["loss"], history["loss"], rtol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X), plain(X), atol=1e-4)


@pytest.mark.parametrize("loss", ["cross_entropy", "focal", "asymmetric"])
def test_loss_follows_its_formula_over_every_annotated_cell(data, loss):
    X, Y = data
    Y = np.where(np.random.default_rng(1).random(Y.shape) < 0.2, np.nan, Y)
    weight = np.random.default_rng(2).random(Y.shape)
    # 120 rows leave a last batch of one.
    model = small(loss=loss, batch_size=17, metrics=["accuracy"], **STILL).fit(X, Y, weight)
    known = ~np.isnan(Y)
    p, on = model.predict_proba(X)[known], Y[known] == 1
    right, shifted = np.where(on, p, 1 - p), np.maximum(p - 0.05, 0)
    cells = {
        "cross_entropy": -np.log(right),
        "focal": -((1 - right) ** 2) * np.log(right),
        "asymmetric": np.where(on, -np.log(p), -(shifted**4) * np.log(1 - shifted)),
    }[loss]
    assert model.history_["loss"] == pytest.approx([np.average(cells, weights=weight[known])], 1e-4)
    assert model.history_["accuracy"] == pytest.approx([np.mean(right > 0.5)])


def test_focal_loss_on_classes_follows_its_formula(data):
    X, y = data[0], data[1].sum(axis=1)
    model = small(loss="focal", gamma=0.5, **STILL).fit(X, y)
    right = model.predict_proba(X)[np.arange(len(y)), y]
    assert model.history_["loss"] == pytest.approx([np.mean(-((1 - right) ** 0.5) * np.log(right))])


def test_output_bias_starts_at_the_prior(data):
    X, Y = data
    bias = small(**STILL).fit(X, Y).model_.get_weights()[-1]
    np.testing.assert_allclose(expit(bias), Y.mean(axis=0), rtol=1e-5)
    y = Y.sum(axis=1)
    bias = small(**STILL).fit(X, y).model_.get_weights()[-1]
    np.testing.assert_allclose(softmax(bias), np.bincount(y) / len(y), rtol=1e-5)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 3.0}, [{0: 2}, {}, {1: 5}]])
def test_class_weight_is_a_weight_for_each_cell(data, class_weight):
    X, Y = data
    by_label = class_weight if isinstance(class_weight, list) else [class_weight] * 3
    cells = np.column_stack(list(map(compute_sample_weight, by_label, Y.T)))
    np.testing.assert_allclose(
        small(class_weight=class_weight).fit(X, Y).predict_proba(X),
        small().fit(X, Y, cells).predict_proba(X),
        atol=1e-4,
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", ["balanced", {"b": 4.0}])
def test_class_weight_on_classes_is_a_weight_for_each_row(data, class_weight, n_classes):
    X, y = data[0], np.array(list("abc"))[np.minimum(data[1].sum(axis=1), n_classes - 1)]
    np.testing.assert_allclose(
        small(class_weight=class_weight).fit(X, y).predict_proba(X),
        small().fit(X, y, compute_sample_weight(class_weight, y)).predict_proba(X),
        atol=1e-4,
    )


def test_a_row_of_weight_zero_is_as_good_as_absent(data):
    X, Y = data
    weight = np.arange(len(X)) % 3 > 0
    np.testing.assert_array_equal(
        small().fit(X, Y, weight).predict_proba(X),
        small().fit(X[weight], Y[weight]).predict_proba(X),
    )


@pytest.mark.parametrize("optimizer", ["sgd", "auto"])
def test_weight_decay_shrinks_kernels_and_spares_biases(data, optimizer):
    X, Y = np.zeros_like(data[0]), data[1]
    settings = {"hidden_layer_sizes": (), "optimizer": optimizer, "batch_size": len(X)}
    settings["scale_features"] = False
    kernel, bias = small(**settings, **STILL).fit(X, Y).model_.get_weights()
    decayed = small(**settings, learning_rate=0.1, weight_decay=0.5).fit(X, Y).model_.get_weights()
    np.testing.assert_allclose(decayed[0], kernel * 0.95**5, rtol=1e-5)
    if optimizer == "sgd":  # Adam takes full steps on the rounding error in a zero gradient
        np.testing.assert_allclose(decayed[1], bias, atol=1e-5)


def test_early_stopping_restores_the_best_weights(data):
    X, Y = data
    model = small(epochs=300, learning_rate=0.1, patience=4, tol=0)
    model.fit(X[:60], Y[:60], validation_data=(X[60:], Y[60:]))
    losses = model.history_["val_loss"]
    assert model.best_epoch_ == np.argmin(losses) == model.n_iter_ - 5
    kept = log_loss(Y[60:].ravel(), model.predict_proba(X[60:]).ravel())
    assert kept == pytest.approx(min(losses), rel=1e-4)


def test_automatic_patience_ends_once_the_network_clearly_overfits():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(300, 50)), rng.random((300, 4)) < 0.5
    automatic = NeuralClassifier(random_state=0).fit(X, Y)
    patient = NeuralClassifier(patience=22, random_state=0).fit(X, Y)
    losses = automatic.history_["val_loss"]
    assert min(losses[-3:]) > min(losses) + 0.05 * losses[0] >= min(losses[-4:-1])
    assert automatic.n_iter_ < 22 < patient.n_iter_
    assert automatic.best_epoch_ == patient.best_epoch_


def test_few_rows_are_learnt_until_the_loss_is_a_tenth_of_the_first():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(150, 30)), rng.random((150, 4)) < 0.5
    automatic = NeuralClassifier(random_state=0).fit(X, Y)
    losses = NeuralClassifier(early_stopping=False, random_state=0).fit(X, Y).history_["loss"]
    assert len(losses) == 100
    assert automatic.n_iter_ == 1 + np.flatnonzero(np.array(losses) < losses[0] / 10)[0]
    assert automatic.history_["loss"] == losses[: automatic.n_iter_]


def test_a_vocabulary_stops_two_epochs_after_its_best():
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 5000), density=0.01, format="csr", random_state=0)
    Y = rng.random((300, 4)) < 0.5
    automatic = NeuralClassifier(64, random_state=0).fit(X, Y)
    patient = NeuralClassifier(64, patience=10, random_state=0).fit(X, Y)
    assert automatic.n_iter_ == automatic.best_epoch_ + 3 < patient.n_iter_
    assert automatic.best_epoch_ == patient.best_epoch_


def test_validation_tags_are_matched_by_name(data):
    X, Y = data
    tags = [[name for name, on in zip("abc", row, strict=True) if on] for row in Y]
    others = [[*(tag for tag in row if tag != "a"), "unseen"] for row in tags]
    by_name = small().fit(X, tags, validation_data=(X, others))
    by_position = small().fit(X, Y, validation_data=(X, Y * [0, 1, 1]))
    assert by_name.history_ == by_position.history_


def test_rows_are_set_aside_only_when_they_can_be_spared(data):
    X, Y = data
    assert "val_loss" not in small().fit(X, Y).history_
    assert "val_loss" in small(early_stopping=True).fit(X, Y).history_
    X, Y = np.tile(X, (2, 1)), np.tile(Y, (2, 1))
    assert "val_loss" in small().fit(X, Y).history_
    assert list(small(early_stopping=False).fit(X, Y).history_) == ["loss"]


@pytest.mark.parametrize("routing", [False, True])
def test_the_validation_split_keeps_groups_whole(routing):
    # The rows of a group are alike, and the labels are noise: only a leak can beat guessing.
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    X, Y = rng.normal(size=(60, 30))[groups], (rng.random((60, 4)) < 0.5)[groups]
    model = small(hidden_layer_sizes=(64,), epochs=10, learning_rate=0.02)
    assert min(model.fit(X, Y).history_["val_loss"]) > 0.6  # exact copies need no groups
    X = X + rng.normal(scale=1e-3, size=X.shape)
    assert min(model.fit(X, Y).history_["val_loss"]) < 0.2
    name = "groups" if routing else "neuralclassifier__groups"
    with config_context(enable_metadata_routing=routing):
        make_pipeline(model).fit(X, Y, **{name: groups})
    assert min(model.history_["val_loss"]) > 0.6


def test_the_automatic_schedule_also_learns_from_the_rows_set_aside():
    # Each row has a feature of its own, so a row that was never trained on is a guess.
    X, Y = sparse.eye_array(300), np.random.default_rng(0).random((300, 4)) < 0.5
    automatic = NeuralClassifier((32,), dropout=0, patience=2, tol=0, random_state=0)
    seen, callback = counter()
    automatic.set_params(callbacks=[callback]).fit(X, Y)
    assert len(seen) == 9 * automatic.n_iter_ == 9 * len(automatic.history_["val_loss"])
    exact = clone(automatic).set_params(early_stopping=True).fit(X, Y)
    assert exact.history_ == automatic.history_
    assert automatic.score(X, Y) > exact.score(X, Y)


@pytest.mark.parametrize("width", [30, 5000])
def test_sparse_rows_train_the_first_kernel_by_row_wise_adagrad(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, width)) * (rng.random((40, width)) < 2 / width)
    X[:20], Y = 0, rng.random((40, 3)) < 0.4
    settings = {"hidden_layer_sizes": (), "batch_size": 40, "scale_features": False}
    kernel, bias = small(**settings, **STILL).fit(X, Y).model_.get_weights()
    gradient = X.T @ (expit(X @ kernel + bias) - Y)
    moved = small(**settings, learning_rate=0.002, epochs=1).fit(X, Y).model_.get_weights()[0]
    size = np.sqrt(np.mean(gradient**2, axis=1, keepdims=True))
    expected = kernel - 0.3 * gradient / (size + 0.2)
    np.testing.assert_allclose(moved, expected, atol=1e-5)
    # Batches with no value at all.
    assert np.isfinite(small(batch_size=2, epochs=1).fit(X, Y).predict_proba(X)).all()


def test_the_result_does_not_depend_on_chunks_or_on_earlier_fits(data):
    X, Y = data
    seen, callback = counter()
    settings = {"dropout": 0.3, "batch_size": 50, "epochs": 2}
    settings["activation"] = "tanh"  # or only the fit with a callback would use TensorFlow
    one_by_one = small(**settings, callbacks=[callback]).fit(X, Y)
    assert seen == [0, 1, 2] * 2
    small(**settings, random_state=1, learning_rate=0.3).fit(-X, Y)
    reused = small(**settings).fit(X, Y)
    assert reused.history_ == one_by_one.history_
    np.testing.assert_array_equal(reused.predict_proba(X), one_by_one.predict_proba(X))


def test_mini_batches_go_on_where_the_last_one_ended(data):
    X, Y = data
    stepwise = small(dropout=0.3)
    for _ in range(5):
        stepwise.partial_fit(X, Y)
    whole = small(dropout=0.3).fit(X, Y)
    assert stepwise.history_ == whole.history_
    np.testing.assert_array_equal(stepwise.predict_proba(X), whole.predict_proba(X))


def test_a_mini_batch_after_a_fit_keeps_the_history_in_step(data):
    model = small(early_stopping=True).fit(*data).partial_fit(*data)
    assert len(model.history_["loss"]) == len(model.history_["val_loss"]) == 6
    assert np.isnan(model.history_["val_loss"][model.best_epoch_])


def test_an_optimizer_that_gets_nowhere_is_reported(data):
    with pytest.warns(ConvergenceWarning, match="learning_rate"):
        small(optimizer="sgd", epochs="auto", learning_rate=1e-6).fit(*data)


def test_softmax_regression_converges_on_few_rows():
    X, y = load_iris(return_X_y=True)
    assert NeuralClassifier((), random_state=0).fit(X, y).score(X, y) > 0.95


def test_a_setting_given_to_fit_is_sent_to_the_constructor(data):
    with pytest.raises(TypeError, match=r"NeuralClassifier\.fit .* 'epochs'.*constructor"):
        small().fit(*data, epochs=3)


def test_a_label_or_class_absent_from_the_first_mini_batch_is_learnt_later(data):
    X, Y = data
    first = Y[:, 0] == 0
    labels = small(learning_rate=0.05).partial_fit(X[first], Y[first])
    classes = small(learning_rate=0.05).partial_fit(X[first], Y[first, 0], classes=[0, 1])
    assert labels.predict_proba(X)[:, 0].max() < 1e-9
    for _ in range(15):
        labels.partial_fit(X, Y)
        classes.partial_fit(X, Y[:, 0])
    assert np.mean(labels.predict(X)[:, 0] == Y[:, 0]) > 0.85
    assert classes.score(X, Y[:, 0]) > 0.85


def test_keras_callbacks_can_steer_and_stop_training(data, tmp_path):
    X, Y = data
    X = X * 50 + 7
    rates = keras.callbacks.LearningRateScheduler(lambda epoch: 0.01 if epoch < 2 else 0.0)
    stop = keras.callbacks.EarlyStopping("loss", min_delta=1e-5, patience=2)
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "model.keras")
    model = small(epochs=50, callbacks=[rates, stop, checkpoint]).fit(X, Y)
    assert model.history_["learning_rate"] == pytest.approx([0.01, 0.01, 0, 0, 0])
    assert model.callbacks_[1].stopped_epoch == 4
    saved = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(saved(X), model.predict_proba(X), atol=1e-5)


def test_keras_objects_are_patterns_that_fit_leaves_alone(data):
    X, Y = data
    optimizer, recall = keras.optimizers.SGD(1e-12), keras.metrics.Recall(name="found")
    metrics = [recall, keras.metrics.F1Score(threshold=0.5), "mse"]
    initializer = keras.initializers.RandomNormal(stddev=1)
    model = small(optimizer=optimizer, metrics=metrics, kernel_initializer=initializer).fit(X, Y)
    expected = recall_score(Y, model.predict(X), average="micro")
    assert model.history_["found"][-1] == pytest.approx(expected)
    assert model.history_["mse"][-1] == pytest.approx(np.mean((model.predict_proba(X) - Y) ** 2))
    assert len(model.history_["f1_score"][-1]) == 3
    assert model.model_.get_weights()[0].std() > 0.7
    assert not optimizer.built
    assert recall.result() == 0


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_divergence_is_an_error_that_leaves_no_model(data, optimizer):
    model = small(optimizer=optimizer, learning_rate=1e9)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        model.fit(*data)
    with pytest.raises(NotFittedError):
        model.predict(data[0])


def test_an_interrupt_ends_a_fit(data, request):
    timer = threading.Timer(0.2, _thread.interrupt_main)
    start = keras.callbacks.LambdaCallback(on_train_begin=lambda logs: timer.start())
    # One epoch of many steps. A background job starts with the signal ignored.
    data = [np.tile(part, (2000, 1)) for part in data]
    model = small(epochs=1, batch_size=1, early_stopping=False, callbacks=[start])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    with pytest.raises(KeyboardInterrupt):
        model.fit(*data)
    assert not hasattr(model, "history_")


def test_models_of_past_fits_are_freed(data):
    from skmlx.neural._steps import STEPS_CACHE

    small(activation="tanh").fit(sparse.eye_array(120), data[1])
    models = [weakref.ref(STEPS_CACHE._steps[-1].model), weakref.ref(small().fit(*data).model_)]
    for decay in range(1, 9):
        small(hidden_layer_sizes=(), activation="tanh", epochs=1, weight_decay=decay / 1000).fit(
            *data
        )
    gc.collect()
    assert [model() for model in models] == [None, None]


def test_wide_sparse_features_are_never_made_dense():
    n_rows, width = 40_000, 1_000_000
    columns = np.arange(n_rows) % 2 * (width - 1)
    X = sparse.csr_array((np.ones(n_rows), columns, np.arange(n_rows + 1)), (n_rows, width))
    model = small(hidden_layer_sizes=(), batch_size=4000, epochs=2, learning_rate=0.1)
    assert model.fit(X, columns > 0).score(X, columns > 0) == 1


def test_only_verbose_shows_progress(data, capfd):
    small().fit(*data)
    assert capfd.readouterr() == ("", "")
    small(verbose=1).fit(*data)
    assert "5/5" in capfd.readouterr().out
