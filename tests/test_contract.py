"""The contract that every estimator keeps."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn import model_selection as sk
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import accuracy_score, get_scorer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import skmlx.base
from skmlx import metrics, model_selection
from tests.estimators import (
    UNLIKE_REPEATED_ROWS,
    default,
    estimator_classes,
    features_for,
    learnable,
    solved_tightly,
    takes_text,
)

NAMES = np.array(["a", "b", "c", "d"])
NEED_EVERY_CELL = {
    *["BRkNN", "MLkNN", "LabelTreeClassifier", "VotingClassifier", "LabelEmbeddingClassifier"],
    *["LabelPowerset", "OutputCodeClassifier", "RAkEL", "LabelPartitionClassifier"],
}


@pytest.fixture(params=estimator_classes(), scope="module")
def cls(request):
    return request.param


@pytest.fixture
def model(cls):
    return default(cls)


@pytest.fixture(scope="module")
def fitted(cls):
    model = default(cls)
    X, Y = learnable(model)
    return model.fit(X, Y), X, Y


@pytest.fixture
def numeric(model):
    if takes_text(model):
        pytest.skip("takes text")
    return model


def tags(Y):
    return [NAMES[row == 1].tolist() for row in Y]


def with_stored_zeros(Y):
    matrix = sparse.coo_matrix(np.ones_like(Y))
    matrix.data = Y.ravel().copy()
    return matrix


def test_outputs_have_the_shape_and_range_of_the_contract(fitted):
    model, X, Y = fitted
    predicted, proba = model.predict(X), model.predict_proba(X)
    assert type(predicted) is type(proba) is np.ndarray
    assert predicted.dtype == Y.dtype
    assert predicted.shape == proba.shape == Y.shape
    assert 0 < proba.min() <= proba.max() < 1
    assert model.n_labels_ == 4
    assert_array_equal(model.classes_, np.arange(4))
    assert model.score(X, Y) == accuracy_score(Y, predicted) > 0.8


def test_the_empty_set_is_learnt(fitted):
    model, X, Y = fitted
    assert model.predict(X[~Y.any(axis=1)]).any(axis=1).mean() < 0.2


def test_top_k_lists_the_highest_probabilities(fitted):
    model, X, _ = fitted
    indices, scores = model.predict_top_k(X, 2)
    proba = model.predict_proba(X)
    assert_allclose(scores, -np.sort(-proba, axis=1)[:, :2], atol=1e-6)
    assert_allclose(np.take_along_axis(proba, indices, axis=1), scores, atol=1e-6)
    with pytest.raises(ValueError, match="only 4 labels"):
        model.predict_top_k(X, 5)


def test_batches_and_threads_do_not_change_predictions(fitted, monkeypatch):
    model, X, _ = fitted
    proba, predicted = model.predict_proba(X), model.predict(X)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(model.predict_proba, [X] * 4):
            assert_array_equal(result, proba)
    monkeypatch.setattr(type(model), "_batch_rows", lambda self: 50)
    assert_allclose(model.predict_proba(X), proba, atol=1e-5)
    assert_array_equal(model.predict(X), predicted)


def test_a_pickled_model_predicts_the_same(fitted):
    model, X, _ = fitted
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_sparse_output_is_csr(model, fitted):
    reference, X, Y = fitted
    predicted = model.set_params(sparse_output=True).fit(X, Y).predict(X)
    assert (predicted.format, predicted.dtype) == ("csr", Y.dtype)
    assert_array_equal(predicted.toarray(), reference.predict(X))


@pytest.mark.parametrize(
    ("form", "dtype", "named"),
    [
        pytest.param(lambda Y: np.asfortranarray(Y, dtype=bool), bool, False, id="bool"),
        pytest.param(lambda Y: Y.astype(float).tolist(), float, False, id="nested"),
        pytest.param(with_stored_zeros, np.int64, False, id="sparse"),
        pytest.param(lambda Y: pd.DataFrame(Y, None, NAMES, "int8"), np.int8, True, id="pandas"),
        pytest.param(lambda Y: pl.DataFrame(Y, list(NAMES)), np.int64, True, id="polars"),
        pytest.param(tags, np.int64, True, id="tags"),
    ],
)
def test_every_target_form_gives_the_same_model(model, fitted, form, dtype, named):
    reference, X, Y = fitted
    model.fit(X, form(Y))
    assert model.predict(X).dtype == dtype
    assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-6)
    assert_array_equal(model.label_names_, NAMES if named else np.arange(4))
    assert model.score(X, form(Y)) == reference.score(X, Y)


@pytest.mark.parametrize("classes", [["no", "yes"], [3, 7, 11]])
def test_a_class_vector_makes_an_ordinary_classifier(model, classes):
    index = np.arange(90) % len(classes)
    X, y = features_for(model, np.eye(len(classes))[index]), np.array(classes)[index]
    proba = model.fit(X, y).predict_proba(X)
    assert_array_equal(model.classes_, classes)
    assert_allclose(proba.sum(axis=1), 1)
    assert model.score(X, y) == np.mean(model.predict(X) == y) > 0.9
    assert_array_equal(model.predict_top_k(X, 1)[0][:, 0], proba.argmax(axis=1))


def test_a_single_column_of_classes_warns(model):
    index = np.arange(30) % 3
    with pytest.warns(DataConversionWarning):
        model.fit(features_for(model, np.eye(3)[index]), index[:, None])
    assert_array_equal(model.classes_, [0, 1, 2])


@pytest.mark.parametrize("n_labels", [1, 2, 4])
def test_scikit_learns_probability_tools_work_for_any_number_of_labels(model, n_labels):
    X, Y = learnable(model, n_labels)
    assert sk.cross_val_predict(model, X, Y, cv=2, method="predict_proba").shape == Y.shape
    assert model.fit(X, Y).predict(X).shape == Y.shape
    for scoring in ["roc_auc", "average_precision"]:
        assert get_scorer(scoring)(model, X, Y) > 0.9


def test_constant_labels_get_constant_predictions(model):
    X, Y = learnable(model)
    Y[:, 0], Y[:, 2] = 0, 1
    predicted, proba = model.fit(X, Y).predict(X), model.predict_proba(X)
    assert_array_equal(predicted[:, [0, 2]], Y[:, [0, 2]])
    assert proba[:, 0].max() < 0.05 < 0.95 < proba[:, 2].min()
    assert (predicted == Y).mean() > 0.9


def test_a_target_with_no_label_on_is_learnt(model):
    X, Y = learnable(model, n_rows=20)
    assert not model.fit(X, 0 * Y).predict(X).any()


def test_missing_cells_are_left_out_or_refused_with_a_way_out(model):
    X, Y = learnable(model, n_rows=200)
    partial = Y.astype(float)
    # Read as "off", these would turn most of the label's positive rows against it.
    partial[np.flatnonzero(Y[:, 1])[25:], 1] = np.nan
    if type(model).__name__ in NEED_EVERY_CELL:
        with pytest.raises(ValueError, match=r"not annotated.*BinaryRelevance"):
            model.fit(X, partial)
        return
    assert model.fit(X, partial).predict(X)[Y[:, 1] == 1, 1].mean() > 0.8
    assert model.score(X, partial) >= model.score(X, Y)


def test_rows_of_no_weight_do_not_mislead(model):
    X, Y = learnable(model, n_rows=240)
    wrong = np.arange(240) % 3 > 0
    misleading = np.where(wrong[:, None], 1 - Y, Y)
    with config_context(enable_metadata_routing=True):
        Pipeline([("model", model)]).fit(X, misleading, sample_weight=~wrong)
    assert (model.predict(X) == Y).mean() > 0.8


def test_integer_weights_equal_repeated_rows(model):
    if any(family in type(model).__name__ for family in UNLIKE_REPEATED_ROWS):
        pytest.skip("its method counts rows")
    X, Y = learnable(model, 6)
    X = X + np.random.default_rng(1).normal(size=X.shape)
    weight = np.random.default_rng(2).integers(4, size=len(Y))

    def fit(rows, **params):
        copy = solved_tightly(model)
        if copy.get_params().get("cv"):
            copy.set_params(cv=sk.PredefinedSplit(rows % 3))
        return copy.fit(X[rows], Y[rows], **params)

    every_row = np.arange(len(Y))
    weighted, repeated = fit(every_row, sample_weight=weight), fit(every_row.repeat(weight))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-5)
    assert_array_equal(weighted.predict(X), repeated.predict(X))


def test_a_failed_fit_leaves_the_model_as_it_was(model, fitted, monkeypatch):
    reference, X, Y = fitted
    earlier = pickle.loads(pickle.dumps(reference))

    def interrupted(self, *args, **kwargs):
        self.half_done_ = True
        raise KeyboardInterrupt

    monkeypatch.setattr(type(model), "_fit", interrupted)
    for target in (model, earlier):
        with pytest.raises(KeyboardInterrupt):
            target.fit(X, Y[:, :2])
        assert not hasattr(target, "half_done_")
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert_array_equal(earlier.predict_proba(X), reference.predict_proba(X))


def test_a_seed_fixes_the_model_for_any_n_jobs_without_global_state(model, fitted):
    reference, X, Y = fitted
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=2)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    assert_array_equal(model.fit(X, Y).predict_proba(X), reference.predict_proba(X))
    type(model)().fit(X, Y)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def read_only(X):
    X = X.copy()
    X.setflags(write=False)
    return X


def wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize("form", [read_only, wide_indices, sparse.csc_matrix, pl.DataFrame])
def test_every_feature_form_is_learnt_and_left_unchanged(numeric, form):
    X, Y = learnable(numeric)
    features = form(X)
    assert numeric.fit(features, Y).score(features, Y) > 0.7
    assert numeric.n_features_in_ == X.shape[1]
    assert_array_equal(features.toarray() if sparse.issparse(features) else features, X)


@pytest.mark.filterwarnings("error:.*feature names")
def test_a_frame_passes_through_the_parts_without_a_warning(numeric):
    X, Y = learnable(numeric)
    frame = pd.DataFrame(X).add_prefix("x")
    assert numeric.fit(frame, Y).score(frame, Y) > 0.8
    assert numeric.predict_top_k(frame, 1)[0].shape == (len(Y), 1)


def test_a_malformed_sparse_matrix_is_an_error(numeric, fitted):
    reference, X, Y = fitted
    broken = sparse.csr_array(X)
    broken.indices[3] = 10**6
    for call in (lambda: numeric.fit(broken, Y), lambda: reference.predict(broken)):
        with pytest.raises(ValueError, match="malformed"):
            call()


def test_grid_search_over_a_pipeline_takes_tag_lists(model):
    X, Y = learnable(model)
    rows = tags(Y)
    rows[0].append("seen-once")
    nested = "estimator" in model.get_params() and "C" in model._base().get_params()
    grid = {"model__estimator__C": [1e-6, 10]} if nested else {"model__sparse_output": [True]}
    search = sk.GridSearchCV(
        Pipeline([("same", FunctionTransformer()), ("model", model)]),
        grid,
        cv=model_selection.MultilabelStratifiedKFold(2),
        scoring=metrics.get_scorer("f1_micro"),
        error_score="raise",
    )
    with pytest.warns(metrics.UnseenLabelsWarning):
        assert search.fit(X, rows).best_score_ > 0.8
    assert set(skmlx.predict_labels(search, X[:1], k=5)[0]) == {*NAMES, "seen-once"}
    assert clone(model).get_params() == model.get_params()
