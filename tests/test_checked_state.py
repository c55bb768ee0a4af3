"""State that would lead a kernel out of bounds is refused."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from skmlx import BRkNN, LabelTreeClassifier, LinearClassifier
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(100, 400, 6, sparse=True, random_state=0)


def out_of_bounds(matrix):
    matrix = matrix.copy()
    matrix.indices[0] = matrix.shape[1]
    return matrix


@pytest.mark.parametrize(
    ("model", "name", "damage"),
    [
        (LinearClassifier(), "coef_", lambda coef: coef[1:]),
        (LinearClassifier(), "intercept_", lambda intercept: intercept[1:]),
        (LabelTreeClassifier(), "trees_", lambda trees: []),
        (BRkNN(), "labels_", out_of_bounds),
        (BRkNN(), "n_neighbors_", lambda n: 101),
    ],
)
def test_a_damaged_estimator_is_refused(model, name, damage):
    model.fit(X, Y).check_state()
    setattr(model, name, damage(getattr(model, name)))
    with pytest.raises(ValueError, match=r"label"):
        model.check_state()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("first_child", lambda first: first[::-1]),
        ("first_child", lambda first: first.astype(float)),
        ("leaves", np.zeros_like),
        ("intercepts", lambda intercepts: intercepts[1:]),
        ("weights", out_of_bounds),
        ("weights", sparse.csc_array),
    ],
)
def test_a_damaged_tree_is_refused(name, damage):
    (tree,) = LabelTreeClassifier(n_children=2, random_state=0).fit(X, Y).trees_
    tree.check_state()
    with pytest.raises(ValueError, match="tree"):
        replace(tree, **{name: damage(getattr(tree, name))}).check_state()


@pytest.mark.parametrize("rows", [out_of_bounds(X), X.tocsc(), np.ones(3), np.ones((0, 3))])
def test_damaged_neighbour_rows_are_refused(rows):
    with pytest.raises(ValueError, match=r"malformed|stored rows"):
        replace(BRkNN().fit(X, Y).search_, X=rows).check_state()
