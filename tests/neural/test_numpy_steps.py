"""Training in NumPy, against the same training by TensorFlow's automatic differentiation."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from skmlx.neural import _examples
from tests.neural.networks import small

# A metric changes no step, but only Keras can compute it.
IN_KERAS = {"metrics": ["mse"]}


def problem(width, target):
    """Dense rows if they are narrow, and otherwise sparse ones, of which some are empty."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, width))
    if width > 10:
        X = sparse.csr_array(X * (rng.random(X.shape) < 3 / width))
    if target == "classes":
        return X, rng.integers(4, size=90), rng.random(90)
    Y = np.where(rng.random((90, 3)) < 0.2, np.nan, rng.random((90, 3)) < 0.4)
    return X, Y, rng.random(Y.shape)


@pytest.mark.parametrize(
    ("width", "target", "parameters"),
    [
        (6, "labels", {"hidden_layer_sizes": (7, 5), "dropout": 0.3, "early_stopping": True}),
        (6, "classes", {"weight_decay": 0.5, "class_weight": "balanced"}),
        (60, "classes", {"hidden_layer_sizes": ()}),
        (60, "labels", {"optimizer": "adam", "dropout": 0.5}),
        (5000, "labels", {"hidden_layer_sizes": (150,), "dropout": 0.5}),
    ],
)
def test_numpy_and_tensorflow_train_the_same_network(width, target, parameters):
    X, y, weight = problem(width, target)
    ours = small(**parameters).fit(X, y, weight)
    theirs = small(**parameters, **IN_KERAS).fit(X, y, weight)
    for name, losses in ours.history_.items():
        np.testing.assert_allclose(losses, theirs.history_[name], rtol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("width", [6, 60])
def test_each_goes_on_from_the_optimizer_state_of_the_other(width):
    X, Y, _ = problem(width, "labels")
    model = small(dropout=0.3)
    for metrics in [None, ["mse"], None, ["mse"], None]:
        model = pickle.loads(pickle.dumps(model.set_params(metrics=metrics).partial_fit(X, Y)))
    expected = small(dropout=0.3).fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("width", [6, 60])
def test_chunks_scaled_one_by_one_give_the_same_model(width, monkeypatch):
    X, Y, _ = problem(width, "labels")
    model = small(hidden_layer_sizes=(7,), dropout=0.3, batch_size=7, early_stopping=True)
    expected = model.fit(X, Y).predict_proba(X)
    monkeypatch.setattr(_examples, "BATCH_CELLS", 1)
    monkeypatch.setattr(_examples, "_CHUNK_CELLS", 1)
    np.testing.assert_array_equal(model.fit(X, Y).predict_proba(X), expected)


def test_dropout_keeps_its_share_of_units(data):
    # A blank row wakes no unit, so only those kept for the other row move their biases.
    X, Y = data[0][:2], [[0], [1]]
    settings = {"hidden_layer_sizes": 4000, "epochs": 1, "scale_features": False}
    X[1] = 0
    moved = [
        np.count_nonzero(small(**settings, dropout=rate).fit(X, Y).network_.variables[1])
        for rate in (0, 0.3)
    ]
    assert moved[1] / moved[0] == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_many_rows_are_predicted_as_each_alone(data, form):
    X, Y = data
    model = small(hidden_layer_sizes=(8200, 3), epochs=1).fit(X, Y)
    found = model.predict_proba(form(np.tile(X, (5, 1))))
    np.testing.assert_allclose(found, np.tile(model.predict_proba(form(X)), (5, 1)), atol=1e-9)
