from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score, mutual_info_score

from skmlx.datasets import describe, make_multilabel


def test_figures_follow_their_definitions():
    data = make_multilabel(300, 5, 8, random_state=0)
    Y, found = data.Y, describe(data)
    _, set_sizes = np.unique(Y, axis=0, return_counts=True)
    imbalance = Y.sum(axis=0).max() / Y.sum(axis=0)
    assert found.summary() == pytest.approx(
        {
            "n_rows": 300,
            "n_features": 5,
            "n_labels": 8,
            "cardinality": Y.sum(axis=1).mean(),
            "density": Y.mean(),
            "distinct_sets": len(set_sizes),
            "unique_sets": (set_sizes == 1).sum(),
            "empty_rows": (~Y.any(axis=1)).sum(),
            "missing_cells": 0,
            "unused_labels": 0,
            "mean_imbalance": imbalance.mean(),
            "max_imbalance": imbalance.max(),
        }
    )
    assert found.label_counts["label_3"] == Y[:, 3].sum()
    assert "cardinality" in repr(found)


@pytest.mark.parametrize("share_missing", [0, 0.2])
def test_dependencies_are_ranked_by_mutual_information_on_annotated_rows(share_missing):
    Y = make_multilabel(300, 5, 6, random_state=0).Y.astype(float)
    Y[np.random.default_rng(0).random(Y.shape) < share_missing] = np.nan
    expected = []
    for pair in combinations(range(6), 2):
        a, b = Y[:, pair][~np.isnan(Y[:, pair]).any(axis=1)].T
        expected.append([mutual_info_score(a, b) / np.log(2), np.corrcoef(a, b)[0, 1], a @ b])
    found = describe(Y, n_pairs=4).dependencies[["information", "correlation", "together"]]
    np.testing.assert_allclose(found, sorted(expected, reverse=True)[:4])


@pytest.mark.parametrize("Y", [np.zeros((3, 2)), np.ones((3, 1)), np.full((3, 2), np.nan)])
def test_labels_that_never_vary_have_no_dependencies(Y):
    assert describe(Y).dependencies.empty


@pytest.mark.parametrize("is_sparse", [False, True])
def test_made_data_is_learnable_dependent_and_long_tailed(is_sparse):
    data = make_multilabel(2000, 200, 24, sparse=is_sparse, random_state=0)
    assert sparse.issparse(data.X) == sparse.issparse(data.Y) == is_sparse
    X, Y, found = data.X, data.Y_frame.to_numpy(), describe(data)
    assert (
        f1_score(
            Y[1500:], RidgeClassifier().fit(X[:1500], Y[:1500]).predict(X[1500:]), average="micro"
        )
        > 0.5
    )
    assert found.max_imbalance > 8 and found.unused_labels == 0
    assert found.cardinality == pytest.approx(2.5, abs=0.25)
    assert found.dependencies.correlation[0] > 0.2


def test_made_data_repeats_under_a_seed_and_impossible_sizes_are_refused():
    first, second = (make_multilabel(20, random_state=3) for _ in range(2))
    np.testing.assert_array_equal(np.hstack(list(first)), np.hstack(list(second)))
    with pytest.raises(MemoryError, match="sparse=True"):
        make_multilabel(10**7, 10**7)
