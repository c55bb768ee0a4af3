"""A user's loss, against the built-in cross-entropy and against NumPy."""

import pickle
from functools import partial

import keras
import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import skmlx
from tests.neural.networks import cross_entropy_cells, small


def soft_f1(y_true, y_pred):
    return -2 * ops.sum(y_true * y_pred) / ops.sum(y_true + y_pred)


def with_gaps(Y):
    return np.where(np.random.default_rng(0).random(Y.shape) < 0.3, np.nan, Y)


@pytest.mark.parametrize(
    "loss",
    [
        cross_entropy_cells,
        keras.losses.BinaryCrossentropy(),
        keras.losses.BinaryCrossentropy(from_logits=True),
        partial(keras.losses.binary_crossentropy, from_logits=True),
        lambda y, z, from_logits=True: keras.losses.binary_crossentropy(y, z, from_logits),
    ],
)
def test_cross_entropy_in_any_form_honours_gaps_and_weights_as_the_built_in_does(loss, data):
    X, Y = data[0], with_gaps(data[1])
    weight = np.random.default_rng(1).random(Y.shape)
    ours, given = (
        small(loss=choice, class_weight="balanced").fit(X, Y, sample_weight=weight)
        for choice in ("cross_entropy", loss)
    )
    assert_allclose(given.history_["loss"], ours.history_["loss"], rtol=1e-4)
    assert_allclose(given.predict_proba(X), ours.predict_proba(X), atol=1e-4)


def test_a_loss_for_each_row_trains_classes_and_sparse_rows_as_the_built_in_does(data):
    X, Y = data
    weight, mostly_zeros = np.arange(1, len(X) + 1), sparse.csr_array(X * (X > 1.5))
    for features, y, loss in [
        (X, Y.sum(axis=1), keras.losses.CategoricalCrossentropy()),
        (X, Y[:, 0], keras.losses.binary_crossentropy),
        (mostly_zeros, Y, keras.losses.binary_crossentropy),
    ]:
        ours = small().fit(features, y, sample_weight=weight)
        given = small(loss=loss).fit(features, y, sample_weight=weight)
        assert_allclose(given.predict_proba(features), ours.predict_proba(features), atol=1e-4)


def test_a_negative_loss_of_the_whole_batch_is_minimised_and_stops_early(data):
    X, Y = data
    model = small(loss=soft_f1, batch_size=len(X), epochs=500, learning_rate=0.1, patience=3)
    proba = model.fit(X, Y, validation_data=(X, Y)).predict_proba(X)
    expected = -2 * (Y * proba).sum() / (Y + proba).sum()
    assert model.history_["val_loss"][model.best_epoch_] == pytest.approx(expected, rel=1e-4)
    assert expected < -0.85
    assert model.n_iter_ < 500


def test_a_loss_too_coarse_for_the_weights_is_refused(data):
    X, Y = data
    with pytest.raises(ValueError, match=r"whole batch, but sample_weight .* shape \(n_rows,\)"):
        small(loss=soft_f1).fit(X, Y, sample_weight=np.arange(len(X)))
    with pytest.raises(ValueError, match=r"each row, but NaN in Y, .* \(n_rows, n_labels\)"):
        small(loss=keras.losses.CosineSimilarity()).fit(X, with_gaps(Y))


def test_what_is_no_loss_is_refused(data):
    with pytest.raises(ValueError, match=r"returned the shape \(3,\)"):
        small(loss=lambda y_true, y_pred: ops.mean(y_pred, axis=0)).fit(*data)
    with pytest.raises(TypeError, match=r"Pass an instance: Huber\(\)"):
        small(loss=keras.losses.Huber).fit(*data)


@pytest.mark.filterwarnings("ignore:.*will need trusted")
@pytest.mark.parametrize(
    ("loss", "trusted"),
    [
        (keras.losses.BinaryFocalCrossentropy(gamma=1, from_logits=True), []),
        (cross_entropy_cells, [cross_entropy_cells]),
    ],
)
def test_a_stored_model_keeps_its_loss(loss, trusted, data, tmp_path):
    model = small(loss=loss).fit(*data)
    skmlx.save(model, tmp_path / "model.skmlx")
    loaded = skmlx.load(tmp_path / "model.skmlx", trusted=trusted)
    for again in loaded, pickle.loads(pickle.dumps(model)), model:
        assert_array_equal(clone(again).fit(*data).history_["loss"], model.history_["loss"])
