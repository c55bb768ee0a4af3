"""At a tight tolerance, a row of weight k is k rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import estimator_checks

from skmlx import LabelTreeClassifier, LinearClassifier, LinearClassifierCV
from skmlx.datasets import make_multilabel

MODELS = [
    LinearClassifier(tol=1e-12),
    LinearClassifier("squared_hinge", tol=1e-12),
    LinearClassifier(class_weight="balanced", tol=1e-12),
    LabelTreeClassifier(n_children=3, tol=1e-12, random_state=0),
]
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("model", MODELS, ids=repr)
@given(seed=st.integers(0, 999), as_sparse=st.booleans(), as_classes=st.booleans())
def test_integer_weights_equal_repeated_rows(model, seed, as_sparse, as_classes):
    X, Y = make_multilabel(60, 12, 5, random_state=seed)
    X, y = sparse.csr_array(X * (X > 0)) if as_sparse else X, Y.argmax(axis=1) if as_classes else Y
    times = np.random.default_rng(seed).integers(4, size=60)
    times[np.unique(Y.argmax(axis=1), return_index=True)[1]] = 1
    rows = np.repeat(np.arange(60), times)
    weighted, repeated = clone(model).fit(X, y, times), clone(model).fit(X[rows], y[rows])
    method = "decision_function" if hasattr(model, "decision_function") else "predict_proba"
    rtol = 1e-5 if isinstance(model, LabelTreeClassifier) else 1e-7  # a tree keeps float32
    assert_allclose(getattr(weighted, method)(X), getattr(repeated, method)(X), rtol, 1e-9)


@pytest.mark.parametrize("model", [*MODELS, LinearClassifierCV(tol=1e-12)], ids=repr)
@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_scikit_learn_finds_weights_equal_to_repeated_rows(model, storage):
    check = getattr(estimator_checks, f"check_sample_weight_equivalence_on_{storage}_data")
    check(type(model).__name__, model)
