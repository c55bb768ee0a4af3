"""The extra trees in AutoClassifier files of format 1, which do not load across sklearn 1.10."""

import json
import shutil

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier

import skmlx
from skmlx.persistence import ModelFileError, StoredForest
from skmlx.persistence._format1._forest import stored_forest
from skmlx.persistence._walk import descendants
from tests.persistence.archives import members, rewrite
from tests.persistence.store_models import FOLDER

IS_NEW = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)
READABLE, UNREADABLE = ("1.10", "1.9") if IS_NEW else ("1.9", "1.10")
RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 80, 6)).round(1)
TARGETS = {
    "labels": np.column_stack([X[:, :2] > 0, np.zeros(80)]).astype(int),
    "classes": np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)],
    "no split": np.ones(80, int),
}


def converted(forest):
    trees = [tree.tree_.__getstate__() for tree in forest.estimators_]
    return stored_forest(forest.classes_, forest.n_features_in_, *trees)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("target", TARGETS)
def test_a_stored_forest_predicts_exactly_what_scikit_learns_does(target, container, monkeypatch):
    monkeypatch.setattr("skmlx.persistence._forest.BATCH_CELLS", 100)
    forest = ExtraTreesClassifier(7, min_samples_leaf=3, random_state=0).fit(X, TARGETS[target])
    stored = converted(forest)
    stored.check_state()
    np.testing.assert_equal(stored.predict_proba(container(NEW)), forest.predict_proba(NEW))
    np.testing.assert_equal(stored.predict(container(NEW)), forest.predict(NEW))


@pytest.mark.parametrize(
    ("name", "value"),
    [("children_", 0), ("children_", -(10**6)), ("roots_", 10**6), ("features_", 6)],
)
def test_a_forest_that_points_outside_itself_is_refused(name, value):
    stored = converted(ExtraTreesClassifier(2, random_state=0).fit(X, TARGETS["labels"]))
    getattr(stored, name).flat[0] = value
    with pytest.raises(ValueError, match="out of bounds"):
        stored.check_state()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_released_auto_model_is_saved_again_without_scikit_learns_trees(tmp_path):
    released = FOLDER / "format1" / "auto-all-dense.skmlx"
    skmlx.save(skmlx.load(released), tmp_path / "again.skmlx")
    assert b"TreeNode" in members(released)["schema.json"]
    assert b"TreeNode" not in members(tmp_path / "again.skmlx")["schema.json"]


def fitted_forests(model):
    forests = StoredForest | ExtraTreesClassifier
    parts = descendants(model)
    return [type(part) for part in parts if isinstance(part, forests) and hasattr(part, "classes_")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["auto", "best"])
def test_autos_forest_from_across_1_10_is_converted_without_a_warning(name):
    model = skmlx.load(FOLDER / "format1" / f"{name}-sklearn{UNREADABLE}.skmlx")
    assert fitted_forests(model) == [StoredForest]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pipeline_keeps_a_forest_that_the_installed_scikit_learn_can_load():
    model = skmlx.load(FOLDER / "format1" / f"best-sklearn{READABLE}.skmlx")
    assert fitted_forests(model) == [ExtraTreesClassifier]


def test_a_forest_that_splits_on_categories_is_not_converted(path):
    def with_categories(node):
        if node.get("__class__") == "ExtraTreesClassifier":
            attributes = node["content"]["content"]
            attributes["is_categorical_"] = attributes["bootstrap"] | {"content": "[true]"}
        return node

    def changed(schema):
        return json.dumps(json.loads(schema, object_hook=with_categories))

    shutil.copy(FOLDER / "format1" / f"best-sklearn{UNREADABLE}.skmlx", path)
    rewrite(path, "schema.json", changed)
    with pytest.raises(ModelFileError, match=f"Install scikit-learn=={UNREADABLE}"):
        skmlx.load(path)
