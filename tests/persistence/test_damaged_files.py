"""A file that is damaged, foreign or too new is refused before compiled code sees it."""

import pickle
import shutil

import numpy as np
import pytest
import skops.io
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import skmlx
from skmlx import BinaryRelevance
from skmlx.persistence import ModelFileError
from tests.estimators import learnable
from tests.persistence.archives import rewrite, rewrite_arrays, rewrite_model_node
from tests.persistence.store_models import FOLDER

X, Y = learnable(None, n_labels=3, n_rows=40)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: content[:60] + bytes(8) + content[68:], "damaged"),
        (lambda content: b"", "not a skmlx model"),
        (lambda content: pickle.dumps(GaussianNB()), "not a skmlx model"),
        (lambda content: skops.io.dumps(GaussianNB()), "not a skmlx model"),
    ],
)
def test_a_broken_or_foreign_file_is_named_as_such(change, message, path):
    skmlx.save(BinaryRelevance().fit(X, Y), path)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ModelFileError, match=f"model.skmlx is .*{message}"):
        skmlx.load(path)


def test_a_changed_bit_in_the_weights_is_noticed(path):
    rows = np.random.default_rng(0).normal(size=(len(Y), 300))
    skmlx.save(skmlx.BRkNN().fit(rows, Y), path)
    content = bytearray(path.read_bytes())
    content[content.index(rows[5].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match="damaged"):
        skmlx.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    skmlx.save(BinaryRelevance(), path)
    rewrite(path, "skmlx.json", lambda content: b'{"format": 99}')
    with pytest.raises(ModelFileError, match=r"format 99.*Upgrade"):
        skmlx.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2 of skmlx.LinearClassifier"),
        ({"type": "skmlx.FutureClassifier"}, "has no skmlx.FutureClassifier"),
        ({"type": "skmlx.linear._classifier.LinearClassifier"}, "has no skmlx.linear._classifier"),
        ({"type": "skmlx.save"}, "not trusted: skmlx.save"),
        ({"type": "fractions.Fraction"}, "not trusted: fractions.Fraction"),
        ({"params": {"colour": 1}}, "colour"),
        ({"state": {"predict": 1}}, "no state named predict"),
        ({"state": {"coef_": {"node": -1}}}, "damaged"),
        ({"state": {"coef_": {"node": 10**6}}}, "damaged"),
        ({"state": {"n_iter_": 1}}, "damaged"),
    ],
)
def test_a_node_that_this_release_did_not_write_is_refused(change, message, path):
    skmlx.save(skmlx.LinearClassifier().fit(X, Y), path)
    rewrite_model_node(path, lambda node: node.update(change))
    with pytest.raises(ModelFileError, match=message):
        skmlx.load(path)


def test_an_array_of_pickled_objects_is_refused(path):
    skmlx.save(skmlx.LinearClassifier().fit(X, Y), path)
    rewrite_arrays(path, ".npy", lambda array: array.astype(object))
    with pytest.raises(ModelFileError, match="allow_pickle"):
        skmlx.load(path)


@pytest.mark.parametrize(
    ("base", "field", "value"),
    [
        (DecisionTreeClassifier(), "left_child", 10**6),
        (DecisionTreeClassifier(), "right_child", 0),
        (DecisionTreeClassifier(), "feature", X.shape[1]),
        (ensemble.GradientBoostingClassifier(n_estimators=2), "feature", -5),
        (ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2), "left", 10**6),
        (KNeighborsClassifier(leaf_size=4), "idx_end", 10**6),
    ],
)
def test_a_foreign_tree_that_points_outside_itself_is_refused(base, field, value, path):
    def damage(array):
        if field in (array.dtype.names or ()):
            array[field][0] = value
        return array

    skmlx.save(BinaryRelevance(base).fit(X, Y), path)
    rewrite_arrays(path, ".npy", damage)
    with pytest.raises(ModelFileError, match="out of bounds"):
        skmlx.load(path)


def far_outside(array):
    return array + 10**6 if array.dtype.kind == "i" else array


def one_short(array):
    return array[..., :-1] if array.dtype.kind == "f" and array.ndim else array


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("chain-beam", far_outside),
        ("chain-beam", one_short),
        ("chains", far_outside),
        ("chains", one_short),
        ("linear-hinge", one_short),
        ("relevance-hinge", one_short),
        ("tree", far_outside),
        ("tree", one_short),
    ],
)
@pytest.mark.parametrize("file_format", [1, 2])
def test_indices_and_shapes_that_kernels_trust_are_checked(name, damage, file_format, path):
    shutil.copy(FOLDER / "format1" / f"{name}.skmlx", path)
    undamaged = skmlx.load(path)
    if file_format == 2:
        skmlx.save(undamaged, path)
    rewrite_arrays(path, ".npy", damage)
    with pytest.raises(ModelFileError, match="damaged"):
        skmlx.load(path)


@pytest.mark.parametrize(
    ("model", "matrix"),
    [
        (LogisticRegression(), lambda model: model.sparsify().coef_),
        (skmlx.BRkNN(), lambda model: model.labels_),
        (skmlx.LabelTreeClassifier(), lambda model: model.trees_[0].weights),
    ],
)
def test_a_sparse_matrix_that_points_outside_itself_is_refused(model, matrix, path):
    matrix(model.fit(X, Y[:, 0])).indices[0] = 10**6
    skmlx.save(make_pipeline(model), path)
    with pytest.raises(ModelFileError, match="indices do not fit"):
        skmlx.load(path)


def test_a_file_of_format_1_needs_trust_as_it_did():
    with pytest.raises(ModelFileError, match=r"not trusted: tests\.persistence\.samples\.largest"):
        skmlx.load(FOLDER / "format1" / "brknn-function.skmlx")
