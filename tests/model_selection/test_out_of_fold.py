import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skmlx import LinearClassifier
from skmlx._data.labels import read_labels
from skmlx._data.training import TrainingSet
from skmlx.model_selection import MultilabelStratifiedKFold, cross_val_predict
from skmlx.model_selection._folds import make_folds
from tests.metrics.cases import problem, with_holes

Y, X, _ = problem(1, n_rows=60, n_labels=3)
FOLDS = list(MultilabelStratifiedKFold(3, shuffle=True, random_state=0).split(X, Y))


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
@pytest.mark.parametrize("y", [Y, Y[:, 0], np.array(list("cab"))[X.argmax(axis=1)]])
def test_results_equal_scikit_learns(method, y):
    model = OneVsRestClassifier(LogisticRegression())
    expected = model_selection.cross_val_predict(model, X, y, cv=FOLDS, method=method)
    found = cross_val_predict(model, X, y, cv=FOLDS, method=method)
    (assert_array_equal if method == "predict" else assert_allclose)(found, expected)


@pytest.mark.parametrize(
    "model",
    [
        LinearClassifier(),
        make_pipeline(StandardScaler(), LinearClassifier()),
        RandomForestClassifier(5, random_state=0),
        MultiOutputClassifier(LogisticRegression()),
    ],
)
def test_labels_that_are_constant_in_a_fold_keep_their_columns(model):
    tags = [["always", *["x"] * row[0], *["once"] * (at == 0)] for at, row in enumerate(Y)]
    sets, proba = cross_val_predict(model, X, tags, cv=3, method=["predict", "predict_proba"])
    assert proba[:, 0].min() > 0.99
    assert proba[0, 1] < 0.01
    assert np.mean(sets[:, 2] == Y[:, 0]) > 0.6
    assert_array_equal(sets, proba > 0.5)


def test_a_class_that_a_fold_lacks_gets_no_probability():
    y = np.where(np.arange(60) == 0, 0, 1 + Y[:, 0])
    for model in (LogisticRegression(), make_pipeline(StandardScaler(), LinearClassifier())):
        proba = cross_val_predict(model, X, y, cv=3, method="predict_proba")
        assert proba[0, 0] == 0
        assert_allclose(proba.sum(axis=1), 1)


def test_an_integer_means_shuffled_stratified_folds_for_any_n_jobs_and_sparse_labels():
    expected = cross_val_predict(LinearClassifier(), X, Y, cv=FOLDS)
    model = LinearClassifier(sparse_output=True)
    found = cross_val_predict(model, X, sparse.csr_array(Y), cv=3, n_jobs=2)
    assert_array_equal(found.toarray(), expected)


def test_weights_and_unannotated_cells_reach_each_fold():
    weight, holed, (train, test) = np.linspace(0.1, 5, 60), with_holes(Y, 0), FOLDS[0]
    found = cross_val_predict(
        LinearClassifier(),
        X,
        holed,
        cv=FOLDS,
        method="predict_proba",
        params={"sample_weight": weight},
    )
    model = LinearClassifier().fit(X[train], holed[train], weight[train])
    assert_allclose(found[test], model.predict_proba(X[test]), rtol=1e-5)


def test_an_integer_keeps_groups_whole():
    rng = np.random.default_rng(0)
    groups, noise = np.arange(120) // 2, rng.random((60, 5))
    X = noise[groups] + rng.normal(scale=1e-3, size=(120, 5))
    options = {"X": X, "y": Y[groups], "estimator": KNeighborsClassifier(1)}
    assert np.mean(cross_val_predict(**options) == Y[groups]) > 0.8
    assert np.mean(cross_val_predict(**options, groups=groups) == Y[groups]) < 0.65


def test_a_precomputed_kernel_is_cut_both_ways():
    found = cross_val_predict(OneVsRestClassifier(SVC(kernel="precomputed")), X @ X.T, Y)
    assert_array_equal(found, cross_val_predict(OneVsRestClassifier(SVC(kernel="linear")), X, Y))


def test_inner_folds_cope_with_tiny_inputs():
    assert [len(make_folds(3, TrainingSet(X[:n], read_labels(Y[:n])))) for n in (1, 2, 3)] == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": FOLDS[:2]}, "test each row once"),
        ({"cv": 61}, "61 folds of 60 rows"),
        ({"cv": "five"}, "cv must be"),
        ({"method": "transform"}, "method must be"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        cross_val_predict(LinearClassifier(), X, Y, **options)
