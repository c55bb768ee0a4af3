"""Features, outputs and bad input."""

import random
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from skmlx import NeuralClassifier
from tests.neural.networks import convolution, one_layer, pooling, small


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "linear", "gelu"])
@pytest.mark.parametrize("target", ["labels", "classes"])
def test_the_keras_model_gives_the_same_probabilities_from_raw_features(data, activation, target):
    X, y = data[0] * 20 + 5, data[1] if target == "labels" else data[1].sum(axis=1)
    model = small(hidden_layer_sizes=(8, 4), activation=activation, dropout=0.2).fit(X, y)
    np.testing.assert_allclose(model.model_(X), model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    ("n_features", "sizes", "y", "n_parameters"),
    [(400, (50, 25), np.eye(5), 21_455), (117, (32, 8), list("abbab"), 4_049)],
)
def test_the_model_has_no_weights_but_those_of_its_layers(n_features, sizes, y, n_parameters):
    model = small(hidden_layer_sizes=sizes, epochs=1).fit(np.eye(5, n_features), y)
    assert model.model_.count_params() == n_parameters


def test_defaults_learn_from_a_few_rows_of_any_scale():
    X = np.random.default_rng(0).normal(size=(560, 3))
    Y = np.column_stack([X[:, 0] > 0, X[:, 1] * X[:, 2] > 0])
    X = X * [1e-6, 1e5, 1] + [0, 0, 1.7e9]
    model = NeuralClassifier(random_state=0).fit(X[:60], Y[:60])
    assert np.mean(model.predict(X[60:]) == Y[60:]) > 0.88


@pytest.mark.parametrize("density", [0.03, 0.6, 1])
def test_sparse_and_dense_features_give_one_model(data, density):
    X = sparse.random_array((120, 40), density=density, rng=0).toarray()
    X[:, 0] = data[0][:, 0] * 100
    X[:40] = 0
    expected = small(batch_size=1, epochs=1).fit(X, data[1]).predict_proba(X)
    X = sparse.csr_array(X)
    found = small(batch_size=1, epochs=1).fit(X, data[1]).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_wild_cell_does_not_spoil_its_column(form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    y = X @ [2, 0.5, 0.5, 0, 0] + rng.logistic(size=len(X)) > 0

    def auc(cell):
        train = X[:2000].copy()
        train[y.argmax(), 0] = cell
        model = NeuralClassifier(random_state=0).fit(form(train), y[:2000])
        return roc_auc_score(y[2000:], model.decision_function(form(X[2000:])))

    clean = auc(X[y.argmax(), 0])
    assert clean > 0.8
    assert [auc(999_999), auc(1e9)] == pytest.approx([clean, clean], abs=0.01)


def test_the_keras_model_clips_wild_cells_too_and_can_be_saved(data, tmp_path):
    import keras

    X, Y = data
    X, Y = np.tile(X, (3, 1)), np.tile(Y, (3, 1))
    X[0, 0], X[1, 1], X[:8, 2] = 1e9, -1e6, np.arange(100, 180, 10)
    model = small().fit(X, Y)
    model.model_.save(tmp_path / "model.keras")
    saved = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(saved(X), model.predict_proba(X), atol=1e-5)


def test_constant_labels_are_constant_for_any_row(data):
    X, Y = data
    Y = np.column_stack([Y[:, 0], np.zeros(len(X)), np.ones(len(X)), np.full(len(X), np.nan)])
    probabilities = small().fit(X, Y).predict_proba(X * 1000)
    np.testing.assert_allclose(probabilities[:, 1:], np.tile([0, 1, 0], (len(X), 1)), atol=1e-6)


def test_a_feature_that_never_varied_in_training_has_no_effect(data):
    X, Y = data
    model = small().fit(np.hstack([X, np.tile([0, 3], (len(X), 1))]), Y)
    first, second = (model.predict_proba([[*X[0], *rest]]) for rest in ([0, 3], [9, -9]))
    np.testing.assert_array_equal(first, second)


def test_own_network_learns_images_and_repeats_under_a_seed():
    rng = np.random.default_rng(0)
    Y = rng.random((150, 2)) < 0.5
    X = rng.random((150, 6, 6, 1))
    X[Y[:, 0], 1] += 1
    X[Y[:, 1], :, 4] += 1
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    first, second = (small(network=convolution, learning_rate=0.02).fit(X, Y) for _ in "12")
    assert first.score(X, Y) > 0.95
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    np.testing.assert_allclose(first.model_(X), first.predict_proba(X), atol=1e-5)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002
    with pytest.raises(ValueError, match=r"shape \(6, 5, 1\).*\(6, 6, 1\)"):
        first.predict(X[:, :, :5])


def test_own_network_takes_sparse_rows_and_mini_batches(data):
    X, Y = data
    model = small(network=one_layer).partial_fit(sparse.csr_array(X), Y).partial_fit(X, Y)
    expected = small(network=one_layer, epochs=2).fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(sparse.csr_array(X)), expected, atol=1e-6)


def test_a_penalty_in_the_network_is_part_of_the_loss(data):
    def penalised(inputs):
        import keras

        return keras.layers.Dense(8, "relu", kernel_regularizer=keras.regularizers.L2(1))(inputs)

    plain, extra = (
        small(network=network, learning_rate=1e-12, epochs=1).fit(*data)
        for network in (one_layer, penalised)
    )
    penalty = np.sum(extra.model_.get_weights()[0] ** 2)
    assert extra.history_["loss"][0] - plain.history_["loss"][0] == pytest.approx(penalty, 1e-4)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"hidden_layer_sizes": (4, 0)}, "hidden_layer_sizes must be an integer"),
        ({"hidden_layer_sizes": (10**6, 10**6)}, "GB of memory"),
        ({"dropout": 1}, "dropout must be"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"epochs": 0}, "epochs"),
        ({"batch_size": "all"}, "batch_size"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"activation": "rellu"}, "rellu"),
        ({"optimizer": "adom"}, "adom"),
        ({"metrics": "auc"}, "metrics must be a list"),
        ({"callbacks": [print]}, "keras.callbacks.Callback"),
        ({"class_weight": "equal"}, "class_weight must be"),
        ({"class_weight": {"spam": 2}}, "spam"),
        ({"network": "resnet"}, "network must be a function"),
        ({"network": lambda inputs: None}, "returned a NoneType"),
    ],
)
def test_bad_parameters_are_named(data, parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        small(**parameters).fit(*data)


def test_bad_data_is_named(data):
    X, Y = data
    with pytest.raises(ValueError, match="Pass network="):
        small().fit(X.reshape(-1, 2, 3), Y)
    with pytest.raises(ValueError, match="vector of classes"):
        small(loss="asymmetric").fit(X, Y.sum(axis=1))
    with pytest.raises(ValueError, match="must be a pair"):
        small().fit(X, Y, validation_data=X)
    with pytest.raises(ValueError, match="5 rows of X, but 120"):
        small().fit(X, Y, validation_data=(X[:5], Y))
    with pytest.raises(ValueError, match="overflows"):
        small(activation="gelu").fit(X, Y).predict(X * 1e200)


@pytest.mark.parametrize("shape", [(32, 32, 3), (3072,)])
def test_a_memory_map_of_pixels_is_read_in_chunks(tmp_path, shape):
    rng = np.random.default_rng(0)
    X = np.memmap(tmp_path / "pixels", np.uint8, "w+", shape=(30_000, *shape))
    X[:] = rng.integers(256, size=X.shape, dtype=np.uint8)
    Y = rng.random((len(X), 2)) < 0.5
    model = small(network=pooling if len(shape) > 1 else None, epochs=1, learning_rate=1e-5)
    model.fit(X[:9], Y[:9]).predict(X[:9])
    tracemalloc.start()
    model.fit(X, Y, validation_data=(X, Y))
    found = model.predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    np.testing.assert_allclose(found[:50], model.predict_proba(X[:50].astype(float)), atol=1e-5)


def test_weights_that_do_not_fit_the_layers_fail_the_check_of_the_state(data):
    network = small(dropout=0.5).fit(*data).network_
    network.check_state()
    network.variables[0] = network.variables[0][:-1]
    with pytest.raises(ValueError, match=r"shapes \[\(5, 8\)"):
        network.check_state()
