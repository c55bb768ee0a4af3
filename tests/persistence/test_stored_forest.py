"""The extra trees in AutoClassifier files of format 1, which scikit-learn 1.10 cannot load."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier

import skmlx
from skmlx.persistence._format1._forest import stored_forest
from tests.persistence.archives import members
from tests.persistence.store_models import FOLDER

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
